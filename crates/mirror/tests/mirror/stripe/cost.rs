//! How many requests a sync makes.

use std::time::Duration;

use paysluice_mirror::{Mirror, Progress, SyncOptions};
use paysluice_sim::{Change, Fault, STRIPE_SECRET_KEY, Scenario, Shop, Simulator};
use paysluice_stripe::Resource;

use super::{
    HOUR, assert_equal, client, client_of, config, create, days_ago, history, only, present,
    simulator, sync, sync_by,
};
use crate::support::{DAY, Scratch};

fn fetches_by_id(sim: &Simulator, resource: &str) -> u64 {
    let reads = sim.stripe_reads();
    reads.get(&format!("{resource}/{{}}")).copied().unwrap_or(0)
}

async fn hourly_estimate(db: &Scratch, sim: &Simulator, options: &SyncOptions) -> u64 {
    let mirror = Mirror::open(&db.address, client(sim)).await.unwrap();
    mirror.reads_a_month(options, HOUR).await.unwrap().unwrap()
}

/// The requests of a sync that cuts no list into ranges, which it would do as timing allows.
async fn serial_sync(db: &Scratch, sim: &Simulator, options: &SyncOptions) -> u64 {
    let config = config(sim, STRIPE_SECRET_KEY).concurrency(1).unwrap();
    sync_by(&client_of(config), db, sim, options).await
}

/// Syncs until the sync's request of this number gets no answer, and drops it there.
async fn crash_at_request(db: &Scratch, sim: &Simulator, options: &SyncOptions, number: u64) {
    let (client, stalled) = (client(sim), sim.stats().requests() + number);
    (stalled..stalled + 100).for_each(|request| sim.fail(request, Fault::Stall));
    let progress = Progress::default();
    let mut mirror = Mirror::open(&db.address, client).await.unwrap();
    // On a slow disk, the requests run far ahead of the commits.
    let is_stalled = async {
        while sim.stats().requests() < stalled || progress.rows().values().sum::<u64>() == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        endings = mirror.sync(options, &progress) => panic!("it came to its end: {endings:?}"),
        () = is_stalled => {}
    }
    (stalled..stalled + 100).for_each(|request| sim.fail(request, Fault::Delay(Duration::ZERO)));
}

#[tokio::test]
async fn an_idle_sync_of_every_list_is_a_handful_of_requests() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    for resource in ["payment_intents", "charges", "customers", "invoices"] {
        history(&sim, resource, 300, (400, 40));
    }
    sync(&db, &sim, &SyncOptions::default()).await;
    sim.advance(HOUR);
    let requests = sync(&db, &sim, &SyncOptions::default()).await;
    assert!(requests <= 6, "{requests}");
}

#[tokio::test]
async fn a_small_shops_hourly_sync_fits_in_10_000_reads_a_month_and_the_estimate_is_close() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), SyncOptions::default());
    for resource in [
        "payment_intents",
        "charges",
        "balance_transactions",
        "refunds",
        "checkout_sessions",
        "customers",
    ] {
        history(&sim, resource, 60, (30, 0));
    }
    create(&sim, "payouts", 1);
    sync(&db, &sim, &options).await;
    let estimate = hourly_estimate(&db, &sim, &options).await;

    let mut requests = 0;
    for hour in 0..24 {
        sim.advance(HOUR);
        if hour % 3 == 0 {
            for resource in [
                "customers",
                "checkout_sessions",
                "payment_intents",
                "charges",
                "balance_transactions",
            ] {
                create(&sim, resource, 0);
            }
        }
        requests += sync(&db, &sim, &options).await;
    }
    let month = requests * 30;
    assert!(
        month <= 10_000 && estimate.abs_diff(month) < month / 10,
        "{month}, estimated {estimate}"
    );
}

#[tokio::test]
async fn the_simulated_shops_hourly_sync_fits_in_10_000_reads_a_month() {
    let shop = Some(Shop {
        sales: 200,
        days: 100,
    });
    let sim = Simulator::new(Scenario {
        shop,
        ..Scenario::default()
    });
    let (db, options) = (Scratch::sqlite(), SyncOptions::default());
    sync(&db, &sim, &options).await;
    let mut requests = 0;
    for _ in 0..24 {
        sim.advance(HOUR);
        requests += sync(&db, &sim, &options).await;
    }
    assert!(requests * 30 <= 10_000, "{}", requests * 30);
}

