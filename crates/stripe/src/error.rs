use std::fmt;

use jiff::Timestamp;
use paysluice_flow::{ErrorKind, Reason};
use paysluice_http::Response;
use paysluice_json::Parser;
use paysluice_schema::DecimalError;

use crate::Resource;

/// Stripe's messages echo parts of keys and whole objects, so an error names only a code from this list.
const KNOWN_CODES: [&str; 11] = [
    "account_invalid",
    "api_key_expired",
    "lock_timeout",
    "parameter_invalid_empty",
    "parameter_invalid_integer",
    "parameter_missing",
    "parameter_unknown",
    "platform_api_key_expired",
    "rate_limit",
    "resource_missing",
    "secret_key_required",
];

/// Why a read ended early. It holds no key, and nothing from an object but its id.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) cause: Cause,
    pub(crate) request_id: Option<String>,
    /// The number of attempts, if the last failure was a transient one.
    pub(crate) gave_up_after: Option<u32>,
}

/// What a request asked for. A refusal is explained by it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    permission: &'static str,
    is_optional: bool,
}

impl Target {
    pub(crate) fn named(permission: &'static str) -> Self {
        Self {
            permission,
            is_optional: false,
        }
    }

    pub(crate) fn list(Resource(spec): Resource) -> Self {
        Self {
            permission: spec.permission,
            is_optional: spec.is_optional,
        }
    }
}

/// What Stripe says is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    Cursor,
    OtherParameter,
    Permission,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the request to Stripe failed: {0}")]
    Transport(#[source] paysluice_http::Error),
    #[error("Stripe answered HTTP {status}{}", code.map(|code| format!(" {code}")).unwrap_or_default())]
    Refused {
        status: u16,
        code: Option<&'static str>,
        blame: Option<Blame>,
        target: Target,
    },
    #[error("an object of {0} cannot be fetched by its id alone")]
    Nested(Resource),
    #[error("{0} is not a nested list")]
    NotNested(Resource),
    #[error("Stripe's response cannot be trusted: {0}")]
    BadPage(#[source] BadPage),
    #[error(
        "by Stripe's clock it is not yet {0}, and until then the list may lack objects of this range"
    )]
    NotReady(Timestamp),
    #[error("the read of Stripe stopped before its end")]
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadPage {
    #[error(transparent)]
    Json(#[from] paysluice_json::Error),
    #[error("an object's `id` is empty")]
    EmptyId,
    #[error("an object's `created` is no time")]
    Created,
    #[error("an object's `currency` is no currency code")]
    Currency,
    #[error("an object's `amount` {0}")]
    Amount(DecimalError),
    #[error("a page is empty but `has_more` is true")]
    EmptyWithMore,
    #[error("the cursor does not advance: a page ends with the same object as an earlier one")]
    CursorRepeats,
    #[error("an object's `created` lies outside the range that was asked for")]
    OutsideRange,
    #[error("objects do not come newest first by `created`, as a `concurrency` above 1 needs")]
    OutOfOrder,
    #[error("the object is not the one asked for")]
    OtherId,
    #[error("{why}, in the object `{}`", shown(id))]
    Object { id: String, why: Box<BadPage> },
    #[error("the lines of the invoice `{}` share ids or keep changing, so that paging through them would miss or repeat some", shown(.0))]
    LinesRepeat(String),
}

/// An id as a message shows it. A malformed object's may be anything.
fn shown(id: &str) -> String {
    id.escape_debug().take(255).collect()
}

impl Error {
    /// Whether the same read may succeed later.
    pub fn is_retryable(&self) -> bool {
        self.gave_up_after.is_some()
    }

    /// The HTTP status with which Stripe refused the request, if it did.
    pub fn status(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Why it failed, for a program to act on.
    pub fn reason(&self) -> Reason {
        match &self.cause {
            &Cause::Refused {
                status,
                code,
                blame,
                target,
            } => match (status, code, blame) {
                (401, _, Some(Blame::Permission)) | (403, ..) => Reason::MissingPermission,
                (401, ..) => Reason::BadCredentials,
                (429, ..) => Reason::RateLimited,
                (409 | 500..=599, ..) => Reason::Unavailable,
                (_, _, Some(Blame::Cursor)) => Reason::Other,
                (400 | 404, Some("resource_missing"), _) => Reason::NotFound,
                // Older versions list some objects only by their parent.
                (400 | 404, None, None) | (400, Some("parameter_missing"), _)
                    if target.is_optional =>
                {
                    Reason::NotEnabled
                }
                _ => Reason::Other,
            },
            Cause::Transport(error) if error.is_transient() => Reason::Unavailable,
            Cause::BadPage(BadPage::Object { .. }) => Reason::BadRecord,
            Cause::BadPage(_) => Reason::BadResponse,
            Cause::NotReady(_) => Reason::NotReady,
            Cause::Transport(_) | Cause::Nested(_) | Cause::NotNested(_) | Cause::Lost => {
                Reason::Other
            }
        }
    }

    /// Whether a good key cannot have this: it lacks the permission, the account lacks the
    /// product, or the server does not know the path.
    pub fn is_withheld(&self) -> bool {
        match self.reason() {
            Reason::MissingPermission | Reason::NotEnabled => true,
            _ => self.status() == Some(404) && !self.is_lost_cursor(),
        }
    }

    /// Whether the key has no access to the connected account that the request named: there is no
    /// such account, or it has left the platform.
    pub fn is_account_invalid(&self) -> bool {
        matches!(
            self.cause,
            Cause::Refused {
                code: Some("account_invalid"),
                ..
            }
        )
    }

    /// The id that Stripe's support asks for.
    pub fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }

    pub(crate) fn new(cause: Cause, request_id: Option<String>) -> Self {
        Self {
            cause,
            request_id,
            gave_up_after: None,
        }
    }

    pub(crate) fn lost() -> Self {
        Self::new(Cause::Lost, None)
    }

    pub(crate) fn refused(response: &Response, target: Target) -> Self {
        // Only the message tells a live key's missing permission from a wrong key.
        let speaks_of_permission =
            || error_field(response, "message").is_some_and(|text| text.contains("permission"));
        let blame = match error_field(response, "param").as_deref() {
            _ if response.status() == 401 && speaks_of_permission() => Some(Blame::Permission),
            Some("starting_after") => Some(Blame::Cursor),
            Some(_) => Some(Blame::OtherParameter),
            None => None,
        };
        let cause = Cause::Refused {
            status: response.status(),
            code: code(response),
            blame,
            target,
        };
        Self::new(cause, request_id(response))
    }

    pub(crate) fn is_lost_cursor(&self) -> bool {
        matches!(
            self.cause,
            Cause::Refused {
                code: Some("resource_missing"),
                blame: Some(Blame::Cursor),
                ..
            }
        )
    }

    /// Treats any HTTP 400 or 404 as a cursor whose object no longer exists.
    pub(crate) fn blaming_the_cursor(mut self) -> Self {
        if let Cause::Refused {
            status: 400 | 404,
            code,
            blame,
            ..
        } = &mut self.cause
        {
            (*code, *blame) = (Some("resource_missing"), Some(Blame::Cursor));
        }
        self
    }

    fn write_next_step(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.cause {
            Cause::Refused { status: 429, .. } => {
                "Run again later, or lower `max_requests_per_second` or `max_account_requests_per_second` if other programs share the account's limit"
            }
            Cause::NotReady(_) => {
                "Give an earlier range, or one with no end to read up to now, or run again then"
            }
            Cause::Transport(paysluice_http::Error::Connect(_)) => {
                "Run again later; if it persists, check the network, any proxy and `api_base_url`"
            }
            _ if self.is_retryable() => "Run again later",
            _ if self.reason() == Reason::BadCredentials => {
                "The key was rejected. Check that it is a current secret or restricted key (sk_… or rk_…)"
            }
            _ if self.is_account_invalid() => {
                "Check that this key may read the account that you named, as a connected account or in `stripe_account` or `stripe_context`"
            }
            Cause::Refused { target, .. } if self.reason() == Reason::MissingPermission => {
                return write!(
                    f,
                    "Give the key the permission to read {}, and check `stripe_account` if it is set",
                    target.permission
                );
            }
            _ if self.reason() == Reason::NotEnabled => {
                "Enable this product in Stripe's Dashboard and check `api_version`, or leave the resource out"
            }
            Cause::BadPage(BadPage::Object { .. }) => {
                "Look at that object in Stripe's Dashboard, and report this if it is sound there"
            }
            Cause::BadPage(BadPage::LinesRepeat(_)) => {
                "Run again, with an `api_version` of 2019-12-03 or later if yours is older"
            }
            Cause::Nested(_) => "Read the children of its parent",
            Cause::NotNested(_) => "Read it with `list`",
            Cause::Refused { status: 400, .. } => {
                "Check `api_version`, `expand` and `stripe_account`; the request log in Stripe's Dashboard has the details"
            }
            Cause::Refused { status: 300..=399, .. } => {
                "Redirects are not followed; set `api_base_url` to the final address"
            }
            Cause::Transport(paysluice_http::Error::TooLarge(_)) => {
                "Lower `page_size` or raise `max_response_bytes`"
            }
            _ => "Check `api_base_url` and any proxy on the way, then run again",
        })
    }
}

