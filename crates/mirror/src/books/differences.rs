//! The times in which the rows do not lead from one stored balance to the next.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{BALANCES, LEDGER, balances, read};
use crate::{Coverage, Destination, Error, positions::Position};

/// Whether the last comparison of the rows with the balances found a difference.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Differs(pub(crate) bool);

impl Position for Differs {
    const NAME: &'static str = "differs";
}

/// The times between two stored balances that the rows do not join. It reads no row unless a sync
/// saw a difference when it last stored or checked the balances.
pub(crate) async fn differing_stretches(destination: &Destination) -> Result<Coverage, Error> {
    let Differs(differs) = destination.positions().await?.or_default(BALANCES)?;
    if !differs || !destination.archive.has_table(LEDGER).await? {
        return Ok(Coverage::default());
    }
    find_differences(destination).await
}

/// Reads all of the account's rows.
pub(crate) async fn find_differences(destination: &Destination) -> Result<Coverage, Error> {
    let evidence = balances::evidence(destination, &destination.positions().await?).await?;
    let differing = read::audit(destination, evidence, None).await?.differing;
    // A balance includes the rows of its own second.
    let with_end = |times: Range<Timestamp>| {
        let end = times.end.checked_add(SignedDuration::from_secs(1));
        times.start.max(Coverage::BEGINNING)..end.unwrap_or(times.end)
    };
    Ok(differing.into_iter().map(with_end).collect())
}
