use std::{fmt, sync::Arc};

use secrecy::SecretString;

use crate::{ConfigError, connection::Driver};

/// Connection settings given beside a URL. As in JDBC, the URL's own parameters win.
#[derive(Clone, Debug, Default)]
pub struct Login {
    /// The user on the server.
    pub user: Option<String>,
    /// Its password.
    pub password: Option<SecretString>,
    /// The database on the server. A PostgreSQL URL that names one must agree.
    pub database: Option<String>,
    /// More parameters, with the names that they have in a URL.
    pub properties: Vec<(String, SecretString)>,
}

/// A database and how to reach it. `Display` and `Debug` show where it is and nothing more.
#[derive(Clone)]
pub struct Database {
    pub(crate) driver: Arc<dyn Driver>,
}

impl Database {
    /// Reads a `jdbc:sqlite:`, `jdbc:postgresql:`, `jdbc:mysql:` or `jdbc:mariadb:` URL, with or
    /// without its `jdbc:`, or a `postgres://` URL.
    ///
    /// `env` looks up environment variables: libpq's `PG*`, `HOME` and `USER` fill in what the URL
    /// and `login` leave open. Nothing is opened.
    ///
    /// # Errors
    /// If the URL is malformed or for another database, or a parameter is not honoured.
    pub fn from_url(
        url: &str,
        login: &Login,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let driver: Arc<dyn Driver> = match url.strip_prefix("jdbc:").unwrap_or(url).split_once(':')
        {
            #[cfg(feature = "sqlite")]
            Some(("sqlite", rest)) => Arc::new(crate::sqlite::Settings::parse(rest, login)?),
            #[cfg(feature = "postgres")]
            Some(("postgresql" | "postgres", rest)) => {
                let is_jdbc = url.starts_with("jdbc:");
                Arc::new(crate::postgres::Settings::parse(rest, is_jdbc, login, env)?)
            }
            #[cfg(feature = "mysql")]
            Some((scheme @ ("mysql" | "mariadb"), rest)) => {
                Arc::new(crate::mysql::Settings::parse(scheme, rest, login)?)
            }
            _ => {
                let requirement = "must start with `jdbc:sqlite:`, `jdbc:postgresql:`, \
                                   `jdbc:mysql:` or `jdbc:mariadb:`; no other database is supported";
                return Err(ConfigError::new("url", requirement));
            }
        };
        Ok(Self { driver })
    }

    /// The SQLite file at this path, whatever characters it has. Nothing is opened.
    #[cfg(feature = "sqlite")]
    pub fn file(path: impl Into<std::path::PathBuf>) -> Self {
        Self {
            driver: Arc::new(crate::sqlite::Settings::file(path.into())),
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.driver.fmt(f)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
