//! Syncs of several providers into one database, once or again and again.

use std::time::Duration;

use jiff::Timestamp;
use paysluice_store::{Address, Archive};

use crate::{
    Client, Credentials, Ending, Error, Mirror, Progress, Provider, Reason, Round, Selection,
    SyncOptions, books, format_1, privacy,
    round::{Turn, take_turns},
};

/// Syncs a [`Selection`] of providers side by side. One's failure does not hold up another.
///
/// It keeps each provider's lock from the first round until it is dropped. Between rounds an SQLite
/// file is closed, and may be copied, moved, replaced or deleted.
#[derive(Debug)]
pub struct Syncer {
    address: Address,
    selection: Selection,
    options: SyncOptions,
    /// One for each client, while its lock is held.
    mirrors: Vec<Option<Mirror>>,
    /// The providers whose credentials could not be read again, and why.
    lapsed: Vec<(Provider, Error)>,
}

impl Syncer {
    /// Nothing is opened or sent.
    pub fn new(address: Address, selection: Selection, options: SyncOptions) -> Self {
        Self {
            mirrors: selection.clients.iter().map(|_| None).collect(),
            lapsed: Vec::new(),
            address,
            selection,
            options,
        }
    }

    /// The database that it fills.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Takes every lock ahead of rounds at this interval. If Stripe is among the providers, tells
    /// about how much of its monthly allocation of reads goes to rounds that find nothing new.
    ///
    /// # Errors
    /// As [`Mirror::open`].
    pub async fn prepare(&mut self, every: Duration) -> Result<Option<u64>, Error> {
        self.upgrade().await?;
        let mut reads = None;
        for (client, slot) in self.selection.clients.iter().zip(&mut self.mirrors) {
            let mirror = connected(slot, &self.address, client, &self.options).await?;
            reads = reads.or(mirror.reads_a_month(&self.options, every).await?);
        }
        Ok(reads)
    }

    /// Takes each provider's credentials as they are now, and keeps the locks. One that has none
    /// fails each round until they are renewed again. Those of another account fail as in any sync.
    pub fn renew(&mut self, credentials: impl Fn(Provider) -> Credentials) {
        self.lapsed.clear();
        for (client, mirror) in self.selection.clients.iter_mut().zip(&mut self.mirrors) {
            match credentials(client.provider()).require() {
                Ok(renewed) => *client = renewed,
                Err(why) => self.lapsed.push((client.provider(), Error::failed(why))),
            }
            if let Some(mirror) = mirror {
                mirror.renew(client.clone());
            }
        }
    }

    /// One sync of each provider, into the database that is at the address now. It ends early,
    /// at a checkpoint, when `stop` does. Give each round a new `progress`.
    pub async fn round(&mut self, progress: &Progress, stop: impl Future<Output = ()>) -> Round {
        let stop = &mut std::pin::pin!(stop);
        let upgraded = tokio::select! {
            outcome = self.bring_up_to_date() => outcome,
            () = &mut *stop => return Round::stopped(),
        };
        let (address, options) = (&self.address, &self.options);
        let lapsed = &self.lapsed;
        let sync = async |client, slot| {
            upgraded.clone()?;
            let mirror = connected(slot, address, client, options).await?;
            if let Some((_, why)) = lapsed.iter().find(|(it, _)| *it == client.provider()) {
                return Err(why.clone());
            }
            mirror.sync_accounts(options, progress).await
        };
        let members = self.selection.clients.iter().zip(&mut self.mirrors);
        let syncs = members.map(|(client, slot)| (client, sync(client, slot)));
        let mut turns = take_turns(syncs, &mut *stop).await;
        for mirror in self.mirrors.iter().flatten() {
            mirror.rest().await;
        }

        if let Ok(Some(stamp)) = upgraded {
            books::warn_of_changes(address, stamp, &mut turns, stop).await;
        }

        let mut failures = self.selection.unreachable.clone();
        // Credentials that merely happen to be set may be useless, as long as some others work.
        let useless = Vec::from_iter(turns.iter().filter_map(nothing_readable));
        let is_failure = self.selection.is_explicit || useless.len() == turns.len();
        for (provider, why) in useless {
            if is_failure {
                failures.add(provider, why);
            } else {
                tracing::warn!("{provider} is left out, since {why}");
            }
        }
        Round::new(turns, progress, failures).0
    }

    /// An upgrade needs the locks of all providers, so it comes before those take their own.
    async fn upgrade(&mut self) -> Result<(), Error> {
        for slot in &mut self.mirrors {
            if let Some(mirror) = slot
                && !mirror.is_connected().await
            {
                *slot = None;
            }
        }
        if self.mirrors.iter().all(Option::is_none) {
            format_1::upgrade(&self.address).await?;
        }
        Ok(())
    }

    /// A new setting for personal data needs all the locks too. If the database has closed months,
    /// it gives the stamp after which a change has not been checked.
    async fn bring_up_to_date(&mut self) -> Result<Option<Timestamp>, Error> {
        let (archive, privacy) = (Archive::find(&self.address).await?, &self.options.privacy);
        let has_new_setting = privacy::needs_change(archive.as_ref(), privacy).await?;
        let stamp = books::closed_stamp(archive.as_ref()).await?;
        drop(archive);
        if has_new_setting {
            self.mirrors.fill_with(|| None);
        }
        self.upgrade().await?;
        if has_new_setting {
            privacy::change_setting(&self.address, &self.selection.clients, &self.options).await?;
        }
        Ok(stamp)
    }
}

/// The mirror in `slot`, opened if it is empty.
async fn connected<'a>(
    slot: &'a mut Option<Mirror>,
    address: &Address,
    client: &Client,
    options: &SyncOptions,
) -> Result<&'a mut Mirror, Error> {
    let mirror = match slot.take() {
        Some(mirror) => mirror,
        None => Mirror::open_to(address, client.clone(), options.add_account).await?,
    };
    Ok(slot.insert(mirror))
}

/// The error for a turn in which every table was skipped.
fn nothing_readable(turn: &Turn) -> Option<(Provider, Error)> {
    let Some(Ok(outcome)) = &turn.result else {
        return None;
    };
    let mut endings = outcome.findings.endings.values();
    if !endings.clone().all(Ending::is_skipped) {
        return None;
    }
    let mut message = "these credentials may read nothing".to_owned();
    if let Some(Ending::Skipped(why)) = endings.next() {
        message = format!("{message}: {why}");
    }
    let error = Error::failed(message).for_reason(Reason::MissingPermission);
    Some((turn.provider, error))
}
