//! What a sync asks besides lists, and how objects become columns and are compared.

use std::sync::Arc;

use httpmock::MockServer;
use paysluice_sim::{Change, Scenario, Simulator, StripeResource};
use paysluice_stripe::{
    Client, Config, Object, Query, Reason, Resource, Retrieved, TryStreamExt, sync::Event,
};
use serde_json::json;

use crate::resources::{client, ids, read, simulator};

async fn events(client: &Client) -> Vec<Event> {
    let listed = read(client, Query::new(Resource::EVENTS)).await;
    listed.iter().map(|it| client.event(it).unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_id_is_found_deleted_or_gone() {
    let sim = simulator();
    let client = client(&sim, 100);
    for (resource, after) in [
        (Resource::CUSTOMERS, Retrieved::Deleted),
        (Resource::COUPONS, Retrieved::Gone),
    ] {
        let id = sim.stripe().create(resource.name(), Change::new()).unwrap();
        let listed = read(&client, Query::new(resource)).await.remove(0);
        assert_eq!(
            client.retrieve(resource, &id).await.unwrap(),
            Retrieved::Found(listed)
        );
        sim.stripe()
            .delete(resource.name(), &id, Change::new())
            .unwrap();
        assert_eq!(client.retrieve(resource, &id).await.unwrap(), after);
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_stays_one_segment_of_the_path() {
    let sim = Simulator::new(Scenario {
        record_requests: true,
        ..Scenario::default()
    });
    let found = client(&sim, 100)
        .retrieve(Resource::COUPONS, "../a b?c#é")
        .await;
    assert_eq!(found.unwrap(), Retrieved::Gone);
    let requests = sim.requests();
    assert!(
        requests[0].contains("/v1/coupons/%2E%2E%2Fa%20b%3Fc%23%C3%A9"),
        "{requests:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn each_event_names_the_resource_and_the_object_that_changed() {
    for listed in StripeResource::all() {
        let sim = simulator();
        let resource = listed.path.replace('/', "_").parse::<Resource>().unwrap();
        let id = sim.stripe().create(listed.path, Change::new()).unwrap();
        sim.stripe()
            .update(listed.path, &id, Change::new().old_version())
            .unwrap();
        let is_deleted = listed.deletable
            && sim
                .stripe()
                .delete(listed.path, &id, Change::new())
                .unwrap();
        let events = events(&client(&sim, 100)).await;
        if resource.announced() == paysluice_stripe::sync::Announced::Always {
            assert!(!events.is_empty(), "{resource}");
        }
        for (place, event) in events.into_iter().enumerate() {
            let subject = event.subject.map(|it| (it.resource, it.id, it.is_deletion));
            assert_eq!(
                subject,
                Some((resource, id.clone(), is_deleted && place == 0))
            );
        }
    }
}

#[test]
fn events_are_routed_by_their_object_since_their_types_overlap() {
    let client = Client::new(Config::new("sk_test_1").unwrap());
    for (kind, object, expected) in [
        (
            "charge.refund.updated",
            "refund",
            Some(("refunds", None, false)),
        ),
        ("charge.refunded", "charge", Some(("charges", None, false))),
        (
            "customer.subscription.deleted",
            "subscription",
            Some(("subscriptions", None, false)),
        ),
        (
            "customer.source.deleted",
            "card",
            Some(("customer_sources", Some("cus_1"), true)),
        ),
        ("customer.discount.deleted", "discount", None),
        ("account.external_account.created", "card", None),
        ("account.updated", "account", None),
        ("invoice.upcoming", "invoice", None),
    ] {
        let snapshot = json!({"id": "x", "object": object, "customer": "cus_1"});
        let event =
            json!({"id": "evt_1", "created": 1, "type": kind, "data": {"object": snapshot}});
        let event = Object::parse(Resource::EVENTS, &event.to_string()).unwrap();
        let subject = client.event(&event).unwrap().subject;
        let found = subject
            .as_ref()
            .map(|it| (it.resource.name(), it.parent.as_deref(), it.is_deletion));
        assert_eq!(found, expected, "{kind}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_identity_has_stripes_clock_and_version_even_if_the_account_is_forbidden() {
    let sim = Simulator::new(Scenario::default());
    let client = client(&sim, 100);
    sim.set_stripe_default_version("2024-06-20");
    for account in [Some("acct_1SimulatedShop00"), None] {
        sim.forbid_stripe("account", account.is_none());
        let identity = client.identity().await.unwrap();
        assert_eq!(identity.account.as_deref(), account);
        assert_eq!(identity.api_version.as_deref(), Some("2024-06-20"));
        assert_eq!(identity.now.as_second(), sim.now().as_second());
        assert_eq!(client.clock(), Some(identity.now));
    }
    client
        .pinned_to("2022-11-15")
        .unwrap()
        .identity()
        .await
        .unwrap();
    assert_eq!(sim.stripe_asked_version().as_deref(), Some("2022-11-15"));
    assert_eq!(client.traffic().requests, 3);
}

#[tokio::test(start_paused = true)]
async fn refusals_are_told_apart() {
    let sim = Simulator::new(Scenario::default());
    let client = client(&sim, 100);
    let refusal = async |query| client.list(query).try_next().await.unwrap_err().reason();
    sim.forbid_stripe("charges", true);
    assert_eq!(
        refusal(Query::new(Resource::CHARGES)).await,
        Reason::MissingPermission
    );
    assert_eq!(
        refusal(Query::new(Resource::ISSUING_CARDS)).await,
        Reason::NotEnabled
    );
    let mistake = Query::new(Resource::REFUNDS)
        .expand("no_such_field")
        .unwrap();
    sim.stripe().create("refunds", Change::new()).unwrap();
    assert_eq!(refusal(mistake).await, Reason::Other);
    sim.revoke_stripe_key("sk_test_1");
    assert_eq!(
        refusal(Query::new(Resource::REFUNDS)).await,
        Reason::BadCredentials
    );
}

#[tokio::test]
async fn an_unknown_path_is_not_taken_for_a_deleted_object() {
    let server = MockServer::start_async().await;
    let config = Config::new("sk_test_1")
        .unwrap()
        .api_base_url(&server.base_url())
        .unwrap();
    let error = Client::new(config)
        .retrieve(Resource::TOPUPS, "tu_1")
        .await
        .unwrap_err();
    assert_eq!((error.status(), error.reason()), (Some(404), Reason::Other));
}

#[tokio::test(start_paused = true)]
async fn the_balance_and_a_payouts_transactions_are_those_of_the_account() {
    let sim = simulator();
    let (account, client) = (sim.stripe(), client(&sim, 100));
    let payout = account.create("payouts", Change::new()).unwrap();
    let yen = |amount: i64| {
        Change::new()
            .set("currency", "jpy")
            .set("amount", amount)
            .set("fee", 0)
    };
    let paid = account
        .create("balance_transactions", yen(500).paid_out_by(&payout))
        .unwrap();
    account.create("balance_transactions", yen(70)).unwrap();

    assert_eq!(ids(&read(&client, Query::of_payout(payout)).await), [paid]);
    let pending = client.balance().await.unwrap().pending;
    let yen = pending
        .iter()
        .find(|it| it.currency.as_str() == "JPY")
        .unwrap();
    assert_eq!(yen.amount.to_string(), "570");
}

#[test]
fn amount_is_the_field_that_an_analyst_means_and_null_without_a_currency() {
    for (resource, fields, amount) in [
        (
            Resource::INVOICES,
            r#""amount_due":1,"total":1999,"currency":"usd""#,
            Some("19.99"),
        ),
        (
            Resource::CREDIT_NOTES,
            r#""amount":1,"total":500,"currency":"jpy""#,
            Some("500"),
        ),
        (
            Resource::CHECKOUT_SESSIONS,
            r#""amount_total":1250,"currency":"kwd""#,
            Some("1.25"),
        ),
        (
            Resource::QUOTES,
            r#""amount_total":7,"currency":null"#,
            None,
        ),
        (
            Resource::BILLING_CREDIT_GRANTS,
            r#""amount":{"type":"monetary"}"#,
            None,
        ),
    ] {
        let object = Object::parse(resource, &format!(r#"{{"id":"x",{fields}}}"#)).unwrap();
        assert_eq!(
            object.amount.map(|it| it.to_string()).as_deref(),
            amount,
            "{resource}"
        );
    }
    assert!(Object::parse(Resource::BALANCE_TRANSACTIONS, r#"{"id":"x","amount":7}"#).is_err());
}

#[test]
fn contents_are_compared_as_values_less_volatile_fields() {
    let stored =
        r#"{"a":[1.50,"\u00e9"],"big":9007199254740993,"metadata":{"pdf":"x"},"pdf":"one"}"#;
    let same = |other: &str| Resource::CREDIT_NOTES.same_content(stored, other);
    assert!(same(
        r#"{"pdf": "two", "metadata": {"pdf": "x"}, "big": 9007199254740993, "a": [15e-1, "é"]}"#
    ));
    for (from, to) in [
        ("993", "992"),
        (r#""x""#, r#""y""#),
        ("1.50", r#""1.50""#),
        ("1.50,", ""),
        ("1.50", "1e999999999"),
        (r#""big""#, r#""new":null,"big""#),
        ("}", ""),
    ] {
        assert!(!same(&stored.replace(from, to)), "{to}");
    }
    let intent = |link| json!({"charges": {"data": [{"receipt_url": link}]}}).to_string();
    assert!(Resource::PAYMENT_INTENTS.same_content(&intent("one"), &intent("two")));
}

#[tokio::test(start_paused = true)]
async fn the_example_counts_the_payments_and_sums_them_by_currency() {
    let sim = simulator();
    for (amount, currency) in [(1999, "usd"), (500, "jpy"), (2, "usd")] {
        let payment = Change::new()
            .set("amount", amount)
            .set("currency", currency);
        sim.stripe().create("payment_intents", payment).unwrap();
    }
    let totals = crate::example::totals(&client(&sim, 2)).await.unwrap();
    assert_eq!(totals, "3 records\n500 JPY\n20.01 USD\n");
}

#[tokio::test(start_paused = true)]
async fn a_client_its_calls_and_its_errors_can_move_to_another_task() {
    fn boxed(error: impl std::error::Error + Send + Sync + 'static) -> String {
        error.to_string()
    }
    let client = Arc::new(client(&simulator(), 100));
    let task = tokio::spawn(async move {
        client.identity().await?;
        client.balance().await?;
        client.try_lists().await;
        client
            .list(Query::new(Resource::CHARGES))
            .try_next()
            .await?;
        let invoice = Object::parse(Resource::INVOICES, r#"{"id":"in_1"}"#)?;
        client.children(Resource::INVOICE_LINES, &invoice).await?;
        client.retrieve(Resource::CHARGES, "ch_1").await
    });
    assert_eq!(task.await.unwrap().map_err(boxed), Ok(Retrieved::Gone));
}

#[tokio::test(start_paused = true)]
async fn trying_the_lists_costs_one_request_each_and_names_those_that_are_refused() {
    let sim = simulator();
    sim.forbid_stripe("charges", true);
    let outcomes = client(&sim, 100).try_lists().await;
    let lists = Resource::ALL.iter().filter(|it| it.parent().is_none());
    assert!(outcomes.iter().map(|(list, _)| list).eq(lists));
    assert_eq!(sim.stats().stripe_requests, outcomes.len() as u64);
    let refused = outcomes.iter().filter(|(_, outcome)| outcome.is_err());
    assert!(refused.map(|(list, _)| *list).eq([Resource::CHARGES]));
}
