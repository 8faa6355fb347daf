//! `paysluice report`.

use std::path::Path;

use paysluice_flow::Error;
use paysluice_ledger::By;
use paysluice_mirror::{Books, Inquiry};
use paysluice_report::{BankFormat, Format, Layout, require_sound};

use crate::{
    Context,
    flags::{CurrencyFlag, DecimalCommaFlag, RangeFlags, SyncedDatabase, one_of, periods},
    output_file::{OutputFile, is_workbook},
    usage::invalid,
};

const BINARY_ENDINGS: [&str; 6] = ["gz", "ods", "parquet", "pdf", "xls", "zip"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: SyncedDatabase,
    #[command(flatten)]
    range: RangeFlags,
    #[command(flatten)]
    currency: CurrencyFlag,
    /// What each line is about: a period of this length, or a payout.
    #[arg(long, value_name = "LINE", default_value = "month", ignore_case = true)]
    #[arg(value_parser = one_of(Lines::ALL, Lines::name))]
    by: Lines,
    /// The form of the report. Without it, the ending of --out decides (.txt, .csv, .json, .html or
    /// .xlsx), and standard output gets a table.
    #[arg(long, ignore_case = true, value_parser = one_of(Form::ALL, Form::name))]
    format: Option<Form>,
    /// Where the report goes: `-` for standard output, or a path or s3://bucket/key, which is replaced.
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    out: String,
    #[command(flatten)]
    comma: DecimalCommaFlag,
}

#[derive(Clone, Copy, PartialEq)]
enum Lines {
    Periods(By),
    Payouts,
}

impl Lines {
    const ALL: [Self; 5] = [
        Self::Periods(By::Day),
        Self::Periods(By::Month),
        Self::Periods(By::Quarter),
        Self::Periods(By::Year),
        Self::Payouts,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Periods(by) => by.name(),
            Self::Payouts => "payout",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text(Format),
    Workbook,
}

impl Form {
    const ALL: [Self; 5] = [
        Self::Text(Format::Table),
        Self::Text(Format::Csv),
        Self::Text(Format::Json),
        Self::Text(Format::Html),
        Self::Workbook,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Text(format) => format.name(),
            Self::Workbook => "xlsx",
        }
    }
}

impl Args {
    fn form(&self) -> Result<Form, Error> {
        let ending = Path::new(&self.out)
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let by_ending = match is_workbook(&self.out) {
            true => Some(Form::Workbook),
            false => Format::for_file_name(&self.out).map(Form::Text),
        };
        // Any text may stand in a .txt file, and nothing that a report writes in these.
        let is_open = ending.is_empty() || ending == "txt";
        let is_foreign = BINARY_ENDINGS.iter().any(|it| ending == *it)
            || BankFormat::for_file_name(&self.out).is_some();
        match (self.format, by_ending) {
            (None, Some(form)) => Ok(form),
            (Some(form), Some(named)) if form == named => Ok(form),
            (Some(Form::Workbook), _) => {
                Err(invalid("--format xlsx needs an --out that ends in .xlsx"))
            }
            (Some(form), Some(_)) if is_open => Ok(form),
            (Some(form), None) if !is_foreign => Ok(form),
            (Some(form), _) => Err(invalid(format!(
                "--format {} contradicts the ending of --out; leave --format out, or name another file",
                form.name()
            ))),
            (None, None) => Err(invalid(
                "--out must end in .txt, .csv, .json, .html or .xlsx, unless --format is given; \
                 for Parquet or a statement, `paysluice export ledger` writes the ledger's rows",
            )),
        }
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, range) = (args.database.address()?, args.range.resolve()?);
    let file = (args.out != "-").then(|| OutputFile::new("--out", &args.out));
    let (file, form) = (file.transpose()?, args.form()?);
    let layout = Layout {
        by_payout: args.by == Lines::Payouts,
        decimal_comma: args.comma.decimal_comma,
    };
    if layout.decimal_comma && form != Form::Text(Format::Csv) {
        return Err(invalid(
            "--decimal-comma is for CSV; add --format csv, or an --out that ends in .csv",
        ));
    }
    let by = match args.by {
        Lines::Periods(by) => by,
        Lines::Payouts => By::Month,
    };
    context
        .terminal
        .say(format_args!("Summing {address} {range}"));
    let is_bounded = range.since.is_some() && range.until.is_some();
    let inquiry = Inquiry {
        account: args.database.account().map(str::to_owned),
        currency: args.currency.resolve()?,
        periods: periods(range, by),
        // The page of one period lists its payouts too.
        lists_payouts: layout.by_payout
            || form == Form::Workbook
            || form == Form::Text(Format::Html) && is_bounded,
    };
    let statement = context
        .attend(Books::open(&address, inquiry))
        .await?
        .into_statement();
    let render = |format: Format| format.render_as(&statement, layout).map_err(Error::failed);
    match (form, file) {
        (Form::Text(format), Some(file)) => file.replace(&render(format)?, context).await?,
        (Form::Text(format), None) => context.print(render(format)?).await?,
        (Form::Workbook, Some(file)) => {
            file.stage_workbook(&statement, None, context)
                .await?
                .publish(context)
                .await?
        }
        (Form::Workbook, None) => return Err(invalid("a workbook needs --out")),
    }
    require_sound(&statement)
}
