//! Whether a statement can be relied on.

use paysluice_flow::{Error, ErrorKind};
use paysluice_ledger::{Coverage, Statement};

use crate::words::describe_coverage;

/// Demands that every book adds up, and that the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::Failed`] if a book differs from its provider's balances; else as [`require_covered`].
pub fn require_sound(statement: &Statement) -> Result<(), Error> {
    let checks = statement.books.iter().map(|book| book.check);
    let differing = checks.filter(|check| check.differs());
    let differing: Vec<_> = differing.map(|check| check.to_string()).collect();
    if differing.is_empty() {
        return require_covered(&statement.coverage);
    }
    Err(Error::failed(format!(
        "{}; `paysluice verify --repair` reads the rows again",
        differing.join("; ")
    )))
}

/// Demands that the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::TryLater`] if it falls short for any provider.
pub fn require_covered(coverage: &[Coverage]) -> Result<(), Error> {
    let short = coverage.iter().filter(|own| own.falls_short);
    let short: Vec<_> = short.map(describe_coverage).collect();
    if short.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the database does not cover the whole range. {} Choose a range within that (--since alone \
         ends where the sync does), or sync more of what the provider still has",
        short.join(" ")
    );
    Err(Error::new(ErrorKind::TryLater, message))
}
