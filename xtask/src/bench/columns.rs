//! What the typed columns and the hashing of personal data cost.

use super::{
    Options,
    case::{Case, DATABASES, JSON_FILE, NO_LIMIT, SQLITE, UNPACED},
    figure::Figure::{Cpu, Memory},
    target::Target,
};

pub(super) const HEADING: &str = "Columns and hashing\n\n\
    No latency and no rate limit. With `--baseline`, each case is compared with a binary that has \
    no columns after `content`.";

const MOST_MEGABYTES: f64 = 192.0;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let rows = options.scaled(200_000);
    let stripe = format!("{NO_LIMIT} --stripe-objects {rows}");
    let paypal = format!("--paypal-rows {rows}");
    let mut runs = vec![
        Case::export(Some(UNPACED), "out.jsonl").named("Stripe: export jsonl", &stripe),
        Case::export(Some(UNPACED), "out.parquet").named("Stripe: export parquet", &stripe),
        Case::paypal_export("out.jsonl").named("PayPal: export jsonl", &paypal),
        Case::paypal_sync(SQLITE.1).named("PayPal: sync, SQLite", &paypal),
    ];
    runs.extend(DATABASES.map(|(label, database)| {
        Case::stripe_sync(Some(UNPACED), database).named(format!("Stripe: sync, {label}"), &stripe)
    }));

    let mut cases = Vec::new();
    for run in runs {
        let hashing = Case {
            name: format!("{}, hash", run.name),
            arguments: format!("{} --personal-data hash", run.arguments),
            ..run.clone()
        };
        cases.extend(options.baseline.as_ref().map(|_| run.on_baseline()));
        cases.extend([at_most(run.clone(), 1.3, &run), at_most(hashing, 1.6, &run)]);
    }
    let job = Case::job(UNPACED, "", JSON_FILE, "out").named("Stripe: run", &stripe);
    cases.extend(options.baseline.as_ref().map(|_| job.on_baseline()));
    cases.push(at_most(job.clone(), 1.0, &job));
    cases
}

fn at_most(case: Case, times: f64, run: &Case) -> Case {
    let of_baseline = Target::WithinCase(Cpu, times, run.on_baseline().name);
    case.expecting([of_baseline, Target::AtMost(Memory, MOST_MEGABYTES)])
}
