//! A lasting connection to one server.

use std::{
    collections::{HashMap, hash_map::Entry},
    pin::pin,
    time::SystemTime,
};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paysluice_schema::{Batch, Schema};
use tokio::sync::mpsc;
use tokio_postgres::{Row, RowStream, types::Type};

use super::{
    BEGIN, Postgres, Scope,
    encode::{self, Encoder, wire_type},
    error::withheld,
};
use crate::{
    Error,
    archive::{
        reading::{Cell, Gathered, StoredRow, Unreadable},
        session::{Access, Parameter, Session, Statement, Step},
    },
    connection::Connection,
    fit::Existing,
    sql::TableName,
};

/// Until a growing table is analyzed, the planner would scan all of it for each list of ids.
const USE_INDEXES: &str = "SET enable_seqscan = off; SET jit = off";

const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

pub(super) struct ServerSession {
    server: Postgres,
    /// Whether a transaction failed or was dropped midway.
    is_unsettled: bool,
    catalog: HashMap<TableName, Existing>,
}

impl ServerSession {
    pub(super) async fn open(mut server: Postgres, access: Access) -> Result<Self, Error> {
        if access == Access::Snapshot {
            server.run(BEGIN_SNAPSHOT).await?;
            server.configure(Scope::Transaction).await?;
        } else {
            server.run(USE_INDEXES).await?;
            server.configure(Scope::Session).await?;
        }
        Ok(Self {
            server,
            is_unsettled: false,
            catalog: HashMap::new(),
        })
    }

    async fn settle(&mut self) -> Result<(), Error> {
        if self.is_unsettled {
            self.server.run("ROLLBACK").await?;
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
        let wire = &self.server.wire;
        let call = wire.client.query_typed_raw(&statement.sql, parameters);
        wire.watch(async { call.await.map_err(withheld) }).await
    }

    async fn run(&mut self, step: Step) -> Result<(), Error> {
        match step {
            Step::MakeRoom(table) => {
                self.server.lock(&table).await?;
                self.server.create_schema(&table).await?;
            }
            Step::Execute(statement) => {
                let rows = self.start(&statement).await?.map_err(withheld);
                let to_the_end = rows.try_for_each(|_| async { Ok(()) });
                self.server.wire.watch(to_the_end).await?;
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
                let written = self.server.insert(&table, existing, batches).await?;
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
        Ok(self.server.ask(sql, &name).await?.try_get(0)?)
    }

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        self.settle().await?;
        self.server.describe(table).await
    }

    async fn transact(&mut self, steps: Vec<Step>) -> Result<(), Error> {
        self.settle().await?;
        self.is_unsettled = true;
        self.server.run(BEGIN).await?;
        for step in steps {
            self.run(step).await?;
        }
        self.server.run("COMMIT").await?;
        self.is_unsettled = false;
        Ok(())
    }

    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Batch>,
    ) -> Result<(), Error> {
        self.settle().await?;
        let mut rows = pin!(self.start(&statement).await?.fuse());
        let mut gathered = Gathered::new(schema);
        loop {
            let next_batch = async {
                while !gathered.is_full()
                    && let Some(row) = rows.try_next().await.map_err(withheld)?
                {
                    gathered.push(&row)?;
                }
                gathered.take()
            };
            // Only the server is watched: whoever takes the batches may be as slow as they like.
            let Some(batch) = self.server.wire.watch(next_batch).await? else {
                return Ok(());
            };
            if out.send(batch).await.is_err() {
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

impl StoredRow for Row {
    fn text(&self, at: usize) -> Cell<&str> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn boolean(&self, at: usize) -> Cell<bool> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn integer(&self, at: usize) -> Cell<i64> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn float(&self, at: usize) -> Cell<f64> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn time(&self, at: usize) -> Cell<Timestamp> {
        let time: Option<SystemTime> = self.try_get(at).map_err(|_| Unreadable)?;
        (time.map(Timestamp::try_from).transpose()).map_err(|_| Unreadable)
    }
}
