//! The parameters and the envelope that all of Stripe's lists share.

use serde_json::Value;

use super::catalog::{
    BALANCE_TRANSACTIONS, CREDIT_BALANCE_TRANSACTIONS, EVENTS, Nested, PAYMENT_RECORDS, RESOURCES,
    TAX_REGISTRATIONS,
};
use super::collection::{Key, Record};
use super::error::Refusal;
use super::event::EVENT_LIFE_SECONDS;
use super::expand;
use super::json::{Json, Layout};
use super::view::{EMBEDDED, View, envelope};
use crate::exchange::Form;

const OBJECT_BYTES: usize = 4_096;
const MAX_EVENT_TYPES: usize = 20;

/// A path, a field and the value of it that hides an object unless a filter names that field.
const HIDING: [[&str; 3]; 5] = [
    ["subscriptions", "status", "canceled"],
    ["prices", "active", "false"],
    ["reviews", "open", "false"],
    ["tax/registrations", "status", "expired"],
    ["tax/registrations", "status", "scheduled"],
];

impl<'a> View<'a> {
    pub(super) fn page(&self, kind: usize, query: &Form) -> Result<String, Refusal> {
        let paths = expand::paths(query, "data.")?;
        let (keys, has_more) = self.select(kind, query)?;

        let mut body = String::with_capacity(128 + keys.len() * OBJECT_BYTES);
        body.push_str("{\n  \"object\": \"list\",\n  \"data\": [");
        let mut separator = "\n    ";
        for &key in &keys {
            body.push_str(separator);
            if paths.is_empty() {
                self.write(key, Layout::Listed, &mut body);
            } else {
                let object = self.expanded(self.object(key), &paths)?;
                object.write(Layout::Listed, &mut body);
            }
            separator = ",\n    ";
        }
        if !keys.is_empty() {
            body.push_str("\n  ");
        }
        let path = RESOURCES[kind].path;
        body.push_str(&format!(
            "],\n  \"has_more\": {has_more},\n  \"url\": \"/v1/{path}\"\n}}\n"
        ));
        Ok(body)
    }

