use std::fmt;

use jiff::Timestamp;
use paysluice_flow::{ErrorKind, Reason};
use paysluice_oauth::InvalidGrant;
use paysluice_schema::DecimalError;

/// Why a read ended early. It holds no credential, and of a row only its id.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) cause: Cause,
    pub(crate) debug_id: Option<String>,
    /// Set if the last failure was a transient one.
    pub(crate) gave_up: Option<GaveUp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GaveUp {
    After { attempts: u32 },
    LongWait,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the request to PayPal failed: {0}")]
    Transport(#[source] paysluice_http::Error),
    #[error("PayPal answered the request for a token with HTTP {status}{}", spaced(*name))]
    TokenRefused {
        status: u16,
        name: Option<&'static str>,
    },
    #[error("the request for a token was answered with HTTP 404")]
    NoTokenEndpoint,
    #[error("PayPal's token cannot be used: {0}")]
    BadToken(#[source] InvalidGrant),
    #[error("PayPal answered with an error, HTTP {status}{}", spaced(*name))]
    Refused {
        status: u16,
        name: Option<&'static str>,
    },
    #[error("PayPal's response cannot be trusted: {0}")]
    BadPage(#[from] BadPage),
    #[error("PayPal's response cannot be trusted: in {row}, {why}")]
    BadRow {
        row: String,
        #[source]
        why: BadPage,
    },
    #[error(
        "PayPal's report is not available for all of the range yet{}",
        reaches.map(|time| format!(": it reaches {time}")).unwrap_or_default()
    )]
    NotReady { reaches: Option<Timestamp> },
    #[error("PayPal has no data available for the start of the range, since it keeps three years")]
    TooOld,
    #[error("the window holds more than 10,000 records (RESULTSET_TOO_LARGE)")]
    WindowTooLarge,
    #[error(
        "PayPal holds more than 10,000 records between {start} and {end} (RESULTSET_TOO_LARGE)"
    )]
    MomentTooLarge { start: Timestamp, end: Timestamp },
    #[error("PayPal's totals changed between the pages of one window")]
    TotalsChanged,
    #[error("PayPal's totals changed between the pages of one window, also when it was read again")]
    RereadsRanOut,
    #[error("a row of PayPal's report changed during the read")]
    RowChanged,
    #[error("PayPal did not say how far its report reaches")]
    NoHorizon,
    #[error("the read of PayPal stopped before its end")]
    Lost,
}

