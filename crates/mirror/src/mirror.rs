//! The work of one provider's credentials: their own account, and those that are connected to it.

use std::{slice, time::Duration};

use paysluice_store::{Address, Archive};

use crate::{
    Client, Destination, Endings, Error, Extent, Findings, Progress, SyncOptions,
    account_sync::{keep_start, refresh_details, sync_account},
    accounts::{self, KnownAccount},
    admission::StoredAccounts,
    books::details::DETAILS,
    connected::ConnectedAccounts,
    destination::Run,
    follower::{Follower, SignIn},
    format_1,
    outcome::Outcome,
    positions::Positions,
    privacy,
    provider::layout,
};

/// The right to write the rows of one account, and of those that are connected to it. It ends when
/// this is dropped or the process dies.
#[derive(Debug)]
pub struct Mirror {
    address: Address,
    client: Client,
    /// Where the database holds several accounts, only the provider can tell which lock is needed.
    lock: Option<Lock>,
}

#[derive(Debug)]
struct Lock {
    name: String,
    archive: Archive,
}

/// Credentials that the provider and the database have accepted.
pub(crate) struct Admitted {
    pub(crate) archive: Archive,
    pub(crate) account: KnownAccount,
    pub(crate) follower: Box<dyn Follower>,
    pub(crate) stored: StoredAccounts,
}

impl Mirror {
    /// Upgrades a database of format 1, and takes the account's lock if the database can tell which
    /// that is. Nothing is sent to the provider.
    ///
    /// # Errors
    /// If another run has the lock, the database cannot be reached, or its format is newer.
    pub async fn open(address: &Address, client: Client) -> Result<Self, Error> {
        Self::open_to(address, client, false).await
    }

    pub(crate) async fn open_to(
        address: &Address,
        client: Client,
        may_add: bool,
    ) -> Result<Self, Error> {
        let mut mirror = Self {
            address: address.clone(),
            client,
            lock: None,
        };
        format_1::upgrade(address).await?;
        let (_, stored) = mirror.look().await?;
        if let Some(name) = stored.expected_lock(mirror.client.login(), may_add) {
            mirror.take_lock(&name).await?;
        }
        Ok(mirror)
    }

    /// Brings the tables up to date. Dropping the future leaves a checkpoint, from which the next
    /// sync goes on.
    ///
    /// # Errors
    /// If no table could be started: the credentials are refused, or are another account's. The
    /// failure of one table or connected account is among the endings.
    pub async fn sync(
        &mut self,
        options: &SyncOptions,
        progress: &Progress,
    ) -> Result<Endings, Error> {
        Ok(self
            .sync_accounts(options, progress)
            .await?
            .into_findings()
            .endings)
    }

    pub(crate) async fn sync_accounts(
        &mut self,
        options: &SyncOptions,
        progress: &Progress,
    ) -> Result<Outcome, Error> {
        self.rest().await;
        // The file may have been replaced by an older one since the last sync.
        if self.lock.is_some() && !self.is_connected().await {
            self.lock = None;
            format_1::upgrade(&self.address).await?;
        }
        let (archive, stored) = self.look().await?;
        stored.check_mode(self.client.login())?;
        if privacy::needs_change(archive.as_ref(), &options.privacy).await? {
            drop((archive, self.lock.take()));
            privacy::change_setting(&self.address, slice::from_ref(&self.client), options).await?;
        }
        let login = self.client.login();
        // The run may end or be killed before the provider answers.
        let expected = stored.expected(login, options.add_account);
        let early_start = match expected.map(|it| (it.scope.clone(), it.details.lock.clone())) {
            Some((scope, lock)) => {
                let destination = Destination::new(&self.take_lock(&lock).await?, &scope);
                Some((keep_start(&destination, options).await?, destination))
            }
            None => None,
        };
        let follower = match self.client.login().sign_in(stored.api_version()).await? {
            SignIn::Accepted(follower) => follower,
            SignIn::Forbidden(why)
                if stored.accounts.is_empty() && options.extent == Extent::Follow =>
            {
                return Ok(Outcome::skipped(self.client.provider(), &why));
            }
            SignIn::Forbidden(why) => return Err(why),
        };
        // It may have been given for another account, or lie in the future.
        if let Some((undoing, destination)) = early_start {
            destination.commit(undoing).await?;
        }
        let admitted = self.admit(follower, options.add_account).await?;
        self.sync_admitted(admitted, options, progress).await
    }

