//! PayPal's sync, export and verification, case by case.

use std::{pin::pin, time::Duration};

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_mirror::{Differences, Ending, Extent, Mirror, Progress, Status, SyncOptions};
use paysluice_sim::{Fault, Movement, Reading, Scenario, Settlement, Simulator};

use crate::support::{
    DAY, Scratch, in_both_databases, json_values, pause_after_requests, paypal_client,
};

pub(crate) fn days_ago(sim: &Simulator, days: i64) -> Timestamp {
    Timestamp::from_second(sim.now().as_second() - days * 86_400).unwrap()
}

pub(crate) fn since(sim: &Simulator, days: i64) -> SyncOptions {
    SyncOptions {
        since: Some(days_ago(sim, days)),
        ..Default::default()
    }
}

pub(crate) fn sale(sim: &Simulator, days: i64) -> Movement {
    Movement::new("T0006", "EUR", 4000).at(days_ago(sim, days).as_second())
}

/// A shop with one sale on each of these days, and their ids. Its report goes by update time.
pub(crate) fn shop<const N: usize>(days: [i64; N]) -> (Simulator, [String; N]) {
    let mut scenario = Scenario::default();
    scenario.paypal.reading = Reading::ALL[4];
    let sim = Simulator::new(scenario);
    let ids = days.map(|days| sim.paypal().add(sale(&sim, days)));
    (sim, ids)
}

pub(crate) async fn stored_ids(db: &Scratch) -> Vec<String> {
    let sql = "SELECT transaction_id FROM paypal_transactions ORDER BY _cell, _position";
    db.rows(sql).await
}

/// The table has every row as often as PayPal, and the ledger those that moved the balance.
pub(crate) async fn assert_equal(db: &Scratch, sim: &Simulator) {
    let stored = db.rows("SELECT content FROM paypal_transactions").await;
    assert_eq!(
        json_values(stored),
        json_values(sim.paypal_rows(0, i64::MAX))
    );

    let id_and_currency = |row: String| {
        let info = &serde_json::from_str::<serde_json::Value>(&row).unwrap()["transaction_info"];
        let parts = [
            &info["transaction_id"],
            &info["transaction_amount"]["currency_code"],
        ];
        parts.map(|part| part.as_str().unwrap()).join("|")
    };
    let moving = sim.paypal().balance_affecting_rows(0, i64::MAX);
    let mut moving: Vec<_> = moving.map(id_and_currency).collect();
    let sql = "SELECT source_id, currency FROM ledger WHERE category <> 'fee'";
    let mut booked = db.rows(sql).await;
    moving.sort();
    booked.sort();
    assert_eq!(booked, moving);
}

