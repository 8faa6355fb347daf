//! Sums and reconciliation, on ledgers small enough to check by eye.

#![cfg(test)]

mod cut_off;
mod periods;

use std::ops::Range;

use jiff::tz::TimeZone;
use paysluice_ledger::{
    BalanceType, Basis, Book, BookStatement, By, Category, Evidence, Movement, Obstacle, Outcome,
    Periods, Provider, Reading, Statement, Tally, Timestamp,
};
use paysluice_schema::Decimal;

/// `MM-DD`, with `THH:MM:SS` or not, in 2026.
fn at(time: &str) -> Timestamp {
    let midnight = if time.contains('T') { "" } else { "T00:00:00" };
    format!("2026-{time}{midnight}Z").parse().unwrap()
}

fn amount(text: &str) -> Decimal {
    text.parse().unwrap()
}

/// One provider's ledger in euros.
#[derive(Clone)]
struct Ledger {
    evidence: Evidence,
    rows: Vec<Movement>,
    periods: Periods,
}

impl Ledger {
    fn new(provider: Provider, covered: Range<Timestamp>) -> Self {
        let evidence = Evidence {
            provider,
            covered: vec![covered],
            readings: Vec::new(),
        };
        Self {
            evidence,
            rows: Vec::new(),
            periods: Periods::default(),
        }
    }

    fn stripe_until(end: &str) -> Self {
        Self::new(Provider::Stripe, Timestamp::MIN..at(end))
    }

    fn sale(mut self, time: &str, gross: &str) -> Self {
        let (provider, currency) = (self.evidence.provider, "EUR".parse().unwrap());
        self.rows.push(Movement {
            book: Book {
                provider,
                balance: BalanceType::Payments,
                currency,
            },
            occurred_at: at(time),
            changed_at: None,
            category: Category::Sale,
            gross: amount(gross),
            fee: Decimal::ZERO,
        });
        self
    }

    fn last_row(mut self, change: impl FnOnce(&mut Movement)) -> Self {
        change(self.rows.last_mut().unwrap());
        self
    }

    fn reading(mut self, time: &str, balance: &str) -> Self {
        let amounts = [("EUR".parse().unwrap(), amount(balance))];
        let reading = Reading::new(self.evidence.provider, at(time)..=at(time), amounts);
        self.evidence.readings.push(reading);
        self
    }

    fn asking(mut self, since: &str, until: &str) -> Self {
        (self.periods.since, self.periods.until) = (Some(at(since)), Some(at(until)));
        self
    }

    fn statement(&self) -> Statement {
        let mut tally = Tally::new(self.periods.clone(), vec![self.evidence.clone()]);
        self.rows.iter().for_each(|row| tally.add(row).unwrap());
        tally.finish().unwrap()
    }

    fn book(&self) -> BookStatement {
        self.statement().books.remove(0)
    }

    fn outcome(&self) -> Outcome {
        self.book().check.outcome
    }
}

#[test]
fn balances_run_from_month_to_month_and_the_unfinished_one_is_partial() {
    let ledger = Ledger::stripe_until("02-20")
        .sale("02-03", "50")
        .sale("01-05", "100")
        .last_row(|row| row.fee = amount("-3.2"))
        .reading("02-20", "146.8");
    let book = ledger.book();
    let lines: Vec<_> = book
        .lines
        .iter()
        .chain([&book.total])
        .map(|line| {
            format!(
                "{} {:?} {:?} {}",
                line.label, line.opening, line.closing, line.partial
            )
        })
        .collect();
    assert_eq!(
        lines,
        [
            "2026-01 Some(0) Some(96.8) false",
            "2026-02 Some(96.8) Some(146.8) true",
            "total Some(0) Some(146.8) true"
        ]
    );
    assert_eq!(book.total.sums.fee_basis_points(), Some(213));
    assert_eq!(
        book.check.outcome,
        Outcome::Reconciled {
            since: None,
            until: at("02-20")
        }
    );
    assert_eq!(book.lines[1].basis, Basis::Confirmed);
}

#[test]
fn periods_start_at_midnight_in_the_zone() {
    let mut ledger = Ledger::stripe_until("06-01")
        .sale("03-28T23:00:00", "1")
        .sale("03-29T22:00:00", "2");
    ledger.periods.zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    ledger.periods.by = By::Day;
    let labels: Vec<_> = ledger
        .book()
        .lines
        .into_iter()
        .map(|line| line.label)
        .collect();
    assert_eq!(labels, ["2026-03-29", "2026-03-30"]);
}

