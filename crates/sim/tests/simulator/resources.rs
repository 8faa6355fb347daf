use hyper::Request;
use paysluice_sim::{Change, History, STRIPE_SECRET_KEY, StripeResource};
use serde_json::json;

use crate::{bearing, send, stripe_get, stripe_with as with, texts, walk};

#[tokio::test]
async fn every_list_and_every_object_equals_the_oracle() {
    let sim = with(|stripe| stripe.issuing = true);
    let stripe = sim.stripe();
    for resource in StripeResource::all() {
        let path = resource.path;
        let ids = stripe.create_many(path, 5, 10..12, Change::new()).unwrap();
        stripe.update(path, &ids[1], Change::new()).unwrap();
        let deletion = stripe.delete(path, &ids[2], Change::new());
        assert_eq!(deletion.is_ok(), resource.deletable);

        let expected = stripe.objects(&path.replace('/', "_")).unwrap();
        assert_eq!(expected.len(), 5 - usize::from(resource.deletable));
        assert!(expected[0].as_object().unwrap().len() > 5, "{path}");
        assert_eq!(walk(&sim, path, 2).await, expected);
        let newest = stripe_get(&sim, &format!("{path}/{}", ids[4])).await;
        assert_eq!(newest.json(), expected[0]);
    }
}

#[tokio::test]
async fn every_nested_list_goes_on_at_its_own_url() {
    let sim = with(|_| {});
    let stripe = sim.stripe();
    for resource in StripeResource::all() {
        for list in resource.lists() {
            let path = resource.path;
            let id = stripe.create(path, Change::new().items(list, 23)).unwrap();
            let url = match list {
                "items" => format!("subscription_items?subscription={id}"),
                "setup_attempts" => format!("setup_attempts?setup_intent={id}"),
                _ => format!("{path}/{id}/{list}"),
            };
            let items = stripe.items(path, list).unwrap().into_iter();
            let own = items.filter(|(parent, _)| *parent == id);
            let expected: Vec<_> = own.map(|(_, item)| item).collect();
            assert_eq!(expected.len(), 23);
            assert!(expected[0].as_object().unwrap().len() > 3, "{url}");
            assert_eq!(walk(&sim, &url, 7).await, expected);
        }
    }
    assert_eq!(stripe_get(&sim, "subscription_items").await.status, 400);
    assert_eq!(stripe_get(&sim, "invoices/in_1/lines").await.status, 404);
}

#[tokio::test]
async fn a_parent_holds_ten_entries_and_a_checkout_session_none_until_expanded() {
    let sim = with(|_| {});
    let stripe = sim.stripe();
    for (path, list) in [("invoices", "lines"), ("checkout/sessions", "line_items")] {
        stripe.create(path, Change::new().items(list, 11)).unwrap();
        let plain = &walk(&sim, path, 1).await[0];
        assert_eq!(plain.get(list).is_some(), path == "invoices");
        let expanded = &walk(&sim, &format!("{path}?expand[]=data.{list}"), 1).await[0];
        assert_eq!(expanded[list]["data"].as_array().unwrap().len(), 10);
        assert_eq!(expanded[list]["has_more"], true);
    }
}

#[tokio::test]
async fn hidden_rows_need_their_filter_or_their_id() {
    let sim = with(|_| {});
    for (path, field, value, filter) in [
        ("subscriptions", "status", json!("canceled"), "?status=all"),
        ("prices", "active", json!(false), "?active=false"),
        ("customers", "test_clock", json!("c1"), "?test_clock=c1"),
        ("reviews", "open", json!(false), ""),
    ] {
        let change = Change::new().set(field, value);
        let id = sim.stripe().create(path, change).unwrap();
        assert!(walk(&sim, path, 9).await.is_empty());
        let filtered = walk(&sim, &format!("{path}{filter}"), 9).await;
        assert_eq!(filtered.len(), usize::from(!filter.is_empty()));
        assert_eq!(stripe_get(&sim, &format!("{path}/{id}")).await.status, 200);
    }
}

#[tokio::test]
async fn invoice_items_have_a_date_and_quotes_no_time_filter() {
    let sim = with(|_| {});
    let stripe = sim.stripe();
    stripe.create("invoiceitems", Change::new().at(7)).unwrap();
    let item = &walk(&sim, "invoiceitems?created=7", 1).await[0];
    assert_eq!((&item["date"], item.get("created")), (&json!(7), None));
    let refused = stripe_get(&sim, "quotes?created[gte]=7").await.json();
    assert_eq!(refused["error"]["code"], "parameter_unknown");
}

