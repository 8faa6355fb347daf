//! What it costs to put rows into a database, beside writing them to a file.

use super::{
    Options,
    case::{Case, DATABASES, NO_LIMIT, SQLITE, UNPACED},
    figure::Figure::{self, Cpu, CpuPerMillion, FileSize, PostgresCpuPerMillion},
    target::Target,
};

pub(super) const HEADING: &str = "Storing\n\n\
    PaymentIntents to a JSON Lines file and into each database, then a first sync of PayPal at two sizes, \
    with no latency and no rate limit. A `verify` must exit 0. PostgreSQL's CPU is that of all its processes \
    while the command runs, so a later checkpoint or vacuum is not in it.";

pub(super) const COLUMNS: &[Figure] = &[CpuPerMillion, FileSize, PostgresCpuPerMillion];

const ROWS: u32 = 100_000;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let rows = options.scaled(ROWS);
    let mut cases = stripe_cases(rows);
    let smaller = paypal_sync(rows);
    let is_linear = Target::WithinCase(CpuPerMillion, 1.15, smaller.name.clone());
    cases.extend([smaller, paypal_sync(10 * rows).expecting([is_linear])]);
    cases
}

fn stripe_cases(rows: u32) -> Vec<Case> {
    let sim = format!("{NO_LIMIT} --stripe-objects {rows}");
    let sized = |case: Case, name: &str| case.named(format!("Stripe, {name}, {rows}"), &sim);
    let export = sized(Case::export(Some(UNPACED), "out.jsonl"), "export").of_rows(rows);
    let of_export = |figure, bound| Target::WithinCase(figure, bound, export.name.clone());
    let syncs = DATABASES.map(|(label, database)| {
        let step = |case, name| {
            let case = sized(case, &format!("{label}: {name}")).of_rows(rows);
            case.expecting([of_export(Cpu, 2.5)])
        };
        let own_target = match (label, database) {
            SQLITE => of_export(FileSize, 1.3),
            _ => Target::AtMost(PostgresCpuPerMillion, 60.0),
        };
        Case {
            follow_ups: vec![step(Case::stripe_verify(database), "verify")],
            ..step(Case::stripe_sync(Some(UNPACED), database), "sync").expecting([own_target])
        }
    });
    [export].into_iter().chain(syncs).collect()
}

fn paypal_sync(rows: u32) -> Case {
    let (label, database) = SQLITE;
    let name = format!("PayPal, {label}: sync, {rows}");
    Case::paypal_sync(database)
        .of_rows(rows)
        .named(name, &format!("--paypal-rows {rows}"))
}
