//! Any sequence of changes, time passing, syncs, faults and crashes ends with equal tables.

use std::time::Duration;

use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Change, Fault, STRIPE_SECRET_KEY, Scenario, Simulator};
use paysluice_stripe::Resource;
use proptest::{prelude::*, sample::Index};

use super::{
    assert_equal, assert_equal_children, client, client_of, config, days_ago, history, only, sync,
    time,
};
use crate::support::{Scratch, any_fault, crash_after_polls, for_any};

/// One list for each way of being followed.
const LISTS: [Resource; 6] = [
    Resource::PAYMENT_INTENTS,
    Resource::BALANCE_TRANSACTIONS,
    Resource::CUSTOMERS,
    Resource::INVOICES,
    Resource::PRODUCTS,
    Resource::PAYMENT_LINKS,
];

const MOST_SECONDS_LATE: u64 = 590;

#[derive(Clone, Debug)]
struct Step {
    list: Resource,
    object: Index,
    seconds_late: u64,
    is_silent: bool,
    action: Action,
}

#[derive(Clone, Debug)]
enum Action {
    Create,
    Update { lines: usize, is_old_version: bool },
    UpdateAll,
    Delete,
    Pass { seconds: u64 },
    Run { scope: Scope, mishap: Mishap },
}

#[derive(Clone, Copy, Debug)]
enum Scope {
    All { days: i64 },
    One,
    Export { days: i64 },
}

#[derive(Clone, Copy, Debug)]
enum Mishap {
    None,
    Crash { polls: u32 },
    Fault { request: u64, fault: Fault },
}

fn step() -> impl Strategy<Value = Step> {
    let scope = prop_oneof![
        4 => (0..70_i64).prop_map(|days| Scope::All { days }),
        1 => Just(Scope::One),
        1 => (1..60_i64).prop_map(|days| Scope::Export { days }),
    ];
    let mishap = prop_oneof![
        Just(Mishap::None),
        (1..150_u32).prop_map(|polls| Mishap::Crash { polls }),
        (1..20_u64, any_fault()).prop_map(|(request, fault)| Mishap::Fault { request, fault }),
    ];
    let seconds =
        prop_oneof![4 => 1..900_u64, 3 => 900..300_000_u64, 1 => 2_000_000..3_500_000_u64];
    let action = prop_oneof![
        4 => Just(Action::Create),
        6 => (0..14_usize, any::<bool>()).prop_map(|(lines, is_old_version)| Action::Update { lines, is_old_version }),
        1 => Just(Action::UpdateAll),
        2 => Just(Action::Delete),
        4 => seconds.prop_map(|seconds| Action::Pass { seconds }),
        4 => (scope, mishap).prop_map(|(scope, mishap)| Action::Run { scope, mishap }),
    ];
    let late = prop_oneof![Just(0), 0..=MOST_SECONDS_LATE];
    let list = prop::sample::select(LISTS.to_vec());
    (list, any::<Index>(), late, any::<bool>(), action).prop_map(
        |(list, object, seconds_late, is_silent, action)| Step {
            list,
            object,
            seconds_late,
            is_silent,
            action,
        },
    )
}

fn all_lists() -> SyncOptions {
    only(&[&LISTS[..], &[Resource::INVOICE_LINES]].concat())
}

/// Whether a sync promises to find a silent edit of this object.
fn is_in_look_back(sim: &Simulator, list: Resource, object: &serde_json::Value) -> bool {
    let is_young = object["created"].as_i64() > Some(days_ago(sim, 7));
    list == Resource::PAYMENT_INTENTS && object["status"] == "requires_payment_method" && is_young
}

/// With `any_silence`, any change may lack its event. Otherwise only those that a sync finds.
fn apply(sim: &Simulator, step: &Step, any_silence: bool) {
    let (stripe, name) = (sim.stripe(), step.list.name());
    let late = Duration::from_secs(step.seconds_late);
    let mut change = Change::new().event_late(late);
    if step.is_silent && any_silence {
        change = change.silent();
    }
    if let Action::Create = step.action {
        stripe.create(name, change.late(late)).unwrap();
        return;
    }
    let objects = stripe.objects(name).unwrap();
    if objects.is_empty() || step.list == Resource::BALANCE_TRANSACTIONS {
        return;
    }
    let object = step.object.get(&objects);
    let id = object["id"].as_str().unwrap();
    match step.action {
        // Of a PaymentIntent's changes, only a new status has an event.
        Action::Update { .. } if step.list == Resource::PAYMENT_INTENTS => {
            if step.is_silent && (any_silence || is_in_look_back(sim, step.list, object)) {
                stripe.update(name, id, change).unwrap();
            } else if object["status"] != "succeeded" {
                assert!(
                    stripe
                        .update(name, id, change.set("status", "succeeded"))
                        .unwrap()
                        || any_silence
                );
            }
        }
        Action::Update {
            lines,
            is_old_version,
        } => {
            if step.list == Resource::INVOICES {
                change = change.items("lines", lines).edit_item("lines", lines / 2);
            }
            if step.list == Resource::PRODUCTS {
                change = change.set("active", lines % 2 == 0);
            }
            let change = if is_old_version {
                change.old_version()
            } else {
                change
            };
            stripe.update(name, id, change).unwrap();
        }
        Action::UpdateAll if step.list != Resource::PAYMENT_INTENTS => {
            stripe
                .update_many(name, &stripe.ids(name).unwrap(), change)
                .unwrap();
        }
        Action::Delete if ["customers", "invoices", "products"].contains(&name) => {
            stripe.delete(name, id, change).unwrap();
        }
        _ => {}
    }
}

