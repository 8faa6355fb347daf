//! The options of the two sources, as their contracts have them.

use std::time::Duration;

use paysluice_job::Job;
use paysluice_sim::Fault;

use crate::{PAYPAL, STRIPE, World, idle_variables};

/// Why the job is refused whose source is this open block with these further options.
fn refusal(source: &str, options: &str) -> Option<String> {
    let text = format!("source {{ {source}, {options} }} }}\nsink {{ Console {{}} }}");
    let message = Job::parse("job.conf", &text, &idle_variables())
        .err()?
        .to_string();
    Some(message.splitn(3, ": ").last()?.to_owned())
}

#[test]
fn each_number_has_its_range() {
    const INT: i64 = i32::MAX as i64;
    for (source, option, least, most) in [
        (STRIPE, "page_size", 1, 100),
        (STRIPE, "concurrency", 1, 100),
        (STRIPE, "rate_limit_max_retries", 0, INT),
        (STRIPE, "rate_limit_backoff_ms", 0, INT),
        (STRIPE, "retry", 0, INT),
        (STRIPE, "retry_backoff_multiplier_ms", 0, INT),
        (STRIPE, "retry_backoff_max_ms", 0, INT),
        (STRIPE, "connect_timeout_ms", 0, INT),
        (STRIPE, "socket_timeout_ms", 0, INT),
        (STRIPE, "max_response_bytes", 1024, 1 << 30),
        (PAYPAL, "page_size", 1, 500),
        (PAYPAL, "max_retries", 0, 5),
        (PAYPAL, "retry_delay_ms", 1, 60_000),
        (PAYPAL, "request_timeout_ms", 1, 120_000),
        (PAYPAL, "max_response_bytes", 1024, 16_777_216),
        (PAYPAL, "concurrency", 1, 32),
    ] {
        let with = |value| refusal(source, &format!("{option} = {value}"));
        assert_eq!([least, most].map(with), [None, None], "{option}");
        for outside in [-1, least - 1, most + 1, i64::MAX] {
            let expected = format!("`{option}` must be from {least} to {most}");
            assert_eq!(with(outside), Some(expected));
        }
    }
}

#[test]
fn bounds_are_seconds_and_the_lower_is_below_the_upper() {
    let not_lower = "`created_gte` must be lower than `created_lt`";
    let not_seconds = "`created_gte` must be in Unix seconds, and this looks like milliseconds";
    for (gte, lt, expected) in [
        (0, 1, None),
        (0, i64::MAX, None),
        (5, 5, Some(not_lower)),
        (6, 5, Some(not_lower)),
        (-1, 5, Some("`created_gte` must not be negative")),
        (0, -1, Some("`created_lt` must not be negative")),
        (1_754_006_400_000_i64, i64::MAX, Some(not_seconds)),
    ] {
        let options = format!("created_gte = {gte}, created_lt = {lt}");
        assert_eq!(refusal(STRIPE, &options).as_deref(), expected);
    }
}

#[test]
fn a_test_server_needs_mock_mode_and_that_needs_the_mock_credentials() {
    let refusal = |from, to| refusal(&PAYPAL.replace(from, to), "page_size = 1").unwrap();
    let without_mock_mode = refusal("mock_mode = true", "mock_mode = false");
    assert!(without_mock_mode.ends_with("a test server needs `mock_mode = true`"));
    assert_eq!(
        refusal("mock-secret", "other"),
        "`mock_mode` needs exactly the client id mock-client and the secret mock-secret"
    );
}

#[tokio::test]
async fn a_timeout_of_0_is_no_limit() {
    let world = World::new().await;
    world.sim.fail(1, Fault::Delay(Duration::from_millis(50)));
    let source = format!("{STRIPE}, connect_timeout_ms = 0, socket_timeout_ms = 0 }}");
    let sink = "Console { log.print.data = false }";
    world
        .run(&format!("source {{ {source} }}\nsink {{ {sink} }}"))
        .await;
    assert_eq!(world.sim.stats().requests(), 1);
}
