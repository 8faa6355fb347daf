//! Decides which of a database's accounts some credentials may write.

use paysluice_store::{Archive, Change};

use crate::{
    Destination, Error, Problem, Provider, accounts,
    accounts::{AccountFacts, KnownAccount, Scope},
    books,
    follower::{Follower, Identity, KeyMatch, Login, StoredVersion},
    positions::{self, Positions},
    provider::layout,
};

/// The accounts of one provider that tie the tables to themselves.
pub(crate) struct StoredAccounts {
    provider: Provider,
    pub(crate) accounts: Vec<KnownAccount>,
    /// What is left of first syncs that got nowhere, if no other account is there.
    abandoned: Vec<Scope>,
}

/// The account that some credentials read.
pub(crate) struct Admission {
    /// With the scope under which its rows are stored so far.
    pub(crate) account: KnownAccount,
    pub(crate) key: KeyMatch,
    /// The id under which its rows belong, if that is another.
    new_id: Option<String>,
}

impl StoredAccounts {
    pub(crate) fn none(provider: Provider) -> Self {
        Self {
            provider,
            accounts: Vec::new(),
            abandoned: Vec::new(),
        }
    }

    pub(crate) async fn load(archive: &Archive, provider: Provider) -> Result<Self, Error> {
        let mut stored = Self::none(provider);
        let all = accounts::of_provider(archive, provider).await?;
        for account in &all {
            if layout(provider).is_in_use(&Positions::load(archive, &account.scope).await?)? {
                stored.accounts = all;
                return Ok(stored);
            }
        }
        stored.abandoned = all.into_iter().map(|account| account.scope).collect();
        Ok(stored)
    }

    fn with_own_credentials(&self) -> impl Iterator<Item = &KnownAccount> {
        self.accounts
            .iter()
            .filter(|it| it.details.has_own_credentials)
    }

    fn with_digest(&self, digest: Option<&String>) -> Option<&KnownAccount> {
        let mut accounts = self.accounts.iter();
        accounts.find(|it| digest.is_some() && it.details.key_digest.as_ref() == digest)
    }

    /// The account that these credentials will read if they are accepted, where that can be told
    /// without a request.
    pub(crate) fn expected(&self, login: &dyn Login, may_add: bool) -> Option<&KnownAccount> {
        let own: Vec<_> = self.with_own_credentials().collect();
        let sole = own.first().copied().filter(|_| own.len() == 1 && !may_add);
        self.with_digest(login.key_digest().as_ref()).or(sole)
    }

    /// The lock that these credentials will need, where that can be told without a request.
    pub(crate) fn expected_lock(&self, login: &dyn Login, may_add: bool) -> Option<String> {
        let expected = self.expected(login, may_add);
        let first = self
            .accounts
            .is_empty()
            .then(|| self.provider.name().to_owned());
        first.or(expected.map(|account| account.details.lock.clone()))
    }

