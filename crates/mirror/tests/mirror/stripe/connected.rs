//! What a connected account costs, and when its changes arrive.

use paysluice_mirror::{Connected, SyncOptions};
use paysluice_sim::{Change, Simulator, StripeAccount};
use paysluice_stripe::Resource;

use super::{Family, HOUR, client, days_ago, simulator, sync, time};
use crate::support::{DAY, Scratch};

fn all_sellers() -> SyncOptions {
    SyncOptions {
        connected: Some(Connected::All),
        ..SyncOptions::default()
    }
}

fn join(sim: &Simulator) -> StripeAccount {
    let id = sim.stripe().create("accounts", Change::new()).unwrap();
    sim.stripe_connected(&id).unwrap()
}

async fn sellers_requests(db: &Scratch, sim: &Simulator) -> u64 {
    let before = sim.stripe_connected_requests();
    sync(db, sim, &all_sellers()).await;
    sim.stripe_connected_requests() - before
}

#[tokio::test]
async fn an_idle_seller_costs_one_request_a_sync_and_at_most_ten_more_a_day() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let seller = join(&sim);
    let is_its_own = |it: &Family| ![Resource::ACCOUNTS, Resource::EVENTS].contains(&it.list);
    for family in Family::all().filter(is_its_own) {
        for days in [50, 2] {
            let created = seller.create(family.list.name(), Change::new().at(days_ago(&sim, days)));
            created.unwrap();
        }
    }
    sellers_requests(&db, &sim).await;
    sim.advance(HOUR);
    assert_eq!(sellers_requests(&db, &sim).await, 1);
    for day in 0..29 {
        let mut requests = 0;
        for _ in 0..2 {
            sim.advance(12 * HOUR);
            requests += sellers_requests(&db, &sim).await;
        }
        assert!(requests <= 2 + 10, "{requests} on day {day}");
    }
}

#[tokio::test]
async fn an_event_brings_a_sellers_late_balance_transaction_and_its_balance() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let seller = join(&sim);
    sync(&db, &sim, &all_sellers()).await;
    sim.advance(HOUR);
    seller.create("charges", Change::new()).unwrap();
    seller
        .create("balance_transactions", Change::new().late(HOUR * 3 / 4))
        .unwrap();
    for _ in 0..5 {
        sim.advance(HOUR / 3);
        sync(&db, &sim, &all_sellers()).await;
    }
    assert_eq!(db.rows("SELECT count(*) FROM ledger").await, ["1"]);
    let checks = paysluice_mirror::reconcile(&db.address, None, None)
        .await
        .unwrap();
    assert_eq!(checks[0].outcome.name(), "reconciled");
    assert_eq!(sellers_requests(&db, &sim).await, 1);
}

#[tokio::test]
async fn a_list_that_a_seller_was_refused_arrives_within_a_day_of_its_next_event() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let seller = join(&sim);
    sim.refuse_stripe_path("payouts", 403, None);
    sync(&db, &sim, &all_sellers()).await;
    sim.allow_stripe_path("payouts");
    sim.advance(HOUR);
    let id = seller.create("payouts", Change::new()).unwrap();
    for _ in 0..2 {
        sync(&db, &sim, &all_sellers()).await;
        sim.advance(12 * HOUR);
    }
    sync(&db, &sim, &all_sellers()).await;
    assert_eq!(db.rows("SELECT id FROM stripe_payouts").await, [id]);
}

#[tokio::test]
async fn a_seller_that_joins_later_starts_where_the_platform_does() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let since = |days| SyncOptions {
        since: time(days_ago(&sim, days)),
        ..all_sellers()
    };
    sync(&db, &sim, &since(30)).await;
    let seller = join(&sim);
    for days in [60, 20] {
        seller
            .create("customers", Change::new().at(days_ago(&sim, days)))
            .unwrap();
    }
    let count = "SELECT count(*) FROM stripe_customers";
    sim.advance(DAY);
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_eq!(db.rows(count).await, ["1"]);
    sync(&db, &sim, &since(90)).await;
    assert_eq!(db.rows(count).await, ["2"]);
    assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
}
