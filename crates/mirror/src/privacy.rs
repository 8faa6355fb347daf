//! Personal data: what a database does with it, and whom it has erased.
//!
//! Followers pass every record through a [`Guard`] before they store or compare it. Changing the
//! setting and erasing a person rewrite what is stored, each in one transaction under all locks.

mod erase;
mod erasures;
mod guard;
mod options;
mod search;
mod setting;

use std::collections::BTreeSet;

use paysluice_store::{Address, Archive};

pub(crate) use self::{
    erase::finish_erasing,
    erasures::Ties,
    guard::{Guard, Rules},
    setting::{
        change_setting, ledger_scrubber, needs_change, purge_if_due, purge_later,
        scrub_descriptions,
    },
};
pub use self::{
    erase::{Person, erase},
    options::PrivacyOptions,
};
use crate::{Error, Provider, accounts, provider::layout, records::Records};

/// The locks of all of a database's accounts.
struct AllLocks {
    archive: Archive,
    _others: Vec<Archive>,
}

impl AllLocks {
    async fn take(address: &Address) -> Result<Self, Error> {
        let [first, rest @ ..] = Provider::ALL.map(Provider::name);
        let archive = Archive::write(address, first).await?;
        let known = accounts::load(&archive).await?;
        let of_accounts = known.iter().map(|account| account.details.lock.as_str());
        let mut others = Vec::new();
        for name in BTreeSet::from_iter(of_accounts.chain(rest)) {
            if name != first {
                others.push(Archive::write(address, name).await?);
            }
        }
        Ok(Self {
            archive,
            _others: others,
        })
    }
}

/// The tables of these providers' records that the database has.
async fn stored_records(
    archive: &Archive,
    providers: &[Provider],
) -> Result<Vec<&'static dyn Records>, Error> {
    let existing = archive.tables().await?;
    let all = providers.iter().flat_map(|&it| layout(it).records());
    let is_stored = |it: &&dyn Records| existing.iter().any(|name| name == it.table().name());
    Ok(all.filter(is_stored).collect())
}
