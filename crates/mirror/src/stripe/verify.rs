//! Reads again what the archive covers, and tells or mends how it differs.

use std::{collections::HashSet, hash::RandomState};

use futures_util::{TryStreamExt, future::join_all};
use paysluice_store::{Filter, Select};
use paysluice_stripe::{Client, Resource};

use super::{
    check::{Check, Excuses},
    compare::Kind,
    family::Family,
    feed::Feed,
    identity, tables,
    track::DAY,
    walk,
};
use crate::{Ending, Error, Findings, VerifyOptions, run::Run};

pub(crate) async fn verify(
    run: &Run,
    client: &Client,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    let state = run.archive.state().await?;
    let checked = identity::check(&run.archive, &state, client).await?;
    let (client, now) = (&checked.client, checked.now);
    let (families, existing) = (Family::held(&state)?, run.archive.tables().await?);
    if options.repair && !families.is_empty() {
        checked.remember(run).await?;
    }
    // Read before any row, since a sync may act on more events while the lists are compared.
    let mut seen = HashSet::new();
    if existing.iter().any(|it| it == walk::seen().name()) {
        let all = Select::new(&walk::seen(), Filter::all());
        seen.extend(tables::select_ids(&run.archive, all).await?);
    }

    let hasher = RandomState::new();
    let mut checks = Vec::new();
    for family in &families {
        checks.push(Check::new(run, client, family, options, &state, &hasher)?);
    }
    let reads = checks.iter_mut().map(|check| check.read(&existing, now));
    let mut outcomes = join_all(Vec::from_iter(reads)).await;

    // Walked last, so that it also explains what changed while the lists were read.
    let mut excuses = Excuses::new(&hasher);
    if checks.iter().any(|check| !check.suspects.is_empty()) {
        let feed = walk::load(&state, now)?;
        excuse_changes_since_sync(client, &feed, &seen, &families, now, &mut excuses).await?;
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
        let outcome = outcome
            .map_err(Error::from)
            .and(check.setbacks.check_objects());
        let ending = outcome.map_or_else(Ending::Failed, |()| Ending::Complete);
        let tables = check.family.resources().map(Resource::table);
        findings
            .endings
            .extend(tables.map(|table| (table, ending.clone())));
        findings.merge(check.compared);
        for suspect in check.suspects {
            let counts = findings.on(&suspect.resource.table(), suspect.created);
            *match suspect.kind {
                Kind::Missing => &mut counts.missing,
                Kind::Extra => &mut counts.extra,
                Kind::Changed | Kind::Settled => &mut counts.changed,
            } += 1;
        }
    }
    let source = tables::table(Resource::BALANCE_TRANSACTIONS);
    if let Some(Ending::Complete) = findings.endings.get(source.name()) {
        crate::ledger::verify_stripe(run, &source, options, &mut findings).await?;
    }
    Ok(findings)
}

/// Excuses the objects that the events since the last walk tell of, but for events that it has `seen`.
async fn excuse_changes_since_sync(
    client: &Client,
    feed: &Feed,
    seen: &HashSet<String>,
    families: &[Family],
    began_at: i64,
    excuses: &mut Excuses<'_>,
) -> Result<(), Error> {
    // An end that lies ahead costs nothing, and so one reply's clock does not matter.
    let end = client
        .clock()
        .map_or(began_at, |now| now.as_second())
        .max(began_at)
        + DAY;
    let mut pieces = walk::events(client).list(&(feed.unsettled_from()..end).into());
    loop {
        let mut events = match pieces.try_next().await {
            Ok(Some(piece)) => walk::about_objects(client, &piece.objects.found),
            Err(stop) if feed.held || !stop.is_refusal() => return Err(stop.into()),
            Ok(None) | Err(_) => return Ok(()),
        };
        events.retain(|event| !seen.contains(&event.id));
        excuses.add_effects(events.iter().flat_map(|event| &event.effects));
        for changed in walk::changed(families, events) {
            excuses.add(changed.resource, &changed.id);
        }
    }
}
