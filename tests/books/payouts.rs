//! `report --by payout`, `export ledger --payout`, and the money that is on its way or held back.

use paysluice_sim::{Change, Movement, Scenario, Shop};
use serde_json::{Value, json};

use super::{
    LISTS, billionths, create, databases, export, later, list, no_trade, only, report, run, shop,
    stripe_row, sync, sync_call, synced,
};
use crate::support::{Database, Sandbox, second};

/// An automatic payout of these rows, which arrives two days later.
fn pay_out(sandbox: &Sandbox, time: &str, amount: i64, rows: &[&String]) -> String {
    let arrival = (second(time) / 86_400 + 2) * 86_400;
    let payout = Change::new()
        .at(second(time))
        .set("currency", "usd")
        .set("amount", amount);
    let payout = payout
        .set("automatic", true)
        .set("reconciliation_status", "completed");
    let id = create(
        sandbox,
        "payouts",
        payout.set("status", "paid").set("arrival_date", arrival),
    );
    let own = create(
        sandbox,
        "balance_transactions",
        stripe_row(time, "payout", -amount).set("source", &*id),
    );
    for row in rows.iter().copied().chain([&own]) {
        sandbox
            .sim
            .stripe()
            .update("balance_transactions", row, Change::new().paid_out_by(&id))
            .unwrap();
    }
    id
}

fn net(rows: &[Value]) -> i128 {
    rows.iter().map(|row| billionths(&row["net"])).sum()
}

#[test]
fn each_of_a_shops_automatic_payouts_is_explained_by_its_rows() {
    let shop = Some(Shop::YEAR);
    let sandbox = Sandbox::new(Scenario {
        shop,
        ..Scenario::default()
    });
    let truth = sandbox.sim.stripe().objects("payouts").unwrap();
    assert!(truth.iter().any(|payout| payout["status"] == "failed"));
    for db in databases(&sandbox) {
        sync(&sandbox, &db);
        let report = report(&sandbox, &db, "--by payout");
        let payouts = list(&report, "payouts");
        for true_one in &truth {
            let id = true_one["id"].as_str().unwrap();
            let payout = only(payouts, &[("id", id)]);
            assert_eq!(payout["status"], true_one["status"]);
            assert_eq!(
                payout["returned_at"].is_string(),
                true_one["status"] == "failed"
            );
            assert_eq!(
                payout["explained"],
                true_one["reconciliation_status"] == "completed"
            );
            assert_eq!(payout["kind"] == "manual", true_one["automatic"] == false);
            if true_one["status"] == "failed" && payout["explained"] == true {
                let rows = export(&sandbox, &db, &format!("--payout {id} --details"));
                assert_eq!(
                    (net(&rows), json!(rows.len())),
                    (billionths(&payout["amount"]), payout["rows"].clone())
                );
                assert!(rows.iter().all(|row| row["payout_arrival"].is_string()));
            }
        }
        let withdrawal = payouts
            .iter()
            .find(|it| it["kind"] == "withdrawal")
            .unwrap();
        let command = format!(
            "export ledger --payout {}",
            withdrawal["id"].as_str().unwrap()
        );
        run(&sandbox, &db, &command).fails(1, &["no particular rows"]);
        let table = run(&sandbox, &db, "report --by payout").succeeds().stdout;
        let mut lines = table.lines();
        let line = lines.find(|it| it.contains(" withdrawal ")).unwrap();
        assert!(line.contains("nothing to match"), "{line}");
        let unknown =
            run(&sandbox, &db, "export ledger --payout sk_hush").fails(1, &["--by payout"]);
        assert!(!unknown.stderr.contains("hush"));
    }
}

