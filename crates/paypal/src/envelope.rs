//! What can safely be taken from PayPal's error bodies, which echo requests and may hold anything.

use paysluice_http::Response;
use paysluice_json::{Field, Value};

const KNOWN_NAMES: [&str; 14] = [
    "AUTHENTICATION_FAILURE",
    "INTERNAL_SERVER_ERROR",
    "INTERNAL_SERVICE_ERROR",
    "INVALID_REQUEST",
    "INVALID_RESOURCE_ID",
    "NOT_AUTHORIZED",
    "PERMISSION_DENIED",
    "RATE_LIMIT_REACHED",
    "RESOURCE_NOT_FOUND",
    TOO_LARGE,
    "SERVICE_UNAVAILABLE",
    "invalid_client",
    "invalid_token",
    "unsupported_grant_type",
];
const TOO_LARGE: &str = "RESULTSET_TOO_LARGE";

#[derive(Clone, Debug, Default)]
pub(crate) struct Envelope {
    /// The error's name, if it is a known one.
    pub(crate) name: Option<&'static str>,
    pub(crate) start_not_available: bool,
    pub(crate) total_items: Option<u64>,
    pub(crate) debug_id: Option<String>,
}

impl Envelope {
    /// The error that `body` reports, if it has any of the keys that mark one.
    pub(crate) fn find(body: Value<'_>) -> Result<Option<Self>, paysluice_json::Error> {
        let [name, error, details, message, total_items, debug_id] = body.fields([
            "name",
            "error",
            "details",
            "message",
            "total_items",
            "debug_id",
        ])?;
        if ![name, error, details].into_iter().any(Field::is_present) {
            return Ok(None);
        }
        // This one name may also stand in the details of an error of another name.
        let named = if has_issue(details, TOO_LARGE) {
            Some(TOO_LARGE.to_owned())
        } else {
            text(name).or_else(|| text(error))
        };
        Ok(Some(Self {
            name: KNOWN_NAMES
                .into_iter()
                .find(|known| Some(*known) == named.as_deref()),
            start_not_available: text(message)
                .is_some_and(|it| it.contains("start date is not available")),
            total_items: total_items
                .optional()
                .and_then(|total| total.integer().ok()),
            debug_id: text(debug_id).filter(|id| is_debug_id(id)),
        }))
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.name == Some(TOO_LARGE)
    }
}

/// The field's string. Whatever else an error body holds there counts as nothing.
fn text(field: Field<'_>) -> Option<String> {
    Some(field.optional()?.text().ok()?.into_owned())
}

fn has_issue(details: Field<'_>, wanted: &str) -> bool {
    let details = details.optional().and_then(|it| it.items().ok());
    details
        .into_iter()
        .flatten()
        .filter_map(|detail| detail.fields(["issue"]).ok())
        .any(|[issue]| text(issue).as_deref() == Some(wanted))
}

/// The `Paypal-Debug-Id` header, if it looks like one.
pub(crate) fn debug_id(response: &Response) -> Option<String> {
    response
        .header("paypal-debug-id")
        .filter(|id| is_debug_id(id))
        .map(str::to_owned)
}

/// Real ones have about 13 characters; credentials and tokens are far longer.
fn is_debug_id(id: &str) -> bool {
    (1..=24).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
