//! Whole reads against the simulator, on paused time.

use std::time::Duration;

use paysluice_paypal::{Query, Reason, Timestamp};
use paysluice_sim::{
    Fault, FilterClock, Movement, PayPalRow, Reading, Scenario, Settlement, Simulator,
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use tokio::time::sleep;

use crate::support::{
    DAY, SECOND, T0, at, config, paused, read, rows, rows_in_a_day, scenario, split, window,
};

fn faults() -> impl Strategy<Value = Vec<(u64, Fault)>> {
    let fault = prop_oneof![
        4 => select(vec![429, 500, 503]).prop_map(Fault::status),
        4 => select(vec![Fault::Reset, Fault::Stall, Fault::CutBody]),
        4 => (0..9000_u64).prop_map(|ms| Fault::Delay(Duration::from_millis(ms))),
        1 => Just(Fault::Garbage),
    ];
    vec((1..25_u64, fault), 0..5)
}

fn may_fail(faults: &[(u64, Fault)]) -> bool {
    faults.len() > 3 || faults.iter().any(|(_, fault)| *fault == Fault::Garbage)
}

/// A range, and rows on every second around its ends and its first cut, or all over a short one.
fn range_and_rows() -> impl Strategy<Value = (i64, Vec<PayPalRow>)> {
    prop_oneof![1..40_i64, 31 * DAY - 3..31 * DAY + 4, Just(70 * DAY)].prop_flat_map(|length| {
        let near = (select(vec![0, length, length.min(31 * DAY - 1)]), -4..5_i64)
            .prop_map(|(at, off)| at + off);
        let row = (
            prop_oneof![near, 0..length],
            select(vec![0, 0, 0, 9, 31 * DAY]),
            any::<bool>(),
            1..3_usize,
        )
            .prop_map(|(second, delay, is_update, copies)| {
                let initiated = T0 + second - if is_update { delay } else { 0 };
                PayPalRow {
                    initiated,
                    updated: initiated + delay,
                    copies,
                }
            });
        (Just(length), vec(row, 0..40))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn one_window_returns_exactly_the_data_set_or_an_error(
        count in 0..40_usize, page_size in 1..12_usize, concurrency in 1..5_usize, faults in faults(),
    ) {
        let may_fail = may_fail(&faults);
        paused(async {
            let sim = Simulator::new(Scenario { faults, jitter: SECOND, ..rows_in_a_day(count) });
            let config = config(&sim, page_size).concurrency(concurrency).unwrap();
            match read(config, window()).await {
                Ok(read) => assert!(read == rows(&sim, T0, T0 + DAY)),
                Err(error) => assert!(may_fail, "{error}"),
            }
        });
    }

    #[test]
    fn a_split_read_has_each_row_as_often_as_paypal_does_under_all_eight_readings(
        (length, held) in range_and_rows(),
        page_size in 2..12_usize,
        concurrency in 1..9_usize,
        result_cap in select(vec![20, 10_000]),
        faults in faults(),
    ) {
        for reading in Reading::ALL {
            let mut scenario = Scenario { faults: faults.clone(), jitter: SECOND, ..scenario(held.clone()) };
            scenario.paypal.reading = reading;
            scenario.paypal.result_cap = result_cap;
            paused(async {
                let sim = Simulator::new(scenario);
                let config = config(&sim, page_size).concurrency(concurrency).unwrap();
                let is_crowded = |start| rows(&sim, start, start + 6).len() > result_cap;
                let has_crowd = held.iter().any(|row| is_crowded(row.initiated) || is_crowded(row.updated));
                match read(config, split(T0, T0 + length)).await {
                    Ok(read) => assert!(read == rows(&sim, T0, T0 + length), "{reading:?}"),
                    Err(error) => assert!(has_crowd || may_fail(&faults), "{error}"),
                }
            });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_with_one_time_on_each_side_of_an_edge_goes_to_exactly_one_of_two_adjacent_reads() {
    for reading in Reading::ALL {
        let mut scenario = scenario([]);
        let straddle = |initiated| {
            (initiated..T0 + 5).map(move |updated| PayPalRow {
                initiated,
                updated,
                copies: 2,
            })
        };
        scenario.paypal.rows = (T0 - 4..T0 + 5).flat_map(straddle).collect();
        scenario.paypal.reading = reading;
        let sim = Simulator::new(scenario);
        let mut both = read(config(&sim, 500), split(T0 - DAY, T0)).await.unwrap();
        both.extend(read(config(&sim, 500), split(T0, T0 + DAY)).await.unwrap());
        let mut held = rows(&sim, T0 - DAY, T0 + DAY);
        both.sort();
        held.sort();
        assert!(both == held, "{reading:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn exactly_10000_records_fit_a_window_and_one_more_needs_splitting() {
    let mut scenario = scenario([]);
    scenario.paypal.rows = (1..=100)
        .map(|n| PayPalRow {
            copies: 100,
            ..PayPalRow::at(T0 + 800 * n)
        })
        .collect();
    let sim = Simulator::new(scenario);
    assert_eq!(
        read(config(&sim, 500), window()).await.unwrap().len(),
        10_000
    );

    sim.add_paypal_row(PayPalRow::at(T0 + 50));
    let error = read(config(&sim, 500), window()).await.unwrap_err();
    assert!(
        error.to_string().contains("Narrow the date window"),
        "{error}"
    );
    assert_eq!(
        read(config(&sim, 500), split(T0, T0 + DAY))
            .await
            .unwrap()
            .len(),
        10_001
    );
}

#[tokio::test(start_paused = true)]
async fn a_second_with_too_many_records_fails() {
    let mut scenario = scenario([PayPalRow::at(T0 + 5000); 30]);
    scenario.paypal.result_cap = 20;
    let error = read(config(&Simulator::new(scenario), 500), split(T0, T0 + DAY))
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("No narrower window") && !error.is_retryable(),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_refresh_in_mid_window_is_read_again_when_splitting_and_fails_otherwise() {
    for (query, succeeds) in [(split(T0, T0 + DAY), true), (window(), false)] {
        let sim = Simulator::new(rows_in_a_day(60));
        let refresh = async {
            sleep(SECOND * 9 / 2).await;
            sim.add_paypal_row(PayPalRow::at(T0 + 50));
        };
        let (read, ()) = tokio::join!(read(config(&sim, 2), query), refresh);
        assert_eq!(read.ok(), succeeds.then(|| rows(&sim, T0, T0 + DAY)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_leaves_the_totals_as_they_were_loses_no_row() {
    let mut scenario = scenario((1..=20).map(|n| PayPalRow::at(T0 + 100 * n)));
    scenario.paypal.reading.clock = FilterClock::Update;
    let sim = Simulator::new(scenario);
    let pending = Movement::new("T0006", "EUR", 100).status('P').at(T0 + 50);
    let pending = sim.paypal().add(pending);
    // The first row leaves the window and a last one comes, so all between move up by one.
    let refresh = async {
        sleep(SECOND * 7 / 2).await;
        let paypal = sim.paypal();
        paypal.settle(&pending, 'S', Settlement::Moved).unwrap();
        sim.add_paypal_row(PayPalRow::at(T0 + 5000));
        sim.advance(1800 * SECOND);
    };
    let (read, ()) = tokio::join!(read(config(&sim, 2), split(T0, T0 + DAY)), refresh);
    assert!(read.unwrap() == rows(&sim, T0, T0 + DAY));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_is_slower_than_the_reports_refreshes_ends() {
    // The token and the pages; when splitting also two probes, and two pages of a first try.
    for (query, requests) in [(window(), 4), (split(T0, T0 + DAY), 8)] {
        let sim = Simulator::new(rows_in_a_day(6));
        let config = config(&sim, 2).concurrency(1).unwrap();
        let refreshes = async {
            loop {
                sleep(SECOND).await;
                sim.advance(1800 * SECOND);
            }
        };
        let read = tokio::select! {
            read = read(config, query) => read,
            () = refreshes => unreachable!(),
        };
        assert_eq!((read.unwrap().len(), sim.stats().requests()), (6, requests));
    }
}

#[tokio::test(start_paused = true)]
async fn a_window_is_read_again_three_times_and_then_the_read_is_worth_running_again() {
    for (changes, outcome) in [(3, Ok(6)), (4, Err(true))] {
        let mut scenario = scenario([PayPalRow::at(T0 + 50); 3]);
        // The probes are requests 1 and 2. Each read of the window is found out on its second page.
        let after_a_first_page = |n: u64| (3 + 2 * n, PayPalRow::at(T0 + 60));
        scenario.paypal.late_rows = (0..changes).map(after_a_first_page).collect();
        let config = config(&Simulator::new(scenario), 2).concurrency(1).unwrap();
        let read = read(config, split(T0, T0 + DAY)).await;
        let read = read.map(|rows| rows.len());
        assert_eq!(read.map_err(|error| error.is_retryable()), outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_ended_read_stops_two_seconds_short_of_what_is_ready() {
    let sim = Simulator::new(scenario([]));
    let horizon = sim.paypal_horizon();
    (horizon - 5..horizon + 2).for_each(|second| sim.add_paypal_row(PayPalRow::at(second)));
    let read = read(
        config(&sim, 500),
        Query::split(at(horizon - DAY), None).unwrap(),
    )
    .await
    .unwrap();
    assert_eq!(
        (read.len(), read),
        (3, rows(&sim, horizon - DAY, horizon - 2))
    );
}

#[tokio::test(start_paused = true)]
async fn an_open_ended_read_with_nothing_ready_after_its_start_is_not_ready() {
    let sim = Simulator::new(scenario([]));
    let query = Query::split(at(sim.paypal_horizon() - 2), None).unwrap();
    let error = read(config(&sim, 500), query).await.unwrap_err();
    assert_eq!(error.reason(), Reason::NotReady, "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_range_that_is_not_ready_is_worth_running_again_and_one_too_old_is_not() {
    for not_available_as_404 in [false, true] {
        let mut scenario = Scenario {
            now: Timestamp::now(),
            ..scenario([])
        };
        scenario.paypal.not_available_as_404 = not_available_as_404;
        let sim = Simulator::new(scenario);
        let horizon = sim.paypal_horizon();
        for (start, end, is_retryable) in [
            (-DAY, 0, true),
            (-DAY, 99, true),
            (9, 99, true),
            (-1200 * DAY, -DAY, false),
        ] {
            let error = read(config(&sim, 500), split(horizon + start, horizon + end))
                .await
                .unwrap_err();
            assert_eq!(error.is_retryable(), is_retryable, "{error}");
        }
    }
}
