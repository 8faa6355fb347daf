//! Scratch databases, read through their own clients.

use std::{fs, path::PathBuf, sync::Arc};

use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{
    DataMode, Database, Error, ErrorKind, Load, Login, TableOptions, Target, Transactions,
};
use tempfile::{NamedTempFile, TempDir};
use tracing::subscriber::{DefaultGuard, set_default};

pub(crate) use crate::sql::{from_xtask, in_both_databases};
use crate::{mysql_client::MySql, sql::Sql};

/// As [`in_both_databases`], with MySQL as a third.
macro_rules! in_every_database {
    ($(async fn $name:ident($db:ident) $body:block)*) => {
        in_both_databases! { $(async fn $name($db) $body)* }

        mod in_mysql {
            use super::*;
            $(
                #[tokio::test]
                async fn $name() {
                    let $db = Scratch::mysql().await;
                    $body
                }
            )*
        }
    };
}
pub(crate) use in_every_database;

/// An SQLite file that does not exist yet, an empty schema in PostgreSQL, or an empty database in
/// MySQL.
pub(crate) struct Scratch {
    pub(crate) url: String,
    pub(crate) folder: TempDir,
    /// A name that no other test has.
    pub(crate) unique: String,
    client: Client,
}

enum Client {
    Sql(Sql),
    MySql(MySql),
}

impl Scratch {
    pub(crate) fn sqlite() -> Self {
        let folder = TempDir::with_prefix("t").unwrap();
        Self {
            url: format!("jdbc:sqlite:{}/books.db?", folder.path().display()),
            unique: folder
                .path()
                .file_name()
                .unwrap()
                .display()
                .to_string()
                .to_lowercase(),
            client: Client::Sql(Sql::File(folder.path().join("books.db"))),
            folder,
        }
    }

    pub(crate) async fn postgres() -> Self {
        let mut db = Self::sqlite();
        let schema = &db.unique;
        let (sql, url) = Sql::server(schema).await;
        db.url = format!("jdbc:{url}&currentSchema={schema}");
        db.client = Client::Sql(sql);
        // A reader that has to wait is a failure.
        db.run(&format!("CREATE SCHEMA {schema}; SET lock_timeout = '5s'"))
            .await;
        db
    }

    pub(crate) async fn mysql() -> Self {
        let mut db = Self::sqlite();
        let client = MySql::create(&from_xtask("PAYSLUICE_TEST_MYSQL_URL"), &db.unique).await;
        db.url = format!("jdbc:{}?", client.url);
        db.client = Client::MySql(client);
        db
    }

    pub(crate) fn mysql_client(&self) -> &MySql {
        match &self.client {
            Client::MySql(client) => client,
            Client::Sql(_) => panic!("this is not MySQL"),
        }
    }

    /// A database of its own, which the URL reaches through PgBouncer, and the test's SQL directly.
    pub(crate) async fn pooled() -> Self {
        let mut db = Self::sqlite();
        let server = from_xtask("PAYSLUICE_TEST_POSTGRES_URL");
        let create = format!("CREATE DATABASE {}", db.unique);
        Sql::connect(&server).await.run(&create).await;
        db.client = Client::Sql(Sql::connect(&db.in_own_database(&server)).await);
        let pooler = from_xtask("PAYSLUICE_TEST_PGBOUNCER_URL");
        db.url = format!("jdbc:{}", db.in_own_database(&pooler));
        db
    }

    pub(crate) fn in_own_database(&self, url: &str) -> String {
        url.replace("/postgres?", &format!("/{}?", self.unique))
    }

    /// Only its URL is of use, which leads straight to this pooled database.
    pub(crate) fn without_pooler(&self) -> Self {
        let server = from_xtask("PAYSLUICE_TEST_POSTGRES_URL");
        Self {
            url: format!("jdbc:{}", self.in_own_database(&server)),
            ..Self::sqlite()
        }
    }

    /// Makes the URL that of a new role, which has the schema's name and may use it but not create
    /// anything.
    pub(crate) async fn become_role(&mut self) -> String {
        let role = self.unique.clone();
        self.run(&format!(
            "CREATE ROLE {role} LOGIN PASSWORD '{role}'; GRANT USAGE ON SCHEMA {role} TO {role}"
        ))
        .await;
        self.url += &format!("&user={role}&password={role}");
        role
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("books.db")
    }