#[tokio::test]
async fn expanding_swaps_an_id_for_its_object_or_its_stub() {
    let sim = with(|_| {});
    let stripe = sim.stripe();
    let customer = stripe.create("customers", Change::new()).unwrap();
    let owned = Change::new().set("customer", &*customer);
    let charge = stripe.create("charges", owned).unwrap();
    let refund = Change::new().set("charge", &*charge);
    stripe.create("refunds", refund).unwrap();

    let deep = "refunds?expand[0]=data.charge.customer&expand[1]=data.charge.refunds";
    let read = &walk(&sim, deep, 1).await[0]["charge"];
    assert_eq!(read["customer"], stripe.objects("customers").unwrap()[0]);
    assert_eq!(read["refunds"]["data"][0]["charge"], charge);
    let own = walk(&sim, &format!("charges/{charge}/refunds"), 1).await;
    assert_eq!(read["refunds"]["data"], json!(own));
    stripe
        .delete("customers", &customer, Change::new())
        .unwrap();
    let read = &walk(&sim, deep, 1).await[0]["charge"];
    assert_eq!(read["customer"]["deleted"], true);
    for wrong in ["charge", "data.amount", "data.nothing"] {
        let answer = stripe_get(&sim, &format!("refunds?expand[]={wrong}")).await;
        assert_eq!(answer.status, 400, "{wrong}");
    }
}

#[tokio::test]
async fn links_differ_between_reads_only_on_request() {
    for changing in [false, true] {
        let sim = with(|stripe| stripe.changing_links = changing);
        sim.stripe().create("charges", Change::new()).unwrap();
        let mut reads = [
            walk(&sim, "charges", 1).await,
            walk(&sim, "charges", 1).await,
        ];
        let links = reads.each_mut().map(|read| read[0]["receipt_url"].take());
        assert_eq!(links[0] != links[1], changing);
        assert_eq!(reads[0], reads[1]);
    }
}

#[tokio::test]
async fn a_key_can_lack_a_permission_or_be_revoked_and_issuing_be_off() {
    let sim = with(|stripe| stripe.forbidden = vec!["account".into()]);
    sim.forbid_stripe("checkout_sessions", true);
    for (path, status) in [
        ("account", 403),
        ("checkout/sessions", 403),
        ("checkout/sessions/cs_1/line_items", 403),
        ("issuing/cards", 400),
        ("charges", 200),
    ] {
        assert_eq!(stripe_get(&sim, path).await.status, status, "{path}");
    }
    sim.forbid_stripe("account", false);
    let account = stripe_get(&sim, "account").await.json();
    assert_eq!(account["id"], "acct_1SimulatedShop00");
    sim.revoke_stripe_key(STRIPE_SECRET_KEY);
    let refused = stripe_get(&sim, "charges").await.json();
    assert_eq!(refused["error"]["code"], "api_key_expired");
}

#[tokio::test]
async fn a_live_key_can_have_data_of_its_own() {
    let sim = with(|stripe| stripe.live = Some(History::at([1])));
    let live = send(&sim, bearing("sk_live_1", "/v1/payment_intents")).await;
    let expected = sim.stripe_live().objects("payment_intents").unwrap();
    assert_eq!(live.json()["data"], json!(expected));
    assert_eq!(expected[0]["livemode"], true);
    assert!(walk(&sim, "payment_intents", 1).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn each_endpoint_has_its_limit_and_the_account_another() {
    let sim = with(|stripe| (stripe.rate_limit, stripe.account_rate_limit) = (Some(1), Some(2)));
    for (path, reason) in [
        ("charges/ch_1", None),
        ("charges/ch_2", Some("endpoint-rate")),
        ("charges", None),
        ("refunds", Some("global-rate")),
    ] {
        let headers = stripe_get(&sim, path).await.headers;
        let given = headers.get("stripe-rate-limited-reason");
        assert_eq!(given.map(|text| text.to_str().unwrap()), reason);
    }
    assert_eq!(
        json!(sim.stripe_reads()),
        json!({ "charges": 1, "charges/{}": 1 })
    );
}

#[tokio::test]
async fn another_process_can_steer_by_posts() {
    let sim = with(|_| {});
    for (command, changed) in [
        (
            "stripe/create?resource=invoices&count=9&seconds=60&items=12",
            9,
        ),
        ("stripe/update?resource=invoices&count=4&silent=true", 4),
        ("stripe/delete?resource=invoices&count=2", 2),
        ("paypal/create?count=3", 3),
        ("advance?seconds=86400", 0),
    ] {
        let answer = send(&sim, Request::post(format!("/_sim/{command}"))).await;
        assert_eq!(answer.json()["changed"], changed);
    }
    assert_eq!(
        sim.stripe().items("invoices", "lines").unwrap().len(),
        7 * 12
    );
    let events = walk(&sim, "events", 100).await;
    assert_eq!(
        texts(&events, "type")[1..3],
        ["invoice.deleted", "invoice.created"]
    );
    assert_eq!(sim.paypal_rows(0, sim.paypal_horizon()).count(), 3);
    for wrong in [
        "advance?second=1",
        "advance?seconds=-1",
        "stripe/create?resource=x",
        "x",
    ] {
        let answer = send(&sim, Request::post(format!("/_sim/{wrong}"))).await;
        assert_eq!(answer.status, 400, "{wrong}");
    }
}
