//! Makes sure that a key reads the same data, in the same shape, as the one that filled the archive.

use paysluice_schema::{Batch, Value};
use paysluice_store::{Archive, Change, Filter, Select, State};
use paysluice_stripe::{Absence, Client, Resource, Retrieved};

use super::{family::Family, feed::EVENTS_KEPT, reader::Stop, spans::time, tables};
use crate::{
    Error, Provider, ledger,
    provider::state_key,
    run::{Run, same_as_before},
    select::{all_cells, instant},
};

/// How many objects of one list are asked for, since some may have been deleted.
const WITNESSES: usize = 20;

/// How many objects that cannot be deleted Stripe must not know before asking is given up.
const LASTING_WITNESSES: usize = 3;

/// A client that has been checked against the archive.
pub(super) struct Checked {
    /// It asks for the archive's API version.
    pub(super) client: Client,
    /// Stripe's clock, by one reply.
    pub(super) now: i64,
    key: Key,
    /// The account's id, if the archive does not know it yet.
    new_account: Option<String>,
    /// What else the archive does not remember yet.
    changes: Vec<Change>,
}

/// How a key relates to that of the last sync.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Same,
    /// Another of the same account, perhaps with other permissions.
    New,
    /// Perhaps another account's. There is no row by which to tell, and so none to get mixed.
    Unproven,
}

pub(super) async fn check(
    archive: &Archive,
    state: &State,
    client: &Client,
) -> Result<Checked, Stop> {
    // Until a list is stored, nothing ties the archive to an account that may have been mistyped.
    let nothing = State::new();
    let state = if Family::held(state)?.is_empty() {
        &nothing
    } else {
        state
    };
    let mode = if client.is_live() { "live" } else { "test" };
    let mut changes = Vec::from_iter(same_as_before(state, Provider::Stripe, "mode", mode)?);

    let version_key = state_key(Provider::Stripe, "api_version");
    let mut client = match (state.get(&version_key), client.pinned_version()) {
        (Some(stored), Some(asked)) if stored != asked => {
            return Err(Error::failed(format!(
                "the database holds Stripe's API version `{}`, but `api_version` is `{asked}`; \
                 leave that option out, or use another database, --schema or --prefix",
                stored.escape_debug()
            ))
            .into());
        }
        (Some(stored), _) => client.pinned_to(stored).map_err(Error::from)?,
        (None, _) => client.clone(),
    };
    let identity = client.identity().await?;
    if let Some(version) = (identity.api_version).filter(|_| !state.contains_key(&version_key)) {
        client = client.pinned_to(&version).map_err(Error::from)?;
        changes.push(Change::state(version_key, version));
    }

    let digest = client.key_digest();
    let knows_account = state.contains_key(&state_key(Provider::Stripe, "account"));
    let now = identity.now.as_second();
    let key = if state.get(&state_key(Provider::Stripe, "key_digest")) == Some(&digest) {
        Key::Same
    } else if identity.account.is_some() && knows_account {
        Key::New
    } else {
        recognise_objects(archive, state, &client, now).await?
    };
    if key != Key::Same {
        changes.push(Change::state(
            state_key(Provider::Stripe, "key_digest"),
            digest,
        ));
    }
    if let Some(account) = &identity.account {
        changes.extend(same_as_before(state, Provider::Stripe, "account", account)?);
    } else if key == Key::Unproven {
        changes.push(Change::State {
            key: state_key(Provider::Stripe, "account"),
            value: None,
        });
    }
    Ok(Checked {
        client,
        now,
        key,
        new_account: identity.account.filter(|_| !knows_account),
        changes,
    })
}

impl Checked {
    pub(super) fn is_same_key(&self) -> bool {
        self.key == Key::Same
    }

    /// Commits what has been learnt, with all that follows from a change of key.
    pub(super) async fn remember(&self, run: &Run) -> Result<(), Error> {
        let (archive, mut changes) = (&run.archive, self.changes.clone());
        if self.key != Key::Same {
            for mut family in Family::all(&archive.state().await?, &[], self.now)? {
                if self.key == Key::Unproven {
                    family.track.todo.add_all(&family.history(self.now));
                }
                changes.extend(family.ask_anew()?);
            }
        }
        if self.key == Key::Unproven {
            changes.extend(ledger::forget_balances(archive, Provider::Stripe).await?);
        }
        if let Some(account) = &self.new_account {
            changes.extend(ledger::name_stripe_account(archive, account).await?);
        }
        run.commit(changes).await
    }
}

/// With no account id to compare, a new key must be able to read one of the stored objects.
async fn recognise_objects(
    archive: &Archive,
    state: &State,
    client: &Client,
    now: i64,
) -> Result<Key, Error> {
    let existing = archive.tables().await?;
    let mut filled = Vec::new();
    for Family { resource, .. } in Family::held(state)? {
        let any_row = Select::new(&tables::table(resource), Filter::all()).limit(1);
        if existing.contains(&resource.table())
            && !tables::select_ids(archive, any_row).await?.is_empty()
        {
            filled.push(resource);
        }
    }
    if filled.is_empty() {
        return Ok(Key::Unproven);
    }

    // A deleted customer leaves a stub.
    let is_lasting = |it: Resource| it.absence() == Absence::Never || it == Resource::CUSTOMERS;
    filled.sort_by_key(|&it| !is_lasting(it));
    let mut lasting_unknown = 0;
    'lists: for resource in filled {
        let served = match resource.absence() {
            Absence::Expired => tables::present().since("created", time(now - EVENTS_KEPT)),
            _ => tables::present(),
        };
        let mut rows = witnesses(archive, resource, served).await?;
        if rows.is_empty() && resource == Resource::CUSTOMERS {
            rows = witnesses(archive, resource, Filter::all()).await?;
        }
        for [id, created] in all_cells(&rows) {
            let Value::Text(id) = id else { continue };
            match client.retrieve(resource, id).await {
                // Merchants choose some ids themselves, so two accounts may share one.
                Ok(Retrieved::Found(object)) if object.created == instant(created) => {
                    return Ok(Key::New);
                }
                Ok(Retrieved::Deleted) if resource == Resource::CUSTOMERS => return Ok(Key::New),
                Ok(_) => lasting_unknown += usize::from(is_lasting(resource)),
                Err(error) if error.is_withheld() => break,
                Err(error) => return Err(error.into()),
            }
            if lasting_unknown == LASTING_WITNESSES {
                break 'lists;
            }
        }
    }
    Err(Error::failed(
        "this Stripe key finds none of the objects in the database, so it seems that another account filled it; \
         use that account's key, or keep the two apart with another database, --schema or --prefix",
    ))
}

async fn witnesses(
    archive: &Archive,
    resource: Resource,
    among: Filter,
) -> Result<Vec<Batch>, Error> {
    let select = Select::new(&tables::table(resource), among).columns(&["id", "created"]);
    Ok(archive.select(select.limit(WITNESSES)).await?)
}
