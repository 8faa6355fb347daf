//! Keys that may not read everything, or that belong elsewhere.

use paysluice_mirror::{Client, Database, Ending, Reason, SyncOptions};
use paysluice_sim::{Change, STRIPE_SECRET_KEY, Scenario, Simulator};
use paysluice_stripe::Resource;

use super::{
    HOUR, assert_equal, client, client_of, config, create, failed, only, present, simulator, sync,
};
use crate::support::{DAY, Scratch};

/// Accounts with the same seed give their objects the same ids.
fn two_accounts(seeds: [u64; 2], may_read_account: bool) -> [Simulator; 2] {
    seeds.map(|seed| {
        let mut scenario = Scenario {
            seed,
            ..Scenario::default()
        };
        scenario.stripe.account_id = Some(format!("acct_{seed}"));
        let sim = Simulator::new(scenario);
        sim.forbid_stripe("account", !may_read_account);
        sim
    })
}

fn new_key(sim: &Simulator) -> Client {
    client_of(config(sim, "rk_test_another"))
}

#[tokio::test]
async fn a_list_that_was_never_readable_is_named_and_fails_only_if_asked_for() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    create(&sim, "customers", 90);
    sim.forbid_stripe("customers", true);
    for _ in 0..2 {
        let endings = db
            .try_sync(&client(&sim), &SyncOptions::default())
            .await
            .unwrap();
        assert!(failed(&endings).is_empty());
        for table in ["stripe_customers", "stripe_issuing_cards"] {
            assert!(matches!(endings[table], Ending::Skipped(_)), "{table}");
        }
        let reason = |table| format!("{:?}", endings[table]);
        assert_eq!(
            reason("stripe_issuing_cards"),
            reason("stripe_issuing_disputes")
        );
    }
    let endings = db
        .try_sync(&client(&sim), &only(&[Resource::CUSTOMERS]))
        .await;
    assert_eq!(failed(&endings.unwrap()), ["stripe_customers"]);

    sim.forbid_stripe("customers", false);
    sim.advance(DAY);
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn what_was_readable_and_is_not_fails_after_the_rest_and_catches_up_later() {
    for forbidden in ["customers", "events"] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        let id = create(&sim, "customers", 90);
        sync(&db, &sim, &SyncOptions::default()).await;
        sim.stripe()
            .update("customers", &id, Change::new())
            .unwrap();
        create(&sim, "disputes", 0);
        sim.advance(HOUR);

        sim.forbid_stripe(forbidden, true);
        let endings = db.try_sync(&client(&sim), &SyncOptions::default()).await;
        assert_eq!(failed(&endings.unwrap()), [format!("stripe_{forbidden}")]);
        assert_equal(&db, &sim, "disputes").await;

        sim.forbid_stripe(forbidden, false);
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_equal(&db, &sim, "customers").await;
    }
}

#[tokio::test]
async fn without_events_a_sync_says_so_and_reads_everything_again_daily() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CUSTOMERS]));
    sim.forbid_stripe("events", true);
    let ids = [90, 80].map(|days| create(&sim, "customers", days));
    let endings = db.try_sync(&client(&sim), &options).await.unwrap();
    assert!(
        matches!(&endings["stripe_events"], Ending::Skipped(why) if why.contains("once a day"))
    );

    sim.stripe()
        .update("customers", &ids[0], Change::new())
        .unwrap();
    sim.stripe()
        .delete("customers", &ids[1], Change::new())
        .unwrap();
    sim.advance(DAY);
    sync(&db, &sim, &options).await;
    assert_equal(&db, &sim, "customers").await;
}

#[tokio::test]
async fn another_account_or_mode_is_refused_also_if_the_key_may_not_read_the_account() {
    for may_read_account in [true, false] {
        let (db, options) = (Scratch::sqlite(), only(&[Resource::CHARGES]));
        let [own, other] = two_accounts([1, 2], may_read_account);
        create(&own, "charges", 0);
        for _ in 0..2 {
            sync(&db, &own, &options).await;
        }
        let error = db.try_sync(&new_key(&other), &options).await.unwrap_err();
        assert!(error.to_string().contains("account"), "{error}");
        let live = client_of(config(&own, "sk_live_simulator"));
        let error = db.try_sync(&live, &options).await.unwrap_err();
        assert!(error.to_string().contains("mode `test`"), "{error}");
        assert_eq!(
            present(&db, "charges", "id").await,
            own.stripe().ids("charges").unwrap()
        );
    }
}

