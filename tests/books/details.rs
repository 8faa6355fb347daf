//! `ledger_details`, and `export ledger --details`.

use std::time::Duration;

use paysluice_sim::{Change, Movement};
use serde_json::{Value, json};

use super::{
    LISTS, create, databases, export, later, no_trade, only, run, shop, stripe_row, sync,
    sync_call, synced,
};
use crate::support::{Database, assert_same, second, sorted};

const LEDGER_COLUMNS: &str = "provider, account, source_id, occurred_at, category, code, currency, gross, fee, \
    net, reference, payout_id, description";
const OWN_COLUMNS: &str = "customer, counterparty, country, payment_id, invoice_number, order_id, \
    original_amount, original_currency, sales_tax, fee_tax, payout_arrival";

/// The stored details, which must have each of the ledger's rows exactly as often as that has.
#[track_caller]
fn stored(db: &Database) -> Vec<String> {
    let rows = |columns: &str, table| sorted(db.query(&format!("SELECT {columns} FROM {table}")));
    assert_same(
        &rows(LEDGER_COLUMNS, "ledger_details"),
        &rows(LEDGER_COLUMNS, "ledger"),
    );
    rows(
        &format!("{LEDGER_COLUMNS}, {OWN_COLUMNS}"),
        "ledger_details",
    )
}

fn cells(row: &Value, columns: &str) -> Value {
    columns
        .split(' ')
        .map(|column| row[column].clone())
        .collect()
}

#[test]
fn each_of_a_shops_payments_has_the_customer_invoice_and_order_that_stripe_has() {
    let sandbox = shop();
    let [rows, from_postgres] = databases(&sandbox).map(|db| {
        sync(&sandbox, &db);
        assert!(stored(&db).len() > 200);
        sorted_rows(export(&sandbox, &db, "--details"))
    });
    assert_same(&rows, &from_postgres);

    let stripe = sandbox.sim.stripe();
    let object = |resource, id: &Value| stripe.object(resource, id.as_str().unwrap()).unwrap();
    let links = stripe.objects("invoice_payments").unwrap();
    let (mut invoiced, mut converted, mut taxed, mut claims) = (0, 0, 0, 0);
    for row in rows.iter().filter(|row| row["provider"] == "stripe") {
        let charge = match row["code"].as_str().unwrap() {
            "charge" => object("charges", &row["reference"]),
            "refund" => object("charges", &object("refunds", &row["reference"])["charge"]),
            "dispute" => object("charges", &object("disputes", &row["reference"])["charge"]),
            _ => continue,
        };
        let link = links
            .iter()
            .find(|it| it["payment"]["payment_intent"] == charge["payment_intent"]);
        let invoice = link.map_or(Value::Null, |link| object("invoices", &link["invoice"]));
        let expected = json!([
            charge["id"],
            charge["customer"],
            object("customers", &charge["customer"])["name"],
            invoice["number"],
            charge["metadata"]["order_id"],
            charge["currency"].as_str().unwrap().to_uppercase(),
        ]);
        assert_eq!(
            cells(
                row,
                "payment_id customer counterparty invoice_number order_id original_currency"
            ),
            expected
        );
        invoiced += usize::from(link.is_some());
        converted += usize::from(row["original_amount"] != row["gross"]);
        taxed += usize::from(row["sales_tax"].as_f64().is_some_and(|tax| tax != 0.0));
        claims += usize::from(row["code"] != "charge");
    }
    assert!(
        [invoiced, converted, taxed, claims]
            .iter()
            .all(|&count| count > 0)
    );
}

fn sorted_rows(mut rows: Vec<Value>) -> Vec<Value> {
    rows.sort_by_key(Value::to_string);
    rows
}

