//! An account's objects as one read sees them.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::account::{Account, available_on};
use super::catalog::{BALANCE_TRANSACTIONS, Nested, PRICES, RESOURCES, Shown};
use super::collection::{Item, Key, MainFields, Record};
use super::json::{Json, Layout};
use super::shape::{Filling, Shape};
use crate::order::{Buyer, Order};
use crate::random::{BASE62, Random};

/// How many entries of a nested list its parent holds.
pub(super) const EMBEDDED: usize = 10;

/// The fields that hold whole objects. A write names these by id, and a read sees them as they
/// are at that time.
const EMBEDDING: [&str; 7] = [
    "balance_transactions",
    "card",
    "default_tax_rates",
    "discount",
    "price",
    "tax_rates",
    "transactions",
];

/// The fields of a plan, which is an older view of a price, each with its name in that price.
const PLAN: [(&str, &str); 11] = [
    ("active", "active"),
    ("amount", "unit_amount"),
    ("amount_decimal", "unit_amount_decimal"),
    ("billing_scheme", "billing_scheme"),
    ("created", "created"),
    ("currency", "currency"),
    ("metadata", "metadata"),
    ("nickname", "nickname"),
    ("product", "product"),
    ("tiers", "tiers"),
    ("tiers_mode", "tiers_mode"),
];

/// The fields of a plan that its price has in `recurring`.
const RECURRING: [&str; 4] = ["interval", "interval_count", "meter", "usage_type"];

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) account: &'a Account,
    pub(super) now: i64,
    /// The generator for public links such as `receipt_url`, if they differ from read to read.
    pub(super) links: Option<Random>,
    /// The embedded objects that are seen as they were at an event.
    pub(super) frozen: &'a [(Key, Arc<Record>)],
}

impl<'a> View<'a> {
    pub(super) fn new(account: &'a Account, now: i64) -> Self {
        Self {
            account,
            now,
            links: None,
            frozen: &[],
        }
    }

    pub(super) fn write(&self, key: Key, layout: Layout, out: &mut String) {
        match self.account.collections[key.kind].record(key.serial) {
            // An object of a history comes from one template, which is what keeps big lists fast.
            None => self.write_drawn(key, layout, out),
            Some(record) => self.render(key, record).write(layout, out),
        }
    }

