//! `expand[]`: ids become objects, and hidden fields appear.

use serde_json::{Value, json};

use super::catalog::{self, RESOURCES, Shown};
use super::collection::Key;
use super::error::Refusal;
use super::json::Json;
use super::view::{View, envelope};
use crate::exchange::Form;

const MAX_LEVELS: usize = 4;

/// How Stripe answers a request that expands a field which it will not expand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExpansionRefusal {
    /// A 400 whose `param` is `expand`, as from an API version that lacks the field.
    Invalid,
    /// The error of a restricted key that lacks the permission for the field's objects.
    Forbidden,
}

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
    /// Only what lies on a path is touched, so the rest is still written straight from its shape.
    pub(super) fn expanded(
        &self,
        mut object: Json<'a>,
        paths: &[&str],
    ) -> Result<Json<'a>, Refusal> {
        for path in paths {
            self.expand(&mut object, path)
                .ok_or_else(|| refusal(path))?;
        }
        Ok(object)
    }

    fn expand(&self, json: &mut Json<'a>, path: &str) -> Option<()> {
        json.split();
        match json {
            Json::Array(all) => return all.iter_mut().try_for_each(|one| self.expand(one, path)),
            Json::Value(value) if value.is_null() => return Some(()),
            Json::Value(id) => *json = self.resolve(id)?,
            Json::Shaped(_) | Json::Object(_) => {}
        }
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        // Stripe's `tiers` is optional and never null, so a price without any lacks the field.
        if name.is_empty() || name == "tiers" && json.field("billing_scheme") == "per_unit" {
            return Some(());
        }
        if let Some(field) = json.reveal(name) {
            return self.expand(field, rest);
        }
        if json.field("deleted") == true {
            return Some(());
        }
        let (name, mut list) = self.hidden_list(json, name)?;
        self.expand(&mut list, rest)?;
        json.set(name, list);
        Some(())
    }

    /// The object with this id. One that is only named, as in a history, is made up.
    fn resolve(&self, id: &Value) -> Option<Json<'a>> {
        if let Some(key) = self.account.named_by(id) {
            return Some(self.object_or_stub(key));
        }
        let (id, kind) = (id.as_str()?, catalog::kind_of_id(id.as_str()?)?);
        let usual = self.usual(kind, id);
        Some(usual.unwrap_or_else(|| self.sample(RESOURCES[kind].object, id)))
    }

    pub(super) fn object_or_stub(&self, key: Key) -> Json<'a> {
        if !self.account.collections[key.kind].is_deleted(key.serial) {
            return self.object(key);
        }
        let (id, object) = (self.account.object_id(key), RESOURCES[key.kind].object);
        if object == "discount" {
            // An invoice still shows the terms of a discount that has ended.
            let mut discount = self.object(key);
            discount.set("deleted", Json::of(true));
            return discount;
        }
        Json::of(json!({ "id": id, "object": object, "deleted": true }))
    }

    /// A list that its parent holds only when it is expanded, with its name.
    fn hidden_list(&self, parent: &Json, name: &str) -> Option<(&'static str, Json<'a>)> {
        let (id, object) = (parent.field("id"), parent.field("object"));
        let (id, object) = (id.as_str()?, object.as_str()?);
        if let Some([_, name, path]) = RELATED.into_iter().find(|row| row[..2] == [object, name]) {
            let query = Form(vec![(object.into(), id.into())]);
            let (keys, has_more) = self.select(catalog::kind_named(path)?, &query).ok()?;
            let data = keys.into_iter().map(|key| self.object(key)).collect();
            return Some((
                name,
                envelope(data, has_more, &format!("{path}?{object}={id}")),
            ));
        }
        let resource = RESOURCES.iter().find(|known| known.object == object)?;
        let mut lists = resource.nested();
        let list = lists.find(|list| list.name == name && list.shown == Shown::Expanded)?;
        let key = self.account.find(resource.path, id).ok()?;
        Some((
            list.name,
            self.embedded(key, self.account.record_ref(key), list),
        ))
    }
}

pub(super) fn refusal(path: &str) -> Refusal {
    let message = format!("This property cannot be expanded ({path}).");
    Refusal::parameter("expand", "parameter_invalid", message)
}
