use futures_util::{StreamExt, TryStreamExt, future::join_all};
use paysluice_stripe::{Client, Connected, Error, Query, Reason, Resource};

use crate::{
    Finding,
    stripe::{KEYS_PAGE, failures, names},
};

/// The most accounts that are tried, so that a large platform's check stays quick and cheap.
const SAMPLE: usize = 20;

/// Whether a platform's key may list its connected accounts, and read the events of the chosen
/// ones. Of more than 20, only 20 are tried.
pub async fn connected(platform: &Client, chosen: &Connected) -> Vec<Finding> {
    let listed = newest_accounts(platform).await;
    let mut findings = vec![judge_listing(&listed, chosen)];
    let (mut ids, which) = match (chosen, listed) {
        (Connected::Only(ids), _) => (ids.iter().cloned().collect(), "first by id"),
        (Connected::All, Ok(ids)) => (ids, "newest"),
        (Connected::All, Err(_)) => return findings,
    };
    if ids.len() > SAMPLE {
        ids.truncate(SAMPLE);
        findings.push(Finding::Note(format!(
            "Only a sample of the connected accounts is checked: the {SAMPLE} that are {which}. \
             To check others, give their ids to --connected."
        )));
    }
    findings.extend(check_events(platform, &ids).await);
    findings
}

/// Lists one account more than the sample, which shows whether the sample leaves any out.
async fn newest_accounts(platform: &Client) -> Result<Vec<String>, Error> {
    let accounts = platform.list(Query::new(Resource::ACCOUNTS).keeping_unreadable());
    let ids = accounts.take(SAMPLE + 1).map_ok(|account| account.id);
    ids.try_collect().await
}

fn judge_listing(listed: &Result<Vec<String>, Error>, chosen: &Connected) -> Finding {
    match listed {
        Ok(ids) if ids.is_empty() => {
            Finding::Note("It may list connected accounts, but the platform has none.".into())
        }
        Ok(_) => Finding::Works("It may list the platform's connected accounts.".into()),
        Err(error) if error.is_withheld() && *chosen != Connected::All => Finding::Note(
            "It may not list the platform's connected accounts, which only --connected all needs."
                .into(),
        ),
        Err(error) => Finding::from_error("the list of connected accounts: ", error.clone(), ""),
    }
}

async fn check_events(platform: &Client, ids: &[String]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut accounts = Vec::new();
    for id in ids {
        match platform.connected_account(id) {
            Ok(client) => accounts.push((id.as_str(), client)),
            Err(_) => findings.push(Finding::failed(
            "the id of a connected account is not printable text; check the ids given to --connected.",
            )),
        }
    }
    let tries = accounts.iter().map(|(_, it)| it.try_list(Resource::EVENTS));
    let outcomes = join_all(tries).await;

    let (mut readable, mut forbidden, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for ((id, client), outcome) in accounts.iter().zip(outcomes) {
        match outcome {
            Ok(()) => readable.push(*id),
            Err(error) if lacks_permission(&error) => forbidden.push((*id, client)),
            Err(error) => failed.push((*id, error)),
        }
    }
    if !readable.is_empty() {
        let ids = readable.join(", ");
        findings.push(Finding::Works(format!("It may read the events of {ids}.")));
    }
    findings.extend(without_events(&forbidden).await);
    findings.extend(failures(failed));
    findings
}

fn lacks_permission(error: &Error) -> bool {
    error.reason() == Reason::MissingPermission && !error.is_account_invalid()
}

/// An export needs no events, so their lack is a failure only if nothing else can be read either.
/// A key has the same permissions in all connected accounts, so the first stands for the others.
async fn without_events(accounts: &[(&str, &Client)]) -> Option<Finding> {
    let (first, client) = accounts.first()?;
    let lists = client.try_lists().await.into_iter();
    let readable: Vec<_> = lists
        .filter_map(|(list, it)| it.ok().map(|()| list))
        .collect();
    let ids = Vec::from_iter(accounts.iter().map(|(id, _)| *id)).join(", ");
    let step = format!("edit the key on {KEYS_PAGE} and set Read for connected accounts");
    Some(if readable.is_empty() {
        Finding::failed(format!(
            "the key may not read the events of {ids}, nor any other list of {first}; {step}."
        ))
    } else {
        Finding::Note(format!(
            "It may not read the events of {ids}. If you want them, {step}. In {first} it may read {}.",
            names(&readable)
        ))
    })
}
