//! Removes what is left of overwritten and deleted values in a file. Every call blocks.

use super::handle::Handle;
use crate::{Error, ErrorKind};

const HAS_SAMPLES: &str = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat4')";

/// Writes every page anew. In WAL mode the old ones stay until [`empty_log`].
pub(super) fn rebuild(handle: &mut Handle) -> Result<(), Error> {
    let connection = &handle.connection;
    // ANALYZE keeps samples of indexed values, which outlive the rows that they came from.
    if connection.query_one(HAS_SAMPLES, [], |row| row.get(0))? {
        connection.execute("DELETE FROM sqlite_stat4", [])?;
    }
    // VACUUM would apply the page size that the connection has asked for in case the file was new.
    let page_bytes: i64 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    connection.pragma_update(None, "page_size", page_bytes)?;
    Ok(connection.execute_batch("VACUUM")?)
}

pub(super) fn empty_log(handle: &mut Handle) -> Result<(), Error> {
    match handle.empty_log()? {
        true => Ok(()),
        false => Err(Error::locked()),
    }
}

pub(super) fn explain(error: Error) -> Error {
    if !error.is_locked() {
        return error.during("removing old values from the file");
    }
    Error::new(
        ErrorKind::Unavailable,
        "another run or program is reading or writing the file, so old values cannot be removed \
         from it yet; run again when that has finished",
    )
}
