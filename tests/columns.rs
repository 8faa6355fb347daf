//! The typed columns, `--columns`, and the API version that the commands ask for.

use paysluice_sim::{Change, Scenario, Shop};
use serde_json::Value;

use crate::support::{Database, Sandbox, json_lines, sorted};

const PINNED: &str = "2026-12-16.endive";

fn shop() -> Sandbox {
    Sandbox::new(Scenario {
        shop: Some(Shop {
            sales: 30,
            days: 40,
        }),
        ..Scenario::default()
    })
}

#[test]
fn a_file_and_both_databases_have_the_same_cells() {
    let sandbox = shop();
    let names = "id,fee,net,reporting_category,source";
    let export = format!("export stripe balance_transactions --columns {names} --out a.csv");
    sandbox.reading(&export).succeeds();
    let file = sandbox.read("a.csv").replace(',', "|");
    let file = sorted(file.lines().skip(1).map(str::to_owned));
    let fee = sandbox
        .sim
        .stripe()
        .objects("balance_transactions")
        .unwrap();
    let fee = fee
        .iter()
        .find(|it| it["currency"] == "usd" && it["fee"].as_i64().unwrap() % 10 > 0)
        .unwrap();
    let cents = fee["fee"].as_i64().unwrap();
    let start = format!(
        "{}|{}.{:02}|",
        fee["id"].as_str().unwrap(),
        cents / 100,
        cents % 100
    );
    assert!(file.iter().any(|row| row.starts_with(&start)), "{start}");

    for db in [Database::sqlite(&sandbox), Database::postgres(&sandbox)] {
        sandbox
            .reading("sync stripe")
            .arg("--out")
            .arg(db.address())
            .succeeds();
        let [fee, net] = ["fee", "net"].map(|name| match db {
            Database::Sqlite(_) => name.to_owned(),
            Database::Postgres { .. } => format!("trim_scale({name})"),
        });
        let sql = format!(
            "SELECT id, {fee}, {net}, reporting_category, coalesce(source, '') FROM stripe_balance_transactions"
        );
        assert_eq!(sorted(db.query(&sql)), file);
    }
}

#[test]
fn postgres_has_a_comment_on_each_table() {
    let sandbox = shop();
    let db = Database::postgres(&sandbox);
    sandbox
        .reading("sync --since 2026-04-01")
        .arg("--out")
        .arg(db.address())
        .succeeds();
    let uncommented = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'
        AND tablename NOT LIKE '\\_%' AND obj_description(tablename::regclass) IS NULL";
    assert_eq!(db.query(uncommented), [""; 0]);
    assert!(db.tables().len() > 40);
}

#[test]
fn a_value_of_an_unexpected_type_is_null_with_one_warning_and_stays_in_content() {
    let sandbox = Sandbox::new(Scenario::default());
    for _ in 0..3 {
        let change = Change::new()
            .set("amount_refunded", "Ada")
            .set("description", "kept");
        sandbox.sim.stripe().create("charges", change).unwrap();
    }
    let run = sandbox.reading("export stripe charges").succeeds();
    assert_eq!(
        run.stderr
            .matches("`stripe_charges.amount_refunded`")
            .count(),
        1
    );
    assert!(!run.stderr.contains("Ada"));
    for row in json_lines(&run.stdout) {
        assert_eq!(row["amount_refunded"], Value::Null);
        assert_eq!(row["content"]["amount_refunded"], "Ada");
        assert_eq!(row["description"], "kept");
    }
}

#[test]
fn a_column_holds_no_secret_that_content_has_lost() {
    let sandbox = Sandbox::new(Scenario::default());
    let secret = "pi_3MtwBwLkdIwHu7ix28a3tqPa_secret_YrKJUKribcBjcG8HVhfZluoGH";
    let change = Change::new().set("description", secret);
    let change = change.set("metadata", serde_json::json!({"copy": secret}));
    sandbox.sim.stripe().create("charges", change).unwrap();
    let rows = sandbox.reading("export stripe charges").succeeds().stdout;
    assert_eq!(
        rows.matches("pi_3MtwBwLkdIwHu7ix28a3tqPa_secret_\"")
            .count(),
        4
    );
    assert!(!rows.contains("YrKJUK"));
}

#[test]
fn columns_picks_and_orders_and_suggests_a_name() {
    let sandbox = Sandbox::march(1, 1);
    let export = |names| {
        sandbox
            .reading("export paypal --month 2026-03 --out a.csv")
            .arg("--columns")
            .arg(names)
    };
    export("Payer_Email, transaction_id").succeeds();
    assert!(
        sandbox
            .read("a.csv")
            .starts_with("payer_email,transaction_id\n")
    );
    let requests = sandbox.requests();
    export("payer_emial").fails(2, &["did you mean `payer_email`"]);
    export("invoice_id,INVOICE_ID").fails(2, &["twice"]);
    let into_database = "export stripe --columns id --out a.db";
    sandbox
        .reading(into_database)
        .fails(2, &["--columns is for a file"]);
    assert_eq!(sandbox.requests(), requests);
}

#[test]
fn verify_finds_and_mends_a_column_that_was_altered() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    sandbox
        .reading("sync --since 2026-04-01 --out books.db")
        .succeeds();
    let sums = "SELECT (SELECT group_concat(amount_refunded) FROM stripe_charges),
        (SELECT group_concat(payer_email) FROM paypal_transactions)";
    let before = db.query(sums);
    db.execute(
        "UPDATE stripe_charges SET amount_refunded = '7777' WHERE rowid = 1;
         UPDATE paypal_transactions SET payer_email = 'other' WHERE rowid = 1",
    );
    sandbox.reading("verify books.db").fails(1, &["2 rows"]);
    sandbox.reading("verify books.db --repair").succeeds();
    assert_eq!(db.query(sums), before);
}

#[test]
fn the_commands_pin_the_api_version_and_a_database_keeps_its_own() {
    let sandbox = Sandbox::march(1, 0);
    sandbox.sim.set_stripe_default_version("2020-08-27");
    let asked = |command: &str| {
        sandbox.reading(command).succeeds();
        sandbox.sim.stripe_asked_version()
    };
    let accounts = "--set stripe.api_version=account";
    assert_eq!(asked("export stripe").as_deref(), Some(PINNED));
    assert_eq!(asked(&format!("export stripe {accounts}")), None);
    for (database, first, version) in [("new.db", "", PINNED), ("old.db", accounts, "2020-08-27")] {
        let sync = format!("sync stripe --resources charges --out {database}");
        for flags in [first, "", accounts] {
            assert_eq!(asked(&format!("{sync} {flags}")).as_deref(), Some(version));
        }
    }
}
