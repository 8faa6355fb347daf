//! Reads cells, and replaces those that differ together with the position that they reach.

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_paypal::{Cell, Client, Report, Transaction};
use paysluice_schema::{Batch, Column, Field, Type, Value};
use paysluice_store::{Filter, Select, TableDef};

use super::{
    CELL, POSITION, TRANSACTIONS,
    compare::Comparison,
    position::{Clock, Digests, Position, day_of},
    stretch::{Stretch, Stretches},
};
use crate::{Coverage, Error, ledger, run::Run, select::times};

const ID: &str = "transaction_id";
const STATUS: &str = "transaction_status";

fn table() -> TableDef {
    let report = Transaction::schema();
    let own = [(CELL, Type::Timestamp), (POSITION, Type::Int)];
    let own = own.map(|(name, ty)| Field::required(name, ty));
    let schema = report.with_fields(report.fields().iter().cloned().chain(own));
    (TableDef::new(TRANSACTIONS, schema).index(&[CELL]))
        .index(&[ID])
        .index(&[STATUS, CELL])
}

/// Some cells, compared with the database.
pub(super) struct Examined {
    times: Range<Timestamp>,
    /// One for each row of the report, by cell.
    pub(super) traces: BTreeMap<Timestamp, Vec<Trace>>,
    /// The report, and the ledger.
    pub(super) tables: [Comparison; 2],
}

impl Examined {
    /// One side's checksums, over both tables.
    pub(super) fn digests(&self, side: fn(&Comparison) -> &Digests) -> Digests {
        let mut both = Digests::new();
        for (&cell, &digest) in self.tables.iter().flat_map(side) {
            let sum = both.entry(cell).or_default();
            *sum = sum.wrapping_add(digest);
        }
        both
    }
}

/// What a row says of when it changed, and of where an earlier state of it may be.
pub(super) struct Trace {
    pub(super) id: Option<String>,
    reference: Option<String>,
    initiated: Option<Timestamp>,
    pub(super) changed: Option<Timestamp>,
}

impl Trace {
    fn of(row: &Transaction) -> Self {
        Self {
            id: row.id.clone(),
            reference: row.reference_id.clone(),
            initiated: row.initiated,
            changed: row.updated.max(row.initiated),
        }
    }
}

pub(super) struct Reader<'a> {
    run: &'a Run,
    client: &'a Client,
    pub(super) clock: Clock,
    pub(super) position: Position,
    /// What this run has stored.
    pub(super) done: Coverage,
}

impl<'a> Reader<'a> {
    pub(super) async fn open(
        run: &'a Run,
        client: &'a Client,
        report: &Report,
    ) -> Result<Self, Error> {
        run.archive.create(&[table(), ledger::table()]).await?;
        let clock = Clock::new(report.now, report.readable_until);
        Ok(Self {
            position: Position::of(&run.archive.state().await?, &clock)?,
            run,
            client,
            clock,
            done: Coverage::default(),
        })
    }

    /// Reads the cells of these times, oldest first, and stores what `keep` accepts.
    pub(super) async fn read(
        &mut self,
        wanted: &Coverage,
        mut keep: impl FnMut(&Examined, &Position) -> bool,
    ) -> Result<(), Error> {
        for times in self.position.whole_cells(wanted).ranges() {
            let mut stretches = Stretches::new(self.client, times.clone());
            while let Some(stretch) = stretches.next().await? {
                let examined = self.examine(stretch).await?;
                if keep(&examined, &self.position) {
                    self.store(examined).await?;
                }
            }
        }
        Ok(())
    }

    /// The days within these times that hold a pending row.
    pub(super) async fn pending(&self, times: &Range<Timestamp>) -> Result<Coverage, Error> {
        let pending = Filter::all().is(STATUS, Value::Text("P"));
        self.days_with(pending.within(CELL, times)).await
    }

    async fn examine(&self, stretch: Stretch) -> Result<Examined, Error> {
        let (table, times) = (table(), stretch.times);
        let (mut traces, mut report, mut movements) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (cell, rows) in stretch.all {
            traces.insert(cell, rows.iter().map(Trace::of).collect());
            let own = [
                Column::Timestamp(vec![Some(cell); rows.len()]),
                Column::Int((0..).take(rows.len()).map(Some).collect()),
            ];
            let batch = Transaction::batch(rows)?;
            let columns = batch.columns().iter().cloned().chain(own.map(Into::into));
            report.insert(cell, Batch::new(table.schema().clone(), columns)?);
        }
        for (cell, rows) in stretch.balance_affecting {
            movements.insert(cell, ledger::paypal_rows(cell, &rows)?);
        }
        let cells = Filter::all().within(CELL, &(Cell::of(times.start).start()..times.end));
        let (archive, recent) = (&self.run.archive, self.clock.recent_from());
        let tables = [
            Comparison::new(archive, (table, ID), cells.clone(), report, recent).await?,
            Comparison::new(
                archive,
                (ledger::table(), "source_id"),
                cells,
                movements,
                recent,
            )
            .await?,
        ];
        Ok(Examined {
            times,
            traces,
            tables,
        })
    }

    async fn store(&mut self, examined: Examined) -> Result<(), Error> {
        let pointed_to = self.pointed_to(&examined).await?;
        let digests = examined.digests(|table| &table.fresh_digests);
        self.position
            .note_read(&examined.times, digests, &self.clock);
        self.done.add(examined.times);
        self.position.unsettle(&pointed_to.without(&self.done));
        let rows = (examined.tables.into_iter()).filter_map(Comparison::into_change);
        (self
            .run
            .commit(rows.chain(self.position.changes()).collect()))
        .await
    }

    /// A changed row may stay, move or appear twice, so each new one casts doubt on the day when
    /// it began, and on those that hold its id or the one that it refers to.
    async fn pointed_to(&self, examined: &Examined) -> Result<Coverage, Error> {
        let [report, _] = &examined.tables;
        let news = (report.only_fresh.iter())
            .filter_map(|new| examined.traces.get(&new.cell)?.get(new.row))
            .filter(|row| {
                row.changed
                    .is_some_and(|time| self.position.may_be_news(time))
            });
        let news: Vec<_> = news.collect();
        if news.is_empty() {
            return Ok(Coverage::default());
        }
        let ids: Vec<_> = (news
            .iter()
            .flat_map(|row| [&row.id, &row.reference])
            .flatten())
        .collect();
        let mut days = self.days_with(Filter::all().one_of_texts(ID, ids)).await?;
        for began in news.iter().filter_map(|row| row.initiated) {
            days.add(day_of(began));
        }
        Ok(days)
    }

    /// Whole days take fewer requests than scattered cells.
    async fn days_with(&self, filter: Filter) -> Result<Coverage, Error> {
        let select = Select::new(&table(), filter).columns(&[CELL]).distinct();
        Ok(times(&self.run.archive.select(select).await?)
            .map(day_of)
            .collect())
    }
}
