//! Statements for accounting software: one for each account and currency, all in one file.

mod beancount;
mod mt940;
mod ofx;

use std::{fmt, path::Path, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, future, stream, stream::BoxStream};
use jiff::{Timestamp, civil::Date};
use paysluice_flow::{Error, ErrorKind, Event, Events, Source, Traffic};
use paysluice_ledger::{
    BalanceType, BankLine, Basis, BookStatement, Category, Check, Particulars, Periods, Statement,
};
use paysluice_schema::{Batch, Column, Decimal, Field, Schema, Type};
use paysluice_sinks::{FileType, FormatOptions};

use crate::{grid, words};

/// A file format that accounting software imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BankFormat {
    /// Open Financial Exchange 2.1.1.
    Ofx,
    /// SWIFT's customer statement, with the subfields that German banks use.
    Mt940,
    /// A journal with balance assertions.
    Beancount,
}

impl BankFormat {
    /// The one that a file of this name holds: `.ofx`, `.sta`, `.mt940` or `.beancount`.
    pub fn for_file_name(name: &str) -> Option<Self> {
        match Path::new(name).extension()?.to_ascii_lowercase().to_str()? {
            "ofx" => Some(Self::Ofx),
            "sta" | "mt940" => Some(Self::Mt940),
            "beancount" => Some(Self::Beancount),
            _ => None,
        }
    }

    /// How a file sink must write the lines of [`BankStatements`].
    pub fn file_format(self) -> FormatOptions {
        let line_break = if self == Self::Mt940 { "\r\n" } else { "\n" };
        FormatOptions {
            row_delimiter: line_break.to_owned(),
            ..FormatOptions::new(FileType::Text)
        }
    }

    fn syntax(self) -> &'static dyn Syntax {
        match self {
            Self::Ofx => &ofx::Ofx,
            Self::Mt940 => &mt940::Mt940,
            Self::Beancount => &beancount::Beancount,
        }
    }
}

/// The lines of text that a format has for each part of a file.
trait Syntax: Sync {
    fn start_file(&self, _made_at: Timestamp) -> Vec<String> {
        Vec::new()
    }

    fn start(&self, account: &Account) -> Result<Vec<String>, Error>;

    fn entry(&self, account: &Account, line: &BankLine) -> Result<Vec<String>, Error>;

    fn end(&self, account: &Account) -> Result<Vec<String>, Error>;