#[tokio::test]
async fn many_abandoned_payment_intents_are_read_daily_while_young_and_then_never() {
    let db = Scratch::sqlite();
    let sim = simulator();
    let options = only(&[Resource::PAYMENT_INTENTS]);
    let ids = history(&sim, "payment_intents", 1_500, (6, 1));
    sync(&db, &sim, &options).await;
    let edit = Change::new().set("customer", "cus_edited");
    sim.stripe()
        .update_many("payment_intents", &[&ids[0], &ids[1_150]], edit)
        .unwrap();
    sim.advance(HOUR);
    // The account, the events, and the four youngest pages.
    assert_eq!(sync(&db, &sim, &options).await, 2 + 4);
    // The sweep adds one request a month for each page.
    assert_eq!(
        hourly_estimate(&db, &sim, &options).await,
        720 * (2 + 4) + 15
    );
    let edited = "SELECT id FROM stripe_payment_intents WHERE customer = 'cus_edited'";
    assert_eq!(db.rows(edited).await, [&*ids[1_150]]);

    // The oldest is past its seven days by now, but it changed before that.
    sim.advance(7 * DAY);
    assert!(sync(&db, &sim, &options).await <= 3 + 16);
    assert_equal(&db, &sim, "payment_intents").await;
    sim.advance(DAY);
    // The account, the events, the newest, and the page whose turn in the sweep has come.
    assert_eq!(sync(&db, &sim, &options).await, 3 + 1);
    sim.advance(HOUR);
    assert_eq!(sync(&db, &sim, &options).await, 3);
}

#[tokio::test]
async fn renewals_are_listed_by_range_and_scattered_changes_are_fetched_once_each() {
    let db = Scratch::sqlite();
    let sim = simulator();
    let options = only(&[Resource::SUBSCRIPTION_ITEMS]);
    let ids = history(&sim, "subscriptions", 2_000, (400, 40));
    sync(&db, &sim, &options).await;
    sim.stripe()
        .update_many("subscriptions", &ids[500..1_500], Change::new())
        .unwrap();
    sim.advance(HOUR);
    // The account, the newest subscriptions, and ten pages each of events and of renewals.
    assert_eq!(serial_sync(&db, &sim, &options).await, 2 + 10 + 10);

    let scattered = [0, 700, 700, 700, 1_999].map(|index| &ids[index]);
    sim.stripe()
        .update_many("subscriptions", &scattered, Change::new())
        .unwrap();
    for _ in 0..2 {
        sync(&db, &sim, &options).await;
        assert_eq!(fetches_by_id(&sim, "subscriptions"), 3);
    }
    assert_equal(&db, &sim, "subscriptions").await;
}

#[tokio::test]
async fn a_backfill_goes_on_where_it_crashed() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CUSTOMERS]));
    history(&sim, "customers", 3_000, (400, 40));
    crash_at_request(&db, &sim, &options, 25).await;
    let left = 3_000 - present(&db, "customers", "id").await.len() as u64;
    let requests = sync(&db, &sim, &options).await;
    assert!(
        left < 3_000 && requests <= left / 100 + 15,
        "{requests} for {left}"
    );
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn many_new_objects_are_listed_also_where_stripe_has_no_filter_by_time() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), SyncOptions::default());
    sync(&db, &sim, &options).await;
    sim.advance(HOUR);
    for resource in ["customers", "quotes"] {
        for _ in 0..20 {
            create(&sim, resource, 0);
        }
        sync(&db, &sim, &options).await;
        assert_eq!(fetches_by_id(&sim, resource), 0);
        assert_equal(&db, &sim, resource).await;
    }
}

#[tokio::test]
async fn events_that_the_overlap_shows_again_cost_only_their_own_pages() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CUSTOMERS]));
    let ids = history(&sim, "customers", 1_300, (400, 40));
    sync(&db, &sim, &options).await;
    sim.stripe()
        .update_many("customers", &ids, Change::new())
        .unwrap();
    sync(&db, &sim, &options).await;
    sim.advance(HOUR);
    // The account, the newest customers, and the events.
    assert_eq!(serial_sync(&db, &sim, &options).await, 2 + 13);
    sync(&db, &sim, &options).await;
    assert_eq!(db.rows("SELECT count(*) FROM _stripe_seen").await, ["0"]);
}

#[tokio::test]
async fn a_draft_in_a_crowded_second_costs_one_request() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::INVOICES]));
    let second = days_ago(&sim, 3);
    for (count, status) in [(700, "paid"), (1, "draft")] {
        let change = Change::new().silent().set("status", status);
        sim.stripe()
            .create_many("invoices", count, second..second, change)
            .unwrap();
    }
    sync(&db, &sim, &options).await;
    assert_eq!(sync(&db, &sim, &options).await, 3 + 1);
}

#[tokio::test]
async fn a_list_with_no_filter_by_time_is_read_only_as_far_as_it_is_new() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[Resource::BILLING_CREDIT_GRANTS]);
    history(&sim, "billing_credit_grants", 1_000, (400, 40));
    sync(&db, &sim, &options).await;
    sim.advance(HOUR);
    create(&sim, "billing_credit_grants", 0);
    // The account, the events and the first page. The list may ask for the second, but must not wait for it.
    sim.fail(
        sim.stats().requests() + 4,
        Fault::Delay(Duration::from_secs(20)),
    );
    let requests = sync(&db, &sim, &options).await;
    assert!(requests <= 4, "{requests}");
    assert_equal(&db, &sim, "billing_credit_grants").await;
}
