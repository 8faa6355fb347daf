//! The ledger of format 1, which lacks PayPal's order and ending balances, and some categories.

use std::collections::{BTreeMap, HashMap, VecDeque};

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, future, stream::BoxStream};
use jiff::Timestamp;
use paysluice_ledger::{Category, Entry, Movement, Parser, Provider};
use paysluice_paypal::Transaction;
use paysluice_schema::{Batch, Column, Decimal, Field, Schema, Type, Value};
use paysluice_store::{Archive, Batches, Change, Filter, Select, TableDef, UpgradeStep};

use crate::{
    Error,
    accounts::Scope,
    books::{self, BALANCES, LEDGER, rows},
    paypal::TRANSACTIONS,
    records::with_columns,
    select::{all_cells, cells, instant, owned_text, texts, times},
};

/// How many of PayPal's cells are in memory at a time.
const CELLS_PER_STEP: usize = 24;

/// The steps that bring one provider's rows and balances up to date.
pub(super) async fn steps(archive: &Archive, scope: &Scope) -> Result<Vec<UpgradeStep>, Error> {
    let (account, mut changes) = (scope.id().map_or(Value::Null, Value::Text), Vec::new());
    for table in books::tables() {
        if [LEDGER, BALANCES].contains(&table.name()) && archive.has_table(table.name()).await? {
            let own = rows::of_provider(scope.provider);
            changes.push(Change::set(&table, own, "account", account));
        }
    }
    let mut steps = vec![UpgradeStep::changing(changes)];
    if archive.has_table(LEDGER).await? {
        match scope.provider {
            Provider::Stripe => steps.push(UpgradeStep::changing(stripe_changes(archive).await?)),
            Provider::PayPal => steps.extend(paypal_steps(archive).await?),
        }
    }
    Ok(steps)
}

/// Rows of the ledger, with the categories that an upgrade would give them. They must have the
/// columns `provider`, `category`, `code` and `gross`.
pub(crate) fn recategorized(
    archive: &Archive,
    rows: Batches,
) -> BoxStream<'static, Result<Batch, Error>> {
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
        Ok(rows
            .err_into()
            .and_then(move |batch| future::ready(renew(batch))))
    };
    start.try_flatten_stream().boxed()
}

/// As [`recategorized`], for few enough rows to hold.
pub(crate) async fn select_ledger(archive: &Archive, select: Select) -> Result<Vec<Batch>, Error> {
    recategorized(archive, archive.stream(select))
        .try_collect()
        .await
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
    with_columns(batch, [("category", categories)])
}

/// Gives Stripe's rows their categories. These do not depend on the sign, so one update a code does it.
async fn stripe_changes(archive: &Archive) -> Result<Vec<Change>, Error> {
    let (table, other) = (rows::table(), Value::Text(Category::Other.name()));
    let unknown = || rows::of_provider(Provider::Stripe).is("category", other);
    let codes = Select::new(&table, unknown()).columns(&["code"]).distinct();
    let change = |code| {
        let category = Category::of(Provider::Stripe, Some(code), Decimal::ZERO);
        let own = unknown().is("code", Value::Text(code));
        Change::set(&table, own, "category", Value::Text(category.name()))
    };
    Ok(texts(&archive.select(codes).await?).map(change).collect())
}

/// Gives PayPal's rows their categories, and from the stored records their order and ending balances.
async fn paypal_steps(archive: &Archive) -> Result<Vec<UpgradeStep>, Error> {
    let all = Select::new(&rows::table(), Filter::all().not_null("_cell")).columns(&["_cell"]);
    let all: Vec<_> = times(&archive.select(all.distinct()).await?).collect();
    let has_records = archive.has_table(TRANSACTIONS).await?;
    let step = |some: &[Timestamp]| {
        let filter = rows::in_cells(some);
        let mut reads = vec![Select::new(&rows::table(), filter.clone())];
        reads.extend(has_records.then(|| RecordPlaces::select(filter.clone())));
        UpgradeStep::rewriting(reads, move |read| {
            let records = RecordPlaces::of(read.get(1).map_or(&[], Vec::as_slice));
            let stored = read.first().into_iter().flatten().map(recategorize);
            let rows = stored
                .collect::<Result<Vec<_>, _>>()
                .and_then(|it| records.fill(&it));
            Ok(vec![Change::Replace {
                table: rows::table(),
                filter: filter.clone(),
                rows: rows.map_err(|error| error.to_string())?,
            }])
        })
    };
    Ok(all.chunks(CELLS_PER_STEP).map(step).collect())
}

/// What a row of the ledger shares with its record: the cell, the id and the movement.
type Identity = (Timestamp, Option<String>, Movement);

/// The place in its cell and the ending balance of each of some stored PayPal records.
#[derive(Default)]
struct RecordPlaces(HashMap<Identity, VecDeque<(usize, Option<Decimal>)>>);

impl RecordPlaces {
    fn select(filter: Filter) -> Select {
        let fields = [
            Field::required("_cell", Type::Timestamp),
            Field::required("content", Type::Json),
            Field::required("_position", Type::Int),
        ];
        let table = TableDef::new(TRANSACTIONS, Schema::new(fields));
        Select::new(&table, filter).ascending("_position")
    }

    fn of(stored: &[Batch]) -> Self {
        let (mut records, mut parser) = (Self::default(), Parser::default());
        for (place, cells) in all_cells(stored).enumerate() {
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
        records
    }

    /// Of equal records it prefers one with an ending balance, since the others may have moved no balance.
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
                let id = owned_text(id);
                let movement = rows::movement(&movements, row);
                let found = movement.and_then(|(movement, _)| self.take(&(cell, id, movement)));
                let (place, balance) = found.unwrap_or((usize::MAX, None));
                let of_cell = places.entry(cell).or_default();
                of_cell.push((place, balances.len()));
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
            with_columns(
                batch,
                [("_position", positions), ("_ending_balance", balances)],
            )
        };
        stored.iter().map(filled).collect()
    }
}
