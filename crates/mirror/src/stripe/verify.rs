//! Reads again what the archive covers, and tells or mends how it differs.

use std::{collections::HashSet, hash::RandomState};

use futures_util::{TryStreamExt, future::join_all};
use paysluice_store::{Filter, Select};
use paysluice_stripe::{Client, Resource};

use super::{
    balance,
    check::{Excuses, ListCheck},
    compare::DifferenceKind,
    event_walk::EventWalk,
    events,
    group::ListGroup,
    is_account_invalid, is_refusal, ledger_check,
    list_position::DAY,
    tables,
};
use crate::{Destination, Ending, Error, Findings, VerifyOptions};

pub(super) async fn verify(
    destination: &Destination,
    client: &Client,
    now: i64,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    let positions = destination.positions().await?;
    let groups = ListGroup::held(&positions)?;
    let existing = destination.archive.tables().await?;
    // Read before any row, since a sync may act on more events while the lists are compared.
    let mut seen = HashSet::new();
    if existing.iter().any(|it| it == events::seen().name()) {
        let all = Select::new(&events::seen(), Filter::all());
        seen.extend(tables::select_ids(&destination.archive, all).await?);
    }

    let hasher = RandomState::new();
    let mut checks = Vec::new();
    for group in &groups {
        checks.push(ListCheck::new(destination, client, group, options, &hasher));
    }
    let reads = checks.iter_mut().map(|check| check.read(&existing, now));
    let mut outcomes = join_all(Vec::from_iter(reads)).await;

    if let Some(Err(error)) = outcomes
        .iter()
        .find(|it| it.as_ref().is_err_and(is_account_invalid))
    {
        return Err(error.clone());
    }

    // Walked last, so that it also explains what changed while the lists were read.
    let mut excuses = Excuses::new(&hasher);
    if checks.iter().any(|check| !check.suspects.is_empty()) {
        let walk = EventWalk::load(&positions, now)?;
        excuse_changes_since_sync(client, &walk, &seen, &groups, now, &mut excuses).await?;
    }
    for check in &mut checks {
        excuses.take_from(&mut check.excuses);
    }
    let looks = checks
        .iter_mut()
        .zip(&mut outcomes)
        .map(|(check, outcome)| {
            check.suspects.retain(|suspect| !excuses.covers(suspect));
            async move {
                if outcome.is_ok() {
                    *outcome = check.look_again().await;
                }
            }
        });
    join_all(Vec::from_iter(looks)).await;

    let mut findings = Findings::default();
    for (check, outcome) in checks.into_iter().zip(outcomes) {
        let outcome = outcome.and(check.failures.check_objects());
        let ending = outcome.map_or_else(Ending::Failed, |()| Ending::Complete);
        let tables = check.group.resources().map(Resource::table);
        findings
            .endings
            .extend(tables.map(|table| (table, ending.clone())));
        findings.merge(check.compared);
        for suspect in check.suspects {
            let counts = findings.on(&suspect.resource.table(), suspect.created);
            *match suspect.kind {
                DifferenceKind::Missing => &mut counts.missing,
                DifferenceKind::Extra => &mut counts.extra,
                DifferenceKind::Changed | DifferenceKind::Settled => &mut counts.changed,
            } += 1;
        }
    }
    let source = tables::table(Resource::BALANCE_TRANSACTIONS);
    if let Some(Ending::Complete) = findings.endings.get(source.name()) {
        ledger_check::verify(destination, &source, options, &mut findings).await?;
        if options.repair && (options.since, options.until) == (None, None) {
            balance::forget_misdated(destination).await?;
        }
    }
    Ok(findings)
}

/// Excuses the objects that the events since the last walk tell of, but for events that it has `seen`.
async fn excuse_changes_since_sync(
    client: &Client,
    walk: &EventWalk,
    seen: &HashSet<String>,
    groups: &[ListGroup],
    began_at: i64,
    excuses: &mut Excuses<'_>,
) -> Result<(), Error> {
    // An end that lies ahead costs nothing, and so one reply's clock does not matter.
    let end = client
        .clock()
        .map_or(began_at, |now| now.as_second())
        .max(began_at)
        + DAY;
    let mut parts = events::reader(client).list(&(walk.unsettled_from()..end).into());
    loop {
        let mut events = match parts.try_next().await {
            Ok(Some(part)) => events::about_objects(client, &part.objects.found),
            Err(error) if walk.was_served || !is_refusal(&error) => return Err(error),
            Ok(None) | Err(_) => return Ok(()),
        };
        events.retain(|event| !seen.contains(&event.id));
        excuses.add_effects(events.iter().flat_map(|event| &event.effects));
        for changed in events::changed(groups, events) {
            excuses.add(changed.resource, &changed.id);
        }
    }
}
