//! PayPal's error replies, in both of their shapes.

use serde_json::{Value, json};

use crate::exchange::Reply;

pub(super) enum Refusal {
    OAuth {
        status: u16,
        error: &'static str,
        description: &'static str,
    },
    Parameter {
        field: &'static str,
        value: String,
        issue: &'static str,
    },
    NotAvailable {
        status: u16,
    },
    TooLarge {
        total: usize,
        cap: usize,
    },
    Throttled {
        retry_after: Option<u128>,
    },
    /// The usual error for this status.
    Status(u16),
}

impl Refusal {
    pub(super) fn reply(self, debug_id: &str) -> Reply {
        let named = |status, (name, message): (&str, &str), mut body: Value| {
            body["name"] = name.into();
            body["message"] = message.into();
            body["debug_id"] = debug_id.into();
            Reply::json(status, body.to_string())
        };
        match self {
            Self::OAuth {
                status,
                error,
                description,
            } => {
                let body = json!({ "error": error, "error_description": description });
                Reply::json(status, body.to_string())
            }
            Self::Parameter {
                field,
                value,
                issue,
            } => named(
                400,
                ("INVALID_REQUEST", "Invalid request - see details."),
                json!({ "details": [{ "field": field, "value": value, "location": "query", "issue": issue }] }),
            ),
            Self::NotAvailable { status } => named(
                status,
                (
                    "INVALID_REQUEST",
                    "Data for the given start date is not available.",
                ),
                json!({ "details": [], "links": [] }),
            ),
            Self::TooLarge { total, cap } => named(
                400,
                (
                    "RESULTSET_TOO_LARGE",
                    "Result set size is greater than the maximum limit. Change the filter criteria and try again.",
                ),
                json!({ "total_items": total, "maximum_items": cap }),
            ),
            Self::Throttled { retry_after } => {
                let reply = named(429, wording(429), json!({}));
                match retry_after {
                    Some(seconds) => reply.with("retry-after", seconds),
                    None => reply,
                }
            }
            Self::Status(status) => named(status, wording(status), json!({})),
        }
    }
}

fn wording(status: u16) -> (&'static str, &'static str) {
    match status {
        401 => (
            "AUTHENTICATION_FAILURE",
            "Authentication failed due to a missing or invalid Authorization header.",
        ),
        403 => (
            "NOT_AUTHORIZED",
            "Authorization failed due to insufficient permissions.",
        ),
        404 => (
            "RESOURCE_NOT_FOUND",
            "The specified resource does not exist.",
        ),
        429 => (
            "RATE_LIMIT_REACHED",
            "Too many requests. Blocked due to rate limiting.",
        ),
        503 => ("SERVICE_UNAVAILABLE", "Service Unavailable."),
        500.. => (
            "INTERNAL_SERVER_ERROR",
            "An internal server error occurred.",
        ),
        _ => (
            "INVALID_REQUEST",
            "Request is not well-formed, syntactically incorrect, or violates schema.",
        ),
    }
}
