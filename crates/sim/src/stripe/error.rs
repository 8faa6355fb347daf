//! Stripe's error replies.

use serde_json::json;

use crate::exchange::Reply;

pub(super) enum Refusal {
    NoKey,
    WrongKey(String),
    ExpiredKey(String),
    Permission {
        key: String,
        needed: String,
    },
    /// The same, as some live keys are said to get it.
    PermissionAs401 {
        key: String,
        needed: String,
    },
    /// A nested list of an account that the platform does not control.
    Uncontrolled(String),
    /// An organization key came without this header.
    Header(&'static str),
    /// A cursor names an event that has aged out, and the error has no code.
    ExpiredCursor(String),
    NoIssuing,
    /// No object has this id.
    Gone(String),
    Account {
        key: String,
        account: String,
    },
    Version(String),
    Route(String),
    Throttled(&'static str),
    Parameter {
        name: String,
        code: &'static str,
        message: String,
    },
    Other {
        status: u16,
        code: Option<String>,
    },
}

impl Refusal {
    pub(super) fn parameter(name: &str, code: &'static str, message: impl Into<String>) -> Self {
        Self::Parameter {
            name: name.into(),
            code,
            message: message.into(),
        }
    }

    pub(super) fn unknown(name: &str) -> Self {
        let message = format!("Received unknown parameter: {name}");
        Self::parameter(name, "parameter_unknown", message)
    }

    pub(super) fn missing(name: &str, id: &str) -> Self {
        Self::parameter(name, "resource_missing", format!("No such object: '{id}'"))
    }

    pub(super) fn account(key: &str, account: &str) -> Self {
        Self::Account {
            key: key.into(),
            account: account.into(),
        }
    }

    pub(super) fn reply(self) -> Reply {
        let mut error = json!({});
        let mut headers = Vec::new();
        let (status, message) = match self {
            Self::NoKey => (401, "You did not provide an API key.".into()),
            Self::WrongKey(key) => (
                401,
                format!("Invalid API Key provided: {}", masked(&key, 4)),
            ),
            Self::ExpiredKey(key) => {
                error["code"] = "api_key_expired".into();
                (
                    401,
                    format!("Expired API Key provided: {}", masked(&key, 4)),
                )
            }
            Self::NoIssuing => (400, "Your account is not set up to use Issuing.".into()),
            Self::Gone(id) => {
                error["code"] = "resource_missing".into();
                error["param"] = "id".into();
                (404, format!("No such object: '{id}'"))
            }
            Self::Permission { key, needed } => {
                let key = masked(&key, 6);
                (
                    403,
                    format!("The provided key '{key}' lacks the 'rak_{needed}_read' permission."),
                )
            }
            Self::PermissionAs401 { key, needed } => {
                let key = masked(&key, 6);
                let message = format!(
                    "The provided key '{key}' does not have the required permissions for this \
                     endpoint. Having the 'rak_{needed}_read' permission would allow this request \
                     to continue."
                );
                (401, message)
            }
            Self::Uncontrolled(account) => {
                let message = format!(
                    "This application does not have the required permissions for this endpoint \
                     on account '{account}'."
                );
                (403, message)
            }
            Self::Header(name) => (400, format!("An organization key needs the {name} header.")),
            Self::ExpiredCursor(id) => (400, format!("No such notification: '{id}'")),
            Self::Account { key, account } => {
                error["code"] = "account_invalid".into();
                let key = masked(&key, 6);
                (
                    403,
                    format!(
                        "The provided key '{key}' does not have access to account '{account}'."
                    ),
                )
            }
            Self::Version(version) => (400, format!("Invalid Stripe API version: {version}")),
            Self::Route(route) => (404, format!("Unrecognized request URL ({route}).")),
            Self::Throttled(reason) => {
                error["code"] = "rate_limit".into();
                headers.push(("stripe-rate-limited-reason", reason.into()));
                (429, "Request rate limit exceeded.".into())
            }
            Self::Parameter {
                name,
                code,
                message,
            } => {
                error["code"] = code.into();
                error["param"] = name.into();
                (400, message)
            }
            Self::Other { status, code } => {
                if let Some(code) = code {
                    error["code"] = code.into();
                }
                (status, "The request could not be completed.".into())
            }
        };
        error["message"] = message.into();
        error["type"] = match status {
            500.. => "api_error",
            _ => "invalid_request_error",
        }
        .into();
        let body = format!("{:#}\n", json!({ "error": error }));
        Reply {
            headers,
            ..Reply::json(status, body)
        }
    }
}

/// The key's prefix and its last `shown` characters, around asterisks.
fn masked(key: &str, shown: usize) -> String {
    let hidden = 8..key.len().saturating_sub(shown);
    key.char_indices()
        .map(|(at, character)| if hidden.contains(&at) { '*' } else { character })
        .collect()
}
