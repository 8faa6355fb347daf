//! What a reader needs in order to keep a copy of an archive up to date.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::TryStreamExt;
use jiff::{Timestamp, civil::Date};
use paysluice_schema::{Field, Value};

use super::{Archive, Filter, Select, TableDef, stamps, state};
use crate::Error;

/// When the rows of an archive's [stamped](TableDef::stamped) tables last changed.
#[derive(Debug)]
pub struct History {
    /// Tells the archive, and its backups, from all others.
    pub archive_id: String,
    /// Those of the tables that the archive has, by their names without the prefix.
    pub tables: HashMap<String, TableHistory>,
}

/// When one table's rows last changed. A day's rows stay the same for as long as the edition and
/// that day's stamp do.
#[derive(Debug)]
pub struct TableHistory {
    /// Changes when the table, or the record of its days, is dropped and made anew.
    pub edition: String,
    /// The columns that the database has, in its order. A [`Select`] may name any of them.
    pub fields: Vec<Field>,
    /// The latest stamp of each UTC day. Rows with no time count for 1 January 1970.
    pub days: BTreeMap<Date, Timestamp>,
}

impl Archive {
    /// The stamp of the last commit that had one.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn latest_stamp(&self) -> Result<Option<Timestamp>, Error> {
        let state = self.state().await?;
        Ok(state.get(stamps::CLOCK_KEY).and_then(|it| it.parse().ok()))
    }

    /// For each table, the UTC days with rows that were written or deleted after this stamp.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn days_changed_after(
        &self,
        stamp: Timestamp,
    ) -> Result<HashMap<String, BTreeSet<Date>>, Error> {
        let (table, mut changed) = (stamps::changed_days(), HashMap::<_, BTreeSet<_>>::new());
        let later = Filter::all().stamped_after("changed_at", stamp);
        for batch in self.select(Select::new(&table, later)).await? {
            for mut row in (0..batch.len()).map(|row| batch.row(row)) {
                if let (Some(Value::Text(name)), Some(Value::Date(day))) = (row.next(), row.next())
                {
                    changed.entry(name.to_owned()).or_default().insert(day);
                }
            }
        }
        Ok(changed)
    }

    /// The history of these tables. There is none until a writer has brought the archive up to
    /// date.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn history(&self, tables: &[TableDef]) -> Result<Option<History>, Error> {
        let (state, days) = (self.state().await?, stamps::changed_days());
        let made = |table: &TableDef| state.get(&state::owned_key(table.name()));
        let Some((archive_id, days_made)) = state.get(state::ID_KEY).zip(made(&days)) else {
            return Ok(None);
        };
        if self.describe(days.name()).await?.is_none() {
            return Ok(None);
        }
        let mut histories = HashMap::new();
        for table in tables {
            if let Some(table_made) = made(table)
                && self.describe(table.name()).await?.is_some()
            {
                self.notice_dropped(table).await?;
                let history = TableHistory {
                    edition: format!("{table_made} {days_made}"),
                    fields: self.builder().fields_in_order(table),
                    days: BTreeMap::new(),
                };
                histories.insert(table.name().to_owned(), history);
            }
        }
        let mut batches = self.scan(Select::new(&days, Filter::all()));
        while let Some(batch) = batches.try_next().await? {
            for mut row in (0..batch.len()).map(|row| batch.row(row)) {
                if let (
                    Some(Value::Text(name)),
                    Some(Value::Date(day)),
                    Some(Value::Timestamp(stamp)),
                ) = (row.next(), row.next(), row.next())
                    && let Some(history) = histories.get_mut(name)
                {
                    history.days.insert(day, stamp);
                }
            }
        }
        Ok(Some(History {
            archive_id: archive_id.clone(),
            tables: histories,
        }))
    }
}
