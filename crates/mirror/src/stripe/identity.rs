//! Makes sure that a key reads the same data, in the same shape, as the one that filled the archive.

use paysluice_schema::Value;
use paysluice_store::{Archive, Change, Filter, Select, State};
use paysluice_stripe::{Absence, Client, Resource, Retrieved};

use super::{family::Family, tables};
use crate::{Error, Provider, provider::state_key, run::same_as_before};

/// How many stored objects Stripe must not know before the account counts as another.
const WITNESSES: usize = 3;

/// How many are asked for where all of them can have been deleted since the last sync.
const DELETABLE_WITNESSES: usize = 20;

/// A client that has been checked against the archive.
pub(super) struct Checked {
    /// It asks for the archive's API version.
    pub(super) client: Client,
    /// Stripe's clock.
    pub(super) now: i64,
    /// What the archive does not remember yet.
    pub(super) changes: Vec<Change>,
}

pub(super) async fn check(
    archive: &Archive,
    state: &State,
    client: &Client,
) -> Result<Checked, Error> {
    let mode = if client.is_live() { "live" } else { "test" };
    let mut changes = Vec::from_iter(same_as_before(state, Provider::Stripe, "mode", mode)?);

    let version_key = state_key(Provider::Stripe, "api_version");
    let mut client = match (state.get(&version_key), client.pinned_version()) {
        (Some(stored), Some(asked)) if stored != asked => {
            return Err(Error::failed(format!(
                "the database holds Stripe's API version `{}`, but `api_version` is `{asked}`; \
                 leave that option out, or use another database, --schema or --prefix",
                stored.escape_debug()
            )));
        }
        (Some(stored), _) => client.pinned_to(stored)?,
        (None, _) => client.clone(),
    };
    let identity = client.identity().await?;
    if let Some(version) = (identity.api_version).filter(|_| !state.contains_key(&version_key)) {
        client = client.pinned_to(&version)?;
        changes.push(Change::state(version_key, version));
    }

    if identity.account.is_none() || !state.contains_key(&state_key(Provider::Stripe, "account")) {
        recognise_objects(archive, state, &client).await?;
    }
    if let Some(account) = &identity.account {
        changes.extend(same_as_before(state, Provider::Stripe, "account", account)?);
    }
    Ok(Checked {
        client,
        now: identity.now.as_second(),
        changes,
    })
}

/// With no account id to compare, asks for objects that the right account still knows.
async fn recognise_objects(archive: &Archive, state: &State, client: &Client) -> Result<(), Error> {
    let existing = archive.tables().await?;
    let held = Family::held(state)?.into_iter().map(|it| it.resource);
    let (lasting, deletable): (Vec<_>, Vec<_>) = held
        .filter(|it| existing.contains(&it.table()) && it.absence() != Absence::Expired)
        .partition(|&it| it.absence() == Absence::Never || it == Resource::CUSTOMERS);
    let is_foreign = match strangers(archive, client, &lasting, WITNESSES).await? {
        Some(0) => {
            strangers(archive, client, &deletable, DELETABLE_WITNESSES).await? >= Some(WITNESSES)
        }
        unknown => unknown.is_some(),
    };
    if !is_foreign {
        return Ok(());
    }
    Err(Error::failed(
        "this key's Stripe account does not know the objects in the database, so another account filled it; \
         use that account's key, or keep the two apart with another database, --schema or --prefix",
    ))
}

/// How many stored objects Stripe was asked for and does not know; `None` once it knows one.
async fn strangers(
    archive: &Archive,
    client: &Client,
    resources: &[Resource],
    most: usize,
) -> Result<Option<usize>, Error> {
    let mut unknown = 0;
    for &resource in resources {
        let present = Filter::all().is("deleted", Value::Bool(false));
        let select = Select::new(&tables::table(resource), present).limit(most - unknown);
        for id in tables::select_ids(archive, select).await? {
            match client.retrieve(resource, &id).await {
                Ok(Retrieved::Found(_) | Retrieved::Deleted) => return Ok(None),
                Ok(Retrieved::Gone) => unknown += 1,
                Err(error) if error.is_withheld() => break,
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(Some(unknown))
}