    /// A page of a nested list, whose parent may be named by the parameter `by`.
    pub(super) fn nested_page(
        &self,
        (key, list): (Key, &Nested),
        by: Option<&str>,
        query: &Form,
    ) -> Result<Json<'a>, Refusal> {
        let paths = expand::paths(query, "data.")?;
        let (limit, backwards) = paging(query)?;
        let record = self.account.record_ref(key);
        let items: Vec<_> = record.entries(list).collect();
        let mut rest = &items[..];
        for (name, value) in own_parameters(query).filter(|&(name, _)| Some(name) != by) {
            let mut ids = items.iter().map(|item| self.entry_id(key, item));
            let cursor = match self.account.quirks.repeated_cursor_is_last {
                true => ids.rposition(|id| id == value),
                false => ids.position(|id| id == value),
            };
            let cursor = cursor.ok_or_else(|| Refusal::missing(name, value));
            rest = match name {
                "starting_after" => &items[cursor? + 1..],
                "ending_before" => &items[..cursor?],
                _ => return Err(Refusal::unknown(name)),
            };
        }
        let size = limit.min(rest.len());
        let page = &rest[if backwards { rest.len() - size } else { 0 }..][..size];
        let data = page
            .iter()
            .map(|item| self.expanded(self.entry(key, record, item), &paths));
        let data = data.collect::<Result<_, _>>()?;
        let url = list.url.replace("{}", &self.account.object_id(key));
        Ok(envelope(data, size < rest.len(), &url))
    }

    /// The page's objects, newest first, and whether more lie in the direction of the walk.
    pub(super) fn select(&self, kind: usize, query: &Form) -> Result<(Vec<Key>, bool), Refusal> {
        let collection = &self.account.collections[kind];
        let resource = collection.resource;
        let (limit, backwards) = paging(query)?;
        let oldest = self.oldest(kind);
        let mut from = collection.count_while(|created| created < oldest);
        let mut to = collection.order.len();
        for (name, value) in own_parameters(query) {
            let bound = || integer(name, value);
            let before = || bound().map(|bound| collection.count_while(|time| time < bound));
            let through = || bound().map(|bound| collection.count_while(|time| time <= bound));
            let cursor = || match collection.serial(value) {
                Some(serial) if self.exists(Key { kind, serial }) => {
                    Ok(collection.position(serial))
                }
                Some(_) if kind == EVENTS && !self.account.quirks.expired_cursor_has_code => {
                    Err(Refusal::ExpiredCursor(value.into()))
                }
                _ => Err(Refusal::missing(name, value)),
            };
            match name {
                "starting_after" => to = to.min(cursor()?),
                "ending_before" => from = from.max(cursor()? + 1),
                "created_after" if kind == PAYMENT_RECORDS => from = from.max(through()?),
                "created_before" if kind == PAYMENT_RECORDS => to = to.min(before()?),
                "status" if kind == TAX_REGISTRATIONS => check_registration_status(value)?,
                _ if resource.filters.contains(&name) => {}
                _ if !resource.filters_by_time => return Err(Refusal::unknown(name)),
                "created" => (from, to) = (from.max(before()?), to.min(through()?)),
                "created[gte]" => from = from.max(before()?),
                "created[gt]" => from = from.max(through()?),
                "created[lt]" => to = to.min(before()?),
                "created[lte]" => to = to.min(through()?),
                "payout" if kind == BALANCE_TRANSACTIONS => {
                    self.check_payout(value)?;
                    let around = collection.around_payout(value);
                    (from, to) = (from.max(around.start), to.min(around.end));
                }
                "type" if kind == EVENTS => {}
                _ if kind == EVENTS && name.starts_with("types[") => check_types(query)?,
                _ => return Err(Refusal::unknown(name)),
            }
        }
        let serials = collection.order.get(from..to).unwrap_or_default().iter();
        let keys = serials.map(|&serial| Key { kind, serial });
        let keys = keys.filter(|&key| self.is_listed(key, query));
        let mut keys: Vec<Key> = match backwards {
            true => keys.take(limit + 1).collect(),
            false => keys.rev().take(limit + 1).collect(),
        };
        let has_more = keys.len() > limit;
        keys.truncate(limit);
        if backwards {
            keys.reverse();
        }
        Ok((keys, has_more))
    }

    /// Whether an object has been neither deleted nor forgotten.
    pub(super) fn exists(&self, key: Key) -> bool {
        !self.account.collections[key.kind].is_deleted(key.serial)
            && self.created(key) >= self.oldest(key.kind)
    }

    fn oldest(&self, kind: usize) -> i64 {
        match kind {
            EVENTS => self.now - EVENT_LIFE_SECONDS,
            _ => i64::MIN,
        }
    }

    fn is_listed(&self, key: Key, query: &Form) -> bool {
        let collection = &self.account.collections[key.kind];
        let surfaced = |record: &Record| {
            record.late == 0 || self.created(key).saturating_add(record.late) <= self.now
        };
        let shown = collection.record(key.serial).is_none_or(|record| {
            !record.deleted && surfaced(record) && is_wanted(key, record, query)
        });
        let matches = |&name: &&str| match (name, query.get(name)) {
            (_, None) | ("status", Some("all")) => true,
            (_, Some(wanted)) => equals_text(&self.filtered_field(key, name), wanted),
        };
        shown && collection.resource.filters.iter().all(matches)
    }

    /// A credit balance transaction names no customer, so its grant's counts.
    fn filtered_field(&self, key: Key, name: &str) -> Value {
        if key.kind != CREDIT_BALANCE_TRANSACTIONS || name == "credit_grant" {
            return self.field(key, name);
        }
        let grant = self.account.named_by(&self.field(key, "credit_grant"));
        grant.map_or(Value::Null, |grant| self.field(grant, name))
    }

    fn check_payout(&self, id: &str) -> Result<(), Refusal> {
        let payout = self.account.find("payouts", id);
        let payout = payout.map_err(|_| Refusal::missing("payout", id))?;
        if self.field(payout, "automatic") == true {
            return Ok(());
        }
        let message = "Balance transactions can only be filtered on automatic payouts.";
        Err(Refusal::parameter("payout", "parameter_invalid", message))
    }
}

