//! The accounts that are read through a platform. None that fails holds up another.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, future::BoxFuture, stream};
use paysluice_flow::ErrorKind;
use paysluice_store::{Address, Archive};

use crate::{
    Connected, Destination, Ending, Error, Extent, Findings, Progress, SyncOptions, VerifyOptions,
    account_sync::sync_account,
    accounts::{self, AccountFacts, KnownAccount, Scope},
    admission::check_room,
    books::LEDGER,
    destination::Run,
    follower::{KeyMatch, Platform},
    outcome::Outcome,
    positions::Positions,
    provider::layout,
};

/// Enough to keep one endpoint at its rate limit, with one request for each account.
const AT_ONCE: usize = 8;

/// So many failures in a row are an outage, and asking on would only take long.
const MOST_OUTAGES_IN_A_ROW: usize = 20;

pub(crate) struct ConnectedAccounts<'a> {
    pub(crate) address: &'a Address,
    /// A writer has the platform's lock.
    pub(crate) archive: &'a Archive,
    pub(crate) platform: &'a dyn Platform,
    pub(crate) owner: &'a KnownAccount,
    pub(crate) run: &'a Run,
}

/// What has come of reading one account. One that has left the platform has no findings.
type Reading = (Scope, Result<Option<Findings>, Error>);

