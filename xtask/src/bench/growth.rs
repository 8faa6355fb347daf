//! Whether every command that reads a history is linear in time and flat in memory.

use super::{
    Options,
    case::{Case, DATABASES, NO_LIMIT, UNPACED},
    paypal,
    sim::DAYS,
    target::{
        Figure::{Memory, Wall},
        Target,
    },
};

pub(super) const HEADING: &str = "Growth\n\n\
    Each command at two sizes, with no latency and no rate limit. The commands after a sync use its \
    database; they must exit 0, and their output is not checked here. \
    Time may grow as the rows do, plus a quarter for noise and for the depth of an index.";

const SIZES: [u32; 2] = [100_000, 1_000_000];
const MOST_GROWTH: f64 = 12.5;
/// Above an export's, since a sync of PayPal runs two reads side by side.
const MOST_MEGABYTES: f64 = 256.0;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let sizes = SIZES.map(|size| options.scaled(size));
    let export = Case {
        name: "export paypal".to_owned(),
        arguments: format!("export paypal {} --out out.parquet", paypal::flags(DAYS)),
        output: "out.parquet".to_owned(),
        provider: "paypal",
        ..Case::default()
    };
    let syncs = (DATABASES.into_iter())
        .flat_map(|(label, database)| [stripe_sync(label, database), paypal_sync(label, database)]);
    ([export].into_iter().chain(syncs))
        .flat_map(|case| sizes.map(|rows| sized(&case, rows, sizes[0])))
        .collect()
}

fn stripe_sync(label: &str, database: &str) -> Case {
    let set = format!("--set stripe.api_base_url={{sim}} --set stripe.{UNPACED}");
    let sync = format!("sync stripe --resources payment_intents {set} --out {database}");
    let steps = [
        ("sync again", sync.clone()),
        ("status", format!("status {database}")),
        ("verify", format!("verify {database} {set}")),
    ];
    Case {
        name: format!("Stripe, {label}: sync"),
        arguments: sync,
        output: format!("{database} stripe_payment_intents"),
        provider: "stripe",
        follow_ups: follow_ups(&format!("Stripe, {label}"), steps),
        ..Case::default()
    }
}

fn paypal_sync(label: &str, database: &str) -> Case {
    let flags = paypal::flags(DAYS);
    let sync = format!("sync paypal {flags} --out {database}");
    let steps = [
        ("sync again", sync.clone()),
        ("status", format!("status {database}")),
        ("verify", format!("verify {database} {flags}")),
        ("report", format!("report {database} --by day")),
        ("export ledger", format!("export ledger {database}")),
    ];
    Case {
        name: format!("PayPal, {label}: sync"),
        arguments: sync,
        output: format!("{database} paypal_transactions"),
        provider: "paypal",
        follow_ups: follow_ups(&format!("PayPal, {label}"), steps),
        ..Case::default()
    }
}

fn follow_ups<const N: usize>(label: &str, steps: [(&str, String); N]) -> Vec<Case> {
    let case = |(name, arguments)| Case {
        name: format!("{label}: {name}"),
        arguments,
        ..Case::default()
    };
    steps.map(case).into()
}

fn sized(case: &Case, rows: u32, fewest: u32) -> Case {
    let sim = match case.provider {
        "stripe" => format!("{NO_LIMIT} --stripe-objects {rows}"),
        _ => format!("--paypal-rows {rows}"),
    };
    let name = |rows| format!("{}, {rows}", case.name);
    let growth = (rows > fewest).then(|| Target::WithinCase(Wall, MOST_GROWTH, name(fewest)));
    let follow_ups = case.follow_ups.iter().map(|it| sized(it, rows, fewest));
    let sized = Case {
        follow_ups: follow_ups.collect(),
        ..case.clone()
    };
    (sized.named(name(rows), &sim))
        .expecting([Target::AtMost(Memory, MOST_MEGABYTES)])
        .expecting(growth)
}
