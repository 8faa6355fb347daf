use std::time::Duration;

use paysluice_sim::{Change, History, Mistake, Scenario, Simulator};
use serde_json::json;

use crate::{stripe_get, texts, walk};

const MINUTE: Duration = Duration::from_mins(1);

fn empty() -> Simulator {
    Simulator::new(Scenario::default())
}

#[tokio::test]
async fn events_hold_frozen_snapshots_and_silent_changes_have_none() {
    let sim = empty();
    let stripe = sim.stripe();
    let named = |name| Change::new().set("name", name);
    let id = stripe.create("customers", named("A")).unwrap();
    assert_eq!(stripe.update("customers", &id, named("B")), Ok(true));
    assert_eq!(
        stripe.update("customers", &id, named("C").silent()),
        Ok(false)
    );
    assert_eq!(
        stripe.delete("customers", &id, Change::new().old_version()),
        Ok(true)
    );

    let events = walk(&sim, "events?type=customer.*", 2).await;
    let names = events.iter().map(|event| &event["data"]["object"]["name"]);
    assert_eq!(names.collect::<Vec<_>>(), ["C", "B", "A"]);
    assert_eq!(
        events[1]["data"]["previous_attributes"],
        json!({ "name": "A" })
    );
    assert_eq!(events[0]["api_version"], "2020-08-27");
    let chosen = walk(&sim, "events?types[]=customer.deleted", 2).await;
    assert_eq!(chosen, events[..1]);
    let again = stripe.update("customers", &id, Change::new());
    assert_eq!(again, Err(Mistake::Id(id)));
}

#[tokio::test]
async fn a_payment_intent_announces_only_a_new_status() {
    let mut scenario = Scenario::default();
    scenario.stripe.history = History::at([1]);
    let sim = Simulator::new(scenario);
    let (stripe, name) = (sim.stripe(), "payment_intents");
    let mut expected = stripe.objects(name).unwrap();
    let id = &stripe.ids(name).unwrap()[0];
    assert_eq!(
        stripe.update(name, id, Change::new().set("amount", 5)),
        Ok(false)
    );
    assert_eq!(
        stripe.update(name, id, Change::new().set("status", "canceled")),
        Ok(true)
    );
    (expected[0]["amount"], expected[0]["status"]) = (5.into(), "canceled".into());
    assert_eq!(walk(&sim, name, 1).await, expected);
    assert_eq!(
        texts(&walk(&sim, "events", 1).await, "type"),
        ["payment_intent.canceled"]
    );
}

#[tokio::test]
async fn a_deleted_object_is_no_cursor_and_only_a_customer_leaves_a_stub() {
    let sim = empty();
    for (path, status) in [("customers", 200), ("coupons", 404)] {
        let id = sim.stripe().create(path, Change::new()).unwrap();
        sim.stripe().delete(path, &id, Change::new()).unwrap();
        let fetched = stripe_get(&sim, &format!("{path}/{id}")).await;
        assert_eq!(fetched.status, status);
        assert_eq!(fetched.json()["deleted"] == true, status == 200);
        let after = stripe_get(&sim, &format!("{path}?starting_after={id}")).await;
        assert_eq!(after.status, 400);
        assert_eq!(after.json()["error"]["param"], "starting_after");
    }
}

#[tokio::test(start_paused = true)]
async fn objects_and_events_surface_late_and_events_expire() {
    let sim = empty();
    let late = Change::new().late(MINUTE).event_late(2 * MINUTE);
    sim.stripe().create("charges", late).unwrap();
    let month = Duration::from_hours(30 * 24);
    for (wait, charges, events) in [
        (Duration::ZERO, 0, 0),
        (MINUTE, 1, 0),
        (MINUTE, 1, 1),
        (month - 2 * MINUTE, 1, 1),
        (Duration::from_secs(1), 1, 0),
    ] {
        sim.advance(wait);
        assert_eq!(walk(&sim, "charges", 9).await.len(), charges);
        assert_eq!(walk(&sim, "events", 9).await.len(), events);
    }
    let date = &stripe_get(&sim, "events").await.headers["date"];
    assert_eq!(date, "Wed, 01 Jul 2026 12:00:01 GMT");
}

#[tokio::test(start_paused = true)]
async fn the_events_of_one_second_can_come_in_either_order() {
    for reversed in [false, true] {
        let mut scenario = Scenario::default();
        scenario.stripe.events_reversed = reversed;
        let sim = Simulator::new(scenario);
        sim.stripe().create("invoices", Change::new()).unwrap();
        sim.stripe().preview_invoice();
        let events = walk(&sim, "events", 1).await;
        let preview = &events[usize::from(reversed)];
        assert_eq!(preview["type"], "invoice.upcoming");
        assert_eq!(preview["data"]["object"].get("id"), None);
        assert_eq!(walk(&sim, "invoices", 9).await.len(), 1);
    }
}

#[test]
fn entries_keep_their_ids_and_a_removed_one_never_returns() {
    let stripe = empty().stripe();
    let id = stripe
        .create("invoices", Change::new().items("lines", 3))
        .unwrap();
    let before = stripe.items("invoices", "lines").unwrap();
    let change = Change::new().edit_item("lines", 0).remove_item("lines", 2);
    assert_eq!(
        stripe.update("invoices", &id, change.items("lines", 3)),
        Ok(true)
    );
    let after = stripe.items("invoices", "lines").unwrap();
    let same = |index: usize| {
        (
            before[index].1["id"] == after[index].1["id"],
            before[index] == after[index],
        )
    };
    assert_eq!(
        [0, 1, 2].map(same),
        [(true, false), (true, true), (false, false)]
    );
}

#[tokio::test]
async fn a_hundred_thousand_objects_merge_into_the_order() {
    let sim = empty();
    let (stripe, name) = (sim.stripe(), "payment_intents");
    let middle = stripe.create(name, Change::new().at(1_800)).unwrap();
    let ids = stripe
        .create_many(name, 100_000, 0..3_600, Change::new())
        .unwrap();
    let second = walk(&sim, "payment_intents?created=1800", 100).await;
    let mut expected = [&[middle], &ids[50_000..50_028]].concat();
    expected.reverse();
    assert_eq!(texts(&second, "id"), expected);
}
