//! The times in which the rows do not lead from one stored balance to the next.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use paysluice_ledger::Provider;
use paysluice_store::{Archive, Change, State};

use super::{read, readings, rows};
use crate::{Coverage, Error, select::has_table};

fn key(provider: Provider) -> String {
    format!("_balances.{}_differs", provider.name())
}

/// Whether the last comparison of the rows with the balances found a difference.
pub(super) fn are_suspected(provider: Provider, state: &State) -> bool {
    state.contains_key(&key(provider))
}

pub(super) fn suspect(provider: Provider, differs: bool) -> Change {
    Change::State {
        key: key(provider),
        value: differs.then(String::new),
    }
}

/// The times between two stored balances that the rows do not join. It reads no row unless a sync
/// saw a difference when it last stored or checked the balances.
pub(crate) async fn differing_stretches(
    archive: &Archive,
    provider: Provider,
) -> Result<Coverage, Error> {
    if !are_suspected(provider, &archive.state().await?) || !has_table(archive, rows::NAME).await? {
        return Ok(Coverage::default());
    }
    find(archive, provider).await
}

/// Reads all of the provider's rows.
pub(super) async fn find(archive: &Archive, provider: Provider) -> Result<Coverage, Error> {
    let evidence = readings::evidence(archive, provider).await?;
    let differing = read::audit(archive, evidence, None).await?.differing;
    // A balance includes the rows of its own second.
    let with_end = |times: Range<Timestamp>| {
        let end = times.end.checked_add(SignedDuration::from_secs(1));
        times.start.max(Coverage::BEGINNING)..end.unwrap_or(times.end)
    };
    Ok(differing.into_iter().map(with_end).collect())
}
