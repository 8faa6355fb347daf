//! Any sequence of changes, time passing, syncs, faults and crashes ends with equal tables.

use std::{collections::HashSet, time::Duration};

use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Change, Fault, STRIPE_SECRET_KEY, Simulator, StripeAccount};
use paysluice_stripe::{Resource, sync::Announced};
use proptest::{prelude::*, sample::Index};

use super::{
    Family, assert_same, client, client_of, config, days_ago, only, simulator_with, sync, time,
};
use crate::support::{DAY, Scratch, any_fault, crash_after_polls, for_any, json_values, seed};

/// The lists are dealt into this many groups, and each story plays in one.
const GROUPS: usize = 7;
const SELLER: &str = "acct_seller";
const STATUSES: [&str; 5] = ["succeeded", "canceled", "paid", "complete", "pending"];

#[derive(Clone, Debug)]
struct Step {
    /// Whether it happens in the platform's connected account.
    is_sellers: bool,
    list: Index,
    object: Index,
    /// In hundredths of how late its list can be.
    lateness: u32,
    is_silent: bool,
    action: Action,
}

#[derive(Clone, Debug)]
enum Action {
    Create,
    Edit { is_old_version: bool },
    EditAll,
    SetStatus(&'static str),
    Resize { nested: Index, entries: usize },
    Delete,
    Pass { seconds: u64 },
    Run { scope: Scope, mishap: Mishap },
}

/// Its times are those of stored objects, give or take a second.
#[derive(Clone, Copy, Debug)]
enum Scope {
    All { since: Edge },
    One,
    Export { since: Edge, until: Edge },
}

#[derive(Clone, Copy, Debug)]
struct Edge(Index, i64);

#[derive(Clone, Copy, Debug)]
enum Mishap {
    None,
    Crash { polls: u32 },
    Fault { request: u64, fault: Fault },
    RefusedObject { status: u16 },
}

fn step() -> impl Strategy<Value = Step> {
    let edge = || (any::<Index>(), -1..=1_i64).prop_map(|(object, by)| Edge(object, by));
    let scope = prop_oneof![
        4 => edge().prop_map(|since| Scope::All { since }),
        1 => Just(Scope::One),
        1 => (edge(), edge()).prop_map(|(since, until)| Scope::Export { since, until }),
    ];
    let clock = prop::sample::select(vec![-3_600, 900, 3_600, 40 * 86_400]).prop_map(Fault::Clock);
    let mishap = prop_oneof![
        2 => Just(Mishap::None),
        2 => (1..150_u32).prop_map(|polls| Mishap::Crash { polls }),
        2 => (1..20_u64, any_fault()).prop_map(|(request, fault)| Mishap::Fault { request, fault }),
        1 => (1..4_u64, clock).prop_map(|(request, fault)| Mishap::Fault { request, fault }),
        1 => prop::sample::select(vec![400, 500]).prop_map(|status| Mishap::RefusedObject { status }),
    ];
    // The overlaps, a day, the look-back, the sweep's cycle and the life of events.
    let limits = vec![
        600, 3_600, 84_600, 86_400, 604_800, 2_419_200, 2_588_400, 2_592_000,
    ];
    let seconds = prop_oneof![
        3 => 1..900_u64,
        2 => 900..300_000_u64,
        3 => (prop::sample::select(limits), 0..=4_u64).prop_map(|(limit, by)| limit + by - 2),
    ];
    let action = prop_oneof![
        4 => Just(Action::Create),
        3 => any::<bool>().prop_map(|is_old_version| Action::Edit { is_old_version }),
        1 => Just(Action::EditAll),
        2 => prop::sample::select(STATUSES.to_vec()).prop_map(Action::SetStatus),
        3 => (any::<Index>(), 0..14_usize).prop_map(|(nested, entries)| Action::Resize { nested, entries }),
        2 => Just(Action::Delete),
        4 => seconds.prop_map(|seconds| Action::Pass { seconds }),
        4 => (scope, mishap).prop_map(|(scope, mishap)| Action::Run { scope, mishap }),
    ];
    // The simulator's clock runs on during a test, so the last hundredths are left as a margin.
    let lateness = prop_oneof![2 => Just(0), 1 => Just(95), 1 => 0..95_u32];
    (
        any::<Index>(),
        any::<Index>(),
        lateness,
        any::<(bool, bool)>(),
        action,
    )
        .prop_map(
            |(list, object, lateness, (is_silent, is_sellers), action)| Step {
                is_sellers,
                list,
                object,
                lateness,
                is_silent,
                action,
            },
        )
}

type Story = (bool, Vec<Step>);

fn story() -> impl Strategy<Value = Story> {
    (any::<bool>(), prop::collection::vec(step(), 20..50))
}

struct World {
    db: Scratch,
    sim: Simulator,
    families: Vec<Family>,
    /// Whether any change may lack its event.
    any_silence: bool,
    /// The objects with a change that the next sync does not promise to find.
    unpromised: HashSet<String>,
    /// Those of them that are newer than what a sync has covered, so that no repair looks for them.
    unlisted: HashSet<String>,
}

fn with_seller(lists: &[Resource]) -> SyncOptions {
    SyncOptions {
        connected: SELLER.parse().ok(),
        ..only(lists)
    }
}

impl World {
    /// Plays the story, and then makes one clean sync of all history.
    async fn play(db: Scratch, group: usize, story: Story, any_silence: bool) -> Self {
        let (events_reversed, steps) = story;
        let mut world = Self {
            db,
            sim: simulator_with(|stripe| {
                stripe.events_reversed = events_reversed;
                stripe.connected_accounts = vec![(SELLER.into(), Default::default())];
            }),
            families: Family::all().skip(group).step_by(GROUPS).collect(),
            any_silence,
            unpromised: HashSet::new(),
            unlisted: HashSet::new(),
        };
        for (family, is_sellers) in world
            .families
            .iter()
            .flat_map(|it| [(it, false), (it, true)])
        {
            for (count, from, to) in [(3, 60, 7), (2, 3, 0)] {
                let account = world.account(is_sellers);
                let days = days_ago(&world.sim, from)..days_ago(&world.sim, to);
                let created =
                    account.create_many(family.list.name(), count, days, Change::new().silent());
                created.unwrap();
            }
        }
        let has_refusal = steps.iter().any(|step| {
            matches!(step.action, Action::Run { mishap: Mishap::Fault { fault, .. }, .. } if fault == Fault::status(403))
        });
        for step in steps {
            match step.action {
                Action::Pass { seconds } => world.sim.advance(Duration::from_secs(seconds)),
                Action::Run { scope, mishap } => world.run(&step, scope, mishap).await,
                _ => world.change(&step),
            }
        }
        world.sim.advance(Duration::from_hours(1));
        // A connected account is asked only daily for a list that it has refused.
        if has_refusal {
            world.sim.advance(DAY);
        }
        let everything = SyncOptions {
            since: time(0),
            ..world.all_lists()
        };
        sync(&world.db, &world.sim, &everything).await;
        world
    }

