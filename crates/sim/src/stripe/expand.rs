//! `expand[]`: ids become objects, and hidden fields appear.

use serde_json::Value;

use super::catalog::{self, RESOURCES, Shown};
use super::collection::Key;
use super::error::Refusal;
use super::view::{View, envelope};
use crate::exchange::Form;

const MAX_LEVELS: usize = 4;

/// Fields that are absent until expanded, and that the simulator leaves null.
const HIDDEN: [&str; 5] = [
    "applies_to",
    "currency_options",
    "discounts",
    "taxes",
    "tiers",
];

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

impl View<'_> {
    pub(super) fn expanded(&self, mut object: Value, paths: &[&str]) -> Result<Value, Refusal> {
        for path in paths {
            self.expand(&mut object, path)
                .ok_or_else(|| refusal(path))?;
        }
        Ok(object)
    }

    fn expand(&self, value: &mut Value, path: &str) -> Option<()> {
        if let Value::String(id) = value {
            *value = self.resolve(id)?;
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
    fn resolve(&self, id: &str) -> Option<Value> {
        let place = RESOURCES
            .iter()
            .rposition(|resource| id.starts_with(resource.prefix))?;
        Some(match self.account.collections[place].serial(id) {
            Some(serial) => self.object_or_stub(Key { place, serial }),
            None => self.sample(place, id, 0),
        })
    }

    pub(super) fn object_or_stub(&self, key: Key) -> Value {
        if !self.account.collections[key.place].is_deleted(key.serial) {
            return self.object(key);
        }
        let (id, object) = (self.account.object_id(key), RESOURCES[key.place].object);
        serde_json::json!({ "id": id, "object": object, "deleted": true })
    }

    fn hidden(&self, parent: &Value, name: &str) -> Option<Value> {
        if HIDDEN.contains(&name) {
            return Some(Value::Null);
        }
        let (id, object) = (parent["id"].as_str()?, parent["object"].as_str()?);
        if let Some([_, _, path]) = RELATED.iter().find(|row| row[..2] == [object, name]) {
            let query = Form(vec![(object.into(), id.into())]);
            let (keys, has_more) = self.select(catalog::place(path)?, &query).ok()?;
            let data = keys.into_iter().map(|key| self.object(key)).collect();
            return Some(envelope(data, has_more, &format!("{path}?{object}={id}")));
        }
        let resource = RESOURCES.iter().find(|known| known.object == object)?;
        let mut lists = resource.nested();
        let list = lists.find(|list| list.name == name && list.shown == Shown::Expanded)?;
        let key = self.account.find(resource.path, id).ok()?;
        Some(self.embedded(key, &self.account.record(key), list))
    }
}

fn refusal(path: &str) -> Refusal {
    let message = format!("This property cannot be expanded ({path}).");
    Refusal::parameter("expand", "parameter_invalid", message)
}
