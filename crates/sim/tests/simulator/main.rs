//! The simulator as a plain HTTP client sees it.
#![cfg(test)]

mod business;
mod changes;
mod events;
mod expansions;
mod history;
mod lists;
mod money;
mod paypal;
mod references;
mod resources;
mod shapes;
mod shop;
mod shop_buyers;
mod stripe;
mod transport;
mod unkind;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::http::request::Builder;
use hyper::{HeaderMap, Request};
use hyper_util::rt::TokioIo;
use paysluice_sim::{STRIPE_SECRET_KEY, Scenario, Simulator, StripeScenario};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

/// 2026-01-01T00:00:00Z, five months before the default clock.
const NEW_YEAR: i64 = 1_767_225_600;
const DAY: i64 = 86_400;

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Bytes,
}

impl Answer {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

async fn send_over(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Builder,
    body: &'static str,
) -> hyper::Result<Answer> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = request.body(Full::new(Bytes::from(body))).unwrap();
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok(Answer {
        status: head.status.as_u16(),
        headers: head.headers,
        body: body.collect().await?.to_bytes(),
    })
}

async fn send(sim: &Simulator, request: Builder) -> Answer {
    send_over(sim.connect(), request, "").await.unwrap()
}

fn bearing(token: &str, target: &str) -> Builder {
    Request::get(target).header("authorization", format!("Bearer {token}"))
}

fn intents(query: &str) -> Builder {
    bearing(STRIPE_SECRET_KEY, &format!("/v1/payment_intents?{query}"))
}

fn parsed(rows: impl Iterator<Item = String>) -> Vec<Value> {
    rows.map(|row| serde_json::from_str(&row).unwrap())
        .collect()
}

async fn stripe_get(sim: &Simulator, target: &str) -> Answer {
    send(sim, bearing(STRIPE_SECRET_KEY, &format!("/v1/{target}"))).await
}

/// All of a Stripe list, in pages of `limit`.
async fn walk(sim: &Simulator, target: &str, limit: usize) -> Vec<Value> {
    let joint = if target.contains('?') { '&' } else { '?' };
    let (mut all, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = format!("{target}{joint}limit={limit}{cursor}");
        let page = stripe_get(sim, &page).await.json();
        all.extend(page["data"].as_array().expect(target).iter().cloned());
        match all.last() {
            Some(last) if page["has_more"] == true => {
                cursor = format!("&starting_after={}", last["id"].as_str().unwrap());
            }
            _ => return all,
        }
    }
}

fn stripe_with(change: impl FnOnce(&mut StripeScenario)) -> Simulator {
    let mut scenario = Scenario::default();
    change(&mut scenario.stripe);
    Simulator::new(scenario)
}

fn texts<'a>(objects: &'a [Value], field: &str) -> Vec<&'a str> {
    let text = |object: &'a Value| object[field].as_str().unwrap();
    objects.iter().map(text).collect()
}
