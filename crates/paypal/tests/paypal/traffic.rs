//! Requests in flight, tokens, retries and waits, against the simulator on paused time.

use paysluice_paypal::{Client, Records, TryStreamExt};
use paysluice_sim::{Fault, Scenario, Simulator};
use tokio::time::{Instant, sleep};

use crate::support::{DAY, SECOND, T0, at, config, read, rows, rows_in_a_day, split, window};

#[tokio::test(start_paused = true)]
async fn a_client_and_its_clones_keep_to_one_limit_of_requests_in_flight() {
    for (concurrency, peak) in [(None, 4), (Some(1), 1), (Some(6), 6)] {
        let sim = Simulator::new(rows_in_a_day(30));
        let mut config = config(&sim, 2);
        if let Some(requests) = concurrency {
            config = config.concurrency(requests).unwrap();
        }
        let client = Client::new(config);
        let read = |records| {
            let query = split(T0, T0 + DAY).records(records);
            client.clone().transactions(query).try_collect::<Vec<_>>()
        };
        let (all, ..) = tokio::try_join!(
            read(Records::All),
            read(Records::BalanceAffecting),
            client.balances(at(T0)),
            client.report(),
        )
        .unwrap();
        assert_eq!((all.len(), sim.stats().peak_in_flight), (30, peak));
    }
}

#[tokio::test(start_paused = true)]
async fn a_split_read_outlasts_a_block_of_five_minutes_and_gives_up_on_a_long_one() {
    for (minutes, succeeds) in [(5, true), (30, false)] {
        let sim = Simulator::new(rows_in_a_day(60));
        let block = async {
            sleep(SECOND * 9 / 2).await;
            sim.block_paypal(60 * minutes * SECOND);
        };
        let (read, ()) = tokio::join!(read(config(&sim, 2), split(T0, T0 + DAY)), block);
        let expected = if succeeds {
            Ok(rows(&sim, T0, T0 + DAY))
        } else {
            Err(true)
        };
        assert_eq!(read.map_err(|error| error.is_retryable()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_requests_share_one_token_and_one_refresh_after_a_401() {
    let sim = Simulator::new(rows_in_a_day(60));
    let revoke = async {
        sleep(SECOND * 9 / 2).await;
        sim.revoke_tokens();
    };
    let (read, ()) = tokio::join!(read(config(&sim, 2), split(T0, T0 + DAY)), revoke);
    assert_eq!(read.unwrap(), rows(&sim, T0, T0 + DAY));
    assert_eq!(
        (sim.stats().token_requests, sim.stats().peak_in_flight),
        (2, 4)
    );
}

#[tokio::test(start_paused = true)]
async fn a_token_that_expires_during_a_read_is_renewed() {
    let mut scenario = Scenario {
        latency: SECOND / 10,
        ..rows_in_a_day(200)
    };
    scenario.paypal.token_life = 5 * SECOND;
    let sim = Simulator::new(scenario);
    assert_eq!(
        read(config(&sim, 1), window()).await.unwrap(),
        rows(&sim, T0, T0 + DAY)
    );
    assert!(
        (4..30).contains(&sim.stats().token_requests),
        "{:?}",
        sim.stats()
    );
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_for_the_delay_or_retry_after_whichever_is_longer() {
    let asking = |seconds| Fault::Status {
        code: 429,
        retry_after: Some(seconds),
        should_retry: None,
        html: false,
    };
    for (fault, seconds) in [
        (Fault::Reset, 2),
        (asking(0), 2),
        (asking(60), 120),
        (Fault::Stall, 62),
    ] {
        let sim = Simulator::new(Scenario {
            faults: vec![(2, fault), (3, fault)],
            ..Scenario::default()
        });
        let start = Instant::now();
        read(config(&sim, 100), window()).await.unwrap();
        assert_eq!(start.elapsed(), seconds * SECOND, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_always_breaks_is_worth_running_again() {
    let sim = Simulator::new(Scenario::default());
    sim.fail_from(2, Fault::Reset);
    let error = read(config(&sim, 100), window()).await.unwrap_err();
    assert!(error.is_retryable(), "{error}");
    assert_eq!(sim.stats().paypal_requests, 4);
}

#[tokio::test(start_paused = true)]
async fn one_window_is_read_a_page_at_a_time_unless_concurrency_is_set() {
    for (concurrency, peak) in [(None, 1), (Some(3), 3)] {
        let sim = Simulator::new(rows_in_a_day(12));
        let mut config = config(&sim, 2);
        if let Some(requests) = concurrency {
            config = config.concurrency(requests).unwrap();
        }
        read(config, window()).await.unwrap();
        assert_eq!(sim.stats().peak_in_flight, peak);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fractional_rate_spaces_all_requests() {
    let sim = Simulator::new(Scenario::default());
    let (mut config, start) = (config(&sim, 100), Instant::now());
    config = config.max_requests_per_second(0.25).unwrap();
    read(config, split(T0, T0 + DAY)).await.unwrap();
    assert_eq!((sim.stats().requests(), start.elapsed()), (4, 12 * SECOND));
}