in_both_databases! {
    async fn a_first_sync_takes_three_years_and_keeps_what_paypal_then_forgets(db) {
        let (sim, ids) = shop([1090, 400, 1]);
        let client = paypal_client(&sim);
        db.sync(&client, &SyncOptions::default()).await;
        assert_eq!(stored_ids(&db).await, ids);

        sim.advance(30 * DAY);
        db.sync(&client, &SyncOptions::default()).await;
        assert_eq!(db.verify(&client, true).await.differences, [].into());
        assert_eq!(stored_ids(&db).await, ids);
    }

    async fn an_earlier_since_fills_in_the_past_and_none_keeps_the_start(db) {
        let (sim, ids) = shop([60, 30, 2]);
        let client = paypal_client(&sim);
        db.sync(&client, &since(&sim, 10)).await;
        db.sync(&client, &SyncOptions::default()).await;
        assert_eq!(stored_ids(&db).await, ids[2..]);

        db.sync(&client, &since(&sim, 40)).await;
        assert_eq!(stored_ids(&db).await, ids[1..]);
    }

    async fn exports_cover_their_own_ranges_and_add_nothing_twice(db) {
        let (sim, ids) = shop([30, 20, 10]);
        let client = paypal_client(&sim);
        let ends = [(30, 20), (10, 5), (30, 20)].map(|(a, b)| days_ago(&sim, a)..days_ago(&sim, b));
        for range in &ends {
            let extent = Extent::Fixed { until: Some(range.end) };
            db.sync(&client, &SyncOptions { since: Some(range.start), extent, ..Default::default() }).await;
        }
        assert_eq!(stored_ids(&db).await, [&*ids[0], &*ids[2]]);
        let status = Status::read(&db.address).await.unwrap();
        let table = status.tables.iter().find(|table| table.name == "paypal_transactions").unwrap();
        assert_eq!((table.rows, table.progress.covered.ranges()), (2, &ends[..2]));
    }

    async fn verify_counts_each_kind_of_difference_by_day_and_only_repair_writes(db) {
        let (sim, [lost, altered, doubled]) = shop([30, 20, 10]);
        let client = paypal_client(&sim);
        db.sync(&client, &since(&sim, 40)).await;
        let table = "paypal_transactions";
        db.run(&format!("DELETE FROM {table} WHERE transaction_id = '{lost}'")).await;
        db.run(&format!("UPDATE ledger SET gross = '41' WHERE source_id = '{altered}'")).await;
        db.run(&format!("INSERT INTO {table} SELECT * FROM {table} WHERE transaction_id = '{doubled}'")).await;

        let on = |table: &str, day: &str, missing, extra, changed| {
            ((table.to_owned(), day.parse().unwrap()), Differences { missing, extra, changed })
        };
        let expected = [
            on(table, "2026-05-02", 1, 0, 0),
            on("ledger", "2026-05-12", 0, 0, 1),
            on(table, "2026-05-22", 0, 1, 0),
        ];
        assert_eq!(db.verify(&client, false).await.differences, expected.clone().into());
        assert_eq!(db.verify(&client, true).await.differences, expected.into());
        assert_eq!(db.verify(&client, false).await.differences, [].into());
        assert_equal(&db, &sim).await;
    }

    async fn text_that_postgresql_cannot_hold_is_no_difference(db) {
        let (sim, []) = shop([]);
        sim.paypal().add(sale(&sim, 2).subject("a\0b \u{1f600}"));
        db.sync(&paypal_client(&sim), &since(&sim, 3)).await;
        let findings = db.verify(&paypal_client(&sim), false).await;
        assert_eq!((findings.compared["paypal_transactions"], findings.differences), (1, [].into()));
    }

    async fn a_dropped_table_is_filled_again(db) {
        let (sim, _) = shop([30, 2]);
        let (client, options) = (paypal_client(&sim), since(&sim, 40));
        db.sync(&client, &options).await;
        for table in ["ledger", "paypal_transactions"] {
            db.run(&format!("DROP TABLE {table}")).await;
            db.sync(&client, &options).await;
            assert_equal(&db, &sim).await;
        }
    }
}

#[tokio::test]
async fn a_change_after_the_last_sync_is_no_difference_and_the_next_sync_follows_it() {
    for how in [
        Settlement::InPlace,
        Settlement::Moved,
        Settlement::SecondRow,
    ] {
        let (db, (sim, [id])) = (Scratch::sqlite(), shop([50]));
        let client = paypal_client(&sim);
        db.sync(&client, &since(&sim, 60)).await;
        sim.paypal().settle(&id, 'V', how).unwrap();
        sim.advance(DAY);

        assert_eq!(db.verify(&client, false).await.differences, [].into());
        db.sync(&client, &SyncOptions::default()).await;
        assert_equal(&db, &sim).await;
    }
}

#[tokio::test]
async fn a_pending_row_that_settles_silently_is_followed_at_once_or_when_old_within_a_day() {
    let (db, (sim, [])) = (Scratch::sqlite(), shop([]));
    // Their money has moved already, so no balance tells of the change.
    let ids = [100, 20].map(|days| sim.paypal().add(sale(&sim, days).status('P')));
    let client = paypal_client(&sim);
    db.sync(&client, &since(&sim, 110)).await;
    for id in &ids {
        sim.paypal().settle(id, 'S', Settlement::InPlace).unwrap();
    }
    let statuses = "SELECT transaction_status FROM paypal_transactions ORDER BY _cell";

    db.sync(&client, &SyncOptions::default()).await;
    assert_eq!(db.rows(statuses).await, ["P", "S"]);
    sim.advance(DAY);
    db.sync(&client, &SyncOptions::default()).await;
    assert_equal(&db, &sim).await;
}

