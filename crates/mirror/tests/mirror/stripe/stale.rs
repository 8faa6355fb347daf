//! Changes that no event names, and rows that have not changed.

use std::time::Duration;

use paysluice_mirror::SyncOptions;
use paysluice_sim::{Change, Scenario, Shop, Simulator};
use paysluice_stripe::Resource;

use super::{
    Family, HOUR, assert_equal, assert_equal_children, client, create, days_ago, history, only,
    present, simulator, simulator_with, sync, time,
};
use crate::support::{DAY, Scratch, in_both_databases};

fn edit_silently(sim: &Simulator, resource: &str, id: &str) {
    sim.stripe()
        .update(resource, id, Change::new().silent())
        .unwrap();
}

#[tokio::test]
async fn an_event_also_refreshes_the_objects_that_its_own_changes() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), SyncOptions::default());
    let cases = [
        ("disputes", "charge", "charges"),
        ("refunds", "charge", "charges"),
        ("reviews", "payment_intent", "payment_intents"),
        ("credit_notes", "invoice", "invoices"),
        ("invoices", "customer", "customers"),
        ("transfers", "source_transaction", "charges"),
        ("subscription_schedules", "subscription", "subscriptions"),
    ];
    let changed = cases.map(|(_, _, list)| create(&sim, list, 20));
    sync(&db, &sim, &options).await;
    for ((cause, field, list), id) in cases.into_iter().zip(changed) {
        edit_silently(&sim, list, &id);
        sim.stripe()
            .create(cause, Change::new().set(field, id))
            .unwrap();
    }
    sim.advance(HOUR);
    assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
    sync(&db, &sim, &options).await;
    for (_, _, list) in cases {
        assert_equal(&db, &sim, list).await;
    }
}

#[tokio::test]
async fn a_dispute_refreshes_its_charge_also_if_disputes_are_not_stored() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CHARGES]));
    let id = create(&sim, "charges", 20);
    sync(&db, &sim, &options).await;
    edit_silently(&sim, "charges", &id);
    sim.stripe()
        .create("disputes", Change::new().set("charge", id))
        .unwrap();
    sync(&db, &sim, &options).await;
    assert_equal(&db, &sim, "charges").await;
}

#[tokio::test]
async fn a_refund_with_no_event_refreshes_its_charge() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[Resource::CHARGES, Resource::REFUNDS]);
    let id = create(&sim, "charges", 20);
    sync(&db, &sim, &options).await;
    edit_silently(&sim, "charges", &id);
    sim.stripe()
        .create("refunds", Change::new().set("charge", id).silent())
        .unwrap();
    assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
    sync(&db, &sim, &options).await;
    assert_equal(&db, &sim, "charges").await;
}

#[tokio::test]
async fn an_embedded_copy_that_follows_its_original_is_no_difference_but_another_object_is() {
    let db = Scratch::sqlite();
    let sim = simulator();
    let options = only(&[Resource::SUBSCRIPTIONS]);
    let id = create(&sim, "subscriptions", 90);
    let embed = |plan: &str, nickname: &str| {
        let copy = serde_json::json!({"id": plan, "object": "plan", "nickname": nickname});
        let change = Change::new().set("plan", copy).silent();
        sim.stripe().update("subscriptions", &id, change).unwrap();
    };
    embed("plan_1", "old");
    sync(&db, &sim, &options).await;
    for (plan, differing) in [("plan_1", 0), ("plan_2", 1)] {
        embed(plan, "new");
        assert_eq!(
            db.verify(&client(&sim), false).await.differing_rows(),
            differing
        );
    }
}

