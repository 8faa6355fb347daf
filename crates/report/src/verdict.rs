//! Whether a statement can be relied on.

use paysluice_flow::{Error, ErrorKind};
use paysluice_ledger::{Coverage, Provider, Statement};

use crate::words::{MOST_ACCOUNTS_DESCRIBED, describe_coverage};

/// What to try if PayPal's rows all match and a balance still differs.
pub const EARLIER_START: &str = "sync PayPal up to now with an earlier --since, as a payment may be \
    listed outside the times in which it moved the balance";

/// Demands that every book adds up, and that the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::Failed`] if a book differs from its provider's balances; else as [`require_covered`].
pub fn require_sound(statement: &Statement) -> Result<(), Error> {
    let checks = statement.books.iter().map(|book| &book.check);
    let differing: Vec<_> = checks.filter(|check| check.differs()).collect();
    if differing.is_empty() {
        return require_covered(&statement.coverage);
    }
    let mut parts: Vec<_> = first_few(differing.iter().map(ToString::to_string));
    parts.push("`paysluice verify --repair` reads the rows again".to_owned());
    if differing.iter().any(|check| check.may_need_earlier_start()) {
        parts.push(format!("if that finds nothing, {EARLIER_START}"));
    }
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
    let facts = first_few(short.iter().copied().map(describe_coverage));
    let is_unsynced = |own: &&Coverage| own.covered.is_empty();
    let advice = match short.iter().copied().find(is_unsynced) {
        _ if short.iter().all(|own| own.owner.has_left) => "No sync can read the rest any more",
        Some(own) if own.provider == Provider::Stripe => {
            "Sync Stripe to its end, with balance_transactions among its resources"
        }
        Some(_) => "Sync PayPal to its end",
        None if short.iter().any(|own| !own.unexplained.is_empty()) => {
            "`paysluice verify --repair` reads those times again"
        }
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

fn first_few(mut facts: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let mut first: Vec<_> = facts.by_ref().take(MOST_ACCOUNTS_DESCRIBED).collect();
    if facts.len() > 0 {
        first.push(format!("({} more are left out here)", facts.len()));
    }
    first
}
