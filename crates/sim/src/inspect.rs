//! `/_sim/…`: the counters and the expected rows, for tests in another process.

use std::num::ParseIntError;

use bytes::Bytes;
use hyper::Method;
use hyper::http::request::Parts;
use jiff::Timestamp;
use serde_json::json;

use crate::exchange::{Form, Reply};
use crate::{Simulator, steer};

pub(crate) enum Inspection {
    Reply(Reply),
    Lines(Box<dyn Iterator<Item = Bytes> + Send>),
}

/// Answers if the path is one of ours and not a provider's.
pub(crate) fn answer(sim: &Simulator, head: &Parts, body: &[u8]) -> Option<Inspection> {
    let uri = &head.uri;
    let page = uri.path().strip_prefix("/_sim/")?;
    let query = Form::parse(uri.query().unwrap_or_default().as_bytes());
    if head.method == Method::POST {
        return Some(match steer::run_command(sim, page, &query, body) {
            Ok(outcome) => Inspection::Reply(Reply::json(200, outcome.to_string())),
            Err(error) => refusal(400, &error.to_string()),
        });
    }
    let bound = |name| query.get(name).map(second).transpose();
    let (Ok(start), Ok(end)) = (bound("start"), bound("end")) else {
        return Some(refusal(
            400,
            "start and end are Unix seconds or RFC 3339 times",
        ));
    };
    Some(match page {
        "stats" => counters(sim),
        "stripe" => {
            let resource = query.get("resource").unwrap_or("payment_intents");
            match sim.stripe().lines(resource, start, end) {
                Ok(objects) => lines(objects),
                Err(mistake) => refusal(400, &mistake.to_string()),
            }
        }
        "stripe/ids" => match sim.stripe_inventory() {
            Ok(lists) => lines(lists.into_iter()),
            Err(mistake) => refusal(400, &mistake.to_string()),
        },
        "paypal" => lines(sim.paypal_rows(start.unwrap_or(i64::MIN), end.unwrap_or(i64::MAX))),
        _ => refusal(
            404,
            "try /_sim/stats, /_sim/stripe, /_sim/stripe/ids or /_sim/paypal",
        ),
    })
}

fn second(text: &str) -> Result<i64, ParseIntError> {
    let time = text.parse().map(Timestamp::as_second);
    time.or_else(|_| text.parse())
}

fn counters(sim: &Simulator) -> Inspection {
    let stats = sim.stats();
    let counters = json!({
        "stripe_requests": stats.stripe_requests,
        "stripe_connected_requests": sim.stripe_connected_requests(),
        "paypal_requests": stats.paypal_requests,
        "token_requests": stats.token_requests,
        "stripe_reads": sim.stripe_reads(),
        "now": sim.now().as_second(),
        "throttled": stats.throttled,
        "peak_in_flight": stats.peak_in_flight,
    });
    Inspection::Reply(Reply::json(200, counters.to_string()))
}

fn lines(mut rows: impl Iterator<Item = String> + Send + 'static) -> Inspection {
    Inspection::Lines(Box::new(std::iter::from_fn(move || {
        let mut chunk = String::new();
        for row in rows.by_ref().take(100) {
            chunk.push_str(&row);
            chunk.push('\n');
        }
        (!chunk.is_empty()).then(|| chunk.into())
    })))
}

fn refusal(status: u16, message: &str) -> Inspection {
    Inspection::Reply(Reply::json(status, json!({ "error": message }).to_string()))
}
