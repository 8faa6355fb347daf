//! What an archive and a ledger ask for, against the simulator on paused time.

use std::{ops::Range, time::Duration};

use paysluice_paypal::{Client, Layout, Query, Reason, Records, TryStreamExt, sync::Cell};
use paysluice_sim::{
    FilterClock, History, Movement, PayPalRow, Reading, Scenario, Settlement, Shape, Simulator,
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::support::{DAY, HOUR, T0, at, client, paused, scenario, split};

/// The rows with their cells, sorted. It checks that the pieces tile the range, and that no row
/// comes after its cell was complete.
async fn cells(client: &Client, range: Range<i64>) -> Vec<(Cell, String)> {
    let mut pieces = client.cells(at(range.start)..at(range.end), Records::All);
    let (mut reached, mut rows) = (at(range.start), Vec::new());
    while let Some(piece) = pieces.try_next().await.unwrap() {
        assert!(piece.covered.start == reached && piece.covered.end >= reached);
        reached = piece.covered.end;
        let is_an_end = [range.start, range.end].contains(&reached.as_second());
        assert!(is_an_end || reached == Cell::of(reached).start());
        for (cell, row) in piece.rows {
            assert!(cell.start() < at(range.end) && cell.end() > piece.covered.start);
            rows.push((cell, row.content));
        }
    }
    assert_eq!(reached, at(range.end));
    rows.sort();
    rows
}

/// A second on or near a grid line, the middle of a cell, or the end of a longest window.
fn second() -> impl Strategy<Value = i64> {
    let spots = select(vec![0, HOUR, HOUR + 1800, 2 * HOUR, 30 * DAY, 40 * DAY]);
    (spots, -5..6_i64).prop_map(|(spot, off)| T0 + spot + off)
}

fn row() -> impl Strategy<Value = PayPalRow> {
    let delay = select(vec![0, 1, 2, 3, 4, HOUR, 30 * DAY]);
    (second(), delay, 1..3_usize).prop_map(|(initiated, delay, copies)| PayPalRow {
        initiated,
        updated: initiated + delay,
        copies,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_row_has_one_cell_however_the_reads_are_cut_under_all_eight_readings(
        held in vec(row(), 0..25),
        cuts in vec(second(), 1..5),
        result_cap in select(vec![24, 10_000]),
    ) {
        let whole = T0 - DAY..T0 + 80 * DAY;
        let mut cuts = [cuts, vec![whole.start, whole.end]].concat();
        cuts.sort();
        for reading in Reading::ALL {
            let mut scenario = Scenario::default();
            (scenario.paypal.rows, scenario.paypal.reading) = (held.clone(), reading);
            scenario.paypal.result_cap = result_cap;
            paused(async {
                let sim = Simulator::new(scenario);
                let at_once = cells(&client(&sim, 7), whole.clone()).await;
                let mut in_parts = Vec::new();
                for part in cuts.windows(2) {
                    in_parts.extend(cells(&client(&sim, 7), part[0]..part[1]).await);
                }
                in_parts.sort();
                assert!(in_parts == at_once, "{reading:?}");

                let mut found: Vec<_> = at_once.into_iter().map(|(_, row)| row).collect();
                let mut expected: Vec<_> = sim.paypal_rows(whole.start, whole.end).collect();
                found.sort();
                expected.sort();
                assert!(found == expected, "{reading:?}");
            });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_of_cells_has_no_row_beyond_its_ends_even_inside_a_cell() {
    let end = T0 + HOUR + 60;
    let held = [T0 - 1, T0, T0 + 1, end - 1, end].map(PayPalRow::at);
    let sim = Simulator::new(scenario(held));
    let found = cells(&client(&sim, 2), T0..end).await;
    let starts: Vec<_> = found.iter().map(|(cell, _)| cell.start()).collect();
    assert_eq!(starts, [T0, T0, T0 + HOUR].map(at));
}

#[tokio::test(start_paused = true)]
async fn a_page_that_completes_no_cell_yields_no_piece() {
    let sim = Simulator::new(scenario([PayPalRow::at(T0 + 35 * DAY); 5]));
    assert_eq!(cells(&client(&sim, 2), T0..T0 + 40 * DAY).await.len(), 5);
}

#[test]
fn a_cell_is_an_hour_of_utc() {
    for (second, start) in [(T0, T0), (T0 + HOUR - 1, T0), (T0 - 1, T0 - HOUR)] {
        let cell = Cell::of(at(second));
        assert_eq!((cell.start(), cell.end()), (at(start), at(start + HOUR)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_is_in_the_cell_of_the_time_that_paypal_filters_by_unless_its_times_are_close() {
    let line = T0 + HOUR;
    for reading in Reading::ALL {
        let by_filter = match reading.clock {
            FilterClock::Initiation => T0,
            FilterClock::Update => line,
        };
        for (initiated, updated, cell, has_lookup) in [
            (line - 1, line + 1, T0, false),
            (line - 1, line + 2, by_filter, true),
            (line - 3, line, by_filter, true),
            (line + 9, line + 99, line, false),
        ] {
            let mut scenario = scenario([PayPalRow {
                updated,
                ..PayPalRow::at(initiated)
            }]);
            scenario.paypal.reading = reading;
            let client = client(&Simulator::new(scenario), 500);
            let found = cells(&client, T0..T0 + DAY).await;
            assert_eq!(found[0].0.start(), at(cell), "{reading:?}");
            assert_eq!(client.traffic().requests > 2, has_lookup);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_with_one_time_far_outside_the_range_needs_no_lookup() {
    for (clock, initiated) in [
        (FilterClock::Initiation, T0),
        (FilterClock::Update, T0 - 9 * DAY),
    ] {
        let updated = initiated + 9 * DAY;
        let mut scenario = scenario([PayPalRow {
            updated,
            ..PayPalRow::at(initiated)
        }]);
        scenario.paypal.reading.clock = clock;
        let client = client(&Simulator::new(scenario), 500);
        let found = cells(&client, T0..T0 + DAY).await;
        assert_eq!((found[0].0.start(), client.traffic().requests), (at(T0), 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cell_does_not_leave_before_a_row_that_the_next_window_may_give_it() {
    // The second window starts near a grid line, and may give a row whose close initiation time is before it.
    let line = T0 + 31 * DAY;
    let mut scenario = scenario([PayPalRow {
        initiated: line - 1,
        ..PayPalRow::at(line + 1)
    }]);
    scenario.paypal.reading = Reading {
        clock: FilterClock::Update,
        start_inclusive: true,
        end_inclusive: false,
    };
    for offset in 3..8 {
        let client = client(&Simulator::new(scenario.clone()), 500);
        let found = cells(&client, T0 + offset..line + DAY).await;
        assert_eq!((found.len(), found[0].0.end()), (1, at(line)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_marks_of_a_read_grow_to_its_range_and_never_run_ahead_of_its_rows() {
    let held = (0..70).map(|day| PayPalRow::at(T0 + day * DAY));
    let (sim, end) = (Simulator::new(scenario(held)), T0 + 70 * DAY);
    let mut chunks = client(&sim, 20).chunks(split(T0, end));
    let (mut count, mut reached) = (0, vec![]);
    while let Some(chunk) = chunks.try_next().await.unwrap() {
        count += chunk.rows.len();
        let mark = chunk.mark.unwrap();
        assert_eq!(
            (mark.covered.start, mark.whole),
            (at(T0), Some(at(T0)..at(end)))
        );
        reached.push(mark.covered.end.as_second());
        assert!(count >= sim.paypal_rows(T0, mark.covered.end.as_second()).count());
    }
    reached.dedup();
    assert!(reached.is_sorted() && reached.len() > 3);
    assert_eq!(reached.last(), Some(&end));
}

#[tokio::test(start_paused = true)]
async fn three_years_cost_a_request_a_month_and_a_week_a_handful() {
    for (clock, lookups) in [(FilterClock::Update, 1), (FilterClock::Initiation, 2)] {
        let mut scenario = Scenario::default();
        let now = scenario.now.as_second();
        let years = now - 1085 * DAY..now - DAY;
        scenario.paypal.history = History::spread(2000, years.clone(), Shape::Even);
        scenario.paypal.rows = vec![PayPalRow {
            updated: now - 2 * DAY,
            ..PayPalRow::at(now - 3 * DAY)
        }];
        scenario.paypal.reading.clock = clock;
        let sim = Simulator::new(scenario);

        let backfill = client(&sim, 500);
        let rows = cells(&backfill, years.clone()).await;
        assert_eq!(rows.len(), sim.paypal_rows(years.start, years.end).count());
        assert_eq!(backfill.traffic().requests, 1 + 35 + lookups);

        let hourly = client(&sim, 500);
        let until = hourly.report().await.unwrap().readable_until.as_second();
        cells(&hourly, until - 8 * DAY..until).await;
        assert_eq!(hourly.traffic().requests, 3 + lookups);
    }
}

#[tokio::test(start_paused = true)]
async fn the_report_and_its_age_go_by_paypals_clock_not_ours() {
    for (now, lag_days) in [("2011-01-01T00:00:00Z", 0), ("2041-01-01T00:00:00Z", 10)] {
        let mut scenario = Scenario {
            now: now.parse().unwrap(),
            ..Scenario::default()
        };
        scenario.paypal.lag += Duration::from_secs(lag_days * 86_400);
        let sim = Simulator::new(scenario);
        let (client, now) = (client(&sim, 500), sim.now().as_second());
        let report = client.report().await.unwrap();
        assert_eq!(
            (report.now, report.horizon),
            (at(now), at(sim.paypal_horizon()))
        );
        assert_eq!(&*report.account_number, "W8HD3NQZ5LX2C");
        assert_eq!(report.readable_until, at(sim.paypal_horizon() - 5));

        let error = async |start| {
            let query = Query::window(at(start), at(start + 60)).unwrap();
            client.transactions(query).try_next().await.unwrap_err()
        };
        assert_eq!(error(now - 1200 * DAY).await.reason(), Reason::TooOld);
        assert_eq!(error(now - HOUR).await.reason(), Reason::NotReady);
    }
}

#[tokio::test(start_paused = true)]
async fn the_balance_affecting_read_and_the_balances_leave_out_what_moved_no_money() {
    let sim = Simulator::new(Scenario::default());
    let (paypal, client) = (sim.paypal(), client(&sim, 500));
    let sale = paypal.add(Movement::new("T0006", "EUR", 4000).fee(-155).at(T0));
    paypal.add(Movement::new("T1300", "EUR", 900).unbooked().at(T0 + 1));
    paypal.add(
        Movement::new("T1107", "EUR", -1000)
            .refers_to(&sale)
            .at(T0 + HOUR),
    );

    let query = Query::split(at(T0), Some(at(T0 + DAY))).unwrap();
    let rows = client.transactions(query.records(Records::BalanceAffecting));
    let references: Vec<_> = rows
        .map_ok(|row| row.reference_id)
        .try_collect()
        .await
        .unwrap();
    assert_eq!(references, [None, Some(sale)]);

    for (second, total) in [(T0 + 60, "38.45"), (T0 + DAY, "28.45")] {
        let balances = client.balances(at(second)).await.unwrap().currencies;
        let euros = balances
            .iter()
            .find(|it| it.currency.as_str() == "EUR")
            .unwrap();
        assert_eq!(euros.total.to_string(), total);
    }
    assert_eq!(
        client.balances(sim.now()).await.unwrap_err().reason(),
        Reason::NotReady
    );
}

#[tokio::test(start_paused = true)]
async fn a_row_tells_its_ending_balance_unless_that_cannot_be_read() {
    let sim = Simulator::new(Scenario::default());
    let sale = Movement::new("T0006", "EUR", 4000).at(T0);
    for row in [
        sale.clone().fee(-155),
        sale.clone().without("ending_balance"),
        sale.clone().raw("ending_balance", r#"{"value":"n/a"}"#),
        sale.raw("ending_balance", r#"1,"ending_balance":2"#),
    ] {
        sim.paypal().add(row);
    }
    let rows = client(&sim, 500).transactions(split(T0, T0 + 1));
    let balances = rows.map_ok(|row| row.ending_balance.map(|it| it.amount.to_string()));
    let balances: Vec<_> = balances.try_collect().await.unwrap();
    assert_eq!(balances, [Some("38.45".into()), None, None, None]);
}

async fn contents(client: &Client, range: Range<i64>) -> Result<Vec<String>, String> {
    let rows = client.transactions(split(range.start, range.end));
    let rows = rows.map_ok(|row| row.content).try_collect().await;
    rows.map_err(|error| error.to_string())
}

#[tokio::test(start_paused = true)]
async fn a_range_has_the_same_rows_in_a_file_and_in_cells_whatever_lies_at_its_ends() {
    for (reading, edge) in Reading::ALL.into_iter().zip([T0, T0 + 60].repeat(4)) {
        let near = edge - 5..edge + 6;
        let begun_at = |initiated| {
            near.clone().map(move |updated| PayPalRow {
                updated,
                ..PayPalRow::at(initiated)
            })
        };
        let mut scenario = scenario(near.clone().flat_map(begun_at));
        scenario.paypal.reading = reading;
        let sim = Simulator::new(scenario);
        let lengths = [1, 2, 3, 4, DAY].into_iter();
        for range in lengths.flat_map(|length| [edge - length..edge, edge..edge + length]) {
            let mut in_file = contents(&client(&sim, 500), range.clone()).await.unwrap();
            let in_cells = cells(&client(&sim, 500), range.clone()).await;
            let mut in_cells: Vec<_> = in_cells.into_iter().map(|(_, row)| row).collect();
            in_file.sort();
            in_cells.sort();
            assert!(in_file == in_cells, "{reading:?} {range:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_that_changes_between_the_exports_of_two_months_is_in_one_of_them() {
    for reading in &Reading::ALL[..4] {
        let mut scenario = scenario([]);
        scenario.paypal.reading = *reading;
        let sim = Simulator::new(scenario);
        let sale = Movement::new("T0006", "EUR", 4000).at(T0 - 2).updated(T0);
        let (id, client) = (sim.paypal().add(sale), client(&sim, 500));
        let before = contents(&client, T0 - DAY..T0).await.unwrap();
        sim.paypal().settle(&id, 'V', Settlement::Moved).unwrap();
        let after = contents(&client, T0..T0 + DAY).await.unwrap();
        assert_eq!([before.len(), after.len()], [1, 0], "{reading:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_row_is_named_and_fails_only_a_read_that_must_have_it() {
    let sale = Movement::new("T0006", "EUR", 4000).at(T0 + HOUR);
    let no_number = r#"{"currency_code":"EUR","value":"PLANTED"}"#;
    for (field, json, times) in [
        ("fee_amount", no_number, T0 + HOUR..T0 + 2 * HOUR),
        (
            "transaction_status",
            r#""S","transaction_status":"P""#,
            T0 + HOUR..T0 + 2 * HOUR,
        ),
        ("transaction_updated_date", r#""PLANTED""#, T0..T0 + DAY),
    ] {
        let sim = Simulator::new(Scenario::default());
        let bad = sim.paypal().add(sale.clone().raw(field, json));
        sim.paypal().add(sale.clone());
        let client = client(&sim, 1);
        let is_named = |text: &str| text.contains(&bad) && !text.contains("PLANTED");

        let pieces = client.cells(at(T0)..at(T0 + DAY), Records::All);
        let pieces: Vec<_> = pieces.try_collect().await.unwrap();
        let left_out = &pieces[0].unreadable[0];
        assert_eq!(pieces[0].rows.len(), 1);
        assert_eq!(left_out.times, at(times.start)..at(times.end));
        assert!(is_named(&left_out.problem), "{left_out:?}");

        let error = contents(&client, T0..T0 + DAY).await.unwrap_err();
        assert!(is_named(&error) && error.contains("debug id"), "{error}");
        let rows = client.transactions(split(T0, T0 + DAY));
        let error = rows.try_collect::<Vec<_>>().await.unwrap_err();
        assert_eq!(error.reason(), Reason::BadRecord);
        let source = std::error::Error::source(&error).unwrap();
        assert!(!format!("{source} {source:?}").contains("PLANTED"));
        let just_before = contents(&client, T0..T0 + HOUR).await;
        assert_eq!(just_before.is_ok(), times.start > T0);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_contract_refuses_a_currency_of_four_letters() {
    let sim = Simulator::new(Scenario::default());
    let id = sim.paypal().add(Movement::new("T0006", "USDC", 1).at(T0));
    for (layout, is_refused) in [(Layout::Typed, false), (Layout::Contract, true)] {
        let source = client(&sim, 500).source(split(T0, T0 + DAY), layout);
        let outcome = source.read().try_collect::<Vec<_>>().await;
        let names_it = outcome.err().map(|error| error.to_string().contains(&id));
        assert_eq!(names_it, is_refused.then_some(true));
    }
}