    pub(crate) fn api_version(&self) -> StoredVersion<'_> {
        let mut accounts = self.accounts.iter();
        match accounts.find_map(|account| account.details.api_version.as_deref()) {
            Some(version) => StoredVersion::Named(version),
            None if self.accounts.is_empty() => StoredVersion::Any,
            None => StoredVersion::Unnamed,
        }
    }

    /// Test data and live data never share tables.
    pub(crate) fn check_mode(&self, login: &dyn Login) -> Result<(), Error> {
        let mut modes = self
            .accounts
            .iter()
            .filter_map(|it| it.details.mode.as_deref());
        match modes.find(|&stored| stored != mode(login)) {
            Some(stored) => Err(self
                .refusal("mode", stored, mode(login))
                .because(Problem::OtherMode)),
            None => Ok(()),
        }
    }

    /// Finds the follower's account among these, or makes a new one if it `may_add` or is the first.
    pub(crate) async fn admit(
        &self,
        archive: Option<&Archive>,
        login: &dyn Login,
        follower: &dyn Follower,
        may_add: bool,
    ) -> Result<Admission, Error> {
        let identity = follower.identity();
        let found = match archive {
            Some(archive) => self.find(archive, follower, &identity, may_add).await?,
            None => None,
        };
        let (mut account, key) = match found {
            Some((account, key)) => (account.clone(), key),
            None => (self.newcomer(archive, &identity, may_add)?, KeyMatch::Same),
        };
        account.details = AccountFacts {
            mode: Some(mode(login).to_owned()),
            api_version: account.details.api_version.or(identity.api_version),
            key_digest: identity.key_digest,
            has_own_credentials: true,
            ..account.details
        };
        let id = identity
            .account
            .or((key == KeyMatch::Unproven).then(String::new));
        let new_id = id.filter(|id| *id != account.scope.account);
        Ok(Admission {
            account,
            key,
            new_id,
        })
    }

    async fn find(
        &self,
        archive: &Archive,
        follower: &dyn Follower,
        identity: &Identity,
        may_add: bool,
    ) -> Result<Option<(&KnownAccount, KeyMatch)>, Error> {
        let id = identity.account.as_deref();
        if let Some(account) = self
            .accounts
            .iter()
            .find(|it| id.is_some() && it.scope.id() == id)
        {
            let is_same = account.details.key_digest == identity.key_digest;
            return Ok(Some((
                account,
                if is_same {
                    KeyMatch::Same
                } else {
                    KeyMatch::New
                },
            )));
        }
        let may_be_it = |account: &&KnownAccount| id.is_none() || account.scope.id().is_none();
        if let Some(account) = self
            .with_digest(identity.key_digest.as_ref())
            .filter(may_be_it)
        {
            return Ok(Some((account, KeyMatch::Same)));
        }
        for account in self.with_own_credentials().filter(may_be_it) {
            match follower
                .recognise(&Destination::new(archive, &account.scope))
                .await?
            {
                Some(KeyMatch::Unproven) if may_add || self.accounts.len() > 1 => {}
                Some(key) => return Ok(Some((account, key))),
                None => {}
            }
        }
        Ok(None)
    }

    fn newcomer(
        &self,
        archive: Option<&Archive>,
        identity: &Identity,
        may_add: bool,
    ) -> Result<KnownAccount, Error> {
        let (provider, id) = (self.provider, identity.account.as_deref());
        let mut lock = provider.name().to_owned();
        if let Some(first) = self.with_own_credentials().chain(&self.accounts).next() {
            let id = match (id, first.scope.id()) {
                (Some(id), _) if may_add => id,
                (Some(id), Some(known)) => {
                    return Err(self
                        .refusal("account", known, id)
                        .because(Problem::OtherAccount));
                }
                _ if may_add => {
                    return Err(Error::failed(format!(
                        "a further {provider} account can be added only with credentials that may \
                         read its id; give them the permission to read the account"
                    )));
                }
                _ => {
                    let message = format!(
                        "this {provider} key finds none of the objects in the database, so it seems \
                         that another account filled it"
                    );
                    return Err(Error::failed(message).because(Problem::OtherAccount));
                }
            };
            archive.map_or(Ok(()), |archive| check_room(archive, provider))?;
            // The name becomes part of a file's.
            let plain = id.chars().filter(char::is_ascii_alphanumeric).take(64);
            lock = format!("{lock}.{}", String::from_iter(plain));
        }
        let account = id.unwrap_or_default().to_owned();
        Ok(KnownAccount {
            scope: Scope { provider, account },
            details: AccountFacts {
                lock,
                ..AccountFacts::default()
            },
        })
    }

    fn refusal(&self, what: &str, stored: &str, given: &str) -> Error {
        Error::failed(format!(
            "the database was filled from the {} {what} `{}`, but these credentials are for `{}`",
            self.provider,
            stored.escape_debug(),
            given.escape_debug(),
        ))
    }

    /// Stores the account, with all that follows from a new id or key. It needs the account's lock.
    pub(crate) async fn register(
        &mut self,
        archive: &Archive,
        follower: &dyn Follower,
        admission: Admission,
    ) -> Result<KnownAccount, Error> {
        let Admission {
            mut account,
            key,
            new_id,
        } = admission;
        accounts::create_tables(archive).await?;
        let destination = Destination::new(archive, &account.scope);
        // These come first: if the run ends here, the key counts as new again.
        if key != KeyMatch::Same {
            let mut changes = follower.adopt_key(&destination.positions().await?, key)?;
            if key == KeyMatch::Unproven {
                changes.extend(books::forget_account(&destination).await?);
            }
            destination.commit(changes).await?;
        }
        let mut writes: Vec<_> = self.abandoned.iter().flat_map(accounts::forget).collect();
        if let Some(id) = new_id {
            writes.extend(self.rename(&destination, &id).await?);
            account.scope.account = id;
        }
        writes.push(accounts::save([&account])?);
        destination.archive.commit(writes).await?;
        Ok(account)
    }

    async fn rename(&mut self, destination: &Destination, id: &str) -> Result<Vec<Change>, Error> {
        let (scope, existing) = (&destination.scope, destination.archive.tables().await?);
        let mut tables = layout(self.provider).tables();
        tables.extend(books::all_tables());
        tables.retain(|table| existing.iter().any(|name| name == table.name()));
        let to = id.to_owned();
        let moves = tables.into_iter().map(|table| Change::Rescope {
            table,
            to: to.clone(),
        });
        let mut writes: Vec<_> = moves.collect();
        self.accounts.retain(|account| account.scope != *scope);
        writes.push(positions::move_to(scope, id));
        writes.extend(accounts::forget(scope));
        for connected in self
            .accounts
            .iter_mut()
            .filter(|it| it.is_connected_to(scope))
        {
            connected.details.platform = Some(id.to_owned());
            writes.push(accounts::save([&*connected])?);
        }
        Ok(writes)
    }
}

/// Fails if one of the provider's tables cannot tell accounts apart.
pub(crate) fn check_room(archive: &Archive, provider: Provider) -> Result<(), Error> {
    let tables = layout(provider).tables();
    let Some(table) = tables.iter().find(|table| !archive.can_scope(table)) else {
        return Ok(());
    };
    let message = format!(
        "`{}` cannot hold a further account, since its column `account_id` is your own",
        table.name()
    );
    Err(Error::failed(message).because(Problem::NoRoomForAccount))
}

fn mode(login: &dyn Login) -> &'static str {
    if login.is_live() { "live" } else { "test" }
}