/// Applies the filters that only an object with a record can fail. A history's objects pass them all.
fn is_wanted(key: Key, record: &Record, query: &Form) -> bool {
    let hidden = HIDING.iter().any(|&[path, name, hiding]| {
        let is_hiding = |value| equals_text(value, hiding);
        path == RESOURCES[key.kind].path
            && query.get(name).is_none()
            && record.fields.get(name).is_some_and(is_hiding)
    });
    let on_test_clock = record
        .fields
        .get("test_clock")
        .is_some_and(Value::is_string);
    let of_payout = |payout| record.payout.as_deref() == Some(payout);
    let of_type = record.event.as_ref().is_none_or(|event| {
        let fits = |pattern: &str| match pattern.split_once('*') {
            Some((start, end)) => event.name.starts_with(start) && event.name.ends_with(end),
            None => pattern == event.name,
        };
        let mut names = query.array("types").peekable();
        query.get("type").is_none_or(fits)
            && (names.peek().is_none() || names.any(|name| name == event.name))
    });
    !hidden
        && (!on_test_clock || query.get("test_clock").is_some())
        && query.get("payout").is_none_or(of_payout)
        && of_type
}

/// Whether a string or a boolean is what a query's text spells.
pub(super) fn equals_text(value: &Value, text: &str) -> bool {
    value == text || text.parse().is_ok_and(|flag: bool| *value == flag)
}

fn check_types(query: &Form) -> Result<(), Refusal> {
    if query.get("type").is_none() && query.array("types").count() <= MAX_EVENT_TYPES {
        return Ok(());
    }
    let message = "Give either type, or at most 20 types.";
    Err(Refusal::parameter("types", "parameter_invalid", message))
}

fn check_registration_status(status: &str) -> Result<(), Refusal> {
    if matches!(status, "active" | "all" | "expired" | "scheduled") {
        return Ok(());
    }
    let message = "The status must be active, all, expired or scheduled.";
    Err(Refusal::parameter("status", "parameter_invalid", message))
}

/// The parameters that [`paging`] and [`expand::paths`] do not deal with.
fn own_parameters(query: &Form) -> impl Iterator<Item = (&str, &str)> {
    let all = query.0.iter().map(|(name, value)| (&**name, &**value));
    all.filter(|&(name, _)| name != "limit" && !name.starts_with("expand["))
}

/// The page's size, and whether the walk goes towards the start of the list.
fn paging(query: &Form) -> Result<(usize, bool), Refusal> {
    let backwards = query.get("ending_before").is_some();
    if backwards && query.get("starting_after").is_some() {
        return Err(Refusal::parameter(
            "ending_before",
            "parameters_exclusive",
            "You may only specify one of these parameters: ending_before, starting_after.",
        ));
    }
    let limit = query.get("limit").map(|limit| integer("limit", limit));
    match limit.transpose()? {
        None => Ok((EMBEDDED, backwards)),
        Some(size @ 1..=100) => Ok((size as usize, backwards)),
        Some(_) => Err(not_integer("limit", "The limit must be from 1 to 100.")),
    }
}

fn integer(name: &str, value: &str) -> Result<i64, Refusal> {
    let refuse = |_| not_integer(name, &format!("Invalid integer: {value}"));
    value.parse().map_err(refuse)
}

fn not_integer(name: &str, message: &str) -> Refusal {
    Refusal::parameter(name, "parameter_invalid_integer", message)
}
