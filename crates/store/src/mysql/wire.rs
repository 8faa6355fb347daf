//! One logged-in connection with our settings, on which no wait lasts for ever.

use std::{array, pin::pin, sync::Arc};

use futures_util::future::{Either, select};
use secrecy::ExposeSecret;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, MySqlConnection, Row, SqlSafeStr,
    mysql::{MySqlArguments, MySqlConnectOptions, MySqlRow},
};
use tokio::time::{sleep, timeout};

use super::{Settings, error};
use crate::{Error, connection::CLOSE_TIMEOUT};

/// - The mode is strict, or the server would cut a value to fit. It is otherwise the default, which
///   is how we read the user's SQL.
/// - Messages are in English, because we read names out of them.
/// - The idle timeout is long, because the connection is idle whenever the source is slow.
const CONFIGURE: &str = "
    SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_notes = 1,
        sql_safe_updates = 0, foreign_key_checks = 1, unique_checks = 1, lc_messages = 'en_US',
        sql_select_limit = 18446744073709551615, wait_timeout = 86400";

const IS_WORKING: &str =
    "SELECT 1 FROM information_schema.processlist WHERE id = ? AND command <> 'Sleep'";

pub(super) struct Wire {
    connection: MySqlConnection,
    settings: Arc<Settings>,
    /// The server's number for this connection.
    id: u64,
}

impl Wire {
    pub(super) async fn dial(settings: &Arc<Settings>) -> Result<Self, Error> {
        let login = timeout(settings.connect_timeout, Self::log_in(settings)).await;
        login
            .map_err(|_| Error::unanswered_login())?
            .map_err(error::at_login)
    }

    async fn log_in(settings: &Arc<Settings>) -> sqlx::Result<Self> {
        let mut connection = connect_options(settings).connect().await?;
        let seconds = settings.lock_timeout.as_secs().max(1);
        let sql = format!(
            "{CONFIGURE}, lock_wait_timeout = {seconds}, innodb_lock_wait_timeout = {seconds};
             SELECT CAST(CONNECTION_ID() AS UNSIGNED)"
        );
        let id = connection.fetch_one(AssertSqlSafe(sql)).await?.try_get(0)?;
        Ok(Self {
            connection,
            settings: Arc::clone(settings),
            id,
        })
    }

    pub(super) fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings)
    }

    /// Runs statements of our own, and gives the text of the first columns of their rows.
    pub(super) async fn read<const N: usize>(
        &mut self,
        sql: &str,
    ) -> Result<Vec<[String; N]>, Error> {
        let call = self.connection.fetch_all(AssertSqlSafe(sql));
        let rows = watch(&self.settings, self.id, call).await?;
        rows.iter().map(texts).collect()
    }

    /// Runs statements of our own that give no rows.
    pub(super) async fn run(&mut self, sql: &str) -> Result<(), Error> {
        self.read::<0>(sql).await.map(drop)
    }

    /// As [`Self::read`], for one query with marks. Its columns must be text.
    pub(super) async fn ask<const N: usize>(
        &mut self,
        sql: &'static str,
        values: &[&str],
    ) -> Result<Vec<[String; N]>, Error> {
        let query = values
            .iter()
            .fold(sqlx::query(sql), |query, value| query.bind(*value));
        let rows = watch(&self.settings, self.id, self.connection.fetch_all(query)).await?;
        rows.iter().map(texts).collect()
    }

    /// Has the server compile a statement, which it does only for exactly one. It has seen no row
    /// yet, so an error may say more.
    pub(super) async fn compile(&mut self, sql: &str) -> Result<(), Error> {
        let call = self.connection.prepare(AssertSqlSafe(sql).into_sql_str());
        let outcome = watch(&self.settings, self.id, async { Ok(call.await) }).await?;
        outcome.map(drop).map_err(error::at_compiling)
    }

    /// Runs exactly one statement, and tells whether it gave any row.
    pub(super) async fn gives_rows(&mut self, sql: &str) -> Result<bool, Error> {
        let call = self.connection.fetch_all(sqlx::query(AssertSqlSafe(sql)));
        Ok(!watch(&self.settings, self.id, call).await?.is_empty())
    }

    /// Runs exactly one statement, and gives the number of rows that it affected.
    pub(super) async fn write(&mut self, sql: &str, values: MySqlArguments) -> Result<u64, Error> {
        let call = self
            .connection
            .execute(sqlx::query_with(AssertSqlSafe(sql), values));
        Ok(watch(&self.settings, self.id, call).await?.rows_affected())
    }

    /// The server rolls back what is not committed, and frees the connection's locks.
    pub(super) async fn close(self) {
        let _ = timeout(CLOSE_TIMEOUT, self.connection.close()).await;
    }
}

fn connect_options(settings: &Settings) -> MySqlConnectOptions {
    let mut options = MySqlConnectOptions::new()
        .host(&settings.host)
        .port(settings.port)
        .username(&settings.user)
        .database(&settings.default_database)
        .charset("utf8mb4")
        .timezone("+00:00".to_owned())
        .ssl_mode(settings.tls.mode)
        // The server's memory holds each statement that is kept, and ours can be large.
        .statement_cache_capacity(16)
        // The user's SQL may hold a secret.
        .disable_statement_logging();
    if let Some(password) = &settings.password {
        options = options.password(password.expose_secret());
    }
    if let Some(roots) = &settings.tls.roots {
        options = options.ssl_ca(roots);
    }
    if let Some((certificate, key)) = &settings.tls.identity {
        options = options.ssl_client_cert(certificate).ssl_client_key(key);
    }
    options
}

pub(super) fn no_row() -> Error {
    error::redacted(sqlx::Error::RowNotFound)
}

/// Null reads as empty text.
fn texts<const N: usize>(row: &MySqlRow) -> Result<[String; N], Error> {
    let mut texts = array::from_fn(|_| String::new());
    for (at, text) in texts.iter_mut().enumerate() {
        let value: Option<String> = row.try_get_unchecked(at).map_err(error::redacted)?;
        *text = value.unwrap_or_default();
    }
    Ok(texts)
}

/// Awaits a call on the connection with this id, unless the server falls silent.
async fn watch<T>(
    settings: &Arc<Settings>,
    id: u64,
    call: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Error> {
    match select(pin!(call), pin!(silence(settings, id))).await {
        Either::Left((outcome, _)) => outcome.map_err(error::redacted),
        Either::Right(_) => Err(Error::silent_server()),
    }
}

/// Ends once the server has stopped working for this connection; a plain deadline would end slow
/// statements too. We ask halfway, so that an answer which set out just before can still arrive.
async fn silence(settings: &Arc<Settings>, id: u64) {
    let half = settings.silence_timeout / 2;
    sleep(half).await;
    while Box::pin(may_be_working(settings, id)).await {
        sleep(half).await;
    }
    sleep(half).await;
}

async fn may_be_working(settings: &Arc<Settings>, id: u64) -> bool {
    let question = async {
        let mut second = Wire::log_in(settings).await?;
        let found = second
            .connection
            .fetch_all(sqlx::query(IS_WORKING).bind(id));
        let is_working = !found.await?.is_empty();
        second.close().await;
        Ok::<_, sqlx::Error>(is_working)
    };
    match timeout(settings.connect_timeout, question).await {
        Ok(Ok(is_working)) => is_working,
        // A server that refuses, as when it has too many connections, is alive.
        Ok(Err(error)) => error.as_database_error().is_some(),
        Err(_) => false,
    }
}
