//! What a database of format 1 has otherwise.
//!
//! There, a row whose two times are close is in the cell of its update time. Read again by today's
//! rule, one of its two cells would double it and the other lose it, so it is moved before any read.

use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use paysluice_paypal::Cell;
use paysluice_schema::Value;
use paysluice_store::{Archive, Change, Filter, Select, State};

use super::{
    CELL, ID, INITIATED, LEDGER_ID, TRANSACTIONS,
    clock::{Clock, cell_of, last_cell_of},
    position::{Position, SWEPT_DAY},
    table,
};
use crate::{Coverage, Error, Standing, ledger, run::Run, select::cells, standing::remembered};

const UPDATED: &str = "transaction_updated_date";
const SINCE: &str = "paypal_transactions.since";
const PENDING_READ: &str = "paypal_transactions.pending_read";

/// A row in a cell other than that of its initiation time.
pub(super) struct Misplaced {
    pub(super) id: Option<String>,
    cell: Timestamp,
    initiated: Timestamp,
}

/// Does nothing to any other database. It needs no request.
pub(super) async fn upgrade(run: &Run, clock: &Clock) -> Result<(), Error> {
    let state = run.archive.state().await?;
    if !is_format_1(&state)? {
        return Ok(());
    }
    ledger::fill_paypal_rows(run).await?;
    let mut position = Position::of(&state, clock)?;
    if let Some(since) = remembered(&state, SINCE, |text| text.parse().ok())? {
        position.reach_back(Some(since));
    }
    // A row that began in the last seconds of a range now belongs to it.
    let mut due: Coverage = position.read.ranges().iter().map(last_cell_of).collect();
    let mut changes = Vec::new();
    for row in misplaced(&run.archive, clock).await? {
        // Only a read tells its position in the new cell.
        due.add(cell_of(row.cell));
        due.add(cell_of(row.initiated));
        changes.extend(row.moves());
    }
    position.unsettle(&due);
    changes.extend(position.changes());
    changes.extend([SINCE, PENDING_READ].map(|key| Change::State {
        key: key.into(),
        value: None,
    }));
    run.commit(changes).await
}

/// The rows that [`upgrade`] would move. Those that PayPal no longer serves are never read again.
pub(super) async fn misplaced(archive: &Archive, clock: &Clock) -> Result<Vec<Misplaced>, Error> {
    let mut found = Vec::new();
    if !is_format_1(&archive.state().await?)? {
        return Ok(found);
    }
    let served = Filter::all().since(CELL, clock.served.start);
    let select = Select::new(&table(), served).columns(&[CELL, INITIATED, UPDATED, ID]);
    let mut batches = archive.scan(select);
    while let Some(batch) = batches.try_next().await? {
        found.extend((0..batch.len()).filter_map(|row| Misplaced::of(cells(&batch, row))));
    }
    Ok(found)
}

/// Every later format stores the sweep's day with what it covers.
fn is_format_1(state: &State) -> Result<bool, Error> {
    let covered = Standing::of(TRANSACTIONS, state)?.covered;
    Ok(!covered.ranges().is_empty() && !state.contains_key(SWEPT_DAY))
}

impl Misplaced {
    fn of(row: [Value<'_>; 4]) -> Option<Self> {
        let [
            Value::Timestamp(cell),
            Value::Timestamp(initiated),
            Value::Timestamp(updated),
            id,
        ] = row
        else {
            return None;
        };
        let id = match id {
            Value::Text(id) => Some(id.to_owned()),
            _ => None,
        };
        let right = Cell::of_close_times(initiated, updated)?;
        (right.start() != cell).then_some(Self {
            id,
            cell,
            initiated,
        })
    }

    fn moves(&self) -> [Change; 2] {
        let next_second = self.initiated.checked_add(SignedDuration::from_secs(1));
        let began = self.initiated..next_second.unwrap_or(Timestamp::MAX);
        let id = self.id.as_deref().map_or(Value::Null, Value::Text);
        let right = Value::Timestamp(Cell::of(self.initiated).start());
        let tables = [
            (table(), ID, INITIATED),
            (ledger::table(), LEDGER_ID, "occurred_at"),
        ];
        tables.map(|(table, id_column, time_column)| {
            let in_cell = Filter::all().is(CELL, Value::Timestamp(self.cell));
            let row = in_cell.is(id_column, id).within(time_column, &began);
            Change::set(&table, row, CELL, right)
        })
    }
}