#[test]
fn details_follow_their_records_in_whatever_order_those_arrive() {
    let sandbox = shop();
    let lists = Vec::from_iter(LISTS.split(','));
    let orders = [lists.clone(), lists.iter().rev().copied().collect()];
    for (db, lists) in databases(&sandbox).iter().zip(orders) {
        sync_call(&sandbox, db, "paypal --since 2026-05-01").succeeds();
        for count in 1..=lists.len() {
            sync_call(
                &sandbox,
                db,
                &format!("stripe --resources {}", lists[..count].join(",")),
            )
            .succeeds();
        }
        let stripe = sandbox.sim.stripe();
        for id in stripe.ids("customers").unwrap().iter().take(5) {
            stripe
                .update("customers", id, Change::new().set("name", db.address()))
                .unwrap();
        }
        sandbox.sim.advance(Duration::from_hours(9 * 24));
        sync(&sandbox, db);
        let followed = stored(db);
        assert!(followed.iter().any(|row| row.contains(&db.address())));

        // With no table, an export joins the records itself.
        let exported = export(&sandbox, db, "--details");
        db.execute("DROP TABLE ledger_details");
        assert_same(&export(&sandbox, db, "--details"), &exported);
        sync(&sandbox, db);
        assert_same(&stored(db), &followed);

        let stamp = || db.query("SELECT max(_synced_at) FROM ledger_details");
        let before = stamp();
        sync(&sandbox, db);
        assert_eq!(stamp(), before);
    }
}

#[test]
fn a_refund_or_dispute_has_its_payments_details_and_its_own_amount() {
    let sandbox = no_trade();
    let time = "2026-03-10T10:00:00Z";
    let pounds = |amount: i64| {
        Change::new()
            .at(second(time))
            .set("currency", "gbp")
            .set("amount", amount)
    };
    let customer = create(
        &sandbox,
        "customers",
        Change::new().at(second(time)).set("name", "Ada Ltd"),
    );
    let intent = create(
        &sandbox,
        "payment_intents",
        pounds(1200).set("metadata", json!({})),
    );
    let charge = pounds(1200)
        .set("customer", &*customer)
        .set("payment_intent", &*intent);
    let charge = create(&sandbox, "charges", charge.set("metadata", json!({})));
    let session = Change::new()
        .at(second(time))
        .set("currency", "gbp")
        .set("payment_intent", &*intent);
    let session = session
        .set("amount_total", 1200)
        .set("total_details", json!({ "amount_tax": 200 }));
    create(
        &sandbox,
        "checkout/sessions",
        session.set("metadata", json!({ "order_id": "A-7" })),
    );
    let fees = json!([{ "amount": 50, "type": "stripe_fee" }, { "amount": 10, "type": "tax" }]);
    let sale = stripe_row(time, "charge", 1500)
        .set("fee", 60)
        .set("fee_details", fees);
    create(
        &sandbox,
        "balance_transactions",
        sale.set("source", &*charge),
    );
    for (resource, code, pence, cents) in [
        ("refunds", "refund", 400, -500),
        ("disputes", "dispute", 1200, -1490),
        ("disputes", "dispute", 100, -125),
    ] {
        let claim = create(&sandbox, resource, pounds(pence).set("charge", &*charge));
        create(
            &sandbox,
            "balance_transactions",
            stripe_row(time, code, cents).set("source", claim),
        );
    }

    let db = synced(&sandbox);
    assert_eq!(stored(&db).len(), 4);
    let mut rows = export(&sandbox, &db, "--details");
    rows.sort_by_key(|row| super::billionths(&row["gross"]));
    let amounts = rows
        .iter()
        .map(|row| cells(row, "gross original_amount sales_tax fee_tax"));
    let expected = json!([
        [-14.9, -12, -2, 0],
        [-5, -4, null, 0],
        [-1.25, -1, null, 0],
        [15, 12, 2, -0.1]
    ]);
    assert_eq!(Value::from_iter(amounts), expected);
    for row in &rows {
        let shared = cells(
            row,
            "payment_id counterparty order_id original_currency booked_on",
        );
        assert_eq!(
            shared,
            json!([charge, "Ada Ltd", "A-7", "GBP", "2026-03-10"])
        );
    }
    let in_hawaii = export(&sandbox, &db, "--details --timezone -11:00");
    assert_eq!(in_hawaii[0]["booked_on"], "2026-03-09");
}

