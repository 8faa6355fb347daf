//! What the engine needs of a provider. A further one implements these three traits, and gets a
//! line in [`crate::provider`].

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use paysluice_flow::Traffic;
use paysluice_ledger::{Backlog, Evidence};
use paysluice_store::TableDef;

use crate::{
    Change, Connected, Destination, Endings, Error, Findings, Provider, SyncOptions, VerifyOptions,
    books::details::DetailFinder, positions::Positions, records::Records,
};

/// A provider's tables and positions, as far as the engine must understand them. It sends nothing.
pub(crate) trait Layout: Sync {
    /// Every table of its own that it can have.
    fn tables(&self) -> Vec<TableDef>;

    /// Those of them that hold its records.
    fn records(&self) -> Vec<&'static dyn Records>;

    /// The fields of a record from which its description in the ledger may come.
    fn description_fields(&self) -> &'static [&'static str];

    fn detail_finder(&self) -> &'static dyn DetailFinder;

    /// The changes that have the next sync read every stored record again.
    fn read_all_again(&self, positions: &Positions) -> Result<Vec<Change>, Error>;

    /// The table whose rows move money.
    fn ledger_source(&self) -> String;

    /// Whether a row may move the balance later than it began. Only the rows' order and the
    /// balances then tell when.
    fn rows_change_time(&self) -> bool;

    /// What the ledger may still lack of the account, beyond what that table covers.
    fn backlog(&self, positions: &Positions, evidence: &Evidence) -> Result<Backlog, Error>;

    /// Whether anything ties the tables to the account. Until then, it may have been mistyped.
    fn is_in_use(&self, positions: &Positions) -> Result<bool, Error>;

    /// The tables that an earlier sync has skipped, since the provider refused them.
    fn skipped_tables(&self, _: &Positions) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    /// The earliest time that the account's syncs keep.
    fn start(&self, positions: &Positions) -> Result<Option<Timestamp>, Error>;

    /// The changes that make a sync's start hold from then on, also if that sync gets nowhere.
    fn keep_start(
        &self,
        positions: &Positions,
        options: &SyncOptions,
        since: Timestamp,
    ) -> Result<Vec<Change>, Error>;

    /// About how much of the provider's monthly allocation of reads, if it has one, goes to syncs at
    /// this interval that find nothing new.
    fn reads_a_month(
        &self,
        _: &Positions,
        _: &SyncOptions,
        _every: Duration,
        _connected_accounts: u64,
    ) -> Result<Option<u64>, Error> {
        Ok(None)
    }
}

/// A client with its credentials.
#[async_trait]
pub(crate) trait Login: Sync {
    fn provider(&self) -> Provider;

    fn traffic(&self) -> Traffic;

    fn is_live(&self) -> bool;

    /// A fingerprint of the credentials, by which their account is known without a request.
    fn key_digest(&self) -> Option<String>;

    /// Asks whose credentials they are.
    async fn sign_in(&self, stored: StoredVersion<'_>) -> Result<SignIn, Error>;
}

/// The version of the provider's API that a database holds.
#[derive(Clone, Copy)]
pub(crate) enum StoredVersion<'a> {
    /// It holds no account yet.
    Any,
    /// It was filled in an account's default version, which the provider did not name.
    Unnamed,
    Named(&'a str),
}

pub(crate) enum SignIn {
    Accepted(Box<dyn Follower>),
    /// The credentials are valid, and may not read the provider's records.
    Forbidden(Error),
}

/// Whose records a follower reads.
pub(crate) struct Identity {
    /// Unknown if the credentials may not read it.
    pub(crate) account: Option<String>,
    pub(crate) api_version: Option<String>,
    pub(crate) key_digest: Option<String>,
    /// The provider's clock.
    pub(crate) now: Timestamp,
}

/// How credentials relate to those that last read an account.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyMatch {
    Same,
    /// Others of the same account, perhaps with other permissions.
    New,
    /// Perhaps another account's. There is no row by which to tell, and so none to get mixed.
    Unproven,
}

/// Reads one account, and commits what has changed together with the position that it reaches.
#[async_trait]
pub(crate) trait Follower: Send + Sync {
    fn identity(&self) -> Identity;

    /// For when an account's id is unknown: whether the stored rows are this account's.
    async fn recognise(&self, _: &Destination) -> Result<Option<KeyMatch>, Error> {
        Ok(None)
    }

    /// The changes that follow from reading the account with other credentials than before.
    fn adopt_key(&self, _: &Positions, _: KeyMatch) -> Result<Vec<Change>, Error> {
        Ok(Vec::new())
    }

    /// Fails only if no table could be started. One table's failure is among the endings.
    async fn sync(
        &self,
        destination: &Destination,
        options: &SyncOptions,
    ) -> Result<Endings, Error>;

    async fn verify(
        &self,
        destination: &Destination,
        options: &VerifyOptions,
    ) -> Result<Findings, Error>;

    /// Itself, if the provider lets an account read others that are connected to it.
    fn as_platform(&self) -> Option<&dyn Platform> {
        None
    }
}

/// An account through which others are read.
#[async_trait]
pub(crate) trait Platform: Sync {
    async fn connected_ids(&self, chosen: &Connected) -> Result<BTreeSet<String>, Error>;

    /// Sends nothing.
    fn follower_of(&self, id: &str) -> Result<Box<dyn Follower>, Error>;

    /// Books the stored rows of an account that can no longer be read, if the ledger was dropped.
    async fn rebook(&self, destination: &Destination) -> Result<(), Error>;

    /// Whether reading an account has failed with this error because it is not connected.
    async fn is_disconnected(&self, id: &str, error: &Error) -> bool;
}
