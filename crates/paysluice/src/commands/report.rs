//! `paysluice report`.

use paysluice_flow::Error;
use paysluice_ledger::By;
use paysluice_mirror::statement_of;
use paysluice_report::{Format, require_sound};

use crate::{
    Context,
    advice::advised,
    flags::{RangeFlags, SyncedDatabase, one_of, periods},
    text_file::TextFile,
    usage::invalid,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: SyncedDatabase,
    #[command(flatten)]
    range: RangeFlags,
    /// The length of the periods that are summed.
    #[arg(long, value_name = "PERIOD", default_value = "month")]
    #[arg(value_parser = one_of(By::ALL, By::name))]
    by: By,
    /// The form of the report. Without it, the suffix of --out decides (.txt, .csv, .json or
    /// .html), and standard output gets a table.
    #[arg(long, value_parser = one_of(Format::ALL, Format::name))]
    format: Option<Format>,
    /// Where the report goes: `-` for standard output, or a path or s3://bucket/key, which is replaced.
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    out: String,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, range) = (args.database.address()?, args.range.resolve()?);
    let file = (args.out != "-").then(|| TextFile::new("--out", &args.out));
    let file = file.transpose()?;
    let format = args.format.or(Format::for_file_name(&args.out));
    let format = format.ok_or_else(|| {
        invalid(
            "--out must end in .txt, .csv, .json or .html, unless --format is given; \
             for Excel or Parquet, `paysluice export ledger` writes the ledger's rows",
        )
    })?;

    context
        .terminal
        .say(format_args!("Summing {address} {range}"));
    let statement = statement_of(&address, args.database.account(), periods(range, args.by));
    let statement = context
        .stop
        .unless_requested(statement)
        .await?
        .map_err(advised)?;
    let text = format.render(&statement).map_err(Error::failed)?;
    match file {
        Some(file) => file.replace(&text, context).await?,
        None => context.print(text).await?,
    }
    require_sound(&statement)
}
