//! Decides whether a table that exists can hold the rows exactly.

use std::{collections::HashMap, sync::OnceLock};

use paysluice_schema::{Field, Type};

use crate::{
    Error,
    sql::{Dialect, Query},
    table::Table,
};

/// Why rows that may repeat take no key.
pub(crate) const REPEATS: &str = "distinct records of this source can be equal in every column \
    (PayPal reuses `transaction_id`), so a key would lose some. To run a job twice safely, delete \
    its range with `custom_sql` or use DROP_DATA";

/// A table as the database's catalog has it.
#[derive(Clone)]
pub(crate) struct ExistingTable {
    pub(crate) columns: Vec<ExistingColumn>,
    /// Where each name stands in `columns`. It is kept because every write looks up all its
    /// columns.
    pub(crate) positions: OnceLock<HashMap<String, usize>>,
    /// The columns of each unique key, less expressions.
    pub(crate) unique_keys: Vec<Vec<String>>,
    /// A table whose rows change when this one's are deleted.
    pub(crate) cascades_to: Option<String>,
    /// Whether it is a table proper, and not a view or the like.
    pub(crate) is_table: bool,
    /// Whether it is known to have no trigger, rule, check, policy or partition.
    pub(crate) is_plain: bool,
    /// Whether it may have a trigger, rule or the like that acts when rows are written.
    pub(crate) has_hooks: bool,
    /// Whether row security may keep some of its rows from this role.
    pub(crate) hides_rows: bool,
}

#[derive(Clone)]
pub(crate) struct ExistingColumn {
    pub(crate) name: String,
    /// The type, as SQL.
    pub(crate) declared: String,
    /// The driver's name for how values are stored.
    pub(crate) storage: String,
    /// The types that it stores exactly or refuses, and never rounds.
    pub(crate) holds: &'static [Type],
    pub(crate) not_null: bool,
    pub(crate) has_default: bool,
    pub(crate) generated: bool,
}

impl ExistingTable {
    pub(crate) fn column(&self, name: &str, dialect: Dialect) -> Result<&ExistingColumn, Error> {
        self.find(name, dialect).ok_or_else(|| {
            Error::mismatch(format!(
                "the table has no column `{name}`; add it, or load into another table"
            ))
        })
    }

    pub(crate) fn has_column(&self, name: &str, dialect: Dialect) -> bool {
        self.find(name, dialect).is_some()
    }

    fn find(&self, name: &str, dialect: Dialect) -> Option<&ExistingColumn> {
        let positions = self.positions.get_or_init(|| {
            let names = self.columns.iter().map(|column| column.name.clone());
            names.zip(0..).collect()
        });
        match positions.get(name) {
            Some(&at) => self.columns.get(at),
            None => self
                .columns
                .iter()
                .find(|it| dialect.same_name(&it.name, name)),
        }
    }

    pub(crate) fn check_is_table(&self) -> Result<(), Error> {
        if !self.is_table {
            return Err(Error::mismatch(
                "that is not a table; name a table, or write the statement in `query`",
            ));
        }
        Ok(())
    }

    pub(crate) fn check_table(&self, table: &Table) -> Result<(), Error> {
        let dialect = table.dialect;
        self.check_is_table()?;
        for field in table.fields.iter() {
            self.column(&field.name, dialect)?.check(field, dialect)?;
        }
        if let Some(column) = self.unfilled_column(table) {
            return Err(Error::mismatch(format!(
                "the table's column `{}` is NOT NULL and the rows have no such column; give it a default",
                column.name
            )));
        }
        if table.upsert && !self.has_key_of(table) {
            return Err(Error::mismatch(format!(
                "the table has no unique key on exactly ({}); add one, or change `primary_keys`",
                table.key_list()
            )));
        }
        if table.rows_may_repeat {
            self.check_repeats_allowed(|name| table.writes(name))?;
        }
        Ok(())
    }

