//! One object that cannot be read stops nothing else.

use paysluice_mirror::{Ending, Endings, SyncOptions, VerifyOptions};
use paysluice_sim::{Change, Simulator};
use paysluice_stripe::Resource;

use super::{
    HOUR, assert_equal, client, create, days_ago, failed, history, only, present, simulator,
    simulator_with, sync,
};
use crate::support::{DAY, Scratch, in_both_databases};

/// The message of a sync in which only this table's family fails.
async fn failure(db: &Scratch, sim: &Simulator, options: &SyncOptions, table: &str) -> String {
    message(&db.try_sync(&client(sim), options).await.unwrap(), table)
}

fn message(endings: &Endings, table: &str) -> String {
    let Ending::Failed(error) = &endings[table] else {
        panic!("{endings:?}");
    };
    let family = table.trim_end_matches('s');
    assert!(
        failed(endings).iter().all(|it| it.starts_with(family)),
        "{endings:?}"
    );
    error.to_string()
}

#[tokio::test]
async fn nested_lists_that_one_parent_does_not_serve_are_no_error_and_keep_their_rows() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[
        Resource::ACCOUNT_EXTERNAL_ACCOUNTS,
        Resource::ACCOUNT_PERSONS,
        Resource::CHECKOUT_SESSION_LINE_ITEMS,
    ]);
    let accounts = history(&sim, "accounts", 3, (90, 80));
    let sessions = history(&sim, "checkout_sessions", 3, (90, 80));
    sim.stripe().release_control(&accounts[0]).unwrap();
    sim.refuse_stripe_path(
        &format!("checkout/sessions/{}/line_items", sessions[1]),
        404,
        None,
    );
    db.sync(&client(&sim), &options).await;

    sim.stripe().release_control(&accounts[1]).unwrap();
    sim.advance(DAY);
    db.sync(&client(&sim), &options).await;
    for (parents, children) in [
        ("accounts", "account_external_accounts"),
        ("checkout_sessions", "checkout_session_line_items"),
    ] {
        assert_equal(&db, &sim, parents).await;
        assert_eq!(present(&db, children, "id").await.len(), 2);
    }
    assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
}

#[tokio::test]
async fn an_account_that_leaves_keeps_its_row_and_is_no_error_and_no_difference() {
    let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::ACCOUNTS]));
    let accounts = history(&sim, "accounts", 3, (90, 80));
    sync(&db, &sim, &options).await;
    sim.stripe().leave_platform(&accounts[1]).unwrap();
    for _ in 0..2 {
        assert_eq!(db.verify(&client(&sim), true).await.differences, [].into());
        sim.advance(DAY);
        sync(&db, &sim, &options).await;
        assert_eq!(present(&db, "accounts", "id").await, accounts);
    }
}

#[tokio::test]
async fn an_id_that_fails_is_named_after_the_rest_and_tried_again() {
    for status in [400, 403, 500] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        // With a request for each customer's tax ids, changes are fetched by id.
        let options = only(&[Resource::CUSTOMER_TAX_IDS]);
        let ids = history(&sim, "customers", 60, (90, 80));
        sync(&db, &sim, &options).await;
        let change = Change::new().set("currency", "eur");
        sim.stripe().update_many("customers", &ids, change).unwrap();
        let (path, bad) = (format!("customers/{}", ids[7]), &ids[7]);
        sim.refuse_stripe_path(&path, status, None);
        for _ in 0..2 {
            sim.advance(HOUR);
            assert!(
                failure(&db, &sim, &options, "stripe_customers")
                    .await
                    .contains(bad)
            );
            let stale = "SELECT id FROM stripe_customers WHERE currency IS NOT 'EUR'";
            assert_eq!(db.rows(stale).await, [bad.as_str()]);
        }
        sim.allow_stripe_path(&path);
        sync(&db, &sim, &options).await;
        assert_equal(&db, &sim, "customers").await;
    }
}

