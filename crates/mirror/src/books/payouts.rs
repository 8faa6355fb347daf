//! Compares an account's payouts with the rows that they paid out.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use jiff::Timestamp;
use paysluice_ledger::{
    Category, Explanation, Movement, Payout, PayoutKind, PayoutRow, Periods, Provider, Statement,
    Sums,
};
use paysluice_schema::{Batch, Value};
use paysluice_store::{Filter, Select};

use super::{booking, details::Lookup, rows, slices::SLICE_ROWS};
use crate::{
    Destination, Error,
    provider::layout,
    select::{owned_text, text},
};

/// Sums the rows of each payout during the pass that sums the account's ledger.
pub(super) struct PayoutCheck {
    /// Whether the statement gets all of its range's payouts, or only those that differ.
    lists_all: bool,
    /// The times whose payouts matter.
    wanted: Range<Timestamp>,
    /// The sums of the rows that each payout took, by the payout's id.
    paid_out: HashMap<String, Sums>,
    /// The seconds that have rows of the category `payout`. Only those are read again with their ids.
    seconds: BTreeSet<Timestamp>,
}

impl PayoutCheck {
    pub(super) fn new(provider: Provider, periods: &Periods, lists_all: bool) -> Self {
        let wanted = match layout(provider).detail_finder().explains_payouts() {
            // One from before the range may be in transit in it.
            true => Timestamp::MIN..Timestamp::MAX,
            false if lists_all => periods.range(),
            false => Timestamp::MIN..Timestamp::MIN,
        };
        Self {
            lists_all,
            wanted,
            paid_out: HashMap::new(),
            seconds: BTreeSet::new(),
        }
    }

    pub(super) fn add(&mut self, row: &Movement, payout_id: Option<&str>) -> Result<(), Error> {
        if row.category == Category::Payout {
            let latest = row.changed_at.unwrap_or(row.occurred_at);
            if row.occurred_at < self.wanted.end && self.wanted.start <= latest {
                self.seconds.insert(row.occurred_at);
            }
        } else if let Some(id) = payout_id {
            self.add_to(id, row)?;
        }
        Ok(())
    }

    fn add_to(&mut self, payout_id: &str, row: &Movement) -> Result<(), Error> {
        // `entry` alone would copy the id for every row.
        let sums = match self.paid_out.get_mut(payout_id) {
            Some(sums) => sums,
            None => self.paid_out.entry(payout_id.to_owned()).or_default(),
        };
        Ok(sums.add(row)?)
    }

    /// Gives the account's statement its payouts, and what is in transit.
    pub(super) async fn finish(
        mut self,
        destination: &Destination,
        lookup: &Lookup,
        statement: &mut Statement,
    ) -> Result<(), Error> {
        let mut payouts = Payout::from_rows(self.read_payout_rows(destination, statement).await?);
        self.add_rows_paid_again(destination).await?;
        for some in payouts.chunks_mut(SLICE_ROWS) {
            self.explain(some, destination.scope.provider, lookup)
                .await?;
        }
        for book in &mut statement.books {
            book.set_in_transit(&payouts, &statement.periods)?;
        }
        payouts.retain(|payout| payout.is_within(&statement.periods));
        look_for_missing_rows(destination, statement, &mut payouts).await?;
        payouts.retain(|payout| self.lists_all || payout.difference().is_some());
        payouts.shrink_to_fit();
        statement.payouts = payouts;
        Ok(())
    }

    /// Adds to each payout what its own record says, and compares it with its rows.
    async fn explain(
        &self,
        payouts: &mut [Payout],
        provider: Provider,
        lookup: &Lookup,
    ) -> Result<(), Error> {
        let ids = Vec::from_iter(payouts.iter().filter_map(|it| it.id.as_deref()));
        let finder = layout(provider).detail_finder();
        let mut records = finder.payouts(lookup, &ids).await?;
        for payout in payouts {
            let id = payout.id.clone().unwrap_or_default();
            let record = records.remove(&id).unwrap_or_default();
            (payout.arrival, payout.stated_status) = (record.arrival, record.status);
            match (record.is_automatic, self.paid_out.get(&id)) {
                (Some(false), _) => payout.mark_manual(),
                (_, Some(&sums)) => payout.compare_with(sums)?,
                (Some(true), None) => payout.kind = PayoutKind::Automatic,
                (None, None) => {}
            }
        }
        Ok(())
    }

