//! Keeps the table of details equal to what the ledger and the records tell.

use jiff::Timestamp;
use paysluice_store::{self as store, Archive, ErrorKind, Filter, Select};
use serde::{Deserialize, Serialize};

use super::{DETAILS, Lookup, changes::Changes, join, table};
use crate::{
    Destination, Error,
    accounts::Scope,
    books::{
        LEDGER, rows,
        slices::{SLICE_ROWS, Span, TimeSlices},
    },
    positions::{self, Position, Positions, SavedPosition},
    privacy::purge_later,
    provider::layout,
};

/// The account's details have all that was written up to this stamp.
#[derive(Serialize, Deserialize)]
struct DetailedUpTo(Option<Timestamp>);

impl Position for DetailedUpTo {
    const NAME: &'static str = "up_to";
}

/// Records have been written since the details were last brought up to date.
#[derive(Serialize, Deserialize)]
struct Outdated(bool);

impl Position for Outdated {
    const NAME: &'static str = "outdated";
}

/// Personal data has been taken out of the records, and the details may still have it.
#[derive(Serialize, Deserialize)]
struct Scrubbed(bool);

impl Position for Scrubbed {
    const NAME: &'static str = "scrubbed";
}

/// Commit this no later than a change to an account's records or ledger.
pub(crate) fn mark_outdated() -> Result<SavedPosition, Error> {
    SavedPosition::new(DETAILS, Some(&Outdated(true)))
}

/// Commit these with a change that scrubs these accounts' records.
pub(crate) fn mark_scrubbed<'a>(
    scopes: impl IntoIterator<Item = &'a Scope>,
) -> Result<Vec<store::Change>, Error> {
    save_for_each(scopes, &SavedPosition::new(DETAILS, Some(&Scrubbed(true)))?)
}

/// Has the next refresh work out all of these accounts' details, since an edit by hand leaves no record.
pub(crate) async fn distrust(archive: &Archive, scopes: &[Scope]) -> Result<(), Error> {
    let forgotten = SavedPosition::new::<DetailedUpTo>(DETAILS, None)?;
    Ok(archive.commit(save_for_each(scopes, &forgotten)?).await?)
}

fn save_for_each<'a>(
    scopes: impl IntoIterator<Item = &'a Scope>,
    position: &SavedPosition,
) -> Result<Vec<store::Change>, Error> {
    let mut changes = Vec::new();
    for scope in scopes {
        changes.extend(positions::save(scope, vec![position.clone()])?);
    }
    Ok(changes)
}

/// Whether the table has these accounts' details as they are now.
pub(crate) async fn are_current(archive: &Archive, scopes: &[Scope]) -> Result<bool, Error> {
    // Rows that were deleted or added by hand show only in the count.
    let count = |table| archive.count(table, Filter::all());
    Ok(archive.has_table(DETAILS).await?
        && behind(archive, scopes).await?.is_empty()
        && count(DETAILS).await? == count(LEDGER).await?)
}

async fn behind(archive: &Archive, scopes: &[Scope]) -> Result<Vec<(Scope, Positions)>, Error> {
    let (mut all, mut behind) = (Positions::of_table(archive, DETAILS).await?, Vec::new());
    for scope in scopes {
        let own = all.remove(scope).unwrap_or_default();
        let is_marked =
            own.get::<Outdated>(DETAILS)?.is_some() || own.get::<Scrubbed>(DETAILS)?.is_some();
        if is_marked || own.get::<DetailedUpTo>(DETAILS)?.is_none() {
            behind.push((scope.clone(), own));
        }
    }
    Ok(behind)
}

