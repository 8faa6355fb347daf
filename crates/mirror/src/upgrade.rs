//! Takes a database from format 1 to format 2, with no request to a provider.

use paysluice_store::Archive;

use crate::{Error, ledger, stripe};

/// Every writer calls this first. It does nothing to a database that is new or has format 2.
pub(crate) async fn upgrade(archive: &Archive) -> Result<(), Error> {
    if !archive.needs_upgrade().await? {
        return Ok(());
    }
    let (mut tables, mut changes) = stripe::upgrade(archive).await?;
    let (ledger_tables, ledger_changes) = ledger::upgrade(archive).await?;
    tables.extend(ledger_tables);
    changes.extend(ledger_changes);
    Ok(archive.upgrade(&tables, changes).await?)
}
