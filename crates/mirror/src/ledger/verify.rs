//! Compares the ledger's Stripe rows with the stored balance transactions.

use std::collections::{HashMap, HashSet};

use paysluice_schema::{Batch, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};

use super::{
    rows,
    stripe::{self, ids, of_stripe},
    upgrade,
};
use crate::{
    Error, Findings, VerifyOptions,
    run::Run,
    select::{Slices, all_cells, cells, texts},
};

/// `source` is the table of balance transactions.
pub(crate) async fn verify_stripe(
    run: &Run,
    source: &TableDef,
    options: &VerifyOptions,
    findings: &mut Findings,
) -> Result<(), Error> {
    let (archive, ledger) = (&run.archive, rows::table());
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
            let mut mends = unbooked(archive, &rows, &mut found).await?;
            // A sync that runs meanwhile may have linked a payout between two of these reads.
            if !mends.is_empty() && !options.repair {
                found = Findings::default();
                mends = unbooked(archive, &rows, &mut found).await?;
            }
            findings.merge(found);
            if options.repair {
                run.commit(mends).await?;
            }
        }
    }
    let mut booked = slices(
        &ledger,
        of_stripe(),
        "occurred_at",
        ["source_id", "occurred_at"],
    );
    while let Some(rows) = booked.next(archive).await? {
        let mends = unfounded(archive, source, &rows, findings).await?;
        if options.repair {
            run.commit(mends).await?;
        }
    }
    Ok(())
}

fn present() -> Filter {
    Filter::all().is("deleted", Value::Bool(false))
}

/// Counts the balance transactions that are not booked once and rightly. Gives what mends that.
async fn unbooked(
    archive: &Archive,
    sources: &Batch,
    findings: &mut Findings,
) -> Result<Vec<Change>, Error> {
    let entries = stripe::entries(archive, sources).await?;
    let expected = stripe::batch(archive, &entries).await?;
    let stored = upgrade::select(archive, stripe::with_ids(ids(&entries))).await?;
    let mut copies: HashMap<&str, Vec<Vec<Value>>> = HashMap::new();
    for batch in &stored {
        for row in 0..batch.len() {
            if let [_, _, Value::Text(id)] = cells(batch, row) {
                copies.entry(id).or_default().push(batch.row(row).collect());
            }
        }
    }
    let mut is_sound = true;
    for (row, (entry, id)) in entries.iter().zip(ids(&entries)).enumerate() {
        let copies = copies.remove(id).unwrap_or_default();
        let is_there = copies.contains(&expected.row(row).collect());
        if !is_there || copies.len() > 1 {
            is_sound = false;
            let day = findings.on(rows::NAME, entry.movement.occurred_at);
            day.missing += u64::from(copies.is_empty());
            day.changed += u64::from(!is_there && !copies.is_empty());
            day.extra += copies.len().saturating_sub(1) as u64;
        }
    }
    findings.count_compared(rows::NAME, entries.len());
    Ok(Vec::from_iter(
        (!is_sound).then(|| stripe::replace(ids(&entries), vec![expected])),
    ))
}

/// Counts the ledger's rows that no balance transaction stands behind. Gives what removes them.
async fn unfounded(
    archive: &Archive,
    source: &TableDef,
    booked: &[Batch],
    findings: &mut Findings,
) -> Result<Vec<Change>, Error> {
    let sources = Select::new(source, present().one_of_texts("id", texts(booked)));
    let sources = archive.select(sources.columns(&["id"])).await?;
    let known: HashSet<_> = texts(&sources).collect();
    let mut mends = Vec::new();
    for [id, time] in all_cells(booked) {
        if let Value::Timestamp(time) = time
            && !matches!(id, Value::Text(id) if known.contains(id))
        {
            findings.on(rows::NAME, time).extra += 1;
            let filter = of_stripe().is("source_id", id);
            mends.push(Change::Replace {
                table: rows::table(),
                filter,
                rows: Vec::new(),
            });
        }
    }
    Ok(mends)
}
