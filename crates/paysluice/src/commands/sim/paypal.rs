use std::{ops::Range, time::Duration};

use clap::value_parser;
use paysluice_sim::{
    FilterClock, History, PayPalRateLimit, PayPalScenario, Reading, Shape, TimeSpelling,
};

use super::{HOUR, MAX_RECORDS, limit};
use crate::flags::one_of;

const DEFAULT_ROWS: u32 = 20_000;

#[derive(clap::Args)]
#[command(next_help_heading = "PayPal")]
pub(super) struct PayPalFlags {
    /// How many PayPal rows there are besides a shop's, at most 20 million. Without it: 20,000,
    /// or what the overfull history needs, or none with --shop.
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_RECORDS))]
    pub(super) paypal_rows: Option<u32>,
    /// How PayPal's rows spread over time.
    #[arg(long, value_name = "SHAPE", default_value = "even")]
    #[arg(value_parser = one_of(Shape::ALL, Shape::name))]
    paypal_history: Shape,
    /// The most requests that PayPal takes in any one minute before it blocks all; 0 is no limit.
    #[arg(long, value_name = "N", default_value_t = 0)]
    paypal_rate_limit: u32,
    /// How long PayPal answers everything with 429 once its rate limit is passed.
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    paypal_block_seconds: u64,
    /// How far PayPal's reports trail the clock. They advance by half hours.
    #[arg(long, value_name = "HOURS", default_value_t = 3)]
    paypal_lag_hours: u16,
    /// The most rows in one PayPal window; more are refused as RESULTSET_TOO_LARGE.
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    paypal_result_cap: usize,
    /// Leave PayPal's rows exactly at start_date out of a window.
    #[arg(long)]
    paypal_start_exclusive: bool,
    /// Leave PayPal's rows exactly at end_date out of a window.
    #[arg(long)]
    paypal_end_exclusive: bool,
    /// Filter PayPal's rows by their update time, not their initiation time.
    #[arg(long)]
    paypal_filter_by_update: bool,
    /// How PayPal's times end: compact is +0000, zulu is Z, colon is +00:00, and pacific is -0700.
    #[arg(long, value_name = "SPELLING", default_value = "compact")]
    #[arg(value_parser = one_of(TimeSpelling::ALL, TimeSpelling::name))]
    paypal_time_spelling: TimeSpelling,
    /// Give an empty PayPal report an empty transaction_details, where it otherwise has none.
    #[arg(long)]
    paypal_empty_details: bool,
    /// Refuse a PayPal window that is not ready, or over three years old, with 404 and not 400.
    #[arg(long)]
    paypal_not_available_as_404: bool,
    /// How long a PayPal token lives. Asking again gives the same token, with what is left.
    #[arg(long, value_name = "SECONDS", default_value_t = 32_400)]
    paypal_token_seconds: u64,
    /// Issue PayPal tokens with which every report answers 403.
    #[arg(long)]
    paypal_scope_missing: bool,
    /// The id of the PayPal account, to pose as another merchant.
    #[arg(long, value_name = "ID", default_value_t = PayPalScenario::default().account_number)]
    paypal_account_number: String,
}

impl PayPalFlags {
    pub(super) fn scenario(self, range: Range<i64>, seed: u64) -> PayPalScenario {
        // Every row is ready from the start, so that all reads of one server agree.
        let ready = range.start..range.end - (i64::from(self.paypal_lag_hours) + 1) * HOUR;
        let history = match (self.paypal_history, self.paypal_rows) {
            (Shape::Overfull, None) => History::overfull(ready),
            (shape, rows) => History::spread(rows.unwrap_or(DEFAULT_ROWS) as usize, ready, shape),
        };
        PayPalScenario {
            history: history.with_seed(seed),
            reading: Reading {
                start_inclusive: !self.paypal_start_exclusive,
                end_inclusive: !self.paypal_end_exclusive,
                clock: if self.paypal_filter_by_update {
                    FilterClock::Update
                } else {
                    FilterClock::Initiation
                },
            },
            lag: Duration::from_hours(self.paypal_lag_hours.into()),
            not_available_as_404: self.paypal_not_available_as_404,
            result_cap: self.paypal_result_cap,
            time_spelling: self.paypal_time_spelling,
            empty_details: self.paypal_empty_details,
            token_life: Duration::from_secs(self.paypal_token_seconds),
            account_number: self.paypal_account_number,
            scope_missing: self.paypal_scope_missing,
            rate_limit: limit(self.paypal_rate_limit).map(|requests| PayPalRateLimit {
                requests,
                block: Duration::from_secs(self.paypal_block_seconds),
                ..PayPalRateLimit::default()
            }),
            ..PayPalScenario::default()
        }
    }
}