    /// The names in the SQLite file's folder.
    pub(crate) fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        entries
            .map(|entry| entry.unwrap().file_name().display().to_string())
            .collect()
    }

    /// Makes loads give up on a lock at once.
    pub(crate) fn impatient_url(&self) -> String {
        match self.client {
            Client::MySql(_) => format!("{}&lockTimeout=50", self.url),
            Client::Sql(Sql::Server(_)) => format!("{}&options=-c%20lock_timeout%3D50", self.url),
            Client::Sql(Sql::File(_)) => format!("{}&busy_timeout=50", self.url),
        }
    }

    pub(crate) async fn run(&self, sql: &str) {
        match &self.client {
            Client::Sql(client) => client.run(sql).await,
            Client::MySql(client) => drop(client.rows(sql).await),
        }
    }

    /// Each row as text, with `|` between its values.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        match &self.client {
            Client::Sql(client) => client.rows(sql).await,
            Client::MySql(client) => client.rows(sql).await,
        }
    }

    pub(crate) async fn notes(&self) -> Vec<String> {
        self.rows("SELECT id, note FROM t ORDER BY id, note").await
    }

    /// Loads one batch as a job of its own.
    pub(crate) async fn load(&self, target: Target, batch: Batch) -> Result<(), Error> {
        let job = Transactions::default();
        complete(plan(&self.url, target, batch.schema(), &job), [batch]).await
    }

    /// The message with which `open` refuses the target.
    pub(crate) async fn mismatch(&self, target: Target, schema: &Schema) -> String {
        let mut load = plan(&self.url, target, schema, &Transactions::default());
        let error = load.open().await.unwrap_err();
        load.abort().await;
        assert_eq!(error.kind(), ErrorKind::Mismatch, "{error}");
        error.to_string()
    }

    pub(crate) fn open_file(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path()).unwrap()
    }
}

/// What this thread logs until it is dropped.
pub(crate) struct Log {
    file: NamedTempFile,
    _subscriber: DefaultGuard,
}

impl Log {
    pub(crate) fn start() -> Self {
        let file = NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_writer(Arc::new(file.reopen().unwrap()));
        Self {
            file,
            _subscriber: set_default(subscriber.finish()),
        }
    }

    pub(crate) fn text(&self) -> String {
        fs::read_to_string(&self.file).unwrap()
    }
}

pub(crate) fn plan(url: &str, target: Target, schema: &Schema, job: &Transactions) -> Load {
    let database = Database::from_url(url, &Login::default(), &|_| None).unwrap();
    Load::new(database, target, schema, job).unwrap()
}

pub(crate) async fn complete(
    mut load: Load,
    batches: impl IntoIterator<Item = Batch>,
) -> Result<(), Error> {
    let outcome = async {
        load.open().await?;
        for batch in batches {
            load.write(batch).await?;
        }
        load.prepare().await?;
        load.commit().await
    }
    .await;
    load.abort().await;
    outcome
}

/// The table `t`, with these changes to its options.
pub(crate) fn table(change: impl FnOnce(&mut TableOptions)) -> Target {
    let mut options = TableOptions::new("t");
    change(&mut options);
    Target::Table(options)
}

pub(crate) fn append() -> Target {
    table(|_| {})
}

pub(crate) fn replace() -> Target {
    table(|options| options.data_save_mode = DataMode::Drop)
}

pub(crate) fn upsert() -> Target {
    table(|options| options.primary_keys = vec!["id".into()])
}

pub(crate) fn after(sql: &str) -> Target {
    table(|options| options.data_save_mode = DataMode::Custom(sql.into()))
}

pub(crate) fn notes_schema() -> Schema {
    Schema::new(["id", "note"].map(|name| Field::nullable(name, Type::Text)))
}

pub(crate) fn notes(rows: &[(&str, &str)]) -> Batch {
    let cells = rows
        .iter()
        .map(|&(id, note)| (Some(id.into()), Some(note.into())));
    let (ids, notes) = cells.unzip();
    Batch::new(notes_schema(), [Column::Text(ids), Column::Text(notes)]).unwrap()
}

/// Enough rows to fill a chunk and SQLite's cache.
pub(crate) fn many_notes() -> Batch {
    notes(&vec![("many", "x".repeat(1000).as_str()); 4000])
}

pub(crate) fn amounts(amounts: &[&str]) -> Batch {
    let schema = Schema::new([Field::nullable("amount", Type::Decimal)]);
    let cells = amounts.iter().map(|text| Some(text.parse().unwrap()));
    Batch::new(schema, [Column::Decimal(cells.collect())]).unwrap()
}

/// A row with a value of each type, and a row of nulls.
pub(crate) fn every_type() -> Batch {
    let columns = [
        Column::Text(vec![Some("007 'é'".into()), None]),
        Column::Json(vec![Some("[1.10]".into()), None]),
        Column::Bool(vec![Some(true), None]),
        Column::Int(vec![Some(i64::MIN), None]),
        Column::Float(vec![Some(0.25), None]),
        Column::Decimal(vec![
            Some("-12345678901234567890.000000001".parse().unwrap()),
            None,
        ]),
        Column::Date(vec![Some("1999-12-31".parse().unwrap()), None]),
        Column::Timestamp(vec![Some("1969-07-20T20:17:40.5Z".parse().unwrap()), None]),
    ];
    let fields = columns
        .iter()
        .zip('a'..)
        .map(|(column, name)| Field::nullable(name, column.ty()));
    Batch::new(Schema::new(fields), columns).unwrap()
}

#[track_caller]
pub(crate) fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "`{part}` is not in: {message}");
}
