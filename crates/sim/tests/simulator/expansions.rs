//! Discounts and tiers, which come only by expanding, and a Stripe that refuses to expand.

use hyper::Request;
use paysluice_sim::{Change, ExpansionRefusal};
use serde_json::{Value, json};

use crate::{send, stripe_get, stripe_with, walk};

#[tokio::test]
async fn discounts_expand_in_lists_and_by_id_and_nothing_else_changes() {
    let sim = stripe_with(|_| {});
    let stripe = sim.stripe();
    let id = stripe.create("discounts", Change::new()).unwrap();
    let discount = stripe.object("discounts", &id).unwrap();
    let discounted = || Change::new().set("discounts", [&*id]);
    let subscription = discounted()
        .items("items", 2)
        .set_item("items", 1, "discounts", [&*id]);
    let amounts = json!([{ "amount": 5, "discount": id }]);
    let invoice = discounted().set("total_discount_amounts", amounts);
    for (list, change, path, pointer) in [
        (
            "subscriptions",
            subscription,
            "items.data.discounts",
            "/items/data/1/discounts/0",
        ),
        (
            "invoices",
            invoice,
            "total_discount_amounts.discount",
            "/total_discount_amounts/0/discount",
        ),
    ] {
        let plain = stripe.create(list, Change::new()).unwrap();
        let plain = stripe.object(list, &plain).unwrap();
        let id = stripe.create(list, change).unwrap();
        let mut expected = stripe.object(list, &id).unwrap();
        expected["discounts"][0] = discount.clone();
        *expected.pointer_mut(pointer).unwrap() = discount.clone();
        let one = format!("{list}/{id}?expand[]=discounts&expand[]={path}");
        assert_eq!(stripe_get(&sim, &one).await.json(), expected);
        let all = format!("{list}?expand[]=data.discounts&expand[]=data.{path}");
        assert_eq!(walk(&sim, &all, 9).await, [expected, plain]);
    }
    let subscription = &stripe.ids("subscriptions").unwrap()[0];
    let items = format!("subscription_items?subscription={subscription}&expand[]=data.discounts");
    assert_eq!(walk(&sim, &items, 1).await[1]["discounts"][0], discount);
}

#[tokio::test]
async fn only_a_tiered_price_or_plan_has_tiers_and_only_when_expanded() {
    let sim = stripe_with(|_| {});
    let tiers = json!([{ "unit_amount": 3, "up_to": null }]);
    for (list, amount) in [("prices", "unit_amount"), ("plans", "amount")] {
        sim.stripe().create(list, Change::new()).unwrap();
        let tiered = Change::new().set("tiers", tiers.clone());
        let id = sim.stripe().create(list, tiered).unwrap();
        let mut expected = walk(&sim, list, 9).await;
        assert!(expected.iter().all(|it| it.get("tiers").is_none()));
        assert!(expected[0][amount].is_null() && expected[0]["billing_scheme"] == "tiered");
        expected[0]["tiers"] = tiers.clone();
        assert_eq!(
            walk(&sim, &format!("{list}?expand[]=data.tiers"), 9).await,
            expected
        );
        let one = stripe_get(&sim, &format!("{list}/{id}?expand[]=tiers")).await;
        assert_eq!(one.json(), expected[0]);
    }
}

#[tokio::test]
async fn a_field_can_be_refused_at_any_level_while_all_else_works() {
    let sim = stripe_with(|_| {});
    let id = sim.stripe().create("subscriptions", Change::new()).unwrap();
    let expanding = [
        "invoices?expand[]=data.customer&expand[]=data.discounts".to_owned(),
        "subscriptions?expand[0]=data.items.data.discounts".to_owned(),
        format!("subscriptions/{id}?expand[]=discounts"),
    ];
    for (refusal, status, param) in [
        (ExpansionRefusal::Invalid, 400, json!("expand")),
        (ExpansionRefusal::Forbidden, 403, Value::Null),
    ] {
        sim.refuse_stripe_expansion("discounts", refusal);
        for target in &expanding {
            let answer = stripe_get(&sim, target).await;
            assert_eq!(
                (answer.status, &answer.json()["error"]["param"]),
                (status, &param)
            );
        }
        for target in [
            "subscriptions",
            "invoices?expand[]=data.total_discount_amounts.discount",
        ] {
            assert_eq!(stripe_get(&sim, target).await.status, 200);
        }
    }
    sim.allow_stripe_expansion("discounts");
    for target in &expanding {
        assert_eq!(stripe_get(&sim, target).await.status, 200);
    }
}

#[tokio::test]
async fn another_process_can_refuse_an_expansion() {
    let sim = stripe_with(|_| {});
    for (command, own, status) in [
        ("refuse_expansion?field=tiers", 200, 400),
        ("refuse_expansion?field=tiers&status=403", 200, 403),
        ("refuse_expansion?field=tiers&status=500", 400, 403),
        ("allow_expansion", 400, 403),
        ("allow_expansion?field=tiers", 200, 200),
    ] {
        let answer = send(&sim, Request::post(format!("/_sim/stripe/{command}"))).await;
        let read = stripe_get(&sim, "prices?expand[]=data.tiers").await;
        assert_eq!((answer.status, read.status), (own, status), "{command}");
    }
}
