//! PayPal's position and cells in format 1.
//!
//! Format 1 keeps a row whose two times are close in the cell of its update time, and format 2 in that
//! of its initiation time. Reading those cells again would double or lose it, so the upgrade moves it.

use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use paysluice_paypal::sync::Cell;
use paysluice_schema::Value;
use paysluice_store::{Archive, Change, Filter, Select, State, UpgradeStep};

use super::{json, time, times};
use crate::{
    Coverage, Error,
    books::{self, LEDGER},
    paypal::{
        CELL, ID, INITIATED, LEDGER_ID, TRANSACTIONS,
        clock::{cell_of, day_number, last_cell_of},
        position::{Reads, Settled, Since},
        table,
    },
    positions::{ACCOUNT, Positions, SavedPosition},
    select::{cells, owned_text},
};

const UPDATED: &str = "transaction_updated_date";

pub(super) fn positions(state: &State) -> Result<Vec<SavedPosition>, Error> {
    let key = |name| format!("{TRANSACTIONS}.{name}");
    let last_ready = time(state, &key("last_ready"))?;
    let digests = json(state, &key("digests"))?;
    let reads = time(state, &key("first_ready"))?.map(|first_ready| Reads {
        digests: digests.unwrap_or_default(),
        first_ready,
        last_ready,
        swept_day: day_number(last_ready.unwrap_or(first_ready)),
        ..Reads::default()
    });
    let settled = Settled(times(state, "ledger.paypal_settled")?);
    Ok(vec![
        SavedPosition::new(TRANSACTIONS, reads.as_ref())?,
        SavedPosition::new(ACCOUNT, time(state, &key("since"))?.map(Since).as_ref())?,
        SavedPosition::new(LEDGER, Some(&settled))?,
    ])
}

/// A row in a cell other than that of its initiation time.
struct Misplaced {
    id: Option<String>,
    cell: Timestamp,
    initiated: Timestamp,
}

/// The step that moves the misplaced rows. It adds the position that has their cells read again.
pub(super) async fn move_rows(
    archive: &Archive,
    saved: &mut Vec<SavedPosition>,
) -> Result<Option<UpgradeStep>, Error> {
    let positions: Positions = saved.iter().cloned().collect();
    // A row that began in the last seconds of a range now belongs to it.
    let covered = positions.progress(TRANSACTIONS)?.covered;
    let mut due: Coverage = covered.ranges().iter().map(last_cell_of).collect();
    let (has_ledger, mut changes) = (archive.has_table(LEDGER).await?, Vec::new());
    for row in misplaced(archive).await? {
        // Only a read tells its position in the new cell.
        due.add(cell_of(row.cell));
        due.add(cell_of(row.initiated));
        let [in_report, in_ledger] = row.moves();
        changes.push(in_report);
        changes.extend(has_ledger.then_some(in_ledger));
    }
    let Settled(settled) = positions.or_default(LEDGER)?;
    let settled = Settled(settled.without(&due));
    saved.push(SavedPosition::new(LEDGER, Some(&settled))?);
    Ok((!changes.is_empty()).then(|| UpgradeStep::changing(changes)))
}

/// The ids of the rows that an upgrade would move.
pub(crate) async fn misplaced_ids(archive: &Archive) -> Result<Vec<String>, Error> {
    let rows = misplaced(archive).await?;
    Ok(rows.into_iter().filter_map(|row| row.id).collect())
}

async fn misplaced(archive: &Archive) -> Result<Vec<Misplaced>, Error> {
    let mut found = Vec::new();
    if !archive.needs_upgrade().await? || !archive.has_table(TRANSACTIONS).await? {
        return Ok(found);
    }
    let select = Select::new(&table(), Filter::all()).columns(&[CELL, INITIATED, UPDATED, ID]);
    let mut batches = archive.scan(select);
    while let Some(batch) = batches.try_next().await? {
        found.extend((0..batch.len()).filter_map(|row| Misplaced::of(cells(&batch, row))));
    }
    Ok(found)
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
        let id = owned_text(id);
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
            (books::table(), LEDGER_ID, "occurred_at"),
        ];
        tables.map(|(table, id_column, time_column)| {
            let in_cell = Filter::all().is(CELL, Value::Timestamp(self.cell));
            let row = in_cell.is(id_column, id).within(time_column, &began);
            Change::set(&table, row, CELL, right)
        })
    }
}
