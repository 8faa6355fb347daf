//! The typed columns of objects as three API versions have them.

use paysluice_schema::Value;
use paysluice_stripe::{Decimal, Object, Resource};

/// The named cells of an object's row, with `-` for null.
fn cells(resource: Resource, json: &str, names: &str) -> String {
    let mut object = Object::parse(resource, json).unwrap();
    object.parent = resource.parent().map(|_| "parent".to_owned());
    let batch = resource.batch(vec![object]).unwrap();
    let cell = |name| match batch.columns()[batch.schema().position(name).unwrap()].get(0) {
        Value::Null => "-".to_owned(),
        Value::Text(text) | Value::Json(text) => text.to_owned(),
        Value::Decimal(amount) => amount.to_string(),
        Value::Timestamp(time) => time.to_string(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        other => panic!("{other:?}"),
    };
    Vec::from_iter(names.split(' ').map(cell)).join(" ")
}

#[test]
fn an_invoice_has_its_time_and_its_subscription_in_every_version() {
    let names =
        "created subscription amount_due collection_method status_transitions_paid_at charge";
    for (version, json, expected) in [
        (
            "2018-02-28",
            r#"{"id":"in_1","date":86400,"subscription":"sub_1","billing":"send_invoice",
                "amount_due":1999,"currency":"usd","charge":"ch_1","closed":true}"#,
            "1970-01-02T00:00:00Z sub_1 19.99 send_invoice - ch_1",
        ),
        (
            "2023-10-16",
            r#"{"id":"in_1","created":86400,"subscription":{"id":"sub_1","object":"subscription"},
                "collection_method":"send_invoice","amount_due":1999,"currency":"jpy","charge":"ch_1",
                "status_transitions":{"paid_at":86401}}"#,
            "1970-01-02T00:00:00Z sub_1 1999 send_invoice 1970-01-02T00:00:01Z ch_1",
        ),
        (
            "2026-12-16.endive",
            r#"{"id":"in_1","created":86400,"parent":{"subscription_details":{"subscription":"sub_1"}},
                "collection_method":"send_invoice","amount_due":1990,"currency":"kwd",
                "status_transitions":{"paid_at":null}}"#,
            "1970-01-02T00:00:00Z sub_1 1.99 send_invoice - -",
        ),
    ] {
        assert_eq!(
            cells(Resource::INVOICES, json, names),
            expected,
            "{version}"
        );
    }
}

#[test]
fn a_line_and_an_item_have_their_price_and_product_in_every_version() {
    let plan = r#""plan":{"id":"gold","object":"plan","product":"prod_1"}"#;
    let price =
        r#""plan":{"id":"stale"},"price":{"id":"gold","object":"price","product":"prod_1"}"#;
    let pricing = r#""pricing":{"price_details":{"price":"gold","product":"prod_1"}}"#;
    for fields in [plan, price, pricing] {
        let line = format!(r#"{{"id":"il_1","period":{{"start":0,"end":60}},{fields}}}"#);
        assert_eq!(
            cells(Resource::INVOICE_LINES, &line, "price product period_end"),
            "gold prod_1 1970-01-01T00:01:00Z"
        );
    }
    for fields in [plan, price] {
        let item = format!(r#"{{"id":"si_1","quantity":3,{fields}}}"#);
        let found = cells(
            Resource::SUBSCRIPTION_ITEMS,
            &item,
            "price product quantity",
        );
        assert_eq!(found, "gold prod_1 3");
    }
}

#[test]
fn an_amount_is_in_units_of_its_own_currency_wherever_that_stands() {
    let charge = r#"{"id":"ch_1","amount":1000,"amount_refunded":250,"currency":"usd",
        "presentment_details":{"presentment_amount":1500,"presentment_currency":"jpy"}}"#;
    let names = "amount_refunded presentment_details_presentment_amount presentment_details_presentment_currency";
    assert_eq!(cells(Resource::CHARGES, charge, names), "2.5 1500 JPY");

    let purchase = r#"{"id":"ipi_1","amount":-700,"currency":"usd","merchant_amount":-2150,"merchant_currency":"kwd"}"#;
    assert_eq!(
        cells(
            Resource::ISSUING_TRANSACTIONS,
            purchase,
            "amount merchant_amount"
        ),
        "-7 -2.15"
    );

    let price =
        r#"{"id":"price_1","currency":"eur","unit_amount":null,"unit_amount_decimal":"0.125"}"#;
    assert_eq!(
        cells(Resource::PRICES, price, "unit_amount unit_amount_decimal"),
        "- 0.00125"
    );

    let movement =
        r#"{"id":"txn_1","amount":640,"fee":49,"net":591,"currency":"usd","exchange_rate":0.64}"#;
    assert_eq!(
        cells(
            Resource::BALANCE_TRANSACTIONS,
            movement,
            "fee net exchange_rate"
        ),
        "0.49 5.91 0.64"
    );
}

#[test]
fn a_program_gets_a_column_by_its_name_or_the_content_as_its_own_type() {
    #[derive(serde::Deserialize)]
    struct Charge<'a> {
        amount_refunded: i64,
        currency: &'a str,
    }

    let json = r#"{"id":"ch_1","amount":900,"amount_refunded":250,"currency":"eur","paid":true}"#;
    let object = Object::parse(Resource::CHARGES, json).unwrap();
    let decimal = |column| object.get::<Decimal>(column).unwrap().unwrap().to_string();
    assert_eq!(["amount", "amount_refunded"].map(decimal), ["9", "2.5"]);
    assert_eq!(object.get("paid"), Ok(Some(true)));
    assert_eq!(object.get::<String>("description"), Ok(None));

    let charge: Charge = object.deserialize().unwrap();
    assert_eq!((charge.amount_refunded, charge.currency), (250, "eur"));

    let mut edited =
        Object::parse(Resource::CHARGES, r#"{"id":"ch_1","description":"Tea"}"#).unwrap();
    edited.content.insert_str(1, r#""mine":1,"#);
    assert_eq!(edited.get("description"), Ok(Some("Tea".to_owned())));
}
