//! Three ways to send rows: COPY, one statement that takes arrays, and the user's query row by row.

use std::pin::pin;

use bytes::{BufMut, Bytes};
use futures_util::{SinkExt, TryStreamExt, future::try_join_all};
use paysluice_schema::{Batch, Column, Field};
use tokio_postgres::{
    Client,
    types::{Kind, Type},
};

use super::{
    encode::{Encoder, Parameter, wire_type},
    error::redacted,
};
use crate::{
    Error,
    connection::Written,
    existing::{ExistingColumn, ExistingTable},
    sql::{Query, list, quote},
    table::Table,
};

/// Binary COPY starts with a signature, flags and an extension; the last two are empty here.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// The server works on one message while we encode the next.
const COPY_MESSAGE_BYTES: usize = 64 << 10;
/// This many rows of a query are sent before the first answer is awaited.
const PIPELINE_ROWS: usize = 500;

/// How a column's values get into the table's column.
struct Conversion {
    wire: Type,
    /// Whether the table's column reads the wire type's bytes as they are.
    is_direct: bool,
    /// A cast, where assignment does not convert by itself.
    cast: String,
}

impl Conversion {
    fn new(field: &Field, column: &ExistingColumn) -> Self {
        let storage = column.storage.as_str();
        let wire = match (wire_type(field.ty), storage) {
            (_, "jsonb") => Type::JSONB,
            (_, "json") => Type::JSON,
            (_, "timestamp") => Type::TIMESTAMP,
            (own, _) => own,
        };
        let is_text = wire == Type::TEXT;
        let is_direct =
            wire.name() == storage || is_text && ["varchar", "bpchar"].contains(&storage);
        let cast = if is_text && !is_direct {
            format!("::{}", column.declared)
        } else {
            String::new()
        };
        Self {
            wire,
            is_direct,
            cast,
        }
    }
}

/// Whether COPY may be used. The client library prepares it under a name, so one that is dropped
/// midway would stay on a session that a pooler gives to others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Copying {
    Allowed,
    Avoided,
}

pub(super) async fn insert(
    client: &Client,
    table: &Table,
    existing: &ExistingTable,
    batches: &[Batch],
    copying: Copying,
) -> Result<Written, Error> {
    let mut insertion = Insertion::new(table, existing, batches)?;
    // COPY neither converts nor upserts, passes over rules and refuses row-level security.
    let is_direct = insertion
        .conversions
        .iter()
        .all(|conversion| conversion.is_direct);
    let can_copy = copying == Copying::Allowed && existing.is_plain && !table.upsert && is_direct;
    let rows = if can_copy {
        insertion.by_copy(client).await
    } else {
        insertion.by_arrays(client).await
    };
    Ok(Written {
        rows: rows.map_err(redacted)?,
        lossy: insertion.encoder.lossy,
    })
}

/// The condition that a row of `t` has the id `incoming.row_id`, which `Dialect::row_id` gave.
pub(super) const HAS_ROW_ID: &str = "t.ctid = split_part(incoming.row_id, ' ', 2)::tid \
    AND t.tableoid = split_part(incoming.row_id, ' ', 1)::oid";

/// Gives the rows with these ids the values of `batches`, in order.
pub(super) async fn update(
    client: &Client,
    table: &Table,
    existing: &ExistingTable,
    row_ids: &Column,
    batches: &[Batch],
) -> Result<Written, Error> {
    let mut insertion = Insertion::new(table, existing, batches)?;
    let mut arrays = insertion.arrays();
    arrays.push(Encoder::default().array(0, &[row_ids], &Type::TEXT));
    let assign = |(at, field): (usize, &Field)| {
        format!("{} = incoming.{}", quote(&field.name), insertion.value(at))
    };
    let (marks, aliases) = insertion.marks_and_aliases();
    let sql = format!(
        "UPDATE {} AS t SET {} FROM unnest({marks}, ${}::text[]) AS incoming ({aliases}, row_id) \
         WHERE {HAS_ROW_ID}",
        table.name.quoted(),
        list(table.fields.iter().enumerate().map(assign)),
        arrays.len()
    );
    Ok(Written {
        rows: execute(client, &sql, arrays).await.map_err(redacted)?,
        lossy: insertion.encoder.lossy,
    })
}

/// Runs a statement in one round trip, leaves nothing prepared, and gives the rows that it
/// affected.
async fn execute(
    client: &Client,
    sql: &str,
    parameters: Vec<(Parameter, Type)>,
) -> Result<u64, tokio_postgres::Error> {
    let mut rows = pin!(client.query_typed_raw(sql, parameters).await?);
    while rows.try_next().await?.is_some() {}
    Ok(rows.rows_affected().unwrap_or(0))
}

struct Insertion<'a> {
    table: &'a Table,
    /// One for each of the table's fields.
    conversions: Vec<Conversion>,
    batches: &'a [Batch],
    encoder: Encoder,
}

