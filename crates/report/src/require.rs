//! Turns a statement that cannot be relied on into an error that says what to do.

use paysluice_flow::{Error, ErrorKind};
use paysluice_ledger::{AccountCoverage, Explanation, Payout, Provider, Statement};

use crate::words::{Clock, MOST_ACCOUNTS_DESCRIBED, describe_coverage};
use crate::{closes, payouts};

/// What to try if PayPal's rows all match and a balance still differs.
pub const EARLIER_START: &str = "sync PayPal up to now with an earlier --since, as a payment may be \
    listed outside the times in which it moved the balance";

const REPAIR: &str = "`paysluice verify --repair` reads the rows again";

/// Demands that every book and payout adds up, that closed months are as they were closed, and that
/// the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::Failed`] if anything differs; else as [`require_covered`].
pub fn require_sound(statement: &Statement) -> Result<(), Error> {
    let checks = statement.books.iter().map(|book| &book.check);
    let differing: Vec<_> = checks.filter(|check| check.differs()).collect();
    let mut parts = first_few(differing.iter().map(ToString::to_string));
    parts.extend(first_few(payouts::differences(statement).into_iter()));
    if !parts.is_empty() {
        parts.push(REPAIR.to_owned());
    }
    if differing.iter().any(|check| check.may_need_earlier_start()) {
        parts.push(format!("if that finds nothing, {EARLIER_START}"));
    }
    parts.extend(closes::objection(statement));
    match parts.is_empty() {
        true => require_covered(&statement.coverage),
        false => Err(Error::failed(parts.join("; "))),
    }
}

/// Demands that the ledger has all of a payout's rows, and that they add up to it.
///
/// # Errors
/// [`ErrorKind::TryLater`] if a sync may bring them; else [`ErrorKind::Failed`].
pub fn require_explained(payout: &Payout) -> Result<(), Error> {
    let (kind, why) = match payout.explanation {
        Explanation::AddsUp => return Ok(()),
        Explanation::Differs(_) => {
            let difference = payouts::difference(payout).unwrap_or_default();
            return Err(Error::failed(format!("{difference}; {REPAIR}")));
        }
        Explanation::NothingToMatch => (
            ErrorKind::Failed,
            "it is a manual payout or a withdrawal, which takes a sum from the balance and no \
             particular rows; export its month instead",
        ),
        Explanation::RowsNotSynced => (
            ErrorKind::TryLater,
            "some are from times that are not synced; sync with an earlier --since",
        ),
        _ => (
            ErrorKind::TryLater,
            "Stripe names them some hours after an automatic payout, and never for a manual one; \
             sync later, with a key that may read payouts",
        ),
    };
    Err(Error::new(
        kind,
        format!("this payout's rows are not known: {why}"),
    ))
}

/// Demands that the ledger covers the range that was asked for.
///
/// # Errors
/// [`ErrorKind::TryLater`] if it falls short for any provider.
pub fn require_covered(coverage: &[AccountCoverage]) -> Result<(), Error> {
    let short: Vec<_> = coverage.iter().filter(|own| own.falls_short).collect();
    if short.is_empty() {
        return Ok(());
    }
    let facts = first_few(short.iter().map(|it| describe_coverage(it, &Clock::UTC)));
    let is_unsynced = |own: &&AccountCoverage| own.covered.is_empty();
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
            "Run the sync again to finish it, or choose a range within the synced times"
        }
        None if short.iter().any(|own| own.covered.len() > 1) => {
            "Run `paysluice sync` to fill the gaps, or choose a range within the synced times"
        }
        None => {
            "Choose a range within the synced times, or leave out --until to end where the sync does. \
             To keep the range, sync all of it, some hours after its end"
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