#[tokio::test]
async fn a_404_for_a_kind_that_is_never_deleted_takes_no_row_out_of_the_ledger() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[Resource::BALANCE_TRANSACTIONS]);
    let pending = Change::new()
        .at(days_ago(&sim, 20))
        .set("available_on", days_ago(&sim, -9));
    let id = sim
        .stripe()
        .create("balance_transactions", pending)
        .unwrap();
    history(&sim, "balance_transactions", 150, (19, 10));
    sync(&db, &sim, &options).await;
    sim.refuse_stripe_path(
        &format!("balance_transactions/{id}"),
        404,
        Some("resource_missing"),
    );
    sync(&db, &sim, &options).await;
    assert_eq!(sim.stripe_reads()["balance_transactions/{}"], 1);
    assert_eq!(db.rows("SELECT count(*) FROM ledger").await, ["151"]);
}

#[tokio::test]
async fn an_outage_ends_the_fetching_soon() {
    let db = Scratch::sqlite();
    let sim = simulator();
    let options = only(&[Resource::CUSTOMER_TAX_IDS]);
    let ids = history(&sim, "customers", 200, (90, 80));
    sync(&db, &sim, &options).await;
    sim.stripe()
        .update_many("customers", &ids, Change::new())
        .unwrap();
    for id in &ids {
        sim.refuse_stripe_path(&format!("customers/{id}"), 503, None);
    }
    failure(&db, &sim, &options, "stripe_customers").await;
    assert!(sim.stripe_reads().get("customers/{}") < Some(&100));
}

in_both_databases! {
    async fn a_malformed_object_is_named_and_its_second_is_not_covered_until_it_is_mended(db) {
        for (list, field, table) in [
            (Resource::CHARGES, "amount", "stripe_charges"),
            (Resource::BALANCE_TRANSACTIONS, "fee", "stripe_balance_transactions"),
        ] {
            let (sim, options, name) = (simulator(), only(&[list]), list.name());
            let ids = history(&sim, name, 5, (90, 80));
            let set = |value: serde_json::Value| {
                sim.stripe().update(name, &ids[2], Change::new().set(field, value).silent()).unwrap();
            };
            set("personal words".into());
            for _ in 0..2 {
                let message = failure(&db, &sim, &options, table).await;
                assert!(message.contains(&ids[2]) && !message.contains("personal"), "{message}");
                assert_eq!(present(&db, name, "id").await.len(), 4);
            }
            let tables = paysluice_mirror::Status::read(&db.address).await.unwrap().tables;
            let own = tables.iter().find(|it| it.name == table).unwrap();
            assert_eq!(own.progress.covered.ranges().len(), 2);
            let client = client(&sim);
            let findings = paysluice_mirror::verify(&db.address, &client, &VerifyOptions::default()).await;
            assert!(message(&findings.unwrap().endings, table).contains(&ids[2]));

            set(0.into());
            sync(&db, &sim, &options).await;
            assert_equal(&db, &sim, name).await;
        }
    }

    async fn stablecoins_and_fractions_of_a_cent_have_exact_amounts(db) {
        let sim = simulator();
        for list in ["charges", "balance_transactions"] {
            sim.stripe().create(list, Change::new().set("currency", "usdc").set("amount", 1_050)).unwrap();
        }
        for (days, decimal) in [(3, "0.25"), (2, "1234.5"), (1, "0.000000000001")] {
            let price = Change::new().at(days_ago(&sim, days)).set("currency", "usd");
            let price = price.set("unit_amount", None::<i64>).set("unit_amount_decimal", decimal);
            sim.stripe().create("prices", price).unwrap();
        }
        sync(&db, &sim, &SyncOptions::default()).await;
        let amount = "rtrim(coalesce(CAST(amount AS text), 'none'), '0')";
        assert_eq!(present(&db, "prices", amount).await, ["0.0025", "12.345", "none"]);
        assert_eq!(present(&db, "charges", &format!("{amount} || currency")).await, ["10.5USDC"]);
        assert_eq!(db.rows("SELECT currency FROM ledger").await, ["USDC"]);
    }
}

