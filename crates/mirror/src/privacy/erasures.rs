//! Tells which records are those of an erased person, without holding anything that names one.
//!
//! A *mark* is a salted hash of an id or an email of theirs. A record that is tied to a mark is
//! theirs, and gives marks of its own, so that a charge leads on to its refunds.

use std::{borrow::Cow, collections::HashSet};

use jiff::Timestamp;
use paysluice_json::{Kind, Value as Json};
use paysluice_privacy::HashKey;
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{self as store, Archive, Filter, Select, State, TableDef};
use percent_encoding::percent_decode_str;

use crate::{Error, select::texts};

const SALT: &str = "personal_data.salt";

/// This key gets a new value whenever a mark is added for which every account must search all its rows.
const GENERATION: &str = "personal_data.generation";

/// The column that says from when on stored rows may be tied to a mark and not yet erased.
pub(super) const UNSEARCHED_SINCE: &str = "unsearched_since";

/// Half of a SHA-256, in hex.
const MARK_LENGTH: usize = 32;

pub(super) struct Mark {
    hash: String,
    /// An email may be in a row of any age, at either provider.
    pub(super) is_email: bool,
}

/// How a record is tied to a person.
#[derive(Default)]
pub(crate) struct Ties {
    /// If one of these ids is the person's, so is the record.
    pub(crate) owners: Vec<String>,
    /// If the record is the person's, so are these ids.
    pub(crate) owned: Vec<String>,
    /// The id of whoever has the email in the record. It is theirs only if that email is.
    pub(crate) payer: Option<String>,
    /// If the record is a customer, their email.
    pub(crate) customer_email: Option<String>,
    pub(crate) has_customer: bool,
    pub(crate) created: Option<Timestamp>,
}

/// What a mark stands for.
#[derive(Clone, Copy)]
pub(super) enum MarkKind {
    Id,
    Email,
    /// An erased customer's email. It does not count in other customers' records, since a shop may
    /// give thousands the same placeholder.
    GuestEmail,
}

/// How a record names an email.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    None,
    InText,
    InEmailField,
}

pub(super) struct Erasures {
    salt: String,
    salted: HashKey,
    /// The database's, if it hashes personal data.
    hash_key: Option<HashKey>,
    marks: HashSet<String>,
    /// The value of [`GENERATION`] when the marks were loaded.
    pub(super) generation: Option<String>,
}

pub(super) fn table() -> TableDef {
    let fields = [
        Field::required("mark", Type::Text),
        Field::nullable(UNSEARCHED_SINCE, Type::Timestamp),
    ];
    // Marks hold for all accounts. The scope only keeps two runs from inserting the same row.
    let table = TableDef::new("_erased", Schema::new(fields)).key(&["mark"]);
    table.scoped_by("account_id")
}

pub(super) fn save(
    marks: Vec<Mark>,
    unsearched_since: Option<Timestamp>,
) -> Result<Vec<store::Change>, Error> {
    let generation = marks.iter().any(|mark| mark.is_email).then(new_generation);
    let times = Column::Timestamp(vec![unsearched_since; marks.len()]);
    let hashes = Column::Text(marks.into_iter().map(|mark| Some(mark.hash)).collect());
    let table = table();
    let rows = Batch::new(table.schema().clone(), [hashes, times])?;
    let mut changes = vec![store::Change::Upsert { table, rows }];
    changes.extend(generation.map(|(_, change)| change));
    Ok(changes)
}

/// A new value for [`GENERATION`], and the change that stores it.
pub(super) fn new_generation() -> (String, store::Change) {
    let generation = uuid::Uuid::new_v4().to_string();
    let change = store::Change::state(GENERATION, &generation);
    (generation, change)
}

impl Erasures {
    /// Loads the database's erasures, if it has erased anyone. `archive` must not be scoped.
    pub(super) async fn load(
        archive: &Archive,
        state: &State,
        hash_key: Option<&HashKey>,
    ) -> Result<Option<Self>, Error> {
        let Some(salt) = state.get(SALT) else {
            return Ok(None);
        };
        if !archive.has_table(table().name()).await? {
            return Err(Error::failed(format!(
                "the table `_erased` has been dropped, so a sync would bring back whom it names; \
                 restore it, or delete the row `{SALT}` of `_paysluice` and erase them again"
            )));
        }
        let marks = archive.select(Select::new(&table(), Filter::all())).await?;
        Ok(Some(Self {
            marks: texts(&marks).map(str::to_owned).collect(),
            generation: state.get(GENERATION).cloned(),
            ..Self::with_salt(salt.clone(), hash_key)
        }))
    }

    pub(super) fn none(hash_key: Option<&HashKey>) -> Self {
        Self::with_salt(uuid::Uuid::new_v4().to_string(), hash_key)
    }

    fn with_salt(salt: String, hash_key: Option<&HashKey>) -> Self {
        Self {
            salted: HashKey::new(&salt),
            salt,
            hash_key: hash_key.cloned(),
            marks: HashSet::new(),
            generation: None,
        }
    }

    pub(super) fn save_salt(&self) -> store::Change {
        store::Change::state(SALT, &self.salt)
    }

    fn mark(&self, kind: MarkKind, text: &str) -> String {
        let mut mark = match kind {
            MarkKind::Id => self.salted.hash_exactly(&format!("id {text}")),
            MarkKind::Email => self.salted.hash(&format!("email {}", text.trim())),
            MarkKind::GuestEmail => self.salted.hash(&format!("guest {}", text.trim())),
        };
        mark.truncate(MARK_LENGTH);
        mark
    }

