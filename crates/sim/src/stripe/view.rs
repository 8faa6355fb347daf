//! An account's objects as one read sees them.

use serde_json::{Map, Value, json};

use super::account::{Account, available_on};
use super::catalog::{BALANCE_TRANSACTIONS, EVENTS, Nested, RESOURCES, Shown};
use super::collection::{Event, Key, Record};
use super::payment_intent::Layout;
use super::sample::Sample;
use crate::random::{BASE62, Random};

/// How many entries of a nested list its parent holds.
pub(super) const EMBEDDED: usize = 10;
const OLD_VERSION: &str = "2020-08-27";

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) account: &'a Account,
    pub(super) now: i64,
    /// Decides the links that open for anyone, if they differ from read to read.
    pub(super) links: Option<Random>,
}

impl View<'_> {
    pub(super) fn write(&self, key: Key, layout: Layout, out: &mut String) {
        match self.account.collections[key.place].record(key.serial) {
            // No tree is built for an object of a history, which is what keeps big lists fast.
            None => self.write_drawn(key, layout, out),
            Some(record) => layout.write(&self.render(key, record), out),
        }
    }

    pub(super) fn object(&self, key: Key) -> Value {
        self.render(key, &self.account.record(key))
    }

    /// One field, without rendering the object if it has been set.
    pub(super) fn field(&self, key: Key, name: &str) -> Value {
        let record = self.account.record(key);
        let set = record.fields.get(name).cloned();
        set.unwrap_or_else(|| self.render(key, &record)[name].take())
    }

    /// The typical object of a resource.
    pub(super) fn sample(&self, place: usize, id: &str, created: i64) -> Value {
        let resource = &RESOURCES[place];
        let mut object = self.fill(resource.object, resource.fields, id, "", created);
        if let Some(field) = resource.time_field {
            object[field] = created.into();
        }
        if !matches!(resource.object, "balance_transaction" | "refund") {
            object["livemode"] = self.account.live.into();
        }
        if !matches!(place, EVENTS | BALANCE_TRANSACTIONS) {
            object["metadata"] = json!({});
        }
        object
    }

    /// The ids of a nested list's entries, each with the means to render it.
    pub(super) fn items<'a>(
        &'a self,
        key: Key,
        record: &'a Record,
        list: &'a Nested,
    ) -> impl Iterator<Item = (String, impl Fn() -> Value + 'a)> + 'a {
        let random = self.account.random.named(list.url).fork(key.serial.into());
        let items = record.items.iter();
        let items = items.filter(|item| item.list.name == list.name && !record.uncontrolled);
        items.map(move |item| {
            let id = |prefix, number| format!("{prefix}{}", random.fork(number).text(BASE62, 24));
            let own = id(list.prefix, item.number);
            let id = item
                .shared_id
                .map_or_else(|| own.clone(), |number| id("sub_", number));
            (id.clone(), move || {
                let parent = self.account.object_id(key);
                let created = self.created(key).saturating_add(item.age);
                let mut entry = self.fill(list.object, list.fields, &own, &parent, created);
                entry["id"] = id.as_str().into();
                entry["metadata"] = json!({ "revision": item.edits.to_string() });
                entry
            })
        })
    }

    /// The start of a nested list, as its parent holds it.
    pub(super) fn embedded(&self, key: Key, record: &Record, list: &Nested) -> Value {
        let mut items = self.items(key, record, list);
        let first = items.by_ref().take(EMBEDDED).map(|(_, render)| render());
        let url = list.url.replace("{}", &self.account.object_id(key));
        envelope(first.collect(), items.next().is_some(), &url)
    }

    fn render(&self, key: Key, record: &Record) -> Value {
        let created = self.created(key);
        let mut object = if record.drawn {
            let mut text = String::new();
            self.write_drawn(key, Layout::Compact, &mut text);
            serde_json::from_str(&text).unwrap_or_default()
        } else {
            self.sample(key.place, &self.account.object_id(key), created)
        };
        if key.place == BALANCE_TRANSACTIONS {
            let available_on = available_on(record, created);
            object["available_on"] = available_on.into();
            object["status"] = match available_on <= self.now {
                true => "available".into(),
                false => "pending".into(),
            };
        }
        for list in RESOURCES[key.place].nested() {
            if list.shown == Shown::Always && !record.uncontrolled {
                object[list.name] = self.embedded(key, record, list);
            }
        }
        if let Some(event) = &record.event {
            self.describe(event, &mut object);
        }
        for (name, value) in &record.fields {
            object[name] = value.clone();
        }
        object
    }

    fn describe(&self, event: &Event, object: &mut Value) {
        let frozen = View {
            links: None,
            ..*self
        };
        let mut snapshot = frozen.render(event.subject, &event.snapshot);
        if let Some(before) = event.before.as_ref()
            && event.name.ends_with(".updated")
        {
            let before = frozen.render(event.subject, before);
            let fields = snapshot.as_object().into_iter().flatten();
            let changed = fields.filter(|(name, value)| before[name] != **value);
            let previous = changed.map(|(name, _)| (name.clone(), before[name].clone()));
            object["data"]["previous_attributes"] = previous.collect::<Map<_, _>>().into();
        }
        if let Some(fields) = snapshot.as_object_mut() {
            if event.name == "invoice.upcoming" {
                fields.remove("id");
            }
            if event.old_version {
                fields.remove("latest_charge");
                fields.remove("parent");
                fields.insert("since_removed".into(), true.into());
            }
        }
        object["api_version"] = match event.old_version {
            true => OLD_VERSION.into(),
            false => super::DEFAULT_VERSION.into(),
        };
        object["type"] = event.name.as_str().into();
        object["data"]["object"] = snapshot;
    }

    fn fill(&self, object: &str, fields: &str, id: &str, parent: &str, created: i64) -> Value {
        let random = self.account.random.named(id);
        let sample = Sample {
            id,
            parent,
            created,
            random,
            links: self.links.unwrap_or(random.fork(0)),
        };
        self.account.samples.render(object, fields, sample)
    }

    fn write_drawn(&self, key: Key, layout: Layout, out: &mut String) {
        let (id, created) = (self.account.object_id(key), self.created(key));
        let intents = &self.account.intents;
        intents.render(id, key.serial, created, layout, out);
    }

    pub(super) fn created(&self, key: Key) -> i64 {
        self.account.collections[key.place].created[key.serial as usize]
    }
}

pub(super) fn envelope(data: Value, has_more: bool, path: &str) -> Value {
    let mut list = json!({ "object": "list", "has_more": has_more, "url": format!("/v1/{path}") });
    list["data"] = data;
    list
}
