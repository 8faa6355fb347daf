//! When PayPal's changed rows moved the balance, by the rows' own `ending_balance`.
//!
//! A row that never changed tells the balance at its time. If the next such row starts from another
//! balance, changed rows lie between the two. They are placed there if only they can lead from the one
//! balance to the other.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use paysluice_schema::Decimal;

use crate::window::Window;

/// After this many more unplaced rows, those whose window has passed are dropped.
const MOST_UNPLACED: usize = 4096;

/// One row's step from a balance to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) window: Window,
    pub(crate) before: Decimal,
    pub(crate) after: Decimal,
    /// The key under which [`Chain::finish`] gives the row's window, if the caller needs that.
    pub(crate) number: Option<usize>,
}

/// Follows one book's rows in the order in which they began.
#[derive(Debug, Default)]
pub(crate) struct Chain {
    now: Timestamp,
    /// The unchanged rows of `now`. They wait for the changed rows that began in the same second.
    unchanged: Vec<Link>,
    /// The last unchanged row before those.
    last: Option<Link>,
    /// The changed rows that have no place yet, by the balance before them.
    changed: HashMap<Decimal, Vec<Link>>,
    /// How many more may be added to `changed` before it is thinned.
    room: Option<usize>,
    places: HashMap<usize, Window>,
}

impl Chain {
    pub(crate) fn add(&mut self, link: Link) {
        if link.window.earliest != self.now {
            self.close_second();
            self.now = link.window.earliest;
        }
        if link.window.is_instant() {
            self.unchanged.push(link);
        } else if link.before != link.after {
            self.make_room();
            self.changed.entry(link.before).or_default().push(link);
        }
    }

    /// The narrower window of each numbered row that has found its place.
    pub(crate) fn finish(mut self) -> HashMap<usize, Window> {
        self.close_second();
        self.places
    }

    fn close_second(&mut self) {
        for next in std::mem::take(&mut self.unchanged) {
            let last = self.last.replace(next);
            let path = last.and_then(|last| self.only_path(last, next));
            let mut latest = next.window.latest;
            for link in path.into_iter().flatten().rev() {
                // Any other row from that balance has a window that is already over.
                self.changed.remove(&link.before);
                latest = latest.min(link.window.latest);
                let window = Window {
                    latest,
                    ..link.window
                };
                self.places.extend(link.number.map(|it| (it, window)));
            }
        }
    }

    /// The changed rows between two unchanged ones, each starting no earlier than the one before.
    fn only_path(&self, from: Link, to: Link) -> Option<Vec<Link>> {
        let (mut balance, mut earliest) = (from.after, from.window.earliest);
        let (mut path, mut passed) = (Vec::new(), HashSet::new());
        while balance != to.before {
            let onward = self.changed.get(&balance)?.iter();
            let mut onward = onward.filter(|link| from.window.earliest <= link.window.latest);
            let (Some(&link), None) = (onward.next(), onward.next()) else {
                return None;
            };
            earliest = earliest.max(link.window.earliest);
            if earliest > link.window.latest.min(to.window.latest) || !passed.insert(balance) {
                return None;
            }
            let window = Window {
                earliest,
                ..link.window
            };
            path.push(Link { window, ..link });
            balance = link.after;
        }
        Some(path)
    }

    /// Keeps the memory flat where rows find no place.
    fn make_room(&mut self) {
        self.room = self.room.unwrap_or(MOST_UNPLACED).checked_sub(1);
        if self.room.is_none() {
            self.changed.retain(|_, links| {
                links.retain(|link| self.now <= link.window.latest);
                !links.is_empty()
            });
            self.room = Some(MOST_UNPLACED.max(self.changed.len()));
            // A path from the last unchanged row may have lost some of its rows.
            self.last = None;
        }
    }
}
