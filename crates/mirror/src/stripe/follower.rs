//! Stripe's part in the engine: signing in, and the accounts that a key reaches.

use std::collections::BTreeSet;

use async_trait::async_trait;
use paysluice_flow::Traffic;
use paysluice_stripe::{Client, Connected};

use super::{
    clock::Clock, group::ListGroup, is_account_invalid, ledger_check, read_ahead::ReadAhead,
    recognition, spans::time, sync, verify,
};
use crate::{
    Change, Destination, Endings, Error, Findings, Problem, Provider, SyncOptions, VerifyOptions,
    follower::{Follower, Identity, KeyMatch, Login, Platform, SignIn, StoredVersion},
    positions::Positions,
};

pub(super) struct StripeFollower {
    /// It asks for the database's API version.
    pub(super) client: Client,
    pub(super) account: Option<String>,
    /// A connected account shares this, and the next, with its platform.
    pub(super) clock: Clock,
    pub(super) read_ahead: ReadAhead,
    /// Whether it is read through a platform, which may have thousands, and so must spare requests.
    pub(super) is_connected: bool,
}

#[async_trait]
impl Login for Client {
    fn provider(&self) -> Provider {
        Provider::Stripe
    }

    fn traffic(&self) -> Traffic {
        self.traffic()
    }

    fn is_live(&self) -> bool {
        self.is_live()
    }

    fn key_digest(&self) -> Option<String> {
        Some(self.key_digest())
    }

    async fn sign_in(&self, stored: StoredVersion<'_>) -> Result<SignIn, Error> {
        let mut client = match (stored, self.pinned_version()) {
            (StoredVersion::Named(stored), Some(asked)) if stored != asked => {
                let message = format!(
                    "the database holds Stripe's API version `{}`, but `api_version` is `{asked}`",
                    stored.escape_debug()
                );
                return Err(Error::failed(message).because(Problem::OtherApiVersion));
            }
            (StoredVersion::Named(stored), _) => self.pinned_to(stored)?,
            (StoredVersion::Unnamed, _) => self.without_preferred_version(),
            (StoredVersion::Any, _) => self.clone(),
        };
        let identity = client.identity().await?;
        if let Some(version) = &identity.api_version {
            client = client.pinned_to(version)?;
        }
        Ok(SignIn::Accepted(Box::new(StripeFollower {
            client,
            account: identity.account,
            clock: Clock::at(identity.now.as_second()),
            read_ahead: ReadAhead::new(),
            is_connected: false,
        })))
    }
}

#[async_trait]
impl Follower for StripeFollower {
    fn identity(&self) -> Identity {
        Identity {
            account: self.account.clone(),
            api_version: self.client.pinned_version().map(str::to_owned),
            key_digest: Some(self.client.key_digest()),
            now: time(self.clock.now()),
        }
    }

    async fn recognise(&self, destination: &Destination) -> Result<Option<KeyMatch>, Error> {
        recognition::recognise(destination, &self.client, self.clock.now()).await
    }

    /// The key may have other permissions, so every list is asked for again.
    fn adopt_key(&self, positions: &Positions, key: KeyMatch) -> Result<Vec<Change>, Error> {
        let (mut changes, now) = (Vec::new(), self.clock.now());
        for mut group in ListGroup::all(positions, &[], now)? {
            if key == KeyMatch::Unproven {
                group.position.to_list.add_all(&group.history(now));
            }
            // The platform's own lists show what the key has lost.
            if !(self.is_connected && group.is_held) {
                changes.push(group.ask_anew()?);
            }
        }
        Ok(changes)
    }

    async fn sync(
        &self,
        destination: &Destination,
        options: &SyncOptions,
    ) -> Result<Endings, Error> {
        sync::sync(self, destination, options).await
    }

    async fn verify(
        &self,
        destination: &Destination,
        options: &VerifyOptions,
    ) -> Result<Findings, Error> {
        verify::verify(destination, &self.client, self.clock.now(), options).await
    }

    fn as_platform(&self) -> Option<&dyn Platform> {
        Some(self)
    }
}

#[async_trait]
impl Platform for StripeFollower {
    async fn connected_ids(&self, chosen: &Connected) -> Result<BTreeSet<String>, Error> {
        Ok(self.client.connected_ids(chosen).await?)
    }

    fn follower_of(&self, id: &str) -> Result<Box<dyn Follower>, Error> {
        Ok(Box::new(Self {
            client: self.client.connected_account(id)?,
            account: Some(id.to_owned()),
            clock: self.clock.clone(),
            read_ahead: self.read_ahead.clone(),
            is_connected: true,
        }))
    }

    async fn rebook(&self, destination: &Destination) -> Result<(), Error> {
        ledger_check::rebook(destination).await
    }

    async fn is_disconnected(&self, id: &str, error: &Error) -> bool {
        is_account_invalid(error)
            && match self.client.is_connected_to(id).await {
                Ok(is_connected) => !is_connected,
                // A key that may not read the accounts has only the refusal to go by.
                Err(error) => error.is_withheld(),
            }
    }
}
