//! What the engine must know of Stripe's tables and positions.

use std::{ops::Range, time::Duration};

use jiff::{SignedDuration, Timestamp};
use paysluice_ledger::{Backlog, Evidence};
use paysluice_store::TableDef;
use paysluice_stripe::Resource;

use super::{
    details::StripeDetails,
    estimate, events,
    group::{AskedSince, ListGroup},
    list_position::ListPosition,
    payouts, queue, references,
    spans::time,
    tables,
};
use crate::{
    Change, Error, Provider, SyncOptions,
    books::details::DetailFinder,
    follower::Layout,
    positions::{Positions, TableProgress},
    records::Records,
};

pub(crate) struct StripeLayout;

impl Layout for StripeLayout {
    fn tables(&self) -> Vec<TableDef> {
        let lists = Resource::with_tables().map(tables::table);
        lists
            .chain([
                queue::table(),
                events::seen(),
                payouts::table(),
                references::table(),
            ])
            .collect()
    }

    fn records(&self) -> Vec<&'static dyn Records> {
        let all = Resource::ALL.iter().chain([&Resource::DISCOUNTS]);
        all.map(|it| it as &dyn Records).collect()
    }

    fn description_fields(&self) -> &'static [&'static str] {
        &["description"]
    }

    fn detail_finder(&self) -> &'static dyn DetailFinder {
        &StripeDetails
    }

    fn read_all_again(&self, positions: &Positions) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for mut group in ListGroup::held(positions)? {
            let history = group.history(group.position.last_listing);
            group.position.to_list.add_all(&history);
            group.position.outsiders_day = Some(0);
            changes.push(Change::save(&group.resource.table(), &group.position)?);
        }
        Ok(changes)
    }

    fn skipped_tables(&self, positions: &Positions) -> Result<Vec<String>, Error> {
        let groups = ListGroup::all(positions, &[], 0)?;
        let refused = groups.iter().filter(|group| group.refusal().is_some());
        let lists = refused.flat_map(ListGroup::resources);
        Ok(lists.map(Resource::table).collect())
    }

    fn ledger_source(&self) -> String {
        Resource::BALANCE_TRANSACTIONS.table()
    }

    fn rows_change_time(&self) -> bool {
        false
    }

    fn backlog(&self, positions: &Positions, evidence: &Evidence) -> Result<Backlog, Error> {
        let source = self.ledger_source();
        let progress = positions.progress(&source)?;
        let list = positions.or_default::<ListPosition>(&source)?;
        let asked = positions.get(&source)?.map(|AskedSince(second)| second);
        let unlisted = list.to_list.iter().next().map(|span| span.start);
        // A later sync that has not come to its end leaves the ledger no worse than one that is due.
        let end = list
            .to_list
            .iter()
            .last()
            .filter(|_| progress.last_success.is_none());
        Ok(Backlog {
            wanted_since: [asked, list.since, unlisted]
                .into_iter()
                .flatten()
                .min()
                .map(time),
            wanted_until: end.map(|span| time(span.end)),
            unsettled: unsettled(evidence, &progress),
        })
    }

    fn is_in_use(&self, positions: &Positions) -> Result<bool, Error> {
        Ok(!ListGroup::held(positions)?.is_empty())
    }

    fn start(&self, positions: &Positions) -> Result<Option<Timestamp>, Error> {
        let starts = ListGroup::held(positions)?.into_iter();
        Ok(starts
            .filter_map(|group| group.position.since)
            .min()
            .map(time))
    }

    fn keep_start(
        &self,
        positions: &Positions,
        options: &SyncOptions,
        since: Timestamp,
    ) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for group in ListGroup::all(positions, &options.resources, 0)? {
            if group.is_chosen {
                changes.extend(group.ask_since(since.as_second().max(0))?);
            }
        }
        Ok(changes)
    }

    fn reads_a_month(
        &self,
        positions: &Positions,
        options: &SyncOptions,
        every: Duration,
        connected_accounts: u64,
    ) -> Result<Option<u64>, Error> {
        estimate::reads_a_month(positions, options, every, connected_accounts).map(Some)
    }
}

/// The end of each covered range, as far as it was listed too soon for rows that come late. It was
/// listed by the first run that is known from then on.
fn unsettled(evidence: &Evidence, progress: &TableProgress) -> Vec<Range<Timestamp>> {
    let unsettled = |covered: &Range<Timestamp>| {
        let last_second = covered.end.checked_sub(SignedDuration::from_secs(1)).ok()?;
        let runs = evidence.readings.iter().map(|reading| reading.at);
        let runs = runs.chain(progress.last_success);
        let listed_at = runs.filter(|&time| time >= last_second).min();
        let lateness = Provider::Stripe.lateness();
        let start = listed_at
            .unwrap_or(last_second)
            .checked_sub(lateness)
            .ok()?;
        Some(start.max(covered.start)..covered.end).filter(|times| !times.is_empty())
    };
    evidence.covered.iter().filter_map(unsettled).collect()
}
