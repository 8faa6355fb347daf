use std::{fmt::Display, ops::RangeInclusive};

/// A value that a configuration or a query refuses. It never quotes a value that may be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{option}` {requirement}")]
pub struct InvalidOption {
    /// The name of the option.
    pub option: &'static str,
    /// The rest of the sentence: "must be from 1 to 500".
    pub requirement: String,
}

impl InvalidOption {
    /// Refuses `option`, which does not meet `requirement`.
    pub fn new(option: &'static str, requirement: impl Display) -> Self {
        Self {
            option,
            requirement: requirement.to_string(),
        }
    }

    /// Passes a number through if `allowed` holds it.
    ///
    /// # Errors
    /// If it does not.
    pub fn check_range<Given, T: TryFrom<Given> + PartialOrd + Display>(
        option: &'static str,
        value: Given,
        allowed: RangeInclusive<T>,
    ) -> Result<T, Self> {
        T::try_from(value)
            .ok()
            .filter(|value| allowed.contains(value))
            .ok_or_else(|| {
                Self::new(
                    option,
                    format!("must be from {} to {}", allowed.start(), allowed.end()),
                )
            })
    }
}