#[tokio::test]
async fn a_late_balance_transaction_reaches_the_ledger_with_or_without_an_event() {
    for (minutes_late, has_event) in [(40, false), (600, true)] {
        let (db, sim, options) = (Scratch::sqlite(), simulator(), SyncOptions::default());
        let (charged_at, charge) = (days_ago(&sim, 0), create(&sim, "charges", 0));
        sim.advance(Duration::from_mins(minutes_late));
        sync(&db, &sim, &options).await;

        let movement = Change::new().at(charged_at).set("source", &*charge);
        let id = sim
            .stripe()
            .create("balance_transactions", movement)
            .unwrap();
        if has_event {
            let captured = Change::new().set("balance_transaction", &*id);
            assert!(sim.stripe().update("charges", &charge, captured).unwrap());
        }
        sync(&db, &sim, &options).await;
        assert_eq!(db.rows("SELECT source_id FROM ledger").await, [id]);
    }
}

#[tokio::test]
async fn a_payment_method_that_nobody_attaches_arrives_without_the_older_ones() {
    let sim = Simulator::new(Scenario {
        record_requests: true,
        // Replies that take no time would let the list read ahead before the sync sees its first page.
        latency: Duration::from_millis(2),
        ..Scenario::default()
    });
    let (db, options) = (Scratch::sqlite(), SyncOptions::default());
    history(&sim, "payment_methods", 900, (20, 1));
    sync(&db, &sim, &options).await;
    for _ in 0..2 {
        sim.advance(HOUR);
        create(&sim, "payment_methods", 0);
        sim.advance(HOUR);
        assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
        let before = sim.requests().len();
        sync(&db, &sim, &options).await;
        let mut pages = sim.requests().split_off(before);
        pages.retain(|it| it.contains("payment_methods"));
        assert!(pages.len() <= 2, "{pages:#?}");
        assert_equal(&db, &sim, "payment_methods").await;
    }
}

#[tokio::test]
async fn a_customers_payment_methods_are_read_daily() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "customers", 90);
    sync(&db, &sim, &only(&[Resource::CUSTOMER_PAYMENT_METHODS])).await;
    let attach = Change::new().items("payment_methods", 2).silent();
    sim.stripe().update("customers", &id, attach).unwrap();
    sim.advance(DAY);
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_eq!(
        present(&db, "customer_payment_methods", "id").await.len(),
        2
    );
}

#[tokio::test]
async fn the_last_weeks_objects_are_read_again_whatever_their_status_where_edits_have_no_event() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), SyncOptions::default());
    let lists = [
        "payment_intents",
        "setup_intents",
        "checkout_sessions",
        "topups",
    ];
    let done = Change::new()
        .at(days_ago(&sim, 6))
        .set("status", "succeeded");
    let ids = lists.map(|list| sim.stripe().create(list, done.clone()).unwrap());
    sync(&db, &sim, &options).await;
    for (list, id) in lists.iter().zip(ids) {
        edit_silently(&sim, list, &id);
    }
    sim.advance(HOUR);
    sync(&db, &sim, &options).await;
    for list in lists {
        assert_equal(&db, &sim, list).await;
    }
}

#[tokio::test]
async fn the_sweep_brings_any_change_within_30_days_for_about_a_request_a_page() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let since = |days| SyncOptions {
        since: time(days_ago(&sim, days)),
        ..only(&[Resource::TAX_RATES, Resource::CUSTOMERS])
    };
    let mut ids = history(&sim, "customers", 1_000, (900, 40));
    sync(&db, &sim, &since(300)).await;
    let (mut slices, mut edited_on) = (Vec::new(), Vec::<(u32, String)>::new());
    for day in 1..=70 {
        sim.advance(DAY);
        let before = sim.stripe_reads()["customers"];
        sync(&db, &sim, &since(if day == 10 { 1_000 } else { 0 })).await;
        // One request is for the newest.
        slices.push(sim.stripe_reads()["customers"] - before - 1);

        let stored = present(&db, "customers", "id || ' ' || currency").await;
        for (_, id) in edited_on.iter().filter(|(edited, _)| day - edited >= 30) {
            assert!(stored.contains(&format!("{id} EUR")), "day {day}");
        }
        for _ in 0..10 {
            let id = ids.swap_remove(edited_on.len() * 37 % ids.len());
            let change = Change::new().set("currency", "eur").silent();
            sim.stripe().update("customers", &id, change).unwrap();
            edited_on.push((day, id));
        }
    }
    let month = &slices[40..];
    assert!(
        month.iter().sum::<u64>() <= 13 && month.iter().all(|&it| it <= 2),
        "{slices:?}"
    );
}

