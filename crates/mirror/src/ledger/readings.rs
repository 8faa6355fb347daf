//! The table of the providers' own balances.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paysluice_ledger::{Evidence, Periods, Provider, Reading, Tally};
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};

use super::{booked, read};
use crate::{
    Coverage, Error,
    run::Run,
    select::{all_cells, has_table},
};

const NAME: &str = "_balances";

/// One row for each reading and currency; one with no currency for a reading that has none.
fn table() -> TableDef {
    let fields = [
        Field::required("provider", Type::Text),
        Field::required("as_of", Type::Timestamp),
        Field::nullable("currency", Type::Text),
        Field::nullable("amount", Type::Decimal),
        Field::required("certain_before", Type::Timestamp),
        Field::required("confirmed", Type::Bool),
    ];
    TableDef::new(NAME, Schema::new(fields))
}

fn of(provider: Provider) -> Filter {
    Filter::all().is("provider", Value::Text(provider.name()))
}

/// What the archive covers of a provider, and the balances that it holds.
pub(super) async fn evidence(archive: &Archive, provider: Provider) -> Result<Evidence, Error> {
    let mut covered = booked(provider, &archive.state().await?)?.ranges().to_vec();
    if let Some(first) = covered
        .first_mut()
        .filter(|first| first.start <= Coverage::BEGINNING)
    {
        first.start = Timestamp::MIN;
    }
    let mut readings = BTreeMap::new();
    if has_table(archive, NAME).await? {
        let stored = archive.select(Select::new(&table(), of(provider))).await?;
        for cells in all_cells(&stored) {
            let [
                _,
                Value::Timestamp(at),
                currency,
                amount,
                Value::Timestamp(certain_before),
                confirmed,
            ] = cells
            else {
                return Err(damaged());
            };
            let confirmed = confirmed == Value::Bool(true);
            let reading = readings.entry(at).or_insert(Reading {
                at,
                certain_before,
                amounts: BTreeMap::new(),
                confirmed,
            });
            if let (Value::Text(currency), Value::Decimal(amount)) = (currency, amount) {
                reading
                    .amounts
                    .insert(currency.parse().map_err(|_| damaged())?, amount);
            }
        }
    }
    Ok(Evidence {
        provider,
        covered,
        readings: readings.into_values().collect(),
    })
}

fn damaged() -> Error {
    Error::failed(format!(
        "a row of the table `{NAME}` is damaged; delete it and sync again"
    ))
}

/// The change that removes all of a provider's balances.
pub(crate) async fn forget_balances(
    archive: &Archive,
    provider: Provider,
) -> Result<Option<Change>, Error> {
    let change = Change::Replace {
        table: table(),
        filter: of(provider),
        rows: Vec::new(),
    };
    Ok(has_table(archive, NAME).await?.then_some(change))
}

/// Stores `new` readings beside those of `evidence`, and removes the ones of the times `unwanted`.
pub(super) async fn store(
    run: &Run,
    mut evidence: Evidence,
    new: Vec<Reading>,
    mut unwanted: Vec<Timestamp>,
) -> Result<(), Error> {
    let (provider, archive) = (evidence.provider, &run.archive);
    let times: Vec<_> = new.iter().map(|reading| reading.at).collect();
    let Some(&earliest) = times.iter().min() else {
        return Ok(());
    };
    unwanted.extend(&times);
    evidence
        .readings
        .retain(|reading| !unwanted.contains(&reading.at));
    evidence.readings.extend(new);
    evidence.readings.sort_by_key(|reading| reading.at);

    // Only the rows since the reading before are summed, so the cost follows what is new.
    let mut rows = of(provider);
    if let Some(base) = evidence
        .readings
        .iter()
        .rposition(|reading| reading.at < earliest)
    {
        evidence.readings.drain(..base);
        let since = evidence.readings[0].certain_before;
        evidence.covered.retain(|covered| since < covered.end);
        evidence
            .covered
            .iter_mut()
            .for_each(|covered| covered.start = covered.start.max(since));
        rows = rows.since("occurred_at", since);
    }
    let mut readings = evidence.readings.clone();
    let tally = read::add_rows(
        archive,
        rows,
        Tally::new(Periods::default(), vec![evidence]),
    )
    .await?;
    for (reading, confirmed) in readings.iter_mut().zip(tally.confirmations(provider)?) {
        reading.confirmed = confirmed;
    }
    readings.retain(|reading| times.contains(&reading.at));

    archive.create(&[table()]).await?;
    let filter = of(provider).one_of(
        "as_of",
        Column::Timestamp(unwanted.into_iter().map(Some).collect()),
    );
    run.commit(vec![Change::Replace {
        table: table(),
        filter,
        rows: vec![batch(provider, &readings)?],
    }])
    .await
}

fn batch(provider: Provider, readings: &[Reading]) -> Result<Batch, Error> {
    let mut rows = Vec::new();
    for reading in readings {
        rows.extend(reading.amounts.iter().map(|money| (reading, Some(money))));
        rows.extend(reading.amounts.is_empty().then_some((reading, None)));
    }
    let columns = [
        Column::Text(vec![Some(provider.name().to_owned()); rows.len()]),
        Column::Timestamp(rows.iter().map(|(reading, _)| Some(reading.at)).collect()),
        Column::Text(
            rows.iter()
                .map(|(_, money)| money.map(|(currency, _)| currency.to_string()))
                .collect(),
        ),
        Column::Decimal(
            rows.iter()
                .map(|(_, money)| money.map(|(_, &amount)| amount))
                .collect(),
        ),
        Column::Timestamp(
            rows.iter()
                .map(|(reading, _)| Some(reading.certain_before))
                .collect(),
        ),
        Column::Bool(
            rows.iter()
                .map(|(reading, _)| Some(reading.confirmed))
                .collect(),
        ),
    ];
    Ok(Batch::new(table().schema().clone(), columns)?)
}
