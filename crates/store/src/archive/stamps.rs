//! When rows were written, and which days have changed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};

use super::{
    Filter, TableDef, reading::BatchBuilder, session::Transaction, state, statements::SqlBuilder,
    writing::lock_existing,
};
use crate::Error;

pub(super) const SYNCED_AT: &str = "_synced_at";
/// The key of state that holds the latest stamp. Its row is the *clock*, which writers lock.
pub(super) const CLOCK_KEY: &str = "synced_at";

const MICROSECOND: SignedDuration = SignedDuration::from_micros(1);

/// For each table and UTC day, the latest stamp at which a row of that day was written or deleted.
/// Rows with no time count for 1 January 1970.
pub(super) fn changed_days() -> TableDef {
    let schema = Schema::new([
        Field::required("table_name", Type::Text),
        Field::required("day", Type::Date),
        Field::required("changed_at", Type::Timestamp),
    ]);
    TableDef::new("_changed_days", schema).key(&["table_name", "day"])
}

/// What one transaction has done to stamped tables.
#[derive(Default)]
pub(super) struct Stamps {
    time: Option<Timestamp>,
    days: BTreeMap<String, BTreeSet<Date>>,
}

impl Stamps {
    /// The transaction's stamp. Taking it locks the clock until the commit, so no other writer can
    /// commit a later stamp first.
    pub(super) async fn time(
        &mut self,
        transaction: &mut impl Transaction,
        builder: &SqlBuilder,
    ) -> Result<Timestamp, Error> {
        if let Some(time) = self.time {
            return Ok(time);
        }
        let clock = Filter::all().is("key", Value::Text(CLOCK_KEY));
        let (statement, fields) = builder.select_stored(&state::table(), clock, true);
        let mut rows = BatchBuilder::tolerant(fields);
        transaction.read(statement, &mut rows).await?;
        let clock = state::read(rows.take()?.as_slice());
        let latest = clock.get(CLOCK_KEY).and_then(|text| text.parse().ok());
        Ok(*self.time.insert(next_stamp(latest, Timestamp::now())))
    }

    pub(super) fn note_day(&mut self, table: &str, time: Value<'_>) {
        let day_of = |time| Offset::UTC.to_datetime(time).date();
        let day = match time {
            Value::Date(day) => day,
            Value::Timestamp(time) => day_of(time),
            _ => day_of(Timestamp::UNIX_EPOCH),
        };
        match self.days.get_mut(table) {
            Some(days) => _ = days.insert(day),
            None => _ = self.days.insert(table.to_owned(), [day].into()),
        }
    }

    /// Moves the clock, and records the days.
    pub(super) async fn save(
        self,
        transaction: &mut impl Transaction,
        builder: &SqlBuilder,
    ) -> Result<(), Error> {
        let Some(time) = self.time else {
            return Ok(());
        };
        let clock = [CLOCK_KEY.to_owned(), time.to_string()];
        let clock = clock.map(|text| Column::Text(vec![Some(text)]));
        upsert(transaction, builder, &state::table(), clock).await?;
        let (mut tables, mut days) = (Vec::new(), Vec::new());
        for (table, changed) in self.days {
            tables.extend(changed.iter().map(|_| Some(table.clone())));
            days.extend(changed.into_iter().map(Some));
        }
        let times = Column::Timestamp(vec![Some(time); days.len()]);
        let columns = [Column::Text(tables), Column::Date(days), times];
        upsert(transaction, builder, &changed_days(), columns).await
    }
}

async fn upsert<const N: usize>(
    transaction: &mut impl Transaction,
    builder: &SqlBuilder,
    definition: &TableDef,
    columns: [Column; N],
) -> Result<(), Error> {
    let table = builder.table(definition)?;
    let existing = lock_existing(transaction, &table.name).await?;
    let rows = Batch::new(definition.schema().clone(), columns)?;
    transaction.insert(&table, &existing, &[rows]).await
}

/// A stamp after `latest`. SQLite compares times as text, which drops a fraction's final zeros, so
/// the last of a stamp's six decimal places must not be zero.
fn next_stamp(latest: Option<Timestamp>, now: Timestamp) -> Timestamp {
    let later = |time: Timestamp| time.checked_add(MICROSECOND).unwrap_or(time);
    let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
    let stamp = latest.map_or(now, |latest| now.max(later(latest)));
    match stamp.subsec_microsecond() % 10 {
        0 => later(stamp),
        _ => stamp,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_rise_as_times_and_as_text_while_the_clock_stands_or_goes_back() {
        let now: Timestamp = "2026-03-01T00:00:00.9999505Z".parse().unwrap();
        let mut latest = next_stamp(None, now);
        for step in 0..200 {
            let next = next_stamp(Some(latest), now - SignedDuration::from_secs(step % 2));
            assert!(latest < next && latest.to_string() < next.to_string());
            latest = next;
        }
    }
}
