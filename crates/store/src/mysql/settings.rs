//! Where a server is and how to log in, in the words of MySQL's and MariaDB's JDBC drivers.

use std::{fmt, path::PathBuf, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use sqlx::mysql::MySqlSslMode;

use crate::{
    ConfigError, Login,
    connection::{CONNECT_TIMEOUT, LOCK_TIMEOUT, SILENCE_TIMEOUT},
    parameters::{
        Parameters, client_identity, host_of, malformed_url, non_empty, server_url, write_url,
    },
};

/// These parameters are ignored. They tune the Java drivers, or make choices that we make
/// ourselves: text is UTF-8 and times are UTC.
const HARMLESS: &[&str] = &[
    "allowLoadLocalInfile",
    "allowLoadLocalInfileInPath",
    "allowMultiQueries",
    "allowPublicKeyRetrieval",
    "allowUrlInLocalInfile",
    "autoDeserialize",
    "autoReconnect",
    "autoReconnectForPools",
    "cachePrepStmts",
    "cacheResultSetMetadata",
    "cacheServerConfiguration",
    "characterEncoding",
    "characterSetResults",
    "connectionAttributes",
    "connectionCollation",
    "connectionTimeZone",
    "createDatabaseIfNotExist",
    "databaseTerm",
    "defaultFetchSize",
    "elideSetAutoCommits",
    "enabledTLSProtocols",
    "failOverReadOnly",
    "forceConnectionTimeZoneToSession",
    "initialTimeout",
    "interactiveClient",
    "maintainTimeStats",
    "maxAllowedPacket",
    "maxReconnects",
    "netTimeoutForStreamingResults",
    "noAccessToProcedureBodies",
    "nullCatalogMeansCurrent",
    "nullDatabaseMeansCurrent",
    "permitMysqlScheme",
    "prepStmtCacheSize",
    "prepStmtCacheSqlLimit",
    "preserveInstants",
    "remarks",
    "rewriteBatchedStatements",
    "serverTimezone",
    "tcpKeepAlive",
    "tcpNoDelay",
    "tinyInt1isBit",
    "tlsVersions",
    "transformedBitIsBoolean",
    "useAffectedRows",
    "useBulkStmts",
    "useCompression",
    "useConfigs",
    "useCursorFetch",
    "useInformationSchema",
    "useJDBCCompliantTimezoneShift",
    "useLegacyDatetimeCode",
    "useLocalSessionState",
    "useLocalTransactionState",
    "useOldAliasMetadataBehavior",
    "useServerPrepStmts",
    "useTimezone",
    "useUnicode",
    "yearIsDateType",
    "zeroDateTimeBehavior",
];

/// Real parameters that we refuse, whose names cannot be taken for part of a password.
const UNSUPPORTED: [&str; 6] = [
    "clientCertificateKeyStoreUrl",
    "keyStore",
    "sessionVariables",
    "socketFactory",
    "trustCertificateKeyStoreUrl",
    "trustStore",
];

/// The client library always trusts the system's authorities too, and anyone can get a certificate
/// from those for some name. So a mode that checks the chain checks the name as well.
const TLS_MODES: [(&str, MySqlSslMode); 9] = [
    ("DISABLED", MySqlSslMode::Disabled),
    ("PREFERRED", MySqlSslMode::Preferred),
    ("REQUIRED", MySqlSslMode::Required),
    ("VERIFY_CA", MySqlSslMode::VerifyIdentity),
    ("VERIFY_IDENTITY", MySqlSslMode::VerifyIdentity),
    ("disable", MySqlSslMode::Disabled),
    ("trust", MySqlSslMode::Required),
    ("verify-ca", MySqlSslMode::VerifyIdentity),
    ("verify-full", MySqlSslMode::VerifyIdentity),
];

#[derive(Clone)]
pub(crate) struct Settings {
    /// `mysql` or `mariadb`.
    scheme: String,
    pub(super) host: String,
    pub(super) port: u16,
    /// Where the user's SQL finds its tables.
    pub(super) default_database: String,
    /// Where `table` is. As in SeaTunnel, the option `database` wins over the URL.
    pub(super) table_database: String,
    pub(super) user: String,
    pub(super) password: Option<SecretString>,
    pub(super) connect_timeout: Duration,
    /// How long we wait for an answer that the server is not working on.
    pub(super) silence_timeout: Duration,
    pub(super) lock_timeout: Duration,
    pub(super) tls: Tls,
}

#[derive(Clone)]
pub(super) struct Tls {
    pub(super) mode: MySqlSslMode,
    /// A file of authorities to trust beside the system's.
    pub(super) roots: Option<PathBuf>,
    /// The files of the client's certificate and key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

impl Settings {
    /// Reads what follows `mysql:` or `mariadb:`.
    pub(crate) fn parse(scheme: &str, rest: &str, login: &Login) -> Result<Self, ConfigError> {
        let url = server_url(&format!("{scheme}:{rest}")).ok_or_else(malformed)?;
        let host = host_of(&url)
            .filter(|host| !host.contains([',', '(']))
            .ok_or_else(malformed)?;
        let default_database = non_empty(url.path().trim_start_matches('/'))
            .or_else(|| login.database.clone())
            .ok_or_else(|| ConfigError::new("database", "must be set, or named in the URL"))?;

        let mut parameters = Parameters::new(login, url.query().unwrap_or_default());
        let user = parameters
            .take(&["user"])
            .or_else(|| non_empty(url.username()))
            .or_else(|| login.user.clone())
            .ok_or_else(|| ConfigError::new("username", "must be set"))?;
        let password = parameters
            .take(&["password"])
            .or_else(|| url.password().and_then(non_empty))
            .map(SecretString::from)
            .or_else(|| login.password.clone())
            .filter(|password| !password.expose_secret().is_empty());
        let endless_if_zero = |time: Duration| if time.is_zero() { Duration::MAX } else { time };
        let settings = Self {
            scheme: scheme.to_owned(),
            host,
            port: url.port().unwrap_or(3306),
            table_database: login
                .database
                .clone()
                .unwrap_or_else(|| default_database.clone()),
            default_database,
            user,
            password,
            connect_timeout: parameters
                .milliseconds("connectTimeout")?
                .map_or(CONNECT_TIMEOUT, endless_if_zero),
            silence_timeout: parameters
                .milliseconds("socketTimeout")?
                .map_or(SILENCE_TIMEOUT, endless_if_zero),
            lock_timeout: parameters
                .milliseconds("lockTimeout")?
                .unwrap_or(LOCK_TIMEOUT),
            tls: Tls::parse(&mut parameters, scheme == "mariadb")?,
        };
        parameters.finish(HARMLESS, &UNSUPPORTED)?;
        Ok(settings)
    }
}

impl Tls {
    fn parse(parameters: &mut Parameters, is_mariadb: bool) -> Result<Self, ConfigError> {
        let yes_or_no = [
            ("true", true),
            ("false", false),
            ("yes", true),
            ("no", false),
        ];
        let mut switch = |name| parameters.choice(name, &yes_or_no);
        let uses_tls = switch("useSSL")?;
        let requires_tls = switch("requireSSL")? == Some(true);
        let verifies = switch("verifyServerCertificate")?;
        let trusts = switch("trustServerCertificate")?;
        let roots = parameters.take(&["sslrootcert", "serverSslCert"]);

        // To MariaDB's driver, `useSSL=true` alone asks for the full check.
        let verifies = verifies
            .or(trusts.map(|trusts| !trusts))
            .unwrap_or(roots.is_some() || is_mariadb && uses_tls == Some(true));
        let implied_mode = match uses_tls {
            Some(false) => MySqlSslMode::Disabled,
            _ if verifies => MySqlSslMode::VerifyIdentity,
            Some(true) => MySqlSslMode::Required,
            None if requires_tls => MySqlSslMode::Required,
            None => MySqlSslMode::Preferred,
        };
        let certificate = parameters.take(&["sslcert"]);
        let identity = client_identity(certificate, parameters.take(&["sslkey"]))?;
        Ok(Self {
            mode: parameters
                .choice("sslMode", &TLS_MODES)?
                .unwrap_or(implied_mode),
            roots: roots.map(Into::into),
            identity,
        })
    }
}

fn malformed() -> ConfigError {
    malformed_url("jdbc:mysql://host:3306")
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let database = &self.default_database;
        write_url(f, &self.scheme, &self.host, self.port, database)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_after_a_semicolon_does_not_become_part_of_the_user() {
        let parsed = Settings::parse(
            "mysql",
            "//db/books?user=ada;password=hush",
            &Login::default(),
        );
        assert!(!parsed.err().unwrap().to_string().contains("hush"));
    }

    #[test]
    fn the_older_switches_choose_a_tls_mode_unless_one_is_named() {
        for (scheme, query, mode) in [
            ("mysql", "", "Preferred"),
            ("mysql", "useSSL=false&requireSSL=true", "Disabled"),
            ("mysql", "useSSL=true", "Required"),
            ("mysql", "requireSSL=true", "Required"),
            ("mysql", "verifyServerCertificate=true", "VerifyIdentity"),
            ("mysql", "sslrootcert=a.pem", "VerifyIdentity"),
            ("mysql", "useSSL=false&sslMode=required", "Required"),
            ("mariadb", "useSsl=true", "VerifyIdentity"),
            (
                "mariadb",
                "useSsl=true&trustServerCertificate=true",
                "Required",
            ),
        ] {
            let rest = format!("//ada@db/books?{query}");
            let settings = Settings::parse(scheme, &rest, &Login::default()).unwrap();
            assert_eq!(format!("{:?}", settings.tls.mode), mode, "{query}");
        }
    }
}
