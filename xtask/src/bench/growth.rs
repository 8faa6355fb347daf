//! Whether every command that reads a history is linear in time and flat in memory.

use super::{
    Options,
    case::{Case, DATABASES, NO_LIMIT, UNPACED},
    figure::Figure::{Memory, Wall},
    paypal,
    sim::DAYS,
    target::Target,
};

pub(super) const HEADING: &str = "Growth\n\n\
    Each command at two sizes, with no latency and no rate limit. The commands after a sync use its \
    database; they must exit 0, and their output is not checked here. \
    Time may grow as the rows do, plus a quarter for noise and for the depth of an index.";

const SIZES: [u32; 2] = [100_000, 1_000_000];
const MOST_GROWTH: f64 = 12.5;
const MEMORY: Target = Target::AtMost(Memory, 192.0);

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let sizes = SIZES.map(|size| options.scaled(size));
    let export = Case {
        name: "export paypal".to_owned(),
        ..Case::paypal_export("out.parquet")
    };
    let syncs = DATABASES
        .into_iter()
        .flat_map(|(label, database)| [stripe_sync(label, database), paypal_sync(label, database)]);
    let crowded = DATABASES.map(|(label, database)| crowded_hour(label, database, options));
    [export]
        .into_iter()
        .chain(syncs)
        .flat_map(|case| sizes.map(|rows| sized(&case, rows, sizes[0])))
        .chain(crowded)
        .collect()
}

/// A sync replaces an hour of PayPal's rows whole, so its memory depends on the busiest one.
fn crowded_hour(label: &str, database: &str, options: &Options) -> Case {
    let in_the_hour = options.scaled(60_000);
    // Nine tenths of a `monthly` history lie in a month's first minutes, and these days have one such.
    let sim = format!(
        "--days 40 --paypal-history monthly --paypal-rows {}",
        in_the_hour / 9 * 10
    );
    let mut case = paypal_sync(&format!("{label}, {in_the_hour} in an hour"), database);
    for step in &mut case.follow_ups {
        step.targets.push(MEMORY);
    }
    case.sim = sim;
    case.expecting([MEMORY])
}

fn stripe_sync(label: &str, database: &str) -> Case {
    let sync = Case::stripe_sync(Some(UNPACED), database);
    let steps = [("verify", Case::stripe_verify(database))];
    followed_up(&format!("Stripe, {label}"), sync, database, steps)
}

fn paypal_sync(label: &str, database: &str) -> Case {
    let steps = [
        (
            "verify",
            format!("verify {database} {}", paypal::flags(DAYS)),
        ),
        ("report", format!("report {database} --by day")),
        ("export ledger", format!("export ledger {database}")),
    ];
    let steps = steps.map(|(name, arguments)| (name, Case::unchecked(arguments)));
    followed_up(
        &format!("PayPal, {label}"),
        Case::paypal_sync(database),
        database,
        steps,
    )
}

/// The sync, then itself again and `status`, then the provider's own steps.
fn followed_up<const N: usize>(
    label: &str,
    sync: Case,
    database: &str,
    steps: [(&str, Case); N],
) -> Case {
    let common = [
        ("sync again", Case::unchecked(sync.arguments.clone())),
        ("status", Case::unchecked(format!("status {database}"))),
    ];
    let named = |(name, case)| Case {
        name: format!("{label}: {name}"),
        ..case
    };
    Case {
        follow_ups: common.into_iter().chain(steps).map(named).collect(),
        ..named(("sync", sync))
    }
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
    sized
        .named(name(rows), &sim)
        .expecting([MEMORY])
        .expecting(growth)
}
