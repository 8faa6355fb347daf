use std::collections::BTreeSet;

use paysluice_stripe::{Client, Error, Reason, Resource, merge_messages};

use crate::Finding;

pub(crate) const KEYS_PAGE: &str = "the API keys page of Stripe's Dashboard";

/// Whether the key works, and which lists it may read. It costs one request for each list.
///
/// A missing permission is a note, since a key should have no more than it needs. A key that may
/// read nothing has failed.
pub async fn stripe(client: &Client) -> Vec<Finding> {
    let identity = match client.identity().await {
        Ok(identity) => identity,
        Err(error) if error.reason() == Reason::BadCredentials => {
            let step = format!(" Create one on {KEYS_PAGE}, and put it in STRIPE_SECRET_KEY.");
            return vec![Finding::from_error("", error, &step)];
        }
        Err(error) => return vec![Finding::Failed(error.into())],
    };
    let named = |words: &str, name: Option<String>| {
        name.map_or_else(String::new, |name| {
            format!("{words} {}", name.escape_debug())
        })
    };
    let mut findings = vec![Finding::Works(format!(
        "The key works, for {} data{}{}.",
        if client.is_live() { "live" } else { "test" },
        named(" of the account", identity.account),
        named(", in API version", identity.api_version),
    ))];
    findings.extend(judge_lists(client.try_lists().await));
    findings
}

fn judge_lists(lists: Vec<(Resource, Result<(), Error>)>) -> Vec<Finding> {
    let (mut readable, mut forbidden, mut absent) = (Vec::new(), Vec::new(), Vec::new());
    let mut failed = Vec::new();
    for (list, outcome) in lists {
        match outcome.map_err(|error| (error.reason(), error)) {
            Ok(()) => readable.push(list),
            Err((Reason::MissingPermission, _)) => forbidden.push(list),
            Err((Reason::NotEnabled, _)) => absent.push(list),
            Err((_, error)) => failed.push((list.name(), error)),
        }
    }
    let mut findings = Vec::new();
    if !readable.is_empty() {
        findings.push(Finding::Works(format!("It may read {}.", names(&readable))));
        findings.extend(notes_on_unreadable(&forbidden, &absent));
    } else if failed.is_empty() {
        findings.push(Finding::failed(format!(
            "the key may read no list. Edit it on {KEYS_PAGE} and set Read for what you want, such \
             as PaymentIntents, Balance and Events; check `stripe_account` and `stripe_context` if \
             they are set."
        )));
    }
    findings.extend(failures(failed));
    findings
}

/// One finding for each reason, with the names of all that failed for it.
pub(crate) fn failures(failed: Vec<(&str, Error)>) -> impl Iterator<Item = Finding> {
    let mut reasons: Vec<(Vec<&str>, Error)> = Vec::new();
    for (name, error) in failed {
        let is_alike =
            |known: &Error| merge_messages(&known.to_string(), &error.to_string()).is_some();
        match reasons.iter_mut().find(|(_, known)| is_alike(known)) {
            Some((names, _)) => names.push(name),
            None => reasons.push((vec![name], error)),
        }
    }
    let finding = |(names, error): (Vec<&str>, Error)| {
        Finding::from_error(&format!("{}: ", names.join(", ")), error, "")
    };
    reasons.into_iter().map(finding)
}

/// Notes on the lists that the key may not read, and on those that the account does not have.
fn notes_on_unreadable(forbidden: &[Resource], absent: &[Resource]) -> Vec<Finding> {
    let mut notes = Vec::new();
    if !forbidden.is_empty() {
        let permissions: BTreeSet<_> = forbidden.iter().map(|list| list.permission()).collect();
        notes.push(format!(
            "It may not read {}. If you want them, edit the key on {KEYS_PAGE} and set Read for: {}.",
            names(forbidden),
            Vec::from_iter(permissions).join(", ")
        ));
    }
    if forbidden.contains(&Resource::BALANCE_TRANSACTIONS) {
        notes.push("Without Balance, the ledger gets no rows from Stripe.".into());
    }
    if forbidden.contains(&Resource::EVENTS) {
        notes.push("Without Events, a sync reads every list whole each day.".into());
    }
    if !absent.is_empty() {
        notes.push(format!(
            "The account, or its API version, does not have {}.",
            names(absent)
        ));
    }
    notes.into_iter().map(Finding::Note).collect()
}

pub(crate) fn names(lists: &[Resource]) -> String {
    let names: Vec<_> = lists.iter().map(|list| list.name()).collect();
    names.join(", ")
}
