//! Two ways to send rows: many in one `INSERT`, and the user's query row by row.

use std::mem;

use paysluice_schema::{Batch, Value};
use sqlx::{Arguments, mysql::MySqlArguments};

use super::{error, wire::Wire};
use crate::{
    Error,
    connection::{LossyValues, Written},
    sql::{Dialect, Query, list},
    table::Table,
};

/// The protocol's limit on the marks of a statement.
const MAX_MARKS: usize = u16::MAX as usize;
/// Larger statements are no faster.
const STATEMENT_BYTES: usize = 1 << 20;
/// Room for a number or a time, or for the type and length that go with a text.
const VALUE_BYTES: usize = 48;

/// These warnings change no value: a repeated key that `INSERT IGNORE` skips, a
/// remark on the binary log, and deprecations.
const HARMLESS_WARNINGS: [u16; 4] = [1062, 1592, 1287, 1681];

const CUT: &str = "had a time finer than a microsecond, which MySQL cannot store; it was cut";

pub(super) struct Writer<'a> {
    pub(super) wire: &'a mut Wire,
    /// The server hangs up on a larger statement.
    pub(super) max_packet_bytes: usize,
}

impl Writer<'_> {
    pub(super) async fn insert(
        &mut self,
        table: &Table,
        batches: &[Batch],
    ) -> Result<Written, Error> {
        if batches.is_empty() {
            self.wire.compile(&insert_statement(table, 1)).await?;
        }
        let budget = STATEMENT_BYTES.min(self.max_packet_bytes / 2);
        let mut written = Written::default();
        let (mut values, mut rows, mut bytes) = (MySqlArguments::default(), 0, 0);
        for (batch, row) in each_row(batches) {
            let row_bytes = self.checked_size(batch.row(row))?;
            let is_full = bytes + row_bytes > budget || (rows + 1) * table.fields.len() > MAX_MARKS;
            if is_full && rows > 0 {
                let sql = insert_statement(table, rows);
                written.rows += self.send(&sql, mem::take(&mut values)).await?;
                (rows, bytes) = (0, 0);
            }
            for (position, value) in batch.row(row).enumerate() {
                bind(&mut values, position, value, &mut written.lossy)?;
            }
            rows += 1;
            bytes += row_bytes;
        }
        if rows > 0 {
            written.rows += self.send(&insert_statement(table, rows), values).await?;
        }
        Ok(written)
    }

    pub(super) async fn run_query(
        &mut self,
        query: &Query,
        batches: &[Batch],
    ) -> Result<Written, Error> {
        self.wire.compile(&query.sql).await?;
        let mut written = Written::default();
        for (batch, row) in each_row(batches) {
            let cells: Vec<_> = query
                .parameters
                .iter()
                .map(|&(position, _)| (position, batch.columns()[position].get(row)))
                .collect();
            self.checked_size(cells.iter().map(|&(_, value)| value))?;
            let mut values = MySqlArguments::default();
            for (position, value) in cells {
                bind(&mut values, position, value, &mut written.lossy)?;
            }
            written.rows += self.send(&query.sql, values).await?;
        }
        Ok(written)
    }

    /// Even in strict mode the server only warns when it rounds a number, or under `IGNORE`.
    async fn send(&mut self, sql: &str, values: MySqlArguments) -> Result<u64, Error> {
        let rows = self.wire.write(sql, values).await?;
        for [_, number, message] in self.wire.read("SHOW WARNINGS").await? {
            let number = number.parse().unwrap_or_default();
            if !HARMLESS_WARNINGS.contains(&number) {
                return Err(error::from_warning(number, &message));
            }
        }
        Ok(rows)
    }

    /// At least the bytes that a row takes in a statement, which the server must accept.
    fn checked_size<'v>(&self, row: impl Iterator<Item = Value<'v>>) -> Result<usize, Error> {
        let sizes = row.map(|value| match value {
            Value::Text(text) | Value::Json(text) => VALUE_BYTES + text.len(),
            _ => VALUE_BYTES,
        });
        let (bytes, limit) = (sizes.sum(), self.max_packet_bytes);
        if bytes > limit {
            return Err(Error::failed(format!(
                "a row takes about {bytes} bytes, and the server's max_allowed_packet is {limit}; \
                 raise that"
            )));
        }
        Ok(bytes)
    }
}

fn each_row(batches: &[Batch]) -> Vec<(&Batch, usize)> {
    let rows = |batch| (0..Batch::len(batch)).map(move |row| (batch, row));
    batches.iter().flat_map(rows).collect()
}

fn insert_statement(table: &Table, rows: usize) -> String {
    let row = format!("({})", vec!["?"; table.fields.len()].join(","));
    format!(
        "INSERT INTO {} ({}) VALUES {} {}",
        table.quoted_name(),
        table.column_list(),
        vec![row; rows].join(","),
        upsert_clause(table)
    )
}

/// The server updates whichever row collides, on any unique key and by its collation, so `pi_A`
/// could overwrite `pi_a`. The first assignment fails the statement unless the keys are the same
/// bytes. An expression cannot raise an error, so it overflows the largest integer.
fn upsert_clause(table: &Table) -> String {
    let names: Vec<_> = table
        .fields
        .iter()
        .map(|field| Dialect::MySql.quote(&field.name))
        .collect();
    let Some(first) = names.first().filter(|_| table.upsert) else {
        return String::new();
    };
    let differences: Vec<_> = table
        .key
        .iter()
        .map(|&at| &names[at])
        .map(|key| format!("NOT (CAST({key} AS BINARY) <=> CAST(VALUES({key}) AS BINARY))"))
        .collect();
    let differs = differences.join(" OR ");
    let guard = format!("{first} = IF(~0 + ({differs}) > 0, VALUES({first}), NULL)");
    let others = names
        .iter()
        .skip(1)
        .map(|name| format!("{name} = VALUES({name})"));
    let assignments = list([guard].into_iter().chain(others));
    format!("ON DUPLICATE KEY UPDATE {assignments}")
}

/// Amounts, dates and times travel as text, which the server reads exactly.
fn bind(
    values: &mut MySqlArguments,
    position: usize,
    value: Value<'_>,
    lossy: &mut LossyValues,
) -> Result<(), Error> {
    let outcome = match value {
        Value::Null => values.add(None::<&str>),
        Value::Text(text) | Value::Json(text) => values.add(text),
        Value::Bool(value) => values.add(value),
        Value::Int(value) => values.add(value),
        Value::Float(value) => values.add(value),
        Value::Decimal(value) => values.add(value.to_string()),
        Value::Date(value) => values.add(value.to_string()),
        Value::Timestamp(time) => {
            if time.subsec_nanosecond() % 1000 != 0 {
                *lossy.entry((position, CUT)).or_default() += 1;
            }
            values.add(time.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string())
        }
    };
    outcome.map_err(|_| Error::failed("a value cannot be sent to the server"))
}