#[tokio::test]
async fn an_invoice_whose_lines_fail_is_stored_and_named() {
    let db = Scratch::sqlite();
    let sim = simulator();
    let options = only(&[Resource::INVOICE_LINES]);
    let long = Change::new().items("lines", 12).at(days_ago(&sim, 90));
    let id = sim.stripe().create("invoices", long).unwrap();
    create(&sim, "invoices", 95);
    let path = format!("invoices/{id}/lines");
    sim.refuse_stripe_path(&path, 404, None);
    assert!(
        failure(&db, &sim, &options, "stripe_invoices")
            .await
            .contains(&id)
    );
    assert_equal(&db, &sim, "invoices").await;
    sim.allow_stripe_path(&path);
    sync(&db, &sim, &options).await;
    assert_eq!(present(&db, "invoice_lines", "id").await.len(), 13);
}

#[tokio::test]
async fn a_nested_list_that_the_key_may_not_read_does_not_fail_later_syncs() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "customers", 90);
    sync(&db, &sim, &SyncOptions::default()).await;
    sim.refuse_stripe_path(&format!("customers/{id}/payment_methods"), 403, None);
    let named = only(&[Resource::CUSTOMER_PAYMENT_METHODS]);
    assert!(
        failure(&db, &sim, &named, "stripe_customers")
            .await
            .contains("PaymentMethods")
    );
    sync(&db, &sim, &SyncOptions::default()).await;
}

#[tokio::test]
async fn a_payout_whose_rows_fail_is_named_and_the_others_are_linked() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let options = only(&[Resource::BALANCE_TRANSACTIONS]);
    let payouts = [90, 80].map(|days| {
        let at = Change::new().at(days_ago(&sim, days));
        let done = at.clone().set("reconciliation_status", "completed");
        let id = sim.stripe().create("payouts", done).unwrap();
        let row = at.set("reporting_category", "payout").set("source", &*id);
        sim.stripe()
            .create("balance_transactions", row.paid_out_by(&id))
            .unwrap();
        id
    });
    let path = format!("balance_transactions?payout={}", payouts[0]);
    sim.refuse_stripe_path(&path, 400, None);
    let message = failure(&db, &sim, &options, "stripe_balance_transactions").await;
    assert!(message.contains(&payouts[0]), "{message}");
    let linked = "SELECT payout_id FROM ledger WHERE payout_id IS NOT NULL ORDER BY occurred_at";
    assert_eq!(db.rows(linked).await, payouts[1..]);
    sim.allow_stripe_path(&path);
    sync(&db, &sim, &options).await;
    assert_eq!(db.rows(linked).await, payouts);
}

#[tokio::test]
async fn lines_that_share_an_id_are_all_kept_whichever_of_them_a_cursor_means() {
    for is_last in [false, true] {
        for (index, twin) in [(1, 0), (99, 50), (120, 99), (120, 98), (99, 98)] {
            let sim = simulator_with(|stripe| stripe.repeated_cursor_is_last = is_last);
            let (db, options) = (Scratch::sqlite(), only(&[Resource::INVOICE_LINES]));
            let lines = Change::new()
                .items("lines", 150)
                .repeat_item_id("lines", index, twin);
            sim.stripe().create("invoices", lines).unwrap();
            sync(&db, &sim, &options).await;
            super::assert_equal_children(&db, &sim, "invoice_lines", ("invoices", "lines")).await;
            assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
        }
    }
}

#[tokio::test]
async fn a_balance_transaction_with_no_readable_time_leaves_the_ledger_short() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    history(&sim, "balance_transactions", 6, (30, 10));
    let undated = Change::new().at(days_ago(&sim, 20)).set("created", "x");
    sim.stripe()
        .create("balance_transactions", undated)
        .unwrap();
    for _ in 0..2 {
        let options = only(&[Resource::BALANCE_TRANSACTIONS]);
        assert!(!failed(&db.try_sync(&client(&sim), &options).await.unwrap()).is_empty());
        assert_eq!(db.rows("SELECT count(*) FROM ledger").await, ["6"]);
        let statement = paysluice_mirror::statement(&db.address, Default::default()).await;
        assert!(statement.unwrap().coverage[0].falls_short);
    }
}
