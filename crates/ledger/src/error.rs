use paysluice_schema::DecimalError;

/// Why a row cannot be booked or summed. It quotes no row.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A field of a provider's record is missing or of the wrong kind.
    #[error("a record cannot be booked: {0}")]
    Record(#[from] paysluice_json::Error),
    /// A field of a provider's record holds no valid time or currency.
    #[error("a record cannot be booked: `{0}` is not valid")]
    Field(&'static str),
    /// An amount or a sum is beyond DECIMAL(38,9).
    #[error("an amount or a sum in the ledger {0}")]
    Amount(#[from] DecimalError),
    /// A row's time is at the very end of the calendar.
    #[error("a time in the ledger is beyond the calendar")]
    Calendar,
}
