//! What Stripe sends only when it is asked to: a price's tiers, and the terms of discounts.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use paysluice_http::{Request, Response};
use paysluice_json::{Kind, Value};

use crate::{
    Error, Query, Resource,
    error::error_field,
    exchange::{Endpoint, Slot},
    paths::values_at,
};

pub(crate) const TIERS: &str = "tiers";

/// Where API versions before 2025-03-31 hold a whole discount without being asked.
pub(crate) const OLD_DISCOUNT: &str = "discount";

/// For each list that Stripe has refused to expand: how many of its expansions it still serves.
#[derive(Debug, Default)]
pub(crate) struct AllowedExpansions(Mutex<HashMap<Resource, usize>>);

impl AllowedExpansions {
    fn lock(&self) -> MutexGuard<'_, HashMap<Resource, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The expansions that a request can do without.
#[derive(Clone, Copy)]
pub(crate) struct Details {
    resource: Resource,
    /// The path from the top of a reply to an object: `data.` in a list.
    prefix: &'static str,
}

impl Details {
    pub(crate) fn of(query: &Query, prefix: &'static str) -> Option<Self> {
        let resource = query.resource;
        query.has_details.then_some(Self { resource, prefix })
    }

    fn added_to(self, request: &Request, count: usize) -> Request {
        let paths = self.resource.0.details.iter().take(count);
        paths.fold(request.clone(), |request, path| {
            request.query("expand[]", format!("{}{path}", self.prefix))
        })
    }

    /// A key or an API version that cannot have the details must still get the list.
    pub(crate) async fn send(
        self,
        endpoint: &Endpoint,
        request: &Request,
        slot: Slot,
    ) -> Result<Response, Error> {
        let allowed = &endpoint.client.shared.allowed_expansions;
        let known = allowed.lock().get(&self.resource).copied();
        let asked = known.unwrap_or(self.resource.0.details.len());
        let response = endpoint
            .send_with_retries(self.added_to(request, asked), slot)
            .await?;
        for fewer in counts_to_try(&response, asked).rev() {
            let plainer = self.added_to(request, fewer);
            let second = endpoint
                .send_with_retries(plainer, endpoint.slot().await?)
                .await?;
            if second.status() == 200 {
                if allowed.lock().insert(self.resource, fewer) != Some(fewer) {
                    self.warn(fewer);
                }
                return Ok(second);
            }
        }
        Ok(response)
    }

    fn warn(self, allowed: usize) {
        tracing::warn!(
            "Stripe refuses to expand `{}` in {}, so that is left out; check the key's permissions and the API version",
            self.resource.0.details[allowed..].join("` and `"),
            self.resource
        );
    }
}

/// The smaller numbers of expansions with which a refused request may still succeed.
fn counts_to_try(response: &Response, asked: usize) -> Range<usize> {
    let says = |field, word| error_field(response, field).is_some_and(|it| it.contains(word));
    match response.status() {
        400 if says("param", "expand") || says("message", "expand") => 0..asked,
        // All expansions need the same permission, so only a request with none can succeed.
        401 | 403 if says("message", "permission") && !says("code", "account_invalid") => {
            0..asked.min(1)
        }
        _ => 0..0,
    }
}

/// The discounts that were expanded in an object of this list.
pub(crate) fn expanded_discounts(resource: Resource, object: Value<'_>) -> Vec<Value<'_>> {
    let mut found = Vec::new();
    for path in resource.discount_paths() {
        values_at(object, path, &mut |value| {
            found.extend(has_id(value).then_some(value));
        });
    }
    found
}

/// The discount that an object of this list holds whole in any case.
pub(crate) fn embedded_discount(resource: Resource, object: Value<'_>) -> Option<Value<'_>> {
    resource.discount_paths().next()?;
    object.member(OLD_DISCOUNT).filter(|&it| has_id(it))
}

fn has_id(value: Value<'_>) -> bool {
    value
        .member("id")
        .is_some_and(|id| id.kind() == Kind::String)
}

impl Resource {
    pub(crate) fn discount_paths(self) -> impl Iterator<Item = &'static str> {
        self.0.details.iter().copied().filter(|&path| path != TIERS)
    }

    /// Whether a query [with details](Query::with_details) gives discounts for its objects.
    pub fn names_discounts(self) -> bool {
        self.discount_paths().next().is_some()
    }

    /// Whether its objects can have tiers.
    pub fn has_tiers(self) -> bool {
        self.0.details.contains(&TIERS)
    }
}
