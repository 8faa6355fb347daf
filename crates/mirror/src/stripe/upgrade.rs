//! What takes Stripe's tables and positions from format 1 to format 2.

use paysluice_schema::Value;
use paysluice_store::{Archive, Change, Select, TableDef};
use paysluice_stripe::{Object, Resource};

use super::{family::Family, queue, spans::Spans, tables};
use crate::{
    Error,
    select::{all_cells, has_table},
};

/// The tables that gain columns, and the changes to rows and positions.
pub(crate) async fn upgrade(archive: &Archive) -> Result<(Vec<TableDef>, Vec<Change>), Error> {
    let mut changes = Vec::new();
    for mut family in Family::held(&archive.state().await?)? {
        seek_children_of_older_parents(&mut family);
        changes.extend(family.position()?);
    }
    for resource in [Resource::PRICES, Resource::PLANS] {
        if has_table(archive, &resource.table()).await? {
            changes.push(fill_fractional_amounts(archive, resource).await?);
        }
    }
    Ok((vec![queue::table()], changes))
}

/// In format 1 a nested list covers its parents' seconds. Only the other parents are left to read.
fn seek_children_of_older_parents(family: &mut Family) {
    let kept = family.kept();
    for member in family.members.iter_mut().filter(|it| it.has_own_time()) {
        let Some(last) = member.covered.iter().last() else {
            continue;
        };
        let unread = Spans::from(0..last.end).without(&member.covered);
        if !unread.is_empty() {
            member.covered = Default::default();
        }
        if family.track.since.is_some() {
            member.sought = kept.clone();
            family.track.todo.add_all(&unread);
        }
    }
}

/// Format 1 has no amount for a price with a fraction of a cent.
async fn fill_fractional_amounts(archive: &Archive, resource: Resource) -> Result<Change, Error> {
    let table = tables::table(resource);
    let without_amount = Select::new(&table, tables::present().is("amount", Value::Null));
    let contents = archive.select(without_amount.columns(&["content"])).await?;
    let priced = all_cells(&contents).filter_map(|cells| match cells {
        [Value::Json(content)] => Object::parse(resource, content).ok(),
        _ => None,
    });
    let rows = tables::rows(resource, priced.filter(|it| it.amount.is_some()).collect())?;
    Ok(Change::Upsert { table, rows })
}
