//! What goes over the wire, and what is made of replies that Stripe should never send.

use std::time::Duration;

use httpmock::{MockServer, Then};
use paysluice_stripe::{
    Client, Config, Error, Object, Query, Resource, RetryConfig, TryStreamExt, merge_messages,
};
use serde_json::json;

const KEY: &str = "sk_test_PLANTEDkey";

pub(crate) fn config(server: &MockServer) -> Config {
    Config::new(KEY)
        .unwrap()
        .api_base_url(&format!(" {}// ", server.base_url()))
        .unwrap()
        .retry(at_once(3))
        .rate_limit_retry(at_once(3))
        .max_requests_per_second(1000.0)
        .unwrap()
}

fn at_once(retries: u32) -> RetryConfig {
    RetryConfig::constant(retries, Duration::ZERO)
}

fn all() -> Query {
    Query::new(Resource::PAYMENT_INTENTS)
}

async fn read(config: Config, query: Query) -> Result<Vec<Object>, Error> {
    Client::new(config).list(query).try_collect().await
}

/// The outcome of a read whose every request gets the same reply, and the number of requests.
pub(crate) async fn always(
    reply: impl FnOnce(Then) -> Then,
) -> (Result<Vec<Object>, Error>, usize) {
    let server = MockServer::start_async().await;
    let mock = server.mock_async(|_, then| drop(reply(then))).await;
    let config = config(&server)
        .max_response_bytes(2048)
        .unwrap()
        .rate_limit_retry(at_once(1));
    (read(config, all()).await, mock.calls_async().await)
}

#[tokio::test]
async fn every_page_carries_the_key_the_headers_and_the_filters_and_then_the_cursor() {
    let server = MockServer::start_async().await;
    for (cursor, id, has_more) in [(None, "a&b", true), (Some("a&b"), "c", false)] {
        server
            .mock_async(|when, then| {
                let when = when
                    .method("GET")
                    .path("/v1/payment_intents")
                    .header("authorization", format!("Bearer {KEY}"))
                    .header("accept", "application/json")
                    .header("stripe-version", "2026-02-25.clover")
                    .header("stripe-account", "acct_1")
                    .query_param("limit", "1")
                    .query_param("created[gte]", "10")
                    .query_param("created[lt]", "20")
                    .query_param("expand[]", "data.customer");
                match cursor {
                    Some(cursor) => when.query_param("starting_after", cursor),
                    None => when.query_param_missing("starting_after"),
                };
                then.json_body(json!({"data": [{"id": id, "created": 10}], "has_more": has_more}));
            })
            .await;
    }
    let config = config(&server)
        .api_version("2026-02-25.clover")
        .unwrap()
        .stripe_account("acct_1")
        .unwrap()
        .page_size(1)
        .unwrap();
    let query = all().within_seconds(Some(10), Some(20)).unwrap();
    let query = query.expand("customer").unwrap();
    let objects = read(config, query).await.unwrap();
    assert!(objects.iter().map(|object| &object.id).eq(["a&b", "c"]));
}

#[tokio::test]
async fn by_default_a_request_has_a_limit_of_100_and_no_bound_or_version() {
    let server = MockServer::start_async().await;
    server
        .mock_async(|when, then| {
            when.query_param("limit", "100")
                .query_param_missing("created[gte]")
                .query_param_missing("created[lt]")
                .header_missing("stripe-version")
                .header_missing("stripe-context")
                .header_missing("stripe-account");
            then.json_body(json!({"data": [], "has_more": false}));
        })
        .await;
    assert_eq!(read(config(&server), all()).await.unwrap(), []);
}

#[tokio::test]
async fn content_is_the_whole_object_byte_for_byte_and_amounts_follow_stripes_exponents() {
    let body = r#"{ "data": [
        { "id": "a", "amount": 1999, "currency": "usd", "rate": 1.10, "big": 1e999,
          "note": "a  \u00e9\/", "client_secret": "pi_a_secret_b", "customer": { "id": "cus_1" } },
        { "id": "b", "amount": 500, "currency": "jpy" },
        { "id": "c", "amount": 1250, "currency": "kwd" },
        { "id": "d", "amount": 9007199254740993, "currency": "ugx" }
    ], "has_more": false }"#;
    let objects = always(|then| then.body(body)).await.0.unwrap();
    assert_eq!(
        objects[0].content,
        r#"{"id":"a","amount":1999,"currency":"usd","rate":1.10,"big":1e999,"note":"a  \u00e9\/","client_secret":"pi_a_secret_b","customer":{"id":"cus_1"}}"#
    );
    assert_eq!(objects[0].customer.as_deref(), Some("cus_1"));
    let amounts = objects
        .iter()
        .map(|object| object.amount.unwrap().to_string());
    assert!(amounts.eq(["19.99", "500", "1.25", "90071992547409.93"]));
}

