//! Where a server is and how to log in: from the URL, else the login, else libpq's variables.

use std::{fmt, path::PathBuf, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};
use url::Url;

use super::tls::{Mode, Tls};
use crate::{
    ConfigError, Login,
    connection::{CONNECT_TIMEOUT, SILENCE_TIMEOUT},
    parameters::{
        Parameters, choose, client_identity, host_of, invalid, malformed_url, non_empty,
        server_url, write_url,
    },
};

/// These parameters only tune the Java driver or libpq and cannot change what is stored, so they
/// are ignored.
const HARMLESS: [&str; 19] = [
    "assumeMinServerVersion",
    "binaryTransfer",
    "characterEncoding",
    "charSet",
    "client_encoding",
    "defaultRowFetchSize",
    "keepalives",
    "loggerFile",
    "loggerLevel",
    "logServerErrorDetail",
    "preferQueryMode",
    "preparedStatementCacheQueries",
    "prepareThreshold",
    "reWriteBatchedInserts",
    "rewriteBatchedStatements",
    "stringtype",
    "tcpKeepAlive",
    "tcpNoDelay",
    "useUnicode",
];

/// Real parameters that we refuse, whose names cannot be taken for part of a password.
const UNSUPPORTED: [&str; 11] = [
    "autosave",
    "gssEncMode",
    "hostaddr",
    "readOnly",
    "replication",
    "service",
    "socketFactory",
    "sslcrl",
    "sslfactory",
    "sslhostnameverifier",
    "sslpassword",
];

/// Variables that choose another server or demand a check that we do not make.
const UNSUPPORTED_VARIABLES: [&str; 4] = ["PGHOSTADDR", "PGSERVICE", "PGSSLCRL", "PGSSLCRLDIR"];

#[derive(Clone)]
pub(crate) struct Settings {
    /// A name, an address, or the folder of a Unix socket.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) database: String,
    pub(super) user: String,
    pub(super) password: Option<SecretString>,
    pub(super) password_file: Option<PathBuf>,
    pub(super) search_path: Option<String>,
    pub(super) options: Option<String>,
    pub(super) application_name: String,
    pub(super) connect_timeout: Duration,
    /// How long we wait for an answer that the server is not working on.
    pub(super) silence_timeout: Duration,
    pub(super) channel_binding: ChannelBinding,
    pub(super) target: TargetSessionAttrs,
    pub(super) tls: Tls,
}

/// The places where a setting may be given.
struct Sources<'a> {
    parameters: Parameters,
    env: &'a dyn Fn(&str) -> Option<String>,
}

impl Sources<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        (self.env)(name).filter(|value| !value.is_empty())
    }

    /// The parameter, else what was `given` some other way, else the variable.
    fn get(&mut self, names: &[&str], given: Option<String>, variable: &str) -> Option<String> {
        self.parameters
            .take(names)
            .into_iter()
            .chain(given)
            .find(|value| !value.is_empty())
            .or_else(|| self.variable(variable))
    }

    fn choice<T: Copy>(
        &mut self,
        names: &[&str],
        variable: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, ConfigError> {
        self.get(names, None, variable)
            .map(|value| choose(names[0], &value, choices))
            .transpose()
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(PathBuf::from(self.variable("HOME")?).join(path))
    }

    fn tls(&mut self) -> Result<Tls, ConfigError> {
        let on_or_off = [("true", true), ("", true), ("false", false)];
        let jdbc_switch = self.parameters.choice("ssl", &on_or_off)? == Some(true);
        let implied = jdbc_switch.then(|| "verify-full".to_owned());
        let mode = self
            .get(&["sslmode"], implied, "PGSSLMODE")
            .map(|value| choose("sslmode", &value, &Mode::NAMES))
            .transpose()?;
        let root = self.get(&["sslrootcert"], None, "PGSSLROOTCERT");
        let certificate = self.get(&["sslcert"], None, "PGSSLCERT");
        let identity = client_identity(certificate, self.get(&["sslkey"], None, "PGSSLKEY"))?;
        Tls::new(mode, root, self.in_home(".postgresql/root.crt"), identity)
    }
}

