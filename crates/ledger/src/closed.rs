//! A month as it was closed, and how the ledger has changed since.

use std::ops::Range;

use jiff::Timestamp;
use twox_hash::XxHash3_128;

use crate::{Balances, Book, Movement, Owner, Provider};

/// One account's part of a closed month.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClosedMonth {
    /// Whose books were closed.
    pub provider: Provider,
    /// Which of that provider's accounts.
    pub owner: Owner,
    /// Such as `2026-03`.
    pub month: String,
    /// The name of the zone in which it was closed.
    pub zone: String,
    /// The month in that zone.
    pub times: Range<Timestamp>,
    /// When it was last closed.
    pub closed_at: Timestamp,
    /// The rows that differ now, oldest first.
    pub rows: Vec<RowChange>,
    /// Whether more rows differ than are listed.
    pub has_more_rows: bool,
    /// The balances that differ now, as they also do after a change in an earlier month.
    pub balances: Vec<BalanceChange>,
}

impl ClosedMonth {
    /// Whether the month would be reported otherwise now.
    pub fn has_changed(&self) -> bool {
        !self.rows.is_empty() || self.has_more_rows || !self.balances.is_empty()
    }
}

/// What a close keeps of a row. It has no text of a payer's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct ClosedRow {
    /// Its `changed_at` is `None`, since a later edit that moves no money changes no month.
    pub movement: Movement,
    pub source_id: Option<String>,
    pub code: Option<String>,
}

/// How one row differs from the close.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum RowChange {
    Added(ClosedRow),
    Removed(ClosedRow),
    Changed { was: ClosedRow, now: ClosedRow },
}

impl RowChange {
    /// The changes that lead from the rows that only the close has to those that only the ledger has.
    pub fn between(mut only_closed: Vec<ClosedRow>, only_current: Vec<ClosedRow>) -> Vec<Self> {
        let mut changes = Vec::new();
        for now in only_current {
            let is_same_record = |was: &ClosedRow| {
                (&was.source_id, was.movement.book) == (&now.source_id, now.movement.book)
            };
            changes.push(match only_closed.iter().position(is_same_record) {
                Some(position) => Self::Changed {
                    was: only_closed.remove(position),
                    now,
                },
                None => Self::Added(now),
            });
        }
        changes.extend(only_closed.into_iter().map(Self::Removed));
        changes.sort_by_key(|change| change.row().movement.occurred_at);
        changes
    }

    /// The row as it is, or as it last was.
    pub fn row(&self) -> &ClosedRow {
        match self {
            Self::Added(row) | Self::Removed(row) | Self::Changed { now: row, .. } => row,
        }
    }

    /// `added`, `removed` or `changed`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Added(_) => "added",
            Self::Removed(_) => "removed",
            Self::Changed { .. } => "changed",
        }
    }
}

/// A book whose balances are not those of the close.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct BalanceChange {
    pub book: Book,
    pub was: Balances,
    pub now: Balances,
}

/// A hash of some rows in any order, by which a closed month is checked without reading its stored
/// rows. Closes store it, so what goes into it must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(pub u128);

impl Fingerprint {
    /// Adds a row that a close keeps.
    pub fn add_closed(&mut self, row: &ClosedRow) {
        self.add(&row.movement, row.source_id.as_deref(), row.code.as_deref());
    }

    /// As [`Self::add_closed`], for a row whose texts are borrowed.
    pub fn add(&mut self, row: &Movement, source_id: Option<&str>, code: Option<&str>) {
        self.0 = self.0.wrapping_add(hash_of(&[
            source_id.unwrap_or_default().as_bytes(),
            code.unwrap_or_default().as_bytes(),
            row.book.currency.as_str().as_bytes(),
            row.book.balance.name().as_bytes(),
            row.category.name().as_bytes(),
            &row.occurred_at.as_second().to_le_bytes(),
            &row.gross.unscaled().to_le_bytes(),
            &row.fee.unscaled().to_le_bytes(),
        ]));
    }
}

/// A hash that is the same on every machine and in every release.
pub(crate) fn hash_of(parts: &[&[u8]]) -> u128 {
    XxHash3_128::oneshot(&parts.join(&0))
}
