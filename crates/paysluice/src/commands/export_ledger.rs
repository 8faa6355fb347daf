//! `paysluice export ledger`.

use futures_util::{StreamExt, TryStreamExt};
use paysluice_flow::Error;
use paysluice_job::{FileStyle, Job, Variables};
use paysluice_ledger::By;
use paysluice_mirror::{Address, Books, Inquiry, LedgerSource, PrivacyOptions};
use paysluice_report::{
    BankFormat, BankStatements, require_covered, require_explained, require_sound,
};

use crate::{
    Context,
    flags::{
        CurrencyFlag, FileFlags, PrivacyFlags, RangeFlags, SyncedDatabase, periods,
        without_settings,
    },
    output_file::OutputFile,
    usage::invalid,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: SyncedDatabase,
    #[command(flatten)]
    range: RangeFlags,
    #[command(flatten)]
    currency: CurrencyFlag,
    /// Only the rows that this Stripe payout paid out, in place of a range.
    #[arg(long, value_name = "ID", conflicts_with_all = ["since", "until", "month", "currency"])]
    payout: Option<String>,
    /// Add each row's customer, invoice, order and tax, and its date in --timezone.
    #[arg(long)]
    details: bool,
    /// Where the rows go: `-` for JSON Lines on standard output, or a path or s3://bucket/key, which
    /// is replaced. It ends in .jsonl or .csv (each also with .gz), .parquet or .xlsx; or, for
    /// statements that accounting software imports, in .ofx, .sta (MT940) or .beancount.
    #[arg(short, long, value_name = "DEST", default_value = "-")]
    out: String,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    privacy: PrivacyFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, range) = (args.database.address()?, args.range.resolve()?);
    match &args.payout {
        Some(_) => context.terminal.say("Exporting the rows of one payout"),
        None => context
            .terminal
            .say(format_args!("Exporting the ledger {range}")),
    }
    let export = LedgerExport {
        address,
        style: args.file.resolve(&range.zone),
        inquiry: Inquiry {
            account: args.database.account().map(str::to_owned),
            currency: args.currency.resolve()?,
            periods: periods(range, By::Month),
            lists_payouts: args.payout.is_some(),
        },
        privacy: args.privacy.resolve(&without_settings()?)?,
        has_details: args.details,
        out: args.out,
        context,
    };
    match (BankFormat::for_file_name(&export.out), args.payout) {
        (None, None) => export.range().await,
        (None, Some(id)) => export.payout(id.trim()).await,
        (Some(format), None) => export.statements(format).await,
        (Some(_), Some(_)) => Err(invalid(
            "a statement has all the rows of a range, so it cannot take --payout; write those to a .csv or .xlsx file",
        )),
    }
}

struct LedgerExport<'a> {
    address: Address,
    inquiry: Inquiry,
    privacy: PrivacyOptions,
    has_details: bool,
    style: FileStyle,
    out: String,
    context: &'a Context,
}

impl LedgerExport<'_> {
    async fn range(self) -> Result<(), Error> {
        let Inquiry {
            account,
            currency,
            periods,
            ..
        } = self.inquiry.clone();
        let rows = match currency {
            // Only the sums tell whether the ledger has that currency at all.
            Some(_) => self.books().await?.rows(),
            None => {
                self.context
                    .attend(LedgerSource::open_of(
                        &self.address,
                        account.as_deref(),
                        periods,
                    ))
                    .await?
            }
        };
        let covered = require_covered(rows.coverage());
        // A wrong destination is told first, since syncing more would not mend it.
        let job = self.job(rows).await?;
        covered?;
        self.context.drive(job).await
    }

    async fn payout(self, id: &str) -> Result<(), Error> {
        let books = self.books().await?;
        let mut payouts = books.statement().payouts.iter();
        // The message must not quote the id, which may be a key that was pasted by mistake.
        let payout = payouts.find(|it| it.id.as_deref() == Some(id)).ok_or_else(|| {
            Error::failed("the ledger has no payout with that id; `paysluice report DB --by payout` lists them")
        })?;
        let job = self
            .job(self.context.attend(books.rows_of(payout)).await?)
            .await?;
        require_explained(payout)?;
        self.context.drive(job).await
    }

    async fn statements(mut self, format: BankFormat) -> Result<(), Error> {
        if self.style.decimal_comma || !self.style.columns.is_empty() {
            return Err(invalid(
                "a statement's layout is fixed, so it takes neither --columns nor --decimal-comma",
            ));
        }
        self.has_details = true;
        let (file, books) = (OutputFile::new("--out", &self.out)?, self.books().await?);
        let mut statement = books.statement().clone();
        // A statement is how a change to a closed month gets into the user's books.
        statement.closed_months.clear();
        statement.payouts.clear();
        require_sound(&statement)?;
        let rows = self.prepared(books.rows()).await?;
        let text = BankStatements::new(format, &statement, move |book| {
            rows.bank_lines(book).err_into().boxed()
        })?;
        let staged = file
            .stage_rows(&text, &format.file_format(), self.context)
            .await?;
        self.context
            .summary
            .add_written(&[("ledger".to_owned(), statement.rows())].into());
        staged.publish(self.context).await
    }

    async fn books(&self) -> Result<Books, Error> {
        self.context
            .attend(Books::open(&self.address, self.inquiry.clone()))
            .await
    }

    async fn prepared(&self, mut rows: LedgerSource) -> Result<LedgerSource, Error> {
        if self.has_details {
            rows = self
                .context
                .attend(rows.with_details(self.style.zone.clone()))
                .await?;
        }
        self.context.attend(rows.scrubbed(&self.privacy)).await
    }

    async fn job(&self, rows: LedgerSource) -> Result<Job, Error> {
        let rows = Box::new(self.prepared(rows).await?);
        Ok(Job::copy(
            rows,
            &self.out,
            &self.style,
            &Variables::from_process(),
        )?)
    }
}
