//! Which details the writes since some stamp may have outdated.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use paysluice_schema::{Batch, Value};
use paysluice_store::{Filter, Select};

use super::{Lookup, SourceTable, table};
use crate::{
    Destination, Error,
    books::{LEDGER, rows},
    provider::layout,
    select::{texts, times},
};

/// With more changed records than this, all of an account's details are worked out again.
const MOST_FOLLOWED: usize = 50_000;

pub(super) struct Changes<'a> {
    destination: &'a Destination,
    after: Timestamp,
    days: HashMap<String, BTreeSet<Date>>,
}

impl<'a> Changes<'a> {
    pub(super) async fn after(
        destination: &'a Destination,
        after: Timestamp,
    ) -> Result<Self, Error> {
        let days = destination.archive.days_changed_after(after).await?;
        Ok(Self {
            destination,
            after,
            days,
        })
    }

    /// The `occurred_at` of each row that depends on a changed record. `None` if there are too many.
    pub(super) async fn seconds(
        &self,
        lookup: &Lookup,
    ) -> Result<Option<BTreeSet<Timestamp>>, Error> {
        let (archive, provider) = (&self.destination.archive, self.destination.scope.provider);
        let mut sources = layout(provider).detail_finder().sources();
        sources.retain(|source| lookup.has(&source.table));
        sources.push(SourceTable {
            table: rows::table(),
            links: &[("occurred_at", "occurred_at")],
        });
        let (mut seconds, mut followed) = (BTreeSet::new(), 0);
        for source in sources {
            let columns = Vec::from_iter(source.links.iter().map(|(own, _)| *own));
            for filter in self.changed_rows(&source) {
                let select = Select::new(&source.table, filter).columns(&columns);
                let changed = archive.select(select.limit(MOST_FOLLOWED + 1)).await?;
                followed += changed.iter().map(Batch::len).sum::<usize>();
                if followed > MOST_FOLLOWED {
                    return Ok(None);
                }
                for &(own, dependent) in source.links {
                    let values = changed.iter().map(|batch| rows::columns(batch, [own]));
                    let values = values.collect::<Result<Vec<_>, _>>()?;
                    seconds.extend(times(&values));
                    let ids = texts(&values).collect();
                    seconds.extend(self.seconds_with(dependent, ids).await?);
                }
            }
        }
        Ok(Some(seconds))
    }

    /// Filters that find the table's changed rows by its index of times.
    fn changed_rows(&self, source: &SourceTable) -> Vec<Filter> {
        let name = source.table.name();
        let time = source.table.day_column().unwrap_or_default();
        let changed = Filter::all().stamped_after("_synced_at", self.after);
        let mut filters = Vec::new();
        for times in self.changed_times(name) {
            // A row with no time counts under the first day of 1970.
            if times.contains(&Timestamp::UNIX_EPOCH) {
                filters.push(changed.clone().is(time, Value::Null));
            }
            filters.push(changed.clone().within(time, &times));
        }
        filters
    }

    async fn seconds_with(&self, column: &str, ids: Vec<&str>) -> Result<Vec<Timestamp>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let dependent = Select::new(&table(), Filter::all().one_of_texts(column, ids));
        let archive = &self.destination.archive;
        Ok(times(&archive.select(dependent.columns(&["occurred_at"])).await?).collect())
    }

    /// Whether rows have been removed from the ledger. It compares counts, so call it only once the
    /// details have all of the ledger's new rows.
    pub(super) async fn has_removals(&self) -> Result<bool, Error> {
        let archive = &self.destination.archive;
        for times in self.changed_times(LEDGER) {
            let own =
                rows::of_provider(self.destination.scope.provider).within("occurred_at", &times);
            if archive.count_in(&rows::table(), own.clone()).await?
                != archive.count_in(&table(), own).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The table's changed days, with those that follow each other as one range.
    fn changed_times(&self, table: &str) -> Vec<Range<Timestamp>> {
        let days = self.days.get(table).into_iter().flatten();
        let mut runs = Vec::<Range<Timestamp>>::new();
        for start in days.filter_map(|&day| Offset::UTC.to_timestamp(day.into()).ok()) {
            let end = start.checked_add(SignedDuration::from_hours(24));
            let end = end.unwrap_or(Timestamp::MAX);
            match runs.last_mut() {
                Some(run) if run.end == start => run.end = end,
                _ => runs.push(start..end),
            }
        }
        runs
    }
}