#[test]
fn paypals_repeats_stay_and_a_row_that_paypal_withdraws_goes() {
    let (sandbox, at) = (no_trade(), second("2026-05-30T10:00:00Z"));
    let paypal = sandbox.sim.paypal();
    let sale = Movement::new("T0006", "EUR", 11_900)
        .at(at)
        .id("SALE")
        .text("invoice_id", "INV-1");
    let sale = sale
        .text("custom_field", "order-1")
        .part("sales_tax_amount", 1900);
    paypal.add(sale.clone());
    paypal.add(sale);
    let follow = |code, amount, id, cause| {
        paypal.add(
            Movement::new(code, "EUR", amount)
                .at(at + 60)
                .id(id)
                .refers_to(cause),
        )
    };
    follow("T1107", -11_900, "WHOLE", "SALE");
    follow("T1107", -1000, "PART", "SALE");
    follow("T1110", -500, "HOLD", "SALE");
    follow("T1111", 500, "RELEASE", "HOLD");

    let db = synced(&sandbox);
    assert_eq!(stored(&db).len(), 6);
    let rows = export(&sandbox, &db, "--details");
    for row in &rows {
        assert_eq!(
            cells(row, "payment_id invoice_number order_id"),
            json!(["SALE", "INV-1", "order-1"])
        );
    }
    let taxes = ["WHOLE", "PART", "RELEASE"]
        .map(|id| only(&rows, &[("source_id", id)])["sales_tax"].clone());
    assert_eq!(json!(taxes), json!([-19, null, null]));

    paypal.remove("PART").unwrap();
    later(&sandbox);
    sandbox.reading("verify --repair").arg(db.address()).run();
    assert_eq!(stored(&db).len(), 5);
}

#[test]
fn names_leave_the_details_with_erase_a_stricter_setting_or_an_exports_own() {
    let sandbox = shop();
    let db = synced(&sandbox);
    let named = |rows: &str| {
        db.query(&format!(
            "SELECT count(counterparty) FROM ledger_details WHERE {rows}"
        ))
    };
    let dropped = export(
        &sandbox,
        &db,
        "--details --personal-data drop --keep-field metadata.order_id",
    );
    assert!(dropped.iter().all(|row| row["counterparty"].is_null()));
    let with_orders = dropped.iter().filter(|row| row["order_id"].is_string());
    assert_eq!(
        sorted(with_orders.map(|row| row["provider"].as_str())).first(),
        Some(&Some("stripe"))
    );

    let customer = db
        .query("SELECT min(customer) FROM ledger_details")
        .remove(0);
    // Only the details still have the name then.
    db.execute("DROP TABLE stripe_customers");
    let theirs = format!("customer = '{customer}'");
    assert_ne!(named(&theirs), ["0"]);
    let erased = run(&sandbox, &db, &format!("erase --customer {customer}")).succeeds();
    assert!(erased.stdout.contains("in ledger_details"));
    assert_eq!(named(&theirs), ["0"]);

    assert_ne!(named("provider = 'paypal'"), ["0"]);
    sync_call(
        &sandbox,
        &db,
        "stripe --resources balance_transactions --personal-data drop",
    )
    .succeeds();
    assert_eq!(named("true"), ["0"]);
    stored(&db);
}

#[test]
fn a_users_own_view_of_that_name_stays_and_stops_no_sync() {
    let sandbox = no_trade();
    create(
        &sandbox,
        "balance_transactions",
        stripe_row("2026-03-10T10:00:00Z", "charge", 100),
    );
    for db in databases(&sandbox) {
        db.execute("CREATE VIEW ledger_details AS SELECT 7 AS mine");
        let flags = "stripe --resources balance_transactions";
        sync_call(&sandbox, &db, flags)
            .succeeds()
            .said("details are not stored");
        assert_eq!(db.query("SELECT * FROM ledger_details"), ["7"]);
        assert_eq!(export(&sandbox, &db, "--details").len(), 1);
    }
}

#[test]
fn details_damaged_by_hand_cost_an_export_no_row_and_a_repair_mends_them() {
    let (sandbox, at) = (no_trade(), second("2026-05-30T10:00:00Z"));
    for id in ["LOST", "EDITED"] {
        let sale = Movement::new("T0006", "EUR", 11_900).at(at).id(id);
        sandbox.sim.paypal().add(sale.text("invoice_id", "INV-1"));
    }
    for db in databases(&sandbox) {
        sync_call(&sandbox, &db, "paypal").succeeds();
        let whole = stored(&db);
        db.execute("DELETE FROM ledger_details WHERE source_id = 'LOST'");
        db.execute("UPDATE ledger_details SET invoice_number = 'typed'");
        assert_eq!(export(&sandbox, &db, "--details").len(), 2);

        let repair = sandbox.reading("verify --repair").arg(db.address());
        repair.succeeds();
        assert_eq!(stored(&db), whole);
    }
}
