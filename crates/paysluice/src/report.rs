//! `paysluice report`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use paysluice_flow::{Error, ErrorKind};
use paysluice_ledger::{By, Coverage, Periods, Statement};
use paysluice_mirror::Address;
use paysluice_report::{Format, describe_coverage};

use crate::{
    Context,
    database::DatabaseFlags,
    output::print,
    range::{Range, RangeFlags},
    text_file::TextFile,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    range: RangeFlags,
    /// The length of a period.
    #[arg(long, default_value = "month", value_parser = one_of(By::ALL, By::name))]
    by: By,
    /// [default: the one that FILE ends in, else table]
    #[arg(long, value_parser = one_of(Format::ALL, Format::name))]
    format: Option<Format>,
    /// `-` for standard output, or a path or s3://bucket/key, which is replaced.
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    out: String,
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let named = move |word: String| {
        all.into_iter()
            .find(|&own| name(own) == word)
            .ok_or("unknown")
    };
    PossibleValuesParser::new(all.map(name)).try_map(named)
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let address = args.database.address(&args.db)?;
    let range = args.range.resolve(Timestamp::now())?;
    let ends_in = |format: &Format| {
        args.out
            .to_ascii_lowercase()
            .ends_with(&format!(".{}", format.name()))
    };
    let format = args
        .format
        .or(Format::ALL.into_iter().find(ends_in))
        .unwrap_or(Format::Table);
    let file = (args.out != "-")
        .then(|| TextFile::new("--out", &args.out))
        .transpose()?;

    context
        .terminal
        .say(format_args!("Summing {address} {range}"));
    let statement = read(&address, periods(range, args.by), context).await?;
    let text = format.render(&statement).map_err(Error::failed)?;
    match file {
        Some(file) => file.replace(&text, context).await?,
        None => print(&text)?,
    }
    require_no_difference(&statement)?;
    require_covered(&statement.coverage)
}

pub(crate) fn periods(Range { since, until, zone }: Range, by: By) -> Periods {
    Periods {
        by,
        zone,
        since,
        until,
    }
}

pub(crate) async fn read(
    address: &Address,
    periods: Periods,
    context: &Context,
) -> Result<Statement, Error> {
    let statement = paysluice_mirror::statement(address, periods);
    Ok(context.stop.unless_requested(statement).await??)
}

pub(crate) fn require_no_difference(statement: &Statement) -> Result<(), Error> {
    let checks = statement.books.iter().map(|book| book.check);
    let differing: Vec<_> = checks
        .filter(|check| check.differs())
        .map(|check| check.to_string())
        .collect();
    if differing.is_empty() {
        return Ok(());
    }
    Err(Error::failed(format!(
        "{}; `paysluice verify --repair` reads the rows again",
        differing.join("; ")
    )))
}

pub(crate) fn require_covered(coverage: &[Coverage]) -> Result<(), Error> {
    let short: Vec<_> = coverage
        .iter()
        .filter(|own| own.falls_short)
        .map(describe_coverage)
        .collect();
    if short.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the database does not cover the whole range. {} Sync again, with an earlier --since if \
         need be, or choose another range",
        short.join(" ")
    );
    Err(Error::new(ErrorKind::TryLater, message))
}