    /// The forms in which a text may be stored: as it is, and for an email also as its hash.
    fn spellings<'a>(
        &self,
        kind: MarkKind,
        text: &'a str,
    ) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        let is_email = !matches!(kind, MarkKind::Id) && text.contains('@');
        let key = self.hash_key.as_ref().filter(|_| is_email);
        let hashed = key.map(|key| Cow::Owned(key.hash(text)));
        [Cow::Borrowed(text)].into_iter().chain(hashed)
    }

    fn has(&self, kind: MarkKind, text: &str) -> bool {
        let mut spellings = self.spellings(kind, text);
        spellings.any(|it| self.marks.contains(&self.mark(kind, &it)))
    }

    /// Marks an id or an email as erased, and appends the marks that were not known to `new_marks`.
    pub(super) fn add(&mut self, kind: MarkKind, text: &str, new_marks: &mut Vec<Mark>) {
        let spellings = self.spellings(kind, text);
        for spelling in spellings.filter(|it| !it.trim().is_empty()) {
            let hash = self.mark(kind, &spelling);
            if self.marks.insert(hash.clone()) {
                let is_email = !matches!(kind, MarkKind::Id);
                new_marks.push(Mark { hash, is_email });
            }
        }
    }

    /// Whether the record is to lose its personal data. If it is the person's, its ids are marked too.
    pub(super) fn learn_from(
        &mut self,
        record: Json<'_>,
        ties: &Ties,
        new_marks: &mut Vec<Mark>,
    ) -> bool {
        let mention = self.mention(record, false, ties);
        let names_nobody_else =
            || !ties.has_customer && ties.payer.is_none() && !has_own_email(record);
        let has_email =
            mention == Mention::InEmailField || mention == Mention::InText && names_nobody_else();
        if !has_email && !self.is_owner_erased(ties) {
            // Someone else's record that speaks of the person loses its text, but leads nowhere.
            return mention != Mention::None;
        }
        let payer = ties.payer.iter().filter(|_| has_email);
        for id in ties.owned.iter().chain(payer) {
            self.add(MarkKind::Id, id, new_marks);
        }
        if let Some(email) = &ties.customer_email {
            self.add(MarkKind::GuestEmail, email, new_marks);
        }
        true
    }

    /// The same answer as [`Self::learn_from`], without adding marks.
    pub(super) fn should_erase(&self, record: Json<'_>, ties: &Ties) -> bool {
        self.is_owner_erased(ties) || self.mention(record, false, ties) != Mention::None
    }

    /// Whether a row of the ledger is to lose its description.
    pub(super) fn should_erase_description(
        &self,
        source_id: Option<&str>,
        description: &str,
    ) -> bool {
        source_id.is_some_and(|id| self.has(MarkKind::Id, id))
            || self.is_named_in(description, &Ties::default())
    }

    fn is_owner_erased(&self, ties: &Ties) -> bool {
        let mut ids = ties.owners.iter().chain(&ties.payer);
        ids.any(|id| self.has(MarkKind::Id, id))
    }

    fn mention(&self, value: Json<'_>, is_email_field: bool, ties: &Ties) -> Mention {
        let in_member = |(name, inner): (Cow<str>, Json)| {
            let found = self.mention(inner, holds_email(&name), ties);
            // A merchant's `referrer_email` is not the customer's own.
            match name == "metadata" {
                true => found.min(Mention::InText),
                false => found,
            }
        };
        let strongest = match value.kind() {
            Kind::Object => value.members().map(in_member).max(),
            Kind::Array => {
                let items = value.items().into_iter().flatten();
                items
                    .map(|item| self.mention(item, is_email_field, ties))
                    .max()
            }
            Kind::String if value.text().is_ok_and(|it| self.is_named_in(&it, ties)) => {
                Some(match is_email_field {
                    true => Mention::InEmailField,
                    false => Mention::InText,
                })
            }
            _ => None,
        };
        strongest.unwrap_or(Mention::None)
    }

    fn is_named_in(&self, text: &str, ties: &Ties) -> bool {
        let is_erased = |email: &str| {
            self.has(MarkKind::Email, email)
                || !ties.has_customer && self.has(MarkKind::GuestEmail, email)
        };
        if text.contains('@') {
            is_erased(text) || emails_in(text).any(is_erased)
        } else if text.contains("%40") {
            emails_in(&percent_decode_str(text).decode_utf8_lossy()).any(is_erased)
        } else {
            self.hash_key.is_some() && HashKey::looks_like_hash(text) && is_erased(text)
        }
    }
}

fn holds_email(field: &str) -> bool {
    field.ends_with("email") || field == "email_address"
}

fn has_own_email(record: Json<'_>) -> bool {
    let mut members = record.members().filter(|(name, _)| name != "metadata");
    members.any(|(name, value)| match value.text() {
        Ok(text) => holds_email(&name) && !text.is_empty(),
        Err(_) => has_own_email(value),
    })
}

fn emails_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && !"@._-+'".contains(it));
    let emails = words.filter(|word| word.contains('@'));
    emails.map(|word| word.trim_matches(['.', '\'', '-']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_email_is_found_in_running_text_and_not_in_a_longer_one() {
        let mut erasures = Erasures::none(None);
        erasures.add(MarkKind::Email, " O'Neil+1@Example.com", &mut Vec::new());
        for (text, expected) in [
            ("o'neil+1@example.com", true),
            ("Paid by <O'NEIL+1@example.com>.", true),
            ("to=o'neil+1@example.com&x=1", true),
            ("https://shop.test/?to=o%27neil%2B1%40example.com", true),
            ("Ask 'o'neil+1@example.com'.", true),
            ("jo'neil+1@example.com", false),
            ("o'neil+1@example.com.au", false),
        ] {
            assert_eq!(
                erasures.is_named_in(text, &Ties::default()),
                expected,
                "{text}"
            );
        }
    }
}