#[test]
fn a_difference_is_placed_between_two_readings_and_leaves_other_months_alone() {
    let ledger = Ledger::new(Provider::PayPal, at("01-01")..at("04-01"))
        .reading("01-01", "500")
        .sale("01-10", "10")
        .reading("02-01", "510.01")
        .sale("02-10", "10")
        .reading("03-01", "520.01");
    let expected = Outcome::Differs {
        by: amount("0.01"),
        since: Some(at("01-01")),
        until: at("02-01"),
    };
    assert_eq!(ledger.outcome(), expected);
    assert!(
        ledger
            .book()
            .lines
            .iter()
            .all(|line| line.basis == Basis::Derived)
    );

    let february = ledger.asking("02-01", "03-01").book();
    assert_eq!(february.check.outcome.name(), "reconciled");
    assert_eq!(february.total.opening, Some(amount("510.01")));
}

#[test]
fn an_opening_balance_derived_from_the_only_reading_is_no_proof() {
    let ledger = Ledger::new(Provider::Stripe, at("01-01")..at("03-01")).sale("01-10", "10");
    assert_eq!(ledger.outcome(), Outcome::Unchecked(Obstacle::NoReading));
    assert_eq!(ledger.book().total.opening, None);

    let ledger = ledger.reading("02-01", "110");
    assert_eq!(ledger.outcome(), Outcome::Unchecked(Obstacle::OneReading));
    assert_eq!(ledger.book().total.opening, Some(amount("100")));

    let ledger = ledger.sale("02-10", "5").reading("03-01", "115");
    assert_eq!(
        ledger.outcome(),
        Outcome::Reconciled {
            since: Some(at("02-01")),
            until: at("03-01")
        }
    );
    let bases: Vec<_> = ledger.book().lines.iter().map(|line| line.basis).collect();
    assert_eq!(bases, [Basis::Derived, Basis::Confirmed]);
    let january = ledger.asking("01-01", "02-01");
    assert_eq!(
        january.outcome(),
        Outcome::Unchecked(Obstacle::OutsideReadings)
    );
}

#[test]
fn rows_from_the_moment_of_a_reading_may_be_in_it_or_not() {
    let ledger = Ledger::stripe_until("03-01")
        .sale("01-31T23:59:58", "1")
        .sale("02-01", "2");
    for (balance, expected) in [
        ("0", "reconciled"),
        ("2", "reconciled"),
        ("3", "reconciled"),
        ("2.5", "differs"),
    ] {
        assert_eq!(
            ledger.clone().reading("02-01", balance).outcome().name(),
            expected,
            "{balance}"
        );
    }
}

#[test]
fn a_crowded_moment_raises_no_false_alarm_and_hides_no_large_difference() {
    let sale = |ledger: Ledger, second| {
        ledger.sale(&format!("01-31T23:59:{second}"), &format!("{second}"))
    };
    let ledger = (10..40).fold(Ledger::stripe_until("03-01"), sale);
    let outcome = |balance| ledger.clone().reading("02-01", balance).outcome();
    assert_eq!(outcome("735").name(), "reconciled");
    assert_eq!(outcome("33"), Outcome::Unchecked(Obstacle::Busy));
    assert_eq!(outcome("22"), Outcome::Unchecked(Obstacle::Busy));
    assert_eq!(outcome("736").name(), "differs");
}

#[test]
fn a_fresh_reading_waits_for_late_rows_unless_it_was_once_confirmed() {
    let fresh = |end| {
        Ledger::stripe_until(end)
            .sale("01-10", "10")
            .reading("02-01", "17")
    };
    assert_eq!(
        fresh("02-01T00:59:59").outcome(),
        Outcome::Unchecked(Obstacle::Unsettled(amount("7")))
    );
    assert_eq!(fresh("02-01T01:00:00").outcome().name(), "differs");

    let mut confirmed = fresh("02-01");
    confirmed.evidence.readings[0].confirmed = true;
    assert_eq!(confirmed.outcome().name(), "differs");
}

