//! What syncing at an interval costs of Stripe's monthly allocation. No I/O.

use std::time::Duration;

use paysluice_store::State;
use paysluice_stripe::Resource;

use super::{
    cost::PAGE,
    family::Family,
    feed::News,
    track::{DAY, look_back},
    walk,
};
use crate::{Error, SyncOptions};

const DAYS: u64 = 30;

/// The reads in 30 days in which nothing changes. A list that is not stored yet counts as in use.
pub(crate) fn reads_a_month(
    state: &State,
    options: &SyncOptions,
    every: Duration,
) -> Result<u64, Error> {
    let feed = walk::load(state, 0)?;
    let now = feed.unsettled_from().max(0);
    let news = if feed.held || now == 0 {
        News::Complete
    } else {
        News::Never
    };
    let syncs = (DAYS * DAY.unsigned_abs()).div_ceil(every.as_secs().max(1));

    // The account and the events.
    let mut reads = syncs * 2;
    for family in Family::all(state, &options.resources, now)? {
        let Family {
            resource, track, ..
        } = &family;
        if !family.is_chosen || *resource == Resource::EVENTS {
            continue;
        }
        let may_be_open = look_back(*resource).is_some_and(|it| now - track.newest < it);
        let is_frequent = family.recent_refusal(now).is_none()
            && (family.is_named || may_be_open || track.is_listed_every_time(*resource, news, now));
        reads += resource.passes() as u64 * if is_frequent { syncs } else { syncs.min(DAYS) };
        reads += track.sweeps.rows.div_ceil(PAGE as u64);
        // The first of them is counted above.
        reads += syncs * track.open_requests.saturating_sub(1) as u64;
        if *resource == Resource::BALANCE_TRANSACTIONS && is_frequent {
            reads += syncs * BALANCE_READS;
        }
    }
    Ok(reads)
}

/// What the ledger reads of the balance in each sync.
const BALANCE_READS: u64 = 1;
