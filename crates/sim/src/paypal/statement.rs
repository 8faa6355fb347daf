//! The account's rows in report order, without their text.

use std::iter::repeat_n;
use std::ops::Range;

use jiff::Timestamp;

use super::book::Book;
use super::{FilterClock, Movement, PayPalRow, PayPalScenario, RowBalances, Settlement};
use crate::History;
use crate::calendar::DAY;
use crate::order::Person;
use crate::random::{BASE36, Random};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Sale,
    Refund,
    /// A sparse row: PayPal's own, with no payer, fee or cart.
    Withdrawal,
    /// Moves no balance.
    Authorization,
    /// A row that was added as a [`Movement`]. Its serial number is its position among those.
    Added,
}

#[derive(Clone)]
pub(super) struct AddedRow {
    pub(super) id: String,
    pub(super) movement: Movement,
    pub(super) booking: Option<Booking>,
    /// The serial number that decides its payer: that of the first row that it is related to.
    pub(super) payer: u32,
    /// Who paid, if the first row that it is related to says so.
    pub(super) person: Option<Person>,
}

/// How a row moved the balance.
#[derive(Clone)]
pub(super) struct Booking {
    pub(super) second: i64,
    pub(super) postings: Range<usize>,
    /// What was available once it had been added.
    pub(super) balance: i64,
}

/// All that decides a row's text: equal entries are identical rows.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) initiated: i64,
    pub(super) updated: i64,
    /// Decides the id, the buyer and the amount.
    pub(super) serial: u32,
    pub(super) kind: Kind,
}

impl Entry {
    pub(super) fn time(&self, clock: FilterClock) -> i64 {
        match clock {
            FilterClock::Initiation => self.initiated,
            FilterClock::Update => self.updated,
        }
    }
}

#[derive(Clone)]
pub(super) struct Statement {
    pub(super) clock: FilterClock,
    pub(super) booked_at: FilterClock,
    pub(super) row_balances: RowBalances,
    pub(super) entries: Vec<Entry>,
    pub(super) book: Book,
    added: Vec<AddedRow>,
    ids: Random,
}

impl Statement {
    pub(super) fn new(scenario: &PayPalScenario, random: Random) -> Self {
        let clock = scenario.reading.clock;
        let mut entries = draw(&scenario.history, random);
        for &row in &scenario.rows {
            entries.extend(copies(row, entries.len()));
        }
        entries.sort_by_key(|entry| entry.time(clock));
        Self {
            clock,
            booked_at: scenario.booked_at,
            row_balances: scenario.row_balances,
            entries,
            book: Book::default(),
            added: Vec::new(),
            ids: random.named("ids"),
        }
    }

    pub(super) fn add(&mut self, row: PayPalRow) {
        for entry in copies(row, self.entries.len()) {
            self.insert(entry);
        }
    }

    /// Adds a row under its own id, or else a new one.
    pub(super) fn add_movement(&mut self, movement: Movement, second: i64) -> String {
        let new_id = || self.ids.fork(self.added.len() as u64).text(BASE36, 17);
        let id = movement.id.clone().unwrap_or_else(new_id);
        let updated = movement.updated.unwrap_or(second);
        self.append(id.clone(), movement, second, updated);
        id
    }

    /// Takes the latest row with this id out of the report, and its money out of the balances.
    pub(super) fn remove(&mut self, id: &str) -> Option<()> {
        let (position, serial) = self.latest(id)?;
        self.entries.remove(position);
        self.unbook(serial);
        self.added[serial].id.clear();
        Some(())
    }

    /// Gives the latest row with this id other contents.
    pub(super) fn rewrite(&mut self, id: &str, movement: Movement) -> Option<()> {
        let (position, serial) = self.latest(id)?;
        if !movement.moves_as(&self.added[serial].movement) {
            self.unbook(serial);
            self.added[serial].booking = self.post(&movement, self.entries[position]);
        }
        self.added[serial].movement = movement;
        Some(())
    }

    /// The place in the report, and the serial number, of the latest row with this id.
    fn latest(&self, id: &str) -> Option<(usize, usize)> {
        let serial = self.added.iter().rposition(|added| added.id == id)?;
        let is_it = |entry: &Entry| entry.kind == Kind::Added && entry.serial as usize == serial;
        Some((self.entries.iter().rposition(is_it)?, serial))
    }

    fn unbook(&mut self, serial: usize) {
        if let Some(booking) = self.added[serial].booking.take() {
            self.book.cancel(booking.postings);
        }
    }

