//! Compares the ledger's Stripe rows with the stored balance transactions.

use std::collections::{HashMap, HashSet};

use paysluice_ledger::{Entry, Parser};
use paysluice_schema::{Batch, Value};
use paysluice_store::{Select, TableDef};
use paysluice_stripe::Resource;

use super::tables::{self, present};
use crate::{
    Change, Destination, Error, Findings, Provider, VerifyOptions,
    books::{self, Booking, LEDGER},
    format_1,
    select::{Slices, all_cells, cells, texts},
};

/// Fails for a balance transaction that the ledger cannot take.
pub(super) fn entry(
    parser: &mut Parser,
    account: Option<&str>,
    content: &str,
) -> Result<Entry, Error> {
    let entry = Entry::from_stripe(parser, account, content)?;
    entry.movement.net()?;
    Ok(entry)
}

/// The entries for some ids and contents. Of those with one id, the last counts.
pub(super) fn entries<'a>(
    destination: &Destination,
    contents: impl DoubleEndedIterator<Item = (&'a str, &'a str)>,
) -> Result<Vec<Entry>, Error> {
    let (mut parser, mut seen) = (Parser::default(), HashSet::new());
    let named = |(id, content): (&str, &str)| {
        entry(&mut parser, destination.scope.id(), content).map_err(|error| {
            Error::failed(format!(
                "Stripe's balance transaction `{}`: {error}",
                id.escape_debug()
            ))
        })
    };
    contents
        .rev()
        .filter(|(id, _)| seen.insert(*id))
        .map(named)
        .collect()
}

/// `source` is the table of balance transactions.
pub(super) async fn verify(
    destination: &Destination,
    source: &TableDef,
    options: &VerifyOptions,
    findings: &mut Findings,
) -> Result<(), Error> {
    let (archive, ledger) = (&destination.archive, books::table());
    let slices = |table, filter, time, columns| Slices {
        table,
        filter,
        time,
        columns,
        since: options.since,
        until: options.until,
    };
    let mut sources = slices(source, present(), "created", ["id", "content"]);
    while let Some(batches) = sources.next(archive).await? {
        for rows in batches {
            let mut found = Findings::default();
            let mut mends = unbooked(destination, &rows, &mut found).await?;
            // A sync that runs meanwhile may have linked a payout between two of these reads.
            if !mends.is_empty() && !options.repair {
                found = Findings::default();
                mends = unbooked(destination, &rows, &mut found).await?;
            }
            findings.merge(found);
            if options.repair {
                destination.commit(mends).await?;
            }
        }
    }
    let mut booked = slices(
        &ledger,
        books::of_provider(Provider::Stripe),
        "occurred_at",
        ["source_id", "occurred_at"],
    );
    while let Some(rows) = booked.next(archive).await? {
        let mends = unfounded(destination, source, &rows, findings).await?;
        if options.repair {
            destination.commit(mends).await?;
        }
    }
    Ok(())
}

/// Counts the balance transactions that are not booked once and rightly. Gives what mends that.
async fn unbooked(
    destination: &Destination,
    sources: &Batch,
    findings: &mut Findings,
) -> Result<Vec<Change>, Error> {
    let contents = (0..sources.len()).filter_map(|row| match cells(sources, row) {
        [Value::Text(id), Value::Json(content)] => Some((id, content)),
        _ => None,
    });
    let entries = entries(destination, contents)?;
    let ids = || {
        entries
            .iter()
            .filter_map(|entry| entry.source_id.as_deref())
    };
    let expected = books::entry_rows(destination, &entries).await?;
    let stored = books::with_source_ids(destination, ids());
    let stored = Select::new(&books::table(), stored);
    let stored = format_1::select_ledger(&destination.archive, stored).await?;
    let mut copies: HashMap<&str, Vec<Vec<Value>>> = HashMap::new();
    for batch in &stored {
        for row in 0..batch.len() {
            if let [_, _, Value::Text(id)] = cells(batch, row) {
                copies.entry(id).or_default().push(batch.row(row).collect());
            }
        }
    }
    let mut is_sound = true;
    for (row, (entry, id)) in entries.iter().zip(ids()).enumerate() {
        let copies = copies.remove(id).unwrap_or_default();
        let is_there = copies.contains(&expected.row(row).collect());
        if !is_there || copies.len() > 1 {
            is_sound = false;
            let day = findings.on(LEDGER, entry.movement.occurred_at);
            day.missing += u64::from(copies.is_empty());
            day.changed += u64::from(!is_there && !copies.is_empty());
            day.extra += copies.len().saturating_sub(1) as u64;
        }
    }
    findings.count_compared(LEDGER, entries.len());
    Ok(Vec::from_iter(
        (!is_sound).then_some(Change::Booked(Booking::Current(entries))),
    ))
}

/// Counts the ledger's rows that no balance transaction stands behind. Gives what removes them.
async fn unfounded(
    destination: &Destination,
    source: &TableDef,
    booked: &[Batch],
    findings: &mut Findings,
) -> Result<Vec<Change>, Error> {
    let sources = Select::new(source, present().one_of_texts("id", texts(booked)));
    let sources = destination.archive.select(sources.columns(&["id"])).await?;
    let known: HashSet<_> = texts(&sources).collect();
    let mut mends = Vec::new();
    for [id, time] in all_cells(booked) {
        if let Value::Timestamp(time) = time
            && !matches!(id, Value::Text(id) if known.contains(id))
        {
            findings.on(LEDGER, time).extra += 1;
            mends.push(match id {
                Value::Text(id) => Change::Booked(Booking::Deleted(vec![id.to_owned()])),
                _ => Change::remove(
                    books::table(),
                    books::of_provider(Provider::Stripe).is("source_id", id),
                ),
            });
        }
    }
    Ok(mends)
}

/// Fills the ledger from the stored balance transactions alone, where it lacks their rows.
pub(super) async fn rebook(destination: &Destination) -> Result<(), Error> {
    let source = tables::table(Resource::BALANCE_TRANSACTIONS);
    let positions = destination.positions().await?;
    if books::unbooked(Provider::Stripe, &positions)?
        .ranges()
        .is_empty()
    {
        return Ok(());
    }
    let options = VerifyOptions {
        repair: true,
        ..VerifyOptions::default()
    };
    verify(destination, &source, &options, &mut Findings::default()).await?;
    let covered = positions.progress(source.name())?.covered;
    destination
        .commit(vec![books::save_unbooked(&covered, &Default::default())?])
        .await
}
