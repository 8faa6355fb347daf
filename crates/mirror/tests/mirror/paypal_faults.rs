//! A PayPal whose rows change unannounced or are malformed, and whose answers are short or mistimed.

use std::{pin::pin, time::Duration};

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_mirror::{Ending, Endings, Error, Extent, Status, SyncOptions, VerifyOptions};
use paysluice_sim::{
    Fault, History, Movement, Reading, RowBalances, Scenario, Settlement, Shape, Simulator,
};

use crate::{
    paypal::{assert_equal, days_ago, sale, shop, since, stored_ids},
    support::{DAY, Scratch, in_both_databases, pause_after_requests, paypal_client},
};

const HOUR: Duration = Duration::from_hours(1);
const ALL_TIMES: std::ops::Range<i64> = 0..i64::MAX;
const NO_NUMBER: &str = r#"{"currency_code":"EUR","value":"PLANTED"}"#;

/// A sync with no options, and how many requests it took.
async fn sync(db: &Scratch, sim: &Simulator) -> u64 {
    let client = paypal_client(sim);
    db.sync(&client, &SyncOptions::default()).await;
    client.traffic().requests
}

async fn first_sync(db: &Scratch, sim: &Simulator, days: i64) {
    db.sync(&paypal_client(sim), &since(sim, days)).await;
}

async fn assert_clean(db: &Scratch, sim: &Simulator) {
    let findings = db.verify(&paypal_client(sim), false).await;
    assert_eq!(findings.differences, [].into());
}

#[track_caller]
fn failure(endings: &Endings) -> &Error {
    match &endings["paypal_transactions"] {
        Ending::Failed(error) => error,
        other => panic!("{other:?}"),
    }
}

async fn failed_verification(db: &Scratch, sim: &Simulator, repair: bool) -> Error {
    let options = VerifyOptions {
        repair,
        ..Default::default()
    };
    let findings = paysluice_mirror::verify(&db.address, &paypal_client(sim), &options).await;
    failure(&findings.unwrap().endings).clone()
}

async fn covers(db: &Scratch, time: Timestamp) -> bool {
    let tables = Status::read(&db.address).await.unwrap().tables;
    let table = tables.iter().find(|it| it.name == "paypal_transactions");
    let covered = table.unwrap().progress.covered.ranges();
    covered.iter().any(|range| range.contains(&time))
}

/// A sale of some weeks ago, begun at 23:59:58 and updated at 00:00:00.
fn sale_at_midnight(reading: Reading) -> (Simulator, String) {
    let mut scenario = Scenario::default();
    scenario.paypal.reading = reading;
    let sim = Simulator::new(scenario);
    let midnight = days_ago(&sim, 20).as_second() / 86_400 * 86_400;
    let id = sim
        .paypal()
        .add(sale(&sim, 0).at(midnight - 2).updated(midnight));
    (sim, id)
}

#[tokio::test]
async fn a_sale_that_straddles_midnight_stays_once_however_it_changes() {
    let ways = [
        Settlement::InPlace,
        Settlement::Moved,
        Settlement::SecondRow,
    ];
    for (reading, how) in Reading::ALL
        .into_iter()
        .flat_map(|it| ways.map(|how| (it, how)))
    {
        let (db, (sim, id)) = (Scratch::sqlite(), sale_at_midnight(reading));
        first_sync(&db, &sim, 25).await;
        sim.paypal().settle(&id, 'V', how).unwrap();
        sim.advance(DAY);
        sync(&db, &sim).await;
        assert_equal(&db, &sim).await;
    }
}

