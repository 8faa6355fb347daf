//! The options' ranges. Nothing here sends a request.

use paysluice_stripe::{Client, Config, Query, Resource, Timestamp};

#[test]
fn a_rate_is_a_positive_number() {
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let config = Config::new("sk_test_1").unwrap();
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
fn a_range_holds_a_whole_second_from_1970_on() {
    let is_taken = |start, end| {
        let [start, end] = [start, end].map(|it| Timestamp::from_millisecond(it).unwrap());
        Query::new(Resource::CHARGES).within(start..end).is_ok()
    };
    assert!(is_taken(0, 1) && is_taken(-5000, 1000));
    assert!(!is_taken(1, 999) && !is_taken(6000, 5000) && !is_taken(-5000, 0));
}

/// Databases store these, so they must not change.
#[test]
fn the_digest_tells_keys_connected_accounts_and_gateways_apart() {
    let digest = |config: &Config| Client::new(config.clone()).key_digest();
    let mut config = Config::new("sk_test_1").unwrap();
    assert_eq!(digest(&config), "a2ea29dac6055b9b1d273f972a12108e");
    config = config.stripe_account("acct_1").unwrap();
    assert_eq!(digest(&config), "fdd68adb490c6b04c0a703cc2850d749");
    config = config.api_base_url("http://127.0.0.1/shop/").unwrap();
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
