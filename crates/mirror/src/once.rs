//! One sync in one call.

use std::future::pending;

use crate::{Address, Client, Database, Error, Progress, Round, Selection, SyncOptions, Syncer};

/// Brings a database up to date with these clients' accounts, as one `paysluice sync` does.
///
/// Like the command, it blanks Stripe's client secrets and asks for the API version of the typed
/// columns, unless the client's `Config` chooses otherwise. Dropping the future stops it, and the
/// next sync goes on from there. A [`Syncer`] also offers progress, repeated rounds, and a schema or
/// a prefix for the tables.
///
/// A list that the key has never been allowed to read is skipped, and [`Round::endings`] says so.
///
/// # Errors
/// If any table failed. What the others read is committed all the same. Of several failures, the
/// error has the [`Error::reason`] of one that waiting will not mend.
pub async fn sync(
    database: Database,
    clients: impl IntoIterator<Item = Client>,
    options: SyncOptions,
) -> Result<Round, Error> {
    let address = Address::try_from(database).map_err(Error::failed)?;
    let selection = Selection::of(clients.into_iter().map(Client::with_sync_defaults));
    let mut syncer = Syncer::new(address, selection, options);
    let round = syncer.round(&Progress::default(), pending()).await;
    round.into_result()
}