in_both_databases! {
    async fn a_users_columns_outlast_a_late_row_a_change_and_empty_reports(db) {
        let (sim, [old, recent]) = shop([20, 2]);
        first_sync(&db, &sim, 25).await;
        let tables = [("paypal_transactions", "transaction_id"), ("ledger", "source_id")];
        for (table, _) in tables {
            db.run(&format!("ALTER TABLE {table} ADD COLUMN mine TEXT")).await;
            db.run(&format!("UPDATE {table} SET mine = 'kept'")).await;
        }
        let same_hour = days_ago(&sim, 2).as_second();
        sim.paypal().add(sale(&sim, 0).at(same_hour + 60));
        sim.paypal().rewrite(&recent, sale(&sim, 2).subject("Other")).unwrap();
        sync(&db, &sim).await;

        sim.paypal().omit(ALL_TIMES, u32::MAX);
        for _ in 0..3 {
            sim.advance(HOUR);
            sync(&db, &sim).await;
        }
        assert_equal(&db, &sim).await;
        for (table, id) in tables {
            let marked = format!("SELECT {id} FROM {table} WHERE mine = 'kept' ORDER BY _cell");
            assert_eq!(db.rows(&marked).await, [&*old, &*recent]);
        }
    }

    async fn an_hour_with_more_rows_than_a_window_holds_is_kept_in_order_and_changed_in_place(db) {
        let mut scenario = Scenario::default();
        let hour = scenario.now.as_second() - 2 * 86_400;
        scenario.paypal.history = History::spread(12_500, hour + 10..hour + 3_500, Shape::Even);
        let sim = Simulator::new(scenario);
        let [changed, gone] = [1_800, 3_400].map(|second| sim.paypal().add(sale(&sim, 0).at(hour + second)));
        first_sync(&db, &sim, 3).await;
        db.run("ALTER TABLE paypal_transactions ADD COLUMN mine TEXT").await;
        db.run("UPDATE paypal_transactions SET mine = 'kept'").await;

        let late = sim.paypal().add(sale(&sim, 0).at(hour + 3_550));
        sim.paypal().rewrite(&changed, sale(&sim, 0).at(hour + 1_800).subject("Other")).unwrap();
        sim.paypal().remove(&gone).unwrap();
        sync(&db, &sim).await;
        assert!(stored_ids(&db).await.contains(&gone), "one report deletes nothing");
        sim.advance(HOUR);
        sync(&db, &sim).await;

        assert_equal(&db, &sim).await;
        let id = |row: String| {
            let row: serde_json::Value = serde_json::from_str(&row).unwrap();
            row["transaction_info"]["transaction_id"].as_str().unwrap().to_owned()
        };
        assert_eq!(stored_ids(&db).await, Vec::from_iter(sim.paypal_rows(0, i64::MAX).map(id)));
        let unmarked = "SELECT transaction_id FROM paypal_transactions WHERE mine IS NULL";
        assert_eq!(db.rows(unmarked).await, [late]);
    }

    async fn half_an_emoji_is_stored_and_is_no_difference(db) {
        let (sim, _) = shop([21, 19]);
        let id = sim.paypal().add(sale(&sim, 20).raw("transaction_note", r#""Thanks \ud83d""#));
        first_sync(&db, &sim, 25).await;
        assert_eq!(stored_ids(&db).await.len(), 3);
        let description = format!("SELECT description FROM ledger WHERE source_id = '{id}'");
        assert_eq!(db.rows(&description).await, ["Thanks \u{fffd}"]);
        assert_clean(&db, &sim).await;
    }

    async fn a_repair_deletes_what_has_vanished_but_nothing_while_all_reports_are_empty(db) {
        let (sim, [first, gone]) = shop([50, 15]);
        first_sync(&db, &sim, 60).await;
        sim.paypal().remove(&gone).unwrap();
        sim.paypal().omit(ALL_TIMES, u32::MAX);
        assert_eq!(failed_verification(&db, &sim, true).await.kind(), ErrorKind::TryLater);
        assert_eq!(stored_ids(&db).await.len(), 2);

        sim.paypal().omit(ALL_TIMES, 0);
        assert_eq!(db.verify(&paypal_client(&sim), true).await.differing_rows(), 2);
        assert_eq!(stored_ids(&db).await, [first]);
    }

    async fn a_repair_reads_the_days_that_a_mended_row_points_to_and_leaves_no_gap(db) {
        let (sim, [paid]) = shop([20]);
        let refund = sim.paypal().add(sale(&sim, 2).refers_to(&paid));
        first_sync(&db, &sim, 30).await;
        let ledger_covers = async || {
            let tables = Status::read(&db.address).await.unwrap().tables;
            tables.into_iter().find(|it| it.name == "ledger").unwrap().progress.covered
        };
        let covered = ledger_covers().await;
        db.run(&format!("UPDATE paypal_transactions SET transaction_amount = '1.23' WHERE transaction_id = '{refund}'")).await;

        assert_eq!(db.verify(&paypal_client(&sim), true).await.differing_rows(), 1);
        assert_eq!(ledger_covers().await, covered);
    }

    async fn a_dropped_table_fails_a_verification_and_a_repair_fills_it(db) {
        let (sim, _) = shop([90, 50, 2]);
        first_sync(&db, &sim, 100).await;
        for table in ["ledger", "paypal_transactions"] {
            db.run(&format!("DROP TABLE {table}")).await;
            let error = failed_verification(&db, &sim, false).await.to_string();
            assert!(error.contains(&format!("`{table}` has been dropped")), "{error}");
            assert_eq!(db.verify(&paypal_client(&sim), true).await.differing_rows(), 3);
            assert_equal(&db, &sim).await;
            assert!(covers(&db, days_ago(&sim, 20)).await);
        }
    }
}

#[tokio::test]
async fn a_table_that_is_made_anew_and_still_empty_fails_a_verification() {
    let (db, (sim, _)) = (Scratch::sqlite(), shop([2]));
    first_sync(&db, &sim, 3).await;
    db.run("DROP TABLE paypal_transactions").await;
    // The token and the report's end are served.
    sim.fail(sim.stats().requests() + 3, Fault::status(503));
    let endings = db
        .try_sync(&paypal_client(&sim), &SyncOptions::default())
        .await;
    failure(&endings.unwrap());
    let error = failed_verification(&db, &sim, false).await;
    assert_eq!(
        error.problem(),
        Some(paysluice_mirror::Problem::NothingSynced)
    );
}

#[tokio::test]
async fn empty_answers_to_a_reread_lose_nothing_and_hide_no_change_for_long() {
    for answers in [1, 2, 4, 9] {
        let (db, (sim, [])) = (Scratch::sqlite(), shop([]));
        let pending = sim.paypal().add(sale(&sim, 20).status('P'));
        sim.paypal().add(sale(&sim, 20));
        first_sync(&db, &sim, 25).await;
        sim.paypal()
            .settle(&pending, 'S', Settlement::InPlace)
            .unwrap();
        sim.paypal().omit(ALL_TIMES, answers);
        sync(&db, &sim).await;
        assert_eq!(stored_ids(&db).await.len(), 2);
        assert_eq!(db.rows("SELECT code FROM ledger").await.len(), 2);
        if answers <= 2 {
            assert_equal(&db, &sim).await;
        }
        sim.paypal().omit(ALL_TIMES, 0);
        sync(&db, &sim).await;
        assert_equal(&db, &sim).await;
    }
}

#[tokio::test]
async fn empty_answers_to_a_backfill_are_found_out_by_the_other_read_or_the_balances() {
    let export = Extent::Fixed { until: None };
    for (answers, extent) in [(1, Extent::Follow), (2, Extent::Follow), (2, export)] {
        let (db, (sim, _)) = (Scratch::sqlite(), shop([50]));
        sim.paypal().omit(ALL_TIMES, answers);
        let options = SyncOptions {
            extent,
            ..since(&sim, 60)
        };
        db.sync(&paypal_client(&sim), &options).await;
        assert_equal(&db, &sim).await;
    }
}

#[tokio::test]
async fn a_vanished_row_goes_when_a_refreshed_report_lacks_it_and_comes_back_if_paypal_was_wrong() {
    let (db, (sim, [])) = (Scratch::sqlite(), shop([]));
    // Neither moves a balance, so only the rows tell.
    let [stays, goes] = [0, 60].map(|seconds| {
        let second = days_ago(&sim, 20).as_second() + seconds;
        sim.paypal()
            .add(Movement::new("T1300", "EUR", 1).unbooked().at(second))
    });
    let (second, client) = (days_ago(&sim, 20).as_second() + 60, paypal_client(&sim));
    first_sync(&db, &sim, 25).await;
    sim.paypal().omit(second..second + 1, u32::MAX);
    let until = Some(days_ago(&sim, 19));
    let export = SyncOptions {
        extent: Extent::Fixed { until },
        ..since(&sim, 21)
    };
    db.sync(&client, &export).await;
    sync(&db, &sim).await;
    assert_eq!(stored_ids(&db).await, [&*stays, &*goes]);

    for _ in 0..2 {
        sim.advance(HOUR);
        sync(&db, &sim).await;
        assert_eq!(stored_ids(&db).await, [&*stays]);
    }
    sim.paypal().omit(ALL_TIMES, 0);
    sim.advance(HOUR);
    sync(&db, &sim).await;
    assert_equal(&db, &sim).await;
}

#[tokio::test]
async fn one_empty_answer_neither_fakes_a_difference_nor_hides_one() {
    let (db, (sim, [lost, _])) = (Scratch::sqlite(), shop([21, 20]));
    first_sync(&db, &sim, 25).await;
    db.run(&format!("DELETE FROM ledger WHERE source_id = '{lost}'"))
        .await;
    for repair in [false, true] {
        sim.paypal().omit(ALL_TIMES, 2);
        let findings = db.verify(&paypal_client(&sim), repair).await;
        assert_eq!(findings.differing_rows(), 1, "{findings:?}");
    }
    assert_equal(&db, &sim).await;
}

#[tokio::test]
async fn the_sweep_brings_every_silent_change_in_four_weeks_for_a_request_a_window() {
    let mut costs = Vec::new();
    for days in [9, 360] {
        let mut scenario = Scenario::default();
        let now = scenario.now.as_second();
        scenario.paypal.history =
            History::spread(50, now - days * 86_400..now - 86_400, Shape::Even);
        scenario.paypal.row_balances = RowBalances::Absent;
        let (db, sim) = (Scratch::sqlite(), Simulator::new(scenario));
        let ids: Vec<_> = (8..days)
            .step_by(20)
            .map(|it| sim.paypal().add(sale(&sim, it)))
            .collect();
        first_sync(&db, &sim, days).await;
        // Days with a pending row are read for another reason.
        db.run("UPDATE paypal_transactions SET transaction_status = 'S'")
            .await;
        for id in &ids {
            sim.paypal()
                .rewrite(id, sale(&sim, 0).subject("Other"))
                .unwrap();
        }
        let mut daily = vec![sync(&db, &sim).await];
        for _ in 0..28 {
            sim.advance(DAY);
            daily.push(sync(&db, &sim).await);
        }
        assert_equal(&db, &sim).await;
        assert_clean(&db, &sim).await;
        assert!(daily.iter().all(|&requests| requests < 25), "{daily:?}");
        costs.push(daily.iter().sum::<u64>());
    }
    // Twelve more windows are read twice each.
    assert!(costs[1] <= costs[0] + 60, "{costs:?}");
}

#[tokio::test]
async fn a_row_that_is_months_late_shows_in_the_balances_and_arrives_within_a_day() {
    let (db, (sim, _)) = (Scratch::sqlite(), shop([190, 2]));
    first_sync(&db, &sim, 200).await;
    sim.paypal().add(sale(&sim, 130));
    sim.advance(HOUR);
    sync(&db, &sim).await;
    assert_equal(&db, &sim).await;
}

#[tokio::test]
async fn a_difference_that_stays_is_read_daily_for_a_week_and_not_at_every_sync() {
    let (sim, _) = shop([2]);
    let (db, client) = (Scratch::sqlite(), paypal_client(&sim));
    sim.paypal().skew_balance("EUR", 1);
    let skewed = sim.now().as_second();
    sim.advance(70 * DAY);
    db.sync(&client, &since(&sim, 80)).await;

    // A row that moves no balance shows whether its time is read.
    let is_read = async |pause| {
        let marker = Movement::new("T1300", "EUR", 1).unbooked().at(skewed);
        let id = sim.paypal().add(marker);
        sim.advance(pause);
        sync(&db, &sim).await;
        stored_ids(&db).await.contains(&id)
    };
    assert!(!is_read(HOUR).await);
    assert!(is_read(DAY).await && is_read(DAY).await);
    is_read(7 * DAY).await;
    // The sweep may have its turn on one of the two days.
    assert!(!is_read(DAY).await || !is_read(DAY).await);
}

#[tokio::test]
async fn a_bad_row_holds_up_no_other_and_is_named_and_tried_again() {
    let odd_currency = r#"{"currency_code":"€","value":"1"}"#;
    let huge = r#"{"currency_code":"EUR","value":"99999999999999999999999999999"}"#;
    for (field, json) in [
        ("transaction_amount", NO_NUMBER),
        ("fee_amount", odd_currency),
        ("transaction_updated_date", r#""PLANTED""#),
        // Only the ledger cannot take it, since the net is too large.
        ("fee_amount", huge),
    ] {
        let (db, (sim, others)) = (Scratch::sqlite(), shop([70, 50, 2]));
        let bad = sim.paypal().add(sale(&sim, 50).raw(field, json));
        let assert_named = |error: &Error| {
            let text = error.to_string();
            assert!(text.contains(&bad) && !text.contains("PLANTED"), "{text}");
            assert_eq!(error.kind(), ErrorKind::Failed);
        };
        for _ in 0..2 {
            let endings = db.try_sync(&paypal_client(&sim), &since(&sim, 80)).await;
            assert_named(failure(&endings.unwrap()));
        }
        assert_eq!(
            db.rows("SELECT source_id FROM ledger ORDER BY _cell").await,
            others
        );
        assert!(!covers(&db, days_ago(&sim, 50)).await && covers(&db, days_ago(&sim, 2)).await);

        db.run(&format!(
            "DELETE FROM ledger WHERE source_id = '{}'",
            others[0]
        ))
        .await;
        assert_named(&failed_verification(&db, &sim, true).await);
        assert_eq!(db.rows("SELECT code FROM ledger").await.len(), 3);

        let until = Some(days_ago(&sim, 1));
        let elsewhere = SyncOptions {
            extent: Extent::Fixed { until },
            ..since(&sim, 3)
        };
        db.sync(&paypal_client(&sim), &elsewhere).await;

        sim.paypal().rewrite(&bad, sale(&sim, 50)).unwrap();
        sync(&db, &sim).await;
        assert_equal(&db, &sim).await;
        assert!(covers(&db, days_ago(&sim, 50)).await);
    }
}

#[tokio::test]
async fn a_stored_row_that_turns_bad_keeps_its_last_good_state() {
    let (db, (sim, ids)) = (Scratch::sqlite(), shop([3, 2]));
    first_sync(&db, &sim, 4).await;
    let garbled = sale(&sim, 3).raw("fee_amount", NO_NUMBER);
    sim.paypal().rewrite(&ids[0], garbled).unwrap();
    for _ in 0..3 {
        let endings = db
            .try_sync(&paypal_client(&sim), &SyncOptions::default())
            .await;
        assert!(failure(&endings.unwrap()).to_string().contains(&ids[0]));
        sim.advance(DAY);
    }
    assert_eq!(stored_ids(&db).await, ids);
}

#[tokio::test]
async fn an_earlier_start_is_remembered_whichever_request_fails_but_not_for_another_account() {
    for failing in 1..=3 {
        let (db, (sim, ids)) = (Scratch::sqlite(), shop([60, 30, 2]));
        first_sync(&db, &sim, 10).await;
        sim.fail(sim.stats().requests() + failing, Fault::status(503));
        let outcome = db.try_sync(&paypal_client(&sim), &since(&sim, 40)).await;
        let error = outcome.map_or_else(|error| error, |it| failure(&it).clone());
        assert_eq!(error.kind(), ErrorKind::TryLater);

        let mut scenario = Scenario::default();
        scenario.paypal.account_number = "SOMEONEELSE12".into();
        let other = paypal_client(&Simulator::new(scenario));
        db.try_sync(&other, &since(&sim, 70)).await.unwrap_err();
        sync(&db, &sim).await;
        assert_eq!(stored_ids(&db).await, ids[1..]);
    }
}

#[tokio::test]
async fn one_reply_with_a_wrong_time_leaves_no_gap_and_no_stall() {
    for seconds in [3_600, 40 * 86_400, -3_600, -40 * 86_400] {
        // The horizon, or the `Date` of the token or of the first page.
        for request in [None, Some(1), Some(2)] {
            let (db, (sim, [])) = (Scratch::sqlite(), shop([]));
            let old = sim.paypal().add(sale(&sim, 20));
            match request {
                None => sim.paypal().misstate_horizon(seconds),
                Some(request) => sim.fail(request, Fault::Clock(seconds)),
            }
            let first = db.try_sync(&paypal_client(&sim), &since(&sim, 50)).await;
            if let Ending::Failed(error) = &first.unwrap()["paypal_transactions"] {
                assert_eq!(error.kind(), ErrorKind::TryLater);
            }
            sync(&db, &sim).await;

            // Neither moves a balance: one is found by the look-back, and one by its id.
            sim.paypal().add(sale(&sim, 1).unbooked().status('D'));
            sim.paypal().settle(&old, 'F', Settlement::Moved).unwrap();
            sim.advance(4 * HOUR);
            sync(&db, &sim).await;
            assert_equal(&db, &sim).await;
        }
    }
}

#[tokio::test]
async fn a_first_sync_takes_all_three_years_although_one_date_is_a_year_fast() {
    let (db, (sim, ids)) = (Scratch::sqlite(), shop([1000]));
    sim.fail(2, Fault::Clock(365 * 86_400));
    sync(&db, &sim).await;
    assert_eq!(stored_ids(&db).await, ids);
}

#[tokio::test]
async fn a_verification_blames_nothing_that_a_sync_stores_at_any_point_of_it() {
    for requests in 2..=4 {
        let (db, (sim, _)) = (Scratch::sqlite(), shop([3]));
        let (client, start) = (paypal_client(&sim), days_ago(&sim, 20).as_second());
        let mid_cell = Timestamp::from_second(start + 1800).ok();
        db.sync(
            &client,
            &SyncOptions {
                since: mid_cell,
                ..Default::default()
            },
        )
        .await;
        sim.paypal().add(sale(&sim, 20));

        let client = paypal_client(&sim);
        let mut verification = pin!(db.verify(&client, false));
        pause_after_requests(&sim, requests, verification.as_mut()).await;
        sim.paypal().add(sale(&sim, 3));
        first_sync(&db, &sim, 21).await;
        assert_equal(&db, &sim).await;
        assert_eq!(verification.await.differences, [].into());
    }
}

#[tokio::test]
async fn a_404_for_a_token_is_not_taken_for_balances_that_are_refused() {
    let (sim, _) = shop([2]);
    first_sync(&Scratch::sqlite(), &sim, 3).await;
    let last_request = 2 * sim.stats().requests();
    sim.fail(last_request, Fault::TokenExpiry);
    sim.fail_from(last_request + 1, Fault::status(404));
    let (db, client) = (Scratch::sqlite(), paypal_client(&sim));
    let endings = db.try_sync(&client, &since(&sim, 3)).await.unwrap();
    assert!(failure(&endings).to_string().contains("for a token"));
}

#[tokio::test]
async fn book_keeping_that_is_missing_is_no_difference_and_a_read_fills_it() {
    let (db, (sim, _)) = (Scratch::sqlite(), shop([20, 2]));
    first_sync(&db, &sim, 25).await;
    db.run("UPDATE ledger SET _position = NULL, _ending_balance = NULL")
        .await;
    assert_clean(&db, &sim).await;
    sim.advance(28 * DAY);
    sync(&db, &sim).await;
    let filled = "SELECT _position, _ending_balance FROM ledger ORDER BY _cell";
    assert_eq!(db.rows(filled).await, ["0|40", "0|80"]);
}

#[tokio::test]
async fn an_old_day_that_paypal_fails_to_serve_holds_up_no_new_row() {
    let (db, (sim, [])) = (Scratch::sqlite(), shop([]));
    let pending = sim.paypal().add(sale(&sim, 20).status('P'));
    first_sync(&db, &sim, 25).await;
    let new = sim.paypal().add(sale(&sim, 1));
    // The token, the report's end and both reads of one range are served.
    sim.fail_from(sim.stats().requests() + 5, Fault::status(500));
    let endings = db.try_sync(&paypal_client(&sim), &since(&sim, 25)).await;
    failure(&endings.unwrap());
    assert_eq!(stored_ids(&db).await, [pending, new]);
}
