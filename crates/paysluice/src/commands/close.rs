//! `paysluice close`.

use jiff::tz::TimeZone;
use paysluice_flow::Error;
use paysluice_job::{TimeRange, parse_zone};
use paysluice_ledger::{By, ClosedMonth, Periods, Statement};
use paysluice_mirror::{Address, Books, Closer};
use paysluice_report::{Format, require_sound};

use crate::{
    Context,
    flags::{SyncedDatabase, periods},
    output_file::{OutputFile, Staged, is_workbook},
    usage::invalid,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: SyncedDatabase,
    /// The month to close, such as 2026-03, or `last`.
    #[arg(long)]
    month: String,
    /// The time zone in which the month starts and ends, such as Europe/Berlin. Without it: that of
    /// the month's earlier close, else that of the last close, else UTC.
    #[arg(
        long,
        env = "PAYSLUICE_TIMEZONE",
        value_name = "ZONE",
        allow_hyphen_values = true
    )]
    timezone: Option<String>,
    /// Accept what has changed since the month was closed, and close it anew. The earlier close is kept.
    #[arg(long)]
    again: bool,
    /// Also write the month's workbook, with its rows, to this path or s3://bucket/key. It ends in .xlsx.
    #[arg(short, long, value_name = "FILE")]
    out: Option<String>,
}

/// What is to be closed.
pub(crate) struct Request<'a> {
    pub(crate) account: Option<&'a str>,
    pub(crate) month: &'a str,
    pub(crate) zone: Option<TimeZone>,
    pub(crate) again: bool,
    pub(crate) workbook: Option<OutputFile>,
    /// Whether the month's report goes to standard output.
    pub(crate) prints_report: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    if args.out.as_deref().is_some_and(|out| !is_workbook(out)) {
        return Err(invalid(
            "--out must end in .xlsx; `paysluice report` and `paysluice export ledger` write the other formats",
        ));
    }
    // A mistyped month is told before the database is opened.
    TimeRange::month(&args.month, TimeZone::UTC)?;
    let request = Request {
        account: args.database.account(),
        month: &args.month,
        zone: args.timezone.as_deref().map(parse_zone).transpose()?,
        again: args.again,
        workbook: args
            .out
            .as_deref()
            .map(|out| OutputFile::new("--out", out))
            .transpose()?,
        prints_report: true,
    };
    close(&args.database.address()?, request, context).await
}

pub(crate) async fn close(
    address: &Address,
    request: Request<'_>,
    context: &Context,
) -> Result<(), Error> {
    let closer = context.attend(Closer::open(address)).await?;
    let periods = request.periods(&closer)?;
    let month = format!(
        "{} in {}",
        periods.label(periods.range().start),
        periods.zone_name()
    );
    context.terminal.say(format_args!("Closing {month}"));
    let mut books = context
        .attend(closer.read(request.account, periods))
        .await?;

    let has_changed = books
        .statement()
        .closed_months
        .iter()
        .any(ClosedMonth::has_changed);
    let is_new = request.again || !has_changed && !closer.has_closed(&books);
    let as_found = books.statement().clone();
    if is_new {
        closer.mark_closed(&mut books);
    }
    if let Err(error) = require_sound(books.statement()) {
        request.print(&as_found, context).await?;
        return Err(Error::new(
            error.kind(),
            format!("nothing was stored: {error}"),
        ));
    }

    // The workbook is made first, so that a month is never closed without it.
    let report = books.statement().clone();
    let workbook = request.stage_workbook(&books, context).await?;
    let stored = match is_new {
        true => context.attend(closer.store(books)).await,
        false => Ok(()),
    };
    match (workbook, &stored) {
        (Some(workbook), Ok(())) => workbook.publish(context).await?,
        (Some(workbook), Err(_)) => workbook.discard().await,
        (None, _) => {}
    }
    stored?;
    request.print(&report, context).await?;
    match is_new {
        true => context.terminal.say(format_args!("Closed {month}")),
        false => context.terminal.say(format_args!(
            "{month} is closed already, and has not changed"
        )),
    }
    Ok(())
}

impl Request<'_> {
    fn periods(&self, closer: &Closer) -> Result<Periods, Error> {
        let in_zone = |month, zone| TimeRange::month(month, zone).map(|it| periods(it, By::Month));
        if let Some(zone) = &self.zone {
            return Ok(in_zone(self.month, zone.clone())?);
        }
        let usual = in_zone(self.month, closer.zone_of(None).unwrap_or(TimeZone::UTC))?;
        let month = usual.label(usual.range().start);
        match closer.zone_of(Some(&month)) {
            Some(zone) => Ok(in_zone(&month, zone)?),
            None => Ok(usual),
        }
    }

    async fn print(&self, statement: &Statement, context: &Context) -> Result<(), Error> {
        if self.prints_report {
            context
                .print(Format::Table.render(statement).map_err(Error::failed)?)
                .await?;
        }
        Ok(())
    }

    async fn stage_workbook(
        &self,
        books: &Books,
        context: &Context,
    ) -> Result<Option<Staged>, Error> {
        let Some(file) = &self.workbook else {
            return Ok(None);
        };
        let statement = books.statement();
        let rows = context
            .attend(books.rows().with_details(statement.periods.zone.clone()))
            .await?;
        file.stage_workbook(statement, Some(&rows), context)
            .await
            .map(Some)
    }
}
