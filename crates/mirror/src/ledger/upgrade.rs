//! The ledger of format 1, which lacks PayPal's order and ending balances, and some categories.

use std::collections::{BTreeMap, HashMap, VecDeque};

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, future, stream::BoxStream};
use jiff::Timestamp;
use paysluice_ledger::{Category, Entry, Movement, Parser, Provider};
use paysluice_paypal::Transaction;
use paysluice_schema::{Batch, Column, Decimal, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};

use super::{readings, rows, source};
use crate::{
    Error,
    run::Run,
    select::{all_cells, cells, has_table, instant, texts, times},
};

/// How many of PayPal's cells are read at a time.
const CELLS: usize = 24;

/// The ledger's tables, and the changes that bring their rows of format 1 up to date.
pub(crate) async fn upgrade(archive: &Archive) -> Result<(Vec<TableDef>, Vec<Change>), Error> {
    let mut changes = Vec::new();
    if has_table(archive, rows::NAME).await? {
        changes.extend(stripe_changes(archive).await?);
        changes.push(paypal_change(archive).await?);
    }
    Ok((vec![rows::table(), readings::table()], changes))
}

/// Streams rows of the ledger, with the categories that an upgrade would give them. `select` must
/// have the columns `provider`, `category`, `code` and `gross`.
pub(crate) fn scan(archive: &Archive, select: Select) -> BoxStream<'static, Result<Batch, Error>> {
    let archive = archive.clone();
    let start = async move {
        let is_old = archive.needs_upgrade().await?;
        let renew = move |batch| {
            if is_old {
                recategorize(&batch)
            } else {
                Ok(batch)
            }
        };
        let batches = archive.scan(select).err_into();
        Ok(batches.and_then(move |batch| future::ready(renew(batch))))
    };
    start.try_flatten_stream().boxed()
}

/// As [`scan`], for few enough rows to hold.
pub(crate) async fn select(archive: &Archive, filter: Filter) -> Result<Vec<Batch>, Error> {
    let select = Select::new(&rows::table(), filter);
    scan(archive, select).try_collect().await
}

/// Gives a category to the rows whose code was unknown.
fn recategorize(batch: &Batch) -> Result<Batch, Error> {
    let known = rows::columns(batch, ["category", "provider", "code", "gross"])?;
    let category = |row| match cells(&known, row) {
        [
            Value::Text(old),
            Value::Text(provider),
            Value::Text(code),
            Value::Decimal(gross),
        ] if old == Category::Other.name() => {
            let new = Provider::named(provider).map(|it| Category::of(it, Some(code), gross));
            Some(new.map_or(old, |new| new.name()).to_owned())
        }
        [Value::Text(old), ..] => Some(old.to_owned()),
        _ => None,
    };
    let categories = Column::Text((0..batch.len()).map(category).collect());
    with_column(batch, "category", categories)
}

fn with_column(batch: &Batch, name: &str, column: Column) -> Result<Batch, Error> {
    let mut columns = batch.columns().to_vec();
    if let Some(position) = batch.schema().position(name) {
        columns[position] = column.into();
    }
    Ok(Batch::new(batch.schema().clone(), columns)?)
}

fn uncategorized(provider: Provider) -> Filter {
    rows::of(provider).is("category", Value::Text(Category::Other.name()))
}

async fn unknown_codes(archive: &Archive, provider: Provider) -> Result<Vec<Batch>, Error> {
    let select = Select::new(&rows::table(), uncategorized(provider));
    Ok(archive.select(select.columns(&["code"]).distinct()).await?)
}

/// Stripe's categories do not depend on the sign.
async fn stripe_changes(archive: &Archive) -> Result<Vec<Change>, Error> {
    let change = |code| {
        let category = Category::of(Provider::Stripe, Some(code), Decimal::ZERO);
        let own = uncategorized(Provider::Stripe).is("code", Value::Text(code));
        let category = Value::Text(category.name());
        Change::set(&rows::table(), own, "category", category)
    };
    let codes = unknown_codes(archive, Provider::Stripe).await?;
    Ok(texts(&codes).map(change).collect())
}

/// PayPal's categories depend on the sign, so the cells that hold such a code are replaced.
async fn paypal_change(archive: &Archive) -> Result<Change, Error> {
    let codes = unknown_codes(archive, Provider::PayPal).await?;
    let is_known =
        |code: &&str| Category::of(Provider::PayPal, Some(code), Decimal::ZERO) != Category::Other;
    let known = texts(&codes).filter(is_known);
    let with_known_code = uncategorized(Provider::PayPal).one_of_texts("code", known);
    let filter = in_cells(&cells_of(archive, with_known_code).await?);
    let table = rows::table();
    let stored = archive.select(Select::new(&table, filter.clone())).await?;
    let rows = stored.iter().map(recategorize).collect::<Result<_, _>>()?;
    Ok(Change::Replace {
        table,
        filter,
        rows,
    })
}

