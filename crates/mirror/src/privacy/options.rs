use std::collections::BTreeSet;

use paysluice_flow::ErrorKind;
use paysluice_privacy::{HashKey, PersonalData, Scrubber, Setting};
use paysluice_store::{Address, Archive};

use super::needs_change;
use crate::{Error, Problem};

/// What a run is to do with personal data. A database keeps its own setting for what is left open.
#[derive(Clone, Debug, Default)]
pub struct PrivacyOptions {
    /// What becomes of it. A stricter setting than the database's also scrubs what is stored, and a
    /// looser one has everything read again.
    pub personal_data: Option<PersonalData>,
    /// All the fields that are exempt, such as `metadata.order_id`.
    pub kept_fields: Option<BTreeSet<String>>,
    /// Needed wherever personal data is hashed.
    pub hash_key: Option<HashKey>,
}

impl PrivacyOptions {
    /// The options that leave a database's setting as it is.
    pub(crate) fn with_key(hash_key: Option<HashKey>) -> Self {
        Self {
            hash_key,
            ..Self::default()
        }
    }

    /// The scrubber for a destination that has no setting of its own, such as a file.
    ///
    /// # Errors
    /// If the hash key is missing, or fields are exempted although all is kept.
    pub fn scrubber(&self) -> Result<Scrubber, Error> {
        self.scrubber_of(self.applied_to(&Setting::default())?)
    }

    /// Tells ahead of a run whether they fit the database, if there is one yet.
    ///
    /// # Errors
    /// As [`Self::scrubber`], and if the database hashes under another key or cannot be read.
    pub async fn check(&self, address: &Address) -> Result<(), Error> {
        let archive = Archive::find(address).await?;
        needs_change(archive.as_ref(), self).await.map(drop)
    }

    /// Whether they ask for a setting, and do not just take the database's.
    pub(super) fn is_explicit(&self) -> bool {
        self.personal_data.is_some() || self.kept_fields.is_some()
    }

    /// The setting that these options give a database whose own is `stored`.
    pub(super) fn applied_to(&self, stored: &Setting) -> Result<Setting, Error> {
        let personal_data = self.personal_data.unwrap_or(stored.personal_data);
        if personal_data != PersonalData::Keep {
            let kept_fields = self.kept_fields.as_ref().unwrap_or(&stored.kept_fields);
            return Ok(Setting {
                personal_data,
                kept_fields: kept_fields.clone(),
            });
        }
        if self.kept_fields.as_ref().is_some_and(|it| !it.is_empty()) {
            let message = "fields are exempted, but all personal data would be kept";
            return Err(
                Error::new(ErrorKind::InvalidJob, message).because(Problem::NothingToExempt)
            );
        }
        Ok(Setting::default())
    }

    pub(super) fn scrubber_of(&self, setting: Setting) -> Result<Scrubber, Error> {
        Scrubber::new(setting, self.hash_key.as_ref())
            .map_err(|why| Error::new(ErrorKind::InvalidJob, why).because(Problem::NoHashKey))
    }
}