    async fn sync_admitted(
        &self,
        admitted: Admitted,
        options: &SyncOptions,
        progress: &Progress,
    ) -> Result<Outcome, Error> {
        let Admitted {
            archive,
            mut account,
            follower,
            stored,
        } = admitted;
        let run = &Run::start(&archive, &options.privacy, progress).await?;
        let layout = layout(account.scope.provider);
        let positions = Positions::load(&archive, &account.scope).await?;
        let skipped_before = layout.skipped_tables(&positions)?;
        let own = sync_account(&archive, &mut account, &*follower, options, run).await;
        let mut outcome = Outcome::of(&account.scope, own.map(Findings::ending)?);
        outcome.skipped_before = skipped_before;
        let mut has_connected = false;
        if let Some(platform) = follower.as_platform() {
            let connected = ConnectedAccounts {
                address: &self.address,
                archive: &archive,
                platform,
                owner: &account,
                run,
            };
            has_connected = connected
                .sync(stored.accounts, options, &mut outcome)
                .await?;
        }
        if let Err(error) = refresh_details(&archive, &account, progress).await {
            outcome.fail(DETAILS, error);
        }
        let positions = Positions::load(&archive, &account.scope).await?;
        if !has_connected && !layout.is_in_use(&positions)? {
            archive
                .commit(accounts::forget(&account.scope).into())
                .await?;
        }
        if let Err(error) = privacy::purge_if_due(&archive).await {
            outcome.fail("erased data", error);
        }
        Ok(outcome)
    }

    /// Takes the lock of the follower's account, and stores what is known of that.
    pub(crate) async fn admit(
        &mut self,
        follower: Box<dyn Follower>,
        may_add: bool,
    ) -> Result<Admitted, Error> {
        loop {
            let (archive, mut stored) = self.look().await?;
            let login = self.client.login();
            stored.check_mode(login)?;
            let admission = stored
                .admit(archive.as_ref(), login, &*follower, may_add)
                .await?;
            let name = admission.account.details.lock.clone();
            if self.lock.as_ref().is_some_and(|lock| lock.name == name) {
                let archive = self.take_lock(&name).await?;
                return Ok(Admitted {
                    account: stored.register(&archive, &*follower, admission).await?,
                    archive,
                    follower,
                    stored,
                });
            }
            // Another run may have changed the accounts before we got the lock, so look again.
            self.take_lock(&name).await?;
        }
    }

    /// The database as it is now, if there is one, and the provider's accounts in it.
    async fn look(&self) -> Result<(Option<Archive>, StoredAccounts), Error> {
        let provider = self.client.provider();
        let archive = match &self.lock {
            Some(lock) => Some(lock.archive.clone()),
            None => Archive::find(&self.address).await?,
        };
        let stored = match &archive {
            Some(archive) => StoredAccounts::load(archive, provider).await?,
            None => StoredAccounts::none(provider),
        };
        Ok((archive, stored))
    }

    async fn take_lock(&mut self, name: &str) -> Result<Archive, Error> {
        if let Some(lock) = self.lock.as_ref().filter(|lock| lock.name == name) {
            return Ok(lock.archive.clone());
        }
        self.lock = None;
        let archive = Archive::write(&self.address, name).await?;
        self.lock = Some(Lock {
            name: name.to_owned(),
            archive: archive.clone(),
        });
        Ok(archive)
    }

    /// The next sync uses this client of the same provider, once it has checked the account.
    pub(crate) fn renew(&mut self, client: Client) {
        self.client = client;
    }

    /// Whether it holds a lock on a database that still answers, and that is still fit to write.
    pub(crate) async fn is_connected(&self) -> bool {
        let Some(Lock { archive, .. }) = &self.lock else {
            return false;
        };
        archive.state().await.is_ok() && archive.needs_upgrade().await == Ok(false)
    }

    /// Keeps the lock, and closes an SQLite file. The next sync finds whatever is at its path then.
    pub(crate) async fn rest(&self) {
        if let Some(lock) = &self.lock {
            lock.archive.pause().await;
        }
    }

    /// About how much of Stripe's monthly allocation goes to syncs at this interval that find
    /// nothing new. PayPal has no allocation.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn reads_a_month(
        &self,
        options: &SyncOptions,
        every: Duration,
    ) -> Result<Option<u64>, Error> {
        let (archive, stored) = self.look().await?;
        let (mut positions, mut connected) = (Positions::default(), 0);
        let expected = stored.expected(self.client.login(), options.add_account);
        if let Some((archive, KnownAccount { scope, .. })) = archive.zip(expected) {
            positions = Positions::load(&archive, scope).await?;
            let is_read =
                |it: &&KnownAccount| it.is_connected_to(scope) && !it.details.has_left_platform;
            connected = stored.accounts.iter().filter(is_read).count() as u64;
        }
        layout(self.client.provider()).reads_a_month(&positions, options, every, connected)
    }
}
