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
    select::{all_cells, cells, has_table, instant, texts, times},
};

/// How many of PayPal's cells are read at a time.
const CELLS: usize = 24;

/// The ledger's tables, and the changes that bring their rows of format 1 up to date.
pub(crate) async fn upgrade(archive: &Archive) -> Result<(Vec<TableDef>, Vec<Change>), Error> {
    let mut changes = Vec::new();
    if has_table(archive, rows::NAME).await? {
        changes.extend(stripe_changes(archive).await?);
        changes.extend(paypal_changes(archive).await?);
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

/// Stripe's categories do not depend on the sign.
async fn stripe_changes(archive: &Archive) -> Result<Vec<Change>, Error> {
    let (table, other) = (rows::table(), Value::Text(Category::Other.name()));
    let unknown = || rows::of(Provider::Stripe).is("category", other);
    let codes = Select::new(&table, unknown()).columns(&["code"]).distinct();
    let change = |code| {
        let category = Category::of(Provider::Stripe, Some(code), Decimal::ZERO);
        let own = unknown().is("code", Value::Text(code));
        Change::set(&table, own, "category", Value::Text(category.name()))
    };
    Ok(texts(&archive.select(codes).await?).map(change).collect())
}

async fn paypal_changes(archive: &Archive) -> Result<Vec<Change>, Error> {
    let (table, of_paypal) = (rows::table(), || rows::of(Provider::PayPal));
    let has_records = has_table(archive, &source(Provider::PayPal)).await?;
    let all = Select::new(&table, of_paypal()).columns(&["_cell"]);
    let all: Vec<_> = times(&archive.select(all.distinct()).await?).collect();
    let mut changes = Vec::new();
    for some in all.chunks(CELLS) {
        let some = || Column::Timestamp(some.iter().copied().map(Some).collect());
        let mut records = Records::default();
        if has_records {
            records = Records::read(archive, Filter::all().one_of("_cell", some())).await?;
        }
        let filter = of_paypal().one_of("_cell", some());
        let stored = archive.select(Select::new(&table, filter.clone())).await?;
        let stored = stored.iter().map(recategorize);
        changes.push(Change::Replace {
            table: table.clone(),
            filter,
            rows: records.fill(&stored.collect::<Result<Vec<_>, _>>()?)?,
        });
    }
    Ok(changes)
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
