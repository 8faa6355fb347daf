//! The options' ranges. Nothing here sends a request.

use paysluice_paypal::{Client, Config, Query, SANDBOX};

#[test]
fn credentials_are_printable_and_hold_no_colon() {
    for bad in ["", "a b", "a:b", "é", &"a".repeat(4097)] {
        assert_eq!(Config::new(bad, "secret").unwrap_err().option, "client_id");
        assert_eq!(Config::new("id", bad).unwrap_err().option, "client_secret");
    }
}

#[test]
fn real_credentials_go_only_to_paypals_two_origins() {
    let real_may = |url| {
        Config::new("id", "secret")
            .unwrap()
            .api_base_url(url)
            .is_ok()
    };
    assert!(real_may("https://api-m.paypal.com") && real_may("https://api-m.sandbox.paypal.com"));
    for url in [
        "https://api-m.paypal.com/",
        "http://api-m.paypal.com",
        "http://127.0.0.1",
    ] {
        assert!(!real_may(url), "{url}");
    }

    let mock = Config::new("mock-client", "mock-secret").unwrap();
    assert!(mock.clone().api_base_url("http://127.0.0.1:1").is_ok());
    for url in ["http://h/", "http://h/x", "http://h?q", "http://u@h"] {
        assert!(mock.clone().api_base_url(url).is_err(), "{url}");
    }
}

#[test]
fn a_window_is_whole_seconds_and_at_most_31_days_whatever_the_offsets() {
    let date = |text: &str| text.parse().unwrap();
    let start = date("2026-01-01T00:00:00.000Z");
    assert!(Query::window(start, date("2026-02-01T01:00:00+01:00")).is_ok());
    for end in [
        "2026-02-01T00:00:01Z",
        "2026-01-01T00:00:00Z",
        "2026-01-01T00:30:00+01:00",
        "2026-01-02T00:00:00.5Z",
    ] {
        assert_eq!(
            Query::window(start, date(end)).unwrap_err().option,
            "end_date"
        );
    }
    assert!(Query::split(start, Some(date("2028-01-01T00:00:00Z"))).is_ok());
}

#[test]
fn a_fraction_in_a_split_range_stands_for_the_next_second() {
    let split = |start: &str, end: &str| {
        let time = |seconds| format!("2026-01-01T00:00:{seconds}Z").parse().unwrap();
        Query::split(time(start), Some(time(end)))
    };
    assert_eq!(split("00.1", "09.9").unwrap(), split("01", "10").unwrap());
    assert_eq!(split("05", "05").unwrap_err().option, "end_date");
}

#[test]
fn only_production_is_live() {
    let mut config = Config::new("id", "secret").unwrap();
    assert!(Client::new(config.clone()).is_live());
    for (url, is_live) in [(SANDBOX, false), ("https://api-m.paypal.com", true)] {
        config = config.api_base_url(url).unwrap();
        assert_eq!(Client::new(config.clone()).is_live(), is_live);
    }
}
