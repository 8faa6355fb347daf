//! SQLite's errors, less anything that could quote a value.

use std::io;

use rusqlite::{ErrorCode, ffi};

use crate::Error;

const FREE_SPACE: &str = "check the disk and any quota, and free some space";
const CHECK_ACCESS: &str = "check that this user may read and write the file and its folder";

/// The failures whose messages name only tables, columns and constraints.
const NAMES_ONLY: [i32; 6] = [
    ffi::SQLITE_CONSTRAINT_CHECK,
    ffi::SQLITE_CONSTRAINT_DATATYPE,
    ffi::SQLITE_CONSTRAINT_FOREIGNKEY,
    ffi::SQLITE_CONSTRAINT_NOTNULL,
    ffi::SQLITE_CONSTRAINT_PRIMARYKEY,
    ffi::SQLITE_CONSTRAINT_UNIQUE,
];

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            // `failure` is only a code, so unlike `message` it cannot quote a value.
            rusqlite::Error::SqliteFailure(failure, message) => {
                explain(failure, message).caused_by(failure)
            }
            _ => Self::failed("SQLite cannot run the statement"),
        }
    }
}

fn explain(failure: ffi::Error, message: Option<String>) -> Error {
    let plain = Error::failed(format!("SQLite: {failure}"));
    match (failure.code, message) {
        (ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked, _) => Error::locked(),
        (ErrorCode::NotADatabase, _) => {
            Error::mismatch("the file is not an SQLite database; name another")
        }
        // A quota or a limit on a file's size comes as a failed write.
        (ErrorCode::DiskFull | ErrorCode::SystemIoFailure, _) => plain.advising(FREE_SPACE),
        (ErrorCode::CannotOpen | ErrorCode::ReadOnly, _) => plain.advising(CHECK_ACCESS),
        (ErrorCode::DatabaseCorrupt, _) => {
            plain.advising("restore the file from a backup, or fill a new one")
        }
        (_, Some(message)) if NAMES_ONLY.contains(&failure.extended_code.get()) => {
            Error::failed(message)
        }
        _ => plain,
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};

        let plain = Self::failed(format!("cannot write the file: {error}"));
        let explained = match error.kind() {
            PermissionDenied | ReadOnlyFilesystem => plain.advising(CHECK_ACCESS),
            StorageFull | QuotaExceeded => plain.advising(FREE_SPACE),
            _ => plain,
        };
        explained.caused_by(error)
    }
}

/// An error from compiling a statement, which has seen no row. Syntax errors quote the statement,
/// where a variable may have put a secret.
pub(super) fn invalid_statement(error: rusqlite::Error) -> Error {
    match error {
        rusqlite::Error::SqlInputError { msg, .. }
            if msg.starts_with("near ") || msg.starts_with("unrecognized token") =>
        {
            Error::mismatch("SQLite finds a syntax error")
        }
        rusqlite::Error::SqlInputError { msg, .. } => Error::mismatch(msg),
        rusqlite::Error::SqliteFailure(failure, Some(message))
            if failure.extended_code.get() == ffi::SQLITE_ERROR =>
        {
            Error::mismatch(message)
        }
        other => other.into(),
    }
}
