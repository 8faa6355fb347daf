//! Stripe's positions and prices in format 1.

use paysluice_schema::{Batch, Column, Value};
use paysluice_store::{Archive, Change as Write, Filter, Select, State, UpgradeStep};
use paysluice_stripe::{Object, Resource};
use serde::Deserialize;

use super::{json, progress};
use crate::{
    Change, Error,
    accounts::Scope,
    books::rows::{amount, columns},
    positions::{ACCOUNT, Positions, SavedPosition},
    records::with_columns,
    select::{cells, instant},
    stripe::{
        event_walk::EventWalk,
        group::{ListGroup, Refusal},
        list_position::{Export, ListPosition},
        spans::Spans,
        tables,
    },
};

/// The columns that format 1 leaves null for a price with a fraction of a cent, and for an invoice
/// of an API version before 2019-03-14.
const GAPS: [(Resource, &str); 3] = [
    (Resource::PRICES, "amount"),
    (Resource::PLANS, "amount"),
    (Resource::INVOICES, "created"),
];

#[derive(Deserialize)]
struct OldList {
    since: Option<i64>,
    todo: Spans,
    listed_at: i64,
    whole_at: i64,
    open_at: i64,
    #[serde(default)]
    open_requests: usize,
    newest: i64,
    export: Option<OldExport>,
    #[serde(default)]
    must_list: bool,
}

#[derive(Deserialize)]
struct OldExport {
    since: i64,
    until: Option<i64>,
    began_at: i64,
}

#[derive(Deserialize)]
struct OldWalk {
    held: bool,
    todo: Spans,
    walked_at: i64,
    unknown_before: i64,
}

pub(super) fn positions(state: &State) -> Result<Vec<SavedPosition>, Error> {
    let walk = json(state, "stripe.events")?.map(|old: OldWalk| EventWalk {
        was_served: old.held,
        to_list: old.todo,
        walked_at: old.walked_at,
        unknown_before: old.unknown_before,
        ..EventWalk::default()
    });
    let mut saved = vec![SavedPosition::new(ACCOUNT, walk.as_ref())?];
    for list in Resource::ALL.iter().filter(|it| it.parent().is_none()) {
        let table = list.table();
        if let Some(refusal) = json::<Refusal>(state, &format!("{table}.refusal"))? {
            saved.push(SavedPosition::new(&table, Some(&refusal))?);
        }
        if let Some(mut position) = json(state, &format!("{table}.position"))?.map(list_position) {
            for child in list.children() {
                if !progress(state, &child.table())?.covered.is_empty() {
                    position.add_child(child);
                }
            }
            saved.push(SavedPosition::new(&table, Some(&position))?);
        }
    }
    Ok(saved)
}

fn list_position(old: OldList) -> ListPosition {
    let export = |old: OldExport| Export {
        since: old.since,
        until: old.until,
        began_at: old.began_at,
        named: Vec::new(),
    };
    ListPosition {
        since: old.since,
        to_list: old.todo,
        last_listing: old.listed_at,
        last_full_listing: old.whole_at,
        last_recheck: old.open_at,
        recheck_requests: old.open_requests,
        newest: old.newest,
        export: old.export.map(export),
        must_list: old.must_list,
        ..ListPosition::default()
    }
}

/// In format 1, a nested list's coverage is in its parents' times. This has the next sync read the
/// children of the parents outside that coverage.
pub(super) fn seek_children_of_older_parents(
    positions: Positions,
) -> Result<Vec<SavedPosition>, Error> {
    let mut saved = Vec::new();
    for mut group in ListGroup::held(&positions)? {
        let kept = group.kept();
        for member in group.members.iter_mut().filter(|it| it.has_own_time()) {
            let Some(last) = member.covered.iter().last() else {
                continue;
            };
            let unread = Spans::from(0..last.end).without(&member.covered);
            if !unread.is_empty() {
                member.covered = Spans::default();
            }
            if group.position.since.is_some() {
                member.sought = kept.clone();
                group.position.to_list.add_all(&unread);
            }
        }
        let changes = group.checkpoint()?;
        saved.extend(changes.into_iter().filter_map(Change::into_position));
    }
    Ok(saved)
}

pub(super) async fn steps(archive: &Archive, scope: &Scope) -> Result<Vec<UpgradeStep>, Error> {
    let mut steps = Vec::new();
    for (list, column) in GAPS {
        if !archive.has_table(&list.table()).await? {
            continue;
        }
        let table = tables::table(list);
        let with_gap = Select::new(&table, Filter::all().is(column, Value::Null));
        let fill = move |read: &[Vec<Batch>]| {
            let upsert = |old| {
                let rows = without_gaps(list, old).map_err(|it| it.to_string())?;
                Ok(Write::Upsert {
                    table: table.clone(),
                    rows,
                })
            };
            read.iter().flatten().map(upsert).collect()
        };
        steps.push(UpgradeStep::rewriting(vec![with_gap], fill).within(&scope.account));
    }
    Ok(steps)
}

/// Reads rows of a list's table, with the values that an upgrade would give them.
pub(crate) async fn select_stripe(
    archive: &Archive,
    list: Resource,
    filter: Filter,
) -> Result<Vec<Batch>, Error> {
    let stored = archive
        .select(Select::new(&tables::table(list), filter))
        .await?;
    if GAPS.iter().all(|(it, _)| *it != list) || !archive.needs_upgrade().await? {
        return Ok(stored);
    }
    stored.iter().map(|it| without_gaps(list, it)).collect()
}

fn without_gaps(list: Resource, rows: &Batch) -> Result<Batch, Error> {
    let known = columns(rows, ["content", "created", "amount"])?;
    let (mut times, mut amounts) = (Vec::new(), Vec::new());
    for row in 0..rows.len() {
        let [content, created, stored_amount] = cells(&known, row);
        let parsed = match content {
            Value::Json(content) => Object::parse(list, content).ok(),
            _ => None,
        };
        times.push(instant(created).or(parsed.as_ref().and_then(|it| it.created)));
        amounts.push(amount(stored_amount).or(parsed.and_then(|it| it.amount)));
    }
    let (times, amounts) = (Column::Timestamp(times), Column::Decimal(amounts));
    with_columns(rows, [("created", times), ("amount", amounts)])
}
