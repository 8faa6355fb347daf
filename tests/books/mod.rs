//! Closing a month: details, payouts, statements and closes.

mod closes;
mod details;
mod payouts;
mod reports;
mod statements;

use std::{process::Command, time::Duration};

use paysluice_schema::Decimal;
use paysluice_sim::{Change, Scenario, Shop};
use serde_json::Value;

use crate::support::{Call, Database, Sandbox, from_xtask, json, json_lines, second};

/// The lists that the books read.
const LISTS: &str = "balance_transactions,charges,refunds,disputes,payouts,payment_intents,\
    checkout_sessions,invoice_payments,invoices,customers";

/// A shop that has traded since January; it is now 1 June 2026.
fn shop() -> Sandbox {
    let shop = Some(Shop {
        sales: 260,
        days: 140,
    });
    Sandbox::new(Scenario {
        shop,
        ..Scenario::default()
    })
}

fn no_trade() -> Sandbox {
    Sandbox::new(Scenario::default())
}

fn databases(sandbox: &Sandbox) -> [Database; 2] {
    [Database::sqlite(sandbox), Database::postgres(sandbox)]
}

fn sync_call(sandbox: &Sandbox, db: &Database, flags: &str) -> Call {
    sandbox
        .reading(&format!("sync {flags}"))
        .arg("--out")
        .arg(db.address())
}

/// Stripe's whole history, and PayPal's from 2026 on.
fn sync(sandbox: &Sandbox, db: &Database) {
    sync_call(sandbox, db, "paypal --since 2026-01-01").succeeds();
    sync_call(sandbox, db, &format!("stripe --resources {LISTS}")).succeeds();
}

fn synced(sandbox: &Sandbox) -> Database {
    let db = Database::sqlite(sandbox);
    sync(sandbox, &db);
    db
}

fn run(sandbox: &Sandbox, db: &Database, command: &str) -> Call {
    sandbox.paysluice(command).arg(db.address())
}

fn report(sandbox: &Sandbox, db: &Database, flags: &str) -> Value {
    json(
        run(sandbox, db, &format!("report --format json {flags}"))
            .succeeds()
            .stdout,
    )
}

fn export(sandbox: &Sandbox, db: &Database, flags: &str) -> Vec<Value> {
    json_lines(
        &run(sandbox, db, &format!("export ledger {flags}"))
            .succeeds()
            .stdout,
    )
}

fn list<'a>(report: &'a Value, name: &str) -> &'a [Value] {
    report[name].as_array().unwrap()
}

/// The only item with all of these texts.
#[track_caller]
fn only<'a>(items: &'a [Value], texts: &[(&str, &str)]) -> &'a Value {
    let matches = |item: &&Value| texts.iter().all(|(key, text)| item[key] == *text);
    let found = Vec::from_iter(items.iter().filter(matches));
    assert_eq!(found.len(), 1, "{texts:?}");
    found[0]
}

#[track_caller]
fn billionths(amount: &Value) -> i128 {
    amount.to_string().parse::<Decimal>().unwrap().unscaled()
}

fn later(sandbox: &Sandbox) {
    sandbox.sim.advance(Duration::from_hours(26));
}

/// A balance transaction in cents of a dollar.
fn stripe_row(time: &str, category: &str, amount: i64) -> Change {
    let row = Change::new()
        .at(second(time))
        .set("currency", "usd")
        .set("amount", amount);
    row.set("fee", 0).set("reporting_category", category)
}

fn create(sandbox: &Sandbox, resource: &str, change: Change) -> String {
    sandbox.sim.stripe().create(resource, change).unwrap()
}

/// Each file's statements or sheets, as Python's libraries read them.
#[track_caller]
fn read_files(sandbox: &Sandbox, names: &[&str]) -> Vec<Value> {
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/books/read_books.py"
    );
    let mut python = Command::new(from_xtask("PAYSLUICE_TEST_PYTHON"));
    let files = names.iter().map(|name| sandbox.path(name));
    let output = python.arg(script).args(files).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    json_lines(str::from_utf8(&output.stdout).unwrap())
}
