//! What syncing at an interval costs of Stripe's monthly allocation. No I/O.

use std::time::Duration;

use paysluice_stripe::Resource;

use super::{
    cost::PAGE,
    event_walk::{EventWalk, EventsSeen},
    group::ListGroup,
    list_position::{DAY, a_day_has_passed, look_back},
    schedule::is_listed_every_time,
};
use crate::{Error, SyncOptions, positions::Positions};

const DAYS: u64 = 30;

/// Twice the balance and its transactions, and the two lists whose turn it is.
const DAILY_READS_OF_IDLE_ACCOUNT: u64 = 6;

/// The reads in 30 days in which nothing changes. A list that is not stored yet counts as in use.
pub(super) fn reads_a_month(
    positions: &Positions,
    options: &SyncOptions,
    every: Duration,
    connected_accounts: u64,
) -> Result<u64, Error> {
    let walk = EventWalk::load(positions, 0)?;
    let now = walk.unsettled_from().max(0);
    let events_seen = if walk.was_served || now == 0 {
        EventsSeen::All
    } else {
        EventsSeen::Forbidden
    };
    let syncs = (DAYS * DAY.unsigned_abs()).div_ceil(every.as_secs().max(1));

    // The account and the events.
    let mut reads = syncs * 2;
    reads += connected_accounts * (syncs + DAYS * DAILY_READS_OF_IDLE_ACCOUNT);
    reads += syncs * connected_accounts.div_ceil(PAGE as u64);
    for group in ListGroup::all(positions, &options.resources, now)? {
        let ListGroup {
            resource, position, ..
        } = &group;
        if !group.is_chosen || *resource == Resource::EVENTS {
            continue;
        }
        let may_be_open = look_back(*resource).is_some_and(|it| now - position.newest < it);
        let is_frequent = group
            .refusal()
            .is_none_or(|it| a_day_has_passed(it.at, now))
            && (group.is_named
                || may_be_open
                || is_listed_every_time(*resource, position, events_seen, now));
        reads += resource.passes() as u64 * if is_frequent { syncs } else { syncs.min(DAYS) };
        reads += position.sweeps.rows.div_ceil(PAGE as u64);
        // The first of them is counted above.
        reads += syncs * position.recheck_requests.saturating_sub(1) as u64;
        if *resource == Resource::BALANCE_TRANSACTIONS && is_frequent {
            reads += syncs * BALANCE_READS;
        }
    }
    Ok(reads)
}

/// What the ledger reads of the balance in each sync.
const BALANCE_READS: u64 = 1;
