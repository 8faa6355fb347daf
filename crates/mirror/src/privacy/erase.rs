//! Takes people's personal data out of a database, and keeps it out.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp};
use paysluice_privacy::HashKey;
use paysluice_schema::Value;
use paysluice_store::{self as store, Address, Archive, Filter, Select};

use super::{
    AllLocks, PrivacyOptions,
    erasures::{self, Erasures, MarkKind, UNSEARCHED_SINCE},
    guard::lock,
    search::Search,
    setting::{Settings, purge_if_due, purge_later},
};
use crate::{
    Coverage, Destination, Error, Provider,
    accounts::{self, AccountFacts},
    books::details::{DETAILS, mark_scrubbed, refresh},
    format_1,
    select::times,
};

/// A record can lead to older ones, as a charge does to its payment method. The search for those
/// starts this long before the record.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Someone to erase. `Debug` does not show who.
#[derive(Clone)]
pub enum Person {
    /// The Stripe customer with this id, and what was paid under their email with no customer.
    Customer(String),
    /// Whoever has this email, at either provider.
    Email(String),
}

/// Drops the personal data in these people's rows, in all accounts, and makes every later sync do the
/// same. Amounts and ids stay. Tells how many rows of each table have changed.
///
/// # Errors
/// If no sync has written at `address`, another run is writing there, or the database hashes and
/// `hash_key` is not its key. Nothing is changed then.
pub async fn erase(
    address: &Address,
    people: &[Person],
    hash_key: Option<HashKey>,
) -> Result<BTreeMap<String, u64>, Error> {
    let options = PrivacyOptions::with_key(hash_key);
    Archive::read(address).await?;
    format_1::upgrade(address).await?;
    let locks = AllLocks::take(address).await?;
    let (archive, state) = (&locks.archive, locks.archive.state().await?);
    let Settings {
        stored, scrubber, ..
    } = Settings::of(&state, &options)?;
    let erasures = Erasures::load(archive, &state, scrubber.key()).await?;
    let mut erasures = erasures.unwrap_or_else(|| Erasures::none(scrubber.key()));

    let mut marks = Vec::new();
    for person in people {
        match person {
            Person::Customer(id) => erasures.add(MarkKind::Id, id.trim(), &mut marks),
            Person::Email(email) => erasures.add(MarkKind::Email, email, &mut marks),
        }
    }
    let salt = erasures.save_salt();
    let search = Search {
        archive,
        erasures: &Arc::new(Mutex::new(erasures)),
        providers: &Provider::ALL,
        since: None,
    };
    let mut found = search.run().await?;
    marks.extend(found.new_marks);

    // The marks go first, since they cannot be found again once the rows are empty.
    archive.ensure(&[erasures::table()], |_| None).await?;
    let (generation, renewal) = erasures::new_generation();
    let mut changes = erasures::save(marks, None)?;
    changes.extend([salt, renewal]);
    archive.scoped("").commit(changes).await?;

    // If this is cut short, each account's next sync finds the new generation and does the search.
    let mut known = accounts::load(archive).await?;
    for account in &mut known {
        account.details.searched_erasures = Some(generation.clone());
    }
    // Earlier versions of their rows may be in the file even if no row has anything left.
    found
        .changes
        .extend([accounts::save(&known)?, purge_later()]);
    let scopes = accounts::scopes(&known);
    found.changes.extend(mark_scrubbed(&scopes)?);
    archive.commit(found.changes).await?;
    let before = archive.latest_stamp().await?;
    refresh(archive, &scopes).await?;
    let rows = count_changed_details(archive, before).await?;
    if rows > 0 {
        found.rows.insert(DETAILS.to_owned(), rows);
    }
    purge_if_due(archive).await?;

    let has_email = people.iter().any(|it| matches!(it, Person::Email(_)));
    if has_email && (scrubber.key().is_some() || !stored.kept_fields.is_empty()) {
        tracing::warn!(
            "this database hashes or drops personal data, so not every stored row of theirs can be \
             found by an email; `paysluice verify --repair` reads the providers again and erases the rest"
        );
    }
    Ok(found.rows)
}

/// How many rows of the details were written after this stamp.
async fn count_changed_details(archive: &Archive, after: Option<Timestamp>) -> Result<u64, Error> {
    if !archive.has_table(DETAILS).await? {
        return Ok(0);
    }
    let changed = Filter::all().stamped_after("_synced_at", after.unwrap_or_default());
    Ok(archive.count(DETAILS, changed).await?)
}

/// Erases the rows that were stored before the record came that ties them to an erased person.
/// The caller saves the account's details.
pub(crate) async fn finish_erasing(
    destination: &Destination,
    details: &mut AccountFacts,
) -> Result<(), Error> {
    let (archive, table) = (&destination.archive, erasures::table());
    let Some(erasures) = &destination.guard.rules.erasures else {
        return Ok(());
    };
    // An empty commit stores the marks that the guard still holds.
    destination.commit(Vec::new()).await?;
    let unsearched = Filter::all().not_null(UNSEARCHED_SINCE);
    let oldest = Select::new(&table, unsearched.clone()).columns(&[UNSEARCHED_SINCE]);
    let generation = lock(erasures).generation.clone();
    let since = match times(&archive.select(oldest.distinct()).await?).min() {
        _ if details.searched_erasures != generation => None,
        Some(oldest) if oldest <= Coverage::BEGINNING => None,
        Some(oldest) => oldest.checked_sub(LOOK_BACK).ok(),
        None => return Ok(()),
    };
    let search = Search {
        archive,
        erasures,
        providers: &[destination.scope.provider],
        since,
    };
    let mut found = search.run().await?;
    if !found.changes.is_empty() {
        found.changes.extend(mark_scrubbed([&destination.scope])?);
    }
    found.changes.extend(erasures::save(found.new_marks, None)?);
    let searched = store::Change::set(&table, unsearched, UNSEARCHED_SINCE, Value::Null);
    found.changes.push(searched);
    archive.commit(found.changes).await?;
    details.searched_erasures = generation;
    Ok(())
}

impl fmt::Debug for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Person")
    }
}
