//! Decides whether an archive's table, which users may have altered, still holds rows exactly.

use paysluice_schema::{Field, Type};

use crate::{
    Error,
    existing::{ExistingColumn, ExistingTable},
    sql::Dialect,
    table::Table,
};

/// The next step after an error from a table that [may change rows](may_change_rows).
pub(super) const ADVICE: &str = "the table has a trigger, rule, constraint or column type that \
    paysluice did not give it; make that leave paysluice's rows and columns alone, or drop it, and \
    run again";

const HIDES_ROWS: &str = "row security may hide some of the table's rows from this role, which would \
    take the rest for all; give the role a policy `USING (true)` for all commands, or use a role that \
    row security does not apply to";

/// Refuses a table that is sure not to hold the rows exactly.
pub(super) fn check(existing: &ExistingTable, table: &Table) -> Result<(), Error> {
    refuse(&table.name.name, fault(existing, table))
}

/// Refuses to read a table that may hide rows, or whose columns may have rounded their values.
pub(super) fn check_reading(existing: &ExistingTable, table: &Table) -> Result<(), Error> {
    let hiding = existing.hides_rows.then(|| HIDES_ROWS.to_owned());
    refuse(
        &table.name.name,
        hiding.or_else(|| columns_fault(existing, table)),
    )
}

/// Whether only reading the rows back can show that the table has taken them as they were written.
pub(super) fn may_change_rows(existing: &ExistingTable, table: &Table) -> bool {
    let dialect = table.dialect;
    let is_retyped = |field: &Field| {
        let column = existing.column(&field.name, dialect);
        column.is_ok_and(|it| it.declared != dialect.column_type(field.ty))
    };
    existing.has_hooks || table.fields.iter().any(is_retyped)
}

fn refuse(table: &str, fault: Option<String>) -> Result<(), Error> {
    fault.map_or(Ok(()), |fault| {
        Err(Error::mismatch(format!("`{table}`: {fault}")))
    })
}

fn fault(existing: &ExistingTable, table: &Table) -> Option<String> {
    if !existing.is_table {
        return Some("that is no longer a table; rename it, and the next sync makes and fills the table again".into());
    }
    if existing.hides_rows {
        return Some(HIDES_ROWS.into());
    }
    if let Some(fault) = columns_fault(existing, table) {
        return Some(fault);
    }
    // If the table has a trigger, that may fill the column.
    if let Some(column) = existing
        .unfilled_column(table)
        .filter(|_| !existing.has_hooks)
    {
        return Some(format!(
            "the table's column `{}` is NOT NULL, and paysluice has no value for it; give it a \
             default, or allow null",
            column.name
        ));
    }
    if table.upsert && !existing.has_key_of(table) {
        return Some(format!(
            "the table has lost its key, so a row could be stored twice; add a primary key on ({})",
            table.key_list()
        ));
    }
    let key = existing.unique_key_within(|name| table.writes(name))?;
    table.rows_may_repeat.then(|| {
        format!(
            "the table has a unique key on ({}), but distinct records can be equal in every \
             column; drop that key",
            key.join(", ")
        )
    })
}

fn columns_fault(existing: &ExistingTable, table: &Table) -> Option<String> {
    let fault = |field| column_fault(existing, field, table.dialect);
    table.fields.iter().find_map(fault)
}

fn column_fault(existing: &ExistingTable, field: &Field, dialect: Dialect) -> Option<String> {
    let (name, ty) = (&field.name, dialect.column_type(field.ty));
    let fault = match existing.column(name, dialect) {
        Err(_) => format!("the table has no column `{name}`; add it as {ty}"),
        Ok(column) if column.generated => {
            format!("the table's column `{name}` is generated; make it a plain {ty} column")
        }
        Ok(column) if !round_trips(column, field.ty) => format!(
            "the table's column `{name}` is {}, which could round or change the rows' values; \
             make it {ty}",
            column.declared
        ),
        Ok(_) => return None,
    };
    Some(format!("{fault}, and then run `paysluice verify --repair`"))
}

/// An archive also reads and searches its rows, so it takes fewer types than a load does.
fn round_trips(column: &ExistingColumn, ty: Type) -> bool {
    let storage = column.storage.as_str();
    column.holds.contains(&ty)
        && match ty {
            Type::Text => ["text", "varchar", "TEXT", "BLOB"].contains(&storage),
            Type::Int => ["int8", "INTEGER", "NUMERIC", "BLOB"].contains(&storage),
            _ => true,
        }
}
