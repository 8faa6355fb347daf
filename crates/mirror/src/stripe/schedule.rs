//! Which lists a sync asks for. No I/O.
//!
//! An account with credentials of its own is asked for every list daily. A platform may have
//! thousands of connected accounts, so theirs are asked for when events tell of activity, and
//! otherwise each in its turn, every four weeks.

use paysluice_stripe::{
    Resource,
    sync::{Announced, Reread},
};

use super::{
    event_walk::EventsSeen,
    list_position::{DAY, ListPosition, a_day_has_passed},
};

/// A list with no new object for this long is idle.
const IDLE_AFTER: i64 = 30 * DAY;
const DAYS_BETWEEN_TURNS: i64 = 28;
/// Some balance transactions have no event, so even an idle account's are listed this often.
const IDLE_LEDGER_INTERVAL: i64 = DAY / 2;

/// What holds for all lists in one sync of one account.
#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub(super) now: i64,
    /// From when on objects are wanted, if the user said.
    pub(super) since: Option<i64>,
    /// The same, for a list that has no start of its own.
    pub(super) usual_since: i64,
    /// Changes before this second may have had events that are lost.
    pub(super) unknown_before: i64,
    pub(super) events_seen: EventsSeen,
    pub(super) cadence: Cadence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cadence {
    Daily,
    /// For a connected account. `phase` spreads the accounts' turns over the days.
    InTurns {
        phase: i64,
        is_active: bool,
        /// A list that was refused by this second may have been enabled since, and is asked for daily.
        doubts_refusals_until: i64,
    },
}

impl Schedule {
    /// The same, for a list that an earlier sync was asked to start at this second.
    pub(super) fn reaching_back_to(self, asked: Option<i64>) -> Self {
        let asked = asked.filter(|&second| second <= self.now + 1);
        Self {
            since: self.since.into_iter().chain(asked).min(),
            ..self
        }
    }

    /// Whether it is a connected account that the events show to have done nothing.
    pub(super) fn is_idle(&self) -> bool {
        matches!(
            self.cadence,
            Cadence::InTurns {
                is_active: false,
                ..
            }
        ) && self.events_seen == EventsSeen::All
    }

    /// Whether a list that was last asked for at this second has its turn, whatever the events say.
    pub(super) fn has_turn(&self, list: Resource, last: i64) -> bool {
        let Cadence::InTurns { phase, .. } = self.cadence else {
            return a_day_has_passed(last, self.now);
        };
        let lists = Resource::ALL.iter().filter(|it| it.parent().is_none());
        let place = lists.take_while(|&&other| other != list).count() as i64;
        let turns_by =
            |second: i64| (second.div_euclid(DAY) + phase + place).div_euclid(DAYS_BETWEEN_TURNS);
        turns_by(last) < turns_by(self.now)
    }

    /// Whether a list that Stripe refused at this second is to be asked for again.
    pub(super) fn asks_again(&self, list: Resource, refused_at: i64) -> bool {
        let is_in_doubt = matches!(
            self.cadence,
            Cadence::InTurns { doubts_refusals_until, .. } if refused_at <= doubts_refusals_until
        );
        self.has_turn(list, refused_at) || is_in_doubt && a_day_has_passed(refused_at, self.now)
    }

    /// Whether the list's newest objects are due, although no event names one.
    pub(super) fn lists_newest(&self, list: Resource, position: &ListPosition) -> bool {
        if self.is_idle() {
            return list == Resource::BALANCE_TRANSACTIONS
                && self.now - position.last_listing >= IDLE_LEDGER_INTERVAL;
        }
        is_listed_every_time(list, position, self.events_seen, self.now)
            || self.cadence == Cadence::Daily && a_day_has_passed(position.last_listing, self.now)
    }
}

/// Whether every sync of an active account lists its newest objects.
pub(super) fn is_listed_every_time(
    list: Resource,
    position: &ListPosition,
    events_seen: EventsSeen,
    now: i64,
) -> bool {
    events_seen != EventsSeen::All
        || match list.announced() {
            Announced::Always | Announced::ByParent => false,
            _ if [Resource::BALANCE_TRANSACTIONS, Resource::CHARGES].contains(&list) => true,
            Announced::Partly | Announced::Never => {
                list.reread() != Reread::Daily && now - position.newest < IDLE_AFTER
            }
        }
}

/// The same for an account on every run, and spread evenly over accounts.
pub(super) fn phase_of(account: &str) -> i64 {
    account.bytes().map(i64::from).sum()
}
