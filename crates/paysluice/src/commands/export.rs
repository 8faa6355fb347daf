//! `paysluice export`.

use paysluice_flow::Error;
use paysluice_job::{Connected, Dataset, Destination, Export, Job, Variables, parse_resource};
use paysluice_ledger::By;
use paysluice_mirror::{Extent, LedgerSource, Provider, Selection, SyncOptions, Syncer};
use paysluice_report::require_covered;

use crate::{
    Context,
    advice::advised,
    commands::sync,
    examples,
    flags::{
        AddAccountFlag, ColumnsFlag, ConnectedFlag, NamespaceFlags, PrivacyFlags, RangeFlags,
        SetFlags, SyncedDatabase, credentials, periods, without_settings,
    },
    usage::invalid,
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
        #[command(flatten)]
        connected: ConnectedFlag,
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
    columns: ColumnsFlag,
    #[command(flatten)]
    privacy: PrivacyFlags,
    #[command(flatten)]
    namespace: NamespaceFlags,
    #[command(flatten)]
    admission: AddAccountFlag,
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
    #[command(flatten)]
    columns: ColumnsFlag,
    #[command(flatten)]
    privacy: PrivacyFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    match args.what {
        What::Stripe {
            resource,
            flags,
            connected,
        } => {
            let dataset = Dataset::Stripe(parse_resource(&resource)?);
            from_provider(dataset, connected.resolve()?, flags, context).await
        }
        What::Paypal(flags) => from_provider(Dataset::PayPal, None, flags, context).await,
        What::Ledger(flags) => from_ledger(flags, context).await,
    }
}

async fn from_provider(
    dataset: Dataset,
    connected: Option<Connected>,
    flags: ProviderFlags,
    context: &Context,
) -> Result<(), Error> {
    let range = flags.range.resolve()?;
    let (export, clients) = (Export::new(dataset, range.clone())?, flags.set.clients()?);
    let (namespace, variables) = (flags.namespace.resolve(), Variables::from_process());
    let (privacy, columns) = (flags.privacy.resolve(&clients)?, flags.columns.columns);
    match Destination::parse(&flags.out, &namespace, &variables)? {
        Destination::Stream(_) if flags.admission.add_account => Err(invalid(
            "--add-account is for a database; a file is replaced whole",
        )),
        Destination::Stream(out) => {
            let export = export.with_connected(connected).with_columns(columns);
            let export = export.scrubbed_by(privacy.scrubber().map_err(advised)?);
            let job = Job::export(&export, &clients, out)?;
            context
                .terminal
                .say(format_args!("Exporting {} {range}", job.name()));
            context.drive(job).await
        }
        Destination::Database(_) if !columns.is_empty() => Err(invalid(
            "--columns is for a file; a database has all columns, of which a view can pick some",
        )),
        Destination::Database(address) => {
            let (provider, resources) = match dataset {
                Dataset::Stripe(resource) => (Provider::Stripe, vec![resource]),
                Dataset::PayPal => (Provider::PayPal, Vec::new()),
            };
            if connected.is_some() {
                clients.check_connected()?;
            }
            context.check_privacy(&privacy, &address).await?;
            let selection = Selection::of([credentials(provider, &clients).require()?]);
            let options = SyncOptions {
                since: range.since,
                extent: Extent::Fixed { until: range.until },
                resources,
                connected,
                add_account: flags.admission.add_account,
                privacy,
            };
            context
                .terminal
                .say(format_args!("Exporting {provider} {range} into {address}"));
            sync::once(Syncer::new(address, selection, options), None, context).await
        }
    }
}

async fn from_ledger(flags: LedgerFlags, context: &Context) -> Result<(), Error> {
    let (address, range) = (flags.database.address()?, flags.range.resolve()?);
    context
        .terminal
        .say(format_args!("Exporting the ledger {range}"));
    let (zone, variables) = (range.zone.clone(), Variables::from_process());
    let privacy = flags.privacy.resolve(&without_settings()?)?;
    let source = async {
        let (account, periods) = (flags.database.account(), periods(range, By::Month));
        LedgerSource::open_of(&address, account, periods)
            .await?
            .scrubbed(&privacy)
            .await
    };
    let source = context
        .stop
        .unless_requested(source)
        .await?
        .map_err(advised)?;
    let covered = require_covered(source.coverage());
    // A wrong destination is told first, since syncing more would not mend it.
    let job = Job::copy_columns(
        Box::new(source),
        &flags.columns.columns,
        &flags.out,
        zone,
        &variables,
    )?;
    covered?;
    context.drive(job).await
}