in_both_databases! {
    async fn what_has_not_changed_is_not_written(db) {
        let sim = simulator_with(|stripe| stripe.changing_links = true);
        let options = only(&[Resource::INVOICE_LINES, Resource::BALANCE_TRANSACTIONS]);
        let draft = Change::new().set("status", "draft").items("lines", 3);
        let invoice = sim.stripe().create("invoices", draft).unwrap();
        create(&sim, "balance_transactions", 0);
        sync(&db, &sim, &options).await;
        let before = present(&db, "invoices", "content").await;
        db.run("ALTER TABLE ledger ADD COLUMN note text").await;
        db.run("UPDATE ledger SET note = 'checked'").await;

        // The balance transaction becomes available, which is nothing to the ledger.
        sim.advance(3 * DAY);
        sync(&db, &sim, &options).await;
        assert_eq!(present(&db, "balance_transactions", "status").await, ["available"]);
        assert_eq!(db.rows("SELECT note FROM ledger").await, ["checked"]);
        assert_eq!(present(&db, "invoices", "content").await, before);

        sim.stripe().update("invoices", &invoice, Change::new().remove_item("lines", 1)).unwrap();
        sync(&db, &sim, &options).await;
        assert_equal_children(&db, &sim, "invoice_lines", ("invoices", "lines")).await;
    }
}

#[tokio::test]
async fn a_trading_shop_is_equal_after_every_sync_and_clean_between_them() {
    let shop = Some(Shop {
        sales: 120,
        days: 60,
    });
    let sim = Simulator::new(Scenario {
        shop,
        ..Scenario::default()
    });
    let (db, options) = (Scratch::sqlite(), SyncOptions::default());
    sync(&db, &sim, &options).await;
    for hours in [5, 70, 24 * 9, 24 * 16] {
        sim.advance(hours * HOUR);
        let between = db.verify(&client(&sim), false).await.differences;
        sync(&db, &sim, &options).await;
        let after = db.verify(&client(&sim), false).await.differences;
        assert_eq!(
            (between, after),
            ([].into(), [].into()),
            "after {hours} hours"
        );
    }
    // Only the sessions' line items name the inline prices.
    let inline = [
        Resource::CHECKOUT_SESSION_LINE_ITEMS,
        Resource::PRICES,
        Resource::PRODUCTS,
    ];
    sync(&db, &sim, &only(&inline)).await;
    for family in Family::all().filter(|it| !it.path.starts_with("issuing")) {
        let mut stored = present(&db, family.list.name(), "id").await;
        let mut truth = sim.stripe().ids(family.list.name()).unwrap();
        stored.sort();
        truth.sort();
        assert_eq!(stored, truth, "{}", family.list);
    }
}

#[tokio::test]
async fn recent_sessions_are_rechecked_by_the_page_and_only_a_changed_ones_line_items_read() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let ids = history(&sim, "checkout_sessions", 40, (3, 1));
    let options = only(&[Resource::CHECKOUT_SESSION_LINE_ITEMS]);
    sync(&db, &sim, &options).await;
    sim.advance(HOUR);
    let idle = sync(&db, &sim, &options).await;
    // The account, the events, the newest sessions and the recent ones.
    assert_eq!(idle, 4);

    let more_items = Change::new().items("line_items", 3);
    let more_items = more_items.set("amount_total", 9_000).silent();
    let stripe = sim.stripe();
    stripe
        .update("checkout_sessions", &ids[0], more_items)
        .unwrap();
    sim.advance(HOUR);
    assert_eq!(sync(&db, &sim, &options).await, idle + 2);
    let nested = ("checkout_sessions", "line_items");
    assert_equal_children(&db, &sim, "checkout_session_line_items", nested).await;
}
