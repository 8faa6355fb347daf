//! SQLite's errors, less anything that could quote a value.

use std::io;

use rusqlite::{ErrorCode, ffi};

use crate::Error;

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
            rusqlite::Error::SqliteFailure(failure, message) => match (failure.code, message) {
                (ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked, _) => Self::locked(),
                (ErrorCode::NotADatabase, _) => {
                    Self::mismatch("the file is not an SQLite database; name another")
                }
                // A quota or a limit on a file's size comes as a failed write.
                (ErrorCode::DiskFull | ErrorCode::SystemIoFailure, _) => Self::failed(format!(
                    "SQLite: {failure}; check the disk and any quota, and free some space"
                )),
                (_, Some(message)) if NAMES_ONLY.contains(&failure.extended_code.get()) => {
                    Self::failed(message)
                }
                _ => Self::failed(format!("SQLite: {failure}")),
            },
            _ => Self::failed("SQLite cannot run the statement"),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::failed(format!("cannot write the file: {error}"))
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
