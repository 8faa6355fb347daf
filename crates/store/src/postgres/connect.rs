use std::{future::poll_fn, time::Duration};

use async_trait::async_trait;
use secrecy::ExposeSecret;
use tokio::{task::JoinSet, time::timeout};
use tokio_postgres::{Config, error::SqlState};

use super::{Postgres, Settings, error, password_file, session::ServerSession, tls::Mode};
use crate::{
    Error, ErrorKind,
    archive::session::{Access, Session},
    connection::{Connection, Driver, Identity},
    sql::Dialect,
};

/// A load may wait minutes for its source, and a firewall may forget a silent connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The moment at which a server started tells it from others, under any host name.
const IDENTITY: &str = "
    SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), current_database()),
        concat_ws(' ', current_user, coalesce($1, current_setting('search_path'))),
        current_setting('server_encoding')";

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
        let postgres = (timeout(self.connect_timeout, self.log_in()).await).map_err(|_| {
            let message =
                "the server did not answer in time; check the host, the port and any firewall";
            Error::new(ErrorKind::Unavailable, message)
        })??;
        let parameters = [(&self.search_path as _, tokio_postgres::types::Type::TEXT)];
        let row = postgres
            .client
            .query_typed_one(IDENTITY, &parameters)
            .await?;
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
        Ok((identity, postgres))
    }

    async fn log_in(&self) -> Result<Postgres, Error> {
        let tls = self.tls.connector()?;
        let is_socket = self.host.starts_with('/');
        let (first, second) = if is_socket {
            Mode::Disable
        } else {
            self.tls.mode
        }
        .attempts();
        let mut config = self.config();
        let mut outcome = config.ssl_mode(first).connect(tls.clone()).await;
        if let (Err(refusal), Some(second)) = (&outcome, second)
            && (error::is_tls(refusal)
                || refusal.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION))
        {
            outcome = (config.ssl_mode(second).connect(tls.clone()).await).or(outcome);
        }
        let (client, mut connection) = outcome?;
        let mut socket = JoinSet::new();
        // Awaiting the connection itself would log the server's notices, which may quote rows.
        socket.spawn(async move {
            while let Some(Ok(_)) = poll_fn(|context| connection.poll_message(context)).await {}
        });
        Ok(Postgres {
            client,
            tls,
            search_path: self.search_path.clone(),
            socket,
        })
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
            .keepalives_idle(KEEPALIVE);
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