    /// A column that needs a value and gets none.
    pub(crate) fn unfilled_column(&self, table: &Table) -> Option<&ExistingColumn> {
        self.columns.iter().find(|column| {
            column.not_null
                && !column.has_default
                && !column.generated
                && !table.writes(&column.name)
        })
    }

    pub(crate) fn has_key_of(&self, table: &Table) -> bool {
        self.unique_keys.iter().any(|key| table.is_key(key))
    }

    /// A unique key that would refuse a repeated row. One that takes in a column of the table's
    /// own, such as a serial number, does not.
    pub(crate) fn unique_key_within(&self, is_written: impl Fn(&str) -> bool) -> Option<&[String]> {
        let mut keys = self.unique_keys.iter().map(Vec::as_slice);
        keys.find(|key| key.iter().all(|name| is_written(name)))
    }

    /// Checks the columns that the query's marks go straight into. The database judges the rest.
    pub(crate) fn check_query(
        &self,
        query: &Query,
        dialect: Dialect,
        rows_may_repeat: bool,
    ) -> Result<(), Error> {
        let Some(insert) = query.insert.as_ref().filter(|_| self.is_table) else {
            return Ok(());
        };
        let columns: Vec<_> = match &insert.columns {
            Some(names) => names
                .iter()
                .map(|name| self.column(name, dialect))
                .collect::<Result<_, _>>()?,
            None => self
                .columns
                .iter()
                .filter(|column| dialect != Dialect::Sqlite || !column.generated)
                .collect(),
        };
        let mut written = Vec::new();
        for (column, value) in columns.iter().zip(&insert.values) {
            if let Some((_, field)) = value.and_then(|at| query.parameters.get(at)) {
                column.check(field, dialect)?;
                written.push(column.name.as_str());
            }
        }
        if rows_may_repeat {
            self.check_repeats_allowed(|name| written.contains(&name))?;
        }
        Ok(())
    }

    fn check_repeats_allowed(&self, is_written: impl Fn(&str) -> bool) -> Result<(), Error> {
        match self.unique_key_within(is_written) {
            Some(key) => Err(Error::mismatch(format!(
                "the table has a unique key on ({}), which must be dropped: {REPEATS}",
                key.join(", ")
            ))),
            None => Ok(()),
        }
    }

    /// Whether creating the table anew would give the same columns and rules.
    pub(crate) fn is_as_created(&self, table: &Table) -> bool {
        let same_column = |(column, field): (&ExistingColumn, &Field)| {
            column.name == field.name
                && column.declared == table.column_type(field)
                && column.not_null != field.nullable
                && !column.has_default
                && !column.generated
        };
        self.is_plain
            && self.columns.len() == table.fields.len()
            && self
                .columns
                .iter()
                .zip(table.fields.iter())
                .all(same_column)
            && self.unique_keys.len() == usize::from(table.create_key)
            && self.unique_keys.iter().all(|key| table.is_key(key))
    }

    pub(crate) fn check_deletion_does_not_cascade(&self) -> Result<(), Error> {
        match &self.cascades_to {
            Some(other) => Err(Error::mismatch(format!(
                "deleting the table's rows would also change `{other}`, through a foreign key; \
                 if that is wanted, delete them with `custom_sql`"
            ))),
            None => Ok(()),
        }
    }
}

impl ExistingColumn {
    fn check(&self, field: &Field, dialect: Dialect) -> Result<(), Error> {
        let name = &self.name;
        if self.generated {
            return Err(Error::mismatch(format!(
                "the table's column `{name}` is generated, so it cannot take the rows' values; \
                 make it a plain column, or drop it from the rows with a Filter transform"
            )));
        }
        if !self.holds.contains(&field.ty) {
            return Err(Error::mismatch(format!(
                "the table's column `{name}` is {}, which could round or change the rows' values; make it {}",
                self.declared,
                dialect.column_type(field.ty)
            )));
        }
        Ok(())
    }
}
