//! The table of discounts. Stripe has no list of them, so they come with subscriptions and invoices.

use std::collections::{BTreeMap, HashSet};

use paysluice_json::Parser;
use paysluice_schema::Value;
use paysluice_store::{Archive, Filter, Select};
use paysluice_stripe::{Object, Resource, sync::Event};

use super::{
    compare::{Difference, DifferenceKind, compare},
    group::ListGroup,
    objects::WithChildren,
    spans::Spans,
    tables,
};
use crate::{Change, Coverage, Error, positions::TableProgress};

const DISCOUNTS: Resource = Resource::DISCOUNTS;

/// The change that stores these, each once.
pub(super) async fn store(archive: &Archive, found: Vec<Object>) -> Result<Option<Change>, Error> {
    let by_id = BTreeMap::from_iter(found.into_iter().map(|it| (it.id.clone(), it)));
    if by_id.is_empty() {
        return Ok(None);
    }
    // An invoice may show a discount as it was, but one that has been removed never returns.
    let table = tables::table(DISCOUNTS);
    let among = Filter::all().one_of_texts("id", by_id.keys());
    let removed = removed(archive, among).await?;
    let is_deleted = |it: &Object| removed.contains(&it.id) || it.is_deleted();
    let rows = tables::marked_rows(DISCOUNTS, by_id.into_values().collect(), is_deleted)?;
    Ok(Some(Change::Current { table, rows }))
}

/// The change that marks the discounts whose end these events tell of.
pub(super) fn mark_ended(groups: &[ListGroup], events: &[Event]) -> Option<Change> {
    let ids = Vec::from_iter(events.iter().filter_map(|it| it.ended_discount.as_deref()));
    let is_stored = groups.iter().any(|it| it.is_held && it.keeps_discounts());
    let ended = || tables::present().one_of_texts("id", ids.iter().copied());
    (is_stored && !ids.is_empty()).then(|| tables::mark_deleted(DISCOUNTS, ended()))
}

/// The change that marks the discounts which a subscription or its item has lost since its row was stored.
pub(super) fn mark_lost(stored: &str, fresh: &Object) -> Option<Change> {
    let ids = |content: &str| {
        let mut parser = Parser::default();
        let items = parser
            .parse(content.as_bytes())
            .ok()?
            .member("discounts")?
            .items()
            .ok()?;
        Some(Vec::from_iter(
            items.filter_map(|id| Some(id.text().ok()?.into_owned())),
        ))
    };
    if ![Resource::SUBSCRIPTIONS, Resource::SUBSCRIPTION_ITEMS].contains(&fresh.resource()) {
        return None;
    }
    let mut lost = ids(stored).filter(|it| !it.is_empty())?;
    let left = ids(&fresh.content)?;
    lost.retain(|id| !left.contains(id));
    (!lost.is_empty())
        .then(|| tables::mark_deleted(DISCOUNTS, tables::present().one_of_texts("id", lost)))
}

/// How the discounts of those of these objects differ that are in the `covered` seconds. Each counts
/// against the first object that names it.
pub(super) async fn differences(
    archive: &Archive,
    found: &[WithChildren],
    covered: &Spans,
) -> Result<Vec<Difference>, Error> {
    let mut named = BTreeMap::new();
    for parent in found
        .iter()
        .filter(|it| it.second().is_some_and(|second| covered.contains(second)))
    {
        for discount in parent.all().flat_map(Object::discounts) {
            named.entry(&discount.id).or_insert((&parent.id, discount));
        }
    }
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let table = tables::table(DISCOUNTS);
    let among = Filter::all().one_of_texts("id", named.keys().copied());
    let stored = archive.select(Select::new(&table, among.clone())).await?;
    let removed = removed(archive, among).await?;
    let fresh = named.values().map(|&(_, discount)| discount.clone());
    let mut differences = compare(archive, DISCOUNTS, &stored, fresh.collect())?;
    differences.retain_mut(|difference| {
        let Some(&(parent, discount)) = named.get(&difference.owner) else {
            return false;
        };
        difference.owner.clone_from(parent);
        // Stripe shows a discount in other ways once it has been removed, and names no invoice then.
        difference.kind == DifferenceKind::Missing
            || !discount.is_deleted() && !removed.contains(&discount.id)
    });
    Ok(differences)
}

async fn removed(archive: &Archive, among: Filter) -> Result<HashSet<String>, Error> {
    let removed = Select::new(
        &tables::table(DISCOUNTS),
        among.is("deleted", Value::Bool(true)),
    );
    Ok(HashSet::from_iter(
        tables::select_ids(archive, removed).await?,
    ))
}

/// The table has come as far as all the lists have that fill it.
pub(super) fn progress(groups: &[ListGroup]) -> Result<Option<Change>, Error> {
    let sources = groups
        .iter()
        .filter(|it| it.is_held && it.keeps_discounts());
    let lists = Vec::from_iter(sources.filter_map(|group| group.members.first()));
    let covered = lists.iter().map(|list| list.covered.0.clone());
    let Some(covered) = covered.reduce(|one, other| Coverage::shared_with(&one, &other)) else {
        return Ok(None);
    };
    let last_success = lists.iter().map(|list| list.last_success).min().flatten();
    let progress = TableProgress {
        covered,
        last_success,
    };
    Change::save(&DISCOUNTS.table(), &progress).map(Some)
}
