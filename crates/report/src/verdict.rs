//! Whether a statement can be relied on.

use paysluice_flow::{Error, ErrorKind};
use paysluice_ledger::{Check, Coverage, Provider, Statement};

use crate::words::describe_coverage;

/// Demands that every book adds up, and that the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::Failed`] if a book differs from its provider's balances; else as [`require_covered`].
pub fn require_sound(statement: &Statement) -> Result<(), Error> {
    let checks = statement.books.iter().map(|book| book.check);
    let differing: Vec<_> = checks.filter(Check::differs).collect();
    if differing.is_empty() {
        return require_covered(&statement.coverage);
    }
    let mut parts: Vec<_> = differing.iter().map(Check::to_string).collect();
    parts.push("`paysluice verify --repair` reads the rows again".to_owned());
    let remedy = differing.iter().find_map(Check::remedy);
    parts.extend(remedy.map(|remedy| format!("if that finds nothing, {remedy}")));
    Err(Error::failed(parts.join("; ")))
}

/// Demands that the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::TryLater`] if it falls short for any provider.
pub fn require_covered(coverage: &[Coverage]) -> Result<(), Error> {
    let short: Vec<_> = coverage.iter().filter(|own| own.falls_short).collect();
    if short.is_empty() {
        return Ok(());
    }
    let facts: Vec<_> = short.iter().copied().map(describe_coverage).collect();
    let is_unsynced = |own: &&Coverage| own.covered.is_empty();
    let advice = match short.iter().copied().find(is_unsynced) {
        Some(own) if own.provider == Provider::Stripe => {
            "Sync Stripe to its end, with balance_transactions among its resources"
        }
        Some(_) => "Sync PayPal to its end",
        None if short.iter().any(|own| own.is_unfinished) => {
            "Run the sync again to finish it, or choose a range within that"
        }
        None => {
            "Choose a range within that (--since alone ends where the sync does), or sync more of \
             what the provider still has, once the range's end is some hours past"
        }
    };
    let message = format!(
        "the database does not cover the whole range. {} {advice}",
        facts.join(" ")
    );
    Err(Error::new(ErrorKind::TryLater, message))
}
