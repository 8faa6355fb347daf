//! `paysluice export`.

use paysluice_flow::Error;
use paysluice_job::{Dataset, Destination, Export, Job, Variables, parse_resource};
use paysluice_ledger::By;
use paysluice_mirror::{Extent, LedgerSource, Provider, Selection, SyncOptions, Syncer};
use paysluice_report::require_covered;

use crate::{
    Context,
    commands::sync,
    examples,
    flags::{NamespaceFlags, RangeFlags, SetFlags, SyncedDatabase, credentials, periods},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Export one of Stripe's lists, newest first. The key comes from STRIPE_SECRET_KEY.
    #[command(after_help = examples::EXPORT_STRIPE)]
    Stripe {
        /// The list to read, such as charges, invoices or balance_transactions.
        #[arg(default_value = "payment_intents")]
        resource: String,
        #[command(flatten)]
        flags: ProviderFlags,
    },
    /// Export PayPal's transactions, oldest first. The credentials come from PAYPAL_CLIENT_ID and PAYPAL_CLIENT_SECRET.
    #[command(after_help = examples::EXPORT_PAYPAL)]
    Paypal(ProviderFlags),
    /// Export the ledger's rows, oldest first, from a synced database.
    #[command(after_help = examples::EXPORT_LEDGER)]
    Ledger(LedgerFlags),
}

#[derive(clap::Args)]
struct ProviderFlags {
    #[command(flatten)]
    range: RangeFlags,
    /// Where the rows go: `-` for JSON Lines on standard output; a path or s3://bucket/key that
    /// ends in .jsonl or .csv (each also with .gz), .parquet or .xlsx, which is replaced; or a
    /// database, as a path that ends in .db or .sqlite or a postgres:// URL.
    #[arg(short, long, value_name = "DEST", default_value = "-")]
    out: String,
    #[command(flatten)]
    namespace: NamespaceFlags,
    #[command(flatten)]
    set: SetFlags,
}

#[derive(clap::Args)]
struct LedgerFlags {
    #[command(flatten)]
    database: SyncedDatabase,
    #[command(flatten)]
    range: RangeFlags,
    /// Where the rows go: `-` for JSON Lines on standard output, or a path or s3://bucket/key that
    /// ends in .jsonl or .csv (each also with .gz), .parquet or .xlsx, which is replaced.
    #[arg(short, long, value_name = "DEST", default_value = "-")]
    out: String,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    match args.what {
        What::Stripe { resource, flags } => {
            from_provider(Dataset::Stripe(parse_resource(&resource)?), flags, context).await
        }
        What::Paypal(flags) => from_provider(Dataset::PayPal, flags, context).await,
        What::Ledger(flags) => from_ledger(flags, context).await,
    }
}

async fn from_provider(
    dataset: Dataset,
    flags: ProviderFlags,
    context: &Context,
) -> Result<(), Error> {
    let range = flags.range.resolve()?;
    let (export, clients) = (Export::new(dataset, range.clone())?, flags.set.clients()?);
    let (namespace, variables) = (flags.namespace.resolve(), Variables::from_process());
    match Destination::parse(&flags.out, &namespace, &variables)? {
        Destination::Stream(out) => {
            let job = Job::export(&export, &clients, out)?;
            (context.terminal).say(format_args!("Exporting {} {range}", job.name()));
            context.drive(job).await
        }
        Destination::Database(address) => {
            let (provider, resources) = match dataset {
                Dataset::Stripe(resource) => (Provider::Stripe, vec![resource]),
                Dataset::PayPal => (Provider::PayPal, Vec::new()),
            };
            let selection = Selection::of([credentials(provider, &clients).require()?]);
            let options = SyncOptions {
                since: range.since,
                extent: Extent::Fixed { until: range.until },
                resources,
            };
            (context.terminal).say(format_args!("Exporting {provider} {range} into {address}"));
            sync::once(Syncer::new(address, selection, options), context).await
        }
    }
}

async fn from_ledger(flags: LedgerFlags, context: &Context) -> Result<(), Error> {
    let (address, range) = (flags.database.address()?, flags.range.resolve()?);
    (context.terminal).say(format_args!("Exporting the ledger {range}"));
    let (zone, variables) = (range.zone.clone(), Variables::from_process());
    let source = LedgerSource::open(&address, periods(range, By::Month));
    let source = context.stop.unless_requested(source).await??;
    let covered = require_covered(source.coverage());
    // A wrong destination is told first, since syncing more would not mend it.
    let job = Job::copy(Box::new(source), &flags.out, zone, &variables)?;
    covered?;
    context.drive(job).await
}
