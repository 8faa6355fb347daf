//! PostgreSQL's errors, less anything that could quote a value.

use std::{error::Error as _, io};

use tokio_postgres::error::{DbError, ErrorPosition, SqlState};

use crate::{Error, ErrorKind};

/// Shows the server's message, which is safe only where no row was involved: logging in, reading
/// the catalog and compiling. All other statements go through [`redacted`].
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            return transport(error);
        };
        // A syntax error or a bad literal quotes the statement, where a variable may have put a
        // secret.
        let code = refusal.code();
        let quotes = *code == SqlState::SYNTAX_ERROR || code.code().starts_with("22");
        if quotes || kind(code) == ErrorKind::Unavailable {
            return redacted(error);
        }
        let advice = match *code {
            SqlState::INVALID_PASSWORD => "; check `username` and `password`",
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                "; check the role's name, and that the server lets it in"
            }
            SqlState::INVALID_CATALOG_NAME => "; create it first",
            SqlState::INDETERMINATE_DATATYPE => "; add a cast, as in `?::text`",
            _ => "",
        };
        refused(code, format!("{}{advice}", refusal.message()))
    }
}

/// Converts the error of a statement that has touched rows. Any message, even a trigger's, may
/// quote one, so only the code and the names are shown.
pub(super) fn redacted(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        None => transport(error),
        Some(refusal) => match *refusal.code() {
            SqlState::LOCK_NOT_AVAILABLE | SqlState::T_R_DEADLOCK_DETECTED => Error::locked(),
            _ => refused(refusal.code(), describe(refusal)),
        },
    }
}

fn refused(code: &SqlState, message: String) -> Error {
    match *code {
        SqlState::INSUFFICIENT_PRIVILEGE => Error::denied(message),
        _ => Error::new(kind(code), message),
    }
}

/// Whether PgBouncer has refused the connection's `options`.
pub(super) fn is_unsupported_parameter(error: &tokio_postgres::Error) -> bool {
    let refusal = error.as_db_error();
    refusal.is_some_and(|it| it.message().starts_with("unsupported startup parameter"))
}

pub(super) fn is_tls(error: &tokio_postgres::Error) -> bool {
    io_cause(error)
        .and_then(io::Error::get_ref)
        .is_some_and(|cause| cause.is::<rustls::Error>())
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

/// Converts an error that is not the server's own, and so cannot quote a row.
fn transport(error: tokio_postgres::Error) -> Error {
    let cause = error
        .source()
        .map_or_else(String::new, |cause| format!(": {cause}"));
    let (kind, advice) = if is_tls(&error) {
        (
            ErrorKind::Failed,
            "check `sslmode`, `sslrootcert` and any `sslcert`",
        )
    } else if error.is_closed() || io_cause(&error).is_some() {
        let advice = "check that the server runs and can be reached";
        (ErrorKind::Unavailable, advice)
    } else {
        (ErrorKind::Failed, "check the connection settings")
    };
    Error::new(kind, format!("{error}{cause}; {advice}")).caused_by(error)
}

fn kind(code: &SqlState) -> ErrorKind {
    match code.code().as_bytes() {
        b"53300" | b"55P03" | [b'0', b'8', ..] | [b'4', b'0', ..] | [b'5', b'7', b'P', ..] => {
            ErrorKind::Unavailable
        }
        [b'4', b'2', ..] | [b'3', b'D' | b'F', ..] | [b'2', b'B', ..] => ErrorKind::Mismatch,
        _ => ErrorKind::Failed,
    }
}

fn describe(refusal: &DbError) -> String {
    let code = refusal.code().code();
    let what = match code {
        "22001" => "a value is too long for its column",
        "22003" => "a number is too large for its column",
        "23502" => "a row has no value for a NOT NULL column",
        "23503" => "a row breaks a foreign key",
        "23505" => "two rows have the same unique key",
        "23514" => "a row breaks a check or fits no partition",
        "25001" | "2D000" => "the statement cannot run inside the load's transaction",
        "25006" => "the database is read-only",
        "2BP01" => "a view or another object depends on what would be dropped",
        "42501" => "the user lacks a privilege that the run needs",
        "42601" => "PostgreSQL finds a syntax error",
        "42P10" => "the table has no unique key that an upsert can use",
        "53100" => "the server's disk is full",
        "53300" => "the server has too many connections",
        "55000" if refusal.routine() == Some("CheckCmdReplicaIdentity") => {
            "the table is published and has no replica identity, which its owner can give it with \
             ALTER TABLE … REPLICA IDENTITY FULL"
        }
        "57014" => "the statement was cancelled or ran out of time",
        _ if code.starts_with("57P") => "the server is starting or stopping",
        _ if code.starts_with("22") => "a value is not valid for its type",
        _ if code.starts_with("P0") => "a trigger or a function raised an error",
        _ => "PostgreSQL refused the statement",
    };
    let mut facts = vec![format!("SQLSTATE {code}")];
    // RAISE can put anything in these fields.
    if refusal.routine() != Some("exec_stmt_raise") {
        facts.extend(refusal.column().map(|name| format!("column `{name}`")));
        facts.extend(
            refusal
                .constraint()
                .map(|name| format!("constraint `{name}`")),
        );
    }
    if let Some(ErrorPosition::Original(at)) = refusal.position() {
        facts.push(format!("near character {at}"));
    }
    format!("{what} ({}); the server's log has more", facts.join(", "))
}