    pub(super) fn settle(
        &mut self,
        id: &str,
        status: char,
        how: Settlement,
        now: i64,
    ) -> Option<()> {
        let (position, serial) = self.latest(id)?;
        let mut versions = self.added.iter().filter(|added| added.id == id);
        let was_booked = versions.any(|added| added.movement.moves_balance);
        let books = !was_booked && status == 'S';
        let before = self.added[serial].movement.clone();
        let mut movement = before.clone().status(status);
        if how == Settlement::SecondRow {
            movement.moves_balance = books;
            self.append(id.into(), movement, now, now);
        } else {
            let mut entry = self.entries[position];
            if how == Settlement::Moved {
                entry.updated = now;
            }
            if entry.time(self.clock) == self.entries[position].time(self.clock) {
                self.entries[position] = entry;
            } else {
                self.entries.remove(position);
                self.insert(entry);
            }
            if books {
                movement.moves_balance = true;
                self.added[serial].booking = self.post(&movement, entry);
            }
            self.added[serial].movement = movement;
        }
        let undoes = |status| matches!(status, 'D' | 'V');
        if was_booked && undoes(status) && !undoes(before.status) {
            let amount = before.amount.saturating_neg();
            let mut reversal = Movement::new("T1106", &before.currency, amount).refers_to(id);
            reversal.fee = before
                .fee
                .map(|(currency, fee)| (currency, fee.saturating_neg()));
            self.add_movement(reversal, now);
        }
        Some(())
    }

    pub(super) fn added(&self, entry: Entry) -> Option<&AddedRow> {
        (entry.kind == Kind::Added).then(|| &self.added[entry.serial as usize])
    }

    pub(super) fn moves_balance(&self, entry: Entry) -> bool {
        match self.added(entry) {
            Some(added) => added.movement.moves_balance,
            None => entry.kind != Kind::Authorization,
        }
    }

    pub(super) fn has_surfaced(&self, entry: Entry, now: Timestamp) -> bool {
        self.added(entry).is_none_or(|added| {
            let late = added.movement.late.as_secs();
            entry.initiated.saturating_add_unsigned(late) <= now.as_second()
        })
    }

    fn append(&mut self, id: String, movement: Movement, initiated: i64, updated: i64) {
        let entry = Entry {
            initiated,
            updated,
            serial: self.added.len() as u32,
            kind: Kind::Added,
        };
        self.insert(entry);
        let booking = self.post(&movement, entry);
        let is_related =
            |it: &&AddedRow| it.id == id || Some(&it.id) == movement.reference.as_ref();
        let related = self.added.iter().rfind(is_related);
        self.added.push(AddedRow {
            payer: related.map_or(entry.serial, |it| it.payer),
            person: related.map_or(movement.person, |it| it.person),
            id,
            movement,
            booking,
        });
    }

    fn post(&mut self, movement: &Movement, entry: Entry) -> Option<Booking> {
        if !movement.moves_balance {
            return None;
        }
        let (second, first) = (entry.time(self.booked_at), self.book.len());
        if let Some((currency, fee)) = &movement.fee {
            self.book.post(second, currency, *fee, false);
        }
        let (currency, hold) = (&movement.currency, movement.is_hold());
        let balance = self.book.post(second, currency, movement.amount, hold);
        Some(Booking {
            second,
            postings: first..self.book.len(),
            balance,
        })
    }

    fn insert(&mut self, entry: Entry) {
        let position = self.count_before(entry.time(self.clock).saturating_add(1));
        self.entries.insert(position, entry);
    }

    pub(super) fn within(&self, seconds: Range<i64>) -> &[Entry] {
        let positions = self.count_before(seconds.start)..self.count_before(seconds.end);
        self.entries.get(positions).unwrap_or_default()
    }

    fn count_before(&self, second: i64) -> usize {
        self.entries
            .partition_point(|entry| entry.time(self.clock) < second)
    }
}

fn copies(row: PayPalRow, serial: usize) -> impl Iterator<Item = Entry> {
    let entry = Entry {
        initiated: row.initiated,
        updated: row.updated,
        serial: serial as u32,
        kind: Kind::Sale,
    };
    repeat_n(entry, row.copies)
}

fn draw(history: &History, mut random: Random) -> Vec<Entry> {
    let times = history.times();
    let times_may_move = matches!(history, History::Spread { .. });
    // No update comes later, so the history's range holds every row by either clock.
    let latest = times.last().copied().unwrap_or_default();
    let mut entries: Vec<Entry> = Vec::with_capacity(times.len());
    for (initiated, serial) in times.into_iter().zip(0..=u32::MAX) {
        let delay = if times_may_move && random.one_in(20) {
            DAY + random.below(9 * DAY as u64) as i64
        } else {
            0
        };
        let updated = initiated.saturating_add(delay).min(latest);
        let fresh = |kind| Entry {
            initiated,
            updated,
            serial,
            kind,
        };
        let repeatable = entries
            .last()
            .filter(|previous| times_may_move || previous.initiated == initiated);
        entries.push(match (random.below(50), repeatable) {
            (0, Some(&previous)) => previous,
            (1, Some(&previous)) => Entry {
                kind: Kind::Authorization,
                ..previous
            },
            (2 | 3, _) => fresh(Kind::Authorization),
            (4..=6, _) => fresh(Kind::Refund),
            (7..=10, _) => fresh(Kind::Withdrawal),
            _ => fresh(Kind::Sale),
        });
    }
    entries
}