/// Gives PayPal's rows their order and ending balances, from the stored records. The ledger can be
/// read without them, so this commits as it goes, which keeps its memory flat.
pub(crate) async fn fill_paypal_rows(run: &Run) -> Result<(), Error> {
    let (archive, table) = (&run.archive, rows::table());
    let unfilled = rows::of(Provider::PayPal).is("_position", Value::Null);
    for some in cells_of(archive, unfilled).await?.chunks(CELLS) {
        let records = Records::read(archive, in_cells(some)).await?;
        let stored = archive.select(Select::new(&table, in_cells(some))).await?;
        let change = Change::Replace {
            table: table.clone(),
            filter: in_cells(some),
            rows: records.fill(&stored)?,
        };
        archive.commit(vec![change]).await?;
    }
    Ok(())
}

async fn cells_of(archive: &Archive, rows: Filter) -> Result<Vec<Timestamp>, Error> {
    let select = Select::new(&rows::table(), rows).columns(&["_cell"]);
    Ok(times(&archive.select(select.distinct()).await?).collect())
}

fn in_cells(cells: &[Timestamp]) -> Filter {
    let cells = cells.iter().copied().map(Some).collect();
    Filter::all().one_of("_cell", Column::Timestamp(cells))
}

/// What a row of the ledger shares with its record: the cell, the id and the movement.
type Identity = (Timestamp, Option<String>, Movement);

/// The place in its cell and the ending balance of each of some stored PayPal records.
#[derive(Default)]
struct Records(HashMap<Identity, VecDeque<(usize, Option<Decimal>)>>);

impl Records {
    async fn read(archive: &Archive, filter: Filter) -> Result<Self, Error> {
        let fields = [
            Field::required("_cell", Type::Timestamp),
            Field::required("content", Type::Json),
            Field::required("_position", Type::Int),
        ];
        let table = TableDef::new(source(Provider::PayPal), Schema::new(fields));
        let select = Select::new(&table, filter).ascending("_position");
        let stored = archive.select(select).await?;
        let (mut records, mut parser) = (Self::default(), Parser::default());
        for (place, cells) in all_cells(&stored).enumerate() {
            // A record that a user has spoilt only leaves its row as it is.
            if let [Value::Timestamp(cell), Value::Json(content)] = cells
                && let Ok(record) = Transaction::parse("", content)
                && let Ok(entries) = Entry::from_paypal(&mut parser, &record, cell)
            {
                for entry in entries {
                    let alike = records.0.entry((cell, entry.source_id, entry.movement));
                    alike.or_default().push_back((place, entry.ending_balance));
                }
            }
        }
        Ok(records)
    }

    /// A record that moved no balance can be the twin of one that did, and has no ending balance.
    fn take(&mut self, identity: &Identity) -> Option<(usize, Option<Decimal>)> {
        let alike = self.0.get_mut(identity)?;
        let moving = alike.iter().position(|(_, balance)| balance.is_some());
        alike.remove(moving.unwrap_or(0))
    }

    /// The rows of whole cells, with their `_position` and `_ending_balance`.
    fn fill(mut self, stored: &[Batch]) -> Result<Vec<Batch>, Error> {
        let (mut places, mut balances) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for batch in stored {
            let movements = rows::columns(batch, rows::MOVEMENT)?;
            let names = rows::columns(batch, ["_cell", "source_id"])?;
            for row in 0..batch.len() {
                let [cell, id] = cells(&names, row);
                let cell = instant(cell).unwrap_or_default();
                let id = match id {
                    Value::Text(id) => Some(id.to_owned()),
                    _ => None,
                };
                let movement = rows::movement(&movements, row);
                let found = movement.and_then(|(movement, _)| self.take(&(cell, id, movement)));
                let (place, balance) = found.unwrap_or((usize::MAX, None));
                places
                    .entry(cell)
                    .or_default()
                    .push((place, balances.len()));
                balances.push(balance);
            }
        }
        let mut positions = vec![None; balances.len()];
        for mut of_cell in places.into_values() {
            of_cell.sort_unstable();
            for (position, (_, row)) in (0..).zip(of_cell) {
                positions[row] = Some(position);
            }
        }

        let (mut positions, mut balances) = (positions.into_iter(), balances.into_iter());
        let filled = |batch: &Batch| {
            let positions = Column::Int(positions.by_ref().take(batch.len()).collect());
            let balances = Column::Decimal(balances.by_ref().take(batch.len()).collect());
            let batch = with_column(batch, "_position", positions)?;
            with_column(&batch, "_ending_balance", balances)
        };
        stored.iter().map(filled).collect()
    }
}
