//! What is retried, and what the error says when PayPal refuses.

use httpmock::MockServer;
use paysluice_flow::ErrorKind;
use paysluice_paypal::Reason;
use paysluice_paypal::TryStreamExt;
use serde_json::json;

use crate::{
    support::window,
    wire::{REPORT, client, page, read},
};

#[tokio::test]
async fn the_status_and_retry_after_decide_what_is_retried() {
    let none = ("x-none", "");
    for (status, (name, value), pages, tokens, is_retryable) in [
        (429, none, 4, 1, true),
        (500, none, 4, 1, true),
        (502, none, 4, 1, true),
        (503, ("retry-after", "0"), 4, 1, true),
        (504, none, 4, 1, true),
        (429, ("retry-after", "61"), 1, 1, true),
        (429, ("retry-after", "-1"), 1, 1, true),
        (
            503,
            ("retry-after", "Wed, 21 Oct 2026 07:28:00 GMT"),
            1,
            1,
            true,
        ),
        (401, none, 2, 2, false),
        (400, none, 1, 1, false),
        (403, none, 1, 1, false),
        (501, none, 1, 1, false),
        (201, none, 1, 1, false),
        (302, ("location", REPORT), 1, 1, false),
    ] {
        let outcome = read(1, |_, then| {
            then.status(status)
                .header(name, value)
                .json_body(page(1, 1))
        })
        .await;
        let error = outcome.error.unwrap();
        let found = (
            error.status(),
            outcome.pages,
            outcome.tokens,
            error.is_retryable(),
        );
        assert_eq!(found, (Some(status), pages, tokens, is_retryable));
    }
}

#[tokio::test]
async fn a_403_says_how_to_enable_transaction_search_and_gives_the_debug_id() {
    let body = json!({"name": "NOT_AUTHORIZED", "message": "PLANTED", "debug_id": "f00ba47f00ba4"});
    let outcome = read(1, |_, then| then.status(403).json_body(body.clone())).await;
    let message = outcome.message();
    assert_eq!(outcome.error.unwrap().reason(), Reason::MissingPermission);
    let start = "PayPal answered with an error, HTTP 403 NOT_AUTHORIZED (debug id f00ba47f00ba4). Enable Transaction Search";
    assert!(message.starts_with(start), "{message}");
}

#[tokio::test]
async fn a_refused_token_is_not_asked_for_again() {
    let server = MockServer::start_async().await;
    let body = json!({"error": "invalid_client", "error_description": "PLANTED"});
    let mock = server
        .mock_async(|_, then| drop(then.status(401).json_body(body)))
        .await;
    assert_eq!(
        client(&server)
            .transactions(window())
            .try_next()
            .await
            .unwrap_err()
            .to_string(),
        "PayPal answered the request for a token with HTTP 401 invalid_client. \
         Check the client id and secret; the sandbox and production each have their own."
    );
    mock.assert_calls_async(1).await;
}

#[tokio::test]
async fn a_403_in_place_of_a_token_is_not_blamed_on_the_apps_permissions() {
    let server = MockServer::start_async().await;
    server.mock_async(|_, then| drop(then.status(403))).await;
    let error = client(&server).report().await.unwrap_err();
    assert!(error.to_string().contains("Check any proxy"), "{error}");
    assert_ne!(error.reason(), Reason::MissingPermission);
}

#[tokio::test]
async fn each_refusal_has_its_next_step_and_its_kind() {
    use ErrorKind::{Failed, TryLater};
    for (status, wait, words, kind) in [
        (429, "0", "last of 4 attempts. Run again in a few", TryLater),
        (
            503,
            "61",
            "not a short wait in seconds. Run again later",
            TryLater,
        ),
        (401, "0", "401. Check the client id", Failed),
        (400, "0", "400. Check that the range", Failed),
        (307, "0", "307. Redirects are not followed", Failed),
    ] {
        let outcome = read(1, |_, then| then.status(status).header("retry-after", wait)).await;
        let error = paysluice_flow::Error::from(outcome.error.unwrap());
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.kind(), kind);
    }
}

#[tokio::test]
async fn a_debug_id_is_shown_only_if_it_cannot_be_a_secret() {
    let long = "PLANTED".repeat(4);
    for (header, in_body, shown) in [
        ("0a1b", "2c3d", Some("0a1b")),
        (&long, "2c3d", Some("2c3d")),
        ("PLANTED-id", &long, None),
    ] {
        // The first is refused at once, and the second once its retries have run out.
        for status in [400, 500] {
            let outcome = read(1, |_, then| {
                let body = json!({"name": "INVALID_REQUEST", "debug_id": in_body});
                let then = then.status(status).header("paypal-debug-id", header);
                then.json_body(body)
            });
            assert_eq!(outcome.await.error.unwrap().debug_id(), shown);
        }
    }
}
