//! Every confirmed figure against the simulator's own balance, whenever PayPal books a changed row.

use std::{cell::Cell, time::Duration};

use futures_util::TryStreamExt;
use jiff::{
    Timestamp,
    tz::{Offset, TimeZone},
};
use paysluice_flow::{Event, Source};
use paysluice_ledger::{Basis, By, Periods};
use paysluice_mirror::{LedgerSource, SyncOptions, statement};
use paysluice_schema::{Decimal, Value};
use paysluice_sim::{FilterClock, Movement, Reading, RowBalances, Scenario, Simulator};
use proptest::{prelude::*, sample::select};

use crate::support::{Scratch, for_any, paypal_client};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// 1 April and 1 May 2026. The simulator's clock is at 1 June.
const APRIL: i64 = 1_775_001_600;
const MAY: i64 = APRIL + 30 * DAY;

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn cents(amount: i64) -> Decimal {
    Decimal::from_minor_units(amount.into(), 2).unwrap()
}

/// At or near a midnight around the start of a month.
fn any_second() -> impl Strategy<Value = i64> {
    let offset = prop_oneof![-2..3_i64, -HOUR - 1..-HOUR + 2, 0..DAY, 0..DAY];
    (select(vec![APRIL, MAY]), -3..4_i64, offset)
        .prop_map(|(month, days, offset)| month + days * DAY + offset)
}

/// When it began, how much later it changed, its code and its amount.
fn any_row() -> impl Strategy<Value = (i64, i64, &'static str, i64)> {
    let delay = prop_oneof![3 => Just(0), 1 => 1..4_i64, 2 => HOUR..5 * DAY];
    let code = select(vec!["T0006", "T0006", "T0006", "T2101"]);
    let amount = prop_oneof![Just(1000), Just(-1000), 1..90_000_i64];
    (any_second(), delay, code, amount)
}

fn any_scenario() -> impl Strategy<Value = Scenario> {
    let quirks = (
        select(Reading::ALL.to_vec()),
        select(vec![FilterClock::Initiation, FilterClock::Update]),
        select(vec![RowBalances::InOrderBooked, RowBalances::Absent]),
        prop::option::of(0..24_u64),
        select(vec![0, 0, 0, 1800]),
    );
    quirks.prop_map(|(reading, booked_at, row_balances, cut_off, later_by)| {
        let mut scenario = Scenario::default();
        let paypal = &mut scenario.paypal;
        (paypal.reading, paypal.booked_at, paypal.row_balances) =
            (reading, booked_at, row_balances);
        paypal.available_cut_off = cut_off.map(Duration::from_hours);
        paypal.balances_later_by = Duration::from_secs(later_by);
        scenario
    })
}

fn any_periods() -> impl Strategy<Value = Periods> {
    let end = || prop::option::of(any_second());
    let parts = (select(By::ALL.to_vec()), select(vec![0, 0, 1, -8]));
    (parts, end(), end()).prop_map(|((by, hours), mut since, mut until)| {
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            (since, until) = (until, since);
        }
        Periods {
            by,
            zone: TimeZone::fixed(Offset::constant(hours)),
            since: since.map(time),
            until: until.map(time),
        }
    })
}

/// The id and the net of each row that `export ledger` has for the range.
pub(super) async fn exported(db: &Scratch, periods: &Periods) -> Vec<(String, Decimal)> {
    let source = LedgerSource::open(&db.address, periods.clone()).await;
    let (mut events, mut rows) = (source.unwrap().read(), Vec::new());
    while let Some(event) = events.try_next().await.unwrap() {
        let Event::Batch(batch) = event else { continue };
        for row in 0..batch.len() {
            let cell = |name| batch.columns()[batch.schema().position(name).unwrap()].get(row);
            let (Value::Text(id), Value::Decimal(net)) = (cell("source_id"), cell("net")) else {
                panic!("a row has no id or no net");
            };
            rows.push((id.to_owned(), net));
        }
    }
    rows
}