    async fn read_payout_rows(
        &mut self,
        destination: &Destination,
        statement: &Statement,
    ) -> Result<Vec<PayoutRow>, Error> {
        let (mut found, mut bookings) = (Vec::new(), statement.bookings.clone());
        let own = rows::of_provider(destination.scope.provider);
        let own = own.is("category", Value::Text(Category::Payout.name()));
        let columns = rows::movement_and(&["source_id", "code", "reference", "payout_id"]);
        for some in Vec::from_iter(self.seconds.iter().copied()).chunks(SLICE_ROWS) {
            let filter = rows::in_seconds(own.clone(), some.iter().copied());
            let select = rows::in_order(&rows::table(), filter).columns(&columns);
            for batch in destination.archive.select(select).await? {
                for row in 0..batch.len() {
                    let (movement, ending_balance) =
                        rows::movement(&batch, row).ok_or_else(rows::damaged)?;
                    let [source_id, code, reference, payout_id] =
                        rows::after_movement(&batch, row).map(owned_text);
                    // Stripe lists a payout's own row among those that it paid out.
                    if let Some(id) = payout_id.filter(|id| Some(id) != reference.as_ref()) {
                        self.add_to(&id, &movement)?;
                    }
                    let booked_at = bookings.take(&movement, ending_balance);
                    found.push(PayoutRow {
                        movement,
                        booked_at,
                        source_id,
                        code,
                        reference,
                    });
                }
            }
        }
        Ok(found)
    }

    /// A failed payout keeps its rows, though their `payout_id` names the one that paid them again.
    async fn add_rows_paid_again(&mut self, destination: &Destination) -> Result<(), Error> {
        let links = booking::links(destination, &booking::earlier_payouts(), Filter::all()).await?;
        for some in links.chunks(SLICE_ROWS) {
            let found = linked_rows(destination, some).await?;
            for (source_id, payout_id) in some {
                if let Some(row) = found.get(source_id)
                    && !row.is_own_row_of(payout_id)
                {
                    self.add_to(payout_id, &row.movement)?;
                }
            }
        }
        Ok(())
    }
}

/// Looks up which rows the provider named for each payout that does not add up. A named row that the
/// ledger lacks is a difference, unless it may be from a time that is not synced.
async fn look_for_missing_rows(
    destination: &Destination,
    statement: &Statement,
    payouts: &mut [Payout],
) -> Result<(), Error> {
    let is_unexplained = |it: &&mut Payout| {
        matches!(
            it.explanation,
            Explanation::Differs(_) | Explanation::NotLinked
        )
    };
    let unexplained = Vec::from_iter(payouts.iter_mut().filter(is_unexplained));
    if unexplained.is_empty() {
        return Ok(());
    }
    let ids = unexplained.iter().filter_map(|it| it.id.clone());
    let named = Filter::all().one_of_texts("payout_id", ids);
    let mut links = booking::links(destination, &booking::payout_members(), named.clone()).await?;
    links.extend(booking::links(destination, &booking::earlier_payouts(), named).await?);
    let (mut with_rows, mut with_missing_rows) = (BTreeSet::new(), BTreeSet::new());
    for some in links.chunks(SLICE_ROWS) {
        let found = linked_rows(destination, some).await?;
        for (source_id, payout_id) in some {
            match found.get(source_id) {
                Some(row) if row.is_own_row_of(payout_id) => continue,
                Some(_) => {}
                None => _ = with_missing_rows.insert(payout_id),
            }
            with_rows.insert(payout_id);
        }
    }
    for payout in unexplained {
        let Some(id) = payout.id.clone().filter(|id| with_rows.contains(id)) else {
            continue;
        };
        payout.compare_with(payout.sums)?;
        let past = Timestamp::MIN..payout.sent_at.unwrap_or(Timestamp::MAX);
        if with_missing_rows.contains(&id) && !statement.coverage.iter().any(|it| it.has(&past)) {
            payout.explanation = Explanation::RowsNotSynced;
        }
    }
    Ok(())
}

struct LinkedRow {
    movement: Movement,
    reference: Option<String>,
}

impl LinkedRow {
    fn is_own_row_of(&self, payout_id: &str) -> bool {
        self.reference.as_deref() == Some(payout_id)
    }
}

/// Those of the links' records that the ledger has, by their ids.
async fn linked_rows(
    destination: &Destination,
    links: &[(String, String)],
) -> Result<HashMap<String, LinkedRow>, Error> {
    let filter =
        booking::with_source_ids(destination, links.iter().map(|(source_id, _)| source_id));
    let columns = rows::movement_and(&["source_id", "reference"]);
    let select = Select::new(&rows::table(), filter).columns(&columns);
    let linked = |batch: &Batch, row| {
        let (movement, _) = rows::movement(batch, row)?;
        let [source_id, reference] = rows::after_movement(batch, row);
        let reference = owned_text(reference);
        let linked = LinkedRow {
            movement,
            reference,
        };
        Some((text(source_id)?.to_owned(), linked))
    };
    let mut found = HashMap::new();
    for batch in destination.archive.select(select).await? {
        found.extend((0..batch.len()).filter_map(|row| linked(&batch, row)));
    }
    Ok(found)
}
