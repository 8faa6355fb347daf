use std::ops::Range;

use clap::value_parser;
use paysluice_sim::{History, Shape, StripeScenario};

use super::{MAX_RECORDS, limit};
use crate::flags::one_of;

const DEFAULT_OBJECTS: u32 = 30_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Stripe")]
pub(super) struct StripeFlags {
    /// How many PaymentIntents there are besides a shop's, at most 20 million. Without it: 30,000,
    /// or none with --shop.
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_RECORDS))]
    pub(super) stripe_objects: Option<u32>,
    /// How many customers Stripe has besides a shop's, at most 20 million. Two thirds of the
    /// PaymentIntents name one.
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=MAX_RECORDS))]
    stripe_customers: u32,
    /// How the PaymentIntents spread over time.
    #[arg(long, value_name = "SHAPE", default_value = "even")]
    #[arg(value_parser = one_of(Shape::ALL, Shape::name))]
    stripe_history: Shape,
    /// The most requests that one of Stripe's endpoints takes in any one second; 0 is no limit.
    #[arg(long, value_name = "N", default_value_t = 25)]
    stripe_rate_limit: u32,
    /// The most requests that all of Stripe's endpoints take in any one second; 0 is no limit.
    #[arg(long, value_name = "N", default_value_t = 0)]
    stripe_account_rate_limit: u32,
    /// How many requests a second other clients use up of each of Stripe's rate limits.
    #[arg(long, value_name = "N", default_value_t = 0)]
    stripe_background_requests: u32,
    /// The most requests that Stripe has in flight; 0 is no limit.
    #[arg(long, value_name = "N", default_value_t = 0)]
    stripe_concurrency_limit: u32,
    /// The id of the Stripe account, to pose as another merchant than acct_1SimulatedShop00.
    #[arg(long, value_name = "ID")]
    stripe_account_id: Option<String>,
    /// Answer 403 for one of Stripe's lists, or for events, account or balance. May be repeated.
    #[arg(long, value_name = "RESOURCE")]
    stripe_forbid: Vec<String>,
    /// Serve Stripe's Issuing lists, which otherwise answer 400.
    #[arg(long)]
    stripe_issuing: bool,
    /// Give Stripe's live keys data of their own, which is empty.
    #[arg(long)]
    stripe_separate_live: bool,
    /// Make the links to receipts and invoices differ on every read.
    #[arg(long)]
    stripe_changing_links: bool,
    /// List Stripe's events of one second against the order in which they happened.
    #[arg(long)]
    stripe_events_reversed: bool,
}

impl StripeFlags {
    pub(super) fn scenario(self, range: Range<i64>, seed: u64) -> StripeScenario {
        let count = self.stripe_objects.unwrap_or(DEFAULT_OBJECTS);
        StripeScenario {
            history: History::spread(count as usize, range, self.stripe_history).with_seed(seed),
            customers: self.stripe_customers,
            rate_limit: limit(self.stripe_rate_limit),
            account_rate_limit: limit(self.stripe_account_rate_limit),
            account_id: self.stripe_account_id,
            forbidden: self.stripe_forbid,
            issuing: self.stripe_issuing,
            live: self.stripe_separate_live.then(History::default),
            changing_links: self.stripe_changing_links,
            events_reversed: self.stripe_events_reversed,
            background_requests: self.stripe_background_requests,
            concurrency_limit: limit(self.stripe_concurrency_limit),
            ..StripeScenario::default()
        }
    }
}
