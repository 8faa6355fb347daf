//! The files that a command reads or writes, so that none of its outputs replaces another.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use paysluice_sinks::{Footprint, Location};
use paysluice_store::{Database, Login};

use crate::{Variables, is_database, names::holds_secret};

const CREDENTIALS: &str = "a file of credentials";
/// The variables that name keys and certificates, besides the `_FILE` of each secret.
const CREDENTIAL_VARIABLES: [&str; 6] = [
    "AWS_CA_BUNDLE",
    "PGPASSFILE",
    "PGSSLCERT",
    "PGSSLKEY",
    "PGSSLROOTCERT",
    "SSL_CERT_FILE",
];
const CREDENTIAL_PARAMETERS: [&str; 5] = [
    "passfile",
    "serverSslCert",
    "sslcert",
    "sslkey",
    "sslrootcert",
];
const SERVER_SCHEMES: [&str; 4] = ["mariadb:", "mysql:", "postgres:", "postgresql:"];
const CREDENTIALS_AT_HOME: [&str; 2] = [".pgpass", ".postgresql/root.crt"];
/// What SQLite appends to a database's name for the files that belong to it.
const JOURNALS: [&str; 3] = ["-journal", "-shm", "-wal"];

/// Files on this machine and on S3, each with the words that a message has for it.
///
/// A name that is malformed is left out: whatever uses it will say what is wrong.
#[derive(Default)]
pub struct FilesInUse(RefCell<Vec<(Footprint, &'static str)>>);

impl FilesInUse {
    /// The files of credentials that the variables name or imply.
    pub fn of_credentials(variables: &Variables) -> Self {
        let files = Self::default();
        let secrets = variables.names_with_files().filter(|it| holds_secret(it));
        for path in secrets.filter_map(|name| variables.file(name)) {
            files.add_path(path, CREDENTIALS);
        }
        for name in CREDENTIAL_VARIABLES {
            files.add_path(variables.environment(name).unwrap_or_default(), CREDENTIALS);
        }
        if let Some(home) = variables.environment("HOME") {
            for name in CREDENTIALS_AT_HOME {
                files.add_path(Path::new(&home).join(name), CREDENTIALS);
            }
        }
        files
    }

    /// Adds a file on this machine.
    pub fn add_path(&self, path: impl Into<PathBuf>, role: &'static str) {
        if let Ok(location) = Location::local(path) {
            self.add(Footprint::file(location), role);
        }
    }

    /// Adds a command's `DEST`: a file, an S3 object or a database.
    pub fn add_destination(&self, text: &str, variables: &Variables) {
        if is_database(text) {
            self.add_database(text, variables);
        } else if let Ok(location) = Location::parse(text, |name| variables.environment(name)) {
            self.add(Footprint::file(location), "the file of --out");
        }
    }

    /// Adds an SQLite database's files, or the files of credentials that a server's URL names.
    pub fn add_database(&self, text: &str, variables: &Variables) {
        let url = text.strip_prefix("jdbc:").unwrap_or(text);
        if url.starts_with("sqlite:") {
            let environment = |name: &str| variables.environment(name);
            // An SQLite database displays as its path.
            if let Ok(database) = Database::from_url(url, &Login::default(), &environment) {
                self.add_sqlite(database.to_string().into());
            }
        } else if SERVER_SCHEMES.iter().any(|scheme| url.starts_with(scheme)) {
            let (_, query) = url.split_once('?').unwrap_or_default();
            for (name, value) in form_urlencoded::parse(query.as_bytes()) {
                self.add_connection_parameter(&name, &value);
            }
        } else {
            self.add_sqlite(text.into());
        }
    }

    /// The words for what writing to `file` would replace, if anything.
    pub fn role_of(&self, file: &Location) -> Option<&'static str> {
        let files = self.0.borrow();
        let (_, role) = files.iter().find(|(own, _)| own.includes(file))?;
        Some(role)
    }

    pub(crate) fn add(&self, files: Footprint, role: &'static str) {
        self.0.borrow_mut().push((files, role));
    }

    pub(crate) fn add_variable(&self, name: &str, variables: &Variables) {
        if let Some(path) = variables.file(name) {
            self.add_path(path, "the file of one of the job's variables");
        }
    }

    pub(crate) fn add_connection_parameter(&self, name: &str, value: &str) {
        if CREDENTIAL_PARAMETERS.contains(&name) {
            self.add_path(value, CREDENTIALS);
        }
    }

    fn add_sqlite(&self, path: PathBuf) {
        // SQLite keeps the journals beside the file that a link leads to.
        let path = path.canonicalize().unwrap_or(path);
        for suffix in JOURNALS {
            let mut journal = path.clone();
            journal.as_mut_os_string().push(suffix);
            self.add_path(journal, "a journal of the database");
        }
        self.add_path(path, "the database");
    }
}
