//! Whether a Stripe account has any row before the times that are synced.
//!
//! If it has none, the ledger holds its whole history, which starts at a balance of 0.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_stripe::{Client, Query, Resource};
use serde::{Deserialize, Serialize};

use crate::{
    Change, Coverage, Destination, Error, Provider,
    books::{NoRowsBefore, known_times},
    positions::Position,
};

/// The time before which Stripe was last asked for a row.
#[derive(PartialEq, Serialize, Deserialize)]
struct AskedBefore(Timestamp);

impl Position for AskedBefore {
    const NAME: &'static str = "asked_before";
}

/// Asks for a row before the ledger's start, once for each start. No row is late before `settled`,
/// the time of a balance that the ledger must reach for the answer to be of use.
pub(super) async fn probe(
    destination: &Destination,
    client: &Client,
    settled: Timestamp,
) -> Result<(), Error> {
    let positions = destination.positions().await?;
    let table = Resource::BALANCE_TRANSACTIONS.table();
    let known = known_times(Provider::Stripe, &positions)?;
    let Some(first) = known.ranges().first().filter(|it| it.contains(&settled)) else {
        return Ok(());
    };
    if first.start <= Coverage::BEGINNING
        || positions.get(&table)? == Some(AskedBefore(first.start))
    {
        return Ok(());
    }
    let query = Query::new(Resource::BALANCE_TRANSACTIONS).within(..first.start)?;
    let is_empty = client.list(query).try_next().await?.is_none();
    let mut changes = vec![Change::save(&table, &AskedBefore(first.start))?];
    if is_empty {
        changes.push(Change::save(&table, &NoRowsBefore(first.start))?);
    }
    destination.commit(changes).await
}
