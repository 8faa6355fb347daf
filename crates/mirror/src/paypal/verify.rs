//! Reads again the cells that the archive covers, and tells or mends how they differ.

use std::{collections::HashSet, ops::Range};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_paypal::{Cell, Client, Query};

use super::{
    TRANSACTIONS,
    compare::{Comparison, Unmatched},
    ending,
    position::Position,
    reader::{Examined, Reader},
    recognize,
};
use crate::{Coverage, Ending, Error, Findings, Standing, VerifyOptions, run::Run};

pub(crate) async fn verify(
    run: &Run,
    client: &Client,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    let report = client.report().await?;
    recognize(&run.archive.state().await?, client, &report)?;
    let mut reader = Reader::open(run, client, &report).await?;
    let served = reader.clock.served.clone();
    let wanted = (reader.position.covered.within(&served)).within(&options.range());
    let unseen_from = reader.position.unseen_from();
    let touched = touched_within(client, unseen_from.max(served.start)..served.end).await?;

    // A sync that runs meanwhile may add rows to a cell that is covered only in part.
    let covered_to = end_of(&reader.position.covered);
    let open_cell = covered_to.map(|end| Cell::of(end).start());
    let (mut findings, mut in_open_cell) = (Findings::default(), Findings::default());
    let judge = |examined: &Examined, position: &Position| {
        let rows = examined.traces.values().flatten();
        let rewritten = rows.filter(|row| row.changed >= Some(unseen_from));
        let rewritten: HashSet<_> = rewritten.filter_map(|row| row.id.as_deref()).collect();
        let is_dated_later = |row: &Unmatched| {
            (row.id.as_deref()).is_some_and(|id| touched.contains(id) || rewritten.contains(id))
        };
        let stored = examined.digests(|table| &table.stored_digests);
        let is_newer =
            |row: &Unmatched| is_dated_later(row) || position.is_as_synced(row.cell, &stored);
        for comparison in &examined.tables {
            let table = comparison.table.name();
            findings.count_compared(table, comparison.len());
            for (is_open, findings) in [(false, &mut findings), (true, &mut in_open_cell)] {
                let is_elsewhere = |row: &Unmatched| (Some(row.cell) == open_cell) != is_open;
                for (day, found) in comparison.count(|row| is_elsewhere(row) || is_newer(row)) {
                    let all = findings.on(table, day);
                    all.missing += found.missing;
                    all.extra += found.extra;
                    all.changed += found.changed;
                }
            }
        }
        // A late row is no difference, but the balances that a repair asks for again include it.
        let needs_mending = |table: &Comparison| table.count(is_dated_later).next().is_some();
        options.repair && examined.tables.iter().any(needs_mending)
    };
    let mut outcome = reader.read(&wanted, judge).await;
    let covered_now = Standing::of(TRANSACTIONS, &run.archive.state().await?)?.covered;
    if end_of(&covered_now) == covered_to {
        findings.merge(in_open_cell);
    }
    if options.repair && outcome.is_ok() {
        outcome = crate::ledger::note_paypal_balances(run, client, true).await;
    }
    findings.endings = ending(outcome.map_or_else(Ending::Failed, |()| Ending::Complete));
    Ok(findings)
}

fn end_of(covered: &Coverage) -> Option<Timestamp> {
    covered.span().map(|span| span.end)
}

/// The ids of the rows that the rows of these times replace or refer to.
async fn touched_within(
    client: &Client,
    times: Range<Timestamp>,
) -> Result<HashSet<String>, Error> {
    let mut ids = HashSet::new();
    if !times.is_empty() {
        let mut rows = client.transactions(Query::split(times.start, Some(times.end))?);
        while let Some(row) = rows.try_next().await? {
            ids.extend(row.id.into_iter().chain(row.reference_id));
        }
    }
    Ok(ids)
}
