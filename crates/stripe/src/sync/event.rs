//! An event, reduced to which objects it tells of. Its snapshot may be stale, or in another API version.

use std::borrow::Cow;

use jiff::Timestamp;
use paysluice_json::Value;

use super::{Absence, Effect, effects};
use crate::{Client, Error, Object, Resource, error::BadPage, object, paths::ids_at};

/// One entry of the list of events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its id.
    pub id: String,
    /// When it happened.
    pub created: Timestamp,
    /// Its type, as in `invoice.paid`.
    pub kind: String,
    /// What it is about, if that is an object of a [`Resource`].
    pub subject: Option<Subject>,
    /// What the action behind it may have done to other objects.
    pub effects: Vec<Effect>,
    /// The id of the discount whose end it tells of, if it does.
    pub ended_discount: Option<String>,
}

/// The object that an [`Event`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// Its list.
    pub resource: Resource,
    /// Its id.
    pub id: String,
    /// Its parent's id, exactly if the resource is a nested one.
    pub parent: Option<String>,
    /// When it was created, if it says.
    pub created: Option<Timestamp>,
    /// Whether it was deleted. A canceled subscription was not.
    pub is_deletion: bool,
}

#[doc(hidden)]
impl Client {
    /// What an object of [`Resource::EVENTS`] says.
    ///
    /// # Errors
    /// If it is no event.
    pub fn event(&self, event: &Object) -> Result<Event, Error> {
        let read = self.parse(event.content.as_bytes(), |body| {
            let [kind, data] = body.fields(["type", "data"])?;
            let kind = kind.required()?.text()?.into_owned();
            let data = data.required()?;
            let [snapshot] = data.fields(["object"])?;
            let snapshot = snapshot.required()?;
            // An upcoming invoice is a preview, not a stored one.
            let (subject, effects) = match kind.as_str() {
                "invoice.upcoming" => (None, Vec::new()),
                _ => (subject(&kind, snapshot)?, effects(&kind, snapshot, data)),
            };
            Ok(Event {
                id: event.id.clone(),
                created: event.created.ok_or(BadPage::Created)?,
                subject,
                effects,
                ended_discount: match kind.as_str() {
                    "customer.discount.deleted" => ids_at(snapshot, "id").pop(),
                    _ => None,
                },
                kind,
            })
        });
        Ok(read?)
    }
}

/// An object that was taken from another names that one only in `previous_attributes`.
fn effects(kind: &str, snapshot: Value<'_>, data: Value<'_>) -> Vec<Effect> {
    let states = [Some(snapshot), data.member("previous_attributes")];
    let mut all = effects::of(snapshot, states.into_iter().flatten());
    all.extend(effects::of_event_type(kind));
    all
}

fn subject(kind: &str, snapshot: Value<'_>) -> Result<Option<Subject>, BadPage> {
    let [name, id] = snapshot.fields(["object", "id"])?;
    let name = name.optional_text()?.unwrap_or_default();
    // Prefixes overlap and so do names, but no two resources share both.
    let resource = Resource::ALL.iter().copied().find(|Resource(spec)| {
        spec.objects.contains(&&*name) && spec.events.iter().any(|it| kind.starts_with(it))
    });
    let Some(resource) = resource else {
        return Ok(None);
    };
    let Some(id) = id.optional_text()?.map(Cow::into_owned) else {
        return Ok(None);
    };
    let parent = match resource.0.parent {
        Some(link) => {
            let [parent] = snapshot.fields([link.key])?;
            let Some(parent) = parent.optional() else {
                // It is in no parent's list.
                return Ok(None);
            };
            Some(object::expandable_id(parent)?)
        }
        None => None,
    };
    let [created] = snapshot.fields([resource.0.time.unwrap_or("created")])?;
    Ok(Some(Subject {
        resource,
        id,
        parent,
        created: object::time(created).unwrap_or_default(),
        is_deletion: kind.ends_with(".deleted") && resource.absence() != Absence::Never,
    }))
}
