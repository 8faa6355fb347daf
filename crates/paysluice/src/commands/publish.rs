//! `paysluice publish`.

use paysluice_flow::Error;
use paysluice_lake::{Lake, Location, Progress};
use paysluice_mirror::{Address, tables};
use tokio::time::Instant;

use crate::{
    Context,
    flags::NamespaceFlags,
    progress::{Status, watch},
    summary,
    usage::invalid,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The database that a sync has filled: a path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    namespace: NamespaceFlags,
    /// The folder or s3://bucket/prefix that is to hold a Delta table for each of its tables.
    #[arg(short, long, value_name = "LAKE")]
    out: String,
    /// Write every row anew, as is needed after you have edited the database's rows by hand.
    #[arg(long)]
    rewrite: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, lake) = (args.namespace.address(&args.db)?, lake("--out", &args.out)?);
    let lake = if args.rewrite {
        lake.rewriting_all()
    } else {
        lake
    };
    let started = Instant::now();
    publish(&address, &lake, context).await?;
    context.terminal.tell(summary::complete(started));
    Ok(())
}

/// The lake that `flag` names. No message quotes it, since it may be a URL with a password.
pub(crate) fn lake(flag: &str, text: &str) -> Result<Lake, Error> {
    if text == "-" || paysluice_job::is_database(text) {
        return Err(invalid(format!(
            "{flag} must be a folder or s3://bucket/prefix"
        )));
    }
    match Location::parse(text, |name| std::env::var(name).ok()) {
        Ok(location) => Lake::new(location),
        Err(error) if error.option == "path" => {
            Err(invalid(format!("{flag} {}", error.requirement)))
        }
        Err(error) => Err(invalid(format!("{flag}: {error}"))),
    }
}

/// One publish in view of the user.
pub(crate) async fn publish(
    address: &Address,
    lake: &Lake,
    context: &Context,
) -> Result<(), Error> {
    context
        .terminal
        .say(format_args!("Publishing {address} to {lake}"));
    let (tables, progress) = (tables(), Progress::default());
    let work = lake.publish(address, &tables, &progress);
    let work = watch(work, || Status::of_publish(&progress), &context.terminal);
    let outcome = context.stop.unless_requested(work).await.flatten();

    let published = progress.tables();
    context.summary.add_published(published.values());
    for line in summary::of_publish(&published, outcome.is_ok()) {
        context.terminal.tell(line);
    }
    outcome
}