async fn run(db: &Scratch, sim: &Simulator, list: Resource, scope: Scope, mishap: Mishap) {
    let options = match scope {
        Scope::All { days } => SyncOptions {
            since: time(days_ago(sim, days)),
            ..all_lists()
        },
        Scope::One => only(&[list]),
        Scope::Export { days } => SyncOptions {
            since: time(days_ago(sim, days + 20)),
            extent: Extent::Fixed {
                until: time(days_ago(sim, days)),
            },
            resources: vec![list],
        },
    };
    let (mut polls, mut faulty) = (u32::MAX, None);
    match mishap {
        Mishap::None => {}
        Mishap::Crash { polls: few } => polls = few,
        Mishap::Fault { request, fault } => {
            sim.fail(*faulty.insert(sim.stats().requests() + request), fault)
        }
    }
    // Small pages, so that there are checkpoints to crash between.
    let mut config = config(sim, STRIPE_SECRET_KEY);
    config.page_size(4).unwrap();
    crash_after_polls(polls, db.try_sync(&client_of(config), &options)).await;
    if let Some(request) = faulty {
        sim.fail(request, Fault::Delay(Duration::ZERO));
    }
}

/// Plays the story, and then makes one clean sync of all history.
async fn play(
    db: &Scratch,
    (events_reversed, steps): (bool, Vec<Step>),
    any_silence: bool,
) -> Simulator {
    let mut scenario = Scenario::default();
    scenario.stripe.events_reversed = events_reversed;
    let sim = Simulator::new(scenario);
    for list in LISTS {
        history(&sim, list.name(), 5, (60, 7));
        history(&sim, list.name(), 4, (3, 0));
    }
    for step in steps {
        match step.action {
            Action::Pass { seconds } => sim.advance(Duration::from_secs(seconds)),
            Action::Run { scope, mishap } => run(db, &sim, step.list, scope, mishap).await,
            _ => apply(&sim, &step, any_silence),
        }
    }
    sim.advance(Duration::from_secs(MOST_SECONDS_LATE + 1));
    sync(
        db,
        &sim,
        &SyncOptions {
            since: time(0),
            ..all_lists()
        },
    )
    .await;
    sim
}

async fn assert_all_equal(db: &Scratch, sim: &Simulator) {
    for list in LISTS {
        assert_equal(db, sim, list.name()).await;
    }
    assert_equal_children(db, sim, "invoice_lines", ("invoices", "lines")).await;
    assert_eq!(db.verify(&client(sim), false).await.differences, [].into());
}

fn story() -> impl Strategy<Value = (bool, Vec<Step>)> {
    (any::<bool>(), prop::collection::vec(step(), 10..40))
}

async fn sync_converges(db: Scratch, story: (bool, Vec<Step>)) {
    let sim = play(&db, story, false).await;
    assert_all_equal(&db, &sim).await;
}

async fn repair_converges(db: Scratch, story: (bool, Vec<Step>)) {
    let sim = play(&db, story, true).await;
    db.verify(&client(&sim), true).await;
    assert_all_equal(&db, &sim).await;
}

#[test]
fn one_clean_sync_finds_all_that_is_new_announced_or_in_the_look_back_in_sqlite() {
    for_any(12, story(), async || Scratch::sqlite(), sync_converges);
}

#[test]
fn one_clean_sync_finds_all_that_is_new_announced_or_in_the_look_back_in_postgres() {
    for_any(3, story(), Scratch::postgres, sync_converges);
}

#[test]
fn a_sync_and_a_repair_find_every_change_in_sqlite() {
    for_any(12, story(), async || Scratch::sqlite(), repair_converges);
}

#[test]
fn a_sync_and_a_repair_find_every_change_in_postgres() {
    for_any(3, story(), Scratch::postgres, repair_converges);
}
