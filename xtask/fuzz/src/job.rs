//! The job parser: no panic, no secret in a message, and one verdict however the file was saved.
//!
//! Jobs are built and never run, so nothing is sent or written.

#![no_main]

use paysluice_job::{Job, Variables};

const SECRET: &str = "sk_test_Jq7vXw2LmZ";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_json = text.trim_start().starts_with('{');
    let file_name = if is_json { "job.json" } else { "job.conf" };
    let verdict = build(file_name, text);
    if !text.contains(SECRET) {
        let (Ok(shown) | Err(shown)) = &verdict;
        assert!(!shown.contains(SECRET), "{shown}");
    }
    if !text.contains(['\r', '\u{feff}']) {
        let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        // A carriage return may move the column of an error at the end of a line.
        let without_position = |message: String| message.replace(char::is_numeric, "");
        assert_eq!(
            build(file_name, &as_on_windows).map_err(without_position),
            verdict.map_err(without_position)
        );
    }
});

/// The job's name, or the message.
fn build(file_name: &str, text: &str) -> Result<String, String> {
    let variables = Variables::from_map([
        ("STRIPE_SECRET_KEY", SECRET),
        ("PAYPAL_CLIENT_ID", "id"),
        ("PAYPAL_CLIENT_SECRET", SECRET),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("n", "7"),
        ("day", "2026-03-01"),
    ]);
    match Job::parse(file_name, text, &variables) {
        Ok(job) => Ok(job.name().to_owned()),
        Err(error) => Err(error.to_string()),
    }
}
