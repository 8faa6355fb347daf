use std::{fmt, ops::RangeInclusive, str::FromStr};

use crate::Decimal;

/// The codes of ISO 4217 have three letters, and those of stablecoins, such as `USDC`, more.
const LETTERS: RangeInclusive<usize> = 3..=8;

/// A currency code of three to eight capital letters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Currency([u8; *LETTERS.end()]);

/// Text that is no currency code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not three to eight capital letters")]
pub struct CurrencyError;

impl Currency {
    /// The code, such as `EUR`.
    pub fn as_str(&self) -> &str {
        let padded = str::from_utf8(&self.0).unwrap_or_default();
        padded.trim_end_matches('\0')
    }
}

impl FromStr for Currency {
    type Err = CurrencyError;

    fn from_str(code: &str) -> Result<Self, CurrencyError> {
        if !LETTERS.contains(&code.len()) || !code.bytes().all(|byte| byte.is_ascii_uppercase()) {
            return Err(CurrencyError);
        }
        let mut padded = [0; *LETTERS.end()];
        padded[..code.len()].copy_from_slice(code.as_bytes());
        Ok(Self(padded))
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An exact amount in the units of its currency: 19.99 USD, not 1999 cents.
///
/// It displays as `19.99 USD`. A width pads the amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Money {
    /// The signed amount.
    pub amount: Decimal,
    /// Its currency.
    pub currency: Currency,
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.amount, f)?;
        write!(f, " {}", self.currency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_currency_is_three_to_eight_capital_letters() {
        let euro: Currency = "EUR".parse().unwrap();
        assert_eq!(format!("{} {euro} {euro:?}", euro.as_str()), "EUR EUR EUR");
        let [dollar, coin] = ["USD", "USDC"].map(|code| code.parse::<Currency>().unwrap());
        assert!(coin.as_str() == "USDC" && dollar < coin);
        for code in ["", "EU", "EURODOLLAR", "eur", "EU1", "€"] {
            assert_eq!(code.parse::<Currency>(), Err(CurrencyError), "{code}");
        }
    }

    #[test]
    fn money_displays_as_its_amount_and_its_currency() {
        let money = Money {
            amount: "19.990".parse().unwrap(),
            currency: "USD".parse().unwrap(),
        };
        assert_eq!(format!("{money}|{money:7}"), "19.99 USD|  19.99 USD");
    }
}
