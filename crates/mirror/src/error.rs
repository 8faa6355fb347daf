use std::{error::Error as StdError, fmt, sync::Arc};

use paysluice_flow::{ErrorKind, Reason};
use paysluice_store as store;

/// Why a table could not be synced or verified. It holds no secret and no row's contents.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Cause,
}

#[derive(Clone, Debug)]
enum Cause {
    Unknown,
    Problem(Problem),
    Provider(Reason),
    Other(Arc<dyn StdError + Send + Sync>),
}

/// What is wrong, where the caller can mend it by asking for something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// No provider has credentials.
    NoCredentials,
    /// An option is about a provider that was left out.
    ProviderLeftOut,
    /// No sync has read anything that could be verified.
    NothingSynced,
    /// The credentials are for an account that the database does not hold.
    OtherAccount,
    /// The credentials are for test data and the database holds live data, or the other way round.
    OtherMode,
    /// The database holds another version of the provider's API.
    OtherApiVersion,
    /// The tables cannot take a further account.
    NoRoomForAccount,
    /// The database holds no account with the id that was asked for.
    UnknownAccount,
    /// Someone has dropped one of the tables.
    TableDropped,
    /// Rows differ from the provider's.
    RowsDiffer,
    /// A provider's balance differs from the ledger, and an earlier start may explain it.
    StartTooLate,
    /// Personal data is to be hashed, and there is no key.
    NoHashKey,
    /// The database's personal data is hashed under another key.
    OtherHashKey,
    /// Fields are exempted from a setting that keeps all personal data.
    NothingToExempt,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
            cause: Cause::Unknown,
        }
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn because(self, problem: Problem) -> Self {
        Self {
            cause: Cause::Problem(problem),
            ..self
        }
    }

    /// Blames the provider for what its client did not report as an error.
    pub(crate) fn for_reason(self, reason: Reason) -> Self {
        Self {
            cause: Cause::Provider(reason),
            ..self
        }
    }

    fn caused_by(self, cause: impl StdError + Send + Sync + 'static) -> Self {
        Self {
            cause: Cause::Other(Arc::new(cause)),
            ..self
        }
    }

    /// The same error in other words.
    pub(crate) fn reworded(&self, kind: ErrorKind, message: impl ToString) -> Self {
        Self {
            cause: self.cause.clone(),
            ..Self::new(kind, message)
        }
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong with the request, if the fault lies there.
    pub fn problem(&self) -> Option<Problem> {
        match self.cause {
            Cause::Problem(problem) => Some(problem),
            _ => None,
        }
    }

    /// Why a provider could not be read, if the fault lies there.
    pub fn reason(&self) -> Option<Reason> {
        if let Cause::Provider(reason) = self.cause {
            return Some(reason);
        }
        let stripe = self.cause_as().map(paysluice_stripe::Error::reason);
        stripe.or(self.cause_as().map(paysluice_paypal::Error::reason))
    }

    /// The error of a provider's client or of the database behind this one, if it has this type.
    pub fn cause_as<T: StdError + 'static>(&self) -> Option<&T> {
        self.source()?.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match &self.cause {
            Cause::Other(cause) => Some(&**cause),
            _ => None,
        }
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.message) == (other.kind, &other.message)
    }
}

impl Eq for Error {}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        let kind = match error.kind() {
            store::ErrorKind::Unavailable => ErrorKind::TryLater,
            store::ErrorKind::Mismatch | store::ErrorKind::Failed => ErrorKind::Failed,
        };
        Self::new(kind, format!("cannot use the database: {error}")).caused_by(error)
    }
}

impl From<paysluice_flow::Error> for Error {
    fn from(error: paysluice_flow::Error) -> Self {
        Self::new(error.kind(), error)
    }
}

macro_rules! from_clients {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::from(paysluice_flow::Error::from(error.clone())).caused_by(error)
            }
        }
    )*};
}
from_clients!(paysluice_stripe::Error, paysluice_paypal::Error);

macro_rules! from_faults {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::failed(&error).caused_by(error)
            }
        }
    )*};
}
from_faults!(
    paysluice_flow::InvalidOption,
    paysluice_ledger::Error,
    paysluice_schema::DecimalError,
    paysluice_schema::ShapeError,
    serde_json::Error
);

impl From<Error> for paysluice_flow::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind, error)
    }
}
