//! A range means the rows whose own `created` lies in it, and no part passes for the whole.

use futures_util::TryStreamExt;
use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Change, Fault, STRIPE_SECRET_KEY, Simulator};
use paysluice_stripe::{Query, Resource};

use super::{
    Family, HOUR, assert_equal, client, client_of, config, create, days_ago, history, only,
    present, simulator, simulator_with, sync, time,
};
use crate::support::{DAY, Scratch};

fn export(sim: &Simulator, list: Resource, (since, until): (i64, i64)) -> SyncOptions {
    SyncOptions {
        since: time(days_ago(sim, since)),
        extent: Extent::Fixed {
            until: time(days_ago(sim, until)),
        },
        ..only(&[list])
    }
}

#[tokio::test]
async fn an_export_of_any_list_gives_a_database_the_rows_that_it_gives_a_file() {
    let sim = simulator_with(|_| {});
    for family in Family::all() {
        // Each parent gets children before, in and after the range, as far as it exists by then.
        for (parent_days, child_days) in [(25, &[22, 15, 5][..]), (16, &[14, 5]), (8, &[5])] {
            let id = create(&sim, family.list.name(), parent_days);
            for (_, nested) in &family.nested {
                for (count, &days) in (2..).zip(child_days) {
                    let more = Change::new().items(nested, count).at(days_ago(&sim, days));
                    sim.stripe().update(family.list.name(), &id, more).unwrap();
                }
            }
        }
    }
    let reader = paysluice_stripe::Client::new(config(&sim, STRIPE_SECRET_KEY));
    for &list in Resource::ALL {
        let (db, options) = (Scratch::sqlite(), export(&sim, list, (20, 10)));
        let Extent::Fixed { until: Some(until) } = options.extent else {
            unreachable!()
        };
        let query = Query::new(list)
            .within(options.since.unwrap()..until)
            .unwrap();
        let mut in_file: Vec<_> = reader
            .list(query)
            .map_ok(|it| it.id)
            .try_collect()
            .await
            .unwrap();
        sync(&db, &sim, &options).await;
        let mut stored = present(&db, list.name(), "id").await;
        in_file.sort();
        stored.sort();
        assert!(!in_file.is_empty(), "{list}");
        assert_eq!(stored, in_file, "{list}");
        assert_eq!(
            db.verify(&client(&sim), false).await.differences,
            [].into(),
            "{list}"
        );
    }
}

#[tokio::test]
async fn a_sync_keeps_the_new_children_of_a_parent_that_is_older_than_its_start() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "transfers", 90);
    let reverse = |count, days| {
        let change = Change::new()
            .items("reversals", count)
            .at(days_ago(&sim, days));
        sim.stripe().update("transfers", &id, change).unwrap();
    };
    reverse(1, 80);
    reverse(2, 5);
    let options = SyncOptions {
        since: time(days_ago(&sim, 30)),
        ..only(&[Resource::TRANSFER_REVERSALS])
    };
    sync(&db, &sim, &options).await;
    sim.advance(HOUR);
    reverse(3, 0);
    sync(&db, &sim, &options).await;
    assert_eq!(present(&db, "transfer_reversals", "id").await.len(), 2);
    assert!(present(&db, "transfers", "id").await.is_empty());
    // The account, the events and the newest transfers.
    sim.advance(HOUR);
    assert_eq!(sync(&db, &sim, &options).await, 3);

    db.run("DELETE FROM stripe_transfer_reversals").await;
    assert_eq!(db.verify(&client(&sim), false).await.differing_rows(), 2);
}

