//! Which rows `report` and `export ledger` have for a range, and when that range is whole.

use std::time::Duration;

use paysluice_sim::{Change, Fault, FilterClock, Movement, Scenario};
use serde_json::Value;

use crate::support::{Database, Sandbox, json, json_lines, second};

const STRIPE: &str = "sync stripe --resources balance_transactions --out books.db";

fn report(sandbox: &Sandbox, flags: &str) -> Value {
    let call = sandbox.paysluice("report books.db --format json");
    json(call.args(flags).succeeds().stdout)
}

fn export(sandbox: &Sandbox, flags: &str, column: &str) -> Vec<String> {
    let call = sandbox.paysluice("export ledger books.db").args(flags);
    let rows = json_lines(&call.succeeds().stdout);
    let text = |row: &Value| row[column].to_string().replace('"', "");
    rows.iter().map(text).collect()
}

/// Both commands say that rows may be missing, and the export writes none.
fn assert_falls_short(sandbox: &Sandbox, flags: &str, words: &[&str]) {
    let export = sandbox.paysluice("export ledger books.db").args(flags);
    assert_eq!(export.fails(75, words).stdout, "");
    let report = sandbox.paysluice("report books.db").args(flags);
    report.fails(75, words);
}

fn add_stripe_rows(sandbox: &Sandbox, count: u32) {
    let spring = second("2026-03-01T00:00:00Z")..second("2026-05-30T00:00:00Z");
    let stripe = sandbox.sim.stripe();
    stripe
        .create_many("balance_transactions", count, spring, Change::new())
        .unwrap();
}

/// Runs a sync whose requests fail from the `nth` on.
fn sync_in_part(sandbox: &Sandbox, command: &str, nth: u64) {
    let from = sandbox.requests() + nth;
    sandbox.sim.fail_from(from, Fault::status(400));
    sandbox.reading(command).run().exited(1);
    sandbox.sim.recover();
}

#[test]
fn a_payment_that_paypal_booked_when_it_was_updated_is_in_that_month() {
    let mut scenario = Scenario::default();
    scenario.paypal.reading.clock = FilterClock::Update;
    let sandbox = Sandbox::new(scenario);
    for (cents, began, updated) in [
        (10_000, "01-10", "01-10"),
        (100_000, "01-30", "02-02"),
        (5000, "02-10", "02-10"),
    ] {
        let noon = |day| second(&format!("2026-{day}T12:00:00Z"));
        let sale = Movement::new("T0006", "USD", cents).at(noon(began));
        sandbox.sim.paypal().add(sale.updated(noon(updated)));
    }
    for since in ["2026-02", "2026-01"] {
        let sync = sandbox.reading("sync paypal --out books.db");
        sync.arg("--since").arg(since).succeeds();
        let february = &report(&sandbox, "--month 2026-02")["periods"][0];
        let figures = ["opening", "sale", "closing", "reconciliation"];
        assert_eq!(
            figures.map(|name| february[name].to_string()),
            ["100", "1050", "1150", "\"reconciled\""]
        );
        assert_eq!(
            export(&sandbox, "--month 2026-02", "occurred_at"),
            ["2026-01-30T12:00:00Z", "2026-02-10T12:00:00Z"]
        );
    }
    assert_eq!(export(&sandbox, "--month 2026-01", "net"), ["100"]);
}

#[test]
fn a_payment_that_is_listed_before_the_start_and_booked_after_it_gets_advice_that_helps() {
    let sandbox = Sandbox::new(Scenario::default());
    let sync = "sync paypal --out books.db";
    let sale = Movement::new("T0006", "USD", 700).at(second("2026-01-20T12:00:00Z"));
    let sale = sale.updated(second("2026-02-02T12:00:00Z"));
    sandbox.sim.paypal().add(sale);
    sandbox.reading(sync).args("--since 2026-02").succeeds();
    let report_fails = sandbox.paysluice("report books.db");
    report_fails.fails(1, &["differs by 7 USD", "an earlier --since"]);
    let verified = sandbox.reading("verify books.db").run();
    verified.exited(1).said("an earlier --since");

    sandbox.reading(sync).args("--since 2026-01").succeeds();
    assert_eq!(export(&sandbox, "--month 2026-02", "net"), ["7"]);
    report(&sandbox, "");
}

#[test]
fn the_rows_of_one_second_are_exported_in_paypals_order() {
    let sandbox = Sandbox::new(Scenario::default());
    let ids = ["M", "Z", "A", "Q"];
    for id in ids {
        let sale = Movement::new("T0006", "USD", 100).id(id);
        let sale = sale.at(second("2026-05-10T10:00:00Z"));
        sandbox.sim.paypal().add(sale);
    }
    for db in [Database::sqlite(&sandbox), Database::postgres(&sandbox)] {
        let sync = sandbox.reading("sync paypal --since 2026-05");
        sync.arg("--out").arg(db.address()).succeeds();
        let export = sandbox.paysluice("export ledger").arg(db.address());
        let rows = json_lines(&export.succeeds().stdout);
        assert_eq!(Vec::from_iter(rows.iter().map(|it| &it["source_id"])), ids);
    }
}

#[test]
fn a_first_sync_of_stripe_that_lost_a_page_is_not_the_whole_until_it_is_finished() {
    let sandbox = Sandbox::new(Scenario::default());
    add_stripe_rows(&sandbox, 900);
    sync_in_part(&sandbox, STRIPE, 8);
    let stored = Database::sqlite(&sandbox).query("SELECT count(*) FROM ledger");
    assert!((1..900).contains(&stored[0].parse().unwrap()), "{stored:?}");
    for open_start in ["", "--until 2026-05-30"] {
        assert_falls_short(&sandbox, open_start, &["Stripe", "has not finished"]);
    }
    sandbox.reading(STRIPE).succeeds();
    assert_eq!(export(&sandbox, "", "net").len(), 900);
}

