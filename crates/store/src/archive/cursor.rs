//! Walks through all the rows of a scope inside a transaction, a page at a time.
//!
//! Which rows it will give is settled when it opens, so writing to them never brings one up twice.
//! PostgreSQL has cursors for that. In SQLite, a temporary table holds the row ids.

use paysluice_schema::{Column, Field};

use super::{
    Filter, TableDef,
    session::{Parameter, Statement, Transaction},
    statements::SqlBuilder,
    stored::StoredRows,
};
use crate::{Error, sql::Dialect};

/// The name of the cursor or the temporary table. Neither outlasts the transaction.
const NAME: &str = "_paysluice_cursor";
const PAGE_ROWS: i64 = 1000;

pub(super) struct Cursor {
    dialect: Dialect,
    /// The statement that reads a page.
    fetch: String,
    fields: Vec<Field>,
    pages_read: i64,
}

impl Cursor {
    pub(super) async fn open(
        transaction: &mut impl Transaction,
        builder: &SqlBuilder,
        table: &TableDef,
    ) -> Result<Self, Error> {
        let (opening, fetch, fields) = match builder.dialect {
            Dialect::Postgres | Dialect::MySql => {
                let (mut rows, fields) = builder.select_stored(table, Filter::all(), true);
                rows.sql = format!("DECLARE {NAME} NO SCROLL CURSOR FOR {}", rows.sql);
                (rows, format!("FETCH {PAGE_ROWS} FROM {NAME}"), fields)
            }
            Dialect::Sqlite => {
                let mut row_ids =
                    builder.select_expressions(table, "t._rowid_ AS row_id", Filter::all());
                row_ids.sql = format!("CREATE TEMP TABLE {NAME} AS {} ORDER BY 1", row_ids.sql);
                let unscoped = SqlBuilder {
                    scope: None,
                    ..builder.clone()
                };
                let (rows, fields) = unscoped.select_stored(table, Filter::all(), true);
                let fetch = format!(
                    "{} WHERE t._rowid_ IN (SELECT row_id FROM temp.{NAME} AS c \
                     WHERE c._rowid_ > ?1 ORDER BY c._rowid_ LIMIT {PAGE_ROWS})",
                    rows.sql
                );
                (row_ids, fetch, fields)
            }
        };
        transaction.execute(opening).await?;
        Ok(Self {
            dialect: builder.dialect,
            fetch,
            fields,
            pages_read: 0,
        })
    }

    /// Reads the next page, with its row ids. After the last, it closes the cursor and gives none.
    pub(super) async fn next(
        &mut self,
        transaction: &mut impl Transaction,
    ) -> Result<Option<StoredRows>, Error> {
        let mut fetch = Statement::from(self.fetch.clone());
        if self.dialect == Dialect::Sqlite {
            let rows_read = Column::Int(vec![Some(self.pages_read * PAGE_ROWS)]);
            fetch.parameters.push(Parameter::One(rows_read));
        }
        self.pages_read += 1;
        let page = StoredRows::read(transaction, fetch, self.fields.clone(), true).await?;
        if page.batch.is_some() {
            return Ok(Some(page));
        }
        let closing = match self.dialect {
            Dialect::Postgres | Dialect::MySql => format!("CLOSE {NAME}"),
            Dialect::Sqlite => format!("DROP TABLE temp.{NAME}"),
        };
        transaction.execute(closing.into()).await?;
        Ok(None)
    }
}
