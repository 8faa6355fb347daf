//! Turns objects into the changes that store them, and leaves alone what has not changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use paysluice_schema::Value;
use paysluice_store::{Archive, Filter, Select};
use paysluice_stripe::{Object, Resource};

use super::{
    discounts,
    group::ListGroup,
    ledger_check,
    objects::{Objects, WithChildren},
    payouts, queue,
    references::Named,
    spans::Spans,
    tables,
};
use crate::{Change, Destination, Error, books::Booking, select::all_cells};

/// The contents of the rows that are not marked as deleted, by their top-level object and their id.
type Stored = HashMap<(String, String), String>;

#[derive(Default)]
pub(super) struct Writes {
    pub(super) changes: Vec<Change>,
    /// The objects and children that differ from their rows, or that are new, by their top-level id.
    pub(super) changed: BTreeMap<String, Vec<Object>>,
}

/// Stores the objects that the group keeps, marks those that are gone, and takes all off the queue.
///
/// An object with no row is among the changed ones only if it was created at `new_from` or later.
pub(super) async fn write(
    destination: &Destination,
    group: &ListGroup,
    mut objects: Objects,
    new_from: i64,
) -> Result<Writes, Error> {
    let answered: Vec<_> = objects.answered().cloned().collect();
    let mut writes = Writes::default();
    if answered.is_empty() {
        return Ok(writes);
    }
    objects.protect(&destination.guard);
    let (archive, kept) = (&destination.archive, group.kept());
    let (mut named, mut discounts, mut lost) = (Named::default(), Vec::new(), Vec::new());
    let owners = owners_of_kept_children(group, &objects.found, &kept);
    for (index, member) in group.resources().enumerate() {
        let mut stored = stored(archive, member, &objects.found).await?;
        let (mut rows, mut complete) = (Vec::new(), HashSet::new());
        for WithChildren { id, members } in &mut objects.found {
            let listing = members.get_mut(index).map(std::mem::take);
            let listing = listing.unwrap_or_default();
            complete.extend(listing.is_complete.then_some(&*id));
            for mut object in listing.objects {
                let created = object.created.map(|time| time.as_second());
                let is_news = match stored.remove(&(id.clone(), object.id.clone())) {
                    // With its stored links, which differ on every read, the row is equal and stays.
                    Some(content) if member.same_content(&content, &object.content) => {
                        object.replace_content(content);
                        false
                    }
                    Some(content) => {
                        lost.extend(
                            group
                                .keeps_discounts()
                                .then(|| discounts::mark_lost(&content, &object))
                                .flatten(),
                        );
                        true
                    }
                    None if index == 0 && (objects.are_referenced || owners.contains(id)) => false,
                    None if created.is_some_and(|second| !kept.contains(second)) => continue,
                    None => created.is_some_and(|second| second >= new_from),
                };
                if is_news {
                    writes
                        .changed
                        .entry(id.clone())
                        .or_default()
                        .push(object.clone());
                }
                named.add(&object, &group.tracked);
                discounts.extend(object.take_discounts());
                rows.push(object);
            }
        }
        stored.retain(|(owner, _), _| complete.contains(owner));
        writes.changes.extend(mark_removed(member, stored));
        if !objects.gone.is_empty() {
            let gone = tables::present().one_of_texts(tables::owner(member), &objects.gone);
            writes.changes.push(tables::mark_deleted(member, gone));
        }
        if member == Resource::BALANCE_TRANSACTIONS {
            writes
                .changes
                .extend(book(destination, &rows, &objects.gone).await?);
        }
        if !rows.is_empty() {
            let (table, rows) = (tables::table(member), tables::rows(member, rows)?);
            writes.changes.push(Change::Current { table, rows });
        }
    }
    for discount in &discounts {
        named.add(discount, &group.tracked);
    }
    writes
        .changes
        .extend(discounts::store(archive, discounts).await?);
    writes.changes.extend(lost);
    named.keep_missing(archive).await?;
    writes.changes.extend(named.into_changes()?);
    writes
        .changes
        .push(queue::remove(group.resource, &answered));
    Ok(writes)
}

/// The parents that are older than the range, and are stored all the same because their children
/// are in it. Only its row lets a later listing notice that such a parent has been deleted.
fn owners_of_kept_children(
    group: &ListGroup,
    found: &[WithChildren],
    kept: &Spans,
) -> HashSet<String> {
    let is_kept = |it: &Object| {
        it.created
            .is_some_and(|time| kept.contains(time.as_second()))
    };
    let is_needed = |it: &&WithChildren| !it.object().is_some_and(is_kept) && it.all().any(is_kept);
    if !group.resource.absence().may_be_deletion() {
        return HashSet::new();
    }
    found
        .iter()
        .filter(is_needed)
        .map(|it| it.id.clone())
        .collect()
}

/// What these balance transactions mean for the books.
async fn book(
    destination: &Destination,
    current: &[Object],
    gone: &[String],
) -> Result<Vec<Change>, Error> {
    let contents = current
        .iter()
        .map(|it| (it.id.as_str(), it.content.as_str()));
    let entries = ledger_check::entries(destination, contents)?;
    let mut changes = Vec::from_iter(payouts::note_new(&destination.archive, &entries).await?);
    changes.push(Change::Booked(Booking::Current(entries)));
    changes.extend((!gone.is_empty()).then(|| Change::Booked(Booking::Deleted(gone.to_vec()))));
    Ok(changes)
}

/// The ids of those top-level objects that are stored as they are.
pub(super) async fn unchanged(
    archive: &Archive,
    resource: Resource,
    found: &[WithChildren],
) -> Result<Vec<String>, Error> {
    let stored = stored(archive, resource, found).await?;
    let is_stored = |object: &&Object| {
        let content = stored.get(&(object.id.clone(), object.id.clone()));
        content.is_some_and(|content| resource.same_content(content, &object.content))
    };
    let objects = found
        .iter()
        .filter_map(WithChildren::object)
        .filter(is_stored);
    Ok(objects.map(|object| object.id.clone()).collect())
}

async fn stored(
    archive: &Archive,
    member: Resource,
    found: &[WithChildren],
) -> Result<Stored, Error> {
    if found.is_empty() {
        return Ok(Stored::new());
    }
    let owner = tables::owner(member);
    let filter = tables::present().one_of_texts(owner, found.iter().map(|parent| &parent.id));
    let columns: &[&str] = match member.parent() {
        Some(_) => &["id", "content", owner],
        None => &["id", "content"],
    };
    let rows = archive.select(Select::new(&tables::table(member), filter).columns(columns));
    let entry = |cells: [Value<'_>; 3]| match cells {
        [Value::Text(id), Value::Json(content), parent] => {
            let owner = if let Value::Text(parent) = parent {
                parent
            } else {
                id
            };
            Some(((owner.to_owned(), id.to_owned()), content.to_owned()))
        }
        _ => None,
    };
    Ok(all_cells(&rows.await?).filter_map(entry).collect())
}

/// Marks the children that have left their parents.
fn mark_removed(member: Resource, removed: Stored) -> impl Iterator<Item = Change> {
    let mut by_parent: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (parent, id) in removed.into_keys() {
        by_parent.entry(parent).or_default().push(id);
    }
    by_parent.into_iter().map(move |(parent, ids)| {
        let of_parent = Filter::all().is(tables::owner(member), Value::Text(&parent));
        tables::mark_deleted(member, of_parent.one_of_texts("id", ids))
    })
}