fn spaced(name: Option<&str>) -> String {
    name.map(|name| format!(" {name}")).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadPage {
    #[error(transparent)]
    Json(#[from] paysluice_json::Error),
    #[error("in `{0}`, {1}")]
    Inside(&'static str, paysluice_json::Error),
    #[error("`{0}` is not a time with seconds and an offset")]
    Time(&'static str),
    #[error("the value of `{0}` {1}")]
    Amount(&'static str, DecimalError),
    #[error("the currency of `{0}` is not three capital letters")]
    Currency(&'static str),
    #[error("`account_number` is empty")]
    EmptyAccount,
    #[error("`account_number` changed during the read")]
    OtherAccount,
    #[error("its `start_date` and `end_date` are not those asked for")]
    OtherDates,
    #[error("its `page` is not the one asked for")]
    OtherPage,
    #[error("`total_pages` does not fit `total_items` and the page size")]
    TotalPages,
    #[error("a page has {found} rows where its totals call for {expected}")]
    RowCount { expected: u32, found: usize },
    #[error("there is no time that places it on either side of an end of the range")]
    Unplaceable,
    #[error("there is no time inside the window that gave it")]
    OutsideWindow,
    #[error("a balance has no `total_balance`, or mixes currencies")]
    Balance,
}

impl Error {
    /// Whether the same read may succeed later.
    pub fn is_retryable(&self) -> bool {
        let was_refreshed = matches!(self.cause, Cause::RereadsRanOut | Cause::RowChanged);
        self.gave_up.is_some() || self.reason() == Reason::NotReady || was_refreshed
    }

    /// Why it failed, for a program to act on. [`Reason::MissingPermission`] means that the app
    /// lacks the Transaction Search feature.
    pub fn reason(&self) -> Reason {
        match (&self.cause, self.status()) {
            (Cause::TokenRefused { .. }, Some(400)) | (_, Some(401)) => Reason::BadCredentials,
            (Cause::Refused { .. }, Some(403)) => Reason::MissingPermission,
            (_, Some(429)) => Reason::RateLimited,
            (_, Some(500..=599)) => Reason::Unavailable,
            (Cause::Transport(error), _) if error.is_transient() => Reason::Unavailable,
            (Cause::NotReady { .. }, _) => Reason::NotReady,
            (Cause::TooOld, _) => Reason::TooOld,
            (Cause::BadRow { .. }, _) => Reason::BadRecord,
            (Cause::BadPage(_) | Cause::BadToken(_), _) => Reason::BadResponse,
            _ => Reason::Other,
        }
    }

    /// The HTTP status with which PayPal refused the request, if that is the cause. A 404 is always
    /// about a report: for a token it only means that the request did not reach PayPal's API.
    pub fn status(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused { status, .. } | Cause::TokenRefused { status, .. } => Some(status),
            _ => None,
        }
    }

    /// The id that PayPal's support asks for.
    pub fn debug_id(&self) -> Option<&str> {
        self.debug_id.as_deref()
    }

    pub(crate) fn new(cause: Cause, debug_id: Option<String>) -> Self {
        Self {
            cause,
            debug_id,
            gave_up: None,
        }
    }

    fn next_step(&self) -> &'static str {
        match (&self.cause, self.status()) {
            (_, Some(429)) => {
                "Run again in a few minutes, perhaps with a low `max_requests_per_second`"
            }
            _ if self.gave_up.is_some() => "Run again later",
            _ if self.reason() == Reason::BadCredentials => {
                "Check the client id and secret; the sandbox and production each have their own"
            }
            _ if self.reason() == Reason::MissingPermission => {
                "Enable Transaction Search for the app: in PayPal's developer dashboard, open Apps & \
                 Credentials, choose the app, and tick \"Transaction search\" under its features. PayPal \
                 may hand out the old token, without that permission, for up to nine more hours"
            }
            (_, Some(300..=399)) => "Redirects are not followed; check `api_base_url`",
            (Cause::Refused { .. }, Some(400)) => {
                "Check that the range lies within the last three years, which is all that PayPal keeps"
            }
            (Cause::NotReady { .. }, _) => {
                "Transactions take three hours or more to appear; run again later, or end the range earlier; an export with no end reads what is ready"
            }
            (Cause::TooOld, _) => "Start the range a few days inside those three years",
            (Cause::WindowTooLarge, _) => "Narrow the date window, or set `split_window = true`",
            (Cause::MomentTooLarge { .. }, _) => {
                "No narrower window can be asked for; read the ranges before and after these seconds"
            }
            (Cause::TotalsChanged, _) => {
                "The report was being refreshed; run again, or set `split_window = true`"
            }
            (Cause::RereadsRanOut | Cause::RowChanged, _) => {
                "The report was being refreshed; run again"
            }
            (Cause::BadRow { .. }, _) => {
                "Ask PayPal's support about that transaction, or read the times before and after it"
            }
            (Cause::NoTokenEndpoint, _) => "Check `api_base_url` and any proxy on the way",
            (Cause::NoHorizon, _) => "Give the range an end",
            (Cause::Transport(paysluice_http::Error::TooLarge(_)), _) => {
                "Lower `page_size` or raise `max_response_bytes`"
            }
            _ => "Check any proxy on the way and run again; if it persists, ask PayPal's support",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        match self.gave_up {
            Some(GaveUp::After {
                attempts: attempts @ 2..,
            }) => write!(f, ", on the last of {attempts} attempts")?,
            Some(GaveUp::LongWait) => {
                f.write_str(", and its Retry-After is not a short wait in seconds")?
            }
            _ => {}
        }
        if let Some(id) = &self.debug_id {
            write!(f, " (debug id {id})")?;
        }
        write!(f, ". {}.", self.next_step())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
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
