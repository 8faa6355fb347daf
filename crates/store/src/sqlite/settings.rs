use std::{fmt, path::PathBuf, time::Duration};

use super::handle::JournalMode;
use crate::{
    ConfigError, Login,
    connection::LOCK_TIMEOUT,
    parameters::{Parameters, decode},
};

/// These parameters only tune the Java driver and cannot change what is stored, so they are
/// ignored.
const HARMLESS: [&str; 6] = [
    "cache_size",
    "mmap_size",
    "shared_cache",
    "synchronous",
    "temp_store",
    "transaction_mode",
];

#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) path: PathBuf,
    pub(super) lock_timeout: Duration,
    pub(super) foreign_keys: bool,
    /// The mode in which the user wants the file left.
    pub(super) journal_mode: Option<JournalMode>,
    /// Whether an existing file's journal mode is never switched, which would rewrite its header.
    pub(super) keeps_journal: bool,
}

impl Settings {
    pub(crate) fn file(path: PathBuf) -> Self {
        Self {
            path,
            lock_timeout: LOCK_TIMEOUT,
            foreign_keys: true,
            journal_mode: None,
            keeps_journal: false,
        }
    }

    /// Reads what follows `jdbc:sqlite:`.
    pub(crate) fn parse(url: &str, login: &Login) -> Result<Self, ConfigError> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = match path.strip_prefix("file:") {
            Some(uri) => decode(uri.strip_prefix("//localhost").unwrap_or(uri)),
            None => path.to_owned(),
        };
        if path.is_empty() || path.starts_with(':') || path.ends_with('/') {
            let requirement = "must name a file, as in `jdbc:sqlite:books.db`";
            return Err(ConfigError::new("url", requirement));
        }
        let mut parameters = Parameters::new(login, query);
        let lock_timeout = parameters.milliseconds("busy_timeout")?;
        let modes = [("WAL", JournalMode::Wal), ("DELETE", JournalMode::Delete)];
        let on_or_off = [
            ("true", true),
            ("on", true),
            ("1", true),
            ("false", false),
            ("off", false),
            ("0", false),
        ];
        let settings = Self {
            path: path.into(),
            lock_timeout: lock_timeout.unwrap_or(LOCK_TIMEOUT),
            foreign_keys: parameters
                .choice("foreign_keys", &on_or_off)?
                .unwrap_or(true),
            journal_mode: parameters.choice("journal_mode", &modes)?,
            keeps_journal: false,
        };
        parameters.finish(&HARMLESS, &[])?;
        Ok(settings)
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
