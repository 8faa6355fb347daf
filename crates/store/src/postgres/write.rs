//! Three ways to send rows: COPY, one INSERT from arrays, and the user's query row by row.

use std::pin::pin;

use bytes::{BufMut, Bytes};
use futures_util::{SinkExt, future::try_join_all};
use paysluice_schema::{Batch, Field};
use tokio_postgres::{
    Client,
    types::{Kind, Type},
};

use super::{
    encode::{Encoder, wire_type},
    error::withheld,
};
use crate::{
    Error,
    connection::Written,
    fit::{Existing, ExistingColumn},
    sql::{Query, list},
    table::Table,
};

/// The signature, no flags and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// The server works on one message while we encode the next.
const COPY_MESSAGE_BYTES: usize = 64 << 10;
/// Rows of a query that are sent before the first answer is awaited.
const PIPELINE_ROWS: usize = 500;

/// How a column's values get into the table's column.
struct Route {
    wire: Type,
    /// Whether the table's column reads the wire type's bytes as they are.
    is_direct: bool,
    /// A cast, where assignment does not convert by itself.
    cast: String,
}

impl Route {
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

pub(super) async fn insert(
    client: &Client,
    table: &Table,
    existing: &Existing,
    batches: &[Batch],
) -> Result<Written, Error> {
    let mut routes = Vec::new();
    for field in &table.fields {
        let column = existing.column(&field.name, table.dialect)?;
        routes.push(Route::new(field, column));
    }
    // COPY neither converts nor upserts, passes over rules and refuses row-level security.
    let can_copy = existing.is_plain && !table.upsert && routes.iter().all(|route| route.is_direct);
    let mut insertion = Insertion {
        table,
        routes,
        batches,
        encoder: Encoder::default(),
    };
    let rows = if can_copy {
        insertion.by_copy(client).await
    } else {
        insertion.by_arrays(client).await
    };
    Ok(Written {
        rows: rows.map_err(withheld)?,
        changes: insertion.encoder.changes,
    })
}

struct Insertion<'a> {
    table: &'a Table,
    /// One for each of the table's fields.
    routes: Vec<Route>,
    batches: &'a [Batch],
    encoder: Encoder,
}

impl Insertion<'_> {
    async fn by_copy(&mut self, client: &Client) -> Result<u64, tokio_postgres::Error> {
        let (name, columns) = (self.table.name.quoted(), self.table.column_list());
        let sql = format!("COPY {name} ({columns}) FROM STDIN (FORMAT binary)");
        let mut sink = pin!(client.copy_in(&sql).await?);
        let mut message = COPY_HEADER.to_vec();
        for batch in self.batches {
            for row in 0..batch.len() {
                // A table has at most 1600 columns.
                message.put_i16(self.routes.len() as i16);
                for (at, (value, route)) in batch.row(row).zip(&self.routes).enumerate() {
                    self.encoder.cell(&mut message, at, value, &route.wire);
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
        let mut arrays = Vec::new();
        for (at, route) in self.routes.iter().enumerate() {
            let parts = self.batches.iter().map(|batch| &*batch.columns()[at]);
            arrays.push(self.encoder.array(at, &Vec::from_iter(parts), &route.wire));
        }
        client.execute_raw(&self.array_statement(), arrays).await
    }

    fn array_statement(&self) -> String {
        let Self { table, routes, .. } = self;
        let (name, columns) = (table.name.quoted(), table.column_list());
        let value = |at: usize| format!("c{at}{}", routes[at].cast);
        let values = list((0..routes.len()).map(value));
        let aliases = list((0..routes.len()).map(|at| format!("c{at}")));
        let array =
            |(number, route): (usize, &Route)| format!("${number}::{}[]", route.wire.name());
        let arrays = list((1..).zip(routes).map(array));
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
    let declared: Vec<_> = (query.parameters.iter())
        .map(|(_, field)| match wire_type(field.ty) {
            Type::TEXT => Type::UNKNOWN,
            other => other,
        })
        .collect();
    let statement = client.prepare_typed(&query.sql, &declared).await?;
    let types: Vec<_> = (statement.params().iter())
        .map(|ty| match ty.kind() {
            Kind::Domain(base) => base,
            _ => ty,
        })
        .collect();
    let mut encoder = Encoder::default();
    let rows: Vec<_> = (batches.iter())
        .flat_map(|batch| (0..batch.len()).map(move |row| (batch, row)))
        .collect();
    let mut stored = 0;
    for pipeline in rows.chunks(PIPELINE_ROWS) {
        let mut calls = Vec::new();
        for &(batch, row) in pipeline {
            let parameters: Vec<_> = (query.parameters.iter().zip(&types))
                .map(|(&(at, _), ty)| encoder.parameter(at, batch.columns()[at].get(row), ty))
                .collect();
            calls.push(client.execute_raw(&statement, parameters));
        }
        let counts = try_join_all(calls).await.map_err(withheld)?;
        stored += counts.iter().sum::<u64>();
    }
    Ok(Written {
        rows: stored,
        changes: encoder.changes,
    })
}
