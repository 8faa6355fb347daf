//! Whether a sync costs what changed, and not what is stored.

use super::{
    Options,
    case::{AN_HOUR, Case, DATABASES, NO_LIMIT, UNPACED},
    figure::Figure::{Requests, Wall},
    stripe::slow_sim,
    target::Target,
};

pub(super) const HEADING: &str = "Sync\n\n\
    PaymentIntents only. A backfill has 250 ms of latency and 25 requests a second. \
    An idle sync follows a backfill at once, with no latency, so all of its time is ours or the database's. \
    Abandoned ones are under five days old. Renewals also sync subscriptions and invoices, whose rows are not checked here.";

/// A handful, and one for the resource.
const IDLE_REQUESTS: f64 = 6.0;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let objects = options.scaled(30_000);
    let slow = slow_sim(objects, "even");
    let export = format!("export to a file, {objects}");
    let mut cases = vec![Case::export(None, "out.jsonl").named(&export, &slow)];
    for (label, database) in DATABASES {
        let backfill = Case::stripe_sync(None, database);
        let idle = Case {
            preparation: Some(Case::stripe_sync(Some(UNPACED), database).arguments),
            targets: vec![
                Target::AtMost(Wall, 1.0),
                Target::AtMost(Requests, IDLE_REQUESTS),
            ],
            ..backfill.clone()
        };
        let backfill = backfill.expecting([Target::WithinCase(Wall, 1.15, export.clone())]);
        cases.push(backfill.named(format!("backfill {label}, {objects}"), &slow));

        let (stored, many) = (options.scaled(1_000_000), options.scaled(100_000));
        let sim = |objects| format!("{NO_LIMIT} --stripe-objects {objects}");
        cases.extend([
            idle.clone()
                .named(format!("idle sync {label}, {stored}"), &sim(stored)),
            abandoned(idle.clone(), many)
                .named(format!("idle sync {label}, {many} abandoned"), &sim(0)),
            renewals(idle, many).named(format!("sync {label}, {many} renewals"), &sim(1000)),
        ]);
    }
    cases
}

fn abandoned(idle: Case, count: u32) -> Case {
    let create = format!(
        r#"stripe/create?resource=payment_intents&count={count}&seconds=400000 {{"status":"requires_payment_method"}}"#
    );
    Case {
        sim_setup: vec![create, AN_HOUR.into()],
        sim_changes: vec![AN_HOUR.into()],
        ..idle
    }
}

/// Each renewal changes a subscription and adds an invoice, and both have an event.
fn renewals(idle: Case, count: u32) -> Case {
    let with_billing = |arguments: &str| {
        arguments.replace("payment_intents", "payment_intents,subscriptions,invoices")
    };
    let arguments = with_billing(idle.preparation.as_deref().unwrap_or_default());
    let subscribe = format!("stripe/create?resource=subscriptions&count={count}&seconds=30000000");
    let renew = vec![
        AN_HOUR.into(),
        format!("stripe/update?resource=subscriptions&count={count}"),
        format!(
            r#"stripe/create?resource=invoices&count={count}&seconds=3000 {{"status":"paid"}}"#
        ),
        "advance?seconds=60".into(),
    ];
    let pages = f64::from(count) * 4.0 / 100.0;
    Case {
        sim_setup: vec![subscribe, AN_HOUR.into()],
        sim_changes: renew,
        preparation: Some(arguments.clone()),
        arguments,
        targets: vec![Target::AtMost(Requests, 1.1 * pages + 20.0)],
        ..idle
    }
}
