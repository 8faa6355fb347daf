//! A database of format version 1, which every later release must open whole.
//!
//! Never make the fixture again: a release that cannot pass needs a migration. It is two syncs,
//! with `--since 2026-04-01`, of `paysluice sim --shop 24 --days 40 --seed 1` on 1 June 2026.

use paysluice_sim::Scenario;

use crate::support::{Sandbox, json, json_lines};

fn opened(now: &str) -> Sandbox {
    let sandbox = Sandbox::new(Scenario {
        now: now.parse().unwrap(),
        ..Scenario::default()
    });
    sandbox.write("books.db", include_bytes!("fixtures/format-1.db"));
    sandbox
}

/// The tables that have rows, and how many tables there are.
fn status(sandbox: &Sandbox) -> (Vec<String>, usize) {
    let status = json(
        sandbox
            .paysluice("status books.db --format json")
            .succeeds()
            .stdout,
    );
    let tables = status["tables"].as_array().unwrap();
    let filled = tables.iter().filter(|table| table["rows"] != 0);
    let shown =
        filled.map(|table| format!("{} {}", table["table"].as_str().unwrap(), table["rows"]));
    (shown.collect(), tables.len())
}

const FILLED: [&str; 11] = [
    "ledger 47",
    "paypal_transactions 21",
    "stripe_balance_transactions 27",
    "stripe_charges 17",
    "stripe_customers 5",
    "stripe_disputes 1",
    "stripe_events 47",
    "stripe_payment_intents 17",
    "stripe_payouts 3",
    "stripe_topups 1",
    "stripe_transfers 1",
];

#[test]
fn its_tables_ledger_and_balances_are_all_read() {
    let sandbox = opened("2026-06-01T12:00:00Z");
    assert_eq!(status(&sandbox), (FILLED.map(String::from).into(), 45));

    let rows = json_lines(
        &sandbox
            .paysluice("export ledger books.db")
            .succeeds()
            .stdout,
    );
    let linked = rows.iter().filter(|row| row["payout_id"].is_string());
    assert_eq!((rows.len(), linked.count()), (47, 21));

    let report = json(
        sandbox
            .paysluice("report books.db --format json")
            .succeeds()
            .stdout,
    );
    let totals = report["totals"].as_array().unwrap();
    let checks = report["reconciliation"].as_array().unwrap();
    let closing: Vec<_> = totals
        .iter()
        .map(|total| total["closing"].to_string())
        .collect();
    assert_eq!(
        closing,
        ["113.45", "0", "3432", "213.78", "0", "45657", "25.836", "0"]
    );
    assert!(checks.iter().all(|check| check["state"] == "reconciled"));
}

#[test]
fn a_sync_years_later_goes_on_from_it_and_loses_no_row() {
    // By then the providers serve none of its rows.
    let sandbox = opened("2030-01-01T00:00:00Z");
    sandbox.reading("sync --out books.db").succeeds();
    assert_eq!(status(&sandbox).0, FILLED);
    let status = sandbox.paysluice("status books.db").succeeds().stdout;
    let charges = status
        .lines()
        .find(|line| line.starts_with("stripe_charges"));
    assert!(charges.unwrap().contains(" 2030-01-01"), "{status}");
}
