//! The sink for SQLite, PostgreSQL and MySQL.

use async_trait::async_trait;
use paysluice_flow::{Error, ErrorKind, InvalidOption, Sink};
use paysluice_schema::{Batch, Schema};
use paysluice_store::{self as store, Load};
pub use paysluice_store::{
    DataMode, Database, Login, NameCase, SchemaMode, TableOptions, Target, Transactions,
};

/// Everything that says where a [`DatabaseSink`] puts its rows. `Debug` shows no secret.
#[derive(Clone, Debug)]
pub struct DatabaseOptions {
    database: Database,
    target: Target,
}

impl DatabaseOptions {
    /// Reads a URL as [`Database::from_url`] does. `env` looks up libpq's `PG*` variables.
    ///
    /// # Errors
    /// If the URL is malformed or for another database, or a parameter is not honoured.
    pub fn new(
        url: &str,
        login: &Login,
        env: &dyn Fn(&str) -> Option<String>,
        target: Target,
    ) -> Result<Self, InvalidOption> {
        let database = Database::from_url(url, login, env).map_err(invalid_option)?;
        Ok(Self { database, target })
    }
}

/// Loads rows into a database in one transaction.
#[derive(Debug)]
pub struct DatabaseSink {
    load: Load,
}

impl DatabaseSink {
    /// A sink for rows of this schema. All sinks of a job must get the same `transactions`.
    ///
    /// # Errors
    /// If the target cannot take such rows: a key would lose some, a name is too long, or the
    /// user's SQL does not match the columns or would end the transaction.
    pub fn new(
        options: DatabaseOptions,
        schema: &Schema,
        transactions: &Transactions,
    ) -> Result<Self, InvalidOption> {
        let load = Load::new(options.database, options.target, schema, transactions);
        Ok(Self {
            load: load.map_err(invalid_option)?,
        })
    }

    /// Words a load's error for the user. A mismatch counts as an invalid job only while nothing
    /// has been sent to a provider, so the caller says which kind it is.
    fn error(&self, error: &store::Error, mismatch: ErrorKind) -> Error {
        let kind = match error.kind() {
            store::ErrorKind::Mismatch => mismatch,
            store::ErrorKind::Unavailable => ErrorKind::TryLater,
            store::ErrorKind::Failed => ErrorKind::Failed,
        };
        Error::new(kind, format!("cannot load {}: {error}", self.load))
    }
}

#[async_trait]
impl Sink for DatabaseSink {
    fn destination(&self) -> String {
        self.load.to_string()
    }

    async fn open(&mut self) -> Result<(), Error> {
        self.load
            .open()
            .await
            .map_err(|error| self.error(&error, ErrorKind::InvalidJob))
    }

    async fn write(&mut self, batch: Batch) -> Result<(), Error> {
        self.load
            .write(batch)
            .await
            .map_err(|error| self.error(&error, ErrorKind::Failed))
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        self.load
            .prepare()
            .await
            .map_err(|error| self.error(&error, ErrorKind::Failed))
    }

    async fn commit(&mut self) -> Result<(), Error> {
        self.load
            .commit()
            .await
            .map_err(|error| self.error(&error, ErrorKind::Failed))
    }

    async fn abort(&mut self) {
        self.load.abort().await;
    }
}

fn invalid_option(error: store::ConfigError) -> InvalidOption {
    InvalidOption::new(error.option, error.requirement)
}

#[cfg(test)]
mod tests {
    use paysluice_schema::{Column, Field, Type};

    use super::*;

    fn sink(
        url: &str,
        table: TableOptions,
        schema: &Schema,
    ) -> Result<DatabaseSink, InvalidOption> {
        let options =
            DatabaseOptions::new(url, &Login::default(), &|_| None, Target::Table(table))?;
        DatabaseSink::new(options, schema, &Transactions::default())
    }

    #[tokio::test]
    async fn each_failure_has_the_kind_that_tells_what_to_do() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("books.db").display().to_string();
        let url = format!("jdbc:sqlite:{path}?busy_timeout=0");
        let schema = |name| Schema::new([Field::required(name, Type::Int)]);
        let sales = |column| sink(&url, TableOptions::new("sales"), &schema(column)).unwrap();

        let mut first = sales("n");
        assert_eq!(first.destination(), format!("sales in {path}"));
        first.open().await.unwrap();
        let locked = sales("n").open().await.unwrap_err();
        assert_eq!(locked.kind(), ErrorKind::TryLater);
        let batch = Batch::new(schema("n"), [Column::Int(vec![Some(1)])]).unwrap();
        first.write(batch).await.unwrap();
        first.prepare().await.unwrap();
        first.commit().await.unwrap();

        let unfit = sales("other").open().await.unwrap_err();
        assert_eq!(unfit.kind(), ErrorKind::InvalidJob);
        assert!(unfit.to_string().contains(&first.destination()));

        let mut once = TableOptions::new("sales");
        once.data_save_mode = DataMode::ErrorWhenExists;
        let filled = sink(&url, once, &schema("n")).unwrap().open().await;
        assert_eq!(filled.unwrap_err().kind(), ErrorKind::Failed);
    }

    #[test]
    fn a_key_on_rows_that_may_repeat_is_an_invalid_option() {
        let schema = Schema::new([Field::required("id", Type::Text)]).with_repeating_rows();
        let mut table = TableOptions::new("sales");
        table.primary_keys = vec!["id".into()];
        let error = sink("jdbc:sqlite:books.db", table, &schema).unwrap_err();
        assert_eq!(error.option, "primary_keys");
    }
}
