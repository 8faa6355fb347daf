//! What a path asks for, and the answer to it.

use serde_json::{Value, json};

use super::account::Account;
use super::catalog::{NESTED, Nested, REFUNDS, RESOURCES};
use super::collection::Key;
use super::error::Refusal;
use super::json::Json;
use super::view::View;
use super::{StripeBalance, expand};
use crate::exchange::Form;

#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    Account,
    Balance,
    List(usize),
    Object(usize, &'a str),
    /// With the charge's id.
    Refunds(&'a str),
    /// With the parent's id from the path.
    Nested(&'static Nested, &'a str),
    /// With the name of the parameter that holds the parent's id.
    NestedBy(&'static Nested, &'static str),
}

impl<'a> Route<'a> {
    pub(super) fn parse(path: &'a str) -> Option<Self> {
        let path = path.strip_prefix("/v1/")?;
        let kind = |path| {
            RESOURCES
                .iter()
                .position(|it| it.is_served && it.path == path)
        };
        let nested = |list: &'static Nested| {
            let (start, end) = list.url.split_once("{}")?;
            match start.split_once('?') {
                Some((own, by)) => {
                    (own == path).then(|| Self::NestedBy(list, by.trim_end_matches('=')))
                }
                None => Some(Self::Nested(
                    list,
                    path.strip_prefix(start)?.strip_suffix(end)?,
                )),
            }
        };
        let object = || {
            let (list, id) = path.rsplit_once('/')?;
            Some(Self::Object(kind(list)?, id))
        };
        let refunds = || {
            let id = path.strip_prefix("charges/")?.strip_suffix("/refunds")?;
            Some(Self::Refunds(id))
        };
        match path {
            "account" => Some(Self::Account),
            "balance" => Some(Self::Balance),
            _ => kind(path)
                .map(Self::List)
                .or_else(object)
                .or_else(refunds)
                .or_else(|| NESTED.iter().find_map(nested)),
        }
    }

    /// What a key needs the permission for.
    pub(super) fn resource(self) -> &'static str {
        match self {
            Self::Account => "account",
            Self::Balance => "balance",
            Self::Refunds(_) => "charges",
            Self::List(kind) | Self::Object(kind, _) => RESOURCES[kind].path,
            Self::Nested(list, _) | Self::NestedBy(list, _) => list.parent,
        }
    }

    /// The path without its id, as limits count it.
    pub(super) fn endpoint(self) -> String {
        match self {
            Self::Account | Self::Balance | Self::List(_) => self.resource().into(),
            Self::Refunds(_) => "charges/{}/refunds".into(),
            Self::Object(..) => format!("{}/{{}}", self.resource()),
            Self::Nested(list, _) | Self::NestedBy(list, _) => list.url.into(),
        }
    }

    /// Refuses what a platform may not read of a connected account.
    pub(super) fn check_access(self, platform: &Account, key: &str) -> Result<(), Refusal> {
        let (id, nested) = match self {
            Self::Object(_, id) if self.resource() == "accounts" => (id, false),
            Self::Nested(_, id) if self.resource() == "accounts" => (id, true),
            _ => return Ok(()),
        };
        if platform.departed.contains(id) {
            return Err(Refusal::account(key, id));
        }
        match platform.find("accounts", id) {
            Ok(account) if nested && platform.record(account).uncontrolled => {
                Err(Refusal::Uncontrolled(id.into()))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn answer(self, view: View, live: bool, query: &Form) -> Result<String, Refusal> {
        let parent = |list: &'static Nested, id: &str| {
            let key = view.account.find(list.parent, id);
            key.map(|key| (key, list))
                .map_err(|_| Refusal::Gone(id.into()))
        };
        let object = match self {
            Self::List(kind) => return view.page(kind, query),
            Self::Refunds(id) => {
                let charge = view.account.find("charges", id);
                charge.map_err(|_| Refusal::Gone(id.into()))?;
                let own = [("charge".into(), id.into())];
                return view.page(REFUNDS, &Form([&query.0[..], &own].concat()));
            }
            Self::Account => Json::of(own_account(view)),
            Self::Balance => Json::of(balance(view, live)),
            Self::Object(kind, id) => fetch(view, kind, id, query)?,
            Self::Nested(list, id) => view.nested_page(parent(list, id)?, None, query)?,
            Self::NestedBy(list, by) => {
                let message = format!("Missing required param: {by}.");
                let id = query.get(by);
                let id = id.ok_or(Refusal::parameter(by, "parameter_missing", message))?;
                view.nested_page(parent(list, id)?, Some(by), query)?
            }
        };
        Ok(object.body())
    }
}

fn fetch<'a>(view: View<'a>, kind: usize, id: &str, query: &Form) -> Result<Json<'a>, Refusal> {
    let mut names = query.0.iter().map(|(name, _)| name);
    if let Some(name) = names.find(|name| !name.starts_with("expand[")) {
        return Err(Refusal::unknown(name));
    }
    let serial = view.account.collections[kind].serial(id);
    let key = serial.map(|serial| Key { kind, serial });
    let key = key.filter(|&key| view.exists(key) || RESOURCES[kind].object == "customer");
    let object = key.map(|key| view.object_or_stub(key));
    let object = object.or_else(|| view.usual(kind, id));
    let object = object.ok_or_else(|| Refusal::Gone(id.into()))?;
    view.expanded(object, &expand::paths(query, "")?)
}

fn own_account(view: View) -> Value {
    let mut account = view.sample("account", &view.account.id).into_value();
    account["controller"] = json!({ "type": "account" });
    account["email"] = "owner@example.com".into();
    account["type"] = "standard".into();
    account
}

fn balance(view: View, live: bool) -> Value {
    let mut balances = view.account.balances(view.now);
    balances.entry("usd".into()).or_default();
    let part = |of: fn(&StripeBalance) -> i64| -> Value {
        let entry = |(currency, balance)| {
            let amount = of(balance);
            json!({ "amount": amount, "currency": currency, "source_types": { "card": amount } })
        };
        balances.iter().map(entry).collect()
    };
    json!({
        "object": "balance",
        "livemode": live,
        "available": part(|balance| balance.available),
        "pending": part(|balance| balance.pending),
    })
}