#[test]
fn a_payment_that_cleared_later_may_have_moved_the_balance_at_either_time() {
    for at_month_end in ["0", "10"] {
        let ledger = Ledger::new(Provider::PayPal, at("01-01")..at("04-01"))
            .reading("01-01", "0")
            .sale("01-30", "10")
            .last_row(|row| row.changed_at = Some(at("02-03")))
            .reading("02-01", at_month_end)
            .reading("03-01", "10");
        assert_eq!(
            ledger.outcome(),
            Outcome::Reconciled {
                since: Some(at("01-01")),
                until: at("03-01")
            }
        );
    }
}

#[test]
fn nothing_is_compared_across_a_gap_and_a_range_that_spans_it_falls_short() {
    let mut ledger = Ledger::new(Provider::PayPal, at("01-01")..at("02-01"))
        .reading("01-01", "0")
        .reading("01-31", "0")
        .reading("03-01", "900")
        .sale("03-10", "1")
        .reading("03-31", "901");
    ledger.evidence.covered.push(at("03-01")..at("05-01"));
    assert_eq!(
        ledger.outcome(),
        Outcome::Reconciled {
            since: Some(at("03-01")),
            until: at("03-31")
        }
    );
    let falls_short =
        |since, until| ledger.clone().asking(since, until).statement().coverage[0].falls_short;
    assert!(falls_short("01-01", "04-01") && falls_short("04-01", "06-01"));
    assert!(!falls_short("03-01", "04-01"));
}

#[test]
fn a_balance_with_no_rows_behind_it_differs() {
    assert_eq!(
        Ledger::stripe_until("03-01")
            .reading("02-01", "5")
            .outcome()
            .name(),
        "differs"
    );
}

#[test]
fn a_side_balance_is_a_book_of_its_own() {
    let ledger = Ledger::stripe_until("03-01")
        .sale("01-10", "10")
        .sale("01-11", "7")
        .last_row(|row| row.book.balance = BalanceType::Issuing)
        .reading("02-01", "10");
    let outcomes: Vec<_> = ledger
        .statement()
        .books
        .iter()
        .map(|book| book.check.outcome.name())
        .collect();
    assert_eq!(outcomes, ["reconciled", "unchecked"]);
}

#[test]
fn a_doubled_row_does_not_pass_for_a_sale_that_the_balance_lacks_as_yet() {
    let doubled = Ledger::stripe_until("04-01")
        .sale("01-10", "20")
        .sale("01-10", "20")
        .sale("01-31T23:55:00", "20")
        .reading("02-01", "40");
    assert_eq!(doubled.outcome(), Outcome::Unchecked(Obstacle::Busy));
    let expected = Outcome::Differs {
        by: amount("-20"),
        since: None,
        until: at("03-01"),
    };
    assert_eq!(doubled.reading("03-01", "40").outcome(), expected);
}

#[test]
fn a_first_balance_that_lags_behind_the_rows_proves_nothing_and_spoils_nothing() {
    let ledger = Ledger::new(Provider::Stripe, at("01-01")..at("05-01"))
        .sale("01-31T23:55:00", "20")
        .reading("02-01", "100")
        .reading("03-01", "120");
    assert_eq!(ledger.outcome(), Outcome::Unchecked(Obstacle::Busy));
    let expected = Outcome::Reconciled {
        since: Some(at("03-01")),
        until: at("04-01"),
    };
    assert_eq!(ledger.reading("04-01", "120").outcome(), expected);
}

#[test]
fn a_row_that_the_first_balance_lacks_does_not_move_the_months_before_it() {
    // With more than ten rows in the hour before a balance, not every combination is tried.
    for rows_in_doubt in [1, 12] {
        let mut ledger =
            Ledger::new(Provider::Stripe, at("02-01")..at("03-09")).sale("02-10", "100");
        let mut balance = 500 + 100;
        for day in ["03-02", "03-03", "03-04"] {
            for minute in 0..rows_in_doubt {
                let gross = 1000 * (minute + 1) + balance % 997;
                ledger = ledger.sale(
                    &format!("{day}T11:{}:00", 10 + 2 * minute),
                    &gross.to_string(),
                );
                balance += gross;
            }
            ledger = ledger.reading(&format!("{day}T12:00:00"), &balance.to_string());
            if day == "03-02" {
                ledger = ledger.sale("03-02T11:09:00", "48");
                balance += 48;
            } else {
                let february = &ledger.book().lines[0];
                assert_eq!(
                    [february.opening, february.closing],
                    ["500", "600"].map(|it| Some(amount(it)))
                );
            }
        }
    }
}