    fn account(&self, is_sellers: bool) -> StripeAccount {
        match is_sellers {
            true => self.sim.stripe_connected(SELLER).unwrap(),
            false => self.sim.stripe(),
        }
    }

    fn all_lists(&self) -> SyncOptions {
        let lists = self.families.iter().flat_map(Family::resources);
        with_seller(&Vec::from_iter(lists.chain([Resource::EVENTS])))
    }

    fn change(&mut self, step: &Step) {
        let family = step.list.get(&self.families);
        let (stripe, name) = (self.account(step.is_sellers), family.list.name());
        let late = |list: Resource| list.lateness().unsigned_abs() * step.lateness / 100;
        let mut change = Change::new().event_late(late(Resource::EVENTS));
        if step.is_silent && self.any_silence {
            change = change.silent();
        }
        if let Action::Create = step.action {
            let id = stripe.create(name, change.late(late(family.list))).unwrap();
            // Only an event has a sync ask a connected account for what is new.
            let is_announced = family.list.announced() == Announced::Always
                && !(step.is_silent && self.any_silence);
            self.unpromised
                .extend((step.is_sellers && !is_announced).then(|| id.clone()));
            self.unlisted
                .extend((step.is_sellers && !is_announced).then_some(id));
            return;
        }
        let objects = stripe.objects(name).unwrap();
        if objects.is_empty() || family.list == Resource::BALANCE_TRANSACTIONS {
            return;
        }
        let chosen = match step.action {
            Action::EditAll => &objects[..],
            _ => std::slice::from_ref(step.object.get(&objects)),
        };
        for object in chosen {
            let (id, change) = (object["id"].as_str().unwrap(), change.clone());
            let update = |change| stripe.update(name, id, change).unwrap();
            let is_announced = match step.action {
                Action::Edit {
                    is_old_version: true,
                } => update(change.old_version()),
                Action::SetStatus(_) if object["active"].is_boolean() => {
                    update(change.set("active", object["active"] == false))
                }
                Action::SetStatus(status) => update(change.set("status", status)),
                Action::Resize { nested, entries } if !family.nested.is_empty() => {
                    let (_, list) = nested.get(&family.nested);
                    // A session's total is that of its line items, and a SetupIntent names its last attempt.
                    let change = match (object["amount_total"].as_i64(), *list) {
                        (Some(total), _) => change.set("amount_total", total + 100),
                        (_, "setup_attempts") => {
                            change.set("latest_attempt", format!("{}x", object["latest_attempt"]))
                        }
                        _ => change,
                    };
                    // A list that Stripe never empties is taken as no longer served if it is empty.
                    update(
                        change
                            .items(list, entries.max(1))
                            .edit_item(list, entries / 2),
                    )
                }
                Action::Delete if family.is_deletable => stripe.delete(name, id, change).unwrap(),
                _ => update(change),
            };
            let is_recent = object["created"].as_i64() > Some(days_ago(&self.sim, 7) + 60);
            if !(is_announced || is_recent && family.list.has_silent_edits() && !step.is_sellers) {
                self.unpromised.insert(id.to_owned());
            }
        }
    }

