//! PayPal's rows at the edges of a range, and malformed ones, through the binary.

use paysluice_sim::{Movement, PayPalRow, Reading, Scenario};

use crate::support::{Database, Sandbox, json, json_lines, second, sorted};

const MARCH: &str = "export paypal --month 2026-03";

#[test]
fn a_month_has_the_same_rows_in_a_file_and_in_a_database() {
    for reading in [Reading::ALL[3], Reading::ALL[4]] {
        let mut scenario = Scenario::default();
        scenario.paypal.reading = reading;
        for edge in ["2026-03-01T00:00:00Z", "2026-04-01T00:00:00Z"].map(second) {
            for initiated in edge - 3..edge + 2 {
                let row = |delay| PayPalRow {
                    updated: initiated + delay,
                    ..PayPalRow::at(initiated)
                };
                scenario.paypal.rows.extend((0..5).map(row));
            }
        }
        let sandbox = Sandbox::new(scenario);
        let in_file = json_lines(&sandbox.reading(MARCH).succeeds().stdout);
        let in_file = in_file.iter().map(|row| row["content"].to_string());

        let db = Database::sqlite(&sandbox);
        let to_database = sandbox.reading(MARCH).arg("--out").arg(db.address());
        to_database.succeeds();
        let stored = db.query("SELECT content FROM paypal_transactions");
        assert_eq!(stored.len(), 25);
        let stored = stored.iter().map(|row| json(row).to_string());
        assert_eq!(sorted(in_file), sorted(stored));
    }
}

#[test]
fn a_malformed_row_fails_a_file_and_is_all_that_a_database_lacks() {
    let sandbox = Sandbox::march(0, 30);
    let sale = Movement::new("T0006", "EUR", 100).at(second("2026-03-15T12:00:00Z"));
    let no_number = r#"{"currency_code":"EUR","value":"n/a"}"#;
    let paypal = sandbox.sim.paypal();
    let bad = paypal.add(sale.clone().raw("transaction_amount", no_number));
    paypal.add(sale.raw("transaction_note", r#""\ud83d \u0000""#));

    let to_file = sandbox.reading(MARCH).args("--out march.jsonl");
    to_file.fails(1, &[&bad]);
    assert!(!sandbox.path("march.jsonl").exists());
    for db in [Database::sqlite(&sandbox), Database::postgres(&sandbox)] {
        let sync = sandbox.reading("sync paypal --since 2026-03-01");
        sync.arg("--out").arg(db.address()).fails(1, &[&bad]);
        assert_eq!(db.query("SELECT count(*) FROM paypal_transactions"), ["31"]);
        let verify = sandbox.reading("verify").arg(db.address());
        assert!(!verify.fails(1, &[&bad]).stderr.contains("differs"));
    }
}
