//! `paysluice export`.

use jiff::{SignedDuration, Timestamp};
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, Export, Job, Provider, Variables, is_database};
use paysluice_mirror::{self as mirror, Extent, SyncOptions};

use crate::{
    Context,
    database::DatabaseFlags,
    drive::drive,
    examples, export_ledger, invalid,
    providers::{SetFlags, client},
    range::{Range, RangeFlags},
    sync,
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
    #[command(after_help = examples::EXPORT_STRIPE)]
    Stripe {
        /// The list.
        #[arg(default_value = "payment_intents")]
        resource: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// PayPal's transactions, oldest first. The credentials come from PAYPAL_CLIENT_ID and PAYPAL_CLIENT_SECRET.
    #[command(after_help = examples::EXPORT_PAYPAL)]
    Paypal(Flags),
    /// The ledger's rows, oldest first, from a synced database.
    #[command(after_help = examples::EXPORT_LEDGER)]
    Ledger(export_ledger::Args),
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    range: RangeFlags,
    /// `-` for JSON Lines on standard output, or a path or s3://bucket/key that ends in .jsonl or
    /// .csv (each also with .gz), .parquet or .xlsx; or a database: a path that ends in .db or
    /// .sqlite, or a postgres:// URL.
    #[arg(short, long, value_name = "DEST", default_value = "-")]
    out: String,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (
        provider,
        Flags {
            range,
            out,
            database,
            set,
        },
    ) = match args.what {
        What::Stripe { resource, flags } => (Provider::Stripe { resource }, flags),
        What::Paypal(flags) => (Provider::PayPal, flags),
        What::Ledger(args) => return export_ledger::run(args, context).await,
    };
    let range = range.resolve(Timestamp::now())?;
    let is_stripe = provider != Provider::PayPal;
    let (since, until, timezone) = (range.since, range.until, range.zone.clone());
    let export = Export {
        provider,
        since,
        until,
        settings: set.settings(),
        out,
        timezone,
    };
    if is_database(&export.out) {
        return to_database(export, &range, &database, context).await;
    }
    database.require_none()?;
    let job = Job::export(export, &Variables::from_process()).map_err(invalid)?;

    context
        .terminal
        .say(format_args!("Exporting {} {range}", job.name()));
    if is_stripe {
        wait_for_stripe(&range, context).await?;
    }
    drive(job.into_pipeline(), context).await
}

/// A sync of exactly this range.
async fn to_database(
    export: Export,
    range: &Range,
    database: &DatabaseFlags,
    context: &Context,
) -> Result<(), Error> {
    let address = database.address(&export.out)?;
    let (provider, resources) = match export.provider {
        Provider::Stripe { resource } => (
            mirror::Provider::Stripe,
            vec![resource.parse().map_err(invalid)?],
        ),
        Provider::PayPal if range.since.is_some() => (mirror::Provider::PayPal, Vec::new()),
        Provider::PayPal => return Err(invalid("PayPal needs --since or --month")),
    };
    let variables = Variables::from_process();
    let clients = Clients::new(&export.settings, &variables).map_err(invalid)?;
    let client = client(provider, &clients)?;

    (context.terminal).say(format_args!("Exporting {provider} {range} into {address}"));
    if provider == mirror::Provider::Stripe {
        wait_for_stripe(range, context).await?;
    }
    let options = SyncOptions {
        since: range.since,
        extent: Extent::Fixed { until: range.until },
        resources,
    };
    sync::once(address, vec![client], options, context).await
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
