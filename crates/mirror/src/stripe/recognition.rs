//! Tells by the stored objects whose account a key reads, when there is no account id to compare.

use paysluice_schema::{Batch, Value};
use paysluice_store::{Archive, Filter, Select};
use paysluice_stripe::{Client, Resource, Retrieved, sync::Absence};

use super::{event_walk::EVENTS_KEPT, group::ListGroup, spans::time, tables};
use crate::{
    Destination, Error,
    follower::KeyMatch,
    select::{all_cells, instant},
};

/// How many objects of one list are asked for, since some may have been deleted.
const WITNESSES: usize = 20;

/// How many objects that cannot be deleted Stripe must not know before asking is given up.
const LASTING_WITNESSES: usize = 3;

/// A key is the account's if it can read one of the stored objects.
pub(super) async fn recognise(
    destination: &Destination,
    client: &Client,
    now: i64,
) -> Result<Option<KeyMatch>, Error> {
    let archive = &destination.archive;
    let existing = archive.tables().await?;
    let mut filled = Vec::new();
    for ListGroup { resource, .. } in ListGroup::held(&destination.positions().await?)? {
        let any_row = Select::new(&tables::table(resource), Filter::all()).limit(1);
        if existing.contains(&resource.table())
            && !tables::select_ids(archive, any_row).await?.is_empty()
        {
            filled.push(resource);
        }
    }
    if filled.is_empty() {
        return Ok(Some(KeyMatch::Unproven));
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
                    return Ok(Some(KeyMatch::New));
                }
                Ok(Retrieved::Deleted) if resource == Resource::CUSTOMERS => {
                    return Ok(Some(KeyMatch::New));
                }
                Ok(_) => lasting_unknown += usize::from(is_lasting(resource)),
                Err(error) if error.is_withheld() => break,
                Err(error) => return Err(error.into()),
            }
            if lasting_unknown == LASTING_WITNESSES {
                break 'lists;
            }
        }
    }
    Ok(None)
}

async fn witnesses(
    archive: &Archive,
    resource: Resource,
    among: Filter,
) -> Result<Vec<Batch>, Error> {
    let select = Select::new(&tables::table(resource), among).columns(&["id", "created"]);
    Ok(archive.select(select.limit(WITNESSES)).await?)
}
