//! MySQL's and MariaDB's errors, less anything that could quote a value.

use std::io;

use sqlx::mysql::MySqlDatabaseError;

use crate::{
    Error,
    ErrorKind::{self, Failed, Mismatch, Unavailable},
};

/// How the messages that name a column or a constraint start, and what stands before the name.
const NAMING_MESSAGES: [(&str, &str, &str); 7] = [
    ("Duplicate entry '", "' for key '", "key"),
    ("Data too long for", " column '", "column"),
    ("Out of range value for", " column '", "column"),
    ("Incorrect string value", " column '", "column"),
    ("Column '", "Column '", "column"),
    ("Check constraint '", "Check constraint '", "constraint"),
    ("CONSTRAINT `", "CONSTRAINT `", "constraint"),
];

/// The number of an error that a trigger or a function raises, with any text.
const RAISED: u16 = 1644;

/// The server has seen no row and no statement of the user's, so its words are safe to show.
pub(super) fn at_login(error: sqlx::Error) -> Error {
    let Some(refusal) = refusal(&error) else {
        return transport(error);
    };
    let message = refusal.message();
    match refusal.number() {
        1044 | 1045 => Error::failed(format!(
            "{message}; check `username`, `password` and the user's grants"
        )),
        1049 => Error::mismatch(format!("{message}; create it first")),
        number => Error::new(meaning(number).0, message),
    }
}

/// Shows only the messages that just name a table or a column. A syntax error quotes the statement,
/// where a variable may have put a secret.
pub(super) fn at_compiling(error: sqlx::Error) -> Error {
    match refusal(&error) {
        Some(refusal) if [1054, 1136, 1146].contains(&refusal.number()) => {
            Error::mismatch(refusal.message())
        }
        _ => redacted(error),
    }
}

/// Converts the error of a statement that has touched rows. Any message, even a trigger's, may
/// quote one, so only the number and the names are shown.
pub(super) fn redacted(error: sqlx::Error) -> Error {
    let Some(refusal) = refusal(&error) else {
        return transport(error);
    };
    let number = refusal.number();
    match number {
        1205 | 1213 | 3058 => return Error::locked(),
        // The message names the privilege, the user and the table.
        1044 | 1142 | 1143 if refusal.code() == Some("42000") => {
            return Error::failed(format!("{}; grant it", refusal.message()));
        }
        _ => {}
    }
    let (kind, what) = meaning(number);
    let named = named_in(refusal.message()).filter(|_| number != RAISED);
    let named = named.unwrap_or_default();
    Error::new(kind, format!("{what} (error {number}{named})"))
}

/// The error for a warning with which the server has let a changed value or a lost row pass.
pub(super) fn from_warning(number: u16, message: &str) -> Error {
    let named = named_in(message).unwrap_or_default();
    let (_, what) = meaning(number);
    Error::failed(format!("{what} (warning {number}{named})"))
}

fn refusal(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// A quoted value comes before the name, so the last match is the server's own.
fn named_in(message: &str) -> Option<String> {
    let mut forms = NAMING_MESSAGES.iter();
    let (_, before, what) = forms.find(|(start, ..)| message.starts_with(start))?;
    let (_, rest) = message.rsplit_once(before)?;
    let (name, _) = rest.split_once(['\'', '`'])?;
    Some(format!(", {what} `{name}`"))
}

fn meaning(number: u16) -> (ErrorKind, &'static str) {
    match number {
        1021 | 1114 => (Failed, "the server's disk is full"),
        1040 | 1203 | 1226 => (Unavailable, "the server has too many connections"),
        1048 | 1364 => (Failed, "a row has no value for a NOT NULL column"),
        1053 | 1927 | 4031 => (
            Unavailable,
            "the server is stopping, or has closed the connection",
        ),
        1062 | 1586 => (Failed, "two rows have the same unique key"),
        1064 | 1149 => (Mismatch, "the server finds a syntax error"),
        1059 | 1103 | 1166 | 1300 => (
            Mismatch,
            "the server does not allow a table's or a column's name",
        ),
        1117 | 1118 => (
            Mismatch,
            "the table has too many columns for the server; drop some with a Filter transform",
        ),
        1137 => (
            Mismatch,
            "a statement names the table twice, which MySQL does not allow while it is new; create the table first",
        ),
        1153 => (
            Failed,
            "a statement is larger than the server's max_allowed_packet",
        ),
        1216 | 1217 | 1451 | 1452 => (Failed, "a row breaks a foreign key"),
        1264 => (Failed, "a number is too large for its column"),
        1265 => (Failed, "a value would be rounded or cut to fit its column"),
        1290 | 1792 | 1836 => (Failed, "the database is read-only"),
        1292 => (Failed, "a value is not valid for its type"),
        1317 | 1969 | 3024 => (Failed, "the statement was cancelled or ran out of time"),
        1366 | 3988 => (
            Failed,
            "a value does not suit its column's type or character set; text needs utf8mb4",
        ),
        1406 => (Failed, "a value is too long for its column"),
        RAISED => (Failed, "a trigger or a function raised an error"),
        1665 => (
            Mismatch,
            "the server's binlog_format is STATEMENT; a load needs ROW or MIXED",
        ),
        // An upsert raises this on purpose.
        1690 => (
            Failed,
            "a unique key takes two different records for one, or an expression is out of range; \
             give the key's columns a binary collation, and drop any other unique key",
        ),
        1173 | 3750 => (
            Mismatch,
            "the server wants a primary key on every table; create the table with an AUTO_INCREMENT column of its own",
        ),
        3819 | 4025 => (Failed, "a row breaks a check"),
        _ => (Failed, "the server refused the statement"),
    }
}

fn transport(error: sqlx::Error) -> Error {
    let is_about_tls = |cause: &io::Error| {
        use io::ErrorKind::{InvalidData, NotFound, PermissionDenied};
        // The last two are about the files of certificates.
        matches!(cause.kind(), InvalidData | NotFound | PermissionDenied)
    };
    let tls = |cause: &dyn std::fmt::Display| {
        Error::failed(format!(
            "cannot set up TLS: {cause}; check `sslMode`, `sslrootcert` and any `sslcert`"
        ))
    };
    match error {
        sqlx::Error::Tls(ref cause) => tls(cause).caused_by(error),
        sqlx::Error::Io(cause) if is_about_tls(&cause) => tls(&cause).caused_by(cause),
        sqlx::Error::Io(cause) => {
            let message = format!(
                "no connection to the server: {cause}; check that it runs and can be reached"
            );
            Error::new(Unavailable, message).caused_by(cause)
        }
        // The library's other messages may quote what the server sent.
        _ => Error::failed(
            "the server's answer was not understood; check that it is MySQL or MariaDB, and that \
             the user logs in with a password",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_imitates_the_message_is_not_taken_for_a_name() {
        let message = "Duplicate entry 'a' for key 'ada'' for key 't.id'";
        assert_eq!(named_in(message).unwrap(), ", key `t.id`");
        assert_eq!(named_in("Incorrect date value: 'Column 'ada''"), None);
    }
}
