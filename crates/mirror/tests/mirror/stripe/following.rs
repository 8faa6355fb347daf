//! What a sync finds, case by case.

use std::time::Duration;

use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Change, Scenario, Simulator, StripeResource};
use paysluice_stripe::Resource;

use super::{
    HOUR, assert_equal, assert_equal_children, create, days_ago, history, only, present, simulator,
    sync, time,
};
use crate::support::{DAY, Scratch, in_both_databases};

in_both_databases! {
    async fn every_list_is_filled_and_followed(db) {
        let mut scenario = Scenario::default();
        scenario.stripe.issuing = true;
        let sim = Simulator::new(scenario);
        let names: Vec<_> = StripeResource::all().map(|it| it.path.replace('/', "_")).collect();
        let old: Vec<_> = names.iter().map(|name| create(&sim, name, 90)).collect();
        sync(&db, &sim, &SyncOptions::default()).await;

        sim.advance(HOUR);
        for (name, id) in names.iter().zip(old) {
            create(&sim, name, 0);
            if ["customers", "products", "prices", "quotes", "coupons", "accounts"].contains(&name.as_str()) {
                sim.stripe().update(name, &id, Change::new()).unwrap();
            }
        }
        sim.advance(DAY);
        sync(&db, &sim, &SyncOptions::default()).await;
        for name in &names {
            assert_equal(&db, &sim, name).await;
        }
        assert_eq!(present(&db, "events", "id").await.len(), {
            let events = sim.stripe().objects("events").unwrap();
            events.iter().filter(|it| it["created"].as_i64() > Some(days_ago(&sim, 30))).count()
        });
    }

    async fn a_deleted_invoice_and_a_removed_line_are_marked_and_kept(db) {
        let (sim, options) = (simulator(), only(&[Resource::INVOICE_LINES]));
        let lines = |count| sim.stripe().create("invoices", Change::new().items("lines", count));
        let (kept, deleted) = (lines(25).unwrap(), lines(2).unwrap());
        sync(&db, &sim, &options).await;

        sim.advance(HOUR);
        sim.stripe().update("invoices", &kept, Change::new().remove_item("lines", 20)).unwrap();
        sim.stripe().delete("invoices", &deleted, Change::new()).unwrap();
        sync(&db, &sim, &options).await;
        assert_eq!(db.rows("SELECT id FROM stripe_invoices WHERE deleted").await, [deleted]);
        assert_eq!(db.rows("SELECT count(*) FROM stripe_invoice_lines").await, ["27"]);
        assert_equal_children(&db, &sim, "invoice_lines", ("invoices", "lines")).await;
    }
}

#[tokio::test]
async fn an_event_that_appears_late_and_in_an_old_version_is_still_followed() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "customers", 90);
    sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    let change = Change::new()
        .event_late(Duration::from_secs(590))
        .old_version();
    sim.stripe().update("customers", &id, change).unwrap();
    for seconds in [580, 20] {
        sim.advance(Duration::from_secs(seconds));
        sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    }
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn a_list_that_sits_out_some_syncs_misses_no_change() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "customers", 90);
    sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    sim.stripe()
        .update("customers", &id, Change::new())
        .unwrap();
    for resource in [Resource::CHARGES, Resource::CHARGES, Resource::CUSTOMERS] {
        sim.advance(20 * DAY);
        sync(&db, &sim, &only(&[resource])).await;
    }
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn after_a_gap_of_over_30_days_everything_is_read_again_and_old_events_stay() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[Resource::CUSTOMERS, Resource::REVIEWS, Resource::EVENTS]);
    let [changed, deleted, review] =
        ["customers", "customers", "reviews"].map(|it| create(&sim, it, 2));
    sync(&db, &sim, &options).await;
    sim.stripe()
        .update("customers", &changed, Change::new())
        .unwrap();
    sim.stripe()
        .delete("customers", &deleted, Change::new())
        .unwrap();
    sim.stripe()
        .update("reviews", &review, Change::new().set("open", false))
        .unwrap();
    sim.advance(31 * DAY);
    sync(&db, &sim, &options).await;
    assert_equal(&db, &sim, "customers").await;
    assert_equal(&db, &sim, "reviews").await;
    assert_eq!(present(&db, "events", "id").await.len(), 3);
}

#[tokio::test]
async fn an_earlier_since_fills_in_the_past_and_older_objects_stay_out_until_then() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let ids = [90, 40, 10].map(|days| create(&sim, "customers", days));
    let since = |days| SyncOptions {
        since: time(days_ago(&sim, days)),
        ..only(&[Resource::CUSTOMERS])
    };
    sync(&db, &sim, &since(20)).await;
    sim.stripe()
        .update("customers", &ids[0], Change::new())
        .unwrap();
    sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    assert_eq!(present(&db, "customers", "id").await, ids[2..]);
    sync(&db, &sim, &since(50)).await;
    assert_eq!(present(&db, "customers", "id").await, ids[1..]);
}

