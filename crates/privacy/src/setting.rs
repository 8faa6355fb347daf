//! What a user has chosen to do with personal data.

use std::collections::BTreeSet;

/// What becomes of personal data. Each is stricter than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PersonalData {
    /// It stays as the provider sent it.
    #[default]
    Keep,
    /// It becomes its [hash](crate::HashKey::hash).
    Hash,
    /// It becomes null.
    Drop,
}

impl PersonalData {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Keep, Self::Hash, Self::Drop];

    /// Its name in small letters.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Hash => "hash",
            Self::Drop => "drop",
        }
    }
}

/// What becomes of personal data, and which fields are exempt. The default keeps everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// What becomes of it.
    pub personal_data: PersonalData,
    /// Names joined by dots, from the top of an object. All that is inside such a field stays too.
    pub kept_fields: BTreeSet<String>,
}

impl Setting {
    /// What becomes of personal data at this path.
    pub fn at(&self, path: &str) -> PersonalData {
        let covers = |kept: &String| {
            let rest = path.strip_prefix(kept.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        if self.kept_fields.iter().any(covers) {
            PersonalData::Keep
        } else {
            self.personal_data
        }
    }

    /// Whether it leaves less of any field than `other` does. Each of two may be stricter than the other.
    pub fn is_stricter_anywhere_than(&self, other: &Self) -> bool {
        let is_stricter = |path: &String| self.at(path) > PersonalData::Keep;
        self.personal_data > other.personal_data
            || other.personal_data > PersonalData::Keep && other.kept_fields.iter().any(is_stricter)
    }
}

#[cfg(test)]
mod tests {
    use super::{PersonalData::*, *};

    #[test]
    fn a_setting_is_stricter_by_its_mode_or_by_a_field_that_it_does_not_keep() {
        let setting = |personal_data, kept: &[&str]| Setting {
            personal_data,
            kept_fields: kept.iter().map(|&it| it.to_owned()).collect(),
        };
        for (one, other, expected) in [
            (setting(Hash, &["a"]), setting(Keep, &[]), [true, false]),
            (setting(Drop, &[]), setting(Hash, &[]), [true, false]),
            (
                setting(Hash, &["a.b"]),
                setting(Hash, &["a"]),
                [true, false],
            ),
            (setting(Drop, &["a"]), setting(Hash, &["ab"]), [true, true]),
            (setting(Drop, &["a"]), setting(Drop, &["a"]), [false, false]),
        ] {
            let both_ways = [
                one.is_stricter_anywhere_than(&other),
                other.is_stricter_anywhere_than(&one),
            ];
            assert_eq!(both_ways, expected, "{one:?} {other:?}");
        }
    }
}