/// Brings these accounts' details up to date. The caller holds their locks.
pub(crate) async fn refresh(archive: &Archive, scopes: &[Scope]) -> Result<(), Error> {
    if !archive.has_table(LEDGER).await? {
        return remove_all(archive).await;
    }
    if !create(archive).await? {
        return Ok(());
    }
    let behind = behind(archive, scopes).await?;
    if !behind.is_empty() {
        let lookup = Lookup::new(archive).await?;
        for (scope, positions) in behind {
            let refresh = Refresh {
                destination: &Destination::new(archive, &scope),
                lookup: &lookup,
            };
            refresh.run(&positions).await?;
        }
    }
    Ok(archive.complete_indexes(&table()).await?)
}

/// Details must not outlive a ledger that was dropped, since nothing would scrub them.
async fn remove_all(archive: &Archive) -> Result<(), Error> {
    if archive.has_table(DETAILS).await? {
        let removal = store::Change::Replace {
            table: table(),
            filter: Filter::all(),
            rows: Vec::new(),
        };
        archive
            .commit(vec![removal, positions::forget_table(DETAILS)])
            .await?;
    }
    Ok(())
}

/// Creates the table. Returns false if the user has a table of that name, which must not stop their syncs.
async fn create(archive: &Archive) -> Result<bool, Error> {
    let reset = |table: &store::TableDef| Some(positions::forget_table(table.name()));
    match archive.ensure(&[table()], reset).await {
        Err(error)
            if error.kind() == ErrorKind::Mismatch && !archive.has_table(DETAILS).await? =>
        {
            tracing::warn!("the ledger's details are not stored: {error}");
            Ok(false)
        }
        created => Ok(created.map(|_| true)?),
    }
}

struct Refresh<'a> {
    destination: &'a Destination,
    lookup: &'a Lookup,
}

impl Refresh<'_> {
    async fn run(&self, positions: &Positions) -> Result<(), Error> {
        let Destination { archive, scope, .. } = self.destination;
        for source in layout(scope.provider).detail_finder().sources() {
            if self.lookup.has(&source.table) {
                archive.complete_indexes(&source.table).await?;
            }
        }
        let now = archive.latest_stamp().await?;
        let was_scrubbed = positions.get::<Scrubbed>(DETAILS)?.is_some();
        let is_renewed = match positions.get(DETAILS)? {
            Some(DetailedUpTo(Some(stamp))) if !was_scrubbed => self.renew_changed(stamp).await?,
            _ => false,
        };
        if !is_renewed {
            let mut slices = TimeSlices::of(Span::default());
            while let Some(span) = slices.next(archive).await? {
                self.replace(span.narrow(self.own_rows())).await?;
            }
        }
        let saved = vec![
            SavedPosition::new(DETAILS, Some(&DetailedUpTo(now)))?,
            SavedPosition::new::<Outdated>(DETAILS, None)?,
            SavedPosition::new::<Scrubbed>(DETAILS, None)?,
        ];
        let mut changes = positions::save(scope, saved)?;
        changes.extend(was_scrubbed.then(purge_later));
        Ok(archive.commit(changes).await?)
    }

    /// Renews only what has changed. Tells whether that was enough.
    async fn renew_changed(&self, after: Timestamp) -> Result<bool, Error> {
        let changes = Changes::after(self.destination, after).await?;
        let Some(seconds) = changes.seconds(self.lookup).await? else {
            return Ok(false);
        };
        for some in Vec::from_iter(seconds).chunks(SLICE_ROWS) {
            self.replace(rows::in_seconds(self.own_rows(), some.iter().copied()))
                .await?;
        }
        Ok(!changes.has_removals().await?)
    }

    fn own_rows(&self) -> Filter {
        rows::of_provider(self.destination.scope.provider)
    }

    async fn replace(&self, filter: Filter) -> Result<(), Error> {
        let archive = &self.destination.archive;
        let select = Select::new(&rows::table(), filter.clone());
        let mut detailed = Vec::new();
        for batch in archive.select(select).await? {
            detailed.push(join(self.lookup, &batch).await?);
        }
        let change = store::Change::Replace {
            table: table(),
            filter,
            rows: detailed,
        };
        Ok(archive.commit(vec![change]).await?)
    }
}