#[tokio::test]
async fn an_export_reads_its_range_each_time_and_a_later_sync_follows_it() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let ids = [90, 40, 10].map(|days| create(&sim, "customers", days));
    let export = SyncOptions {
        since: time(days_ago(&sim, 50)),
        extent: Extent::Fixed {
            until: time(days_ago(&sim, 20)),
        },
        resources: vec![Resource::CUSTOMERS],
        ..Default::default()
    };
    sync(&db, &sim, &export).await;
    sim.stripe()
        .update(
            "customers",
            &ids[1],
            Change::new().set("currency", "eur").silent(),
        )
        .unwrap();
    sync(&db, &sim, &export).await;
    assert_eq!(
        present(&db, "customers", "id || currency").await,
        [format!("{}EUR", ids[1])]
    );

    sim.stripe()
        .update("customers", &ids[1], Change::new())
        .unwrap();
    sim.advance(HOUR);
    sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn a_nested_list_that_is_added_later_is_filled_for_the_stored_parents() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    history(&sim, "checkout_sessions", 5, (90, 80));
    sync(&db, &sim, &only(&[Resource::CHECKOUT_SESSIONS])).await;
    sync(&db, &sim, &only(&[Resource::CHECKOUT_SESSION_LINE_ITEMS])).await;
    create(&sim, "checkout_sessions", 0);
    sync(&db, &sim, &only(&[Resource::CHECKOUT_SESSIONS])).await;
    assert_equal_children(
        &db,
        &sim,
        "checkout_session_line_items",
        ("checkout_sessions", "line_items"),
    )
    .await;
}

#[tokio::test]
async fn a_dropped_table_is_filled_again() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    history(&sim, "invoices", 5, (90, 80));
    for table in ["stripe_invoices", "stripe_invoice_lines"] {
        sync(&db, &sim, &SyncOptions::default()).await;
        db.run(&format!("DROP TABLE {table}")).await;
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_equal(&db, &sim, "invoices").await;
        assert_equal_children(&db, &sim, "invoice_lines", ("invoices", "lines")).await;
    }
}

#[tokio::test]
async fn a_start_in_the_future_is_refused_and_not_kept() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    create(&sim, "charges", 3);
    let future = SyncOptions {
        since: time(days_ago(&sim, -9)),
        ..SyncOptions::default()
    };
    let error = db
        .try_sync(&super::client(&sim), &future)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("not yet"), "{error}");
    sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    sync(&db, &sim, &future).await;
    assert_equal(&db, &sim, "charges").await;
}

#[tokio::test]
async fn a_dropped_ledger_gets_its_stripe_rows_again() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    history(&sim, "balance_transactions", 5, (90, 80));
    let options = only(&[Resource::BALANCE_TRANSACTIONS]);
    sync(&db, &sim, &options).await;
    db.run("DROP TABLE ledger").await;
    sync(&db, &sim, &options).await;
    assert_eq!(db.rows("SELECT source_id FROM ledger").await.len(), 5);
}

#[tokio::test]
async fn what_has_no_event_is_found_by_the_next_sync_if_it_is_new_or_not_final() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let open = create(&sim, "payment_intents", 6);
    for resource in ["balance_transactions", "checkout_sessions"] {
        create(&sim, resource, 1);
    }
    sync(&db, &sim, &SyncOptions::default()).await;

    let stripe = sim.stripe();
    assert!(
        !stripe
            .update("payment_intents", &open, Change::new())
            .unwrap()
    );
    let unseen = Change::new().silent().at(days_ago(&sim, 0) - 500);
    for resource in ["balance_transactions", "charges", "checkout_sessions"] {
        stripe.create(resource, unseen.clone()).unwrap();
    }
    sim.advance(HOUR);
    sync(&db, &sim, &SyncOptions::default()).await;
    for resource in [
        "payment_intents",
        "balance_transactions",
        "charges",
        "checkout_sessions",
    ] {
        assert_equal(&db, &sim, resource).await;
    }
}

#[tokio::test]
async fn the_first_sync_after_an_export_of_everything_finds_what_was_created_between() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let export = SyncOptions {
        extent: Extent::Fixed { until: None },
        ..only(&[Resource::CUSTOMERS])
    };
    sync(&db, &sim, &export).await;
    sim.advance(HOUR);
    create(&sim, "customers", 0);
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn the_requests_that_idle_lists_save_go_to_objects_that_are_not_final() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let ids = history(&sim, "payment_intents", 900, (6, 1));
    sync(&db, &sim, &SyncOptions::default()).await;
    sim.stripe()
        .update("payment_intents", &ids[0], Change::new())
        .unwrap();
    sim.advance(HOUR);
    assert!(sync(&db, &sim, &SyncOptions::default()).await <= 6 + 10);
    assert_equal(&db, &sim, "payment_intents").await;
}

#[tokio::test]
async fn an_open_object_is_read_again_also_if_its_children_cost_a_request() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[Resource::SETUP_ATTEMPTS]);
    let open = Change::new().set("status", "requires_action");
    let id = sim
        .stripe()
        .create("setup_intents", open.at(days_ago(&sim, 2)))
        .unwrap();
    sync(&db, &sim, &options).await;
    sim.stripe()
        .update("setup_intents", &id, Change::new().silent())
        .unwrap();
    sync(&db, &sim, &options).await;
    assert_equal(&db, &sim, "setup_intents").await;
}