/// Gives how many lines were confirmed.
async fn check_statement(db: &Scratch, sim: &Simulator, periods: &Periods) -> usize {
    let statement = statement(&db.address, periods.clone()).await.unwrap();
    let covered = &statement.coverage[0].covered[0];
    let truth = |time: Timestamp| {
        let second = time.clamp(covered.start, covered.end).as_second() - 1;
        let balances = sim.paypal().balances(second);
        Some(cents(balances.get("USD").map_or(0, |it| it.available)))
    };
    let (mut confirmed, mut net) = (0, Decimal::ZERO);
    for book in &statement.books {
        net = book.total.sums.net;
        let lines = book.lines.iter().chain([&book.total]);
        for line in lines.filter(|line| line.basis == Basis::Confirmed) {
            let expected = (truth(line.times.start), truth(line.times.end));
            assert_eq!((line.opening, line.closing), expected, "{line:?}");
            confirmed += 1;
        }
    }
    let mut nets = exported(db, periods).await.into_iter().map(|(_, net)| net);
    assert_eq!(nets.try_fold(Decimal::ZERO, Decimal::checked_add), Ok(net));
    confirmed
}

/// Whatever the time, each row is in the export of one side of it.
async fn check_partition(db: &Scratch, cut: Timestamp) {
    let (mut before, mut after) = (Periods::default(), Periods::default());
    (before.until, after.since) = (Some(cut), Some(cut));
    let mut halves = [exported(db, &before).await, exported(db, &after).await].concat();
    let mut whole = exported(db, &Periods::default()).await;
    halves.sort();
    whole.sort();
    assert_eq!(halves, whole);
}

fn confirmed_figures_are_paypals_own(cases: u32, scratch: impl AsyncFn() -> Scratch) {
    let inputs = (
        any_scenario(),
        prop::collection::vec(any_row(), 1..30),
        select(vec![APRIL - 9 * DAY, APRIL - 9 * DAY, APRIL, APRIL + HOUR]),
        prop::collection::vec(any_periods(), 4),
    );
    let confirmed = Cell::new(0);
    for_any(cases, inputs, scratch, async |db, inputs| {
        let (scenario, rows, since, all_periods) = inputs;
        let (search, booked_at) = (scenario.paypal.reading.clock, scenario.paypal.booked_at);
        let (sim, mut is_whole) = (Simulator::new(scenario), true);
        for (number, (began, delay, code, mut amount)) in rows.into_iter().enumerate() {
            let may_be_unlisted =
                search == FilterClock::Initiation && booked_at == FilterClock::Update || delay < 3;
            // It moves the balance within the synced times, and may be listed before them.
            if may_be_unlisted && began < since && since <= began + delay {
                (amount, is_whole) = (10_000_000 << number, false);
            }
            let row = Movement::new(code, "USD", amount).at(began);
            sim.paypal().add(row.updated(began + delay));
        }
        let options = SyncOptions {
            since: Some(time(since)),
            ..Default::default()
        };
        db.sync(&paypal_client(&sim), &options).await;

        if is_whole {
            assert_eq!(super::differences(&db).await, []);
        }
        let by_day = Periods {
            by: By::Day,
            ..Periods::default()
        };
        for periods in all_periods.iter().chain([&by_day, &Periods::default()]) {
            confirmed.set(confirmed.get() + check_statement(&db, &sim, periods).await);
        }
        check_partition(&db, all_periods[0].since.unwrap_or(time(MAY))).await;
    });
    assert!(confirmed.get() > 4 * cases as usize, "{confirmed:?}");
}

#[test]
fn confirmed_figures_are_paypals_own_in_sqlite() {
    confirmed_figures_are_paypals_own(24, async || Scratch::sqlite());
}

#[test]
fn confirmed_figures_are_paypals_own_in_postgres() {
    confirmed_figures_are_paypals_own(2, Scratch::postgres);
}
