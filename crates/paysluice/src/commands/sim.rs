//! `paysluice sim`: the simulator on loopback, for users' own tests.

mod paypal;
mod stripe;

use std::time::Duration;

use clap::value_parser;
use jiff::Timestamp;
use paysluice_flow::{Error, ErrorKind};
use paysluice_sim::{
    Fault, PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET, STRIPE_SECRET_KEY, Scenario, Shop, Simulator,
};

use self::{paypal::PayPalFlags, stripe::StripeFlags};
use crate::Context;

/// These keep a history under about one gigabyte, and a shop at about three.
const MAX_RECORDS: i64 = 20_000_000;
const MAX_SALES: i64 = 200_000;
const HOUR: i64 = 3_600;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port to listen on at 127.0.0.1; 0 is any free one.
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The number from which every record is drawn. With --now, the same flags give the same records.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The simulator's time at the start, such as 2026-06-01T12:00:00Z. Without it, the real time.
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    /// Spread the records over the last N days.
    #[arg(long, value_name = "N", default_value_t = 1090, value_parser = value_parser!(u16).range(1..))]
    days: u16,
    /// Add a shop that has made N sales (at most 200,000) on both providers, with refunds,
    /// disputes, fees and payouts.
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_SALES))]
    shop: Option<u32>,
    /// Hold every reply back by this many milliseconds.
    #[arg(long, value_name = "MS", default_value_t = 0)]
    latency_ms: u64,
    /// Hold each reply back by up to this many milliseconds more, at random.
    #[arg(long, value_name = "MS", default_value_t = 0)]
    jitter_ms: u64,
    /// Compress replies for clients that accept gzip.
    #[arg(long)]
    gzip: bool,
    /// Fail the Nth request with an HTTP status from 400 to 599, or with reset, stall, cut,
    /// garbage, drip, html, encoding, latin1, endless, nested or expire. With clock+3600 or
    /// clock-60, its Date header is off by that many seconds. May be repeated.
    #[arg(long, value_name = "N=FAULT", value_parser = scheduled_fault)]
    fail: Vec<(u64, Fault)>,
    #[command(flatten)]
    stripe: StripeFlags,
    #[command(flatten)]
    paypal: PayPalFlags,
}

/// Prints the URL as the first line of standard output, then serves until a signal comes.
pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let port = args.port;
    let server = Simulator::new(args.scenario()).listen(port).await;
    let server = server.map_err(|error| {
        Error::failed(format!(
            "cannot listen on 127.0.0.1:{port}: {error}; choose another --port, or 0 for any free one"
        ))
    })?;
    let url = server.url();
    context.print(format!("{url}\n")).await?;
    context.terminal.say(format_args!(
        "Simulating Stripe and PayPal until Ctrl-C. In a job file:\n  \
         Stripe {{ api_base_url = \"{url}\", secret_key = \"{STRIPE_SECRET_KEY}\" }}\n  \
         PayPal {{ api_base_url = \"{url}\", mock_mode = true,\n           \
         client_id = \"{PAYPAL_CLIENT_ID}\", client_secret = \"{PAYPAL_CLIENT_SECRET}\", ... }}\n\
         Expected rows and counters: /_sim/stripe, /_sim/paypal and /_sim/stats."
    ));
    context.stop.requested().await;
    Err(Error::new(ErrorKind::Cancelled, "stopped"))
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

/// A flag of 0 is no limit.
fn limit(flag: u32) -> Option<u32> {
    (flag > 0).then_some(flag)
}

fn scheduled_fault(text: &str) -> Result<(u64, Fault), &'static str> {
    let parsed = text.split_once('=').and_then(|(number, name)| {
        let number = number.parse().ok().filter(|&number| number > 0);
        number.zip(Fault::named(name))
    });
    parsed
        .ok_or("write a request number from 1, then =, then a fault that --help lists, as in 3=503")
}
