//! `paysluice sim`: the simulator on loopback, for users' own tests.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use clap::{ValueEnum, value_parser};
use jiff::Timestamp;
use paysluice_sim::{
    Fault, FilterClock, History, PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET, PayPalRateLimit,
    PayPalScenario, Reading, STRIPE_SECRET_KEY, Scenario, Shape, Shop, Simulator, StripeScenario,
    TimeSpelling,
};

/// Keeps the simulator under about a gigabyte.
const MAX_RECORDS: i64 = 20_000_000;
const MAX_SALES: i64 = 200_000;
const DEFAULT_STRIPE_OBJECTS: u32 = 30_000;
const DEFAULT_PAYPAL_ROWS: u32 = 20_000;
const HOUR: i64 = 3_600;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1; 0 is any free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Decides every record
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The simulator's time at the start [default: the real clock]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    /// The records cover the last N days
    #[arg(long, value_name = "N", default_value_t = 1090, value_parser = value_parser!(u16).range(1..))]
    days: u16,
    /// A shop that has made N sales on both providers, with refunds, disputes, fees and payouts
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_SALES))]
    shop: Option<u32>,
    /// Holds every reply back
    #[arg(long, value_name = "MS", default_value_t = 0)]
    latency_ms: u64,
    /// Adds up to this much to the latency, at random
    #[arg(long, value_name = "MS", default_value_t = 0)]
    jitter_ms: u64,
    /// Compresses replies for clients that accept gzip
    #[arg(long)]
    gzip: bool,
    /// Fails the Nth request with an HTTP status, reset, stall, cut or garbage; may be repeated
    #[arg(long, value_name = "N=FAULT", value_parser = scheduled_fault)]
    fail: Vec<(u64, Fault)>,
    #[command(flatten)]
    stripe: StripeArgs,
    #[command(flatten)]
    paypal: PayPalArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Stripe")]
struct StripeArgs {
    /// How many PaymentIntents there are, beside a shop's [default: 30000, or 0 with --shop]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_RECORDS))]
    stripe_objects: Option<u32>,
    /// How they spread over time
    #[arg(long, value_name = "SHAPE", default_value = "even")]
    stripe_history: HistoryShape,
    /// Requests a second to one endpoint; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 25)]
    stripe_rate_limit: u32,
    /// Requests a second to all endpoints; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 0)]
    stripe_account_rate_limit: u32,
    /// How many of either other clients use up
    #[arg(long, value_name = "N", default_value_t = 0)]
    stripe_background_requests: u32,
    /// Requests in flight; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 0)]
    stripe_concurrency_limit: u32,
    /// The account's id
    #[arg(long, value_name = "ID")]
    stripe_account_id: Option<String>,
    /// Answers 403 for a resource, or for events, account or balance; may be repeated
    #[arg(long, value_name = "RESOURCE")]
    stripe_forbid: Vec<String>,
    /// Enables the Issuing lists
    #[arg(long)]
    stripe_issuing: bool,
    /// Gives live keys data of their own, which is empty
    #[arg(long)]
    stripe_separate_live: bool,
    /// Makes receipt and invoice links differ on every read
    #[arg(long)]
    stripe_changing_links: bool,
    /// Lists the events of one second in reverse
    #[arg(long)]
    stripe_events_reversed: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "PayPal")]
