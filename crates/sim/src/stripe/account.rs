//! One account's objects, events and money, and the writes to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value, json};

use super::catalog::{
    self, BALANCE_TRANSACTIONS, EVENTS, INVOICES, PAYMENT_INTENTS, PLANS, PRICES, RESOURCES,
};
use super::collection::{Collection, Key, MainFields, Record};
use super::event::Write;
use super::event_types::{UPCOMING, Verb};
use super::payment_intent::PaymentIntents;
use super::shape::Shape;
use super::{Change, StripeScenario};
use crate::calendar::DAY;
use crate::random::Random;
use crate::{History, Mistake};

const SETTLEMENT_SECONDS: i64 = 2 * DAY;

/// Clones share every part that is not written to.
#[derive(Clone)]
pub(crate) struct Account {
    pub(super) id: String,
    pub(super) live: bool,
    /// Whether it is read through a platform, with `Stripe-Account`.
    pub(super) is_connected: bool,
    pub(super) random: Random,
    pub(super) intents: Arc<PaymentIntents>,
    /// How many of the first customers the PaymentIntents of a history may name.
    pub(super) history_customers: u32,
    /// In the order of [`RESOURCES`].
    pub(super) collections: Vec<Arc<Collection>>,
    pub(super) quirks: Quirks,
    /// The ids of the connected accounts that have left this platform.
    pub(super) departed: BTreeSet<String>,
    /// The clock's second at the latest write, whatever that write is dated to.
    pub(super) written_at: i64,
    book: Arc<Book>,
}

/// The switches of a [`StripeScenario`] that all its accounts share.
#[derive(Clone, Copy)]
pub(super) struct Quirks {
    events_reversed: bool,
    pub(super) repeated_cursor_is_last: bool,
    pub(super) expired_cursor_has_code: bool,
}

impl Quirks {
    pub(super) fn of(scenario: &StripeScenario) -> Self {
        Self {
            events_reversed: scenario.events_reversed,
            repeated_cursor_is_last: scenario.repeated_cursor_is_last,
            expired_cursor_has_code: scenario.expired_cursor_has_code,
        }
    }
}

/// For each currency, the money that came in at each pair of seconds: booked, and available.
type Book = BTreeMap<String, BTreeMap<(i64, i64), i64>>;

/// An account's money in one currency, in minor units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StripeBalance {
    /// What can be paid out.
    pub available: i64,
    /// What cannot yet.
    pub pending: i64,
}

impl Account {
    pub(super) fn new(
        id: &str,
        live: bool,
        history: &History,
        quirks: Quirks,
        random: Random,
    ) -> Self {
        let collections = RESOURCES.iter().enumerate().map(|(kind, resource)| {
            let created = match kind {
                PAYMENT_INTENTS => history.times(),
                _ => Vec::new(),
            };
            let reversed = kind == EVENTS && quirks.events_reversed;
            Arc::new(Collection::new(resource, random, created, reversed))
        });
        Self {
            id: id.into(),
            live,
            is_connected: false,
            random,
            intents: Arc::new(PaymentIntents::new(random, live)),
            history_customers: 0,
            collections: collections.collect(),
            quirks,
            departed: BTreeSet::new(),
            written_at: 0,
            book: Arc::default(),
        }
    }

    pub(super) fn object_id(&self, key: Key) -> String {
        self.collections[key.kind].ids.id(key.serial)
    }

    /// An object that has not been deleted.
    pub(super) fn find(&self, resource: &str, id: &str) -> Result<Key, Mistake> {
        let kind = kind_named(resource)?;
        let collection = &self.collections[kind];
        match collection.serial(id) {
            Some(serial) if !collection.is_deleted(serial) => Ok(Key { kind, serial }),
            _ => Err(Mistake::Id(id.into())),
        }
    }

    /// The object, deleted or not, whose id this value is.
    pub(super) fn named_by(&self, id: &Value) -> Option<Key> {
        let kind = catalog::kind_of_id(id.as_str()?)?;
        let serial = self.collections[kind].serial(id.as_str()?)?;
        Some(Key { kind, serial })
    }

    pub(super) fn connected(self) -> Self {
        Self {
            is_connected: true,
            ..self
        }
    }

