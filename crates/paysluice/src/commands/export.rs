//! `paysluice export`.

use paysluice_flow::Error;
use paysluice_job::{Connected, Dataset, Destination, Export, Job, Variables, parse_resource};
use paysluice_mirror::{Extent, Provider, Selection, SyncOptions, Syncer};

use crate::{
    Context,
    advice::advised,
    commands::{export_ledger, sync},
    examples,
    flags::{
        AddAccountFlag, ConnectedFlag, FileFlags, NamespaceFlags, PrivacyFlags, RangeFlags,
        SetFlags, credentials,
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
    /// Export the ledger's rows from a synced database, as a table or as statements for accounting software.
    #[command(after_help = examples::EXPORT_LEDGER)]
    Ledger(export_ledger::Args),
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
    file: FileFlags,
    #[command(flatten)]
    privacy: PrivacyFlags,
    #[command(flatten)]
    namespace: NamespaceFlags,
    #[command(flatten)]
    admission: AddAccountFlag,
    #[command(flatten)]
    set: SetFlags,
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
        What::Ledger(flags) => export_ledger::run(flags, context).await,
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
    let privacy = flags.privacy.resolve(&clients)?;
    let style = flags.file.resolve(&range.zone);
    match Destination::parse(&flags.out, &namespace, &variables)? {
        Destination::Stream(_) if flags.admission.add_account => Err(invalid(
            "--add-account is for a database; a file is replaced whole",
        )),
        Destination::Stream(out) => {
            let export = export.with_connected(connected).styled(style);
            let export = export.scrubbed_by(privacy.scrubber().map_err(advised)?);
            let job = Job::export(&export, &clients, out)?;
            context
                .terminal
                .say(format_args!("Exporting {} {range}", job.name()));
            context.drive(job).await
        }
        Destination::Database(_) if style.decimal_comma => {
            Err(invalid("--decimal-comma is for a CSV file"))
        }
        Destination::Database(_) if !style.columns.is_empty() => Err(invalid(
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