    async fn run(&self, step: &Step, scope: Scope, mishap: Mishap) {
        let (sim, family) = (&self.sim, step.list.get(&self.families));
        let objects = self
            .account(step.is_sellers)
            .objects(family.list.name())
            .unwrap();
        let object = |index: Index| (!objects.is_empty()).then(|| index.get(&objects));
        let second = |Edge(index, by)| {
            let created = object(index).and_then(|it| it["created"].as_i64());
            created
                .unwrap_or(days_ago(sim, 30))
                .min(days_ago(sim, 0) - 3_700)
                + by
        };
        let options = match scope {
            Scope::All { since } => SyncOptions {
                since: time(second(since)),
                ..self.all_lists()
            },
            Scope::One => with_seller(&[family.list]),
            Scope::Export { since, until } => SyncOptions {
                since: time(second(since).min(second(until))),
                extent: Extent::Fixed {
                    until: time(second(since).max(second(until)) + 1),
                },
                ..with_seller(&[*step.object.get(&Vec::from_iter(family.resources()))])
            },
        };
        let id = object(step.object).and_then(|it| it["id"].as_str());
        let path = format!("{}/{}", family.path, id.unwrap_or_default());
        let (mut polls, mut faulty) = (u32::MAX, None);
        match mishap {
            Mishap::None => {}
            Mishap::Crash { polls: few } => polls = few,
            Mishap::Fault { request, fault } => {
                sim.fail(*faulty.insert(sim.stats().requests() + request), fault)
            }
            Mishap::RefusedObject { status } => sim.refuse_stripe_path(&path, status, None),
        }
        // Small pages, so that there are checkpoints to crash between.
        let config = config(sim, STRIPE_SECRET_KEY).page_size(4).unwrap();
        crash_after_polls(polls, self.db.try_sync(&client_of(config), &options)).await;
        sim.allow_stripe_path(&path);
        if let Some(request) = faulty {
            sim.fail(request, Fault::Delay(Duration::ZERO));
        }
    }

