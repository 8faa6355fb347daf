//! The setting that a database remembers, and its change.

use std::collections::BTreeSet;

use paysluice_privacy::{HashKey, PersonalData, Scrubber, Setting};
use paysluice_schema::{Batch, Column};
use paysluice_store::{self as store, Address, Archive, State};
use serde::{Deserialize, Serialize};

use super::{AllLocks, PrivacyOptions, stored_records};
use crate::{
    Change, Client, Error, Problem, Provider, SyncOptions, accounts,
    admission::StoredAccounts,
    books::{self, LEDGER, details},
    follower::SignIn,
    positions::{self, Positions},
    provider::layout,
    records::{as_rewrite, rewrite, texts_of, with_columns},
};

const KEY: &str = "personal_data";

/// Set from the commit that scrubs rows until their old versions have left the file.
const PURGE_DUE: &str = "personal_data.purge_due";

#[derive(Default, Serialize, Deserialize)]
struct StoredSetting {
    personal_data: String,
    kept_fields: BTreeSet<String>,
    key_fingerprint: Option<String>,
    has_ever_hashed: bool,
}

/// What a database has done with personal data so far, and what a run is to do.
pub(super) struct Settings {
    pub(super) stored: Setting,
    pub(super) wanted: Setting,
    /// The scrubber for records as the provider sends them.
    pub(super) scrubber: Scrubber,
    /// A looser setting leaves the hashes in the rows that the provider no longer serves.
    has_ever_hashed: bool,
}

impl Settings {
    /// Fails unless the hash key is at hand where it is needed, and is the database's.
    pub(super) fn of(state: &State, options: &PrivacyOptions) -> Result<Self, Error> {
        let (stored, remembered) = remembered(state)?;
        let wanted = options.applied_to(&stored)?;
        let scrubber = options.scrubber_of(wanted.clone())?;
        if let Some((known, key)) = remembered.key_fingerprint.zip(scrubber.key())
            && known != key.fingerprint()
        {
            let message = "the database's personal data is hashed under another key";
            return Err(Error::failed(message).because(Problem::OtherHashKey));
        }
        Ok(Self {
            stored,
            wanted,
            scrubber,
            has_ever_hashed: remembered.has_ever_hashed,
        })
    }

    fn scrubber_of_stored_rows(&self) -> Scrubber {
        let scrubber = self.scrubber.clone().after(self.stored.clone());
        scrubber.sparing_hashes(self.has_ever_hashed)
    }

    /// The change that remembers the wanted setting.
    pub(super) fn save(&self) -> Result<store::Change, Error> {
        let remembered = StoredSetting {
            personal_data: self.wanted.personal_data.name().to_owned(),
            kept_fields: self.wanted.kept_fields.clone(),
            key_fingerprint: self.scrubber.key().map(HashKey::fingerprint),
            has_ever_hashed: self.has_ever_hashed || self.scrubber.key().is_some(),
        };
        let json = serde_json::to_string(&remembered)?;
        Ok(store::Change::state(KEY, json))
    }
}

fn remembered(state: &State) -> Result<(Setting, StoredSetting), Error> {
    let Some(json) = state.get(KEY) else {
        return Ok(Default::default());
    };
    let parse = |it: StoredSetting| {
        let mut all = PersonalData::ALL.into_iter();
        let setting = Setting {
            personal_data: all.find(|mode| mode.name() == it.personal_data)?,
            kept_fields: it.kept_fields.clone(),
        };
        Some((setting, it))
    };
    serde_json::from_str(json).ok().and_then(parse).ok_or_else(|| {
        Error::failed(format!(
            "the value of `{KEY}` in the table `_paysluice` is damaged; restore it from a backup"
        ))
    })
}

/// Whether [`change_setting`] has anything to do. Fails for a missing or changed hash key.
pub(crate) async fn needs_change(
    archive: Option<&Archive>,
    options: &PrivacyOptions,
) -> Result<bool, Error> {
    let Some(archive) = archive else {
        return options.scrubber().map(|_| false);
    };
    // The tables are read before the setting, since a first sync that runs now writes the setting first.
    let has_records =
        options.is_explicit() && !stored_records(archive, &Provider::ALL).await?.is_empty();
    let state = archive.state().await?;
    let Settings { stored, wanted, .. } = Settings::of(&state, options)?;
    Ok(has_records && stored != wanted)
}

