//! One sync of one account, whatever its provider.

use jiff::Timestamp;
use paysluice_store::Archive;

use crate::{
    Change, Destination, Ending, Endings, Error, Extent, Progress, SyncOptions,
    accounts::{self, KnownAccount, Scope},
    books::details,
    destination::Run,
    follower::Follower,
    privacy::finish_erasing,
    provider::layout,
};

/// Makes the sync's start hold from now on. Gives the changes that would take that back.
pub(crate) async fn keep_start(
    destination: &Destination,
    options: &SyncOptions,
) -> Result<Vec<Change>, Error> {
    let Some(since) = options.since.filter(|_| options.extent == Extent::Follow) else {
        return Ok(Vec::new());
    };
    let positions = destination.positions().await?;
    let changes = layout(destination.scope.provider).keep_start(&positions, options, since)?;
    let undoing = positions.undoing(&changes);
    destination.commit(changes).await?;
    Ok(undoing)
}

/// Syncs one account, and records how that went.
pub(crate) async fn sync_account(
    archive: &Archive,
    account: &mut KnownAccount,
    follower: &dyn Follower,
    options: &SyncOptions,
    run: &Run,
) -> Result<Endings, Error> {
    let destination = Destination::for_records(archive, &account.scope, run);
    let now = follower.identity().now;
    if options.since.is_some_and(|since| has_come(since, now)) {
        keep_start(&destination, options).await?;
    }
    let endings = follower.sync(&destination, options).await;
    let erased = finish_erasing(&destination, &mut account.details).await;
    let endings = endings.and_then(|endings| erased.map(|()| endings));
    let failure = match &endings {
        Ok(endings) => endings.values().find_map(Ending::error),
        Err(error) => Some(error),
    };
    account.details.failure = failure.map(Error::to_string);
    if failure.is_none() {
        account.details.last_success = Some(now);
    }
    let recorded = archive.commit(vec![accounts::save([&*account])?]).await;
    if failure.is_none() {
        recorded?;
    }
    endings
}

/// Brings up to date the details of all the accounts that share this one's lock.
pub(crate) async fn refresh_details(
    archive: &Archive,
    holder: &KnownAccount,
    progress: &Progress,
) -> Result<(), Error> {
    let _task = progress.start(details::DETAILS);
    details::refresh(archive, &sharing_the_lock(archive, holder).await?).await
}

/// As [`refresh_details`], but for every row, and not only for those whose records have changed.
pub(crate) async fn repair_details(
    archive: &Archive,
    holder: &KnownAccount,
    progress: &Progress,
) -> Result<(), Error> {
    details::distrust(archive, &sharing_the_lock(archive, holder).await?).await?;
    refresh_details(archive, holder, progress).await
}

async fn sharing_the_lock(archive: &Archive, holder: &KnownAccount) -> Result<Vec<Scope>, Error> {
    let mut own = accounts::of_provider(archive, holder.scope.provider).await?;
    own.retain(|it| it.details.lock == holder.details.lock);
    Ok(accounts::scopes(&own))
}

/// A clock that counts whole seconds may be up to one behind.
pub(crate) fn has_come(time: Timestamp, now: Timestamp) -> bool {
    time.as_second() <= now.as_second() + 1
}
