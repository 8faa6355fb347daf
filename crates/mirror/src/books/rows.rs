//! Ledger entries as the rows of a table, and back.

use jiff::Timestamp;
use paysluice_ledger::{BalanceType, Book, Category, Entry, Movement, Provider};
use paysluice_schema::{Batch, Column, Decimal, DecimalError, Field, Schema, Type, Value};
use paysluice_store::{Filter, Select, TableDef};

use crate::{
    Error, Problem,
    select::{cells, instant},
};

/// The table that every provider writes to.
pub(crate) const LEDGER: &str = "ledger";

/// The columns that [`movement`] reads, in its order.
pub(crate) const MOVEMENT: [&str; 10] = [
    "provider",
    "_balance",
    "currency",
    "occurred_at",
    "_changed_at",
    "category",
    "gross",
    "fee",
    "net",
    "_ending_balance",
];

pub(crate) fn table() -> TableDef {
    let schema = Schema::new([
        Field::required("provider", Type::Text),
        Field::nullable("account", Type::Text),
        Field::nullable("source_id", Type::Text),
        Field::required("occurred_at", Type::Timestamp),
        Field::required("category", Type::Text),
        Field::nullable("code", Type::Text),
        Field::required("currency", Type::Text),
        Field::required("gross", Type::Decimal),
        Field::required("fee", Type::Decimal),
        Field::required("net", Type::Decimal),
        Field::nullable("reference", Type::Text),
        Field::nullable("payout_id", Type::Text),
        Field::nullable("description", Type::Text),
        // Null for the payments balance.
        Field::nullable("_balance", Type::Text),
        Field::nullable("_changed_at", Type::Timestamp),
        // The hour of PayPal's report that the row was read from. Null for Stripe.
        Field::nullable("_cell", Type::Timestamp),
        // PayPal's order within the cell.
        Field::nullable("_position", Type::Int),
        Field::nullable("_ending_balance", Type::Decimal),
    ]);
    TableDef::new(LEDGER, schema.with_repeating_rows())
        .described("One row for each movement of a balance at Stripe or PayPal. Money in is positive, and net is gross plus fee.")
        .added(&["_position", "_ending_balance"])
        .identified_by(&["provider", "source_id", "occurred_at", "code", "currency"])
        .index(&["occurred_at"])
        // Rows with a cell are never looked up by id, and their random ids would slow a backfill.
        .index_without(&["source_id"], "_cell")
        .index(&["_cell"])
        .index(&["_changed_at"])
        .index(&["account", "occurred_at"])
        .scoped_by("account")
        .stamped("occurred_at")
}

/// Selects a provider's rows, in the ledger or in any other table with a `provider` column.
pub(crate) fn of_provider(provider: Provider) -> Filter {
    Filter::all().is("provider", Value::Text(provider.name()))
}

/// Keeps the rows that began before `time` and changed from then on.
pub(crate) fn straddling(rows: Filter, time: Timestamp) -> Filter {
    rows.since("_changed_at", time).before("occurred_at", time)
}

/// The rows that the filter finds, by time, and within a second in PayPal's order.
pub(crate) fn in_order(table: &TableDef, filter: Filter) -> Select {
    let order = [
        "occurred_at",
        "provider",
        "account",
        "_cell",
        "_position",
        "source_id",
    ];
    order
        .into_iter()
        .fold(Select::new(table, filter), Select::ascending)
}

pub(crate) fn in_seconds(rows: Filter, seconds: impl IntoIterator<Item = Timestamp>) -> Filter {
    let seconds = seconds.into_iter().map(Some).collect();
    rows.one_of("occurred_at", Column::Timestamp(seconds))
}

pub(crate) fn damaged() -> Error {
    let message = "a row of the ledger has an unknown provider, account, category or currency, or a net that is \
         not its gross plus its fee";
    Error::failed(message).because(Problem::RowsDiffer)
}

pub(crate) fn in_cells(cells: &[Timestamp]) -> Filter {
    let cells = cells.iter().copied().map(Some).collect();
    Filter::all().one_of("_cell", Column::Timestamp(cells))
}