impl Settings {
    /// Reads what follows `postgresql:`.
    pub(crate) fn parse(
        rest: &str,
        is_jdbc: bool,
        login: &Login,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let url = parse_url(rest)?;
        let query = url.query().unwrap_or_default();
        // A plus is a space to JDBC and a plus to libpq.
        let query = query.replace('+', if is_jdbc { "%20" } else { "%2B" });
        let parameters = Parameters::new(login, &query);
        let mut sources = Sources { parameters, env };
        if let Some(name) = UNSUPPORTED_VARIABLES
            .iter()
            .find(|name| sources.variable(name).is_some())
        {
            let requirement =
                format!("cannot be used with {name}, which is not supported; unset it");
            return Err(ConfigError::new("url", requirement));
        }

        let host = sources
            .get(&["host"], host_of(&url), "PGHOST")
            .unwrap_or_else(|| "localhost".into());
        if host.contains(',') {
            return Err(malformed());
        }
        let port = sources
            .get(&["port"], url.port().map(|port| port.to_string()), "PGPORT")
            .map_or(Ok(5432), |port| port.parse())
            .map_err(|_| invalid("port", "a number up to 65535"))?;
        let user = non_empty(url.username()).or_else(|| login.user.clone());
        let user = sources
            .get(&["user"], user, "PGUSER")
            .or_else(|| sources.variable("USER"))
            .ok_or_else(|| ConfigError::new("username", "must be set, or PGUSER"))?;
        let password = url
            .password()
            .and_then(non_empty)
            .or_else(|| Some(login.password.as_ref()?.expose_secret().to_owned()));
        let database =
            non_empty(url.path().trim_start_matches('/')).or_else(|| login.database.clone());
        let database = sources
            .get(&["dbname"], database, "PGDATABASE")
            .unwrap_or_else(|| user.clone());
        if login
            .database
            .as_ref()
            .is_some_and(|named| *named != database)
        {
            let requirement = format!("must be `{database}`, the database of the URL");
            return Err(ConfigError::new("database", requirement));
        }
        let timeout_names = ["connect_timeout", "connectTimeout", "loginTimeout"];
        let connect_timeout = sources
            .get(&timeout_names, None, "PGCONNECT_TIMEOUT")
            .map_or(Ok(CONNECT_TIMEOUT), |text| seconds("connectTimeout", &text))?;
        let silence_timeout = sources
            .parameters
            .take(&["socketTimeout"])
            .map_or(Ok(SILENCE_TIMEOUT), |text| seconds("socketTimeout", &text))?;
        let mut tls = sources.tls()?;
        if host.starts_with('/') {
            // The server offers no TLS on a Unix socket.
            tls.mode = Mode::Disable;
        }
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        let targets = [
            ("any", TargetSessionAttrs::Any),
            ("primary", TargetSessionAttrs::ReadWrite),
            ("master", TargetSessionAttrs::ReadWrite),
            ("read-write", TargetSessionAttrs::ReadWrite),
        ];
        let binding_names = ["channelBinding", "channel_binding"];
        let target_names = ["targetServerType", "target_session_attrs"];
        let settings = Self {
            host,
            port,
            database,
            user,
            password: sources
                .get(&["password"], password, "PGPASSWORD")
                .map(Into::into),
            password_file: sources
                .get(&["passfile"], None, "PGPASSFILE")
                .map(Into::into)
                .or_else(|| sources.in_home(".pgpass")),
            search_path: sources.parameters.take(&["currentSchema"]),
            options: sources.get(&["options"], None, "PGOPTIONS"),
            application_name: sources
                .get(&["ApplicationName", "application_name"], None, "PGAPPNAME")
                .unwrap_or_else(|| "paysluice".into()),
            connect_timeout,
            silence_timeout,
            channel_binding: sources
                .choice(&binding_names, "PGCHANNELBINDING", &bindings)?
                .unwrap_or(ChannelBinding::Prefer),
            target: sources
                .choice(&target_names, "PGTARGETSESSIONATTRS", &targets)?
                .unwrap_or(TargetSessionAttrs::Any),
            tls,
        };
        sources.parameters.finish(&HARMLESS, &UNSUPPORTED)?;
        Ok(settings)
    }
}

/// Reads a timeout. As in libpq, 0 means that there is none.
fn seconds(name: &str, text: &str) -> Result<Duration, ConfigError> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(Duration::ZERO)) => Ok(Duration::MAX),
        Ok(Ok(timeout)) => Ok(timeout),
        _ => Err(invalid(name, "a number of seconds")),
    }
}

fn parse_url(rest: &str) -> Result<Url, ConfigError> {
    let slashes = if rest.starts_with("//") { "" } else { "///" };
    server_url(&format!("postgresql:{slashes}{rest}")).ok_or_else(malformed)
}

fn malformed() -> ConfigError {
    malformed_url("jdbc:postgresql://host:5432")
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_url(f, "postgresql", &self.host, self.port, &self.database)
    }
}