#[test]
fn a_failed_payout_shows_with_its_return_and_keeps_the_rows_that_a_later_one_pays_again() {
    let sandbox = no_trade();
    let row = |change| create(&sandbox, "balance_transactions", change);
    let sale = row(stripe_row("2026-04-20T10:00:00Z", "charge", 10_000).set("fee", 300));
    let first = pay_out(&sandbox, "2026-04-30T06:00:00Z", 9700, &[&sale]);
    let db = synced(&sandbox);

    later(&sandbox);
    let now = sandbox.sim.now().to_string();
    sandbox
        .sim
        .stripe()
        .update("payouts", &first, Change::new().set("status", "failed"))
        .unwrap();
    row(stripe_row(&now, "payout_reversal", 9700).set("source", &*first));
    let again = pay_out(&sandbox, &now, 9700, &[&sale]);
    later(&sandbox);
    sync(&sandbox, &db);

    let by_payout = report(&sandbox, &db, "--by payout");
    for id in [&first, &again] {
        let payout = only(list(&by_payout, "payouts"), &[("id", id)]);
        assert_eq!(
            json!([payout["explained"], payout["sales"], payout["fees"]]),
            json!([true, 100, -3])
        );
        assert_eq!(
            net(&export(&sandbox, &db, &format!("--payout {id}"))),
            97_000_000_000
        );
    }
    let month = |name| {
        only(
            list(&by_payout, "periods"),
            &[("provider", "stripe"), ("period", name)],
        )
    };
    assert_eq!(
        json!([month("2026-04")["closing"], month("2026-04")["in_transit"]]),
        json!([0, 97])
    );
    assert_eq!(
        json!([
            month("2026-06")["payout"],
            month("2026-06")["payout_returned"]
        ]),
        json!([0, 97])
    );

    let may = report(&sandbox, &db, "--month 2026-05 --by payout");
    assert_eq!(
        only(list(&may, "payouts"), &[("id", &first)])["arrival_date"],
        "2026-05-02"
    );

    let table = run(&sandbox, &db, "report --since 2026-06")
        .succeeds()
        .stdout;
    assert!(table.contains("-97.00            97.00"), "{table}");
    let lines = run(&sandbox, &db, "report --since 2026-06 --by payout")
        .succeeds()
        .stdout;
    assert!(lines.contains(&format!("{first}  return ")), "{lines}");
}

#[test]
fn a_payout_that_its_rows_do_not_add_up_to_is_a_difference() {
    let sandbox = no_trade();
    let sale = create(
        &sandbox,
        "balance_transactions",
        stripe_row("2026-03-20T10:00:00Z", "charge", 10_000),
    );
    let id = pay_out(&sandbox, "2026-04-02T06:00:00Z", 9900, &[&sale]);
    let db = synced(&sandbox);
    for command in [
        "report",
        "report --by payout",
        "close --month 2026-04",
        &format!("export ledger --payout {id}"),
    ] {
        run(&sandbox, &db, command).fails(1, &[&id, "differs by -1 USD"]);
    }
    run(&sandbox, &db, "report --month 2026-03").succeeds();
}

#[test]
fn a_payout_with_rows_from_before_the_sync_is_no_difference_but_one_that_lost_them_is() {
    let sandbox = no_trade();
    let sale = |time| {
        create(
            &sandbox,
            "balance_transactions",
            stripe_row(time, "charge", 5000),
        )
    };
    let sales = [sale("2026-03-20T10:00:00Z"), sale("2026-04-01T10:00:00Z")];
    let id = pay_out(
        &sandbox,
        "2026-04-02T06:00:00Z",
        10_000,
        &[&sales[0], &sales[1]],
    );
    let db = Database::sqlite(&sandbox);
    sync_call(
        &sandbox,
        &db,
        &format!("stripe --resources {LISTS} --since 2026-04-01"),
    )
    .succeeds();
    assert_eq!(
        report(&sandbox, &db, "--by payout")["payouts"][0]["explained"],
        false
    );
    run(&sandbox, &db, &format!("export ledger --payout {id}")).fails(75, &["earlier --since"]);

    sync_call(
        &sandbox,
        &db,
        &format!("stripe --resources {LISTS} --since 2026-03-01"),
    )
    .succeeds();
    assert_eq!(
        report(&sandbox, &db, "--by payout")["payouts"][0]["explained"],
        true
    );
    db.execute("UPDATE ledger SET payout_id = NULL");
    run(&sandbox, &db, "report").fails(1, &["differs by 100 USD"]);
}

#[test]
fn what_paypal_withholds_at_a_months_end_is_what_its_own_balance_has() {
    let sandbox = shop();
    // In Berlin, April has begun.
    let hold = Movement::new("T2103", "USD", -4321).at(second("2026-03-31T23:00:00Z"));
    sandbox.sim.paypal().add(hold);
    let db = synced(&sandbox);
    for (zone, end) in [
        ("UTC", "2026-03-31T23:59:59Z"),
        ("Europe/Berlin", "2026-03-31T21:59:59Z"),
    ] {
        let report = report(
            &sandbox,
            &db,
            &format!("--month 2026-03 --timezone {zone} --currency usd"),
        );
        let march = only(list(&report, "periods"), &[("provider", "paypal")]);
        let truth = &sandbox.sim.paypal().balances(second(end))["USD"];
        let found = ["closing", "withheld"].map(|name| billionths(&march[name]) / 10_000_000);
        assert_eq!(found, [truth.available, truth.withheld].map(i128::from));
    }
}