impl<'a> Insertion<'a> {
    fn new(
        table: &'a Table,
        existing: &ExistingTable,
        batches: &'a [Batch],
    ) -> Result<Self, Error> {
        let mut conversions = Vec::new();
        for field in table.fields.iter() {
            let column = existing.column(&field.name, table.dialect)?;
            conversions.push(Conversion::new(field, column));
        }
        Ok(Self {
            table,
            conversions,
            batches,
            encoder: Encoder::default(),
        })
    }

    async fn by_copy(&mut self, client: &Client) -> Result<u64, tokio_postgres::Error> {
        let (name, columns) = (self.table.name.quoted(), self.table.column_list());
        let sql = format!("COPY {name} ({columns}) FROM STDIN (FORMAT binary)");
        let mut sink = pin!(client.copy_in(&sql).await?);
        let mut message = COPY_HEADER.to_vec();
        for batch in self.batches {
            for row in 0..batch.len() {
                // A table has at most 1600 columns.
                message.put_i16(self.conversions.len() as i16);
                for (at, (value, conversion)) in batch.row(row).zip(&self.conversions).enumerate() {
                    self.encoder.cell(&mut message, at, value, &conversion.wire);
                }
                if message.len() >= COPY_MESSAGE_BYTES {
                    sink.send(Bytes::copy_from_slice(&message)).await?;
                    message.clear();
                }
            }
        }
        message.put_i16(-1);
        sink.send(message.into()).await?;
        sink.finish().await
    }

    async fn by_arrays(&mut self, client: &Client) -> Result<u64, tokio_postgres::Error> {
        let arrays = self.arrays();
        execute(client, &self.array_statement(), arrays).await
    }

    /// Encodes each column as one array.
    fn arrays(&mut self) -> Vec<(Parameter, Type)> {
        let mut arrays = Vec::new();
        for (at, conversion) in self.conversions.iter().enumerate() {
            let parts = self.batches.iter().map(|batch| &*batch.columns()[at]);
            arrays.push(
                self.encoder
                    .array(at, &Vec::from_iter(parts), &conversion.wire),
            );
        }
        arrays
    }

    /// The arguments of `unnest`, and the names of the columns that it gives.
    fn marks_and_aliases(&self) -> (String, String) {
        let mark = |(number, conversion): (usize, &Conversion)| {
            format!("${number}::{}[]", conversion.wire.name())
        };
        let aliases = (0..self.conversions.len()).map(|at| format!("c{at}"));
        (list((1..).zip(&self.conversions).map(mark)), list(aliases))
    }

    fn value(&self, at: usize) -> String {
        format!("c{at}{}", self.conversions[at].cast)
    }

    fn array_statement(&self) -> String {
        let Self {
            table, conversions, ..
        } = self;
        let (name, columns) = (table.name.quoted(), table.column_list());
        let value = |at| self.value(at);
        let values = list((0..conversions.len()).map(value));
        let (arrays, aliases) = self.marks_and_aliases();
        // One statement may not update a row twice, so only the last row of each key goes in.
        let (distinct, order) = if table.upsert {
            let key = list(table.key.iter().copied().map(value));
            let order = format!("ORDER BY {key}, arrival DESC");
            (format!("DISTINCT ON ({key})"), order)
        } else {
            Default::default()
        };
        format!(
            "INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE SELECT {distinct} {values} \
             FROM unnest({arrays}) WITH ORDINALITY AS incoming ({aliases}, arrival) {order} {}",
            table.conflict_clause()
        )
    }
}

pub(super) async fn run_query(
    client: &Client,
    query: &Query,
    batches: &[Batch],
) -> Result<Written, Error> {
    let declared: Vec<_> = query
        .parameters
        .iter()
        .map(|(_, field)| match wire_type(field.ty) {
            Type::TEXT => Type::UNKNOWN,
            other => other,
        })
        .collect();
    let statement = client.prepare_typed(&query.sql, &declared).await?;
    let types: Vec<_> = statement
        .params()
        .iter()
        .map(|ty| match ty.kind() {
            Kind::Domain(base) => base,
            _ => ty,
        })
        .collect();
    let mut encoder = Encoder::default();
    let rows: Vec<_> = batches
        .iter()
        .flat_map(|batch| (0..batch.len()).map(move |row| (batch, row)))
        .collect();
    let mut stored = 0;
    for pipeline in rows.chunks(PIPELINE_ROWS) {
        let mut calls = Vec::new();
        for &(batch, row) in pipeline {
            let parameters: Vec<_> = query
                .parameters
                .iter()
                .zip(&types)
                .map(|(&(at, _), ty)| encoder.parameter(at, batch.columns()[at].get(row), ty))
                .collect();
            calls.push(client.execute_raw(&statement, parameters));
        }
        let counts = try_join_all(calls).await.map_err(redacted)?;
        stored += counts.iter().sum::<u64>();
    }
    Ok(Written {
        rows: stored,
        lossy: encoder.lossy,
    })
}
