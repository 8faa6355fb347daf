//! Whether a sync costs what changed, and not what is stored.

use super::{
    Options,
    case::{Case, DATABASES, NO_LIMIT, UNPACED},
    stripe::slow_sim,
    target::{
        Figure::{Requests, Wall},
        Target,
    },
};

pub(super) const HEADING: &str = "Sync\n\n\
    PaymentIntents only. A backfill has 250 ms of latency and 25 requests a second. \
    An idle sync follows a backfill at once, with no latency, so all of its time is ours or the database's. \
    In a `busy week` every object is recent, and those that are not final may yet change.";

/// A handful, and one for the resource.
const IDLE_REQUESTS: f64 = 6.0;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let objects = options.scaled(30_000);
    let slow = slow_sim(objects, "even");
    let export = format!("export to a file, {objects}");
    let mut cases = vec![Case::export(None, "out.jsonl").named(&export, &slow)];
    for (label, database) in DATABASES {
        let backfill = Case {
            arguments: format!(
                "sync stripe --resources payment_intents --set stripe.api_base_url={{sim}} --out {database}"
            ),
            output: format!("{database} stripe_payment_intents"),
            provider: "stripe",
            ..Case::default()
        };
        let idle = Case {
            preparation: Some(format!("{} --set stripe.{UNPACED}", backfill.arguments)),
            targets: vec![
                Target::AtMost(Wall, 1.0),
                Target::AtMost(Requests, IDLE_REQUESTS),
            ],
            ..backfill.clone()
        };
        let backfill = backfill.expecting([Target::WithinCase(Wall, 1.15, export.clone())]);
        cases.push(backfill.named(format!("backfill {label}, {objects}"), &slow));
        for (history, stored, days) in [
            ("three years", 1_000_000, ""),
            ("busy week", 100_000, "--days 6"),
        ] {
            let stored = options.scaled(stored);
            let sim = format!("{NO_LIMIT} --stripe-objects {stored} {days}");
            cases.push(
                idle.clone()
                    .named(format!("idle sync {label}, {stored}, {history}"), &sim),
            );
        }
    }
    cases
}
