//! A setting, ready to be applied.

use paysluice_json::{Edited, Value};

use crate::{Harmless, HashKey, PersonalData, Setting, walk::Walk};

/// Applies a [`Setting`] to records.
#[derive(Clone, Debug, Default)]
pub struct Scrubber {
    pub(crate) setting: Setting,
    /// What has been done to the records already. A hash must not be hashed again.
    pub(crate) earlier: Setting,
    key: Option<HashKey>,
    spares_hashes: bool,
}

/// Hashing was asked for, and there is no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("hashing personal data needs a key")]
pub struct NoHashKey;

impl Scrubber {
    /// For records as the provider sends them.
    ///
    /// # Errors
    /// If the setting hashes and there is no key.
    pub fn new(setting: Setting, key: Option<&HashKey>) -> Result<Self, NoHashKey> {
        let key = match setting.personal_data {
            PersonalData::Hash => Some(key.ok_or(NoHashKey)?.clone()),
            _ => None,
        };
        Ok(Self {
            setting,
            earlier: Setting::default(),
            key,
            spares_hashes: false,
        })
    }

    /// One that drops all personal data, and exempts no field.
    pub fn dropping_all() -> Self {
        let mut scrubber = Self::default();
        scrubber.setting.personal_data = PersonalData::Drop;
        scrubber
    }

    /// The same, for records that have been scrubbed under `earlier`.
    #[must_use]
    pub fn after(self, earlier: Setting) -> Self {
        Self { earlier, ..self }
    }

    /// The same, for records of which any field may have been hashed before, or may not. Where it
    /// would hash text that has the form of a hash, it leaves that as it is.
    #[must_use]
    pub fn sparing_hashes(self, spares_hashes: bool) -> Self {
        Self {
            spares_hashes,
            ..self
        }
    }

    /// Whether it leaves every record as it is.
    pub fn keeps_all(&self) -> bool {
        !self.setting.is_stricter_anywhere_than(&self.earlier)
    }

    /// Its key, if it hashes.
    pub fn key(&self) -> Option<&HashKey> {
        self.key.as_ref()
    }

    /// The record, with all else byte for byte as it was. It is of this `kind` unless it names another.
    pub fn scrub(&self, record: Value<'_>, harmless: &Harmless, kind: &str) -> Edited {
        Walk::through(record, self, harmless, kind)
    }

    /// What is left of personal text that was taken from any one of these fields.
    pub fn scrub_text(&self, text: &str, fields: &[&str]) -> Option<String> {
        let [now, before] = [&self.setting, &self.earlier]
            .map(|setting| fields.iter().map(|path| setting.at(path)).max());
        match now.filter(|_| now > before) {
            None | Some(PersonalData::Keep) => Some(text.to_owned()),
            Some(_) => {
                let mut hash = String::new();
                self.push_hash(self.key.as_ref()?, text, &mut hash);
                Some(hash)
            }
        }
    }

    /// Blank text stays blank, or everyone who left a field blank would get the same hash.
    pub(crate) fn push_hash(&self, key: &HashKey, text: &str, out: &mut String) {
        if self.spares_hashes && HashKey::looks_like_hash(text) {
            out.push_str(text);
        } else if !text.trim().is_empty() {
            key.push_hash(text, out);
        }
    }
}
