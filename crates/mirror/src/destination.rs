//! One account's part of the database, and the one door through which its changes enter.

use paysluice_schema::{Batch, Value};
use paysluice_store::{self as store, Archive, Filter, TableDef};

use crate::{
    Error, Progress,
    accounts::Scope,
    books::{Booking, details},
    paypal::CellReplacement,
    positions::{self, Position, Positions, SavedPosition},
    privacy::{Guard, PrivacyOptions, Rules},
};

/// What a follower has found out. Those of one commit take effect together or not at all.
pub(crate) enum Change {
    /// These rows are as the provider has them now.
    Current { table: TableDef, rows: Batch },
    /// The provider has deleted what these rows hold. They stay, and are marked.
    Deleted { table: TableDef, filter: Filter },
    /// These are all the rows that the filter is to find.
    Replaced {
        table: TableDef,
        filter: Filter,
        rows: Vec<Batch>,
    },
    /// Some of PayPal's cells have other rows, in its own table or in the ledger.
    Cells(CellReplacement),
    /// Money has moved.
    Booked(Booking),
    /// The follower has come this far.
    Position(SavedPosition),
}

impl Change {
    pub(crate) fn save<P: Position>(table: &str, position: &P) -> Result<Self, Error> {
        SavedPosition::new(table, Some(position)).map(Self::Position)
    }

    pub(crate) fn forget<P: Position>(table: &str) -> Result<Self, Error> {
        SavedPosition::new::<P>(table, None).map(Self::Position)
    }

    pub(crate) fn into_position(self) -> Option<SavedPosition> {
        match self {
            Self::Position(position) => Some(position),
            _ => None,
        }
    }

    fn may_alter_details(&self) -> bool {
        match self {
            Self::Current { rows, .. } if rows.is_empty() => false,
            Self::Current { table, .. }
            | Self::Deleted { table, .. }
            | Self::Replaced { table, .. } => !is_book_keeping(table.name()),
            Self::Booked(Booking::Current(entries)) => !entries.is_empty(),
            Self::Booked(_) | Self::Cells(_) => true,
            Self::Position(_) => false,
        }
    }

    pub(crate) fn remove(table: TableDef, filter: Filter) -> Self {
        let rows = Vec::new();
        Self::Replaced {
            table,
            filter,
            rows,
        }
    }
}

/// What all the accounts of one run share.
pub(crate) struct Run {
    pub(crate) rules: Rules,
    pub(crate) progress: Progress,
}

impl Run {
    pub(crate) async fn start(
        archive: &Archive,
        privacy: &PrivacyOptions,
        progress: &Progress,
    ) -> Result<Self, Error> {
        Ok(Self {
            rules: Rules::load(archive, privacy).await?,
            progress: progress.clone(),
        })
    }
}

pub(crate) struct Destination {
    /// For reading. It sees only this account's rows.
    pub(crate) archive: Archive,
    pub(crate) scope: Scope,
    /// Every record must pass it before it is stored or compared.
    pub(crate) guard: Guard,
    pub(crate) progress: Progress,
    /// Commits take turns by this lock. It holds whether the details are marked as outdated.
    turn: tokio::sync::Mutex<bool>,
}

impl Destination {
    pub(crate) fn new(archive: &Archive, scope: &Scope) -> Self {
        Self {
            archive: archive.scoped(&scope.account),
            scope: scope.clone(),
            guard: Guard::default(),
            progress: Progress::default(),
            turn: Default::default(),
        }
    }

    /// One through which records are read.
    pub(crate) fn for_records(archive: &Archive, scope: &Scope, run: &Run) -> Self {
        Self {
            guard: Guard::new(&run.rules),
            progress: run.progress.clone(),
            ..Self::new(archive, scope)
        }
    }

    pub(crate) async fn positions(&self) -> Result<Positions, Error> {
        Positions::load(&self.archive, &self.scope).await
    }

    /// Makes those of these tables that are missing. One that was dropped starts afresh, so it
    /// tells whether the positions must be read again.
    pub(crate) async fn create(&self, tables: &[TableDef]) -> Result<bool, Error> {
        let reset = |table: &TableDef| Some(positions::forget_table(table.name()));
        Ok(self.archive.ensure(tables, reset).await?)
    }

    pub(crate) async fn commit(&self, changes: Vec<Change>) -> Result<(), Error> {
        // What a booking reads must still be true when it commits.
        let mut are_details_marked = self.turn.lock().await;
        let (mut writes, mut written, mut saved) = (Vec::new(), Vec::new(), Vec::new());
        let marks_details = !*are_details_marked && changes.iter().any(Change::may_alter_details);
        if marks_details {
            saved.push(details::mark_outdated()?);
        }
        for change in changes {
            match change {
                Change::Current { table, rows } => {
                    writes.push(store::Change::Upsert { table, rows })
                }
                Change::Deleted { table, filter } => {
                    writes.push(store::Change::set(
                        &table,
                        filter,
                        "deleted",
                        Value::Bool(true),
                    ));
                }
                Change::Replaced {
                    table,
                    filter,
                    rows,
                } => writes.push(store::Change::Replace {
                    table,
                    filter,
                    rows,
                }),
                Change::Cells(replacement) => {
                    written.push((replacement.table_name().to_owned(), replacement.row_count()));
                    writes.extend(replacement.into_writes());
                }
                Change::Booked(booking) => writes.extend(booking.writes(self).await?),
                Change::Position(position) => saved.push(position),
            }
        }
        written.extend(writes.iter().filter_map(rows_written));
        writes.extend(self.guard.take_marks()?);
        writes.extend(positions::save(&self.scope, saved)?);
        self.archive.commit(writes).await?;
        *are_details_marked |= marks_details;
        for (table, rows) in written {
            self.progress.add_rows(table, rows);
        }
        Ok(())
    }
}

fn rows_written(change: &store::Change) -> Option<(String, usize)> {
    let (table, rows) = match change {
        store::Change::Upsert { table, rows } => (table, rows.len()),
        store::Change::Replace { table, rows, .. } => (table, rows.iter().map(Batch::len).sum()),
        _ => return None,
    };
    (!is_book_keeping(table.name())).then(|| (table.name().to_owned(), rows))
}

pub(crate) fn is_book_keeping(name: &str) -> bool {
    name.starts_with('_')
}