    pub(super) fn draw_payment_intent(&mut self, created: i64) -> String {
        let kind = PAYMENT_INTENTS;
        let serial = self.collection(kind).push(created, None);
        self.object_id(Key { kind, serial })
    }

    /// Creates an object at each of `times`, all with one record.
    pub(super) fn create(
        &mut self,
        resource: &str,
        times: impl IntoIterator<Item = i64>,
        change: &Change,
    ) -> Result<Vec<String>, Mistake> {
        let kind = kind_named(resource)?;
        let mut record = Record::usual(&RESOURCES[kind]);
        record.late = change.late;
        change.apply(&RESOURCES[kind], &mut record, 0)?;
        record.main_fields = MainFields::of(&record.fields);
        record.main_fields.person = change.person;
        match kind {
            PRICES => complete_price(&mut record.fields, ["unit_amount", "unit_amount_decimal"]),
            PLANS => complete_price(&mut record.fields, ["amount", "amount_decimal"]),
            _ => {}
        }
        let net = (kind == BALANCE_TRANSACTIONS).then(|| complete_movement(&mut record));
        let record = Arc::new(record);
        let ids = times.into_iter().map(|created| {
            let serial = self.collection(kind).push(created, Some(record.clone()));
            let key = Key { kind, serial };
            if let Some(net) = net {
                let currency = record.fields["currency"].as_str().unwrap_or_default();
                let booked = created.saturating_add(change.balance_late);
                self.post(currency, net, booked, available_on(&record, created));
            }
            self.announce(&Write::new(key, Verb::Created, created, change));
            self.object_id(key)
        });
        Ok(ids.collect())
    }

    /// Returns whether an event tells of it.
    pub(super) fn update(&mut self, key: Key, now: i64, change: &Change) -> Result<bool, Mistake> {
        let (resource, time) = (&RESOURCES[key.kind], change.at.unwrap_or(now));
        let age = time.saturating_sub(self.collections[key.kind].created[key.serial as usize]);
        let before = self.record(key);
        let change = change.or_revision(before.revision);
        let mut record = Record::clone(&before);
        if Shape::of(resource.object).field("updated").is_some() {
            record.fields.insert("updated".into(), time.into());
        }
        change.apply(resource, &mut record, age)?;
        self.collection(key.kind)
            .store(key.serial, Arc::new(record));
        Ok(self.announce(&Write {
            before: Some(before),
            ..Write::new(key, Verb::Updated, time, &change)
        }))
    }

    /// Returns whether an event tells of it.
    pub(super) fn delete(&mut self, key: Key, now: i64, change: &Change) -> Result<bool, Mistake> {
        if !RESOURCES[key.kind].deletable {
            return Err(Mistake::Undeletable(RESOURCES[key.kind].path));
        }
        self.edit(key, |record| record.deleted = true);
        let time = change.at.unwrap_or(now);
        Ok(self.announce(&Write::new(key, Verb::Deleted, time, change)))
    }

    /// The account is gone from this platform, though not from Stripe, so it has no event here.
    pub(super) fn lose_account(&mut self, id: &str) {
        if let Ok(key) = self.find("accounts", id) {
            self.edit(key, |record| record.deleted = true);
        }
        self.departed.insert(id.into());
    }

    pub(super) fn release_control(&mut self, id: &str) -> Result<(), Mistake> {
        let key = self.find("accounts", id)?;
        self.edit(key, |record| record.uncontrolled = true);
        Ok(())
    }

    /// Makes an `invoice.upcoming`, whose invoice is in no list.
    pub(super) fn preview_invoice(&mut self, now: i64) {
        let kind = INVOICES;
        let mut record = Record::usual(&RESOURCES[kind]);
        record.deleted = true;
        let serial = self.collection(kind).push(now, Some(Arc::new(record)));
        let (key, change) = (Key { kind, serial }, Change::new());
        self.push_event(
            UPCOMING,
            None,
            &Write::new(key, Verb::Created, now, &change),
        );
    }

    pub(super) fn post(&mut self, currency: &str, net: i64, booked: i64, available: i64) {
        let postings = Arc::make_mut(&mut self.book).entry(currency.into());
        let sum = postings
            .or_default()
            .entry((booked, available))
            .or_default();
        *sum = sum.saturating_add(net);
    }

