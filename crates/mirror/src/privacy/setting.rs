//! The setting that a database remembers, and its change.

use std::collections::BTreeSet;

use paysluice_privacy::{HashKey, PersonalData, Scrubber, Setting};
use paysluice_schema::{Batch, Column};
use paysluice_store::{self as store, Address, Archive, State};
use serde::{Deserialize, Serialize};

use super::{AllLocks, PrivacyOptions, stored_records};
use crate::{
    Change, Error, Problem, Provider, accounts,
    books::{self, LEDGER},
    positions::{self, Positions},
    provider::layout,
    records::{as_rewrite, rewrite, texts_of, with_columns},
};

const KEY: &str = "personal_data";

/// Set from the commit that scrubs rows until their old versions have left the file.
const PURGE_DUE: &str = "personal_data.purge_due";

#[derive(Serialize, Deserialize)]
struct Remembered {
    personal_data: String,
    kept_fields: BTreeSet<String>,
    key_fingerprint: Option<String>,
}

/// What a database has done with personal data so far, and what a run is to do.
pub(super) struct Settings {
    pub(super) stored: Setting,
    pub(super) wanted: Setting,
    /// For records as the provider sends them.
    pub(super) scrubber: Scrubber,
}

impl Settings {
    /// Fails unless the hash key is at hand where it is needed, and is the database's.
    pub(super) fn of(state: &State, options: &PrivacyOptions) -> Result<Self, Error> {
        let (stored, fingerprint) = remembered(state)?;
        let wanted = options.over(&stored)?;
        let scrubber = options.scrubber_of(wanted.clone())?;
        if let Some((known, key)) = fingerprint.zip(scrubber.key())
            && known != key.fingerprint()
        {
            let message = "the database's personal data is hashed under another key";
            return Err(Error::failed(message).because(Problem::OtherHashKey));
        }
        Ok(Self {
            stored,
            wanted,
            scrubber,
        })
    }

    /// The change that remembers the wanted setting.
    pub(super) fn save(&self) -> Result<store::Change, Error> {
        let remembered = Remembered {
            personal_data: self.wanted.personal_data.name().to_owned(),
            kept_fields: self.wanted.kept_fields.clone(),
            key_fingerprint: self.scrubber.key().map(HashKey::fingerprint),
        };
        Ok(store::Change::state(
            KEY,
            serde_json::to_string(&remembered)?,
        ))
    }
}

fn remembered(state: &State) -> Result<(Setting, Option<String>), Error> {
    let Some(json) = state.get(KEY) else {
        return Ok(Default::default());
    };
    let parse = |it: Remembered| {
        let mut all = PersonalData::ALL.into_iter();
        let setting = Setting {
            personal_data: all.find(|mode| mode.name() == it.personal_data)?,
            kept_fields: it.kept_fields,
        };
        Some((setting, it.key_fingerprint))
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
    // Tables come before the setting here, since a first sync makes them in the other order.
    let has_records =
        options.is_explicit() && !stored_records(archive, &Provider::ALL).await?.is_empty();
    let state = archive.state().await?;
    let Settings { stored, wanted, .. } = Settings::of(&state, options)?;
    Ok(has_records && stored != wanted || state.contains_key(PURGE_DUE))
}

/// Gives the database the setting that the options ask for. The caller must hold no lock.
pub(crate) async fn change_setting(
    address: &Address,
    options: &PrivacyOptions,
) -> Result<(), Error> {
    let locks = AllLocks::take(address).await?;
    let archive = &locks.archive;
    let settings = Settings::of(&archive.state().await?, options)?;
    let mut changes = vec![settings.save()?];
    if settings.wanted.is_stricter_anywhere_than(&settings.stored) {
        let scrubber = settings.scrubber.clone().after(settings.stored.clone());
        changes.extend(scrub_all(archive, scrubber).await?);
        changes.push(purge_later());
    }
    if settings.stored.is_stricter_anywhere_than(&settings.wanted) {
        changes.extend(read_all_again(archive).await?);
    }
    archive.commit(changes).await?;
    purge_if_due(archive).await
}

pub(super) fn purge_later() -> store::Change {
    store::Change::state(PURGE_DUE, "")
}

pub(super) async fn purge_if_due(archive: &Archive) -> Result<(), Error> {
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

/// The ledger's rows with what is left of their descriptions.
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
    let settings = Settings::of(&archive.state().await?, options)?;
    Ok(settings.scrubber.after(settings.stored))
}

async fn read_all_again(archive: &Archive) -> Result<Vec<store::Change>, Error> {
    let mut changes = Vec::new();
    for account in accounts::load(archive).await? {
        let (scope, positions) = (
            &account.scope,
            Positions::load(archive, &account.scope).await?,
        );
        let rewound = layout(scope.provider).read_all_again(&positions)?;
        let saved = rewound.into_iter().filter_map(Change::into_position);
        changes.extend(positions::save(scope, saved.collect())?);
    }
    Ok(changes)
}
