//! `close`, and a closed month that changes.

use paysluice_sim::Movement;
use serde_json::{Value, json};

use super::{
    create, databases, export, later, list, no_trade, only, read_files, report, run, shop,
    stripe_row, sync, sync_call, synced,
};
use crate::support::{Database, Sandbox, json, second};

const CHANGED: &str = "2026-03 has changed since it was closed";

fn sale(sandbox: &Sandbox, time: &str, cents: i64) -> String {
    create(
        sandbox,
        "balance_transactions",
        stripe_row(time, "charge", cents),
    )
}

fn repair(sandbox: &Sandbox, db: &Database) {
    sandbox.reading("verify --repair").arg(db.address()).run();
}

fn changed_month(sandbox: &Sandbox, db: &Database, provider: &str) -> Value {
    let report = json(
        run(sandbox, db, "report --format json")
            .fails(1, &[CHANGED, "--again"])
            .stdout,
    );
    only(list(&report, "closed_months"), &[("provider", provider)]).clone()
}

#[test]
fn a_late_row_is_warned_of_and_listed_until_the_month_is_closed_again() {
    for database in [Database::sqlite, Database::postgres] {
        let sandbox = no_trade();
        let db = database(&sandbox);
        let sale = |time, cents| {
            let row = Movement::new("T0006", "USD", cents).at(second(time));
            sandbox.sim.paypal().add(row)
        };
        let sync = || sync_call(&sandbox, &db, "paypal --since 2026-01-01").succeeds();
        sale("2026-03-10T10:00:00Z", 10_000);
        sync();
        run(
            &sandbox,
            &db,
            "close --month 2026-03 --timezone Europe/Berlin",
        )
        .succeeds()
        .said("Closed 2026-03");
        run(&sandbox, &db, "close --month 2026-03")
            .succeeds()
            .said("closed already");

        // In Berlin, the first is in March and the second in April.
        let late = sale("2026-02-28T23:30:00Z", 9495);
        sale("2026-03-31T22:30:00Z", 500);
        sandbox
            .sim
            .advance(std::time::Duration::from_hours(31 * 24));
        sync().said(CHANGED);

        let month = changed_month(&sandbox, &db, "paypal");
        let [row] = list(&month, "rows") else {
            panic!("{month}")
        };
        assert_eq!(
            json!([row["change"], row["source_id"], row["gross"]]),
            json!(["added", late, 94.95])
        );
        let table = run(&sandbox, &db, "report --month 2026-03")
            .fails(1, &[CHANGED])
            .stdout;
        assert!(
            table.contains("closing: was 100.00, is 194.95") && table.contains(&late),
            "{table}"
        );
        run(&sandbox, &db, "report --month 2026-05").succeeds();
        run(&sandbox, &db, "close --month 2026-03").fails(1, &["nothing was stored", "--again"]);
        run(
            &sandbox,
            &db,
            "close --month 2026-03 --again --timezone UTC",
        )
        .fails(2, &["Europe/Berlin"]);

        run(&sandbox, &db, "close --month 2026-03 --again").succeeds();
        assert_eq!(
            report(&sandbox, &db, "")["closed_months"][0]["timezone"],
            "Europe/Berlin"
        );
        assert_eq!(
            db.query("SELECT close_number, count(*) FROM _closed_rows GROUP BY 1 ORDER BY 1"),
            ["1|1", "2|2"]
        );
        run(&sandbox, &db, "close --month 2026-04")
            .succeeds()
            .said("2026-04 in Europe/Berlin");
    }
}

#[test]
fn changed_removed_and_repeated_rows_are_told_apart() {
    let (sandbox, at) = (no_trade(), second("2026-03-10T10:00:00Z"));
    let paypal = sandbox.sim.paypal();
    let row = |id, cents| Movement::new("T0006", "EUR", cents).at(at).id(id);
    for id in ["CHANGED", "REMOVED", "TWIN", "RETITLED"] {
        paypal.add(row(id, 1000));
    }
    let db = synced(&sandbox);
    run(&sandbox, &db, "close --month 2026-03").succeeds();

    paypal
        .rewrite("RETITLED", row("RETITLED", 1000).subject("Other words"))
        .unwrap();
    repair(&sandbox, &db);
    run(&sandbox, &db, "report").succeeds();

    // Together these leave the balance as it was.
    paypal
        .rewrite("CHANGED", row("CHANGED", 1500).fee(-500))
        .unwrap();
    paypal.remove("REMOVED").unwrap();
    paypal.add(row("TWIN", 1000));
    repair(&sandbox, &db);
    let month = changed_month(&sandbox, &db, "paypal");
    let changes = ["CHANGED", "REMOVED", "TWIN"]
        .map(|id| only(list(&month, "rows"), &[("source_id", id)])["change"].clone());
    assert_eq!(
        json!([changes, month["balances"]]),
        json!([["changed", "removed", "added"], []])
    );
}

#[test]
fn a_late_row_of_an_earlier_month_changes_a_closed_months_balances() {
    let sandbox = no_trade();
    sale(&sandbox, "2026-03-10T10:00:00Z", 10_000);
    let db = synced(&sandbox);
    run(&sandbox, &db, "close --month 2026-03").succeeds();
    sale(&sandbox, "2026-01-10T10:00:00Z", 500);
    later(&sandbox);
    repair(&sandbox, &db);
    let month = changed_month(&sandbox, &db, "stripe");
    assert_eq!(
        json!([month["rows"], month["balances"][0]["closing"]]),
        json!([[], 105])
    );
}

