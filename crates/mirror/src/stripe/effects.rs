//! Queues the objects that a change to another one has changed or brought about.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use paysluice_schema::Value;
use paysluice_store::{Archive, Select};
use paysluice_stripe::{Resource, sync::Effect};

use super::{
    group::ListGroup,
    queue::{self, QueuedObject, Reason},
    tables,
};
use crate::{
    Change, Error,
    select::{all_cells, instant},
};

/// The stored lists, each with whether it also reads parents that it does not store.
pub(super) struct HeldLists(BTreeMap<Resource, bool>);

impl HeldLists {
    pub(super) fn of(groups: &[ListGroup]) -> Self {
        let held = groups.iter().filter(|group| group.is_held);
        Self(
            held.map(|it| (it.resource, it.reads_all_parents()))
                .collect(),
        )
    }

    /// The change that queues the changed objects that are stored, and the new ones that are not.
    pub(super) async fn queue(
        &self,
        archive: &Archive,
        effects: &BTreeSet<Effect>,
    ) -> Result<Change, Error> {
        let mut wanted = Vec::new();
        for (&resource, &reads_all) in &self.0 {
            let named = effects.iter().filter_map(|effect| match effect {
                Effect::Changes(list, id) if *list == resource => Some((id, false)),
                Effect::BringsAbout(list, id) if *list == resource => Some((id, true)),
                _ => None,
            });
            let named: Vec<_> = named.collect();
            if named.is_empty() {
                continue;
            }
            let stored = stored_seconds(archive, resource, named.iter().map(|it| it.0)).await?;
            for (id, may_be_new) in named {
                let created = match stored.get(id) {
                    Some(&created) if !may_be_new => created,
                    None if may_be_new || reads_all => None,
                    _ => continue,
                };
                wanted.push(QueuedObject {
                    resource,
                    id: id.clone(),
                    created,
                });
            }
        }
        queue::add_missing(archive, wanted, Reason::Announced).await
    }
}

/// When each of these objects was created, if it is stored.
async fn stored_seconds(
    archive: &Archive,
    resource: Resource,
    ids: impl Iterator<Item = &String>,
) -> Result<HashMap<String, Option<i64>>, Error> {
    let among = tables::present().one_of_texts("id", ids);
    let select = Select::new(&tables::table(resource), among).columns(&["id", "created"]);
    let rows = archive.select(select).await?;
    let entry = |[id, created]: [Value<'_>; 2]| match id {
        Value::Text(id) => Some((id.to_owned(), instant(created).map(|it| it.as_second()))),
        _ => None,
    };
    Ok(all_cells(&rows).filter_map(entry).collect())
}
