use async_trait::async_trait;
use secrecy::ExposeSecret;
use tokio::time::timeout;
use tokio_postgres::{Config, error::SqlState, types::Type};

use super::{
    KEEPALIVE, Postgres, Settings, error, options, password_file, pooler,
    session::PostgresSession,
    wire::{Connector, Wire},
};
use crate::{
    Error,
    archive::session::{Access, Session},
    connection::{Connection, Driver, Identity},
    sql::Dialect,
};

/// The moment at which a server started tells it from others, under any host name.
const IDENTITY: &str = "
    SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), current_database()),
        concat_ws(' ', current_user, coalesce($1, current_setting('search_path'))),
        current_setting('server_encoding'), pg_backend_pid()";

#[async_trait]
impl Driver for Settings {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn database_name(&self) -> &str {
        &self.database
    }

    async fn connect(&self) -> Result<(Identity, Box<dyn Connection>), Error> {
        let (identity, postgres) = self.reach().await?;
        Ok((identity, Box::new(postgres)))
    }

    async fn open_session(&self, access: Access) -> Result<Box<dyn Session>, Error> {
        let (_, postgres) = self.reach().await?;
        Ok(Box::new(
            PostgresSession::open(postgres, self.clone(), access).await?,
        ))
    }
}

impl Settings {
    pub(super) async fn reach(&self) -> Result<(Identity, Postgres), Error> {
        let login = timeout(self.connect_timeout, self.log_in()).await;
        let (mut wire, options) = login.map_err(|_| Error::unanswered_login())??;
        let parameters = [(&self.search_path as _, Type::TEXT)];
        let call = wire.client.query_typed_one(IDENTITY, &parameters);
        let row = wire.watch(call).await?;
        let process = row.try_get(3)?;
        wire.server_process = Some(process);
        let encoding: &str = row.try_get(2)?;
        if !["UTF8", "SQL_ASCII"].contains(&encoding) {
            return Err(Error::mismatch(format!(
                "the database's encoding, {encoding}, cannot hold every payer's name; use a UTF8 database"
            )));
        }
        let identity = Identity {
            database: row.try_get(0)?,
            session: format!(
                "{:?}",
                (row.try_get::<_, &str>(1)?, &self.options, self.tls.mode)
            ),
        };
        let postgres = Postgres {
            is_pooled: !options.is_empty() || pooler::is_pooled(&wire.client, process).await,
            wire,
            search_path: self.search_path.clone(),
            options,
        };
        Ok((identity, postgres))
    }

    /// Logs in. If a pooler refuses `options`, it also gives the statements that stand in for them.
    async fn log_in(&self) -> Result<(Wire, String), Error> {
        let options = self.options.as_deref();
        let outcome = self.dial(options).await?;
        if let Err(refusal) = &outcome
            && error::is_unsupported_parameter(refusal)
            && let Some(statements) = options.and_then(options::as_statements)
        {
            return Ok((self.dial(None).await??, statements));
        }
        Ok((outcome?, String::new()))
    }

    /// Connects in the ways that `sslmode` allows. The outer error comes from setting up TLS, and
    /// the inner one from the attempt, which the caller may want to look at.
    async fn dial(
        &self,
        options: Option<&str>,
    ) -> Result<Result<Wire, tokio_postgres::Error>, Error> {
        let mut connector = Connector {
            config: self.config(options),
            tls: self.tls.connector()?,
            connect_timeout: self.connect_timeout,
            silence_timeout: self.silence_timeout,
        };
        let (first, second) = self.tls.mode.attempts();
        connector.config.ssl_mode(first);
        let mut outcome = connector.dial().await;
        if let (Err(refusal), Some(second)) = (&outcome, second)
            && (error::is_tls(refusal)
                || refusal.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION))
        {
            connector.config.ssl_mode(second);
            outcome = connector.dial().await.or(outcome);
        }
        Ok(outcome)
    }

    fn config(&self, options: Option<&str>) -> Config {
        let mut config = Config::new();
        config
            .host(&self.host)
            .port(self.port)
            .dbname(&self.database)
            .user(&self.user)
            .application_name(&self.application_name)
            .channel_binding(self.channel_binding)
            .target_session_attrs(self.target)
            .keepalives_idle(KEEPALIVE)
            .keepalives_interval(KEEPALIVE);
        if let Some(options) = options {
            config.options(options);
        }
        let password = self.password.clone().or_else(|| {
            let wanted = [
                &*self.host,
                &self.port.to_string(),
                &self.database,
                &self.user,
            ];
            password_file::look_up(self.password_file.as_ref()?, wanted)
        });
        if let Some(password) = password {
            config.password(password.expose_secret());
        }
        config
    }
}