/// The error code in a response's body, if it is a known one.
pub(crate) fn code(response: &Response) -> Option<&'static str> {
    let code = error_field(response, "code")?;
    KNOWN_CODES.into_iter().find(|known| *known == code)
}

pub(crate) fn error_field(response: &Response, name: &'static str) -> Option<String> {
    let mut parser = Parser::default();
    let [error] = parser.parse(response.body()).ok()?.fields(["error"]).ok()?;
    let [field] = error.optional()?.fields([name]).ok()?;
    Some(field.optional_text().ok()??.into_owned())
}

/// The `Request-Id` header, if it looks like one.
pub(crate) fn request_id(response: &Response) -> Option<String> {
    let id = response.header("request-id")?;
    let plain = id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (plain && id.starts_with("req_") && id.len() <= 64).then(|| id.to_owned())
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        if let Some(attempts @ 2..) = self.gave_up_after {
            write!(f, ", on the last of {attempts} attempts")?;
        }
        if let Some(id) = &self.request_id {
            write!(f, " (request id {id})")?;
        }
        f.write_str(". ")?;
        self.write_next_step(f)?;
        f.write_str(".")
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

impl From<BadPage> for Error {
    fn from(why: BadPage) -> Self {
        Self::new(Cause::BadPage(why), None)
    }
}

impl From<Error> for paysluice_flow::Error {
    fn from(error: Error) -> Self {
        if error.is_retryable() {
            Self::new(ErrorKind::TryLater, error)
        } else {
            Self::failed(error)
        }
    }
}
