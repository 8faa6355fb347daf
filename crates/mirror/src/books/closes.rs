//! Closed months as they are stored. Nothing here is ever changed or removed: closing again adds a close.

mod check;
mod closer;

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_ledger::{
    BalanceType, Balances, Book, BookStatement, Category, ClosedRow, Fingerprint, Movement,
};
use paysluice_schema::{Batch, Column, Decimal, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use serde::{Deserialize, Serialize};

pub(super) use self::check::ClosedMonthCheck;
pub(crate) use self::check::{closed_stamp, warn_of_changes};
pub use self::closer::Closer;
use crate::{
    Error, Provider,
    accounts::Scope,
    select::{all_cells, owned_text, text},
};

const CLOSES: &str = "_closes";
const NUMBER: &str = "close_number";

pub(super) fn tables() -> [TableDef; 2] {
    [closes_table(), rows_table()]
}

/// One row for each close and account. They are committed last, so a close that was cut short has none.
fn closes_table() -> TableDef {
    let fields = [
        Field::required(NUMBER, Type::Int),
        Field::required("month", Type::Text),
        Field::required("timezone", Type::Text),
        Field::required("since", Type::Timestamp),
        Field::required("until", Type::Timestamp),
        Field::required("closed_at", Type::Timestamp),
        Field::required("all_accounts", Type::Bool),
        Field::required("provider", Type::Text),
        Field::nullable("account", Type::Text),
        Field::required("fingerprint", Type::Text),
        Field::required("figures", Type::Json),
        Field::required("version", Type::Text),
    ];
    TableDef::new(CLOSES, Schema::new(fields)).scoped_by("account")
}

fn rows_table() -> TableDef {
    let fields = [
        Field::required(NUMBER, Type::Int),
        Field::required("provider", Type::Text),
        Field::nullable("account", Type::Text),
        Field::nullable("source_id", Type::Text),
        Field::required("occurred_at", Type::Timestamp),
        Field::required("category", Type::Text),
        Field::nullable("code", Type::Text),
        Field::required("currency", Type::Text),
        Field::required("balance", Type::Text),
        Field::required("gross", Type::Decimal),
        Field::required("fee", Type::Decimal),
    ];
    let table = TableDef::new("_closed_rows", Schema::new(fields).with_repeating_rows());
    table.index(&[NUMBER, "occurred_at"]).scoped_by("account")
}

pub(super) struct Close {
    /// It counts from 1 in the order of closing.
    number: i64,
    month: String,
    zone: String,
    times: Range<Timestamp>,
    closed_at: Timestamp,
    /// If it is of all accounts, one that joins later is taken to have had no rows in the month.
    is_of_all_accounts: bool,
    accounts: BTreeMap<Scope, ClosedAccount>,
}

#[derive(Default)]
struct ClosedAccount {
    fingerprint: Fingerprint,
    figures: Vec<Figures>,
}

/// One book's line of the month's report. Amounts are text, so that JSON keeps every digit.
#[derive(Serialize, Deserialize)]
struct Figures {
    currency: String,
    balance: String,
    opening: Option<String>,
    closing: Option<String>,
    gross: BTreeMap<String, String>,
    fees: String,
    in_transit: Option<String>,
    withheld: Option<String>,
    rows: u64,
    reconciliation: String,
}

impl Figures {
    fn of(book: &BookStatement) -> Self {
        let (line, text) = (&book.total, |amount: Decimal| amount.to_string());
        let gross =
            |category: Category| (category.name().to_owned(), text(line.sums.gross(category)));
        Self {
            currency: book.check.book.currency.to_string(),
            balance: book.check.book.balance.name().to_owned(),
            opening: line.opening.map(text),
            closing: line.closing.map(text),
            gross: Category::ALL.map(gross).into(),
            fees: text(line.sums.fees),
            in_transit: line.in_transit.map(text),
            withheld: line.withheld.map(text),
            rows: line.sums.rows,
            reconciliation: book.check.verdict(),
        }
    }

    fn is_of(&self, book: Book) -> bool {
        self.currency == book.currency.as_str() && self.balance == book.balance.name()
    }

    fn balances(&self) -> Option<Balances> {
        Some(Balances {
            opening: self.opening.as_ref()?.parse().ok()?,
            closing: self.closing.as_ref()?.parse().ok()?,
        })
    }
}

/// All closes, oldest first.
pub(super) async fn load(archive: &Archive) -> Result<Vec<Close>, Error> {
    let mut closes = BTreeMap::new();
    if archive.has_table(CLOSES).await? {
        let stored = archive
            .select(Select::new(&closes_table(), Filter::all()))
            .await?;
        for cells in all_cells(&stored) {
            add_stored(&mut closes, cells).ok_or_else(|| damaged(CLOSES))?;
        }
    }
    Ok(closes.into_values().collect())
}

fn add_stored(closes: &mut BTreeMap<i64, Close>, cells: [Value<'_>; 11]) -> Option<()> {
    let [
        Value::Int(number),
        Value::Text(month),
        Value::Text(zone),
        Value::Timestamp(since),
        Value::Timestamp(until),
        Value::Timestamp(closed_at),
        Value::Bool(is_of_all_accounts),
        Value::Text(provider),
        account,
        Value::Text(fingerprint),
        Value::Json(figures),
    ] = cells
    else {
        return None;
    };
    let close = closes.entry(number).or_insert_with(|| Close {
        number,
        month: month.to_owned(),
        zone: zone.to_owned(),
        times: since..until,
        closed_at,
        is_of_all_accounts,
        accounts: BTreeMap::new(),
    });
    let scope = Scope {
        provider: Provider::named(provider)?,
        account: owned_text(account).unwrap_or_default(),
    };
    let closed = ClosedAccount {
        fingerprint: Fingerprint(u128::from_str_radix(fingerprint, 16).ok()?),
        figures: serde_json::from_str(figures).ok()?,
    };
    close.accounts.insert(scope, closed);
    Some(())
}

fn damaged(table: &str) -> Error {
    Error::failed(format!(
        "a row of the table `{table}` is damaged; restore it from a backup"
    ))
}

impl Close {
    fn save(&self) -> Result<Change, Error> {
        let count = self.accounts.len();
        let same_text = |text: &str| Column::Text(vec![Some(text.to_owned()); count]);
        let same_time = |time| Column::Timestamp(vec![Some(time); count]);
        let (scopes, closed) = (|| self.accounts.keys(), || self.accounts.values());
        let providers = scopes().map(|it| Some(it.provider.name().to_owned()));
        let fingerprints = closed().map(|it| Some(format!("{:032x}", it.fingerprint.0)));
        let figures = closed().map(|it| serde_json::to_string(&it.figures).map(Some));
        let columns = [
            Column::Int(vec![Some(self.number); count]),
            same_text(&self.month),
            same_text(&self.zone),
            same_time(self.times.start),
            same_time(self.times.end),
            same_time(self.closed_at),
            Column::Bool(vec![Some(self.is_of_all_accounts); count]),
            Column::Text(providers.collect()),
            Column::Text(scopes().map(|it| it.id().map(str::to_owned)).collect()),
            Column::Text(fingerprints.collect()),
            Column::Json(figures.collect::<Result<_, _>>()?),
            same_text(env!("CARGO_PKG_VERSION")),
        ];
        let table = closes_table();
        let rows = Batch::new(table.schema().clone(), columns)?;
        Ok(Change::Upsert { table, rows })
    }

    fn own_rows(&self) -> Filter {
        Filter::all().is(NUMBER, Value::Int(self.number))
    }
}

/// Reads one row of [`rows_table`].
fn stored_row(cells: [Value<'_>; 11]) -> Option<ClosedRow> {
    let [
        _,
        provider,
        _,
        source_id,
        Value::Timestamp(occurred_at),
        category,
        code,
        currency,
        balance,
        Value::Decimal(gross),
        Value::Decimal(fee),
    ] = cells
    else {
        return None;
    };
    let book = Book {
        provider: Provider::named(text(provider)?)?,
        balance: BalanceType::named(text(balance)?)?,
        currency: text(currency)?.parse().ok()?,
    };
    let category = Category::named(text(category)?)?;
    Some(ClosedRow {
        movement: Movement {
            book,
            occurred_at,
            changed_at: None,
            category,
            gross,
            fee,
        },
        source_id: owned_text(source_id),
        code: owned_text(code),
    })
}
