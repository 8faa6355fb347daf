//! Objects as the rows of a table.

use std::collections::{BTreeSet, HashSet};

use httpmock::MockServer;
use paysluice_flow::Event;
use paysluice_schema::{Type, Value};
use paysluice_stripe::{
    Batch, Client, Layout, Object, Query, Resource, Schema, TryStreamExt, from_minor_units,
};

use crate::wire::config;

fn columns(schema: &Schema) -> Vec<(&str, Type)> {
    let fields = schema.fields().iter();
    fields.map(|it| (it.name.as_str(), it.ty)).collect()
}

/// The first batch of a list that holds one object.
async fn batch(layout: Layout, object: &str) -> Result<Batch, paysluice_flow::Error> {
    let server = MockServer::start_async().await;
    let page = format!(r#"{{"data":[{object}],"has_more":false}}"#);
    server.mock_async(|_, then| drop(then.body(page))).await;
    let source = Client::new(config(&server)).source(Query::new(Resource::CHARGES), layout);
    let events: Vec<_> = source.read().try_collect().await?;
    assert_eq!(source.name(), "Stripe charges");
    assert_eq!(source.traffic().requests, 1);
    let Some(Event::Batch(batch)) = events.into_iter().next() else {
        panic!("the first event is no batch");
    };
    assert_eq!(batch.schema(), source.schema());
    Ok(batch)
}

#[tokio::test]
async fn the_typed_table_has_each_field_in_its_column() {
    let charge =
        r#"{"id":"a","created":60,"amount":1999,"currency":"usd","status":"paid","customer":"c"}"#;
    let batch = batch(Layout::Typed, charge).await.unwrap();
    assert_eq!(
        columns(batch.schema())[..8],
        [
            ("id", Type::Text),
            ("created", Type::Timestamp),
            ("amount", Type::Decimal),
            ("currency", Type::Text),
            ("status", Type::Text),
            ("customer", Type::Text),
            ("content", Type::Json),
            ("amount_captured", Type::Decimal),
        ]
    );
    assert_eq!(
        batch.row(0).take(8).collect::<Vec<_>>(),
        [
            Value::Text("a"),
            Value::Timestamp("1970-01-01T00:01:00Z".parse().unwrap()),
            Value::Decimal("19.99".parse().unwrap()),
            Value::Text("USD"),
            Value::Text("paid"),
            Value::Text("c"),
            Value::Json(charge),
            Value::Null,
        ]
    );
}

#[tokio::test]
async fn the_contracts_table_asks_nothing_of_an_object_but_its_id() {
    for field in ["created", "amount", "currency", "status", "customer"] {
        let mut odd = serde_json::json!({"id": "a", "currency": "usd"});
        odd[field] = true.into();
        let odd = odd.to_string();
        assert!(batch(Layout::Typed, &odd).await.is_err(), "{field}");
        let batch = batch(Layout::Contract, &odd).await.unwrap();
        assert_eq!(columns(batch.schema()), [("content", Type::Text)]);
        assert!(batch.row(0).eq([Value::Text(&odd)]), "{field}");
    }
}

#[test]
fn a_nested_row_is_keyed_by_its_parent_too() {
    let lines = Resource::INVOICE_LINES;
    assert_eq!(lines.key(), ["parent_id", "id"]);
    assert_eq!(Resource::INVOICES.key(), ["id"]);

    let mut line = Object::parse(lines, r#"{"id":"il_1"}"#).unwrap();
    assert!(lines.batch(vec![line.clone()]).is_err());
    line.parent = Some("in_1".into());
    let batch = lines.batch(vec![line]).unwrap();
    assert_eq!(columns(batch.schema())[1], ("parent_id", Type::Text));
    assert!(batch.row(0).take(2).eq(["il_1", "in_1"].map(Value::Text)));
}

#[test]
fn a_field_that_is_no_column_of_its_list_is_not_read() {
    let odd = r#"{"id":"a","amount":{},"currency":{},"status":{},"customer":[]}"#;
    let event = Object::parse(Resource::EVENTS, odd).unwrap();
    assert_eq!(
        (event.money(), event.status, event.customer),
        (None, None, None)
    );
}

#[test]
fn minor_units_follow_stripes_exponents_and_not_isos() {
    let whole = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF";
    for (codes, amount) in [
        (whole, "1250"),
        ("BHD JOD KWD OMR TND", "1.25"),
        ("USD ISK UGX HUF TWD", "12.5"),
    ] {
        for code in codes.split(' ') {
            let units = from_minor_units(1250, code.parse().unwrap()).unwrap();
            assert_eq!(units.to_string(), amount, "{code}");
        }
    }
}

#[test]
fn a_resource_is_known_by_its_name() {
    let sessions = Resource::CHECKOUT_SESSIONS;
    assert_eq!("Checkout_Sessions".parse(), Ok(sessions));
    assert_eq!(
        format!("{sessions} {sessions:?}"),
        "checkout_sessions checkout_sessions"
    );
    assert_eq!(sessions.table(), "stripe_checkout_sessions");
    assert_eq!(sessions.permission(), "Checkout Sessions");
    assert_eq!((sessions.passes(), Resource::PRICES.passes()), (1, 2));
    assert!(Resource::CHARGES < sessions);

    let all = Resource::ALL;
    assert_eq!(BTreeSet::from_iter(all).len(), all.len());
    assert_eq!(HashSet::<_>::from_iter(all).len(), all.len());
    let unknown = "sessions".parse::<Resource>().unwrap_err().to_string();
    assert!(unknown.contains("payment_intents, charges"), "{unknown}");
}
