//! `report`, `export ledger`, `demo`, and reconciliation in `verify`.

use paysluice_sim::{Movement, Scenario, Shop};
use serde_json::Value;

use crate::support::{Call, Database, Sandbox, json, json_lines, second};

/// A shop that has traded since mid-March; it is now 1 June 2026.
fn shop() -> Sandbox {
    Sandbox::new(Scenario {
        shop: Some(Shop {
            sales: 90,
            days: 75,
        }),
        ..Scenario::default()
    })
}

fn synced(sandbox: &Sandbox, db: Database) -> Database {
    for what in [
        "paypal --since 2026-03-01",
        "stripe --resources balance_transactions",
    ] {
        sandbox
            .reading(&format!("sync {what}"))
            .arg("--out")
            .arg(db.address())
            .succeeds();
    }
    db
}

fn report(sandbox: &Sandbox, db: &Database, flags: &str) -> Call {
    sandbox.paysluice("report").arg(db.address()).args(flags)
}

fn each<'a>(report: &'a Value, list: &str, key: &'a str) -> Vec<&'a Value> {
    report[list]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| &item[key])
        .collect()
}

#[test]
fn both_databases_give_the_same_reconciled_report_without_asking_a_provider() {
    let sandbox = shop();
    let [sqlite, postgres] = [Database::sqlite(&sandbox), Database::postgres(&sandbox)].map(|db| {
        let (db, requests) = (synced(&sandbox, db), sandbox.requests());
        let mut report = json(report(&sandbox, &db, "--format json").succeeds().stdout);
        assert_eq!(sandbox.requests(), requests);
        // Each sync asks for Stripe's balance at its own time.
        for period in report["periods"].as_array_mut().unwrap() {
            if period["provider"] == "stripe" {
                period["balance_at"].take();
            }
        }
        report
    });
    assert_eq!(sqlite["periods"], postgres["periods"]);
    let states = each(&postgres, "reconciliation", "state");
    assert!(states.len() >= 4 && states.iter().all(|&state| state == "reconciled"));
}

#[test]
fn a_changed_amount_is_exit_1_in_report_and_verify_until_it_is_repaired() {
    let sandbox = shop();
    let sale = Movement::new("T0006", "CHF", 1000).at(second("2026-04-10T10:00:00Z"));
    sandbox.sim.paypal().add(sale);
    let db = synced(&sandbox, Database::sqlite(&sandbox));
    db.execute("UPDATE ledger SET gross = '9.99', net = '9.99' WHERE currency = 'CHF'");

    let words = [
        "PayPal CHF",
        "differs by 0.01 CHF",
        "2026-04-01T00:00:00Z and 2026-05-01T00:00:00Z",
    ];
    let failed = report(&sandbox, &db, "").fails(1, &words);
    assert!(
        failed.stdout.contains("PayPal CHF: differs")
            && failed.stdout.contains("PayPal USD: reconciled")
    );
    report(&sandbox, &db, "--month 2026-05").succeeds();
    let verify = |flags| sandbox.reading(flags).arg(db.address());
    verify("verify").run().exited(1).said("differs by 0.01 CHF");
    verify("verify --repair")
        .succeeds()
        .said("PayPal CHF: reconciled");
    report(&sandbox, &db, "").succeeds();

    db.execute("UPDATE ledger SET net = '11' WHERE currency = 'CHF'");
    report(&sandbox, &db, "").fails(1, &["not its gross plus its fee", "verify --repair"]);
}

#[test]
fn a_period_that_is_not_covered_is_marked_and_is_exit_75_if_it_was_asked_for() {
    let sandbox = shop();
    let db = synced(&sandbox, Database::sqlite(&sandbox));
    assert!(
        report(&sandbox, &db, "--since 2026-05")
            .succeeds()
            .stdout
            .contains("2026-06*")
    );
    let june = report(&sandbox, &db, "--month 2026-06")
        .fails(75, &["PayPal is synced", "Stripe is synced"]);
    assert!(june.stdout.contains("2026-06*"));
    report(&sandbox, &db, "--since 2026-02 --until 2026-04")
        .fails(75, &["PayPal is synced from 2026-03-01"]);

    sandbox
        .paysluice("export ledger books.db --month 2026-06 --out june.csv")
        .fails(75, &["does not cover"]);
    assert!(!sandbox.path("june.csv").exists());
    sandbox
        .paysluice("export ledger books.db --out copy.db")
        .fails(2, &["to a file"]);
}