    fn end_file(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What one statement is about: a balance in one currency, from one day to another.
#[derive(Clone)]
struct Account {
    check: Check,
    periods: Periods,
    first_day: Date,
    last_day: Date,
    opening: Decimal,
    closing: Decimal,
    places: usize,
}

impl Account {
    fn of(book: &BookStatement, periods: &Periods) -> Result<Self, Error> {
        let total = &book.total;
        let Some((opening, closing)) = total.opening.zip(total.closing) else {
            return Err(Error::failed(format!(
                "a statement needs an opening balance, and none is known for {}, which {}",
                book.check.subject(),
                book.check.verdict()
            )));
        };
        if !book.is_anchored {
            let message = format!(
                "a statement needs an opening balance, and that of {} is only a guess so far; sync again \
                 in an hour, or with a --since before the account's first payment",
                book.check.subject()
            );
            return Err(Error::new(ErrorKind::TryLater, message));
        }
        Ok(Self {
            check: book.check.clone(),
            periods: periods.clone(),
            first_day: periods.date(total.times.start),
            last_day: periods.last_date(total.end),
            opening,
            closing,
            places: grid::places(book),
        })
    }

    /// An amount with the book's decimal places, and no commas between thousands.
    fn amount(&self, amount: Decimal) -> String {
        words::money(amount, self.places).replace(',', "")
    }

    /// The currency, for a format that has room for three letters.
    fn iso_currency(&self) -> Result<&str, Error> {
        let code = self.check.book.currency.as_str();
        if code.len() > 3 {
            let message = format!(
                "this format has no place for {code}; write a .beancount file, or pick another currency with --currency"
            );
            return Err(Error::failed(message));
        }
        Ok(code)
    }

    /// The provider's name in capitals, where a format wants a bank's.
    fn bank(&self) -> String {
        self.check.book.provider.name().to_uppercase()
    }

    /// The end of the account's id, in at most `letters` letters and digits.
    fn short_id(&self, letters: usize) -> String {
        let id = self.check.owner.id.as_deref().unwrap_or("account");
        let mut id = id
            .trim_start_matches("acct_")
            .replace(|it: char| !it.is_ascii_alphanumeric(), "");
        id.split_off(id.len().saturating_sub(letters))
    }

    /// What kind of line it is, in a word or two.
    fn kind(&self, line: &BankLine) -> String {
        words::capitalized(match line.category {
            _ if line.is_fee => "fee",
            Category::Tax => grid::tax_name(Some(self.check.book.provider)),
            Category::Payout if line.amount > Decimal::ZERO => "payout returned",
            category => category.name(),
        })
    }

    /// The payer for a payment's line. Any other line names the provider, so that accounting software
    /// does not match it with the payer.
    fn payee(&self, line: &BankLine) -> String {
        let payer = payment_particulars(line).and_then(|it| it.counterparty.as_deref());
        let payer = payer.map(one_line).filter(|name| !name.is_empty());
        payer.unwrap_or_else(|| self.check.book.provider.to_string())
    }

    /// What the line is for, with the numbers first, since formats cut the end off.
    fn purpose(&self, line: &BankLine) -> Vec<String> {
        let own = &line.particulars;
        let payout = own
            .reference
            .as_ref()
            .filter(|_| line.category == Category::Payout);
        let numbers = payment_particulars(line).map(|it| [&it.invoice_number, &it.order_id]);
        let numbers = numbers.into_iter().flatten().flatten();
        let ids = numbers.chain(payout).chain(&own.source_id);
        let mut parts = vec![self.kind(line)];
        parts.extend(ids.chain(description(line)).map(|it| one_line(it)));
        parts.retain(|part| !part.is_empty());
        parts
    }
}

/// The particulars, but only for a line that pays an invoice or takes a payment back. Given those of
/// a fee, a conversion or a released hold, accounting software would take it for a further payment.
fn payment_particulars(line: &BankLine) -> Option<&Particulars> {
    (!line.is_fee && line.category.is_trade()).then_some(&line.particulars)
}

/// A fee's line has none, since its row's description is about the payment.
fn description(line: &BankLine) -> Option<&String> {
    let description = line.particulars.description.as_ref();
    description.filter(|_| !line.is_fee)
}

/// The invoice's number, or else the order's.
fn document_number(line: &BankLine) -> Option<String> {
    let own = payment_particulars(line)?;
    let number = own.invoice_number.as_deref().or(own.order_id.as_deref());
    number.map(one_line).filter(|number| !number.is_empty())
}

/// Text with single spaces in place of line breaks and of whatever else XML cannot hold.
fn one_line(text: &str) -> String {
    let is_gap =
        |it: char| it.is_whitespace() || it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}');
    Vec::from_iter(text.split(is_gap).filter(|word| !word.is_empty())).join(" ")
}

type LinesOf = dyn Fn(&Check) -> BoxStream<'static, Result<Vec<BankLine>, Error>> + Send + Sync;
type Text = BoxStream<'static, Result<Vec<String>, Error>>;

/// The text of a file of statements, as a source with one column of lines.
#[derive(Clone)]
pub struct BankStatements {
    format: BankFormat,
    made_at: Timestamp,
    accounts: Vec<Account>,
    lines_of: Arc<LinesOf>,
    schema: Schema,
}

impl BankStatements {
    /// Makes a statement for each book, except Stripe's side balances, whose amounts are not known.
    /// `lines_of` gives a book's lines, some at a time.
    ///
    /// # Errors
    /// If a book's balance is not known, or the format cannot hold it.
    pub fn new(
        format: BankFormat,
        statement: &Statement,
        lines_of: impl Fn(&Check) -> BoxStream<'static, Result<Vec<BankLine>, Error>>
        + Send
        + Sync
        + 'static,
    ) -> Result<Self, Error> {
        let is_payments = |book: &&BookStatement| book.check.book.balance == BalanceType::Payments;
        let (books, others): (Vec<_>, Vec<_>) = statement.books.iter().partition(is_payments);
        if books.is_empty() {
            let message = "the ledger has no balance in this range, so there is no statement to write; \
                 `paysluice status` shows which times are synced";
            return Err(Error::failed(message));
        }
        let mut accounts = Vec::new();
        for book in &books {
            let account = Account::of(book, &statement.periods)?;
            format.syntax().start(&account)?;
            accounts.push(account);
        }
        let derived = books
            .iter()
            .filter(|it| it.total.basis == Basis::Derived)
            .count();
        if derived > 0 {
            tracing::warn!(
                "in {derived} of {} statements, the opening or the closing is worked out from the provider's \
                 balances of other times; `paysluice report` marks them",
                books.len()
            );
        }
        for book in others.iter().filter(|it| it.total.sums.rows > 0) {
            tracing::warn!(
                "{} gets no statement, since that balance is not known; a CSV export has its rows",
                book.check.subject()
            );
        }
        Ok(Self {
            format,
            made_at: statement.made_at,
            accounts,
            lines_of: Arc::new(lines_of),
            schema: Schema::new([Field::required("line", Type::Text)]),
        })
    }

    /// One account's statement. The stream ends in an error unless the opening and the lines add up
    /// to the closing.
    fn text_of(&self, account: Account) -> Text {
        let (syntax, lines) = (self.format.syntax(), (self.lines_of)(&account.check));
        let start = stream::once(future::ready(syntax.start(&account)));
        let mut balance = account.opening;
        let mut entries = move |lines: Option<Vec<BankLine>>| {
            let Some(lines) = lines else {
                return match balance == account.closing {
                    true => syntax.end(&account),
                    false => Err(Error::failed(format!(
                        "the lines of {} do not lead from its opening to its closing balance; run `paysluice verify`",
                        account.check.subject()
                    ))),
                };
            };
            let mut text = Vec::new();
            for line in &lines {
                balance = balance.checked_add(line.amount).map_err(Error::failed)?;
                text.extend(syntax.entry(&account, line)?);
            }
            Ok(text)
        };
        let with_end = lines.map_ok(Some).chain(stream::once(future::ok(None)));
        start
            .chain(with_end.map(move |lines| entries(lines?)))
            .boxed()
    }
}

impl Source for BankStatements {
    fn name(&self) -> String {
        "statement lines".to_owned()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Events {
        let (own, syntax, schema) = (self.clone(), self.format.syntax(), self.schema.clone());
        let statements =
            stream::iter(self.accounts.clone()).flat_map(move |account| own.text_of(account));
        let event = move |text: Vec<String>| {
            let lines = Column::Text(text.into_iter().map(Some).collect());
            Ok(Event::Batch(Batch::new(schema.clone(), [lines])?))
        };
        stream::once(future::ok(syntax.start_file(self.made_at)))
            .chain(statements)
            .chain(stream::once(future::ok(syntax.end_file())))
            .try_filter(|text| future::ready(!text.is_empty()))
            .and_then(move |text| future::ready(event(text)))
            .boxed()
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}

impl fmt::Debug for BankStatements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BankStatements({:?})", self.format)
    }
}
