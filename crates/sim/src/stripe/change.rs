//! What a test asks for when it creates, updates or deletes a Stripe object.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::catalog::{Nested, StripeResource};
use super::collection::{Item, Record};
use crate::Mistake;
use crate::order::Person;

/// The contents and the circumstances of one write to a [`StripeAccount`](crate::StripeAccount).
///
/// The default happens now and is announced at once. As an update, a change that sets nothing
/// counts up `metadata.revision`.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Change {
    pub(super) fields: Map<String, Value>,
    unset: Vec<&'static str>,
    lists: Vec<(String, ListChange)>,
    pub(super) at: Option<i64>,
    pub(super) silent: bool,
    pub(super) late: i64,
    pub(super) balance_late: i64,
    pub(super) event_late: i64,
    pub(super) old_version: bool,
    pub(super) payout: Option<String>,
    pub(super) person: Option<Person>,
}

#[derive(Debug, Clone)]
enum ListChange {
    Resize(usize),
    Edit(usize),
    Set(usize, String, Value),
    Remove(usize),
    RepeatId(usize, usize),
}

impl Change {
    /// The same as [`Change::default`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a top-level field.
    ///
    /// A field that holds a whole object, such as a customer's `discount` or an entry's `price`,
    /// takes its id, and then shows that object as it is at each read.
    pub fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field.into(), value.into());
        self
    }

    /// Gives a field that was set its typical value again.
    pub(crate) fn unset(mut self, field: &'static str) -> Self {
        self.unset.push(field);
        self
    }

    /// Decides the name, the address, the email and the card in a new object.
    pub(crate) fn by(mut self, person: Option<Person>) -> Self {
        self.person = person;
        self
    }

    /// Gives a nested list this many entries, by adding or removing at its end.
    pub fn items(self, list: &str, count: usize) -> Self {
        self.list(list, ListChange::Resize(count))
    }

    /// Changes the entry of a nested list at `index`, if there is one.
    pub fn edit_item(self, list: &str, index: usize) -> Self {
        self.list(list, ListChange::Edit(index))
    }

    /// Sets a field of the entry of a nested list at `index`, if there is one.
    pub fn set_item(self, list: &str, index: usize, field: &str, value: impl Into<Value>) -> Self {
        self.list(list, ListChange::Set(index, field.into(), value.into()))
    }

    /// Removes the entry of a nested list at `index`, if there is one.
    pub fn remove_item(self, list: &str, index: usize) -> Self {
        self.list(list, ListChange::Remove(index))
    }

    /// Gives the entry at `index` the id of the one at `as_index`, if there are both. That id
    /// then starts with `sub_`, as in old API versions. Each keeps its own contents.
    pub fn repeat_item_id(self, list: &str, index: usize, as_index: usize) -> Self {
        self.list(list, ListChange::RepeatId(index, as_index))
    }

    /// Dates a new object, and any event, to this Unix second.
    pub fn at(mut self, second: i64) -> Self {
        self.at = Some(second);
        self
    }

    /// Makes no event.
    pub fn silent(mut self) -> Self {
        self.silent = true;
        self
    }

    /// Keeps a new object out of its list for this long; for ever, as an inline price is, with
    /// [`Duration::MAX`]. It can be fetched by id at once. A balance transaction moves the balance
    /// at once, unless [`Self::balance_late`] says otherwise.
    pub fn late(mut self, delay: Duration) -> Self {
        self.late = delay.as_secs().try_into().unwrap_or(i64::MAX);
        self
    }

    /// Keeps a new balance transaction out of the balance for this long.
    pub fn balance_late(mut self, delay: Duration) -> Self {
        self.balance_late = delay.as_secs().try_into().unwrap_or(i64::MAX);
        self
    }

    /// Keeps the event out of its list for this long, so that it turns up behind newer ones.
    pub fn event_late(mut self, delay: Duration) -> Self {
        self.event_late = delay.as_secs().try_into().unwrap_or(i64::MAX);
        self
    }

    /// Writes the event's snapshot in an older API version, in which it has other fields.
    pub fn old_version(mut self) -> Self {
        self.old_version = true;
        self
    }

    /// Lists a balance transaction under `?payout=` with this id.
    pub fn paid_out_by(mut self, payout: &str) -> Self {
        self.payout = Some(payout.into());
        self
    }

    fn list(mut self, name: &str, change: ListChange) -> Self {
        self.lists.push((name.into(), change));
        self
    }

    /// The change itself, or if it sets nothing, one that sets `metadata.revision`.
    pub(super) fn or_revision(&self, revision: u32) -> Cow<'_, Self> {
        if self.fields.is_empty() && self.lists.is_empty() && self.payout.is_none() {
            let metadata = json!({ "revision": revision.to_string() });
            return Cow::Owned(self.clone().set("metadata", metadata));
        }
        Cow::Borrowed(self)
    }

    /// Writes into the record of an object that is `age` seconds old.
    pub(super) fn apply(
        &self,
        resource: &StripeResource,
        record: &mut Record,
        age: i64,
    ) -> Result<(), Mistake> {
        record.revision += 1;
        for &name in &self.unset {
            record.fields.remove(name);
        }
        record.fields.extend(self.fields.clone());
        record.payout = self.payout.clone().or(record.payout.take());
        for (name, change) in &self.lists {
            change.apply(resource.list(name)?, record, age);
        }
        Ok(())
    }
}

impl ListChange {
    fn apply(&self, list: &'static Nested, record: &mut Record, age: i64) {
        let ours = |item: &mut Item| item.list.name == list.name;
        let mut items: Vec<Item> = record.items.extract_if(.., ours).collect();
        match *self {
            Self::Resize(count) => {
                // With the revision in it, a removed entry's number never comes back.
                let first = u64::from(record.revision) << 32;
                let mut number = items.last().map_or(first, |last| last.number.max(first));
                items.resize_with(count, || {
                    number += 1;
                    Item {
                        list,
                        number,
                        age,
                        edits: 0,
                        fields: Arc::default(),
                        shared_id: None,
                    }
                });
            }
            Self::Edit(index) if index < items.len() => items[index].edits += 1,
            Self::Set(index, ref field, ref value) if index < items.len() => {
                Arc::make_mut(&mut items[index].fields).insert(field.clone(), value.clone());
            }
            Self::Remove(index) if index < items.len() => drop(items.remove(index)),
            Self::RepeatId(index, as_index) if index.max(as_index) < items.len() => {
                let model = &mut items[as_index];
                items[index].shared_id = Some(*model.shared_id.get_or_insert(model.number));
            }
            Self::Edit(_) | Self::Set(..) | Self::Remove(_) | Self::RepeatId(..) => {}
        }
        record.items.append(&mut items);
    }
}

impl Record {
    /// The record of a new object, before its first change.
    pub(super) fn usual(resource: &StripeResource) -> Self {
        let mut record = Self::default();
        for list in resource.nested() {
            ListChange::Resize(list.usual).apply(list, &mut record, 0);
        }
        record
    }
}
