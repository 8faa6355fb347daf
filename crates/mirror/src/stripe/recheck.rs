//! Objects that may change with no event: those that are not final, and all recent ones of a list
//! whose edits Stripe does not announce. Both are called open here.
//!
//! A sync that finds nothing new must stay cheap however many of them there are. It reads them all
//! if its allowance of requests permits, or once a day; otherwise only the youngest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use paysluice_schema::Value;
use paysluice_store::{Filter, Select};
use paysluice_stripe::{Resource, sync::Reread};

use super::{
    cost::{PAGE, ReadStep},
    group::ListGroup,
    list_position::{RECENT, a_day_has_passed, look_back},
    queue::{self, QueuedObject, Reason},
    schedule::{Schedule, is_listed_every_time},
    spans::time,
    tables,
};
use crate::{
    Destination, Error,
    select::{Slices, all_cells, instant},
};

/// The requests that each list may spend on them in any sync.
const OWN_REQUESTS: usize = 4;

/// More requests, which all lists share: one for each list that this sync need not ask.
pub(super) struct SpareRequests(AtomicUsize);

impl SpareRequests {
    pub(super) fn new(groups: &[ListGroup], schedule: Schedule) -> Self {
        let is_idle = |it: &&ListGroup| {
            let is_listed = it.is_named
                || is_listed_every_time(
                    it.resource,
                    &it.position,
                    schedule.events_seen,
                    schedule.now,
                );
            it.is_held && !is_listed && look_back(it.resource).is_none()
        };
        Self(groups.iter().filter(is_idle).count().into())
    }

    fn take(&self, requests: usize) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(requests))
            .is_ok()
    }
}

/// Queues those that this sync is to read. Call it once the group's listing is planned.
pub(super) async fn plan(
    destination: &Destination,
    group: &mut ListGroup,
    spare: &SpareRequests,
    now: i64,
) -> Result<(), Error> {
    let resource = group.resource;
    let Some(look_back) = look_back(resource).filter(|_| group.is_held) else {
        return Ok(());
    };
    // Counted from the last reading, so that a change on an object's last day is not missed.
    let oldest = group.position.last_recheck - look_back;
    let filters = filters(resource, group.position.last_recheck - RECENT);
    let most = OWN_REQUESTS + spare.0.load(Relaxed);
    let mut open = youngest(destination, resource, &filters, oldest, most * PAGE + 1).await?;
    let Some(&newest) = open.first() else {
        (group.position.last_recheck, group.position.recheck_requests) = (now, 0);
        return Ok(());
    };

    // The youngest may share the request for the newest objects.
    let is_shared = !group.is_costly() && group.position.to_list.contains(now) && newest <= now;
    if is_shared {
        open.insert(0, now);
    }
    let steps = queue::steps(&destination.archive, resource, &open, most).await?;
    if let Some(first) = steps.first().filter(|it| is_shared && it.pages == 1) {
        group.position.to_list.add(first.span.clone());
    }

    let cost = |step: &ReadStep| match group.is_costly() {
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
    group.position.recheck_requests = if is_affordable {
        requests
    } else {
        OWN_REQUESTS
    };
    if is_affordable || a_day_has_passed(group.position.last_recheck, now) {
        enqueue(destination, resource, filters, oldest).await?;
        group.position.last_recheck = now;
        destination.commit(group.checkpoint()?).await?;
    } else if let Some(second) = affordable_from {
        enqueue(destination, resource, filters, second).await?;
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
    destination: &Destination,
    resource: Resource,
    filters: &[Filter],
    oldest: i64,
    most: usize,
) -> Result<Vec<i64>, Error> {
    let (table, mut seconds) = (tables::table(resource), Vec::new());
    for filter in filters {
        let select = Select::new(&table, filter.clone().since("created", time(oldest))).limit(most);
        seconds.extend(tables::select_seconds(&destination.archive, select).await?);
    }
    seconds.sort_unstable_by(|one, other| other.cmp(one));
    seconds.truncate(most);
    Ok(seconds)
}

async fn enqueue(
    destination: &Destination,
    resource: Resource,
    filters: Vec<Filter>,
    oldest: i64,
) -> Result<(), Error> {
    let wanted = |cells: [Value<'_>; 2]| match cells {
        [Value::Text(id), created] => Some(QueuedObject {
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
        while let Some(rows) = slices.next(&destination.archive).await? {
            let slice: Vec<_> = all_cells(&rows).filter_map(wanted).collect();
            let queued = queue::add_missing(&destination.archive, slice, Reason::Recheck).await?;
            destination.commit(vec![queued]).await?;
        }
    }
    Ok(())
}
