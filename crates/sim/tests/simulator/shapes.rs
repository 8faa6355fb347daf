use std::collections::BTreeSet;

use paysluice_sim::{Change, History, StripeResource};
use serde_json::{Value, json};

use crate::{stripe_get, stripe_with, walk};

/// Each object's fields in Stripe's Python SDK 17.2.0, without `deleted`.
const FIELDS: &str = include_str!("sdk/fields.txt");

/// The fields that a plain read lacks: they need `expand`, or belong to another type of object.
const ABSENT: [(&str, &str); 16] = [
    ("charge", "refunds"),
    ("checkout.session", "line_items"),
    ("coupon", "applies_to currency_options"),
    (
        "customer",
        "cash_balance invoice_credit_balance sources subscriptions tax tax_ids",
    ),
    (
        "customer_cash_balance_transaction",
        "adjusted_for_overdraft applied_to_payment refunded_from_payment transferred_to_balance \
         unapplied_from_payment",
    ),
    ("event", "account context"),
    (
        "identity.verification_session",
        "provided_details verified_outputs",
    ),
    ("invoice", "confirmation_secret payments"),
    ("issuing.card", "cvc number"),
    ("issuing.dispute", "balance_transactions"),
    ("issuing.transaction", "purchase_details"),
    ("item", "discounts taxes"),
    ("payment_link", "line_items"),
    ("plan", "tiers"),
    ("price", "currency_options tiers"),
    ("quote", "line_items"),
];

/// A payment method has one more field for each type, of which only its own is present.
const CARD: &str = "allow_redisplay billing_details card created customer customer_account id \
                    livemode metadata object radar_options type";

fn expected_fields(kind: &str) -> BTreeSet<&str> {
    let mut kinds = FIELDS.split("\n\n").filter_map(|it| it.split_once(':'));
    let all = match kind {
        "payment_method" => CARD,
        _ => kinds.find(|(name, _)| *name == kind).expect(kind).1,
    };
    let absent = ABSENT.iter().filter(|(name, _)| *name == kind);
    let absent: Vec<_> = absent.flat_map(|(_, it)| it.split_whitespace()).collect();
    let all = all.split_whitespace();
    all.filter(|name| !absent.contains(name)).collect()
}

#[test]
fn every_object_and_every_entry_has_the_fields_of_the_sdk() {
    let stripe = stripe_with(|stripe| stripe.history = History::at([1])).stripe();
    stripe.create("discounts", Change::new()).unwrap();
    let mut objects = stripe.objects("discounts").unwrap();
    objects.extend(stripe.objects("events").unwrap());
    for resource in StripeResource::all() {
        let (path, lists) = (resource.path, resource.lists());
        let change = lists.fold(Change::new(), |change, list| change.items(list, 1));
        stripe.create(path, change).unwrap();
        objects.extend(stripe.objects(path).unwrap());
        for list in resource.lists() {
            let (_, entry) = stripe.items(path, list).unwrap().remove(0);
            objects.push(entry);
        }
    }
    let mut kinds = BTreeSet::new();
    for object in &objects {
        let kind = object["object"].as_str().unwrap();
        let names = object.as_object().unwrap().keys().map(String::as_str);
        assert_eq!(BTreeSet::from_iter(names), expected_fields(kind), "{kind}");
        kinds.insert(kind);
    }
    assert_eq!(kinds.len(), FIELDS.split("\n\n").count());
}

#[test]
fn a_new_objects_other_fields_follow_its_amount_and_its_customer() {
    let stripe = stripe_with(|_| {}).stripe();
    let customers = stripe.create_many("customers", 9, 0..9, Change::new());
    for id in customers.unwrap() {
        let charge = Change::new().set("amount", 7).set("customer", &*id);
        let charge = stripe.create("charges", charge).unwrap();
        let charge = stripe.object("charges", &charge).unwrap();
        let address = &stripe.object("customers", &id).unwrap()["address"];
        assert_eq!(charge["amount_captured"], 7);
        assert_eq!(charge["billing_details"]["address"], *address);
        let card = &charge["payment_method_details"]["card"];
        assert_eq!(card["country"], address["country"]);
    }
}

#[tokio::test]
async fn a_price_can_be_under_a_cent_or_have_tiers_that_need_expanding() {
    let sim = stripe_with(|_| {});
    for (field, value) in [
        ("unit_amount_decimal", "0.25"),
        ("billing_scheme", "tiered"),
    ] {
        let price = Change::new().set(field, value);
        sim.stripe().create("prices", price).unwrap();
    }
    let plain = walk(&sim, "prices", 9).await;
    assert_eq!(plain[1]["unit_amount_decimal"], "0.25");
    let mut expanded = walk(&sim, "prices?expand[]=data.tiers", 9).await;
    assert_eq!(expanded[0]["tiers"][0]["up_to"], 5);
    assert_eq!(expanded[1].get("tiers"), None);
    for price in &mut expanded {
        assert_eq!(price["unit_amount"], Value::Null);
        price.as_object_mut().unwrap().remove("tiers");
    }
    assert_eq!(expanded, plain);
    let elsewhere = stripe_get(&sim, "prices?expand[]=data.taxes").await;
    assert_eq!(elsewhere.status, 400);
}

#[tokio::test]
async fn a_written_object_is_indented_like_any_other() {
    let sim = stripe_with(|_| {});
    let metadata = json!({ "a \"b\"": [1, {}] });
    let change = Change::new().set("metadata", metadata);
    sim.stripe().create("coupons", change).unwrap();
    let page = stripe_get(&sim, "coupons").await;
    let lines = r#"
      "metadata": {
        "a \"b\"": [
          1,
          {}
        ]
      },
      "name": "#;
    assert!(page.text().contains("[\n    {\n      \"id\": \"co_"));
    assert!(page.text().contains(lines), "{}", page.text());
}
