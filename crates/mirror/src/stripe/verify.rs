//! Reads again what the archive covers, and tells or mends how it differs.

use std::collections::HashSet;

use futures_util::{TryStreamExt, future::join_all};
use paysluice_store::{Filter, Select};
use paysluice_stripe::{Announced, Client, Resource};

use super::{
    compare::{Difference, Kind, compare},
    family::{Family, is_exhaustive},
    feed::{EVENTS_KEPT, Feed},
    identity::{self, Checked},
    reader::{Reader, Stop, Whole},
    spans::{Spans, time},
    tables,
    track::look_back,
    walk,
};
use crate::{Coverage, Ending, Error, Findings, VerifyOptions, run::Run};

pub(crate) async fn verify(
    run: &Run,
    client: &Client,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    let state = run.archive.state().await?;
    let Checked { client, now, .. } = identity::check(&run.archive, &state, client).await?;
    let (families, existing) = (Family::held(&state)?, run.archive.tables().await?);

    let mut checks: Vec<_> = (families.iter())
        .map(|family| Check {
            run,
            family,
            repair: options.repair,
            compared: Findings::default(),
            differences: Vec::new(),
        })
        .collect();
    let outcomes = checks.iter_mut().map(|check| {
        let mut spans = Spans(check.family.covered().0.within(&options.range()));
        if check.family.resource == Resource::EVENTS {
            spans = spans.within(&(now - EVENTS_KEPT..i64::MAX));
        }
        check.read(&client, spans, &existing)
    });
    let outcomes = join_all(outcomes.collect::<Vec<_>>()).await;

    // Walked last, so that it also explains what changed while the lists were read.
    let mut newer = HashSet::new();
    if checks.iter().any(|check| !check.differences.is_empty()) {
        newer = changed_since_sync(&client, walk::load(&state, now)?, &families, now).await?;
    }
    let mut findings = Findings::default();
    for (check, outcome) in checks.into_iter().zip(outcomes) {
        let ending = outcome.map_or_else(|stop| Ending::Failed(stop.into()), |()| Ending::Complete);
        let endings = check
            .family
            .resources()
            .map(|it| (it.table(), ending.clone()));
        findings.endings.extend(endings);
        findings.merge(check.compared);
        for difference in check.differences {
            let is_announced = newer.contains(&(check.family.resource, difference.owner.clone()));
            if is_announced || is_newer_than_sync(check.family, &difference) {
                continue;
            }
            let day = difference.created.unwrap_or(Coverage::BEGINNING);
            let counts = findings.on(&difference.resource.table(), day);
            *match difference.kind {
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

/// Whether a difference that no event explains is one that the next sync is meant to find.
fn is_newer_than_sync(
    Family {
        resource, track, ..
    }: &Family,
    difference: &Difference,
) -> bool {
    let created_since = |second| difference.created >= Some(time(second));
    match difference.kind {
        Kind::Missing => {
            resource.announced() != Announced::Always && created_since(track.unsettled_from())
        }
        Kind::Settled => look_back(*resource).is_some_and(|it| created_since(track.open_at - it)),
        Kind::Extra | Kind::Changed => false,
    }
}

/// The objects named by events that no sync has acted on.
async fn changed_since_sync(
    client: &Client,
    mut feed: Feed,
    families: &[Family],
    began_at: i64,
) -> Result<HashSet<(Resource, String)>, Error> {
    let now = client.clock().map_or(began_at, |now| now.as_second());
    let mut pieces = walk::events(client).list(&(feed.unsettled_from()..now + 1).into());
    let mut changed = HashSet::new();
    loop {
        match pieces.try_next().await {
            Ok(Some(piece)) => {
                let wanted = walk::changed(client, &mut feed, families, &piece.found)?;
                changed.extend(wanted.into_iter().map(|it| (it.resource, it.id)));
            }
            Err(stop) if feed.held || !stop.is_refusal() => return Err(stop.into()),
            Ok(None) | Err(_) => return Ok(changed),
        }
    }
}

/// The verification of one family.
struct Check<'a> {
    run: &'a Run,
    family: &'a Family,
    repair: bool,
    compared: Findings,
    differences: Vec<Difference>,
}

impl Check<'_> {
    async fn read(
        &mut self,
        client: &Client,
        spans: Spans,
        existing: &[String],
    ) -> Result<(), Stop> {
        let mut names = self.family.resources().map(Resource::table);
        if let Some(table) = names.find(|name| !existing.contains(name)) {
            let problem = format!(
                "the table `{table}` has been dropped; run `paysluice sync` to fill it again"
            );
            return Err(Error::failed(problem).into());
        }
        drop(names);
        let reader = Reader::new(client, self.family.resource, self.family.resources());
        let (mut pieces, mut unlisted) = (reader.list(&spans), Vec::new());
        while let Some(piece) = pieces.try_next().await? {
            unlisted.extend(reader.unlisted(&self.run.archive, &piece).await?);
            self.judge(piece.found, Vec::new()).await?;
        }
        let mut fetches = reader.fetch(unlisted);
        while let Some(fetched) = fetches.try_next().await? {
            self.judge(fetched.found, fetched.gone).await?;
        }
        Ok(())
    }

    async fn judge(&mut self, mut found: Vec<Whole>, gone: Vec<String>) -> Result<(), Error> {
        let mut differing = HashSet::new();
        for (index, (member, covered)) in self.family.members.iter().enumerate() {
            let (mut owners, mut objects) = (gone.clone(), Vec::new());
            for whole in &found {
                let fresh = whole.members.get(index).map_or(&[][..], Vec::as_slice);
                let is_covered = index == 0 || whole.second().is_none_or(|it| covered.contains(it));
                if is_covered && is_exhaustive(*member, fresh) {
                    owners.push(whole.id.clone());
                    objects.extend_from_slice(fresh);
                }
            }
            self.compared.count_compared(&member.table(), objects.len());
            let filter = Filter::all().one_of_texts(tables::owner(*member), owners);
            let stored = (self.run.archive)
                .select(Select::new(&tables::table(*member), filter))
                .await?;
            let differences = compare(*member, &stored, &tables::rows(*member, objects)?);
            differing.extend(differences.iter().map(|it| it.owner.clone()));
            self.differences.extend(differences);
        }
        if self.repair && !differing.is_empty() {
            found.retain(|whole| differing.contains(&whole.id));
            self.run.commit(self.family.write(found, &gone)?).await?;
        }
        Ok(())
    }
}