struct PayPalArgs {
    /// How many rows there are, beside a shop's [default: 20000, what overfull needs, or 0 with --shop]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_RECORDS))]
    paypal_rows: Option<u32>,
    /// How they spread over time
    #[arg(long, value_name = "SHAPE", default_value = "even")]
    paypal_history: HistoryShape,
    /// Requests a minute, past which all are blocked; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 0)]
    paypal_rate_limit: u32,
    /// How long that block lasts
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    paypal_block_seconds: u64,
    /// How far reports trail the clock
    #[arg(long, value_name = "HOURS", default_value_t = 3)]
    paypal_lag_hours: u16,
    /// The most rows in one report
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    paypal_result_cap: usize,
    /// Leaves out rows exactly at start_date
    #[arg(long)]
    paypal_start_exclusive: bool,
    /// Leaves out rows exactly at end_date
    #[arg(long)]
    paypal_end_exclusive: bool,
    /// Filters rows by their update time, not their initiation time
    #[arg(long)]
    paypal_filter_by_update: bool,
    /// How times end
    #[arg(long, value_name = "SPELLING", default_value = "compact")]
    paypal_time_spelling: Spelling,
    /// Gives an empty report an empty transaction_details, not none
    #[arg(long)]
    paypal_empty_details: bool,
    /// Says "not available" with status 404, not 400
    #[arg(long)]
    paypal_not_available_as_404: bool,
    /// How long a token lives
    #[arg(long, value_name = "SECONDS", default_value_t = 32_400)]
    paypal_token_seconds: u64,
    /// Issues tokens that may not read reports
    #[arg(long)]
    paypal_scope_missing: bool,
    /// The merchant's id
    #[arg(long, value_name = "ID", default_value_t = PayPalScenario::default().account_number)]
    paypal_account_number: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum HistoryShape {
    /// The same rate throughout
    Even,
    /// Steady growth, with a third of all in one six-hour sale
    Sale,
    /// Nine tenths in the first ten minutes of each month
    Monthly,
    /// A daily and a weekly rhythm, with a peak in December
    Seasonal,
    /// Bursts with nothing between them
    Bursty,
    /// One month a year with more than a PayPal report can hold
    Overfull,
}

#[derive(Clone, Copy, ValueEnum)]
enum Spelling {
    /// +0000
    Compact,
    /// Z
    Zulu,
    /// +00:00
    Colon,
    /// -0700
    Pacific,
}

/// Prints the URL as the first line of standard output, then serves until it is dropped.
pub(crate) async fn serve(args: Args, terminal: &crate::Terminal) -> io::Result<()> {
    let port = args.port;
    let server = Simulator::new(args.scenario()).listen(port).await.map_err(|error| {
        let message = format!("cannot listen on 127.0.0.1:{port}: {error}; choose another --port, or 0 for any free one");
        io::Error::new(error.kind(), message)
    })?;
    let url = server.url();
    writeln!(io::stdout(), "{url}")?;
    io::stdout().flush()?;
    terminal.say(format_args!(
        "Simulating Stripe and PayPal until Ctrl-C. In a job file:\n  \
         Stripe {{ api_base_url = \"{url}\", secret_key = \"{STRIPE_SECRET_KEY}\" }}\n  \
         PayPal {{ api_base_url = \"{url}\", mock_mode = true,\n           \
         client_id = \"{PAYPAL_CLIENT_ID}\", client_secret = \"{PAYPAL_CLIENT_SECRET}\", ... }}\n\
         Expected rows and counters: /_sim/stripe, /_sim/paypal and /_sim/stats."
    ));
    std::future::pending().await
}

impl Args {
    fn scenario(mut self) -> Scenario {
        if self.shop.is_some() {
            self.stripe.stripe_objects.get_or_insert(0);
            self.paypal.paypal_rows.get_or_insert(0);
        }
        let now = self.now.unwrap_or_else(Timestamp::now);
        let range = now.as_second() - i64::from(self.days) * 24 * HOUR..now.as_second();
        Scenario {
            seed: self.seed,
            now,
            latency: Duration::from_millis(self.latency_ms),
            jitter: Duration::from_millis(self.jitter_ms),
            gzip: self.gzip,
            faults: self.fail,
            shop: self.shop.map(|sales| Shop {
                sales,
                days: self.days,
            }),
            stripe: self.stripe.scenario(range.clone(), self.seed),
            paypal: self.paypal.scenario(range, self.seed),
            ..Scenario::default()
        }
    }
}

impl StripeArgs {
    fn scenario(self, range: Range<i64>, seed: u64) -> StripeScenario {
        StripeScenario {
            history: self
                .stripe_history
                .spread(self.stripe_objects.unwrap_or(DEFAULT_STRIPE_OBJECTS), range)
                .with_seed(seed),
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

impl PayPalArgs {
    fn scenario(self, range: Range<i64>, seed: u64) -> PayPalScenario {
        // Every row is ready from the start, so that all reads of one server agree.
        let ready = range.start..range.end - (i64::from(self.paypal_lag_hours) + 1) * HOUR;
        let history = match (self.paypal_history, self.paypal_rows) {
            (HistoryShape::Overfull, None) => History::overfull(ready),
            (shape, rows) => shape.spread(rows.unwrap_or(DEFAULT_PAYPAL_ROWS), ready),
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
            time_spelling: match self.paypal_time_spelling {
                Spelling::Compact => TimeSpelling::Compact,
                Spelling::Zulu => TimeSpelling::Zulu,
                Spelling::Colon => TimeSpelling::Colon,
                Spelling::Pacific => TimeSpelling::Pacific,
            },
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

impl HistoryShape {
    fn spread(self, count: u32, range: Range<i64>) -> History {
        let shape = match self {
            Self::Even => Shape::Even,
            Self::Sale => Shape::Sale,
            Self::Monthly => Shape::Monthly,
            Self::Seasonal => Shape::Seasonal,
            Self::Bursty => Shape::Bursty,
            Self::Overfull => Shape::Overfull,
        };
        History::spread(count as usize, range, shape)
    }
}

fn limit(flag: u32) -> Option<u32> {
    (flag > 0).then_some(flag)
}

fn scheduled_fault(text: &str) -> Result<(u64, Fault), &'static str> {
    const FORM: &str = "write a request number from 1, then =, then a status from 400 to 599, reset, stall, cut, garbage, drip, html, encoding, latin1, endless, nested or expire, as in 3=503";
    let (number, name) = text.split_once('=').ok_or(FORM)?;
    let fault = match (name, name.parse()) {
        ("reset", _) => Fault::Reset,
        ("stall", _) => Fault::Stall,
        ("cut", _) => Fault::CutBody,
        ("garbage", _) => Fault::Garbage,
        ("drip", _) => Fault::Drip,
        ("html", _) => Fault::LoginPage,
        ("encoding", _) => Fault::WrongEncoding,
        ("latin1", _) => Fault::Latin1,
        ("endless", _) => Fault::Endless,
        ("nested", _) => Fault::Nested,
        ("expire", _) => Fault::TokenExpiry,
        (_, Ok(code @ 400..=599)) => Fault::status(code),
        _ => return Err(FORM),
    };
    match number.parse() {
        Ok(number @ 1..) => Ok((number, fault)),
        _ => Err(FORM),
    }
}