#[test]
fn a_first_sync_of_paypal_that_stopped_halfway_is_not_the_whole() {
    let (sandbox, sync) = (Sandbox::march(0, 20), "sync paypal --out books.db");
    sync_in_part(&sandbox, sync, 40);
    for open_end in ["", "--since 2024-01"] {
        assert_falls_short(&sandbox, open_end, &["PayPal", "has not finished"]);
    }
    sandbox.reading(sync).succeeds();
    assert_eq!(export(&sandbox, "", "net").len(), 20);
}

#[test]
fn a_database_is_whole_from_its_start_until_an_earlier_one_is_asked_for_and_not_reached() {
    for sync in [STRIPE, "sync paypal --out books.db"] {
        let sandbox = Sandbox::march(0, 20);
        add_stripe_rows(&sandbox, 20);
        sandbox.reading(sync).args("--since 2026-04").succeeds();
        report(&sandbox, "");

        sync_in_part(&sandbox, &format!("{sync} --since 2026-01"), 1);
        assert_falls_short(&sandbox, "", &["has not finished"]);
        report(&sandbox, "--since 2026-04");
        sandbox.reading(sync).succeeds();
        assert_eq!(export(&sandbox, "", "net").len(), 20);
    }
}

#[test]
fn two_months_with_a_gap_between_them_are_not_the_whole() {
    let sandbox = Sandbox::march(0, 20);
    for month in ["2026-01", "2026-03"] {
        let export = sandbox.reading("export paypal --out books.db");
        export.arg("--month").arg(month).succeeds();
    }
    assert_falls_short(&sandbox, "", &["2026-02-01T00:00:00Z and from 2026-03-01"]);
    assert_eq!(export(&sandbox, "--since 2026-03", "net").len(), 20);
}

#[test]
fn a_provider_with_tables_and_no_row_in_the_ledger_is_missed() {
    let sandbox = Sandbox::march(5, 5);
    add_stripe_rows(&sandbox, 3);
    for what in ["paypal --since 2026-03", "stripe --resources charges"] {
        sandbox.reading("sync --out books.db").args(what).succeeds();
    }
    for range in ["", "--month 2026-03"] {
        assert_falls_short(&sandbox, range, &["Stripe", "balance_transactions"]);
    }
    sandbox.reading(STRIPE).succeeds();
    assert_eq!(export(&sandbox, "", "net").len(), 8);
}

#[test]
fn a_month_is_whole_only_once_a_sync_has_run_an_hour_after_it() {
    let sandbox = Sandbox::new(Scenario {
        now: "2026-05-31T23:55:00Z".parse().unwrap(),
        ..Scenario::default()
    });
    let late = Change::new().late(Duration::from_mins(50));
    let stripe = sandbox.sim.stripe();
    stripe.create("balance_transactions", late).unwrap();
    sandbox.sim.advance(Duration::from_mins(35));
    sandbox.reading(STRIPE).succeeds();
    assert_falls_short(&sandbox, "--month 2026-05", &["may still list rows"]);
    report(&sandbox, "--since 2026-05");

    sandbox.sim.advance(Duration::from_mins(31));
    sandbox.reading(STRIPE).succeeds();
    assert_eq!(export(&sandbox, "--month 2026-05", "net").len(), 1);
    let may = &report(&sandbox, "--month 2026-05")["periods"][0];
    assert_eq!(may["partial"], false);
}

#[test]
fn a_stablecoin_has_a_section_of_its_own_in_every_format() {
    let sandbox = Sandbox::new(Scenario::default());
    for currency in ["usd", "usdc"] {
        let row = Change::new().set("currency", currency);
        let stripe = sandbox.sim.stripe();
        stripe.create("balance_transactions", row).unwrap();
    }
    sandbox.reading(STRIPE).succeeds();
    for (format, expected) in [
        ("table", "Stripe USDC: reconciled"),
        ("csv", ",stripe,USDC,payments,0,"),
        ("json", r#""currency":"USDC""#),
        ("html", "<h2>Stripe USDC</h2>"),
    ] {
        let report = sandbox.paysluice("report books.db --format").arg(format);
        assert!(report.succeeds().stdout.contains(expected), "{format}");
    }
    let currencies = export(&sandbox, "", "currency");
    assert!(currencies.contains(&"USDC".to_owned()));
}

#[test]
fn a_month_in_which_paypal_listed_no_row_while_its_balance_moved_is_not_exported() {
    let sandbox = Sandbox::march(0, 0);
    let (paypal, at) = (sandbox.sim.paypal(), crate::support::second);
    for day in ["03-15", "04-15", "05-15"] {
        paypal.add(
            paysluice_sim::Movement::new("T0006", "USD", 100)
                .at(at(&format!("2026-{day}T12:00:00Z"))),
        );
    }
    paypal.omit(
        at("2026-04-01T00:00:00Z")..at("2026-05-01T00:00:00Z"),
        u32::MAX,
    );
    let sync = sandbox.reading("sync paypal --since 2026-03-01 --out books.db");
    sync.succeeds().said("do not add up");
    let export = |month| sandbox.paysluice(&format!("export ledger books.db --month {month}"));
    export("2026-04").fails(75, &["has listed no row", "--repair"]);
    export("2026-03").succeeds();
    paypal.omit(0..0, 0);
    sandbox.reading("verify books.db --repair").succeeds();
    assert_eq!(export("2026-04").succeeds().stdout.lines().count(), 1);
}
