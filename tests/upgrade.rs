//! The upgrade of tables that the release of format 1 has really written, in both databases.
//!
//! Never make the fixtures again. Each is a dump of two syncs of [`shop`] by that release: a complete
//! one, and one with the prefix `half_` that failed in its backfill. `format-1-report.json` is what
//! it reported of the first.

use std::time::Duration;

use paysluice_sim::{Change, History, Movement, Scenario, Shape, Shop};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Call, Database, Sandbox, json, second, sorted};

const ACCOUNT: &str = "acct_1SimulatedShop00";
const LISTS: &str = "balance_transactions,charges,payouts,prices,invoice_lines,transfer_reversals";
/// What the lines of the fixtures' invoice name.
const FIXTURES_PRICES: [(&str, &str); 2] = [
    ("OngVOftCeeZTEz3wxz9TMtxp", "5085965406"),
    ("eiSw8IxDwX96ltpqygD91d9r", "20046"),
];
const FORMAT: &str = "SELECT value FROM _paysluice WHERE key = 'format'";

/// It also has what format 1 stored otherwise than format 2 does.
fn shop() -> Sandbox {
    let mut scenario = Scenario {
        shop: Some(Shop {
            sales: 14,
            days: 45,
        }),
        ..Scenario::default()
    };
    let spring = second("2026-04-02T00:00:00Z")..second("2026-05-20T00:00:00Z");
    scenario.stripe.history = History::spread(30, spring, Shape::Even);
    let sandbox = Sandbox::new(scenario);
    let stripe = sandbox.sim.stripe();
    let paypal = sandbox.sim.paypal();
    let midnight = second("2026-05-10T00:00:00Z");
    for (id, code, cents) in [
        ("Z", "T0022", 900),
        ("A", "T0022", -50),
        ("M", "T0020", -70),
    ] {
        paypal.add(
            Movement::new(code, "CHF", cents)
                .id(id)
                .at(midnight + 7_200),
        );
    }
    let across_midnight = Movement::new("T0006", "CHF", 400).id("ACROSS");
    paypal.add(across_midnight.at(midnight - 2).updated(midnight));
    let credit = Change::new().set("reporting_category", "issuing_dispute_provisional_credit");
    stripe
        .create("balance_transactions", credit.at(midnight))
        .unwrap();
    let mut invoice = Change::new().at(midnight).items("lines", 2);
    for (line, (id, amount)) in FIXTURES_PRICES.into_iter().enumerate() {
        let details = json!({"price": format!("price_{id}"), "product": format!("prod_{id}")});
        let pricing = json!({"type": "price_details", "price_details": details, "unit_amount_decimal": amount});
        invoice = invoice.set_item("lines", line, "pricing", pricing);
    }
    stripe.create("invoices", invoice).unwrap();
    let transfer = Change::new().at(midnight).items("reversals", 2);
    stripe.create("transfers", transfer).unwrap();
    let price = Change::new().at(midnight).set("unit_amount", None::<i64>);
    stripe
        .create("prices", price.set("unit_amount_decimal", "0.25"))
        .unwrap();
    sandbox
}

fn in_format_1(check: impl Fn(&Sandbox, &Database)) {
    for is_sqlite in [true, false] {
        let sandbox = shop();
        let (db, dump) = match is_sqlite {
            true => (
                Database::sqlite(&sandbox),
                include_str!("fixtures/format-1-sqlite.sql"),
            ),
            false => (
                Database::postgres(&sandbox),
                include_str!("fixtures/format-1-postgres.sql"),
            ),
        };
        db.execute(dump);
        check(&sandbox, &db);
    }
}

fn sync(sandbox: &Sandbox, db: &Database) -> Call {
    sandbox.reading(&format!("sync --resources {LISTS} --out {}", db.address()))
}

fn totals(report: &str) -> Vec<String> {
    let total = |it: &serde_json::Value| {
        let cells = ["provider", "currency", "opening", "fees", "net", "closing"];
        cells.map(|name| it[name].to_string()).join(" ")
    };
    json(report)["totals"]
        .as_array()
        .unwrap()
        .iter()
        .map(total)
        .collect()
}

fn report(sandbox: &Sandbox, db: &Database) -> String {
    let command = format!("report {} --format json", db.address());
    sandbox.paysluice(&command).succeeds().stdout
}

fn ledger(sandbox: &Sandbox, db: &Database) -> Vec<String> {
    let rows = sandbox
        .paysluice(&format!("export ledger {}", db.address()))
        .succeeds()
        .stdout;
    sorted(rows.lines().map(str::to_owned))
}

/// The upgrade alone: the provider then refuses the first request.
fn upgrade(sandbox: &Sandbox, db: &Database) -> Call {
    let command = format!("sync stripe --out {}", db.address());
    sandbox
        .reading(&command)
        .env("STRIPE_SECRET_KEY", "pk_test_1")
}

