//! Which period has a row that PayPal changed later, and which periods are whole.

use paysluice_ledger::{Backlog, Basis, By, Line, Provider, Tally};

use crate::{Ledger, amount, at};

fn shown(line: &Line) -> String {
    let (opening, closing) = (line.opening.unwrap(), line.closing.unwrap());
    format!("{} {opening} {closing} {:?}", line.label, line.basis)
}

fn lines(ledger: &Ledger) -> Vec<String> {
    ledger.book().lines.iter().map(shown).collect()
}

impl Ledger {
    fn changed_sale(self, began: &str, changed: &str, gross: &str) -> Self {
        self.sale(began, gross)
            .last_row(|row| row.changed_at = Some(at(changed)))
    }

    /// The rows must be in the order in which they began.
    fn lines_with_ending_balances(&self, balances: &[&str]) -> Vec<String> {
        let mut tally = Tally::new(self.periods.clone(), vec![self.evidence.clone()]);
        for (row, balance) in self.rows.iter().zip(balances) {
            tally.add_in_order(row, Some(amount(balance))).unwrap();
        }
        let book = tally.finish().unwrap().books.remove(0);
        assert_eq!(book.check.outcome.name(), "reconciled");
        book.lines.iter().map(shown).collect()
    }
}

fn paypal(since: &str, until: &str) -> Ledger {
    Ledger::new(Provider::PayPal, at(since)..at(until))
}

#[test]
fn the_balance_at_the_months_end_says_which_month_has_the_row() {
    for (at_month_end, expected) in [
        ("100", ["2026-01 0 100", "2026-02 100 1150"]),
        ("1100", ["2026-01 0 1100", "2026-02 1100 1150"]),
    ] {
        let ledger = paypal("01-01", "03-01")
            .reading("01-01", "0")
            .sale("01-10", "100")
            .changed_sale("01-30", "02-02", "1000")
            .reading("02-01", at_month_end)
            .sale("02-10", "50")
            .reading("02-28T23:59:59", "1150");
        let expected = expected.map(|line| format!("{line} Confirmed"));
        assert_eq!(lines(&ledger), expected);
    }
}

#[test]
fn a_row_from_before_the_coverage_leaves_its_own_line_and_the_total_unconfirmed() {
    let ledger = paypal("02-01", "03-01")
        .changed_sale("01-30", "02-02", "1000")
        .reading("02-01", "1100")
        .sale("02-10", "50")
        .reading("02-28T23:59:59", "1150");
    let book = ledger.book();
    assert_eq!(book.lines[0].basis, Basis::Unknown);
    assert_eq!(shown(&book.lines[1]), "2026-02 1100 1150 Confirmed");
    assert_eq!(shown(&book.total), "total 100 1150 Derived");
}

#[test]
fn between_two_balances_only_the_rows_own_can_confirm_a_day() {
    let mut ledger = paypal("01-01", "02-01")
        .reading("01-01", "0")
        .sale("01-05T08:00:00", "1")
        .changed_sale("01-05T09:00:00", "01-09T09:00:00", "20")
        .sale("01-05T10:00:00", "300")
        .sale("01-09T08:00:00", "4000")
        .sale("01-09T10:00:00", "50000")
        .reading("01-31T23:59:59", "54321");
    ledger.periods.by = By::Day;
    assert_eq!(
        lines(&ledger),
        ["2026-01-05 0 321 Derived", "2026-01-09 321 54321 Derived"]
    );
    for (balances, between) in [
        (["1", "21", "321", "4321", "54321"], "321"),
        (["1", "4321", "301", "4301", "54321"], "301"),
    ] {
        assert_eq!(
            ledger.lines_with_ending_balances(&balances),
            [
                format!("2026-01-05 0 {between} Confirmed"),
                format!("2026-01-09 {between} 54321 Confirmed")
            ]
        );
    }
}

#[test]
fn a_stored_balance_outranks_the_rows_own() {
    let ledger = paypal("01-01", "03-01")
        .reading("01-01", "0")
        .sale("01-29", "1")
        .changed_sale("01-30", "02-02", "20")
        .sale("01-31", "300")
        .reading("02-01", "301")
        .reading("02-28T23:59:59", "321");
    assert_eq!(
        ledger.lines_with_ending_balances(&["1", "21", "321"]),
        ["2026-01 0 301 Confirmed", "2026-02 301 321 Confirmed"]
    );
}

#[test]
fn of_equal_rows_as_many_move_as_the_balance_lacks() {
    for (rows, at_month_end) in [(2, "10"), (30, "0"), (30, "120"), (30, "300")] {
        let total = (rows * 10).to_string();
        let start = paypal("01-01", "03-01").reading("01-01", "0");
        let ledger = (0..rows)
            .fold(start, |it, _| it.changed_sale("01-30", "02-02", "10"))
            .sale("01-02", "0")
            .sale("02-20", "0")
            .reading("02-01", at_month_end)
            .reading("02-28T23:59:59", &total);
        assert_eq!(
            lines(&ledger),
            [
                format!("2026-01 0 {at_month_end} Confirmed"),
                format!("2026-02 {at_month_end} {total} Confirmed")
            ]
        );
    }
}

#[test]
fn a_closing_balance_that_the_newest_reading_contradicts_is_not_confirmed() {
    let ledger = paypal("01-01", "01-21")
        .reading("01-01", "0")
        .sale("01-10", "10")
        .reading("01-19", "10")
        .reading("01-20T23:59:59", "17");
    assert_eq!(lines(&ledger), ["2026-01 0 10 Derived"]);
}

#[test]
fn a_period_that_the_range_cuts_is_partial() {
    let ledger = Ledger::stripe_until("06-01")
        .sale("01-20", "1")
        .sale("02-10", "1")
        .sale("03-10", "1");
    let book = ledger.asking("01-15", "03-15").book();
    let lines = book.lines.iter().chain([&book.total]);
    let partial: Vec<_> = lines.map(|line| line.partial).collect();
    assert_eq!(partial, [true, false, true, false]);
}

#[test]
fn an_open_end_reaches_as_far_as_a_sync_set_out_to_read() {
    let falls_short = |wanted: [Option<&str>; 2], asked: [Option<&str>; 2]| {
        let mut ledger = paypal("02-01", "04-01");
        [ledger.periods.since, ledger.periods.until] = asked.map(|time| time.map(at));
        let [wanted_since, wanted_until] = wanted.map(|time| time.map(at));
        let backlog = Backlog {
            wanted_since,
            wanted_until,
            ..Backlog::default()
        };
        let mut tally = Tally::new(ledger.periods, vec![ledger.evidence]);
        tally.set_backlog(Provider::PayPal, backlog);
        tally.finish().unwrap().coverage[0].falls_short
    };
    let (none, since, until) = ([None, None], [Some("03-01"), None], [None, Some("03-01")]);
    assert!(!falls_short([Some("02-01"), Some("04-01")], none));
    let earlier = [Some("01-01"), None];
    assert!(falls_short(earlier, none) && falls_short(earlier, until));
    assert!(!falls_short(earlier, since));
    let later = [None, Some("05-01")];
    assert!(falls_short(later, none) && falls_short(later, since));
    assert!(!falls_short(later, until));
}
