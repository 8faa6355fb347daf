//! Replies whose `Date` is wrong, and work that takes long.

use std::{pin::pin, time::Duration};

use futures_util::TryStreamExt;
use paysluice_flow::ErrorKind;
use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Change, Fault, STRIPE_SECRET_KEY};
use paysluice_stripe::Resource;

use super::{
    HOUR, assert_equal, client, client_of, config, create, days_ago, only, present, simulator,
    simulator_with, sync, time,
};
use crate::support::{DAY, Scratch, pause_after_requests};

#[tokio::test]
async fn one_reply_with_a_wrong_date_leaves_no_gap() {
    for list in [Resource::CUSTOMERS, Resource::BALANCE_TRANSACTIONS] {
        for (request, seconds) in [(1, 7_200), (2, 7_200), (3, 7_200), (1, -7_200), (2, -7_200)] {
            let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[list]));
            sync(&db, &sim, &options).await;
            sim.advance(3 * HOUR);
            create(&sim, list.name(), 0);
            sim.fail(sim.stats().requests() + request, Fault::Clock(seconds));
            sync(&db, &sim, &options).await;
            assert_equal(&db, &sim, list.name()).await;

            create(&sim, list.name(), 0);
            sim.advance(9 * 24 * HOUR);
            sync(&db, &sim, &options).await;
            assert_equal(&db, &sim, list.name()).await;
        }
    }
}

#[tokio::test]
async fn a_position_that_lies_in_the_future_is_taken_back() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CUSTOMERS]));
    let id = create(&sim, "customers", 90);
    (1..=3).for_each(|request| sim.fail(request, Fault::Clock(86_400)));
    sync(&db, &sim, &options).await;
    for _ in 0..2 {
        create(&sim, "customers", 0);
        sim.stripe()
            .update("customers", &id, Change::new())
            .unwrap();
        sim.advance(HOUR);
        sync(&db, &sim, &options).await;
        assert_equal(&db, &sim, "customers").await;
    }
}

#[tokio::test]
async fn an_export_whose_end_is_too_recent_for_its_list_says_when_to_come_back() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let until = days_ago(&sim, 0) - 1_800;
    let export = |list| SyncOptions {
        extent: Extent::Fixed { until: time(until) },
        ..only(&[list])
    };
    sync(&db, &sim, &export(Resource::CHARGES)).await;
    let client = client(&sim);
    let error = db
        .try_sync(&client, &export(Resource::BALANCE_TRANSACTIONS))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TryLater);
    let ready_at = time(until + 3_600).unwrap().to_string();
    assert!(error.to_string().contains(&ready_at), "{error}");
}

#[tokio::test]
async fn an_event_that_expires_during_a_repair_is_not_marked_as_deleted() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    create(&sim, "customers", 29);
    sync(&db, &sim, &only(&[Resource::EVENTS])).await;
    let client = client(&sim);
    // The list is asked for only after the event has expired.
    sim.fail(sim.stats().requests() + 1, Fault::Clock(-2 * 86_400));
    sim.advance(48 * HOUR);
    assert_eq!(db.verify(&client, true).await.differences, [].into());
    assert_eq!(present(&db, "events", "id").await.len(), 1);
}

#[tokio::test]
async fn a_cursor_whose_event_expires_ends_the_list() {
    for has_code in [false, true] {
        let sim = simulator_with(|stripe| stripe.expired_cursor_has_code = has_code);
        for _ in 0..60 {
            create(&sim, "customers", 29);
        }
        let config = config(&sim, STRIPE_SECRET_KEY)
            .page_size(2)
            .unwrap()
            .concurrency(1)
            .unwrap();
        sim.fail(2, Fault::Delay(Duration::from_millis(200)));
        let client = paysluice_stripe::Client::new(config);
        let mut events = client.list(paysluice_stripe::Query::new(Resource::EVENTS));
        events.try_next().await.unwrap().unwrap();
        sim.advance(48 * HOUR);
        let rest: Vec<_> = events.try_collect().await.unwrap();
        assert!(rest.len() < 59, "{}", rest.len());
    }
}

#[tokio::test]
async fn a_silent_change_that_a_sync_stores_during_a_verification_is_no_difference() {
    let db = Scratch::sqlite();
    let sim = simulator();
    let options = only(&[Resource::PAYMENT_INTENTS]);
    let id = create(&sim, "payment_intents", 2);
    sync(&db, &sim, &options).await;

    let client = client_of(config(&sim, STRIPE_SECRET_KEY));
    let mut verification = pin!(db.verify(&client, false));
    pause_after_requests(&sim, 2, verification.as_mut()).await;
    tokio::time::sleep(Duration::from_millis(50)).await;
    sim.stripe()
        .update("payment_intents", &id, Change::new())
        .unwrap();
    sync(&db, &sim, &options).await;
    assert_eq!(verification.await.differences, [].into());
}

#[tokio::test]
async fn a_balance_that_a_fast_clock_has_dated_goes_with_the_next_sync_or_a_repair() {
    for hours_to_next_sync in [0, 5] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        let options = only(&[Resource::BALANCE_TRANSACTIONS]);
        let sell = || {
            sim.stripe()
                .create("balance_transactions", Change::new())
                .unwrap()
        };
        sync(&db, &sim, &options).await;
        sim.advance(DAY);
        sim.fail_from(sim.stats().requests() + 1, Fault::Clock(4 * 3_600));
        sync(&db, &sim, &options).await;
        sim.recover();
        sim.advance(HOUR / 2);
        sell();
        for pause in [hours_to_next_sync * HOUR, DAY, DAY] {
            sim.advance(pause);
            sync(&db, &sim, &options).await;
        }
        if hours_to_next_sync > 0 {
            db.verify(&client(&sim), true).await;
        }
        let checks = paysluice_mirror::reconcile(&db.address, None, None)
            .await
            .unwrap();
        assert_eq!(checks[0].outcome.name(), "reconciled", "{}", checks[0]);
    }
}