#[test]
fn it_is_read_as_it_is_and_gives_the_same_after_the_upgrade() {
    in_format_1(|sandbox, db| {
        let released = totals(include_str!("fixtures/format-1-report.json"));
        let contents = || sorted(db.query("SELECT id, content FROM stripe_charges"));
        let (sums, rows, charges) = (report(sandbox, db), ledger(sandbox, db), contents());
        assert_eq!(totals(&sums), released);
        let status = format!("status {}", db.address());
        let tables = sandbox.paysluice(&status).succeeds().stdout;
        sandbox
            .reading(&format!("verify {}", db.address()))
            .succeeds();
        assert_eq!(db.query(FORMAT), ["1"]);

        upgrade(sandbox, db).fails(1, &["401"]);
        assert_eq!(db.query(FORMAT), ["2"]);
        assert_eq!(totals(&report(sandbox, db)), released);
        assert_eq!((ledger(sandbox, db), contents()), (rows, charges));
        let but_nested = |text: &str| {
            text.lines()
                .filter(|it| !it.contains("_items") && !it.contains("_reversals"))
                .collect::<String>()
        };
        assert_eq!(
            but_nested(&sandbox.paysluice(&status).succeeds().stdout),
            but_nested(&tables)
        );
        assert_eq!(
            db.query("SELECT DISTINCT account_id FROM stripe_invoice_lines"),
            [ACCOUNT]
        );
        let in_order =
            "SELECT source_id, category FROM ledger WHERE code LIKE 'T002%' ORDER BY _position";
        assert_eq!(db.query(in_order), ["Z|sale", "A|purchase", "M|tax"]);
        let fractional =
            "SELECT count(*) FROM stripe_prices WHERE CAST(amount AS text) LIKE '0.0025%'";
        assert_ne!(db.query(fractional), ["0"]);
    });
}

#[test]
fn the_upgrade_fills_the_new_columns_as_a_first_sync_would_with_no_request() {
    in_format_1(|sandbox, db| {
        upgrade(sandbox, db).fails(1, &["401"]);
        assert_eq!(sandbox.requests(), 1);
        sync(sandbox, db)
            .args("--prefix new_ --since 2026-04-01")
            .succeeds();
        for (table, columns) in [
            (
                "stripe_charges",
                "id, amount_refunded, billing_details_email, paid, metadata",
            ),
            ("stripe_invoice_lines", "id, price, period_start, subtotal"),
            (
                "paypal_transactions",
                "transaction_id, payer_name, ending_balance",
            ),
        ] {
            let rows = |prefix| sorted(db.query(&format!("SELECT {columns} FROM {prefix}{table}")));
            assert_eq!(rows(""), rows("new_"));
            assert!(rows("").iter().any(|row| !row.contains("NULL")), "{table}");
        }
    });
}

#[test]
fn a_sync_goes_on_from_it_and_reads_no_history_again() {
    in_format_1(|sandbox, db| {
        sandbox
            .sim
            .paypal()
            .settle("ACROSS", 'V', paysluice_sim::Settlement::Moved)
            .unwrap();
        sandbox.sim.advance(Duration::from_hours(5));
        // With pages of one object, any history that is read again costs a request for each.
        let before = sandbox.sim.stripe_reads();
        sync(sandbox, db)
            .args("--set stripe.page_size=1")
            .succeeds();
        let charges = sandbox.sim.stripe_reads()["charges"] - before.get("charges").unwrap_or(&0);
        assert_eq!(charges, 1);
        let moved =
            "SELECT transaction_status FROM paypal_transactions WHERE transaction_id = 'ACROSS'";
        assert_eq!(db.query(moved), ["V"]);
        sandbox
            .reading(&format!("verify {}", db.address()))
            .succeeds();
    });
}

#[test]
fn a_backfill_that_was_half_done_is_finished_and_leaves_other_prefixes_alone() {
    in_format_1(|sandbox, db| {
        let ids = || sorted(db.query("SELECT id FROM half_stripe_payment_intents"));
        let all = sorted(sandbox.sim.stripe().ids("payment_intents").unwrap());
        let stored = ids().len();
        assert!(0 < stored && stored < all.len());
        let command = format!(
            "sync stripe --resources payment_intents --prefix half_ --out {}",
            db.address()
        );
        sandbox
            .reading(&command)
            .args("--set stripe.page_size=1 --set stripe.concurrency=1")
            .succeeds();
        assert_eq!(ids(), all);
        assert!(sandbox.sim.stripe_reads()["payment_intents"] < all.len() as u64);
        assert_eq!(db.query(FORMAT), ["1"]);
    });
}

