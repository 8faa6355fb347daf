//! The table of the providers' own balances, and the times in which the rows do not add up to them.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use jiff::{SignedDuration, Timestamp};
use paysluice_ledger::{Evidence, Reading};
use paysluice_schema::{Batch, Column, Currency, Decimal, Field, Schema, Type, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};
use serde::{Deserialize, Serialize};

use super::{
    BALANCES, LEDGER, known_times, read,
    rows::{self, of_provider},
};
use crate::{
    Change, Coverage, Destination, Error,
    accounts::Scope,
    positions::{Position, Positions},
    select::{all_cells, instant, owned_text},
};

/// One row for each reading and currency. A reading with no balances gets one row with no currency.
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
        Field::nullable("account", Type::Text),
    ];
    TableDef::new(BALANCES, Schema::new(fields))
        .added(&["total", "withheld", "account"])
        .scoped_by("account")
        .index(&["account"])
        .identified_by(&["provider", "as_of", "currency"])
}

/// What the ledger covers of an account, and the balances that are stored for it.
pub(crate) async fn evidence(
    destination: &Destination,
    positions: &Positions,
) -> Result<Evidence, Error> {
    let (archive, provider) = (&destination.archive, destination.scope.provider);
    let known = known_times(provider, positions)?;
    let mut covered = known.ranges().to_vec();
    if let Some(first) = covered.first_mut()
        && first.start <= Coverage::BEGINNING
    {
        first.start = Timestamp::MIN;
    }
    let mut readings = BTreeMap::new();
    if archive.has_table(BALANCES).await? {
        let stored = archive
            .select(Select::new(&table(), of_provider(provider)))
            .await?;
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
            // The stored time may be too late for how long this release lets a row lag.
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

/// The latest of the accounts' first readings from `since` on.
pub(super) async fn time_of_next_readings(
    archive: &Archive,
    since: Timestamp,
) -> Result<Option<Timestamp>, Error> {
    if !archive.has_table(BALANCES).await? {
        return Ok(None);
    }
    let later = Select::new(&table(), Filter::all().since("as_of", since));
    let later = later.columns(&["as_of", "provider", "account"]);
    // Newest first, so that each account's oldest is the one that stays in the map.
    let later = archive.select(later.descending("as_of")).await?;
    let first = |[at, provider, account]: [Value<'_>; 3]| {
        Some(([provider, account].map(owned_text), instant(at)?))
    };
    let firsts: HashMap<_, _> = all_cells(&later).filter_map(first).collect();
    Ok(firsts.into_values().max())
}

fn damaged() -> Error {
    Error::failed(format!(
        "a row of the table `{BALANCES}` is damaged; delete it and sync again"
    ))
}

/// Losing the balance is an error; never having been allowed to read it is only worth a warning.
pub(crate) fn refused_balance(evidence: &Evidence, refusal: Error) -> Result<(), Error> {
    if !evidence.readings.is_empty() {
        return Err(refusal);
    }
    tracing::warn!(
        "the ledger cannot be reconciled without {}'s balance: {refusal}",
        evidence.provider
    );
    Ok(())
}

/// Removes the account's balances of these times.
pub(crate) async fn forget_balances(
    destination: &Destination,
    times: Vec<Timestamp>,
) -> Result<(), Error> {
    if times.is_empty() {
        return Ok(());
    }
    let times = Column::Timestamp(times.into_iter().map(Some).collect());
    let own = of_provider(destination.scope.provider).one_of("as_of", times);
    destination.commit(vec![Change::remove(table(), own)]).await
}

/// The changes that store `new` readings beside those of `evidence`, and remove the ones of the
/// times `unwanted`. It makes their table if that is missing.
pub(crate) async fn note_balances(
    destination: &Destination,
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
    let audit = read::audit(destination, evidence, since).await?;
    for (reading, confirmed) in readings.iter_mut().zip(audit.confirmed) {
        reading.confirmed = confirmed;
    }
    readings.retain(|reading| times.contains(&reading.at));

    destination.create(&[table()]).await?;
    let unwanted = Column::Timestamp(unwanted.into_iter().map(Some).collect());
    let mut changes = vec![Change::Replaced {
        table: table(),
        filter: of_provider(provider).one_of("as_of", unwanted),
        rows: vec![batch(&destination.scope, &readings)?],
    }];
    if !audit.differing.is_empty() {
        changes.push(Change::save(BALANCES, &Differs(true))?);
    }
    Ok(changes)
}

fn batch(scope: &Scope, readings: &[Reading]) -> Result<Batch, Error> {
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
        Column::Text(vec![Some(scope.provider.name().to_owned()); rows.len()]),
        times(|reading| reading.at),
        Column::Text(currencies.collect()),
        amounts(|reading| &reading.amounts),
        times(|reading| reading.certain_before),
        Column::Bool(rows.iter().map(|(it, _)| Some(it.confirmed)).collect()),
        amounts(|reading| &reading.totals),
        amounts(|reading| &reading.withheld),
        Column::Text(vec![scope.id().map(str::to_owned); rows.len()]),
    ];
    Ok(Batch::new(table().schema().clone(), columns)?)
}

/// Whether the last comparison of the rows with the balances found a difference.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Differs(pub(crate) bool);

impl Position for Differs {
    const NAME: &'static str = "differs";
}

/// The times between two stored balances that the rows do not add up to. It reads no row unless
/// a sync saw a difference when it last stored or checked the balances.
pub(crate) async fn differing_stretches(destination: &Destination) -> Result<Coverage, Error> {
    let Differs(differs) = destination.positions().await?.or_default(BALANCES)?;
    if !differs || !destination.archive.has_table(LEDGER).await? {
        return Ok(Coverage::default());
    }
    find_differences(destination).await
}

/// As [`differing_stretches`], but always reads all of the account's rows.
pub(crate) async fn find_differences(destination: &Destination) -> Result<Coverage, Error> {
    let evidence = evidence(destination, &destination.positions().await?).await?;
    let differing = read::audit(destination, evidence, None).await?.differing;
    // A balance includes the rows of its own second.
    let with_end = |times: Range<Timestamp>| {
        let end = times.end.checked_add(SignedDuration::from_secs(1));
        times.start.max(Coverage::BEGINNING)..end.unwrap_or(times.end)
    };
    Ok(differing.into_iter().map(with_end).collect())
}
