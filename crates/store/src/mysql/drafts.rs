//! New tables, which appear only with the commit although the server commits at any DDL.
//!
//! The rows of a new table go into a temporary table of the same name. That commits nothing, hides
//! any table that it will replace, and lets the user's SQL work. Meanwhile a second connection has
//! made an empty *draft* under a name of ours. The rows are copied there at the end, and one
//! `RENAME TABLE` commits the transaction and puts all drafts in place.

use tokio::time::timeout;
use uuid::Uuid;

use super::wire::{Wire, no_row};
use crate::{
    Error,
    connection::CLOSE_TIMEOUT,
    sql::{Dialect, TableName, list},
    table::Table,
};

const LEFTOVERS: &str = "
    SELECT table_name FROM information_schema.tables
    WHERE table_schema = ? AND locate(?, table_name) = 1";

/// A file's name may have 255 bytes, and the server adds an ending to the table's name.
const MOST_FILE_NAME_BYTES: usize = 240;

struct Draft {
    table: Table,
    name: TableName,
    /// Where the table that it replaces goes at the commit.
    retired: TableName,
    replaces: bool,
}

#[derive(Default)]
pub(super) struct Drafts {
    pending: Vec<Draft>,
    /// The tables that we have made or will make, of which none should outlast the transaction.
    made: Vec<TableName>,
}

impl Drafts {
    /// The name under which the catalog has this table's columns and keys.
    pub(super) fn catalog_name<'a>(&'a self, table: &'a TableName) -> &'a TableName {
        let draft = self.pending.iter().find(|draft| draft.table.name == *table);
        draft.map_or(table, |draft| &draft.name)
    }

    /// Creates the table, in place of one of its name if it `replaces`. Its lock must be held.
    pub(super) async fn create(
        &mut self,
        wire: &mut Wire,
        table: &Table,
        collation: &str,
        replaces: bool,
    ) -> Result<(), Error> {
        check_file_name(&table.name.name)?;
        let prefix = prefix(wire, &table.name).await?;
        let unique = Uuid::new_v4().as_u64_pair().1;
        let own_name = |ending| TableName {
            schema: table.name.schema.clone(),
            name: format!("{prefix}_{unique:016x}_{ending}"),
        };
        let earlier = self
            .pending
            .extract_if(.., |draft| draft.table.name == table.name)
            .last();
        let draft = Draft {
            table: table.clone(),
            name: own_name("new"),
            retired: own_name("old"),
            replaces: earlier.map_or(replaces, |earlier| earlier.replaces),
        };
        self.made
            .extend([draft.name.clone(), draft.retired.clone()]);

        let definition = format!(
            "({}) ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4 COLLATE={collation}",
            table.definition()
        );
        // Renaming now proves the privileges that the commit will need.
        let (new, old) = (quoted(&draft.name), quoted(&draft.retired));
        let sql = format!("CREATE TABLE {old} {definition}; RENAME TABLE {old} TO {new}");
        run_outside(wire, &sql).await?;

        let name = table.quoted_name();
        let sql = format!(
            "DROP TEMPORARY TABLE IF EXISTS {name}; CREATE TEMPORARY TABLE {name} {definition}"
        );
        wire.run(&sql)
            .await
            .map_err(|error| error.during("CREATE TEMPORARY TABLE"))?;
        self.pending.push(draft);
        Ok(())
    }

    /// Moves the rows of each temporary table into its draft.
    pub(super) async fn fill(&self, wire: &mut Wire) -> Result<(), Error> {
        for draft in &self.pending {
            let (temporary, columns) = (draft.table.quoted_name(), draft.table.column_list());
            let sql = format!(
                "INSERT INTO {} ({columns}) SELECT {columns} FROM {temporary};
                 DROP TEMPORARY TABLE {temporary}",
                quoted(&draft.name)
            );
            wire.run(&sql).await?;
        }
        Ok(())
    }

    /// The statement that commits the transaction and puts the drafts in place, if there are any.
    pub(super) fn publishing_statement(&self) -> Option<String> {
        let mut moves = Vec::new();
        for draft in &self.pending {
            let name = draft.table.quoted_name();
            if draft.replaces {
                moves.push(format!("{name} TO {}", quoted(&draft.retired)));
            }
            moves.push(format!("{} TO {name}", quoted(&draft.name)));
        }
        (!moves.is_empty()).then(|| format!("RENAME TABLE {}", list(moves)))
    }

    /// Ends the connection, and drops the drafts that were not published and the tables that were
    /// replaced. Whatever stays is cleared by the table's next load.
    pub(super) async fn close_and_tidy(self, wire: Wire) {
        let settings = wire.settings();
        wire.close().await;
        if self.made.is_empty() {
            return;
        }
        let tidy = async {
            let mut second = Wire::dial(&settings).await?;
            let outcome = second.run(&drop_statement(&self.made)).await;
            second.close().await;
            outcome
        };
        if !matches!(timeout(CLOSE_TIMEOUT, tidy).await, Ok(Ok(()))) {
            tracing::warn!(
                "a table named `_paysluice_…` may be left in {settings}; the next load drops it"
            );
        }
    }
}

/// The server names a file after the table, with up to five bytes for a character. It would find a
/// name too long only when it renames, which is after the commit.
fn check_file_name(table: &str) -> Result<(), Error> {
    let bytes_of = |it: char| {
        if it.is_ascii_alphanumeric() || it == '_' {
            1
        } else {
            5
        }
    };
    if table.chars().map(bytes_of).sum::<usize>() > MOST_FILE_NAME_BYTES {
        return Err(Error::mismatch(
            "the table's name has too many special characters for the server; shorten it",
        ));
    }
    Ok(())
}

/// Drops what killed loads of this table have left. The table's lock must be held.
pub(super) async fn clear_leftovers(wire: &mut Wire, table: &TableName) -> Result<(), Error> {
    let prefix = prefix(wire, table).await?;
    let database = table.schema.as_deref().unwrap_or_default();
    let found = wire.ask(LEFTOVERS, &[database, &prefix]).await?;
    let in_database = |[name]: [String; 1]| TableName {
        schema: table.schema.clone(),
        name,
    };
    let leftovers: Vec<_> = found.into_iter().map(in_database).collect();
    if !leftovers.is_empty()
        && let Err(error) = run_outside(wire, &drop_statement(&leftovers)).await
    {
        tracing::warn!("cannot drop the tables `{prefix}…`, which an earlier load left: {error}");
    }
    Ok(())
}

/// What the names of a table's drafts start with. It is a hash, since a name has 64 characters.
pub(super) async fn prefix(wire: &mut Wire, table: &TableName) -> Result<String, Error> {
    let sql = "SELECT concat('_paysluice_', left(sha2(?, 256), 24))";
    let [prefix] = wire
        .ask(sql, &[&quoted(table)])
        .await?
        .pop()
        .ok_or_else(no_row)?;
    Ok(prefix)
}

/// Runs DDL where it cannot commit the load's transaction.
async fn run_outside(wire: &mut Wire, sql: &str) -> Result<(), Error> {
    let mut second = Wire::dial(&wire.settings()).await?;
    let outcome = second.run(sql).await;
    second.close().await;
    outcome
}

fn drop_statement(tables: &[TableName]) -> String {
    format!("DROP TABLE IF EXISTS {}", list(tables.iter().map(quoted)))
}

fn quoted(table: &TableName) -> String {
    table.quoted_in(Dialect::MySql)
}