    /// The balances come from the book, so a later edit of a balance transaction does not move them.
    pub(super) fn balances(&self, now: i64) -> BTreeMap<String, StripeBalance> {
        let mut balances = BTreeMap::new();
        for (currency, postings) in self.book.iter() {
            let mut balance = StripeBalance::default();
            for (&(_, available), &net) in postings.range(..=(now, i64::MAX)) {
                let part = match available <= now {
                    true => &mut balance.available,
                    false => &mut balance.pending,
                };
                *part = part.saturating_add(net);
            }
            balances.insert(currency.clone(), balance);
        }
        balances
    }

    /// Puts new objects into their lists' order. Call it after a series of writes.
    pub(super) fn sort(&mut self) {
        for collection in &mut self.collections {
            if !collection.is_sorted() {
                Arc::make_mut(collection).sort();
            }
        }
    }

    pub(super) fn record_ref(&self, key: Key) -> &Arc<Record> {
        static DRAWN: LazyLock<Arc<Record>> = LazyLock::new(|| {
            Arc::new(Record {
                drawn: true,
                ..Record::default()
            })
        });
        let record = self.collections[key.kind].records.get(&key.serial);
        record.unwrap_or(&DRAWN)
    }

    pub(super) fn record(&self, key: Key) -> Arc<Record> {
        self.record_ref(key).clone()
    }

    pub(super) fn collection(&mut self, kind: usize) -> &mut Collection {
        Arc::make_mut(&mut self.collections[kind])
    }

    /// Changes a copy of the record, which other objects and events may share.
    fn edit<T>(&mut self, key: Key, edit: impl FnOnce(&mut Record) -> T) -> T {
        let record = self.record(key);
        let records = &mut self.collection(key.kind).records;
        edit(Arc::make_mut(records.entry(key.serial).or_insert(record)))
    }
}

pub(super) fn kind_named(resource: &str) -> Result<usize, Mistake> {
    catalog::kind_named(resource).ok_or_else(|| Mistake::Resource(resource.into()))
}

pub(super) fn available_on(record: &Record, created: i64) -> i64 {
    let chosen = record.fields.get("available_on").and_then(Value::as_i64);
    chosen.unwrap_or(created.saturating_add(SETTLEMENT_SECONDS))
}

/// Fills in the money of a new balance transaction, and returns its net.
fn complete_movement(record: &mut Record) -> i64 {
    let mut field = |name, usual: Value| record.fields.entry(name).or_insert(usual).clone();
    let currency = field("currency", "usd".into());
    let amount = field("amount", 1_999.into()).as_i64().unwrap_or_default();
    let fee = field("fee", 0.into()).as_i64().unwrap_or_default();
    let detail = json!({
        "amount": fee, "application": null, "currency": currency,
        "description": "Stripe processing fees", "type": "stripe_fee",
    });
    field(
        "fee_details",
        (fee != 0).then_some(detail).into_iter().collect(),
    );
    let net = amount.saturating_sub(fee);
    field("net", net.into());
    net
}

/// Makes the fields of a new price or plan agree with its `tiers`, or with a decimal amount that
/// may be under one minor unit. The two name their amounts differently.
fn complete_price(fields: &mut Map<String, Value>, [amount, amount_decimal]: [&str; 2]) {
    let decimal = fields.get(amount_decimal).and_then(Value::as_str);
    let whole = decimal.map(|text| text.parse::<i64>().ok());
    let is_tiered = fields.contains_key("tiers")
        || fields
            .get("billing_scheme")
            .is_some_and(|it| it == "tiered");
    let is_recurring = fields.get("recurring").is_some_and(Value::is_object);
    let mut fill = |name, usual: Value| {
        fields.entry(name).or_insert(usual);
    };
    if is_recurring {
        fill("type", "recurring".into());
    }
    if is_tiered {
        fill("billing_scheme", "tiered".into());
        fill("tiers_mode", "graduated".into());
        fill(amount, Value::Null);
        fill(amount_decimal, Value::Null);
    } else if let Some(whole) = whole {
        fill(amount, whole.into());
    }
}