    pub(super) fn object(&self, key: Key) -> Json<'a> {
        self.render(key, self.record(key))
    }

    /// One field, without rendering the object if it has been set.
    pub(super) fn field(&self, key: Key, name: &str) -> Value {
        let set = self.account.record_ref(key).fields.get(name).cloned();
        set.unwrap_or_else(|| self.object(key).field(name))
    }

    /// The typical object of a kind.
    pub(super) fn sample(&self, object: &str, id: &str) -> Json<'a> {
        let filling = self.filling(id.into(), 0, &MainFields::default());
        Json::shaped(Shape::of(object), filling)
    }

    pub(super) fn entry_id(&self, key: Key, item: &Item) -> String {
        match item.shared_id {
            Some(number) => self.numbered_id(key, item.list, "sub_", number),
            None => self.numbered_id(key, item.list, item.list.prefix, item.number),
        }
    }

    /// An entry of a nested list of the object that has this key and this record.
    pub(super) fn entry(&self, key: Key, parent: &Record, item: &'a Item) -> Json<'a> {
        let (list, parent_id) = (item.list, self.account.object_id(key));
        let mut main_fields = MainFields::of(&item.fields);
        main_fields.currency = main_fields.currency.or(parent.main_fields.currency.clone());
        main_fields.person = parent.main_fields.person;
        let customer = parent.main_fields.customer.as_ref().unwrap_or(&parent_id);
        main_fields.customer = Some(customer.clone());
        if item.is_usual() && main_fields.amount.is_none() {
            let of_parent = self.filling(parent_id.clone(), 0, &parent.main_fields);
            main_fields.amount = Some(of_parent.amount);
        }
        let own_id = self.numbered_id(key, list, list.prefix, item.number);
        let created = self.created(key).saturating_add(item.age);
        let filling = Filling {
            id: self.entry_id(key, item),
            parent: parent_id.clone(),
            ..self.filling(own_id, created, &main_fields)
        };
        let mut entry = Json::shaped(Shape::of(list.object), filling);
        if let Some(owner) = list.owner {
            entry.set(owner, Json::of(parent_id));
        }
        self.overlay(&mut entry, &item.fields);
        if item.edits > 0 {
            let metadata = json!({ "revision": item.edits.to_string() });
            entry.set("metadata", Json::of(metadata));
        }
        if list.object == "subscription_item"
            && let Some(plan) = item.fields.get("price").and_then(|price| self.plan(price))
        {
            entry.set("plan", plan);
        }
        entry
    }

    /// The start of a nested list, as its parent holds it.
    pub(super) fn embedded(&self, key: Key, record: &'a Record, list: &Nested) -> Json<'a> {
        let mut items = record.entries(list);
        let first = items.by_ref().take(EMBEDDED);
        let first = first.map(|item| self.entry(key, record, item)).collect();
        let url = list.url.replace("{}", &self.account.object_id(key));
        envelope(first, items.next().is_some(), &url)
    }

    pub(super) fn render(&self, key: Key, record: &'a Record) -> Json<'a> {
        let (resource, created) = (&RESOURCES[key.kind], self.created(key));
        let mut object = if record.drawn {
            let mut text = String::new();
            self.write_drawn(key, Layout::Compact, &mut text);
            Json::of(serde_json::from_str::<Value>(&text).unwrap_or_default())
        } else {
            let id = self.account.object_id(key);
            let filling = self.filling(id, created, &record.main_fields);
            Json::shaped(Shape::of(resource.object), filling)
        };
        if key.kind == BALANCE_TRANSACTIONS {
            let available_on = available_on(record, created);
            let status = match available_on <= self.now {
                true => "available",
                false => "pending",
            };
            object.set("available_on", Json::of(available_on));
            object.set("status", Json::of(status));
        }
        for list in resource.nested() {
            if list.shown == Shown::Always && !record.uncontrolled {
                object.set(list.name, self.embedded(key, record, list));
            }
        }
        if let Some(event) = &record.event {
            self.describe(event, &mut object);
        }
        self.overlay(&mut object, &record.fields);
        object
    }

    pub(super) fn created(&self, key: Key) -> i64 {
        self.account.collections[key.kind].created[key.serial as usize]
    }

    fn record(&self, key: Key) -> &'a Record {
        let frozen = self.frozen.iter().find(|(known, _)| *known == key);
        frozen.map_or_else(|| self.account.record_ref(key), |(_, record)| record)
    }

    fn overlay(&self, object: &mut Json<'a>, fields: &'a Map<String, Value>) {
        for (name, value) in fields {
            let json = match EMBEDDING.contains(&name.as_str()) {
                true => self.embed(value),
                false => Json::Value(Cow::Borrowed(value)),
            };
            object.set(name, json);
        }
    }

    fn embed(&self, value: &'a Value) -> Json<'a> {
        match (value, self.account.named_by(value)) {
            (Value::Array(all), _) => Json::Array(all.iter().map(|one| self.embed(one)).collect()),
            (_, Some(key)) if self.is_leaf(key) => self.object(key),
            _ => Json::Value(Cow::Borrowed(value)),
        }
    }

    /// Whether an object can be embedded with no risk that it embeds itself.
    fn is_leaf(&self, key: Key) -> bool {
        self.account.embedded_in(self.record(key)).next().is_none()
    }

    fn plan(&self, price: &Value) -> Option<Json<'a>> {
        let key = self
            .account
            .named_by(price)
            .filter(|&key| key.kind == PRICES && self.is_leaf(key))?;
        let price = self.object(key);
        let mut plan = self.sample("plan", &self.account.object_id(key));
        for (name, own) in PLAN {
            plan.set(name, Json::of(price.field(own)));
        }
        let recurring = price.field("recurring");
        for name in RECURRING {
            if let Some(value) = recurring.get(name) {
                plan.set(name, Json::of(value.clone()));
            }
        }
        Some(plan)
    }

    fn numbered_id(&self, key: Key, list: &Nested, prefix: &str, number: u64) -> String {
        let random = self.account.random.named(list.url).fork(key.serial.into());
        format!("{prefix}{}", random.fork(number).text(BASE62, 24))
    }

    fn filling(&self, id: String, created: i64, main_fields: &MainFields) -> Filling {
        let mut random = self.account.random.named(&id);
        let links = self.links.unwrap_or(random.fork(0));
        let mut order = Order::draw(&mut random, 2);
        if let Some(customer) = &main_fields.customer {
            order.buyer = self.account.buyer(customer);
        }
        Filling {
            id,
            parent: String::new(),
            created,
            live: self.account.live,
            amount: main_fields.amount.unwrap_or(order.amount as i64),
            currency: main_fields.currency.as_deref().unwrap_or("usd").into(),
            order: order.by(main_fields.person),
            random,
            links,
        }
    }

    fn write_drawn(&self, key: Key, layout: Layout, out: &mut String) {
        let (id, created) = (self.account.object_id(key), self.created(key));
        let intents = &self.account.intents;
        let customer = |random| self.account.draw_customer(created, random);
        intents.render(id, key.serial, created, customer, layout, out);
    }
}

impl Account {
    /// The name and the address that a customer's own object draws.
    pub(super) fn buyer(&self, customer: &str) -> &'static Buyer {
        Order::draw(&mut self.random.named(customer), 2).buyer
    }

    /// The objects that a record and its entries embed.
    pub(super) fn embedded_in(&self, record: &Record) -> impl Iterator<Item = Key> {
        let entries = record.items.iter().flat_map(|item| item.fields.iter());
        let fields = record.fields.iter().chain(entries);
        fields
            .filter(|(name, _)| EMBEDDING.contains(&name.as_str()))
            .flat_map(|(_, it)| {
                it.as_array()
                    .map_or(std::slice::from_ref(it), Vec::as_slice)
            })
            .filter_map(|id| self.named_by(id))
    }
}

pub(super) fn envelope<'a>(data: Vec<Json<'a>>, has_more: bool, path: &str) -> Json<'a> {
    Json::object([
        ("object", Json::of("list")),
        ("data", Json::Array(data)),
        ("has_more", Json::of(has_more)),
        ("url", Json::of(format!("/v1/{path}"))),
    ])
}
