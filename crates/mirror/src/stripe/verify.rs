//! Reads again what the archive covers, and tells or mends how it differs.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use futures_util::{TryStreamExt, future::join_all};
use jiff::Timestamp;
use paysluice_store::{Filter, Select};
use paysluice_stripe::{Announced, Client, Resource};

use super::{
    compare::{Difference, Kind, compare},
    family::{Family, is_exhaustive},
    feed::{EVENTS_KEPT, Feed},
    identity, queue,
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
    let mut checks: Vec<_> = (families.iter())
        .map(|family| Check {
            run,
            family,
            repair: options.repair,
            compared: Findings::default(),
            hasher: &hasher,
            suspects: Vec::new(),
        })
        .collect();
    let outcomes = checks.iter_mut().map(|check| {
        let mut spans = Spans(check.family.covered().0.within(&options.range()));
        if check.family.resource == Resource::EVENTS {
            spans = spans.within(&(now - EVENTS_KEPT..i64::MAX));
        }
        check.read(client, spans, &existing)
    });
    let outcomes = join_all(outcomes.collect::<Vec<_>>()).await;

    // Walked last, so that it also explains what changed while the lists were read.
    let mut newer = HashSet::new();
    if checks.iter().any(|check| !check.suspects.is_empty()) {
        let feed = walk::load(&state, now)?;
        let note = |it: queue::Wanted| {
            newer.insert(hasher.hash_one((it.resource, &it.id)));
        };
        changed_since_sync(client, &feed, &seen, &families, now, note).await?;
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
        for suspect in check
            .suspects
            .iter()
            .filter(|it| !newer.contains(&it.owner))
        {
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

/// Notes the objects named by the events since the last walk, but for those that it has `seen`.
async fn changed_since_sync(
    client: &Client,
    feed: &Feed,
    seen: &HashSet<String>,
    families: &[Family],
    began_at: i64,
    mut note: impl FnMut(queue::Wanted),
) -> Result<(), Error> {
    let now = client.clock().map_or(began_at, |now| now.as_second());
    let mut pieces = walk::events(client).list(&(feed.unsettled_from()..now + 1).into());
    loop {
        let mut events = match pieces.try_next().await {
            Ok(Some(piece)) => walk::about_objects(client, &piece.found)?,
            Err(stop) if feed.held || !stop.is_refusal() => return Err(stop.into()),
            Ok(None) | Err(_) => return Ok(()),
        };
        events.retain(|event| !seen.contains(&event.id));
        walk::changed(families, events)
            .into_iter()
            .for_each(&mut note);
    }
}

/// A difference, unless an event explains it. There may be millions, so it holds no text.
struct Suspect {
    resource: Resource,
    /// The hash of the top-level object's list and id.
    owner: u64,
    created: Timestamp,
    kind: Kind,
}

/// The verification of one family.
struct Check<'a> {
    run: &'a Run,
    family: &'a Family,
    repair: bool,
    compared: Findings,
    hasher: &'a RandomState,
    suspects: Vec<Suspect>,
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
        // A sync has met these objects' events, and has yet to read them. It may do so at any
        // moment, so the queue is read before the rows.
        let ids = found.iter().map(|whole| &whole.id).chain(&gone);
        let queued = queue::of(self.family.resource).one_of_texts("id", ids);
        let queued = queue::ids(&self.run.archive, queued, found.len() + gone.len()).await?;
        let queued = HashSet::<String>::from_iter(queued);

        let mut differences = Vec::new();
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
            differences.extend(compare(*member, &stored, &tables::rows(*member, objects)?));
        }
        if differences.is_empty() {
            return Ok(());
        }
        let differing: HashSet<_> = differences.iter().map(|it| it.owner.as_str()).collect();
        for difference in &differences {
            if !queued.contains(&difference.owner) && !is_newer_than_sync(self.family, difference) {
                self.suspects.push(Suspect {
                    resource: difference.resource,
                    owner: self
                        .hasher
                        .hash_one((self.family.resource, &difference.owner)),
                    created: difference.created.unwrap_or(Coverage::BEGINNING),
                    kind: difference.kind,
                });
            }
        }
        if self.repair {
            found.retain(|whole| differing.contains(whole.id.as_str()));
            self.run.commit(self.family.write(found, &gone)?).await?;
        }
        Ok(())
    }
}