#[tokio::test]
async fn a_backfill_that_is_cut_off_goes_on_from_its_checkpoint() {
    let (db, (sim, ids)) = (Scratch::sqlite(), shop([1000, 700, 2]));
    let ([whole, cut, resumed], all) = (
        [(); 3].map(|()| paypal_client(&sim)),
        SyncOptions::default(),
    );
    Scratch::sqlite().sync(&whole, &all).await;
    sim.fail(sim.stats().requests() + 60, Fault::Stall);
    let has_two_rows = |status: Status| status.tables.iter().any(|table| table.rows >= 2);
    tokio::select! {
        _ = db.try_sync(&cut, &all) => panic!("the stalled sync ended"),
        () = async { while !Status::read(&db.address).await.is_ok_and(has_two_rows) { tokio::time::sleep(std::time::Duration::from_millis(5)).await } } => {}
    }

    db.sync(&resumed, &all).await;
    assert_eq!(stored_ids(&db).await, ids);
    // Both reads had passed twelve windows of 31 days.
    assert!(resumed.traffic().requests <= whole.traffic().requests - 24);
}

#[tokio::test]
async fn a_sync_with_nothing_new_writes_no_row_and_costs_the_same_whatever_is_stored() {
    let mut costs = Vec::new();
    for days in [10, 300] {
        let (db, (sim, _)) = (Scratch::sqlite(), shop([200, 100, 2]));
        sim.paypal().add(sale(&sim, 150).status('P'));
        db.sync(&paypal_client(&sim), &since(&sim, days)).await;

        let (client, progress) = (paypal_client(&sim), Progress::default());
        let mut mirror = Mirror::open(&db.address, client.clone()).await.unwrap();
        let shared = progress.clone();
        let task = tokio::spawn(async move { mirror.sync(&SyncOptions::default(), &shared).await });
        task.await.unwrap().unwrap();
        assert_eq!(progress.rows().get("paypal_transactions"), None);
        costs.push(client.traffic().requests);
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test]
async fn another_account_is_refused_by_sync_and_by_verify() {
    let (db, (sim, ids)) = (Scratch::sqlite(), shop([2]));
    db.sync(&paypal_client(&sim), &since(&sim, 3)).await;
    let mut scenario = Scenario::default();
    scenario.paypal.account_number = "SOMEONEELSE12".into();
    let other = paypal_client(&Simulator::new(scenario));

    let error = db.try_sync(&other, &since(&sim, 3)).await.unwrap_err();
    assert!(error.to_string().contains("SOMEONEELSE12"), "{error}");
    let repair = paysluice_mirror::VerifyOptions {
        repair: true,
        ..Default::default()
    };
    paysluice_mirror::verify(&db.address, &other, &repair)
        .await
        .unwrap_err();
    assert_eq!(stored_ids(&db).await, ids);
}

#[tokio::test]
async fn a_missing_permission_is_skipped_at_first_and_an_error_once_paypal_was_synced() {
    let (db, (sim, _)) = (Scratch::sqlite(), shop([2]));
    let mut scenario = Scenario::default();
    scenario.paypal.scope_missing = true;
    let (forbidden, options) = (paypal_client(&Simulator::new(scenario)), since(&sim, 3));

    let endings = db.try_sync(&forbidden, &options).await.unwrap();
    assert!(matches!(endings["paypal_transactions"], Ending::Skipped(_)));
    db.sync(&paypal_client(&sim), &options).await;
    let error = db.try_sync(&forbidden, &options).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
}

#[tokio::test]
async fn a_row_that_moves_from_one_exports_range_into_the_next_is_stored_once() {
    let (db, (sim, [])) = (Scratch::sqlite(), shop([]));
    let id = sim.paypal().add(sale(&sim, 20).status('P'));
    let export = async |from, to| {
        let until = Some(days_ago(&sim, to));
        let options = SyncOptions {
            extent: Extent::Fixed { until },
            ..since(&sim, from)
        };
        db.sync(&paypal_client(&sim), &options).await;
    };
    export(30, 1).await;
    sim.paypal().settle(&id, 'S', Settlement::Moved).unwrap();
    sim.advance(10 * DAY);
    export(11, 1).await;
    assert_equal(&db, &sim).await;
}

in_both_databases! {
    async fn a_late_row_is_no_difference_if_the_next_sync_finds_it_but_a_lost_one_is(db) {
        let (sim, [_, lost]) = shop([3, 2]);
        let client = paypal_client(&sim);
        db.sync(&client, &since(&sim, 40)).await;
        for days in [30, 4, 3] {
            sim.paypal().add(sale(&sim, days));
        }
        for (table, id) in [("paypal_transactions", "transaction_id"), ("ledger", "source_id")] {
            db.run(&format!("DELETE FROM {table} WHERE {id} = '{lost}'")).await;
        }
        let found = db.verify(&client, true).await.differences.into_keys();
        let days: Vec<_> = found.map(|(_, day)| day.to_string()).collect();
        assert_eq!(days, ["2026-05-02", "2026-05-30"].repeat(2));
        assert_equal(&db, &sim).await;
    }
}

#[tokio::test]
async fn an_export_does_not_turn_a_change_since_the_last_sync_into_a_difference() {
    let (db, (sim, [id])) = (Scratch::sqlite(), shop([50]));
    let client = paypal_client(&sim);
    db.sync(&client, &since(&sim, 60)).await;
    sim.paypal().settle(&id, 'V', Settlement::Moved).unwrap();
    sim.advance(DAY);
    let until = Some(days_ago(&sim, 90));
    let export = SyncOptions {
        extent: Extent::Fixed { until },
        ..since(&sim, 100)
    };
    db.sync(&client, &export).await;
    assert_eq!(db.verify(&client, false).await.differences, [].into());
}

#[tokio::test]
async fn a_token_that_is_refused_while_the_balances_are_read_fails_the_sync() {
    let (sim, _) = shop([2]);
    let options = since(&sim, 3);
    Scratch::sqlite().sync(&paypal_client(&sim), &options).await;
    let last_request = 2 * sim.stats().requests();
    sim.fail(last_request, Fault::TokenExpiry);
    sim.fail_from(last_request + 1, Fault::status(403));

    let (db, client) = (Scratch::sqlite(), paypal_client(&sim));
    let endings = db.try_sync(&client, &options).await.unwrap();
    assert!(matches!(endings["paypal_transactions"], Ending::Failed(_)));
    assert_equal(&db, &sim).await;
}

#[tokio::test]
async fn a_row_that_a_sync_adds_to_the_last_cell_during_the_verification_is_no_difference() {
    let (db, (sim, _)) = (Scratch::sqlite(), shop([2]));
    let (half_an_hour, options) = (Duration::from_mins(30), since(&sim, 3));
    sim.advance(half_an_hour);
    db.sync(&paypal_client(&sim), &options).await;

    let client = paypal_client(&sim);
    let mut verification = pin!(db.verify(&client, false));
    // The token, the report's end and the first rows.
    pause_after_requests(&sim, 3, verification.as_mut()).await;
    sim.paypal()
        .add(sale(&sim, 0).at(sim.paypal_horizon() + 600));
    sim.advance(half_an_hour);
    db.sync(&paypal_client(&sim), &options).await;
    assert_eq!(stored_ids(&db).await.len(), 2);
    assert_eq!(verification.await.differences, [].into());

    db.run("DELETE FROM paypal_transactions WHERE _cell = (SELECT max(_cell) FROM ledger)")
        .await;
    assert_eq!(db.verify(&client, false).await.differing_rows(), 1);
}
