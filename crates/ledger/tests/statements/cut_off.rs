//! PayPal's balances under each meaning that its documents allow for the daily cut-off.

use paysluice_ledger::{Basis, By, Category, Movement, Outcome, Provider, Reading, Timestamp};
use paysluice_schema::Decimal;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{Ledger, amount, at};

const DAY: i64 = 86_400;
const CUT_OFF: i64 = 17 * 3600;

/// Which parts of a balance stop at the cut-off.
#[derive(Clone, Copy, Debug)]
enum Stops {
    Nothing,
    Available,
    /// What is withheld is the rest of the total.
    AvailableAndTheRestIsWithheld,
    AvailableAndWithheld,
    Everything,
}

const TOTAL_IS_CURRENT: [Stops; 4] = [
    Stops::Nothing,
    Stops::Available,
    Stops::AvailableAndTheRestIsWithheld,
    Stops::AvailableAndWithheld,
];

fn sum<'a>(rows: impl IntoIterator<Item = &'a Movement>) -> Decimal {
    let mut amounts = rows.into_iter().map(|row| row.gross);
    amounts
        .try_fold(Decimal::ZERO, Decimal::checked_add)
        .unwrap()
}

/// The ledger of January to March of an account that has these rows, some of them earlier.
fn account(rows: &[Movement], stops: Stops) -> Ledger {
    let mut ledger = Ledger::new(Provider::PayPal, at("01-01")..at("04-01"));
    let balances = |second: i64| {
        let made = || {
            rows.iter()
                .filter(|row| row.occurred_at.as_second() <= second)
        };
        let total = sum(made().filter(|row| row.category != Category::Hold));
        (sum(made()), total)
    };
    let euro = "EUR".parse().unwrap();
    for time in ["01-01", "01-02T01:00:00", "02-01", "03-01", "03-30"].map(at) {
        let second = time.as_second();
        let now = balances(second);
        let then = balances(second - (second - CUT_OFF).rem_euclid(DAY));
        let rest = |(available, total): (Decimal, Decimal)| total.checked_sub(available).unwrap();
        let (available, total, withheld) = match stops {
            Stops::Nothing => (now.0, now.1, rest(now)),
            Stops::Available => (then.0, now.1, rest(now)),
            Stops::AvailableAndTheRestIsWithheld => (then.0, now.1, rest((then.0, now.1))),
            Stops::AvailableAndWithheld => (then.0, now.1, rest(then)),
            Stops::Everything => (then.0, then.1, rest(then)),
        };
        let mut reading = Reading::new(Provider::PayPal, time..=time, [(euro, available)]);
        reading.totals.insert(euro, total);
        reading.withheld.insert(euro, withheld);
        ledger.evidence.readings.push(reading);
    }
    ledger.evidence.covered[0].end = at("03-30T00:00:01");
    ledger.evidence.readings[4].confirmed = true;
    let covered = rows.iter().filter(|row| row.occurred_at >= at("01-01"));
    ledger.rows = covered.copied().collect();
    ledger
}

/// A row that is missing after the last cut-off can look like money that PayPal withholds.
fn can_tell(stops: Stops, row: &Movement) -> bool {
    !matches!(stops, Stops::AvailableAndTheRestIsWithheld)
        || row.occurred_at <= at("03-29T17:00:00")
}

fn row(second: i64, gross: Decimal, category: Category) -> Movement {
    let mut ledger = Ledger::new(Provider::PayPal, at("01-01")..at("04-01")).sale("01-01", "0");
    Movement {
        occurred_at: Timestamp::from_second(second).unwrap(),
        gross,
        category,
        ..ledger.rows.remove(0)
    }
}

/// A sale of 10 every five hours, so that a cut-off can stand for any one of them.
fn steady_sales() -> Vec<Movement> {
    let seconds = at("01-01").as_second() - DAY + 60..at("03-30").as_second();
    let sale = |second| row(second, amount("10"), Category::Sale);
    seconds.step_by(5 * 3600).map(sale).collect()
}

#[test]
fn a_cut_off_is_no_difference_and_hides_no_missing_or_doubled_sale_of_the_usual_amount() {
    for stops in TOTAL_IS_CURRENT {
        let whole = account(&steady_sales(), stops);
        assert_eq!(whole.outcome().name(), "reconciled", "{stops:?}");
        for index in [0, 50, 200, whole.rows.len() - 1] {
            if !can_tell(stops, &whole.rows[index]) {
                continue;
            }
            let (mut missing, mut doubled) = (whole.clone(), whole.clone());
            doubled.rows.push(missing.rows.remove(index));
            for (ledger, expected) in [(missing, "10"), (doubled, "-10")] {
                let outcome = ledger.outcome();
                let is_found =
                    matches!(outcome, Outcome::Differs { by, .. } if by == amount(expected));
                assert!(is_found, "{stops:?} {index} {outcome:?}");
            }
        }
    }
}

#[test]
fn a_total_that_stops_too_is_no_difference_and_another_amount_is_still_found() {
    let mut rows = steady_sales();
    for (number, row) in (1000..).zip(&mut rows) {
        row.gross = Decimal::from_minor_units(number, 2).unwrap();
    }
    let mut ledger = account(&rows, Stops::Everything);
    assert_eq!(ledger.outcome().name(), "reconciled");
    let missing = ledger.rows.remove(200);
    let expected = Outcome::Differs {
        by: missing.gross,
        since: Some(at("02-01")),
        until: at("03-01"),
    };
    assert_eq!(ledger.outcome(), expected);
}

/// Rows with amounts that no others add up to, most of them in the day before a balance.
fn any_rows() -> impl Strategy<Value = Vec<Movement>> {
    let day = prop::sample::select(vec!["01-01", "01-02", "01-15", "02-01", "03-01", "03-30"]);
    let category = prop::sample::select(vec![Category::Sale, Category::Sale, Category::Hold]);
    let rows = prop::collection::vec((day, 1..DAY, category, any::<bool>()), 1..25);
    rows.prop_map(|rows| {
        let rows = (0..).zip(rows);
        rows.map(|(power, (day, before, category, is_debit))| {
            let cents = 3_i128.pow(power) * if is_debit { -1 } else { 1 };
            let gross = Decimal::from_minor_units(cents, 2).unwrap();
            row(at(day).as_second() - before, gross, category)
        })
        .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn under_any_cut_off_confirmed_figures_are_true_and_a_lost_row_is_found(
        rows in any_rows(),
        stops in prop::sample::select(TOTAL_IS_CURRENT.to_vec()),
        victim: prop::sample::Index,
    ) {
        let mut ledger = account(&rows, stops);
        ledger.periods.by = By::Day;
        let book = ledger.book();
        prop_assert_eq!(book.check.outcome.name(), "reconciled");
        let before = |time| sum(rows.iter().filter(|row| row.occurred_at < time));
        for line in book.lines.iter().filter(|line| line.basis == Basis::Confirmed) {
            prop_assert_eq!(line.opening, Some(before(line.times.start)));
            prop_assert_eq!(line.closing, Some(before(line.times.end)));
        }

        // A hold near a balance may lie on either side of a cut-off, and no total has it.
        let is_telling = |row: &Movement| {
            let is_far = (at("01-10")..at("01-20")).contains(&row.occurred_at);
            can_tell(stops, row) && (row.category != Category::Hold || is_far)
        };
        let telling: Vec<_> = ledger.rows.iter().copied().filter(is_telling).collect();
        if !telling.is_empty() {
            let lost = victim.get(&telling);
            ledger.rows.retain(|row| row != lost);
            prop_assert_eq!(ledger.outcome().name(), "differs");
        }
    }
}
