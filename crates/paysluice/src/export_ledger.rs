//! `paysluice export ledger`.

use jiff::Timestamp;
use paysluice_flow::Error;
use paysluice_job::{Job, Variables, is_database};
use paysluice_ledger::By;
use paysluice_mirror::LedgerSource;

use crate::{Context, database::DatabaseFlags, drive::drive, invalid, range::RangeFlags, report};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    range: RangeFlags,
    /// `-` for JSON Lines on standard output, or a path or s3://bucket/key that ends in .jsonl or
    /// .csv (each also with .gz), .parquet or .xlsx.
    #[arg(short, long, value_name = "DEST", default_value = "-")]
    out: String,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let address = args.database.address(&args.db)?;
    let range = args.range.resolve(Timestamp::now())?;
    if is_database(&args.out) {
        return Err(invalid(
            "the ledger is exported to a file; for a second database, run `paysluice sync` into it",
        ));
    }
    context
        .terminal
        .say(format_args!("Exporting the ledger {range}"));
    let zone = range.zone.clone();
    let source = LedgerSource::open(&address, report::periods(range, By::Month));
    let source = context.stop.unless_requested(source).await??;
    let coverage = source.coverage().to_vec();
    let job = Job::copy(
        Box::new(source),
        &args.out,
        zone,
        &Variables::from_process(),
    )
    .map_err(invalid)?;
    report::require_covered(&coverage)?;
    drive(job.into_pipeline(), context).await
}