#[tokio::test]
async fn the_first_api_version_is_asked_for_ever_after_and_another_is_refused() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CHARGES]));
    sim.set_stripe_default_version("2025-03-31.basil");
    sync(&db, &sim, &options).await;
    sim.set_stripe_default_version("2026-12-16.endive");
    sync(&db, &sim, &options).await;
    assert_eq!(sim.stripe_asked_version().unwrap(), "2025-03-31.basil");

    let newer = config(&sim, STRIPE_SECRET_KEY)
        .api_version("2026-12-16.endive")
        .unwrap();
    let error = db.try_sync(&client_of(newer), &options).await.unwrap_err();
    assert!(error.to_string().contains("`2025-03-31.basil`"), "{error}");
}

#[tokio::test]
async fn another_account_is_refused_also_if_all_stored_objects_can_be_deleted() {
    for seeds in [[1, 2], [1, 1]] {
        let (db, options) = (Scratch::sqlite(), only(&[Resource::COUPONS]));
        let [own, other] = two_accounts(seeds, false);
        let id = create(&own, "coupons", 90);
        create(&other, "coupons", 80);
        sync(&db, &own, &options).await;
        let error = db.try_sync(&new_key(&other), &options).await.unwrap_err();
        assert!(error.to_string().contains("another account"), "{error}");

        own.stripe().delete("coupons", &id, Change::new()).unwrap();
        sync(&db, &own, &options).await;
        assert!(present(&db, "coupons", "id").await.is_empty());
    }
}

#[tokio::test]
async fn a_new_key_of_the_same_account_is_known_by_any_object_that_is_left() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::INVOICES]));
    sim.forbid_stripe("account", true);
    let ids = [5, 4, 3, 2, 1].map(|days| create(&sim, "invoices", days));
    sync(&db, &sim, &options).await;
    for id in &ids[1..] {
        sim.stripe().delete("invoices", id, Change::new()).unwrap();
    }
    db.sync(&new_key(&sim), &options).await;
    assert_eq!(present(&db, "invoices", "id").await, ids[..1]);
}

#[tokio::test]
async fn tables_with_no_row_to_know_the_account_by_are_filled_anew_for_another_key() {
    let (db, options) = (Scratch::sqlite(), only(&[Resource::CHARGES]));
    let [empty, other] = two_accounts([1, 2], false);
    create(&other, "charges", 90);
    sync(&db, &empty, &options).await;
    db.sync(&new_key(&other), &options).await;
    assert_equal(&db, &other, "charges").await;
}

#[tokio::test]
async fn a_new_key_is_tried_on_every_list_at_once_and_fails_until_it_may_read_them() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), SyncOptions::default());
    create(&sim, "disputes", 90);
    sim.forbid_stripe("disputes", true);
    sync(&db, &sim, &options).await;
    sim.forbid_stripe("disputes", false);
    sim.forbid_stripe("customers", true);
    for _ in 0..2 {
        let endings = db.try_sync(&new_key(&sim), &options).await.unwrap();
        assert_eq!(failed(&endings), ["stripe_customers"]);
    }
    assert_equal(&db, &sim, "disputes").await;
}

#[tokio::test]
async fn rows_that_a_repair_stored_for_another_key_do_not_mix_with_the_first_keys() {
    let (db, options) = (Scratch::sqlite(), only(&[Resource::CHARGES]));
    let [empty, other] = two_accounts([1, 2], false);
    create(&other, "charges", 90);
    sync(&db, &empty, &options).await;
    db.verify(&new_key(&other), true).await;
    let error = db.try_sync(&client(&empty), &options).await.unwrap_err();
    assert!(error.to_string().contains("another account"), "{error}");
}

#[tokio::test]
async fn a_new_key_is_known_by_a_customer_that_is_marked_as_deleted() {
    let (db, options) = (Scratch::sqlite(), only(&[Resource::CUSTOMERS]));
    let [own, other] = two_accounts([1, 2], false);
    let id = create(&own, "customers", 90);
    sync(&db, &own, &options).await;
    own.stripe()
        .delete("customers", &id, Change::new())
        .unwrap();
    sync(&db, &own, &options).await;
    db.try_sync(&new_key(&other), &options).await.unwrap_err();
    db.sync(&new_key(&own), &options).await;
}

#[tokio::test]
async fn a_sync_in_one_call_fails_with_the_providers_reason_and_error() {
    let (folder, sim) = (tempfile::tempdir().unwrap(), simulator());
    sim.forbid_stripe("customers", true);
    let database = Database::file(folder.path().join("shop.db"));
    let outcome = paysluice_mirror::sync(database, [client(&sim)], only(&[Resource::CUSTOMERS]));
    let error = outcome.await.unwrap_err();
    assert_eq!(error.reason(), Some(Reason::MissingPermission));
    let source = std::error::Error::source(&error).unwrap();
    assert!(source.is::<paysluice_stripe::Error>());
}
