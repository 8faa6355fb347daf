//! The times that an account's ledger covers. They are those of the provider's own table, its
//! *source*, unless someone has dropped the ledger.

use jiff::Timestamp;
use paysluice_ledger::{Backlog, Evidence};
use serde::{Deserialize, Serialize};

use super::LEDGER;
use crate::{
    Change, Coverage, Error, Provider,
    positions::{Position, Positions},
    provider::layout,
};

/// The times whose rows have been booked. It is the ledger's position, so it goes with that table.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Booked(pub(crate) Coverage);

impl Position for Booked {
    const NAME: &'static str = "booked";
}

/// A time before which the provider has no row of the account. It is the source table's position.
#[derive(Serialize, Deserialize)]
pub(crate) struct NoRowsBefore(pub(crate) Timestamp);

impl Position for NoRowsBefore {
    const NAME: &'static str = "no_rows_before";
}

fn covered_by_source(provider: Provider, positions: &Positions) -> Result<Coverage, Error> {
    let source = layout(provider).ledger_source();
    Ok(positions.progress(&source)?.covered)
}

/// The times for which the ledger holds all of the account's rows.
pub(crate) fn booked(provider: Provider, positions: &Positions) -> Result<Coverage, Error> {
    let Booked(booked) = positions.or_default(LEDGER)?;
    Ok(booked.shared_with(&covered_by_source(provider, positions)?))
}

/// The times whose rows the provider's own table holds, and the ledger does not.
pub(crate) fn unbooked(provider: Provider, positions: &Positions) -> Result<Coverage, Error> {
    Ok(covered_by_source(provider, positions)?.without(&booked(provider, positions)?))
}

/// Commit this with every change to what the source covers.
pub(crate) fn save_unbooked(covered: &Coverage, unbooked: &Coverage) -> Result<Change, Error> {
    Change::save(LEDGER, &Booked(covered.without(unbooked)))
}

/// [`booked`], with the times that are known to have no row.
pub(crate) fn known_times(provider: Provider, positions: &Positions) -> Result<Coverage, Error> {
    let mut known = booked(provider, positions)?;
    if let Some(NoRowsBefore(time)) = positions.get(&layout(provider).ledger_source())?
        && known.ranges().iter().any(|range| range.contains(&time))
    {
        known.add(Coverage::BEGINNING..time);
    }
    Ok(known)
}

/// What the ledger may still lack: what its source has, and what a sync set out to read.
pub(super) fn backlog(evidence: &Evidence, positions: &Positions) -> Result<Backlog, Error> {
    let mut backlog = layout(evidence.provider).backlog(positions, evidence)?;
    if let Some(source) = covered_by_source(evidence.provider, positions)?.span() {
        backlog.wanted_since = backlog.wanted_since.into_iter().chain([source.start]).min();
        backlog.wanted_until = backlog.wanted_until.max(Some(source.end));
    }
    Ok(backlog)
}
