//! Databases of format 2, which every later release must open whole.
//!
//! Never make the fixtures again: a release that cannot pass needs a migration. Each is a dump after
//! two syncs, with `--connected all --since 2026-03-01`, of `paysluice sim --shop 14 --days 70
//! --seed 1` on 31 May and 1 June 2026, a close of April in Berlin, and the erasure of one customer.

use paysluice_sim::{Change, Scenario};

use crate::support::{Database, Sandbox, json, sorted};

const ERASED_EMAIL: &str = "leila@example.org";
const ROWS: [(&str, u64); 5] = [
    ("ledger", 49),
    ("paypal_transactions", 17),
    ("stripe_balance_transactions", 33),
    ("stripe_charges", 13),
    ("stripe_payouts", 7),
];

fn in_format_2(now: &str, check: impl Fn(&Sandbox, &Database)) {
    let sqlite: fn(&Sandbox) -> Database = Database::sqlite;
    for (database, dump) in [
        (sqlite, include_str!("fixtures/format-2-sqlite.sql")),
        (
            Database::postgres,
            include_str!("fixtures/format-2-postgres.sql"),
        ),
    ] {
        let sandbox = Sandbox::new(Scenario {
            now: now.parse().unwrap(),
            ..Scenario::default()
        });
        let db = database(&sandbox);
        db.execute(dump);
        check(&sandbox, &db);
    }
}

fn output(sandbox: &Sandbox, command: &str, db: &Database) -> serde_json::Value {
    let command = format!("{command} {} --format json", db.address());
    json(sandbox.paysluice(&command).succeeds().stdout)
}

fn assert_rows_and_close_are_kept(sandbox: &Sandbox, db: &Database) {
    let status = output(sandbox, "status", db);
    let tables = status["tables"].as_array().unwrap();
    for (name, rows) in ROWS {
        let table = tables.iter().find(|it| it["table"] == name).unwrap();
        assert_eq!(table["rows"], rows, "{name}");
    }
    sandbox
        .paysluice(&format!("close {} --month 2026-04", db.address()))
        .succeeds()
        .said("2026-04 in Europe/Berlin is closed already, and has not changed");
}

#[test]
fn its_tables_accounts_balances_and_closed_month_are_all_read() {
    in_format_2("2026-06-01T12:00:00Z", |sandbox, db| {
        assert_rows_and_close_are_kept(sandbox, db);
        let report = output(sandbox, "report", db);
        let cells = |list: &str, name: &str| {
            let items = report[list].as_array().unwrap().iter();
            Vec::from_iter(items.map(|item| item[name].to_string().replace('"', "")))
        };
        assert_eq!(
            sorted(cells("totals", "closing")),
            ["-229.64", "-273.57", "0", "0", "0", "1432", "23.45"]
        );
        assert_eq!(cells("reconciliation", "state"), ["reconciled"; 7]);
    });
}

#[test]
fn a_sync_years_later_goes_on_from_it_and_keeps_the_erased_person_out() {
    // By then the providers serve none of its rows.
    in_format_2("2030-01-01T00:00:00Z", |sandbox, db| {
        let [erased, other] = [ERASED_EMAIL, "ada@example.com"].map(|email| {
            let guests = Change::new()
                .set("receipt_email", email)
                .set("customer", None::<&str>);
            sandbox
                .sim
                .stripe()
                .create("payment_intents", guests)
                .unwrap()
        });
        sandbox
            .reading(&format!("sync --out {}", db.address()))
            .succeeds();

        assert_rows_and_close_are_kept(sandbox, db);
        let email = |id| {
            db.query(&format!(
                "SELECT receipt_email FROM stripe_payment_intents WHERE id = '{id}'"
            ))
        };
        assert_eq!(email(erased), ["NULL"]);
        assert_eq!(email(other), ["ada@example.com"]);
    });
}