    /// Compares all but the objects that are `excepted`, with their children.
    async fn assert_equal(&self, excepted: &HashSet<String>) {
        for is_sellers in [false, true] {
            self.assert_equal_in(is_sellers, excepted).await;
        }
        if excepted.is_empty() {
            let findings = self.db.verify(&client(&self.sim), false).await;
            assert_eq!(findings.differences, [].into());
        }
    }

    async fn assert_equal_in(&self, is_sellers: bool, excepted: &HashSet<String>) {
        let stripe = self.account(is_sellers);
        let own = format!(
            "NOT deleted AND {} AND (account_id = '{SELLER}') = {is_sellers}",
            super::is_not_usual()
        );
        let compare =
            async |list: Resource, owner: &str, truth: Vec<(String, serde_json::Value)>| {
                let pair = format!("'[\"' || {owner} || '\",' || CAST(content AS text) || ']'");
                let stored = self
                    .db
                    .rows(&format!("SELECT {pair} FROM {} WHERE {own}", list.table()))
                    .await;
                let truth = truth
                    .iter()
                    .map(|(id, object)| format!("[\"{id}\",{object}]"));
                let [stored, truth] = [stored, truth.collect()].map(|mut pairs| {
                    pairs.retain(|pair| !excepted.contains(pair.split('"').nth(1).unwrap()));
                    json_values(pairs)
                });
                assert_same(list.name(), stored, truth);
            };
        for family in &self.families {
            let objects = stripe.objects(family.list.name()).unwrap().into_iter();
            let objects = objects.map(|it| (it["id"].as_str().unwrap().to_owned(), it));
            compare(family.list, "id", objects.collect()).await;
            for (child, name) in &family.nested {
                compare(
                    *child,
                    "parent_id",
                    stripe.items(family.list.name(), name).unwrap(),
                )
                .await;
            }
        }
    }
}

async fn one_sync_converges(db: Scratch, group: usize, story: Story) {
    let world = World::play(db, group, story, false).await;
    world.assert_equal(&world.unpromised).await;
}

async fn a_repair_converges(db: Scratch, group: usize, story: Story) {
    let world = World::play(db, group, story, true).await;
    world.db.verify(&client(&world.sim), true).await;
    world.assert_equal(&world.unlisted).await;
}

async fn a_month_of_syncs_converges(db: Scratch, group: usize, story: Story) {
    let world = World::play(db, group, story, true).await;
    for days in [1, 6, 1, 9, 10, 3] {
        world.sim.advance(days * DAY);
        sync(&world.db, &world.sim, &world.all_lists()).await;
    }
    world.assert_equal(&HashSet::new()).await;
}

/// Every group in SQLite, and one of them in PostgreSQL too.
fn in_every_group(cases: u32, check: impl AsyncFn(Scratch, usize, Story)) {
    for group in 0..GROUPS {
        let check = async |db, story| check(db, group, story).await;
        for_any(cases, story(), async || Scratch::sqlite(), check);
        if group == seed() as usize % GROUPS {
            for_any(cases, story(), Scratch::postgres, check);
        }
    }
}

#[test]
fn one_clean_sync_finds_all_that_is_new_announced_or_recent() {
    in_every_group(3, one_sync_converges);
}

#[test]
fn a_sync_and_a_repair_find_every_change() {
    in_every_group(1, a_repair_converges);
}

#[test]
fn thirty_days_of_syncs_find_every_change() {
    in_every_group(1, a_month_of_syncs_converges);
}