pub(crate) fn batch<'a>(
    entries: &'a [Entry],
    payout_of: impl Fn(&'a Entry) -> Option<&'a str>,
    cell: Option<Timestamp>,
) -> Result<Batch, Error> {
    let text = |get: &dyn Fn(&'a Entry) -> Option<&'a str>| {
        let owned = |entry| get(entry).map(str::to_owned);
        Column::Text(entries.iter().map(owned).collect())
    };
    let movements = || entries.iter().map(|entry| entry.movement);
    let nets = movements()
        .map(|row| row.net().map(Some))
        .collect::<Result<_, DecimalError>>();
    let positions = (0..).take(entries.len());
    let columns = [
        text(&|entry| Some(entry.movement.book.provider.name())),
        text(&|entry| entry.account.as_deref()),
        text(&|entry| entry.source_id.as_deref()),
        Column::Timestamp(movements().map(|row| Some(row.occurred_at)).collect()),
        text(&|entry| Some(entry.movement.category.name())),
        text(&|entry| entry.code.as_deref()),
        text(&|entry| Some(entry.movement.book.currency.as_str())),
        Column::Decimal(movements().map(|row| Some(row.gross)).collect()),
        Column::Decimal(movements().map(|row| Some(row.fee)).collect()),
        Column::Decimal(nets?),
        text(&|entry| entry.reference.as_deref()),
        text(&payout_of),
        text(&|entry| entry.description.as_deref()),
        text(&|entry| match entry.movement.book.balance {
            BalanceType::Payments => None,
            side => Some(side.name()),
        }),
        Column::Timestamp(movements().map(|row| row.changed_at).collect()),
        Column::Timestamp(vec![cell; entries.len()]),
        Column::Int(positions.map(|it| cell.and(Some(it))).collect()),
        Column::Decimal(entries.iter().map(|entry| entry.ending_balance).collect()),
    ];
    Ok(Batch::new(table().schema().clone(), columns)?)
}

/// Some of a batch's columns, in this order.
pub(crate) fn columns<'a>(
    batch: &Batch,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<Batch, Error> {
    let schema = batch.schema();
    let positions = names.into_iter().filter_map(|name| schema.position(name));
    let (fields, columns): (Vec<_>, Vec<_>) = positions
        .map(|at| (schema.fields()[at].clone(), batch.columns()[at].clone()))
        .unzip();
    Ok(Batch::new(schema.with_fields(fields), columns)?)
}

/// The columns [`MOVEMENT`], and then these.
pub(crate) fn movement_and<'a>(others: &[&'a str]) -> Vec<&'a str> {
    [&MOVEMENT[..], others].concat()
}

/// The cells of one row that follow those of [`MOVEMENT`].
pub(crate) fn after_movement<const N: usize>(batch: &Batch, row: usize) -> [Value<'_>; N] {
    let column = |at| batch.columns().get(MOVEMENT.len() + at);
    std::array::from_fn(|at| column(at).map_or(Value::Null, |column| column.get(row)))
}

/// Reads one row of the columns [`MOVEMENT`], with its ending balance. `None` if no sync can have
/// written it.
pub(crate) fn movement(batch: &Batch, row: usize) -> Option<(Movement, Option<Decimal>)> {
    let [
        Value::Text(provider),
        balance,
        Value::Text(currency),
        Value::Timestamp(occurred_at),
        changed_at,
        Value::Text(category),
        Value::Decimal(gross),
        Value::Decimal(fee),
        Value::Decimal(net),
        ending_balance,
    ] = cells(batch, row)
    else {
        return None;
    };
    let movement = Movement {
        book: Book {
            provider: Provider::named(provider)?,
            balance: match balance {
                Value::Text(name) => BalanceType::named(name)?,
                _ => BalanceType::Payments,
            },
            currency: currency.parse().ok()?,
        },
        occurred_at,
        changed_at: instant(changed_at),
        category: Category::named(category)?,
        gross,
        fee,
    };
    (movement.net() == Ok(net)).then_some((movement, amount(ending_balance)))
}

pub(crate) fn amount(cell: Value<'_>) -> Option<Decimal> {
    match cell {
        Value::Decimal(amount) => Some(amount),
        _ => None,
    }
}
