use async_trait::async_trait;
use secrecy::ExposeSecret;
use tokio::time::timeout;
use tokio_postgres::{Config, error::SqlState, types::Type};

use super::{
    KEEPALIVE, Postgres, Settings, error, password_file,
    session::ServerSession,
    wire::{Dialer, Wire},
};
use crate::{
    Error, ErrorKind,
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
        Ok(Box::new(ServerSession::open(postgres, access).await?))
    }
}

impl Settings {
    async fn reach(&self) -> Result<(Identity, Postgres), Error> {
        let mut wire = (timeout(self.connect_timeout, self.log_in()).await).map_err(|_| {
            let message =
                "the server did not answer in time; check the host, the port and any firewall";
            Error::new(ErrorKind::Unavailable, message)
        })??;
        let parameters = [(&self.search_path as _, Type::TEXT)];
        let call = wire.client.query_typed_one(IDENTITY, &parameters);
        let row = wire.watch(call).await?;
        wire.server_process = row.try_get(3)?;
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
        let search_path = self.search_path.clone();
        Ok((identity, Postgres { wire, search_path }))
    }

    async fn log_in(&self) -> Result<Wire, Error> {
        let mut dialer = Dialer {
            config: self.config(),
            tls: self.tls.connector()?,
            connect_timeout: self.connect_timeout,
            silence_timeout: self.silence_timeout,
        };
        let (first, second) = self.tls.mode.attempts();
        dialer.config.ssl_mode(first);
        let mut outcome = dialer.dial().await;
        if let (Err(refusal), Some(second)) = (&outcome, second)
            && (error::is_tls(refusal)
                || refusal.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION))
        {
            dialer.config.ssl_mode(second);
            outcome = dialer.dial().await.or(outcome);
        }
        Ok(outcome?)
    }

    fn config(&self) -> Config {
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
        if let Some(options) = &self.options {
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
