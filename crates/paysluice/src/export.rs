//! `paysluice export`.

use jiff::{SignedDuration, Timestamp};
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Export, Job, Provider, Variables};

use crate::{
    Context,
    drive::drive,
    invalid,
    range::{Range, RangeFlags},
};

/// Stripe lists a new object some seconds after its `created`.
const STRIPE_LISTS_WITHIN: SignedDuration = SignedDuration::from_mins(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// One of Stripe's lists, newest first. The key comes from STRIPE_SECRET_KEY.
    Stripe {
        /// The list.
        #[arg(default_value = "payment_intents")]
        resource: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// PayPal's transactions, oldest first. The credentials come from PAYPAL_CLIENT_ID and PAYPAL_CLIENT_SECRET.
    Paypal(Flags),
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    range: RangeFlags,
    /// `-` for JSON Lines on standard output, or a path or s3://bucket/key that ends in .jsonl or
    /// .csv (each also with .gz), .parquet or .xlsx.
    #[arg(short, long, value_name = "DEST", default_value = "-")]
    out: String,
    /// Set a source option, as in --set stripe.api_version=2026-02-25.clover.
    #[arg(long = "set", value_name = "PROVIDER.OPTION=VALUE")]
    settings: Vec<String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (
        provider,
        Flags {
            range,
            out,
            settings,
        },
    ) = match args.what {
        What::Stripe { resource, flags } => (Provider::Stripe { resource }, flags),
        What::Paypal(flags) => (Provider::PayPal, flags),
    };
    let range = range.resolve(Timestamp::now())?;
    let is_stripe = provider != Provider::PayPal;
    let (since, until, timezone) = (range.since, range.until, range.zone.clone());
    let export = Export {
        provider,
        since,
        until,
        settings,
        out,
        timezone,
    };
    let job = Job::export(export, &Variables::from_process()).map_err(invalid)?;

    context
        .terminal
        .say(format_args!("Exporting {} {range}", job.name()));
    if is_stripe {
        wait_for_stripe(&range, context).await?;
    }
    drive(job.into_pipeline(), context).await
}

/// Waits until Stripe lists every object of a range that has just ended.
pub(crate) async fn wait_for_stripe(range: &Range, context: &Context) -> Result<(), Error> {
    let now = Timestamp::now();
    if let Some(future) = range.until.or(range.since).filter(|&time| time > now) {
        let message = format!(
            "the range reaches {future}, which is still to come; run again after that, or choose an earlier range"
        );
        return Err(Error::new(ErrorKind::TryLater, message));
    }
    let wait = range
        .until
        .map(|until| STRIPE_LISTS_WITHIN - now.duration_since(until));
    if let Some(wait) = wait.filter(SignedDuration::is_positive) {
        let seconds = wait.as_secs() + 1;
        context.terminal.say(format_args!(
            "Waiting {seconds} s, since Stripe lists new objects late"
        ));
        context
            .stop
            .unless_requested(tokio::time::sleep(wait.unsigned_abs()))
            .await?;
    }
    Ok(())
}
