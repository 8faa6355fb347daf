//! A lasting connection to one server.

use std::{
    collections::{HashMap, hash_map::Entry},
    pin::pin,
    str::FromStr,
    time::SystemTime,
};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use paysluice_schema::{Column, Schema};
use tokio::sync::mpsc;
use tokio_postgres::{Row, RowStream, types::Type};

use super::{
    Postgres,
    encode::{self, Encoder, wire_type},
    error::withheld,
    write,
};
use crate::{
    Error,
    archive::session::{
        Access, BATCH_ROWS, Parameter, Session, Statement, Step, empty_columns, unreadable,
    },
    connection::Connection,
    fit::Existing,
    sql::TableName,
};

/// The session holds the lock and waits for the provider, so it must not be ended for idling.
const NEVER_IDLE: &str = "
    SELECT set_config(name, '0', false) FROM pg_settings
    WHERE name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout')";

pub(super) struct ServerSession {
    server: Postgres,
    /// Whether a transaction failed or was dropped midway.
    is_unsettled: bool,
    catalog: HashMap<TableName, Existing>,
}

impl ServerSession {
    pub(super) async fn open(server: Postgres, access: Access) -> Result<Self, Error> {
        let client = &server.client;
        client.batch_execute(NEVER_IDLE).await?;
        if let Some(path) = &server.search_path {
            let sql = "SELECT set_config('search_path', $1, false)";
            client.execute(sql, &[path]).await?;
        }
        let mode = match access {
            // Until a growing table is analyzed, the planner would scan all of it for each list of ids.
            Access::Write => "SET enable_seqscan = off; SET jit = off",
            Access::Read => "SET default_transaction_read_only = on",
            Access::Snapshot => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        client.batch_execute(mode).await?;
        Ok(Self {
            server,
            is_unsettled: false,
            catalog: HashMap::new(),
        })
    }

    async fn settle(&mut self) -> Result<(), Error> {
        if self.is_unsettled {
            self.server.client.batch_execute("ROLLBACK").await?;
            self.is_unsettled = false;
        }
        Ok(())
    }

    async fn start(&self, statement: &Statement) -> Result<RowStream, Error> {
        let mut encoder = Encoder::default();
        let encode = |parameter: &Parameter| -> (encode::Parameter, Type) {
            match parameter {
                Parameter::One(column) => {
                    let ty = wire_type(column.ty());
                    (encoder.parameter(0, column.get(0), &ty), ty)
                }
                Parameter::List(column) => {
                    let ty = wire_type(column.ty());
                    (encoder.array(0, &[column], &ty), array_of(&ty))
                }
            }
        };
        let parameters: Vec<_> = statement.parameters.iter().map(encode).collect();
        let client = &self.server.client;
        (client.query_typed_raw(&statement.sql, parameters).await).map_err(withheld)
    }

    async fn run(&mut self, step: Step) -> Result<(), Error> {
        match step {
            Step::MakeRoom(table) => {
                self.server.lock(&table).await?;
                self.server.create_schema(&table).await?;
            }
            Step::Execute(statement) => {
                let mut rows = pin!(self.start(&statement).await?);
                while rows.try_next().await.map_err(withheld)?.is_some() {}
            }
            Step::Insert(table, batches) => {
                let name = &table.name.name;
                let existing = match self.catalog.entry(table.name.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        let found = self.server.describe(&table.name).await?;
                        let gone = || Error::failed(format!("`{name}` has gone; run again"));
                        unknown.insert(found.ok_or_else(gone)?)
                    }
                };
                let written =
                    write::insert(&self.server.client, &table, existing, &batches).await?;
                for ((at, change), count) in written.changes {
                    let column = &table.fields[at].name;
                    tracing::warn!("in `{name}`, {count} of the values of `{column}` {change}");
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Session for ServerSession {
    async fn locate(&mut self, table: &TableName) -> Result<TableName, Error> {
        self.server.resolve(table).await
    }

    async fn try_claim(&mut self, table: &TableName, purpose: &str) -> Result<bool, Error> {
        let sql = "SELECT pg_try_advisory_lock(hashtextextended('paysluice ' || $1, 0))";
        let name = format!("{} {purpose}", table.quoted());
        Ok((self.server.client.query_one(sql, &[&name]).await?).try_get(0)?)
    }

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        self.settle().await?;
        self.server.describe(table).await
    }

    async fn transact(&mut self, steps: Vec<Step>) -> Result<(), Error> {
        self.settle().await?;
        self.is_unsettled = true;
        self.server.begin().await?;
        for step in steps {
            self.run(step).await?;
        }
        (self.server.client.batch_execute("COMMIT").await).map_err(withheld)?;
        self.is_unsettled = false;
        Ok(())
    }

    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Vec<Column>>,
    ) -> Result<(), Error> {
        self.settle().await?;
        let mut rows = pin!(self.start(&statement).await?);
        loop {
            let (mut columns, mut count) = (empty_columns(&schema), 0);
            while count < BATCH_ROWS
                && let Some(row) = rows.try_next().await.map_err(withheld)?
            {
                for (at, (column, name)) in columns.iter_mut().zip(schema.names()).enumerate() {
                    push(column, &row, at).ok_or_else(|| unreadable(name))?;
                }
                count += 1;
            }
            if count == 0 || out.send(columns).await.is_err() || count < BATCH_ROWS {
                return Ok(());
            }
        }
    }
}

fn array_of(ty: &Type) -> Type {
    match *ty {
        Type::BOOL => Type::BOOL_ARRAY,
        Type::INT8 => Type::INT8_ARRAY,
        Type::FLOAT8 => Type::FLOAT8_ARRAY,
        Type::NUMERIC => Type::NUMERIC_ARRAY,
        Type::DATE => Type::DATE_ARRAY,
        Type::TIMESTAMPTZ => Type::TIMESTAMPTZ_ARRAY,
        _ => Type::TEXT_ARRAY,
    }
}

/// Appends one cell, unless it is of another type. JSON, decimals and dates arrive as text.
fn push(column: &mut Column, row: &Row, at: usize) -> Option<()> {
    fn parsed<T: FromStr>(row: &Row, at: usize) -> Option<Option<T>> {
        let text: Option<&str> = row.try_get(at).ok()?;
        text.map(str::parse).transpose().ok()
    }
    match column {
        Column::Text(cells) | Column::Json(cells) => cells.push(parsed(row, at)?),
        Column::Bool(cells) => cells.push(row.try_get(at).ok()?),
        Column::Int(cells) => cells.push(row.try_get(at).ok()?),
        Column::Float(cells) => cells.push(row.try_get(at).ok()?),
        Column::Decimal(cells) => cells.push(parsed(row, at)?),
        Column::Date(cells) => cells.push(parsed(row, at)?),
        Column::Timestamp(cells) => {
            let time: Option<SystemTime> = row.try_get(at).ok()?;
            cells.push(time.map(TryInto::try_into).transpose().ok()?);
        }
    }
    Some(())
}
