//! What a failed request tells its caller.

use std::error::Error as _;

use httpmock::MockServer;
use paysluice_flow::ErrorKind;
use paysluice_stripe::{
    Client, Error, HttpError, Query,
    Reason::{
        BadCredentials, BadRecord, BadResponse, MissingPermission, NotEnabled, NotFound, Other,
        RateLimited, Unavailable,
    },
    Resource, Retrieved, TryStreamExt,
};
use serde_json::{Value, json};

use crate::wire::{always, config};

/// A client whose every request gets this reply, and its server.
async fn answered(status: u16, body: Value) -> (Client, MockServer) {
    let server = MockServer::start_async().await;
    let reply = |_, then: httpmock::Then| drop(then.status(status).json_body(body));
    server.mock_async(reply).await;
    (Client::new(config(&server)), server)
}

async fn refused(resource: Resource, status: u16, code: &str, param: Option<&str>) -> Error {
    let body = json!({"error": {"code": code, "param": param}});
    let (client, _server) = answered(status, body).await;
    client
        .list(Query::new(resource))
        .try_next()
        .await
        .unwrap_err()
}

#[tokio::test]
async fn the_status_the_code_and_the_list_decide_what_a_refusal_means() {
    let (usual, optional) = (Resource::COUPONS, Resource::TOPUPS);
    let cursor = Some("starting_after");
    for (resource, status, code, param, reason, is_withheld) in [
        (usual, 401, "", None, BadCredentials, false),
        (usual, 429, "", None, RateLimited, false),
        (usual, 503, "", None, Unavailable, false),
        (usual, 403, "", None, MissingPermission, true),
        (
            usual,
            400,
            "resource_missing",
            Some("customer"),
            NotFound,
            false,
        ),
        (usual, 404, "resource_missing", None, NotFound, true),
        (usual, 400, "resource_missing", cursor, Other, false),
        (usual, 404, "resource_missing", cursor, Other, false),
        (usual, 400, "", None, Other, false),
        (usual, 404, "", None, Other, true),
        (
            usual,
            400,
            "parameter_missing",
            Some("customer"),
            Other,
            false,
        ),
        (optional, 400, "", None, NotEnabled, true),
        (optional, 404, "", None, NotEnabled, true),
        (
            optional,
            400,
            "parameter_missing",
            Some("customer"),
            NotEnabled,
            true,
        ),
        (optional, 400, "", Some("expand"), Other, false),
        (optional, 400, "parameter_unknown", None, Other, false),
    ] {
        let error = refused(resource, status, code, param).await;
        assert_eq!(
            (error.reason(), error.is_withheld()),
            (reason, is_withheld),
            "{resource} {status} {code} {param:?}"
        );
    }
}

#[tokio::test]
async fn each_refusal_has_its_next_step_and_only_one_that_may_pass_is_worth_a_later_run() {
    let (later, failed) = (ErrorKind::TryLater, ErrorKind::Failed);
    for (resource, status, words, kind) in [
        (
            Resource::CHARGES,
            429,
            "4 attempts. Run again later, or lower `max_requests",
            later,
        ),
        (
            Resource::CHARGES,
            503,
            "503, on the last of 4 attempts. Run again later.",
            later,
        ),
        (
            Resource::REFUNDS,
            403,
            "403. Give the key the permission to read Charges,",
            failed,
        ),
        (Resource::TOPUPS, 400, "400. Enable this product", failed),
        (
            Resource::CHARGES,
            400,
            "400. Check `api_version`, `expand`",
            failed,
        ),
        (
            Resource::CHARGES,
            307,
            "307. Redirects are not followed",
            failed,
        ),
        (Resource::CHARGES, 404, "404. Check `api_base_url`", failed),
    ] {
        let error = paysluice_flow::Error::from(refused(resource, status, "", None).await);
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.kind(), kind, "{error}");
    }
    let (too_large, _) = always(|then| then.body([b' '; 2049])).await;
    let message = too_large.unwrap_err().to_string();
    assert!(
        message.ends_with("raise `max_response_bytes`."),
        "{message}"
    );
}

#[tokio::test]
async fn a_request_id_is_shown_only_if_it_looks_like_one() {
    let longest = format!("req_{}", "a".repeat(60));
    for (id, is_shown) in [
        ("req_A-1_b", true),
        (&longest, true),
        (&format!("{longest}a"), false),
        ("req_ann@example.com", false),
        ("sk_test_1", false),
    ] {
        for status in [400, 200] {
            let (outcome, _) = always(|then| then.status(status).header("request-id", id)).await;
            assert_eq!(outcome.unwrap_err().request_id(), is_shown.then_some(id));
        }
    }
}

#[tokio::test]
async fn a_lookup_takes_only_the_object_that_was_asked_for() {
    let lookup = async |id, body| {
        let (client, _server) = answered(200, body).await;
        client.retrieve(Resource::COUPONS, id).await
    };
    let error = lookup("a", json!({"id": "b"})).await.unwrap_err();
    assert!(
        error.to_string().contains("not the one asked for"),
        "{error}"
    );
    let kept = lookup("a", json!({"id": "a", "deleted": false})).await;
    assert!(matches!(kept, Ok(Retrieved::Found(_))), "{kept:?}");
    let list = json!({"data": [], "has_more": false});
    assert_eq!(lookup("", list).await.unwrap(), Retrieved::Gone);
}

#[tokio::test]
async fn a_bad_key_is_not_taken_for_a_gone_parent_or_a_hidden_account() {
    let (client, _server) = answered(401, json!({})).await;
    let invoice = paysluice_stripe::Object::parse(Resource::INVOICES, r#"{"id":"in_1"}"#).unwrap();
    let lines = client.children(Resource::INVOICE_LINES, &invoice).await;
    assert_eq!(lines.unwrap_err().reason(), BadCredentials);
    assert_eq!(
        client.identity().await.unwrap_err().reason(),
        BadCredentials
    );
}

#[tokio::test]
async fn a_bad_object_differs_from_a_bad_page_and_no_source_quotes_either() {
    let object = json!({"id": "pi_1", "amount": "PLANTED", "currency": "usd"});
    for (page, reason) in [
        (json!({"data": [object], "has_more": false}), BadRecord),
        (json!({"data": "PLANTED", "has_more": false}), BadResponse),
    ] {
        let error = always(|then| then.json_body(page)).await.0.unwrap_err();
        assert_eq!(error.reason(), reason);
        let source = error.source().unwrap();
        assert!(error.to_string().contains(&source.to_string()));
        assert!(!format!("{source} {source:?}").contains("PLANTED"));
    }
}

#[tokio::test]
async fn a_failure_of_http_can_be_reached_also_through_a_pipelines_error() {
    let too_large = always(|then| then.body("x".repeat(4096))).await;
    let error = paysluice_flow::Error::from(too_large.0.unwrap_err());
    assert_eq!(error.cause_as().map(Error::reason), Some(Other));
    let source = error.source().unwrap().downcast_ref();
    assert_eq!(source, Some(&HttpError::TooLarge(2048)));
}