/// Gives the database the setting that the options ask for. The caller must hold no lock.
pub(crate) async fn change_setting(
    address: &Address,
    clients: &[Client],
    options: &SyncOptions,
) -> Result<(), Error> {
    let locks = AllLocks::take(address).await?;
    let archive = &locks.archive;
    let settings = Settings::of(&archive.state().await?, &options.privacy)?;
    // Scrubbing cannot be undone, so it must not happen to a database that was named by mistake.
    check_credentials(archive, clients, options.add_account).await?;
    let scopes = accounts::scopes(&accounts::load(archive).await?);
    let mut changes = vec![settings.save()?];
    if settings.wanted.is_stricter_anywhere_than(&settings.stored) {
        tracing::warn!(
            "the setting for personal data is stricter than before, so the stored rows of all \
             tables are scrubbed first"
        );
        changes.extend(scrub_all(archive, settings.scrubber_of_stored_rows()).await?);
        changes.extend(details::mark_scrubbed(&scopes)?);
        changes.push(purge_later());
    }
    if settings.stored.is_stricter_anywhere_than(&settings.wanted) {
        changes.extend(read_all_again(archive).await?);
    }
    archive.commit(changes).await?;
    details::refresh(archive, &scopes).await?;
    purge_if_due(archive).await
}

/// Fails unless a sync would accept some of these credentials, and refuse none.
async fn check_credentials(
    archive: &Archive,
    clients: &[Client],
    may_add: bool,
) -> Result<(), Error> {
    let mut forbidden = Vec::new();
    for client in clients {
        let stored = StoredAccounts::load(archive, client.provider()).await?;
        let login = client.login();
        stored.check_mode(login)?;
        match login.sign_in(stored.api_version()).await? {
            SignIn::Accepted(follower) => {
                stored
                    .admit(Some(archive), login, &*follower, may_add)
                    .await?;
            }
            SignIn::Forbidden(why) => forbidden.push(why),
        }
    }
    match forbidden.len() == clients.len() {
        true => forbidden.pop().map_or(Ok(()), Err),
        false => Ok(()),
    }
}

/// The change that makes [`purge_if_due`] remove old versions of rows from the database's files.
pub(crate) fn purge_later() -> store::Change {
    store::Change::state(PURGE_DUE, "")
}

pub(crate) async fn purge_if_due(archive: &Archive) -> Result<(), Error> {
    if archive.state().await?.contains_key(PURGE_DUE) {
        archive.purge().await?;
        let key = PURGE_DUE.to_owned();
        archive
            .commit(vec![store::Change::State { key, value: None }])
            .await?;
    }
    Ok(())
}

async fn scrub_all(archive: &Archive, scrubber: Scrubber) -> Result<Vec<store::Change>, Error> {
    let mut changes = Vec::new();
    for records in stored_records(archive, &Provider::ALL).await? {
        let scrubber = scrubber.clone();
        changes.push(store::Change::Rewrite {
            table: records.table(),
            rewrite: as_rewrite(move |rows| rewrite(records, rows, |_, _| Some(&scrubber))),
        });
    }
    if archive.has_table(LEDGER).await? {
        changes.push(store::Change::Rewrite {
            table: books::table(),
            rewrite: as_rewrite(move |rows| scrub_descriptions(rows, &scrubber)),
        });
    }
    Ok(changes)
}

/// Hashes or drops the descriptions of ledger rows.
pub(crate) fn scrub_descriptions(rows: &Batch, scrubber: &Scrubber) -> Result<Batch, Error> {
    if scrubber.keeps_all() {
        return Ok(rows.clone());
    }
    let (providers, descriptions) = (texts_of(rows, "provider"), texts_of(rows, "description"));
    let scrub = |row| {
        let fields = layout(Provider::named(providers(row)?)?).description_fields();
        scrubber.scrub_text(descriptions(row)?, fields)
    };
    let scrubbed = Column::Text((0..rows.len()).map(scrub).collect());
    with_columns(rows, [("description", scrubbed)])
}

/// The scrubber for rows that leave the database's ledger under these options.
pub(crate) async fn ledger_scrubber(
    archive: &Archive,
    options: &PrivacyOptions,
) -> Result<Scrubber, Error> {
    if !options.is_explicit() {
        return Ok(Scrubber::default());
    }
    Ok(Settings::of(&archive.state().await?, options)?.scrubber_of_stored_rows())
}

async fn read_all_again(archive: &Archive) -> Result<Vec<store::Change>, Error> {
    let mut changes = Vec::new();
    for account in accounts::load(archive).await? {
        let scope = &account.scope;
        let positions = Positions::load(archive, &account.scope).await?;
        let rewound = layout(scope.provider).read_all_again(&positions)?;
        let saved = rewound.into_iter().filter_map(Change::into_position);
        changes.extend(positions::save(scope, saved.collect())?);
    }
    Ok(changes)
}
