//! Objects that may change with no event: those that are not final, and all recent ones of a list
//! whose edits Stripe does not announce. Both are called open here.
//!
//! A sync that finds nothing new must stay cheap however many of them there are. It reads them all
//! if its allowance of requests permits, or once a day; otherwise only the youngest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use paysluice_schema::Value;
use paysluice_store::{Filter, Select};
use paysluice_stripe::{Reread, Resource};

use super::{
    cost::{PAGE, Step},
    family::Family,
    queue::{self, Reason, Wanted},
    spans::time,
    tables,
    track::{RECENT, Round, a_day_has_passed, look_back},
};
use crate::{
    Error,
    run::Run,
    select::{Slices, all_cells, instant},
};

/// The requests that each list may spend on them in any sync.
const OWN_REQUESTS: usize = 4;

/// More requests, which all lists share: one for each list that this sync need not ask.
pub(super) struct Spare(AtomicUsize);

impl Spare {
    pub(super) fn new(families: &[Family], round: Round) -> Self {
        let is_idle = |it: &&Family| {
            let is_listed = it.is_named
                || it
                    .track
                    .is_listed_every_time(it.resource, round.news, round.now);
            it.is_held && !is_listed && look_back(it.resource).is_none()
        };
        Self(families.iter().filter(is_idle).count().into())
    }

    fn take(&self, requests: usize) -> bool {
        (self
            .0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(requests)))
        .is_ok()
    }
}

/// Queues those that this sync is to read. Call it once the family's listing is planned.
pub(super) async fn plan(
    run: &Run,
    family: &mut Family,
    spare: &Spare,
    now: i64,
) -> Result<(), Error> {
    let resource = family.resource;
    let Some(look_back) = look_back(resource).filter(|_| family.is_held) else {
        return Ok(());
    };
    // Counted from the last reading, so that a change on an object's last day is not missed.
    let oldest = family.track.open_at - look_back;
    let filters = filters(resource, family.track.open_at - RECENT);
    let most = OWN_REQUESTS + spare.0.load(Relaxed);
    let mut open = youngest(run, resource, &filters, oldest, most * PAGE + 1).await?;
    let Some(&newest) = open.first() else {
        (family.track.open_at, family.track.open_requests) = (now, 0);
        return Ok(());
    };

    // The youngest may share the request for the newest objects.
    let is_shared = !family.is_costly() && family.track.todo.contains(now) && newest <= now;
    if is_shared {
        open.insert(0, now);
    }
    let steps = queue::steps(&run.archive, resource, &open, most).await?;
    if let Some(first) = steps.first().filter(|it| is_shared && it.pages == 1) {
        family.track.todo.add(first.span.clone());
    }

    let cost = |step: &Step| match family.is_costly() {
        true => step.pages,
        false => step.requests(),
    };
    let (mut requests, mut affordable_from) = (0, None);
    for step in &steps {
        requests += cost(step);
        if requests <= OWN_REQUESTS {
            affordable_from = Some(step.span.start);
        }
    }
    let is_affordable = spare.take(requests.saturating_sub(OWN_REQUESTS));
    family.track.open_requests = if is_affordable {
        requests
    } else {
        OWN_REQUESTS
    };
    if is_affordable || a_day_has_passed(family.track.open_at, now) {
        enqueue(run, resource, filters, oldest).await?;
        family.track.open_at = now;
        run.commit(family.position()?).await?;
    } else if let Some(second) = affordable_from {
        enqueue(run, resource, filters, second).await?;
    }
    Ok(())
}

/// One for each status, since the index gives the rows in order of time only within a status.
fn filters(resource: Resource, recent_from: i64) -> Vec<Filter> {
    let (mut filters, mut older) = (Vec::new(), tables::present());
    if resource.has_silent_edits() {
        filters.push(tables::present().since("created", time(recent_from)));
        older = older.before("created", time(recent_from));
    }
    match resource.reread() {
        Reread::Open { statuses, .. } => {
            let with_status = |status: &&str| older.clone().is("status", Value::Text(status));
            filters.extend(statuses.iter().map(with_status));
        }
        Reread::Recent { .. } => filters.push(older),
        Reread::Nothing | Reread::Daily => {}
    }
    filters
}

/// When the `most` youngest were created, newest first.
async fn youngest(
    run: &Run,
    resource: Resource,
    filters: &[Filter],
    oldest: i64,
    most: usize,
) -> Result<Vec<i64>, Error> {
    let (table, mut seconds) = (tables::table(resource), Vec::new());
    for filter in filters {
        let select = Select::new(&table, filter.clone().since("created", time(oldest))).limit(most);
        seconds.extend(tables::select_seconds(&run.archive, select).await?);
    }
    seconds.sort_unstable_by(|one, other| other.cmp(one));
    seconds.truncate(most);
    Ok(seconds)
}

async fn enqueue(
    run: &Run,
    resource: Resource,
    filters: Vec<Filter>,
    oldest: i64,
) -> Result<(), Error> {
    let wanted = |cells: [Value<'_>; 2]| match cells {
        [Value::Text(id), created] => Some(Wanted {
            resource,
            id: id.to_owned(),
            created: instant(created).map(|it| it.as_second()),
        }),
        _ => None,
    };
    let table = tables::table(resource);
    for filter in filters {
        let mut slices = Slices {
            table: &table,
            filter,
            time: "created",
            columns: ["id", "created"],
            since: Some(time(oldest)),
            until: None,
        };
        while let Some(rows) = slices.next(&run.archive).await? {
            let slice: Vec<_> = all_cells(&rows).filter_map(wanted).collect();
            let queued = queue::add_missing(&run.archive, slice, Reason::Recheck).await?;
            run.commit(vec![queued]).await?;
        }
    }
    Ok(())
}
