use paysluice_schema::DecimalError;

/// Why a row has no value for a column. It never holds any of the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error("the source {0}")]
    Source(paysluice_json::Problem),
    #[error("the path leads to nothing")]
    Missing,
    #[error("a key on the path appears twice in its object")]
    DuplicateKey,
    #[error("the value {0}")]
    Json(paysluice_json::Problem),
    #[error("the value is not {0}")]
    Not(&'static str),
    #[error("the value {0}")]
    Decimal(#[from] DecimalError),
    #[error("the value has a fraction, which an integer would lose")]
    Fraction,
    #[error("the value is beyond the range of the type")]
    OutOfRange,
}

impl From<paysluice_json::Error> for Problem {
    fn from(error: paysluice_json::Error) -> Self {
        Self::Json(error.problem)
    }
}
