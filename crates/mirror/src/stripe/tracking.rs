//! Which tables are kept whole for the rows that name their objects.
//!
//! A row is searched for such names when it is stored. When a further table comes to be tracked, as
//! after an upgrade, the rows that are there already are searched once.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use paysluice_schema::Value;
use paysluice_store::Select;
use paysluice_stripe::{Object, Resource};
use serde::{Deserialize, Serialize};

use super::{
    group::ListGroup,
    queue::{self, QueuedObject, Reason},
    references::{self, Named},
    tables,
};
use crate::{
    Change, Destination, Error,
    positions::{Position, Positions, TableProgress},
    records::CONTENT,
    select::cells,
};

const DISCOUNTS: Resource = Resource::DISCOUNTS;

/// The names of some of [`Resource::REFERENCED`], and perhaps that of the discounts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tracked(BTreeSet<String>);

impl Position for Tracked {
    const NAME: &'static str = "tracked";
}

impl Tracked {
    pub(super) fn load(positions: &Positions) -> Result<Option<Self>, Error> {
        positions.get(references::table().name())
    }

    pub(super) fn has(&self, table: Resource) -> bool {
        self.0.contains(table.name())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Tracks the tables that are stored or about to be. Tells whether the positions have changed.
pub(super) async fn update(
    destination: &Destination,
    positions: &Positions,
    named: &[Resource],
) -> Result<bool, Error> {
    let groups = ListGroup::all(positions, named, 0)?;
    let stored = Tracked::load(positions)?;
    let (before, mut tracked) = (stored.clone().unwrap_or_default(), Tracked::default());
    let (mut seeks_references, mut changes) = (stored.is_none(), Vec::new());
    for group in groups.iter().filter(|it| it.is_referenced()) {
        let list = group.resource;
        if group.is_held || group.is_chosen && group.refusal().is_none() {
            tracked.0.insert(list.name().to_owned());
            // One that is not held may have been dropped, with all that had been fetched for it.
            seeks_references |= !group.is_held || !before.has(list);
        } else if before.has(list) {
            changes.push(Change::remove(references::table(), queue::of(list)));
        }
    }
    let mut seeks_discounts = false;
    if before.has(DISCOUNTS) || named.is_empty() || named.contains(&DISCOUNTS) {
        tracked.0.insert(DISCOUNTS.name().to_owned());
        seeks_discounts = positions
            .get::<TableProgress>(&DISCOUNTS.table())?
            .is_none();
    }

    let mut search = StoredRows {
        destination,
        tracked: &tracked,
        missing: Named::default(),
        lacking_details: Vec::new(),
    };
    let mut lists = Vec::from_iter(
        groups
            .iter()
            .filter(|it| it.is_held)
            .flat_map(ListGroup::resources),
    );
    lists.push(DISCOUNTS);
    for list in lists {
        let references = seeks_references && list.has_references() && !tracked.is_empty();
        let details =
            seeks_discounts && list.names_discounts() || stored.is_none() && list.has_tiers();
        if (references || details) && destination.archive.has_table(&list.table()).await? {
            search.search(list, details).await?;
        }
    }
    let StoredRows {
        missing,
        lacking_details,
        ..
    } = search;
    changes.extend(missing.into_changes()?);
    if !lacking_details.is_empty() {
        changes.push(
            queue::add_missing(&destination.archive, lacking_details, Reason::Announced).await?,
        );
    }
    let has_changed = stored.as_ref() != Some(&tracked);
    if has_changed {
        changes.push(Change::save(references::table().name(), &tracked)?);
    }
    destination.commit(changes).await?;
    Ok(has_changed)
}

/// A search of the rows that were stored before a table was tracked.
struct StoredRows<'a> {
    destination: &'a Destination,
    tracked: &'a Tracked,
    missing: Named,
    /// The objects that must be read again for their tiers or discounts.
    lacking_details: Vec<QueuedObject>,
}

impl StoredRows<'_> {
    async fn search(&mut self, list: Resource, seeks_details: bool) -> Result<(), Error> {
        let archive = &self.destination.archive;
        let select = Select::new(&tables::table(list), tables::present());
        let mut batches = archive.scan(select.columns(&[tables::owner(list), CONTENT]));
        while let Some(rows) = batches.try_next().await? {
            let mut named = Named::default();
            for row in 0..rows.len() {
                let [Value::Text(owner), Value::Json(content)] = cells(&rows, row) else {
                    continue;
                };
                // A content that a user has spoilt is for `verify` to find.
                let Ok(object) = Object::parse(list, content) else {
                    continue;
                };
                named.add(&object, self.tracked);
                if seeks_details && object.lacks_details() {
                    self.lacking_details.push(QueuedObject {
                        resource: list.parent().unwrap_or(list),
                        id: owner.to_owned(),
                        created: object
                            .created
                            .filter(|_| list.parent().is_none())
                            .map(|it| it.as_second()),
                    });
                }
            }
            named.keep_missing(archive).await?;
            self.missing.append(named);
        }
        Ok(())
    }
}