#[tokio::test]
async fn changes_on_both_sides_of_a_gap_do_not_pull_it_in() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let ids = [(400, 390), (380, 40), (20, 10)].map(|days| history(&sim, "customers", 4, days));
    sync(&db, &sim, &export(&sim, Resource::CUSTOMERS, (410, 385))).await;
    let options = SyncOptions {
        since: time(days_ago(&sim, 30)),
        ..only(&[Resource::CUSTOMERS])
    };
    sync(&db, &sim, &options).await;
    let kept = [&ids[0][..], &ids[2][..]].concat();
    sim.stripe()
        .update_many("customers", &kept, Change::new().set("currency", "eur"))
        .unwrap();
    sync(&db, &sim, &options).await;
    let changed = kept.iter().map(|id| format!("{id}EUR"));
    assert_eq!(
        present(&db, "customers", "id || currency").await,
        Vec::from_iter(changed)
    );
}

#[tokio::test]
async fn an_earlier_start_that_is_given_during_an_outage_is_kept() {
    for first_to_fail in 1..=3 {
        let (db, sim) = (Scratch::sqlite(), simulator());
        history(&sim, "customers", 6, (90, 10));
        let since = |days| SyncOptions {
            since: time(days_ago(&sim, days)),
            ..only(&[Resource::CUSTOMERS])
        };
        sync(&db, &sim, &since(20)).await;
        sim.fail_from(sim.stats().requests() + first_to_fail, Fault::status(503));
        let _ = db.try_sync(&client(&sim), &since(100)).await;
        sim.recover();
        sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
        assert_equal(&db, &sim, "customers").await;
    }
}

#[tokio::test]
async fn a_dropped_nested_table_is_filled_again_also_if_it_had_to_be_named() {
    for (list, parents, nested) in [
        (
            Resource::CHECKOUT_SESSION_LINE_ITEMS,
            "checkout_sessions",
            "line_items",
        ),
        (Resource::CUSTOMER_TAX_IDS, "customers", "tax_ids"),
    ] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        let with_two = Change::new().items(nested, 2).at(days_ago(&sim, 90));
        sim.stripe().create(parents, with_two).unwrap();
        sync(&db, &sim, &only(&[list])).await;
        db.run(&format!("DROP TABLE {}", list.table())).await;
        // This one makes the table anew, and leaves it empty.
        sync(&db, &sim, &only(&[Resource::CHARGES])).await;
        sim.advance(DAY);
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_eq!(present(&db, list.name(), "id").await.len(), 2);
    }
}

#[tokio::test]
async fn a_mistyped_connected_account_is_one_error_and_binds_nothing() {
    for may_read_account in [true, false] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        sim.forbid_stripe("account", !may_read_account);
        create(&sim, "charges", 9);
        let mistyped = config(&sim, STRIPE_SECRET_KEY)
            .stripe_account("acct_typo")
            .unwrap();
        let outcome = db
            .try_sync(&client_of(mistyped), &SyncOptions::default())
            .await;
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("`stripe_account`")
        );
        sim.forbid_stripe("account", false);
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_equal(&db, &sim, "charges").await;
    }
}

#[tokio::test]
async fn a_missing_permission_that_is_a_401_skips_only_its_list() {
    let db = Scratch::sqlite();
    let sim = simulator_with(|it| it.permission_as_401 = true);
    create(&sim, "charges", 9);
    sim.forbid_stripe("account", true);
    sim.forbid_stripe("customers", true);
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_equal(&db, &sim, "charges").await;
}

#[tokio::test]
async fn the_children_of_an_older_customer_go_with_it_although_no_event_tells() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "customers", 90);
    let recent = Change::new().items("tax_ids", 2).at(days_ago(&sim, 5));
    sim.stripe().update("customers", &id, recent).unwrap();
    let options = SyncOptions {
        since: time(days_ago(&sim, 30)),
        ..only(&[Resource::CUSTOMER_TAX_IDS])
    };
    sync(&db, &sim, &options).await;
    assert_eq!(present(&db, "customer_tax_ids", "id").await.len(), 2);
    sim.stripe()
        .delete("customers", &id, Change::new().silent())
        .unwrap();
    sim.advance(29 * DAY);
    sync(&db, &sim, &options).await;
    assert!(present(&db, "customer_tax_ids", "id").await.is_empty());
}
