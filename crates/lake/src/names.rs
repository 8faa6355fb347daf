//! The names of the files that a publish writes into a table's folder.
//!
//! What a later publish must know of a file is in its name, since that survives whatever another
//! engine does to the log. Each name has the version for which its file was written. Once that
//! version is taken, a file that the log does not name is known to be left over.

use std::fmt;

use jiff::civil::Date;
use uuid::Uuid;

use crate::days::Days;

const DAY: &str = "%Y%m%d";
const DRAFT: &str = ".paysluice-draft-v";

/// `days-FIRST-END-FINGERPRINT-vVERSION-RANDOM.snappy.parquet`, where the end is not among the
/// days.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct DataName {
    pub(crate) days: Days,
    pub(crate) fingerprint: u64,
    version: u64,
    random: Uuid,
}

impl DataName {
    pub(crate) fn new(days: Days, fingerprint: u64, version: u64) -> Self {
        let random = Uuid::new_v4();
        Self {
            days,
            fingerprint,
            version,
            random,
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let parts = name
            .strip_prefix("days-")?
            .strip_suffix(".snappy.parquet")?;
        let [first, end, fingerprint, version, random] = Vec::from_iter(parts.split('-'))[..]
        else {
            return None;
        };
        let days = Date::strptime(DAY, first).ok()?..Date::strptime(DAY, end).ok()?;
        Some(Self {
            days: Some(days).filter(|days| !days.is_empty())?,
            fingerprint: u64::from_str_radix(fingerprint, 16).ok()?,
            version: version.strip_prefix('v')?.parse().ok()?,
            random: random.parse().ok()?,
        })
    }
}

impl fmt::Display for DataName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "days-{}-{}-{:016x}-v{}-{}.snappy.parquet",
            self.days.start.strftime(DAY),
            self.days.end.strftime(DAY),
            self.fingerprint,
            self.version,
            self.random.simple()
        )
    }
}

pub(crate) fn draft_name(version: u64) -> String {
    format!("{DRAFT}{version}-{}", Uuid::new_v4().simple())
}

/// The version for which a publish wrote this file, if one did.
pub(crate) fn intended_version(name: &str) -> Option<u64> {
    match name.strip_prefix(DRAFT) {
        Some(rest) => rest.split_once('-')?.0.parse().ok(),
        None => Some(DataName::parse(name)?.version),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::days::DATED;

    #[test]
    fn a_name_is_read_back_and_no_other_file_passes_for_ours() {
        let name = DataName::new(DATED, 0xab, 7);
        let text = name.to_string();
        assert!(text.starts_with("days-19700102-99991231-00000000000000ab-v7-"));
        assert_eq!(DataName::parse(&text), Some(name));
        assert_eq!(
            [&text, &draft_name(7)].map(|it| intended_version(it)),
            [Some(7); 2]
        );
        for other in [
            "part-0.snappy.parquet",
            &format!("old/{text}"),
            &text.replace("9999", "1960"),
        ] {
            assert_eq!(intended_version(other), None, "{other}");
        }
    }
}
