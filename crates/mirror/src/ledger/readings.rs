//! The table of the providers' own balances.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paysluice_ledger::{Evidence, Provider, Reading};
use paysluice_schema::{Batch, Column, Currency, Decimal, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Select, TableDef};

use super::{
    differences, first_row, read,
    rows::{self, of},
};
use crate::{
    Coverage, Error,
    select::{all_cells, has_table},
};

const NAME: &str = "_balances";

/// One row for each reading and currency; one with no currency for a reading that has none.
pub(super) fn table() -> TableDef {
    let fields = [
        Field::required("provider", Type::Text),
        Field::required("as_of", Type::Timestamp),
        Field::nullable("currency", Type::Text),
        Field::nullable("amount", Type::Decimal),
        Field::required("certain_before", Type::Timestamp),
        Field::required("confirmed", Type::Bool),
        Field::nullable("total", Type::Decimal),
        Field::nullable("withheld", Type::Decimal),
    ];
    TableDef::new(NAME, Schema::new(fields))
        .added(&["total", "withheld"])
        .identified_by(&["provider", "as_of", "currency"])
}

/// What the archive covers of a provider, and the balances that it holds.
pub(super) async fn evidence(archive: &Archive, provider: Provider) -> Result<Evidence, Error> {
    let known = first_row::known_times(provider, &archive.state().await?)?;
    let mut covered = known.ranges().to_vec();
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
                total,
                withheld,
            ] = cells
            else {
                return Err(damaged());
            };
            let reading = readings
                .entry(at)
                .or_insert_with(|| Reading::new(provider, at..=at, []));
            // Format 1 allowed less time for Stripe's late rows.
            reading.certain_before = reading.certain_before.min(certain_before);
            reading.confirmed = confirmed == Value::Bool(true);
            if let Value::Text(currency) = currency {
                let currency = currency.parse().map_err(|_| damaged())?;
                let money = |cell| Some((currency, rows::amount(cell)?));
                reading.amounts.extend(money(amount));
                reading.totals.extend(money(total));
                reading.withheld.extend(money(withheld));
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

/// The changes that store `new` readings beside those of `evidence`, and remove the ones of the
/// times `unwanted`. It makes their table if that is missing.
pub(super) async fn changes(
    archive: &Archive,
    mut evidence: Evidence,
    new: Vec<Reading>,
    mut unwanted: Vec<Timestamp>,
) -> Result<Vec<Change>, Error> {
    let provider = evidence.provider;
    let times: Vec<_> = new.iter().map(|reading| reading.at).collect();
    unwanted.extend(&times);
    evidence
        .readings
        .retain(|reading| !unwanted.contains(&reading.at));
    evidence.readings.extend(new);
    evidence.readings.sort_by_key(|reading| reading.at);

    // Only the rows since the reading before are summed, so the cost follows what is new.
    let since = times.iter().min().and_then(|&it| evidence.narrow_to(it));
    let mut readings = evidence.readings.clone();
    let audit = read::audit(archive, evidence, since).await?;
    for (reading, confirmed) in readings.iter_mut().zip(audit.confirmed) {
        reading.confirmed = confirmed;
    }
    readings.retain(|reading| times.contains(&reading.at));

    archive.create(&[table()]).await?;
    let unwanted = Column::Timestamp(unwanted.into_iter().map(Some).collect());
    let mut changes = vec![Change::Replace {
        table: table(),
        filter: of(provider).one_of("as_of", unwanted),
        rows: vec![batch(provider, &readings)?],
    }];
    if !audit.differing.is_empty() {
        changes.push(differences::suspect(provider, true));
    }
    Ok(changes)
}

fn batch(provider: Provider, readings: &[Reading]) -> Result<Batch, Error> {
    let mut rows = Vec::new();
    for reading in readings {
        rows.extend(reading.amounts.keys().map(|&it| (reading, Some(it))));
        rows.extend(reading.amounts.is_empty().then_some((reading, None)));
    }
    let times = |time: fn(&Reading) -> Timestamp| {
        Column::Timestamp(rows.iter().map(|(it, _)| Some(time(it))).collect())
    };
    let amounts = |part: fn(&Reading) -> &BTreeMap<Currency, Decimal>| {
        let amount = |&(it, currency): &(_, Option<_>)| part(it).get(&currency?).copied();
        Column::Decimal(rows.iter().map(amount).collect())
    };
    let currencies = rows.iter().map(|(_, it)| it.map(|it| it.to_string()));
    let columns = [
        Column::Text(vec![Some(provider.name().to_owned()); rows.len()]),
        times(|reading| reading.at),
        Column::Text(currencies.collect()),
        amounts(|reading| &reading.amounts),
        times(|reading| reading.certain_before),
        Column::Bool(rows.iter().map(|(it, _)| Some(it.confirmed)).collect()),
        amounts(|reading| &reading.totals),
        amounts(|reading| &reading.withheld),
    ];
    Ok(Batch::new(table().schema().clone(), columns)?)
}
