//! Applies the setting and the erasures to each record on its way to the database.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_json::Parser;
use paysluice_privacy::Scrubber;
use paysluice_schema::{Batch, Column};
use paysluice_store::{self as store, Archive};

use super::{
    PrivacyOptions,
    erasures::{self, Erasures, Mark},
    scrub_descriptions,
    setting::Settings,
    stored_records,
};
use crate::{
    Coverage, Error, Provider,
    records::{Records, texts_of, with_columns},
};

/// A database's setting and its erasures. All the accounts of a run share them.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    scrubber: Scrubber,
    pub(super) erasures: Option<Arc<Mutex<Erasures>>>,
}

impl Rules {
    /// A database that has no record yet takes the setting that the options ask for.
    pub(crate) async fn load(archive: &Archive, options: &PrivacyOptions) -> Result<Self, Error> {
        let mut state = archive.state().await?;
        let mut settings = Settings::of(&state, options)?;
        if settings.stored != settings.wanted {
            // Another provider's run may be saving a setting too. It creates its tables only afterwards.
            if stored_records(archive, &Provider::ALL).await?.is_empty() {
                archive.commit(vec![settings.save()?]).await?;
            }
            state = archive.state().await?;
            settings = Settings::of(&state, options)?;
        }
        if settings.stored != settings.wanted {
            let message = "another run has filled the database under another setting for personal data; run again";
            return Err(Error::new(ErrorKind::TryLater, message));
        }
        let erasures = Erasures::load(archive, &state, settings.scrubber.key()).await?;
        Ok(Self {
            scrubber: settings.scrubber,
            erasures: erasures.map(|it| Arc::new(Mutex::new(it))),
        })
    }
}

/// Applies the rules to the records of one account.
#[derive(Default)]
pub(crate) struct Guard {
    pub(super) rules: Rules,
    unsaved: Mutex<UnsavedMarks>,
}

/// The marks that have been learnt since the last commit.
#[derive(Default)]
struct UnsavedMarks {
    parser: Parser,
    marks: Vec<Mark>,
    /// When the oldest row that they may lead to was created, roughly.
    since: Option<Timestamp>,
}

impl Guard {
    pub(crate) fn new(rules: &Rules) -> Self {
        Self {
            rules: rules.clone(),
            unsaved: Mutex::default(),
        }
    }

    /// The scrubber for all records but those that are [erased](Self::is_erased).
    pub(crate) fn scrubber(&self) -> &Scrubber {
        &self.rules.scrubber
    }

    /// Whether a record, as the provider sent it, is to lose all its personal data.
    pub(crate) fn is_erased(
        &self,
        records: &dyn Records,
        content: &str,
        parent: Option<&str>,
    ) -> bool {
        let Some(erasures) = &self.rules.erasures else {
            return false;
        };
        let UnsavedMarks {
            parser,
            marks,
            since,
        } = &mut *lock(&self.unsaved);
        let Ok(record) = parser.parse(content.as_bytes()) else {
            return false;
        };
        let (ties, known) = (records.ties(record, parent), marks.len());
        let is_erased = lock(erasures).learn_from(record, &ties, marks);
        if marks.len() > known {
            let has_email = marks.iter().skip(known).any(|mark| mark.is_email);
            let created = ties.created.filter(|_| !has_email);
            let created = created.unwrap_or(Coverage::BEGINNING);
            *since = Some(since.map_or(created, |since| since.min(created)));
        }
        is_erased
    }

    /// Scrubs and erases the descriptions of new ledger rows. Their records must have been through
    /// [`Self::is_erased`], which marks the ids of an erased person's.
    pub(crate) fn ledger_rows(&self, rows: &Batch) -> Result<Batch, Error> {
        match &self.rules.erasures {
            Some(erasures) => {
                scrub_descriptions(&erase_descriptions(rows, &lock(erasures))?, self.scrubber())
            }
            None => scrub_descriptions(rows, self.scrubber()),
        }
    }

    /// The changes that store the new marks. They must commit no later than the rows that gave them.
    pub(crate) fn take_marks(&self) -> Result<Vec<store::Change>, Error> {
        let mut unsaved = lock(&self.unsaved);
        match mem::take(&mut unsaved.marks) {
            none if none.is_empty() => Ok(Vec::new()),
            marks => erasures::save(marks, unsaved.since.take()),
        }
    }
}

pub(super) fn erase_descriptions(rows: &Batch, erasures: &Erasures) -> Result<Batch, Error> {
    let (ids, descriptions) = (texts_of(rows, "source_id"), texts_of(rows, "description"));
    let left = |row| {
        let description = descriptions(row)?;
        (!erasures.should_erase_description(ids(row), description)).then(|| description.to_owned())
    };
    let left = Column::Text((0..rows.len()).map(left).collect());
    with_columns(rows, [("description", left)])
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
