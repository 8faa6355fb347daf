//! `expand[]`: ids become objects, and hidden fields appear.

use serde_json::{Value, json};

use super::catalog::{self, RESOURCES, Shown};
use super::collection::Key;
use super::error::Refusal;
use super::json::{HIDDEN, Json};
use super::view::{View, envelope};
use crate::exchange::Form;

const MAX_LEVELS: usize = 4;

/// An object, its hidden field, and the top-level list that the field is a part of.
const RELATED: [[&str; 3]; 3] = [
    ["charge", "refunds", "refunds"],
    ["customer", "subscriptions", "subscriptions"],
    ["invoice", "payments", "invoice_payments"],
];

/// The paths to expand in each object of a reply, all of which must start with `prefix`.
pub(super) fn paths<'a>(query: &'a Form, prefix: &str) -> Result<Vec<&'a str>, Refusal> {
    let within = |path: &'a str| match path.strip_prefix(prefix) {
        Some(rest) if path.split('.').count() <= MAX_LEVELS => Ok(rest),
        _ => Err(refusal(path)),
    };
    query.array("expand").map(within).collect()
}

impl<'a> View<'a> {
    pub(super) fn expanded(&self, object: Json<'a>, paths: &[&str]) -> Result<Json<'a>, Refusal> {
        if paths.is_empty() {
            return Ok(object);
        }
        let mut object = object.with_hidden();
        for path in paths {
            self.expand(&mut object, path)
                .ok_or_else(|| refusal(path))?;
        }
        drop_hidden(&mut object);
        Ok(Json::of(object))
    }

    fn expand(&self, value: &mut Value, path: &str) -> Option<()> {
        if value.is_string() {
            *value = self.resolve(value)?.with_hidden();
        }
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        match value {
            Value::Array(all) => all.iter_mut().try_for_each(|one| self.expand(one, path)),
            Value::Null => Some(()),
            Value::Object(fields) if name.is_empty() || fields.contains_key("deleted") => Some(()),
            Value::Object(_) => {
                if value.get(name).is_none() {
                    value[name] = self.hidden(value, name)?;
                }
                self.expand(&mut value[name], rest)
            }
            _ => None,
        }
    }

    /// The object with this id. One that is only named, as in a history, is made up.
    fn resolve(&self, id: &Value) -> Option<Json<'a>> {
        if let Some(key) = self.account.named_by(id) {
            return Some(self.object_or_stub(key));
        }
        let place = catalog::place_of_id(id.as_str()?)?;
        Some(self.sample(RESOURCES[place].object, id.as_str()?))
    }

    pub(super) fn object_or_stub(&self, key: Key) -> Json<'a> {
        if !self.account.collections[key.place].is_deleted(key.serial) {
            return self.object(key);
        }
        let (id, object) = (self.account.object_id(key), RESOURCES[key.place].object);
        if object == "discount" {
            // An invoice still shows the terms of a discount that has ended.
            let mut discount = self.object(key);
            discount.set("deleted", Json::of(true));
            return discount;
        }
        Json::of(json!({ "id": id, "object": object, "deleted": true }))
    }

    fn hidden(&self, parent: &Value, name: &str) -> Option<Value> {
        if name == "tiers" && parent["billing_scheme"] == "per_unit" {
            return Some(Value::Null);
        }
        if let Some(value) = parent.get(format!("{HIDDEN}{name}")) {
            return Some(value.clone());
        }
        let (id, object) = (parent["id"].as_str()?, parent["object"].as_str()?);
        if let Some([_, _, path]) = RELATED.iter().find(|row| row[..2] == [object, name]) {
            let query = Form(vec![(object.into(), id.into())]);
            let (keys, has_more) = self.select(catalog::place(path)?, &query).ok()?;
            let data = keys.into_iter().map(|key| self.object(key)).collect();
            return Some(envelope(data, has_more, &format!("{path}?{object}={id}")).with_hidden());
        }
        let resource = RESOURCES.iter().find(|known| known.object == object)?;
        let mut lists = resource.nested();
        let list = lists.find(|list| list.name == name && list.shown == Shown::Expanded)?;
        let key = self.account.find(resource.path, id).ok()?;
        Some(
            self.embedded(key, self.account.peek(key), list)
                .with_hidden(),
        )
    }
}

fn drop_hidden(value: &mut Value) {
    match value {
        Value::Array(all) => all.iter_mut().for_each(drop_hidden),
        Value::Object(fields) => {
            fields.retain(|name, _| !name.starts_with(HIDDEN));
            // The keys of `metadata` are the merchant's, and may start with anything.
            let inner = fields.iter_mut().filter(|(name, _)| *name != "metadata");
            inner.for_each(|(_, value)| drop_hidden(value));
        }
        _ => {}
    }
}

fn refusal(path: &str) -> Refusal {
    let message = format!("This property cannot be expanded ({path}).");
    Refusal::parameter("expand", "parameter_invalid", message)
}
