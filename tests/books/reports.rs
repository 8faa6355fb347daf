//! A report's evidence, its workbook and its flags.

use serde_json::json;

use super::{
    create, later, list, no_trade, only, read_files, report, run, stripe_row, sync, sync_call,
};
use crate::support::{Database, Sandbox};

fn two_sales() -> (Sandbox, Database) {
    let sandbox = no_trade();
    for (time, code, cents) in [
        ("03-10", "charge", 123_456),
        ("03-11", "tax", -19),
        ("04-10", "charge", 100),
    ] {
        create(
            &sandbox,
            "balance_transactions",
            stripe_row(&format!("2026-{time}T10:00:00Z"), code, cents),
        );
    }
    let db = Database::sqlite(&sandbox);
    sync_call(&sandbox, &db, "stripe --resources balance_transactions").succeeds();
    (sandbox, db)
}

#[test]
fn every_form_of_report_carries_its_evidence() {
    let (sandbox, db) = two_sales();
    let account = db.query("SELECT min(account) FROM ledger").remove(0);
    let today = jiff::Timestamp::now().strftime("%Y-").to_string();
    for file in ["a.txt", "a.csv", "a.json", "a.html", "a.xlsx"] {
        run(
            &sandbox,
            &db,
            &format!("report --month 2026-03 --out {file}"),
        )
        .succeeds();
        let text = match file {
            "a.xlsx" => read_files(&sandbox, &[file])[0].to_string(),
            _ => sandbox.read(file),
        };
        for fact in [
            &account,
            "test",
            env!("CARGO_PKG_VERSION"),
            &today,
            "235.37",
        ] {
            assert!(text.contains(fact), "{file} lacks {fact}");
        }
        assert_eq!(text.contains("not each month's share"), file != "a.csv");
        assert_eq!(
            text.to_lowercase().contains("tax on fees"),
            !["a.csv", "a.json"].contains(&file)
        );
    }
    assert_eq!(
        report(&sandbox, &db, "--month 2026-03")["evidence"]["rows"],
        2
    );

    later(&sandbox);
    sync(&sandbox, &db);
    db.execute("UPDATE ledger SET gross = '2', net = '2' WHERE gross = '1'");
    let table = run(&sandbox, &db, "report --month 2026-03")
        .fails(1, &["differs"])
        .stdout;
    assert!(
        table.contains("own balance was 1,235.37; the ledger's was 1,236.37"),
        "{table}"
    );
}

#[test]
fn a_workbook_holds_amounts_as_numbers() {
    let (sandbox, db) = two_sales();
    run(&sandbox, &db, "report --by quarter --out a.XLSX").succeeds();
    std::fs::rename(sandbox.path("a.XLSX"), sandbox.path("a.xlsx")).unwrap();
    let sheets = read_files(&sandbox, &["a.xlsx"]).remove(0);
    assert_eq!(sheets.as_array().unwrap().len(), 3);
    let cells = |row: usize| json!(sheets[0]["rows"][row].as_array().unwrap()[3..9]);
    assert_eq!(
        cells(3),
        json!([
            "Period",
            "Opening",
            "Sale",
            "Tax on fees",
            "Fees",
            "Closing"
        ])
    );
    assert_eq!(cells(4), json!(["2026-Q1", 0, 1234.56, -0.19, 0, 1234.37]));
    let quarters = report(&sandbox, &db, "--by quarter");
    assert_eq!(
        only(list(&quarters, "periods"), &[("period", "2026-Q2")])["since"],
        "2026-04-01T00:00:00Z"
    );
}

#[test]
fn a_months_page_is_headed_in_its_zone_and_has_the_closing_balance_and_no_chart() {
    let (sandbox, db) = two_sales();
    let page = run(
        &sandbox,
        &db,
        "report --month 2026-03 --timezone Europe/Berlin --format html",
    )
    .succeeds()
    .stdout;
    assert!(page.contains("March 2026") && page.contains("from 2026-03-01, before 2026-04-01"));
    assert!(page.contains("Closing balance</dt><dd>1,234.37"));
    assert!(!page.contains("<figure") && !page.contains("00Z"));
}

#[test]
fn a_decimal_comma_comes_with_semicolons_and_a_byte_order_mark() {
    let (sandbox, db) = two_sales();
    run(
        &sandbox,
        &db,
        "export ledger --month 2026-03 --columns code,net --decimal-comma --out a.csv",
    )
    .succeeds();
    assert_eq!(
        sandbox.read("a.csv"),
        "\u{feff}code;net\ncharge;1234,56\ntax;-0,19\n"
    );
    run(&sandbox, &db, "report --decimal-comma --out b.csv").succeeds();
    assert!(
        sandbox.read("b.csv").starts_with("\u{feff}period;since;")
            && sandbox.read("b.csv").contains(";1234,56;")
    );
    sandbox
        .reading("export stripe balance_transactions --columns amount --decimal-comma --out c.csv")
        .succeeds();
    assert!(sandbox.read("c.csv").contains("\n1234,56\n"));
    for command in ["report", "export ledger", "export ledger --out a.xlsx"] {
        run(&sandbox, &db, &format!("{command} --decimal-comma"))
            .fails(2, &["--decimal-comma", ".csv"]);
    }
}

#[test]
fn a_format_that_contradicts_the_files_ending_is_refused() {
    let (sandbox, db) = two_sales();
    for flags in [
        "csv --out a.html",
        "json --out a.xlsx",
        "csv --out a.csv.gz",
        "table --out a.ofx",
        "xlsx --out a.csv",
        "xlsx",
    ] {
        run(&sandbox, &db, &format!("report --format {flags}")).fails(2, &["--format", "--out"]);
    }
    for flags in ["csv --out a.txt", "json --out a.dat", "HTML --out a.htm"] {
        run(&sandbox, &db, &format!("report --format {flags}")).succeeds();
    }
}
