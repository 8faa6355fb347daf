use paysluice_sim::{Change, Simulator, stripe_event_types};
use serde_json::{Value, json};

use crate::{stripe_get, stripe_with, texts, walk};

/// The values of `Event.type` in Stripe's Python SDK 17.2.0.
const DOCUMENTED: &str = include_str!("sdk/event_types.txt");

/// Updates a new object, and returns the events of that, oldest first.
fn events_of(sim: &Simulator, resource: &str, start: Change, change: Change) -> Vec<Value> {
    let stripe = sim.stripe();
    let id = stripe.create(resource, start.silent()).unwrap();
    let before = stripe.ids("events").unwrap().len();
    let announced = stripe.update(resource, &id, change).unwrap();
    let mut events = stripe.objects("events").unwrap();
    events.reverse();
    assert_eq!(announced, events.len() > before, "{resource}");
    events.split_off(before)
}

#[test]
fn every_event_type_is_one_of_stripes() {
    assert!(stripe_event_types().count() > 100);
    for name in stripe_event_types() {
        assert!(DOCUMENTED.lines().any(|known| known == name), "{name}");
    }
}

#[test]
fn a_field_has_only_the_event_that_stripe_documents() {
    let sim = stripe_with(|_| {});
    #[rustfmt::skip]
    let cases = [
        ("charges", "disputed", json!(true), ""),
        ("charges", "review", json!("prv_1"), ""),
        ("charges", "description", json!("x"), "charge.updated"),
        ("charges", "balance_transaction", json!("txn_1"), "charge.updated"),
        ("charges", "amount_refunded", json!(1), "charge.refunded"),
        ("payment_intents", "status", json!("requires_confirmation"), ""),
        ("topups", "status", json!("pending"), ""),
        ("reviews", "reason", json!("approved"), ""),
        ("reviews", "open", json!(false), "review.closed"),
        ("payouts", "trace_id", json!({ "status": "supported" }), ""),
        ("coupons", "times_redeemed", json!(1), ""),
        ("coupons", "name", json!("x"), "coupon.updated"),
        ("customers", "delinquent", json!(true), ""),
        ("transfers", "balance_transaction", json!("txn_1"), ""),
        ("invoices", "status", json!("void"), "invoice.updated invoice.voided"),
        ("payment_methods", "customer", json!(null), "payment_method.detached"),
        ("discounts", "end", json!(1), "customer.discount.updated"),
    ];
    for (resource, field, value, expected) in cases {
        let change = Change::new().set(field, value);
        let events = events_of(&sim, resource, Change::new(), change);
        let names = texts(&events, "type").join(" ");
        assert_eq!(names, expected, "{resource} {field}");
    }
}

#[test]
fn an_entry_has_its_own_events_and_its_parent_none() {
    let sim = stripe_with(|_| {});
    #[rustfmt::skip]
    let cases = [
        ("customers", "sources", "customer.source.deleted customer.source.updated customer.source.created", "bank_account"),
        ("customers", "tax_ids", "customer.tax_id.deleted customer.tax_id.updated customer.tax_id.created", "tax_id"),
        ("customers", "payment_methods", "payment_method.detached payment_method.updated payment_method.attached", "payment_method"),
        ("customers", "cash_balance_transactions", "customer_cash_balance_transaction.created", "customer_cash_balance_transaction"),
        ("customers", "balance_transactions", "", ""),
        ("accounts", "persons", "", ""),
        ("application_fees", "refunds", "application_fee.refunded application_fee.refund.updated", "fee_refund"),
        ("transfers", "reversals", "transfer.reversed", "transfer"),
        ("invoices", "lines", "invoice.updated", "invoice"),
    ];
    for (resource, list, expected, last_object) in cases {
        let change = Change::new().edit_item(list, 0).remove_item(list, 1);
        let start = Change::new().items(list, 2);
        let events = events_of(&sim, resource, start, change.items(list, 2));
        assert_eq!(texts(&events, "type").join(" "), expected);
        let last = events.last().map(|event| &event["data"]["object"]);
        let object = last.and_then(|object| object["object"].as_str());
        assert_eq!(object.unwrap_or_default(), last_object);
    }
}

#[test]
fn an_entry_names_its_customer_until_it_is_detached() {
    let (sim, list) = (stripe_with(|_| {}), "payment_methods");
    let change = Change::new().remove_item(list, 0).edit_item(list, 0);
    let events = events_of(&sim, "customers", Change::new().items(list, 2), change);
    let (customer, kept) = sim.stripe().items("customers", list).unwrap().remove(0);
    assert_eq!(events[0]["data"]["object"]["customer"], Value::Null);
    assert_eq!(kept["customer"], customer);
    let data = json!({ "object": kept, "previous_attributes": { "metadata": {} } });
    assert_eq!(events[1]["data"], data);
}

#[tokio::test]
async fn an_item_follows_its_price_with_no_event_and_a_snapshot_does_not() {
    let sim = stripe_with(|_| {});
    let stripe = sim.stripe();
    let named = |name| Change::new().set("nickname", name);
    let price = stripe.create("prices", named("old")).unwrap();
    let item = Change::new().set_item("items", 0, "price", &*price);
    stripe.create("subscriptions", item).unwrap();
    stripe.update("prices", &price, named("new")).unwrap();

    let item = &walk(&sim, "subscriptions", 9).await[0]["items"]["data"][0];
    assert_eq!(item["price"], stripe.object("prices", &price).unwrap());
    assert_eq!(item["plan"]["nickname"], "new");
    let events = walk(&sim, "events?type=customer.subscription.*", 9).await;
    assert_eq!(texts(&events, "type"), ["customer.subscription.created"]);
    let frozen = &events[0]["data"]["object"]["items"]["data"][0];
    assert_eq!(frozen["price"]["nickname"], "old");
}

#[tokio::test]
async fn a_discount_has_events_but_no_list() {
    let sim = stripe_with(|_| {});
    let stripe = sim.stripe();
    let id = stripe.create("discounts", Change::new()).unwrap();
    let discount = stripe.object("discounts", &id).unwrap();
    let customer = Change::new().set("discount", &*id).silent();
    stripe.create("customers", customer).unwrap();
    let invoice = Change::new().set("discounts", [&*id]).silent();
    stripe.create("invoices", invoice).unwrap();
    assert_eq!(walk(&sim, "customers", 1).await[0]["discount"], discount);
    let invoices = walk(&sim, "invoices?expand[]=data.discounts", 1).await;
    assert_eq!(invoices[0]["discounts"], json!([discount]));

    stripe.delete("discounts", &id, Change::new()).unwrap();
    assert_eq!(
        texts(&walk(&sim, "events", 9).await, "type"),
        ["customer.discount.deleted", "customer.discount.created"]
    );
    assert_eq!(stripe_get(&sim, "discounts").await.status, 404);
}