impl ConnectedAccounts<'_> {
    /// Syncs those that are asked for now or were before. Tells whether the database holds any.
    pub(crate) async fn sync(
        &self,
        known: Vec<KnownAccount>,
        options: &SyncOptions,
        outcome: &mut Outcome,
    ) -> Result<bool, Error> {
        let holds_any = known.iter().any(|it| it.is_connected_to(&self.owner.scope));
        for gone in known
            .iter()
            .filter(|it| it.is_gone() && it.is_connected_to(&self.owner.scope))
        {
            if self.archive.has_table(LEDGER).await? {
                self.platform
                    .rebook(&Destination::new(self.archive, &gone.scope))
                    .await?;
            }
        }
        let accounts = self.choose(known, options, outcome).await?;
        if accounts.is_empty() {
            return Ok(holds_any);
        }
        // An account that joins later starts where the platform did.
        let mut options = options.clone();
        if options.extent == Extent::Follow {
            let positions = Positions::load(self.archive, &self.owner.scope).await?;
            let start = layout(self.owner.scope.provider).start(&positions)?;
            options.since = options.since.into_iter().chain(start).min();
        }
        let options = &options;
        let sync = |account: KnownAccount| -> BoxFuture<'_, Reading> {
            Box::pin(async move { (account.scope.clone(), self.sync_one(account, options).await) })
        };
        gather(accounts, sync, &self.run.progress, outcome).await;
        Ok(true)
    }

    pub(crate) async fn verify(
        &self,
        accounts: Vec<KnownAccount>,
        options: &VerifyOptions,
        outcome: &mut Outcome,
    ) {
        let verify = |account: KnownAccount| -> BoxFuture<'_, Reading> {
            Box::pin(async move {
                (
                    account.scope.clone(),
                    self.verify_one(account, options).await,
                )
            })
        };
        gather(accounts, verify, &self.run.progress, outcome).await;
    }

    /// New accounts are stored at once, so that no report takes the others for all.
    async fn choose(
        &self,
        known: Vec<KnownAccount>,
        options: &SyncOptions,
        outcome: &mut Outcome,
    ) -> Result<Vec<KnownAccount>, Error> {
        let (mut owner, follows) = (self.owner.clone(), options.extent == Extent::Follow);
        let remembered =
            (follows && owner.details.follows_all_connected).then_some(&Connected::All);
        let named = options
            .connected
            .as_ref()
            .filter(|&it| Some(it) != remembered);
        let mut ids = BTreeSet::new();
        for chosen in remembered.into_iter().chain(named) {
            check_room(self.archive, owner.scope.provider)?;
            check_others_have_ids(&known, &owner.scope)?;
            match self.platform.connected_ids(chosen).await {
                Ok(listed) => {
                    ids.extend(listed);
                    owner.details.follows_all_connected |= follows && *chosen == Connected::All;
                }
                Err(error) => {
                    owner.details.failure = Some(format!("the connected accounts: {error}"));
                    outcome.fail("the connected accounts", error);
                }
            }
        }
        let is_followed = |it: &&KnownAccount| {
            follows && it.is_connected_to(&owner.scope) && !it.details.has_left_platform
        };
        ids.extend(
            known
                .iter()
                .filter(is_followed)
                .map(|it| it.scope.account.clone()),
        );
        ids.remove(&owner.scope.account);

        let mut known: BTreeMap<_, _> = known
            .into_iter()
            .map(|it| (it.scope.account.clone(), it))
            .collect();
        let (mut chosen, mut new) = (Vec::new(), Vec::new());
        for id in ids {
            match known.remove(&id) {
                Some(account) => chosen.push(account),
                None => new.push(self.newcomer(id)),
            }
        }
        let stored = accounts::save(new.iter().chain([&owner]))?;
        self.archive.commit(vec![stored]).await?;
        chosen.extend(new);
        Ok(chosen)
    }

    fn newcomer(&self, account: String) -> KnownAccount {
        let KnownAccount { scope, details } = self.owner;
        KnownAccount {
            scope: Scope {
                provider: scope.provider,
                account,
            },
            details: AccountFacts {
                lock: details.lock.clone(),
                mode: details.mode.clone(),
                api_version: details.api_version.clone(),
                platform: Some(scope.account.clone()),
                ..AccountFacts::default()
            },
        }
    }

    /// An account that was first synced with its own credentials has a lock of its own.
    async fn writer_of(&self, account: &KnownAccount) -> Result<Archive, Error> {
        if account.details.lock == self.owner.details.lock {
            return Ok(self.archive.clone());
        }
        Ok(Archive::write(self.address, &account.details.lock).await?)
    }

    async fn sync_one(
        &self,
        mut account: KnownAccount,
        options: &SyncOptions,
    ) -> Result<Option<Findings>, Error> {
        let archive = self.writer_of(&account).await?;
        let follower = self.platform.follower_of(&account.scope.account)?;
        let (details, key_digest) = (&mut account.details, follower.identity().key_digest);
        if details.key_digest.is_some() && details.key_digest != key_digest {
            let destination = Destination::new(&archive, &account.scope);
            let changes = follower.adopt_key(&destination.positions().await?, KeyMatch::New)?;
            destination.commit(changes).await?;
        }
        details.key_digest = key_digest;
        details.platform = Some(self.owner.scope.account.clone());
        let had_left = std::mem::take(&mut details.has_left_platform);

        let error = match sync_account(&archive, &mut account, &*follower, options, self.run).await
        {
            Ok(endings) if !endings.values().all(Ending::is_skipped) => {
                return Ok(Some(Findings::ending(endings)));
            }
            Ok(_) => Error::failed("these credentials may read none of its lists"),
            Err(error) => error,
        };
        if !self
            .platform
            .is_disconnected(&account.scope.account, &error)
            .await
        {
            account.details.failure = Some(error.to_string());
            archive.commit(vec![accounts::save([&account])?]).await?;
            return Err(error);
        }
        self.note_departure(&archive, account, had_left, options)
            .await?;
        Ok(None)
    }

    async fn note_departure(
        &self,
        archive: &Archive,
        mut account: KnownAccount,
        had_left: bool,
        options: &SyncOptions,
    ) -> Result<(), Error> {
        let scope = &account.scope;
        let positions = Positions::load(archive, &account.scope).await?;
        if !layout(scope.provider).is_in_use(&positions)? {
            archive.commit(accounts::forget(scope).into()).await?;
            return match &options.connected {
                Some(Connected::Only(named)) if named.contains(&scope.account) => {
                    Err(Error::failed("the platform has no such connected account"))
                }
                _ => Ok(()),
            };
        }
        (account.details.has_left_platform, account.details.failure) = (true, None);
        archive.commit(vec![accounts::save([&account])?]).await?;
        if !had_left {
            warn_of_departure(&account.scope);
        }
        Ok(())
    }

    async fn verify_one(
        &self,
        account: KnownAccount,
        options: &VerifyOptions,
    ) -> Result<Option<Findings>, Error> {
        let archive = match options.repair {
            true => self.writer_of(&account).await?,
            false => self.archive.clone(),
        };
        let id = &account.scope.account;
        let destination = Destination::for_records(&archive, &account.scope, self.run);
        match self
            .platform
            .follower_of(id)?
            .verify(&destination, options)
            .await
        {
            Ok(findings) if findings.endings.is_empty() => {
                Err(Error::failed("no sync has read any of its lists yet"))
            }
            Err(error) if self.platform.is_disconnected(id, &error).await => {
                warn_of_departure(&account.scope);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

/// An account whose id is unknown may be among the connected ones, and would be stored twice.
fn check_others_have_ids(known: &[KnownAccount], owner: &Scope) -> Result<(), Error> {
    if known.iter().all(|it| it.scope.id().is_some()) || owner.id().is_none() {
        return Ok(());
    }
    Err(Error::failed(format!(
        "the database holds a {} account whose id is unknown, and which may be one of the connected \
         accounts; first sync it once with a key that may read its account",
        owner.provider
    )))
}

fn warn_of_departure(scope: &Scope) {
    tracing::warn!(
        "the {} account `{}` has left the platform; its rows stay as they are",
        scope.provider,
        scope.account.escape_debug()
    );
}

async fn gather<'a>(
    accounts: Vec<KnownAccount>,
    read: impl Fn(KnownAccount) -> BoxFuture<'a, Reading> + Send,
    progress: &Progress,
    outcome: &mut Outcome,
) {
    let task = progress.start_items("connected accounts", accounts.len());
    let (mut left, mut outages) = (accounts.len(), 0);
    let mut readings = stream::iter(accounts).map(read).buffer_unordered(AT_ONCE);
    while let Some((scope, reading)) = readings.next().await {
        left -= 1;
        task.finish_item();
        let error = match &reading {
            Ok(findings) => findings
                .iter()
                .flat_map(|it| it.endings.values())
                .find_map(Ending::error),
            Err(error) => Some(error),
        };
        let is_outage = error.is_some_and(|error| error.kind() == ErrorKind::TryLater);
        outages = if is_outage { outages + 1 } else { 0 };
        match reading {
            Ok(Some(findings)) => outcome.add_connected(&scope, findings),
            Ok(None) => {}
            Err(error) => outcome.fail(scope.account.escape_debug(), error),
        }
        if outages == MOST_OUTAGES_IN_A_ROW && left > 0 {
            let why = Error::new(
                ErrorKind::TryLater,
                "they were not read after so many had failed",
            );
            return outcome.fail(format!("{left} more connected accounts"), why);
        }
    }
}
