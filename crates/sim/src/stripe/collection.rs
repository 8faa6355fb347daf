//! One list of objects: twelve bytes each, and a record for those that have been written.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::catalog::{Nested, StripeResource};
use super::event::Event;
use super::id::Ids;
use crate::order::Person;
use crate::random::Random;

/// How an object differs from what its serial number and its time decide. Many may share one.
#[derive(Clone, Default)]
pub(super) struct Record {
    /// Whether it began as a PaymentIntent of a history, not as its resource's typical object.
    pub(super) drawn: bool,
    pub(super) fields: Map<String, Value>,
    pub(super) main_fields: MainFields,
    pub(super) items: Vec<Item>,
    pub(super) revision: u32,
    /// Seconds from its creation until lists have it.
    pub(super) late: i64,
    pub(super) deleted: bool,
    /// Whether it is a connected account whose nested lists the platform may not read.
    pub(super) uncontrolled: bool,
    /// The automatic payout that took a balance transaction, which the row itself never names.
    pub(super) payout: Option<String>,
    pub(super) event: Option<Box<Event>>,
}

/// An entry of a nested list.
#[derive(Clone, PartialEq)]
pub(super) struct Item {
    pub(super) list: &'static Nested,
    /// Decides its id and its contents.
    pub(super) number: u64,
    /// Seconds from its parent's creation to its own.
    pub(super) age: i64,
    pub(super) edits: u32,
    pub(super) fields: Arc<Map<String, Value>>,
    /// The number that decides the id which it shares with other entries.
    pub(super) shared_id: Option<u64>,
}

/// The fields from which a new object's others are derived, as `amount_captured` is from `amount`,
/// and a charge's `billing_details` from its `customer`.
#[derive(Clone, Default)]
pub(super) struct MainFields {
    pub(super) amount: Option<i64>,
    pub(super) currency: Option<String>,
    pub(super) customer: Option<String>,
    pub(super) person: Option<Person>,
}

impl Record {
    /// The entries of one of its lists that can be read.
    pub(super) fn entries(&self, list: &Nested) -> impl Iterator<Item = &Item> + use<'_> {
        let (name, items) = (list.name, self.items.iter());
        items.filter(move |item| item.list.name == name && !self.uncontrolled)
    }

    /// The same entry, as this record has it.
    pub(super) fn version_of(&self, item: &Item) -> Option<&Item> {
        let mut items = self.items.iter();
        items.find(|own| own.number == item.number && own.list == item.list)
    }
}

impl Item {
    /// Whether its parent had it before any write.
    pub(super) fn is_usual(&self) -> bool {
        self.number < 1 << 32
    }
}

impl MainFields {
    pub(super) fn of(fields: &Map<String, Value>) -> Self {
        let amounts = [
            "amount",
            "amount_subtotal",
            "amount_total",
            "amount_requested",
            "total",
            "unit_amount",
        ];
        let text = |name| Some(fields.get(name)?.as_str()?.to_owned());
        // The currency goes into JSON text unescaped.
        let is_plain = |code: &String| code.chars().all(char::is_alphanumeric);
        Self {
            amount: amounts.iter().find_map(|&name| fields.get(name)?.as_i64()),
            currency: text("currency").filter(is_plain),
            customer: text("customer"),
            person: None,
        }
    }
}

/// Identifies an object in its account, by its resource and its number among that resource's objects.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Key {
    pub(super) kind: usize,
    pub(super) serial: u32,
}

#[derive(Clone)]
pub(super) struct Collection {
    pub(super) resource: &'static StripeResource,
    pub(super) ids: Ids,
    /// By serial number.
    pub(super) created: Vec<i64>,
    /// Serial numbers, oldest first. Lacks those pushed since the last [`sort`](Self::sort).
    pub(super) order: Vec<u32>,
    pub(super) records: HashMap<u32, Arc<Record>>,
    /// For each payout, the first and the last second of all that it ever took. This spares a
    /// page of `?payout=` a scan of the whole list.
    payout_spans: HashMap<String, (i64, i64)>,
    /// Whether, within a second, the last to come counts as the oldest.
    ties_reversed: bool,
}

impl Collection {
    /// `created` is oldest first.
    pub(super) fn new(
        resource: &'static StripeResource,
        account: Random,
        created: Vec<i64>,
        ties_reversed: bool,
    ) -> Self {
        Self {
            resource,
            ids: Ids {
                prefix: resource.prefix,
                key: account.named(resource.prefix),
            },
            order: (0..=u32::MAX).take(created.len()).collect(),
            created,
            records: HashMap::new(),
            payout_spans: HashMap::new(),
            ties_reversed,
        }
    }

    pub(super) fn record(&self, serial: u32) -> Option<&Record> {
        self.records.get(&serial).map(Arc::as_ref)
    }

    pub(super) fn is_deleted(&self, serial: u32) -> bool {
        self.record(serial).is_some_and(|record| record.deleted)
    }

    /// Deleted objects are found too.
    pub(super) fn serial(&self, id: &str) -> Option<u32> {
        let serial = self.ids.serial(id)?;
        ((serial as usize) < self.created.len()).then_some(serial)
    }

    /// How many of the oldest objects have a time that passes `test`.
    pub(super) fn count_while(&self, test: impl Fn(i64) -> bool) -> usize {
        self.order
            .partition_point(|&serial| test(self.created[serial as usize]))
    }

    pub(super) fn position(&self, serial: u32) -> usize {
        let rank = self.rank(serial);
        self.order.partition_point(|&other| self.rank(other) < rank)
    }

    pub(super) fn push(&mut self, created: i64, record: Option<Arc<Record>>) -> u32 {
        let serial = self.created.len() as u32;
        self.created.push(created);
        if let Some(record) = record {
            self.store(serial, record);
        }
        serial
    }

    pub(super) fn store(&mut self, serial: u32, record: Arc<Record>) {
        if let Some(payout) = &record.payout {
            let time = self.created[serial as usize];
            let (first, last) = self
                .payout_spans
                .entry(payout.clone())
                .or_insert((time, time));
            (*first, *last) = (time.min(*first), time.max(*last));
        }
        self.records.insert(serial, record);
    }

    /// The positions outside which a payout has taken nothing.
    pub(super) fn around_payout(&self, payout: &str) -> Range<usize> {
        self.payout_spans
            .get(payout)
            .map_or(0..0, |&(first, last)| {
                self.count_while(|time| time < first)..self.count_while(|time| time <= last)
            })
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.order.len() == self.created.len()
    }

    /// Gives the pushed objects their places, touching only the part of the order behind them.
    pub(super) fn sort(&mut self) {
        let pushed = self.order.len() as u32..self.created.len() as u32;
        if let Some(oldest) = pushed.clone().min_by_key(|&serial| self.rank(serial)) {
            let mut tail = self.order.split_off(self.position(oldest));
            tail.extend(pushed);
            tail.sort_by_key(|&serial| self.rank(serial));
            self.order.append(&mut tail);
        }
    }

    fn rank(&self, serial: u32) -> (i64, u32) {
        let tie = if self.ties_reversed { !serial } else { serial };
        (self.created[serial as usize], tie)
    }
}
