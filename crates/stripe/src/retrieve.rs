//! The requests that give one object: by its id, the account, and the balance.

use jiff::Timestamp;
use paysluice_flow::Layout;
use paysluice_http::Request;
use paysluice_json::Field;
use paysluice_schema::Money;

use crate::{
    Client, Error, Object, Query, Reason, Resource,
    details::Details,
    error::{BadPage, Cause, Target},
    exchange::{Endpoint, segment},
    object,
};

/// What Stripe has under an id.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "nearly every value is `Found`")]
pub enum Retrieved {
    /// The object as it is now.
    Found(Object),
    /// A stub that says that it was deleted.
    Deleted,
    /// Nothing: most kinds leave no stub.
    Gone,
}

/// Whose data a client reads, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The account's id, unless the key may not read it.
    pub account: Option<String>,
    /// The API version of the answers, if it is pinned or Stripe names it.
    pub api_version: Option<String>,
    /// Stripe's clock.
    pub now: Timestamp,
}

/// The balance of the account's payments. Stripe keeps no history of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balance {
    /// Stripe's clock when it answered.
    pub at: Timestamp,
    /// What can be paid out, for each currency.
    pub available: Vec<Money>,
    /// What cannot yet, for each currency.
    pub pending: Vec<Money>,
}

impl Client {
    /// The present state of one object. A nested object is read with [`Client::children`].
    ///
    /// # Errors
    /// If Stripe refuses, its answer cannot be trusted, or the resource is a nested one.
    pub async fn retrieve(&self, resource: Resource, id: &str) -> Result<Retrieved, Error> {
        self.retrieve_as(&Query::new(resource), id).await
    }

    /// As [`Self::retrieve`], but in the form in which the query would list it.
    ///
    /// # Errors
    /// As [`Self::retrieve`].
    pub async fn retrieve_as(&self, query: &Query, id: &str) -> Result<Retrieved, Error> {
        let resource = query.resource;
        if resource.parent().is_some() {
            return Err(Error::new(Cause::Nested(resource), None));
        }
        // With an empty id, the path would be the list's.
        if id.is_empty() {
            return Ok(Retrieved::Gone);
        }
        let (path, target) = (resource.0.path, Target::named(resource.0.permission));
        let endpoint = Endpoint::new(self, &format!("{path}/{{}}"), target);
        let endpoint = endpoint.asking_for(Details::of(query, ""));
        let mut request = Request::get(format!("{path}/{}", segment(id)));
        for field in &query.expand {
            request = request.query("expand[]", field);
        }
        let response = endpoint.get(request);
        let found = endpoint.parse(&response.await?, |body| {
            if object::says_deleted(body) {
                return Ok(Retrieved::Deleted);
            }
            match Object::read(body, &self.read_options(query, Layout::Typed))? {
                object if object.id == id => Ok(Retrieved::Found(object)),
                _ => Err(BadPage::OtherId),
            }
        });
        match found {
            Err(error) if error.reason() == Reason::NotFound => Ok(Retrieved::Gone),
            outcome => outcome,
        }
    }

    /// Asks for the account. It also succeeds with a key that may not read that.
    ///
    /// # Errors
    /// If Stripe refuses the key or `stripe_account`, or its answer cannot be trusted.
    pub async fn identity(&self) -> Result<Identity, Error> {
        let endpoint = Endpoint::new(self, "/v1/account", Target::named("Accounts"));
        let response = endpoint.get(Request::get("/v1/account")).await?;
        let id = endpoint.parse(&response, |body| {
            let [id] = body.fields(["id"])?;
            Ok(id.required()?.text()?.into_owned())
        });
        let account = match id {
            Err(error) if error.is_withheld() && !error.is_account_invalid() => {
                let context = self.config.context.iter().flat_map(|path| path.rsplit('/'));
                let mut named = self.config.account.as_deref().into_iter().chain(context);
                named.next().map(str::to_owned)
            }
            outcome => Some(outcome?),
        };
        let version = self
            .config
            .asked_version()
            .or(response.header("stripe-version"));
        Ok(Identity {
            account,
            api_version: version.map(str::to_owned),
            now: self.http.time_of(&response),
        })
    }

    /// The present balance.
    ///
    /// # Errors
    /// If Stripe refuses, or its answer cannot be trusted.
    pub async fn balance(&self) -> Result<Balance, Error> {
        let endpoint = Endpoint::new(self, "/v1/balance", Target::named("Balance"));
        let response = endpoint.get(Request::get("/v1/balance")).await?;
        let (available, pending) = endpoint.parse(&response, |body| {
            let [available, pending] = body.fields(["available", "pending"])?;
            Ok((funds(available)?, funds(pending)?))
        })?;
        Ok(Balance {
            at: self.http.time_of(&response),
            available,
            pending,
        })
    }
}

fn funds(list: Field<'_>) -> Result<Vec<Money>, BadPage> {
    let money = |entry: paysluice_json::Value<'_>| {
        let [amount, currency] = entry.fields(["amount", "currency"])?;
        let currency = object::currency_code(currency)?.ok_or(BadPage::Currency)?;
        let amount = object::units(amount.required()?, currency)?;
        Ok(Money { amount, currency })
    };
    list.required()?.items()?.map(money).collect()
}