#[tokio::test]
async fn a_page_that_breaks_the_contract_fails_whole_and_is_not_retried() {
    let huge = format!(
        r#"{{"data":[{{"id":"{}"}}],"has_more":false}}"#,
        "a".repeat(2048)
    );
    for (body, cause) in [
        (
            r#"{"data":[],"has_more":true}"#,
            "empty but `has_more` is true",
        ),
        (r#"{"has_more":false}"#, "`data` is missing"),
        (r#"{"data":{},"has_more":false}"#, "`data` is not an array"),
        (r#"{"data":[]}"#, "`has_more` is missing"),
        (
            r#"{"data":[],"has_more":"false"}"#,
            "`has_more` is not true or false",
        ),
        (
            r#"{"data":[],"has_more":true,"has_more":false}"#,
            "`has_more` appears twice",
        ),
        (
            r#"{"data":[{"id":"a"},{}],"has_more":false}"#,
            "`id` is missing",
        ),
        (r#"{"data":[{"id":""}],"has_more":false}"#, "`id` is empty"),
        (
            r#"{"data":[{"id":"a"},7],"has_more":false}"#,
            "is not an object",
        ),
        (
            r#"{"data":[{"id":"a","amount":1.5,"currency":"usd"}],"has_more":false}"#,
            "`amount` is not a whole",
        ),
        (r#"{"data":[],"has_more":false} x"#, "is not valid JSON"),
        ("<html>", "is not valid JSON"),
        (&huge, "larger than 2048 bytes"),
    ] {
        let (outcome, requests) = always(|then| then.body(body)).await;
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!((requests, error.is_retryable()), (1, false), "{error}");
    }
}

#[tokio::test]
async fn a_cursor_that_does_not_advance_fails() {
    let (outcome, requests) =
        always(|then| then.body(r#"{"data":[{"id":"a"}],"has_more":true}"#)).await;
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("the cursor does not advance")
    );
    assert_eq!(requests, 2);
}

#[tokio::test]
async fn an_object_outside_the_range_fails() {
    let server = MockServer::start_async().await;
    let page = json!({"data": [{"id": "a", "created": 20}], "has_more": false});
    server
        .mock_async(|_, then| drop(then.json_body(page)))
        .await;
    let query = all().within_seconds(None, Some(20)).unwrap();
    let error = read(config(&server), query).await.unwrap_err();
    assert!(error.to_string().contains("outside the range"), "{error}");
}

#[tokio::test]
async fn a_long_list_without_times_is_read_as_a_plain_walk() {
    let server = MockServer::start_async().await;
    for page in 0..8 {
        server
            .mock_async(|when, then| {
                match page {
                    0 => when.query_param_missing("starting_after"),
                    _ => when.query_param("starting_after", (page - 1).to_string()),
                }
                .query_param_missing("created[lt]");
                then.json_body(json!({"data": [{"id": page.to_string()}], "has_more": page < 7}));
            })
            .await;
    }
    let config = config(&server).page_size(1).unwrap();
    assert_eq!(read(config, all()).await.unwrap().len(), 8);
}

#[tokio::test]
async fn the_status_and_stripe_should_retry_decide_what_is_retried() {
    let none = ("x-none", "");
    for (status, (name, value), requests, is_retryable) in [
        (500, none, 4, true),
        (502, none, 4, true),
        (503, none, 4, true),
        (504, none, 4, true),
        (501, none, 4, true),
        (522, none, 4, true),
        (429, none, 2, true),
        (429, ("retry-after", "61"), 1, true),
        (500, ("stripe-should-retry", "false"), 1, false),
        (409, none, 4, true),
        (409, ("stripe-should-retry", "false"), 1, false),
        (400, ("stripe-should-retry", "true"), 4, true),
        (400, none, 1, false),
        (401, none, 1, false),
        (403, none, 1, false),
        (302, ("location", "/v1/payment_intents"), 1, false),
    ] {
        let (outcome, sent) = always(|then| then.status(status).header(name, value)).await;
        let error = outcome.unwrap_err();
        assert_eq!(
            (error.status(), sent, error.is_retryable()),
            (Some(status), requests, is_retryable)
        );
    }
}

#[tokio::test]
async fn an_error_gives_the_cause_the_request_id_and_the_next_step_and_nothing_from_the_body() {
    let body =
        json!({"error": {"code": "api_key_expired", "message": format!("{KEY} is PLANTED")}});
    let (outcome, _) = always(|then| {
        then.status(401)
            .header("request-id", "req_7")
            .json_body(body)
    })
    .await;
    assert_eq!(
        outcome.unwrap_err().to_string(),
        "Stripe answered HTTP 401 api_key_expired (request id req_7). \
         The key was rejected. Check that it is a current secret or restricted key (sk_… or rk_…)."
    );
}

#[tokio::test]
async fn no_debug_output_holds_the_key_or_anything_from_a_body() {
    let server = MockServer::start_async().await;
    let mut shown = format!("{:?}", Client::new(config(&server)));
    for (status, body) in [
        (
            200,
            r#"{"data":[{"id":"a","receipt_email":"PLANTED"}],"has_more":false}"#,
        ),
        (
            200,
            r#"{"data":[{"id":"a","amount":"PLANTED"}],"has_more":false}"#,
        ),
        (200, r#"{"data":PLANTED"#),
        (
            400,
            r#"{"error":{"code":"PLANTED","type":"PLANTED","param":"PLANTED"}}"#,
        ),
    ] {
        let (outcome, _) =
            always(|then| then.status(status).header("request-id", KEY).body(body)).await;
        shown += &format!(
            "{outcome:?} {:?}",
            outcome.as_ref().map_err(Error::to_string)
        );
    }
    assert!(!shown.contains("PLANTED"), "{shown}");
}

#[tokio::test]
async fn an_organization_key_sends_its_context_and_always_a_version() {
    for (pinned, connected, version, context) in [
        (None, None, "2026-12-16.endive", "acct_1"),
        (Some("2024-06-20"), None, "2024-06-20", "acct_1"),
        (None, Some("acct_2"), "2026-12-16.endive", "acct_1/acct_2"),
    ] {
        let server = MockServer::start_async().await;
        server.mock(|when, then| {
            when.header("stripe-version", version)
                .header("stripe-context", context)
                .header_missing("stripe-account");
            then.json_body(json!({"data": [], "has_more": false}));
        });
        let mut config = Config::new("sk_org_test_1")
            .unwrap()
            .api_base_url(&server.base_url())
            .unwrap();
        assert_eq!(config.check().unwrap_err().option, "stripe_context");
        assert!(config.clone().stripe_context(" ").is_err());
        config = config.stripe_context("acct_1").unwrap();
        assert_eq!(config.check(), Ok(()));
        config = config.api_version(pinned.unwrap_or_default()).unwrap();
        if let Some(account) = connected {
            config = config.stripe_account(account).unwrap();
        }
        assert_eq!(Client::new(config.clone()).pinned_version(), pinned);
        assert_eq!(read(config, all()).await.unwrap(), []);
    }
}

/// Nothing is sent.
#[test]
fn an_organization_key_is_live_unless_it_says_test() {
    for (key, is_live) in [
        ("sk_org_live_1", true),
        ("sk_org_1", true),
        ("sk_org_test_1", false),
    ] {
        let config = Config::new(key).unwrap();
        let over_http = config.clone().api_base_url("http://shop.test");
        assert_eq!(over_http.is_err(), is_live);
        assert_eq!(Client::new(config).is_live(), is_live, "{key}");
    }
}

#[test]
fn the_context_counts_in_the_digest_and_a_key_without_one_keeps_its_released_digest() {
    let digest = |context: Option<&str>| {
        let mut config = Config::new("sk_test_1")
            .unwrap()
            .api_base_url("http://127.0.0.1:9")
            .unwrap();
        if let Some(context) = context {
            config = config.stripe_context(context).unwrap();
        }
        Client::new(config).key_digest()
    };
    assert_eq!(digest(None), "5813e4e167a6062746acb5b93c88c3a0");
    assert_ne!(digest(Some("acct_1")), digest(None));
    assert_ne!(digest(Some("acct_1")), digest(Some("acct_2")));
}

#[tokio::test]
async fn messages_merge_if_only_the_request_and_the_permission_differ() {
    let message = async |status, resource, retries| {
        let server = MockServer::start_async().await;
        let id = format!("req_{resource}");
        server.mock(|_, then| drop(then.status(status).header("request-id", id)));
        let config = config(&server).retry(at_once(retries));
        let outcome = read(config, Query::new(resource)).await;
        outcome.unwrap_err().to_string()
    };
    let mut merged = message(403, Resource::PAYOUTS, 0).await;
    for resource in [Resource::CHARGES, Resource::REFUNDS] {
        merged = merge_messages(&merged, &message(403, resource, 0).await).unwrap();
    }
    assert!(merged.contains("req_payouts"), "{merged}");
    assert!(merged.contains("read Charges, Payouts, and"), "{merged}");

    let outage = message(503, Resource::PAYOUTS, 1).await;
    let same = message(503, Resource::CHARGES, 0).await;
    assert_eq!(merge_messages(&outage, &same).as_ref(), Some(&outage));
    let other = message(500, Resource::PAYOUTS, 1).await;
    assert_eq!(merge_messages(&outage, &other), None);
    assert_eq!(merge_messages(&outage, &merged), None);
}
