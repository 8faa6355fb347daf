//! What it costs to publish a database, beside a Parquet export and dlt.

use super::{
    Options,
    case::{AN_HOUR, Case, DATABASES, NO_LIMIT, UNPACED},
    figure::Figure::{Cpu, Memory, Wall},
    target::Target,
};

pub(super) const HEADING: &str = "The lake\n\n\
    PaymentIntents, in a database with all the default lists, to a folder. Only a first publish has \
    its rows checked here.";

const MOST_MEGABYTES: f64 = 256.0;
const TABLE: &str = "lake/stripe_payment_intents";

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let [few, many] = [100_000, 1_000_000].map(|rows| options.scaled(rows));
    let dlt = Case::dlt("delta").named(format!("dlt, {few}"), &sim(few));
    let export = Case::export(Some(UNPACED), "out.parquet");
    let export = export.named(format!("export parquet, {many}"), &sim(many));
    let beats_dlt = Target::Beats(Wall, 8.0, dlt.name.clone());
    let like_export = Target::WithinCase(Cpu, 1.0, export.name.clone());

    let mut cases = vec![dlt];
    cases.extend(DATABASES.map(|database| synced(database, few, beats_dlt.clone())));
    cases.push(export);
    cases.extend(DATABASES.map(|database| synced(database, many, like_export.clone())));
    cases
}

fn sim(rows: u32) -> String {
    format!("{NO_LIMIT} --stripe-objects {rows}")
}

/// A first sync, and the publishes that follow it.
fn synced((label, database): (&str, &str), rows: u32, first_target: Target) -> Case {
    let named = |case: Case, step: &str| case.named(format!("{label}: {step}, {rows}"), &sim(rows));
    let mut sync = Case::stripe_sync(Some(UNPACED), database);
    sync.arguments = sync.arguments.replace("--resources payment_intents", "");
    let publish = Case::unchecked(format!("publish {database} --out lake"));
    let first = Case {
        output: TABLE.to_owned(),
        provider: "stripe",
        ..publish.clone()
    };
    let is_flat = Target::AtMost(Memory, MOST_MEGABYTES);
    let later = |step: &str, seconds| {
        named(publish.clone(), step).expecting([Target::AtMost(Wall, seconds)])
    };

    // An hour of a shop that has made these payments in three years.
    let payments = rows.div_ceil(3 * 365 * 24);
    let an_hour = |(old_payments, status): (u32, &str)| {
        let sim_changes = vec![
            AN_HOUR.to_owned(),
            // Stripe has an event only for a change of status.
            format!(
                r#"stripe/update?resource=payment_intents&count={old_payments} {{"status":"{status}"}}"#
            ),
            format!("stripe/create?resource=payment_intents&count={payments}&seconds=3000"),
            "advance?seconds=60".to_owned(),
        ];
        let sync = Case {
            sim_changes,
            ..Case::unchecked(sync.arguments.clone())
        };
        let changes = format!("{payments} new and {old_payments} old");
        [
            named(sync, &format!("sync of {changes}")),
            later(&format!("publish of {changes}"), 3.0),
        ]
    };
    let mut follow_ups = vec![
        named(first, "first publish").expecting([first_target, is_flat]),
        later("nothing new", 0.5),
    ];
    // The old payments that change are from all over the history, which is the worst case.
    follow_ups.extend(
        [
            (payments.div_ceil(20), "canceled"),
            (payments, "processing"),
        ]
        .into_iter()
        .flat_map(an_hour),
    );
    Case {
        follow_ups,
        ..named(sync, "sync")
    }
}
