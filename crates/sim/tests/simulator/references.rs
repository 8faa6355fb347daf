//! Stripe knows every customer, product, price, coupon and tax rate that its objects name.

use std::collections::{BTreeSet, HashMap};

use hyper::Request;
use paysluice_sim::{
    Change, History, Shape, Simulator, StripeResource, USUAL_MONTHLY_PRICE, USUAL_PRICE,
    USUAL_PRODUCT,
};
use serde_json::Value;

use crate::shop::YEAR;
use crate::{DAY, NEW_YEAR, send, stripe_get, stripe_with, walk};

const LISTS: [(&str, &str); 5] = [
    ("cus_", "customers"),
    ("prod_", "products"),
    ("price_", "prices"),
    ("co_", "coupons"),
    ("txr_", "tax_rates"),
];

fn collect_paths(value: &Value, paths: &mut BTreeSet<String>) {
    match value {
        Value::Array(all) => all.iter().for_each(|it| collect_paths(it, paths)),
        Value::Object(fields) => fields.values().for_each(|it| collect_paths(it, paths)),
        Value::String(id) if id != "price_details" => {
            let list = LISTS.iter().find(|(prefix, _)| id.starts_with(prefix));
            paths.extend(list.map(|(_, list)| format!("{list}/{id}")));
        }
        _ => {}
    }
}

async fn assert_all_can_be_fetched(sim: &Simulator) {
    let (stripe, mut paths) = (sim.stripe(), BTreeSet::new());
    collect_paths(&stripe.objects("discounts").unwrap().into(), &mut paths);
    for resource in StripeResource::all() {
        collect_paths(&stripe.objects(resource.path).unwrap().into(), &mut paths);
        for list in resource.lists() {
            for (_, entry) in stripe.items(resource.path, list).unwrap() {
                collect_paths(&entry, &mut paths);
            }
        }
    }
    assert!(!paths.is_empty());
    for path in paths {
        assert_eq!(stripe_get(sim, &path).await.status, 200, "{path}");
    }
}

#[tokio::test]
async fn typical_objects_a_history_and_a_business_name_nothing_unknown() {
    let sim = stripe_with(|stripe| stripe.history = History::at(0..30));
    for resource in StripeResource::all() {
        let lists = resource.lists();
        let change = lists.fold(Change::new(), |change, list| change.items(list, 2));
        sim.stripe().create(resource.path, change).unwrap();
    }
    let business = Request::post("/_sim/stripe/business?count=9&long=1&customers=3");
    assert_eq!(send(&sim, business).await.status, 200);
    assert_all_can_be_fetched(&sim).await;
}

#[tokio::test]
async fn the_shop_names_nothing_unknown() {
    assert_all_can_be_fetched(&YEAR).await;
}

#[tokio::test]
async fn the_usual_product_and_prices_are_in_no_list_and_equal_their_embedded_copies() {
    let sim = stripe_with(|_| {});
    let stripe = sim.stripe();
    for (list, nested, id) in [
        ("subscriptions", "items", USUAL_MONTHLY_PRICE),
        ("quotes", "line_items", USUAL_PRICE),
    ] {
        stripe
            .create(list, Change::new().set("currency", "eur"))
            .unwrap();
        let price = stripe_get(&sim, &format!("prices/{id}")).await.json();
        assert_eq!(price, stripe.items(list, nested).unwrap()[0].1["price"]);
        assert_eq!(price, stripe.object("prices", id).unwrap());
        let expanded = stripe_get(&sim, &format!("prices/{id}?expand[]=product")).await;
        let product = stripe.object("products", USUAL_PRODUCT).unwrap();
        assert_eq!(expanded.json()["product"], product);
    }
    for list in ["prices", "prices?active=false", "products"] {
        assert!(walk(&sim, list, 9).await.is_empty());
    }
    assert!(stripe.ids("prices").unwrap().is_empty());
}

#[tokio::test]
async fn an_inline_price_and_its_product_come_only_by_id() {
    let sim = stripe_with(|_| {});
    let product = Change::new().set("name", "Tip");
    let price = Change::new().set("unit_amount", 7);
    let id = sim.stripe().create_inline_price(product, price).unwrap();
    let price = stripe_get(&sim, &format!("prices/{id}")).await.json();
    let product = format!("products/{}", price["product"].as_str().unwrap());
    let product = stripe_get(&sim, &product).await.json();
    assert!(price["unit_amount"] == 7 && price["active"] == false);
    assert!(product["name"] == "Tip" && product["active"] == false);

    send(&sim, Request::post("/_sim/stripe/inline_price?count=2")).await;
    assert_eq!(sim.stripe().ids("prices").unwrap().len(), 3);
    for list in ["prices", "prices?active=false", "products", "events"] {
        assert!(walk(&sim, list, 9).await.is_empty());
    }
}

#[tokio::test]
async fn two_thirds_of_a_history_name_a_customer_who_was_there_by_then() {
    let sim = stripe_with(|stripe| {
        stripe.history = History::spread(900, NEW_YEAR..NEW_YEAR + 90 * DAY, Shape::Sale);
        stripe.customers = 50;
    });
    let customers = walk(&sim, "customers", 20).await;
    let created = |object: &Value| object["created"].as_i64().unwrap();
    let since: HashMap<_, _> = customers
        .iter()
        .map(|it| (&it["id"], created(it)))
        .collect();
    assert_eq!(since.len(), 50);
    assert!(created(&customers[49]) < NEW_YEAR && created(&customers[0]) > NEW_YEAR + 60 * DAY);

    let mut intents = walk(&sim, "payment_intents", 100).await;
    intents.retain(|intent| intent["customer"].is_string());
    assert!((550..650).contains(&intents.len()));
    assert!(
        intents
            .iter()
            .all(|it| since[&it["customer"]] <= created(it))
    );
    assert!(walk(&sim, "events", 9).await.is_empty());
}

#[tokio::test]
async fn customers_need_no_history() {
    let sim = stripe_with(|stripe| stripe.customers = 3);
    assert_eq!(walk(&sim, "customers", 9).await.len(), 3);
}