#[test]
fn a_month_that_is_not_covered_or_differs_is_not_closed() {
    let sandbox = no_trade();
    sale(&sandbox, "2026-03-10T10:00:00Z", 10_000);
    let db = synced(&sandbox);
    later(&sandbox);
    sync(&sandbox, &db);
    run(&sandbox, &db, "close --month 2026-06 --out a.xlsx").fails(75, &["does not cover"]);
    run(&sandbox, &db, "close --month 2026-03 --out a.csv").fails(2, &[".xlsx"]);
    sandbox.write("file", "");
    run(&sandbox, &db, "close --month 2026-03 --out file/a.xlsx").fails(2, &["file/a.xlsx"]);
    db.execute("UPDATE ledger SET gross = '2', net = '2'");
    run(&sandbox, &db, "close --month 2026-03 --out a.xlsx").fails(1, &["differs by 98 USD"]);
    assert!(!db.tables().contains(&"_closes".to_owned()) && !sandbox.path("a.xlsx").exists());
}

#[test]
fn a_shops_closed_months_stay_as_they_are_while_it_trades_on() {
    let sandbox = shop();
    for db in databases(&sandbox) {
        sync(&sandbox, &db);
        let account = db
            .query("SELECT min(account) FROM ledger WHERE provider = 'stripe'")
            .remove(0);
        run(
            &sandbox,
            &db,
            &format!("close --month 2026-02 --timezone -05:00 --account {account}"),
        )
        .succeeds();
        for month in ["02", "03", "04"] {
            run(
                &sandbox,
                &db,
                &format!("close --month 2026-{month} --out a.xlsx"),
            )
            .succeeds()
            .said("Closed");
        }
        // A close that was killed leaves rows under the next number.
        db.execute("INSERT INTO _closed_rows SELECT 5, provider, account, source_id, occurred_at, category, code, currency, balance, gross, fee FROM _closed_rows");
        run(&sandbox, &db, "close --month 2026-04 --again --out a.xlsx").succeeds();
        let rows = export(&sandbox, &db, "--month 2026-04 --timezone -05:00").len();
        assert_eq!(
            db.query("SELECT count(*) FROM _closed_rows WHERE close_number = 5"),
            [rows.to_string()]
        );

        let sheets = read_files(&sandbox, &["a.xlsx"]).remove(0);
        let names = sheets
            .as_array()
            .unwrap()
            .iter()
            .map(|sheet| sheet["name"].clone());
        assert_eq!(
            Value::from_iter(names),
            json!(["Summary", "Payouts", "Evidence", "Rows"])
        );
        assert_eq!(list(&sheets[3], "rows").len(), 1 + rows);
        assert!(sheets[2].to_string().contains("was closed at"));

        sandbox
            .sim
            .advance(std::time::Duration::from_hours(20 * 24));
        sync(&sandbox, &db);
        for flags in ["", "--by day --timezone Asia/Tokyo"] {
            assert_eq!(
                list(&report(&sandbox, &db, flags), "closed_months").len(),
                2 * 3
            );
        }
    }
}

/// Users' databases hold fingerprints, so these must be the same in every release.
#[test]
fn a_close_is_stored_as_it_always_was() {
    let sandbox = no_trade();
    let row = Movement::new("T0006", "EUR", 1000)
        .fee(-35)
        .at(second("2026-03-10T10:00:00Z"));
    sandbox.sim.paypal().add(row.id("SALE"));
    let db = synced(&sandbox);
    run(&sandbox, &db, "close --month 2026-03").succeeds();
    let stored = db.query(
        "SELECT fingerprint, figures ->> '$[0].closing' FROM _closes WHERE provider = 'paypal'",
    );
    assert_eq!(stored, ["b454c26ec025390cba020a903b0c0801|9.65"]);
}

#[test]
fn a_repair_warns_too_and_clears_the_balances_that_lacked_a_backdated_row() {
    let sandbox = no_trade();
    sale(&sandbox, "2026-03-10T10:00:00Z", 10_000);
    let db = Database::sqlite(&sandbox);
    let sync_next_day = || {
        later(&sandbox);
        sync_call(&sandbox, &db, "stripe --resources balance_transactions").succeeds();
    };
    sync_next_day();
    sync_next_day();
    run(&sandbox, &db, "close --month 2026-03").succeeds();
    sale(&sandbox, "2026-03-11T10:00:00Z", 500);
    sync_next_day();
    sync_next_day();
    db.execute("DELETE FROM ledger WHERE gross = '5'; DROP TABLE _closed_rows");

    sandbox
        .reading("verify --repair")
        .arg(db.address())
        .succeeds()
        .said(CHANGED);
    assert_eq!(changed_month(&sandbox, &db, "stripe")["more_rows"], true);
    run(&sandbox, &db, "close --month 2026-03 --again").succeeds();
    assert_eq!(
        report(&sandbox, &db, "")["reconciliation"][0]["state"],
        "reconciled"
    );
}
