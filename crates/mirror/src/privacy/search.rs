//! Finds the stored rows of erased people.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_json::Parser;
use paysluice_privacy::Scrubber;
use paysluice_schema::Batch;
use paysluice_store::{self as store, Archive, Filter, Select, TableDef};

use super::{
    erasures::{Erasures, Mark},
    guard::{erase_descriptions, lock},
    setting::purge_later,
    stored_records,
};
use crate::{
    Error, Provider,
    books::{self, LEDGER},
    records::{CONTENT, Records, as_rewrite, rewrite, texts_of},
    select::between,
};

const PARENT: &str = "parent_id";

pub(super) struct Search<'a> {
    /// Only its scope is searched, if it has one.
    pub(super) archive: &'a Archive,
    pub(super) erasures: &'a Arc<Mutex<Erasures>>,
    pub(super) providers: &'a [Provider],
    /// Older rows are left out.
    pub(super) since: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Matches {
    /// How many rows of each table still have personal data of theirs.
    pub(super) rows: BTreeMap<String, u64>,
    pub(super) new_marks: Vec<Mark>,
    /// The changes that take that data out.
    pub(super) changes: Vec<store::Change>,
}

impl Matches {
    fn add(&mut self, table: TableDef, count: u64, rewrite: store::Rewrite) {
        if count > 0 {
            self.rows.insert(table.name().to_owned(), count);
            self.changes.push(store::Change::Rewrite { table, rewrite });
        }
    }
}

impl Search<'_> {
    pub(super) async fn run(&self) -> Result<Matches, Error> {
        let tables = stored_records(self.archive, self.providers).await?;
        let (mut found, mut counts) = (Matches::default(), vec![0; tables.len()]);
        // A mark may lead to rows that were searched before it was known, so the search goes round
        // until it has been through all tables with no new one.
        let mut tables_with_no_new_mark = 0;
        for at in (0..tables.len()).cycle() {
            let known = found.new_marks.len();
            counts[at] = self.count(tables[at], &mut found.new_marks).await?;
            tables_with_no_new_mark = if found.new_marks.len() == known {
                tables_with_no_new_mark + 1
            } else {
                0
            };
            if tables_with_no_new_mark == tables.len() {
                break;
            }
        }
        for (records, count) in tables.into_iter().zip(counts) {
            let erasures = self.erasures.clone();
            let rewrite = as_rewrite(move |rows| erase_records(records, rows, &lock(&erasures)));
            found.add(records.table(), count, rewrite);
        }
        let erasures = self.erasures.clone();
        let rewrite = as_rewrite(move |rows| erase_descriptions(rows, &lock(&erasures)));
        found.add(books::table(), self.count_in_ledger().await?, rewrite);
        if !found.changes.is_empty() {
            found.changes.push(purge_later());
        }
        Ok(found)
    }

    async fn count(&self, records: &dyn Records, new_marks: &mut Vec<Mark>) -> Result<u64, Error> {
        let (table, dropping) = (records.table(), Scrubber::dropping_all());
        let mut columns = vec![CONTENT];
        columns.extend(table.schema().position(PARENT).map(|_| PARENT));
        let recent = between(Filter::all(), records.time_column(), self.since, None);
        let mut batches = self
            .archive
            .scan(Select::new(&table, recent).columns(&columns));
        let (mut parser, mut count) = (Parser::default(), 0);
        while let Some(rows) = batches.try_next().await? {
            let (contents, parents) = (texts_of(&rows, CONTENT), texts_of(&rows, PARENT));
            let mut erasures = lock(self.erasures);
            for row in 0..rows.len() {
                if let Some(record) = contents(row).and_then(|it| parser.parse(it.as_bytes()).ok())
                    && erasures.learn_from(record, &records.ties(record, parents(row)), new_marks)
                    && records.scrub(record, &dropping).into_json() != record.json()
                {
                    count += 1;
                }
            }
        }
        Ok(count)
    }

    async fn count_in_ledger(&self) -> Result<u64, Error> {
        if !self.archive.has_table(LEDGER).await? {
            return Ok(0);
        }
        let described = Filter::all().not_null("description");
        let described = between(described, "occurred_at", self.since, None);
        let select = Select::new(&books::table(), described).columns(&["source_id", "description"]);
        let (mut batches, mut count) = (self.archive.scan(select), 0);
        while let Some(rows) = batches.try_next().await? {
            let left = erase_descriptions(&rows, &lock(self.erasures))?;
            let descriptions = texts_of(&left, "description");
            let erased = (0..rows.len()).filter(|&row| descriptions(row).is_none());
            count += erased.count() as u64;
        }
        Ok(count)
    }
}

fn erase_records(records: &dyn Records, rows: &Batch, erasures: &Erasures) -> Result<Batch, Error> {
    let (parents, dropping) = (texts_of(rows, PARENT), Scrubber::dropping_all());
    rewrite(records, rows, |row, record| {
        let ties = records.ties(record?, parents(row));
        erasures.should_erase(record?, &ties).then_some(&dropping)
    })
}
