//! Events: what one keeps of a write, and how it reads.

use std::sync::Arc;

use serde_json::Map;

use super::Change;
use super::account::Account;
use super::catalog::{EVENTS, RESOURCES, Shown};
use super::collection::{Item, Key, Record};
use super::event_types::{self, Carries, UPCOMING, Verb};
use super::json::Json;
use super::view::View;
use crate::calendar::DAY;

pub(super) const EVENT_LIFE_SECONDS: i64 = 30 * DAY;
const OLD_VERSION: &str = "2020-08-27";

#[derive(Clone)]
pub(super) struct Event {
    pub(super) name: &'static str,
    subject: Key,
    /// The subject as it was then.
    snapshot: Arc<Record>,
    before: Option<Arc<Record>>,
    /// The entry of one of the subject's lists that it carries in place of the subject.
    entry: Option<Item>,
    /// The objects that the snapshot embeds, as they were then.
    embedded: Vec<(Key, Arc<Record>)>,
    old_version: bool,
}

/// A write that has been stored.
pub(super) struct Write<'a> {
    pub(super) key: Key,
    pub(super) verb: Verb,
    /// The record until then, if the write is an update.
    pub(super) before: Option<Arc<Record>>,
    pub(super) time: i64,
    pub(super) change: &'a Change,
}

impl<'a> Write<'a> {
    pub(super) fn new(key: Key, verb: Verb, time: i64, change: &'a Change) -> Self {
        Self {
            key,
            verb,
            before: None,
            time,
            change,
        }
    }
}

impl Account {
    /// Makes the events of a write, and returns whether there are any.
    pub(super) fn announce(&mut self, write: &Write) -> bool {
        if write.change.silent {
            return false;
        }
        let path = RESOURCES[write.key.kind].path;
        let mut names = event_types::of_object(path, write.verb, &write.change.fields);
        let mut of_entries = Vec::new();
        let after = self.record(write.key);
        for (verb, item) in changed_items(write, &after) {
            let part = event_types::of_part(path, item.list.name);
            let part = part.filter(|_| write.verb == Verb::Updated);
            let part = part.map(|name| (name, Carries::Parent));
            match part.or_else(|| event_types::of_entry(path, item.list.name, verb)) {
                Some((name, Carries::Parent)) if !names.contains(&name) => names.push(name),
                Some((name, Carries::Entry)) => of_entries.push((name, Some(item.clone()))),
                _ => {}
            }
        }
        let any = !names.is_empty() || !of_entries.is_empty();
        for (name, entry) in names.into_iter().map(|name| (name, None)).chain(of_entries) {
            self.push_event(name, entry, write);
        }
        any
    }

    pub(super) fn push_event(&mut self, name: &'static str, entry: Option<Item>, write: &Write) {
        // No read can see such an event, and its snapshot would be kept for ever.
        if write.time < self.written_at - EVENT_LIFE_SECONDS {
            return;
        }
        let snapshot = self.record(write.key);
        let embedded = self.embedded_in(&snapshot);
        let event = Event {
            name,
            subject: write.key,
            embedded: embedded.map(|key| (key, self.record(key))).collect(),
            snapshot: snapshot.clone(),
            before: write.before.clone(),
            entry,
            old_version: write.change.old_version,
        };
        let record = Record {
            late: write.change.event_late,
            event: Some(Box::new(event)),
            ..Record::default()
        };
        let events = self.collection(EVENTS);
        events.push(write.time, Some(Arc::new(record)));
    }
}

/// The entries that a write has added, edited or removed.
fn changed_items<'a>(write: &'a Write, after: &'a Record) -> Vec<(Verb, &'a Item)> {
    if write.verb == Verb::Deleted {
        return Vec::new();
    }
    let before = write.before.as_ref();
    let written = after.items.iter().filter_map(|item| {
        match before.and_then(|before| before.version_of(item)) {
            None => Some((Verb::Created, item)),
            Some(old) => (old != item).then_some((Verb::Updated, item)),
        }
    });
    let old = before.into_iter().flat_map(|before| &before.items);
    let removed = old.filter(|item| after.version_of(item).is_none());
    removed
        .map(|item| (Verb::Deleted, item))
        .chain(written)
        .collect()
}

impl<'a> View<'a> {
    /// Writes into an event's object what it tells.
    pub(super) fn describe(&self, event: &'a Event, object: &mut Json<'a>) {
        let frozen = View {
            links: None,
            frozen: &event.embedded,
            ..*self
        };
        let mut snapshot = match &event.entry {
            Some(item) => frozen.entry(event.subject, &event.snapshot, item),
            None => frozen.render(event.subject, &event.snapshot),
        };
        let before = event.before.as_deref();
        let before = before.filter(|_| event.name.ends_with(".updated"));
        let previous = before.map(|before| frozen.previous_attributes(event, before, &snapshot));
        match event.name {
            UPCOMING => snapshot.remove("id"),
            "payment_method.detached" => snapshot.set("customer", Json::of(())),
            _ => {}
        }
        let mut version = super::DEFAULT_VERSION;
        if event.old_version {
            version = OLD_VERSION;
            snapshot.remove("latest_charge");
            snapshot.remove("parent");
            snapshot.set("since_removed", Json::of(true));
        }
        let mut data = vec![("object", snapshot)];
        data.extend(previous.map(|previous| ("previous_attributes", previous)));
        object.set("api_version", Json::of(version));
        object.set("data", Json::object(data));
        object.set("type", Json::of(event.name));
        if self.account.is_connected {
            object.set("account", Json::of(self.account.id.as_str()));
        }
    }

    fn previous_attributes(&self, event: &'a Event, before: &'a Record, now: &Json) -> Json<'a> {
        let (key, after) = (event.subject, &event.snapshot);
        let (then, names): (Json, Vec<&str>) = match &event.entry {
            Some(item) => {
                let then = self.entry(key, before, before.version_of(item).unwrap_or(item));
                let names = item.fields.keys().map(String::as_str);
                (then, names.chain(["metadata"]).collect())
            }
            None => {
                let lists = RESOURCES[key.kind].nested();
                let lists =
                    lists.filter(|it| it.shown == Shown::Always && before.items != after.items);
                let unset = before
                    .fields
                    .keys()
                    .filter(|it| !after.fields.contains_key(*it));
                let names = after.fields.keys().chain(unset).map(String::as_str);
                let names = names.chain(lists.map(|list| list.name));
                (self.render(key, before), names.collect())
            }
        };
        let old = names
            .into_iter()
            .map(|name| (name.to_owned(), then.field(name)));
        let changed = old.filter(|(name, old)| *old != now.field(name));
        Json::of(changed.collect::<Map<_, _>>())
    }
}