#[test]
fn what_the_user_has_added_survives() {
    in_format_1(|sandbox, db| {
        db.execute(
            "ALTER TABLE stripe_charges ADD COLUMN note text DEFAULT 'new' CHECK (note <> '');
             UPDATE stripe_charges SET note = 'mine';
             CREATE INDEX by_note ON stripe_charges (note);
             CREATE VIEW notes AS SELECT id, note FROM stripe_charges;
             CREATE TABLE log (id text);
             CREATE TABLE bookings (payout text REFERENCES stripe_payouts (id));
             INSERT INTO bookings SELECT id FROM stripe_payouts;
             ALTER TABLE stripe_prices ADD COLUMN account_id text;
             UPDATE stripe_prices SET account_id = '4711'",
        );
        db.execute(match db {
            Database::Sqlite(_) => {
                "CREATE TRIGGER logging AFTER INSERT ON stripe_charges BEGIN INSERT INTO log VALUES (new.id); END"
            }
            Database::Postgres { .. } => {
                "CREATE FUNCTION logging() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN INSERT INTO log VALUES (new.id); RETURN new; END';
                 CREATE TRIGGER logging AFTER INSERT ON stripe_charges FOR EACH ROW EXECUTE FUNCTION logging()"
            }
        });
        let new = sandbox
            .sim
            .stripe()
            .create("charges", Change::new())
            .unwrap();
        sandbox
            .sim
            .stripe()
            .create("prices", Change::new())
            .unwrap();
        sync(sandbox, db)
            .succeeds()
            .said("`account_id` of your own");
        assert!(!sync(sandbox, db).succeeds().stderr.contains("of your own"));

        assert_eq!(db.query("SELECT id FROM log"), [&*new]);
        assert_eq!(db.query("SELECT id FROM notes WHERE note <> 'mine'"), [new]);
        assert_eq!(
            sorted(db.query("SELECT DISTINCT account_id FROM stripe_prices")),
            ["4711", "NULL"]
        );
        let joined = "SELECT count(*) FROM bookings JOIN stripe_payouts ON id = payout";
        assert_eq!(
            db.query(joined),
            db.query("SELECT count(*) FROM stripe_payouts")
        );
        db.execute("DROP INDEX by_note");
        // The new key lets another account have the same id.
        db.execute(
            "INSERT INTO stripe_charges (id, content, deleted, account_id, _synced_at)
             SELECT id, content, deleted, 'acct_other', _synced_at FROM stripe_charges",
        );
        sandbox
            .reading(&format!("verify {}", db.address()))
            .succeeds();
        sync(sandbox, db)
            .args("--connected all")
            .fails(1, &["stripe_prices", "--prefix"]);
    });
}

#[test]
fn an_upgrade_that_fails_at_its_last_step_leaves_format_1() {
    in_format_1(|sandbox, db| {
        let (rows, tables) = (ledger(sandbox, db), db.tables());
        db.execute(match db {
            Database::Sqlite(_) => {
                "CREATE TRIGGER veto BEFORE DELETE ON _paysluice BEGIN SELECT RAISE(ABORT, 'no'); END"
            }
            Database::Postgres { .. } => "CREATE RULE veto AS ON DELETE TO _paysluice DO INSTEAD NOTHING",
        });
        upgrade(sandbox, db).fails(1, &["_paysluice"]);
        assert_eq!(
            (db.query(FORMAT), db.tables()),
            (vec!["1".to_owned()], tables)
        );
        assert_eq!(ledger(sandbox, db), rows);
    });
}

#[test]
fn a_full_disk_during_the_upgrade_leaves_format_1() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    db.execute(include_str!("fixtures/format-1-sqlite.sql"));
    let rows = ledger(&sandbox, &db);
    upgrade(&sandbox, &db)
        .disk_full_at(100_000)
        .fails(1, &["database"]);
    assert_eq!(
        (db.query(FORMAT), ledger(&sandbox, &db)),
        (vec!["1".to_owned()], rows)
    );
    sync(&sandbox, &db).succeeds();
}

#[test]
fn a_kill_during_the_upgrade_leaves_format_1() {
    let sandbox = shop();
    let db = Database::postgres(&sandbox);
    db.execute(include_str!("fixtures/format-1-postgres.sql"));
    // Its last step waits for good.
    db.execute(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN old; END';
         CREATE TRIGGER stall BEFORE DELETE ON _paysluice FOR EACH ROW EXECUTE FUNCTION stall()",
    );
    let rows = ledger(&sandbox, &db);
    let is_stalled = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let mut killed = upgrade(&sandbox, &db).spawn();
    killed.reaches("its last step", || !db.query(is_stalled).is_empty());
    killed.signal(Signal::KILL);
    killed.wait().exited(-9);
    db.execute("DROP TRIGGER stall ON _paysluice");
    assert_eq!(
        (db.query(FORMAT), ledger(&sandbox, &db)),
        (vec!["1".to_owned()], rows)
    );
    sync(&sandbox, &db).succeeds();
}

#[test]
fn a_publication_of_some_columns_keeps_the_key_that_it_needs() {
    let sandbox = shop();
    let db = Database::postgres(&sandbox);
    db.execute(include_str!("fixtures/format-1-postgres.sql"));
    db.execute("CREATE PUBLICATION amounts FOR TABLE stripe_charges (id, amount)");
    let charge = sandbox.sim.stripe().ids("charges").unwrap().remove(0);
    sandbox
        .sim
        .stripe()
        .update("charges", &charge, Change::new())
        .unwrap();
    sync(&sandbox, &db)
        .succeeds()
        .said("`stripe_charges` keeps its old key");
    sandbox
        .reading(&format!("verify {}", db.address()))
        .succeeds();
}