#[test]
fn days_start_in_the_time_zone_and_a_file_gets_the_format_of_its_name() {
    let sandbox = Sandbox::new(Scenario::default());
    let sale = Movement::new("T0006", "EUR", 4000).fee(-155);
    sandbox
        .sim
        .paypal()
        .add(sale.at(second("2026-03-31T22:30:00Z")));
    let db = synced(&sandbox, Database::sqlite(&sandbox));

    report(&sandbox, &db, "--by day --timezone +02:00 --out days.csv").succeeds();
    let day = "2026-04-01,2026-03-31T22:00:00Z,2026-04-01T22:00:00Z,paypal,EUR,payments,0,40,";
    assert!(
        sandbox
            .read("days.csv")
            .lines()
            .nth(1)
            .unwrap()
            .starts_with(day)
    );
    report(&sandbox, &db, "--out page.html").succeeds();
    assert_eq!(
        sandbox.read("page.html"),
        report(&sandbox, &db, "--format html").succeeds().stdout
    );
}

#[test]
fn the_exported_ledger_has_its_columns_in_order_and_a_payers_text_stays_text() {
    let sandbox = shop();
    let sale = Movement::new("T0006", "CHF", 4000)
        .fee(-155)
        .subject("=1+1 <script>");
    let id = sandbox
        .sim
        .paypal()
        .add(sale.at(second("2026-04-10T10:00:00Z")));
    let db = synced(&sandbox, Database::sqlite(&sandbox));

    let rows = json_lines(
        &sandbox
            .paysluice("export ledger books.db")
            .succeeds()
            .stdout,
    );
    assert_eq!(
        [rows.len().to_string()],
        *db.query("SELECT count(*) FROM ledger")
    );
    assert!(rows.is_sorted_by_key(|row| row["occurred_at"].as_str().unwrap()));

    let one_second = "--since 2026-04-10T10:00:00Z --until 2026-04-10T10:00:01Z";
    sandbox
        .paysluice("export ledger books.db --out one.csv")
        .args(one_second)
        .succeeds();
    assert_eq!(
        sandbox.read("one.csv"),
        format!(
            "provider,account,source_id,occurred_at,category,code,currency,gross,fee,net,reference,payout_id,description\n\
             paypal,W8HD3NQZ5LX2C,{id},2026-04-10T10:00:00Z,sale,T0006,CHF,40,-1.55,38.45,,,'=1+1 <script>\n"
        )
    );
    for (name, magic) in [("all.parquet", "PAR1"), ("all.xlsx", "PK")] {
        sandbox
            .paysluice("export ledger books.db --out")
            .arg(name)
            .succeeds();
        assert!(
            std::fs::read(sandbox.path(name))
                .unwrap()
                .starts_with(magic.as_bytes())
        );
    }
    assert!(
        !report(&sandbox, &db, "--format html")
            .succeeds()
            .stdout
            .contains("<script")
    );
}

#[test]
fn a_wrong_database_or_destination_gets_one_message_and_harms_nothing() {
    let sandbox = shop();
    sandbox
        .paysluice("report missing.db")
        .fails(1, &["paysluice sync"]);
    assert!(!sandbox.path("missing.db").exists());

    sandbox
        .reading("sync stripe --resources charges --out books.db")
        .succeeds();
    sandbox
        .paysluice("report books.db")
        .fails(1, &["no ledger", "balance_transactions"]);
    sandbox
        .paysluice("report books.db --out books.db")
        .fails(2, &["names a database"]);
    sandbox
        .paysluice("report books.db --out sums.parquet")
        .fails(2, &["export ledger"]);
    sandbox.reading("verify books.db").succeeds();
}

#[test]
fn the_demo_tells_the_whole_story_twice_and_its_suggestions_work() {
    let sandbox = Sandbox::new(Scenario::default());
    let demo = || {
        sandbox
            .paysluice("demo")
            .env("STRIPE_SECRET_KEY", "sk_live_unused")
            .succeeds()
    };
    let (first, second) = (demo(), demo());
    let figures = |text: &str| {
        text.lines()
            .filter(|line| line.starts_with("2025*"))
            .collect::<String>()
    };
    assert!(
        first.stdout.contains("PayPal EUR: reconciled")
            && first.stdout.contains("Stripe JPY: reconciled")
    );
    assert_eq!(figures(&first.stdout), figures(&second.stdout));

    assert!(first.stderr.contains("Closed 2025-11") && second.stderr.contains("closed already"));
    let files = [
        "2025-11.xlsx",
        "demo.db",
        "paypal.jsonl",
        "report.html",
        "stripe.jsonl",
    ];
    assert_eq!(
        sandbox.tree("paysluice-demo"),
        files.map(|name| format!("paysluice-demo/{name}"))
    );
    let suggestions = second
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("  paysluice "));
    let offline: Vec<_> = suggestions
        .filter(|command| command.contains("demo.db"))
        .collect();
    assert_eq!(offline.len(), 3);
    for command in offline {
        sandbox.paysluice(command).succeeds();
    }
    assert_eq!(sandbox.requests(), 0);
}
