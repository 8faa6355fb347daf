//! The options' ranges. Nothing here sends a request.

use paysluice_stripe::{Client, Config, InvalidOption, Query, Resource};

#[test]
fn each_number_has_its_range() {
    type Setter = fn(&mut Config, i64) -> Result<&mut Config, InvalidOption>;
    const INT: i64 = i32::MAX as i64;
    let options: [(&str, Setter, i64, i64); 10] = [
        ("page_size", Config::page_size, 1, 100),
        ("concurrency", Config::concurrency, 1, 100),
        (
            "rate_limit_max_retries",
            Config::rate_limit_max_retries,
            0,
            INT,
        ),
        (
            "rate_limit_backoff_ms",
            Config::rate_limit_backoff_ms,
            0,
            INT,
        ),
        ("retry", Config::retry, 0, INT),
        (
            "retry_backoff_multiplier_ms",
            Config::retry_backoff_multiplier_ms,
            0,
            INT,
        ),
        ("retry_backoff_max_ms", Config::retry_backoff_max_ms, 0, INT),
        ("connect_timeout_ms", Config::connect_timeout_ms, 0, INT),
        ("socket_timeout_ms", Config::socket_timeout_ms, 0, INT),
        (
            "max_response_bytes",
            Config::max_response_bytes,
            1024,
            1 << 30,
        ),
    ];
    let mut config = Config::new("sk_test_1").unwrap();
    for (option, set, least, most) in options {
        assert!(
            set(&mut config, least).is_ok() && set(&mut config, most).is_ok(),
            "{option}"
        );
        for outside in [least - 1, most + 1] {
            assert_eq!(set(&mut config, outside).unwrap_err().option, option);
        }
    }
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(config.max_requests_per_second(rate).is_err());
    }
}

#[test]
fn a_key_is_required_and_a_live_one_goes_over_plain_http_to_loopback_only() {
    assert!(Config::new(" ").is_err() && Config::new("sk_test_1\nx").is_err());
    let allows = |key: &str, url| Config::new(key).unwrap().api_base_url(url).is_ok();
    assert!(allows("sk_test_1", "http://gateway.example"));
    assert!(
        allows("sk_live_1", "https://gateway.example") && allows("sk_live_1", "http://127.0.0.1:1")
    );
    assert!(
        !allows("sk_live_1", "http://gateway.example")
            && !allows("rk_live_1", "http://gateway.example")
    );
    assert!(!allows("sk_test_1", ""));
}

#[test]
fn bounds_are_seconds_and_the_lower_is_below_the_upper() {
    let range = |gte, lt| {
        let mut query = Query::new(Resource::PAYMENT_INTENTS);
        query
            .created_gte(gte)
            .and_then(|query| query.created_lt(lt))
            .is_ok()
    };
    assert!(range(0, 1) && range(0, i64::MAX));
    assert!(!range(5, 5) && !range(6, 5) && !range(-1, 5) && !range(1_754_006_400_000, i64::MAX));
}

/// Databases store these, so they must not change.
#[test]
fn the_digest_tells_keys_connected_accounts_and_gateways_apart() {
    let digest = |config: &Config| Client::new(config.clone()).key_digest();
    let mut config = Config::new("sk_test_1").unwrap();
    assert_eq!(digest(&config), "a2ea29dac6055b9b1d273f972a12108e");
    config.stripe_account("acct_1").unwrap();
    assert_eq!(digest(&config), "fdd68adb490c6b04c0a703cc2850d749");
    config.api_base_url("http://127.0.0.1/shop/").unwrap();
    assert_eq!(digest(&config), "331a0facd187421b1eb55bed433eb6c4");
}

#[test]
fn expand_takes_paths_of_field_names_only() {
    let is_taken = |field| Query::new(Resource::CHARGES).expand(field).is_ok();
    assert!(
        ["customer", "data.customer", "latest_charge.v2"]
            .into_iter()
            .all(is_taken)
    );
    assert!(
        !["", "a..b", "a.", "a,b", "a b", "a&b"]
            .into_iter()
            .any(is_taken)
    );
}

#[test]
fn a_client_tells_its_mode_and_its_version() {
    let client = |key: &str| Client::new(Config::new(key).unwrap());
    assert!(client("rk_live_1").is_live() && !client("sk_test_1").is_live());
    let unpinned = client("sk_test_1");
    let pinned = unpinned.pinned_to(" 2020-08-27; beta=v1 ").unwrap();
    assert_eq!(pinned.pinned_version(), Some("2020-08-27; beta=v1"));
    assert_eq!(unpinned.pinned_version(), None);
    assert_eq!(pinned.pinned_to(" ").unwrap().pinned_version(), None);
    assert!(
        Config::new("sk_test_1")
            .unwrap()
            .stripe_account(" ")
            .is_err()
    );
}
