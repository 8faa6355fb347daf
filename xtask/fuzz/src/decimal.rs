//! The decimal parser against bigdecimal: a number is read exactly, or refused for a true reason.

#![no_main]

use bigdecimal::BigDecimal;
use paysluice_schema::{Decimal, DecimalError};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = text.parse::<Decimal>();
    let Some(exact) = plain_number(text) else {
        return assert_eq!(parsed, Err(DecimalError::Syntax));
    };
    match parsed {
        Ok(decimal) => {
            assert_eq!(BigDecimal::from(decimal), exact);
            assert_eq!(plain_number(&decimal.to_string()), Some(exact));
            assert_eq!(decimal.checked_sub(decimal), Ok(Decimal::ZERO));
            assert_eq!(decimal.checked_add(Decimal::ZERO), Ok(decimal));
        }
        Err(DecimalError::TooPrecise) => assert_ne!(exact.with_scale(9), exact),
        Err(DecimalError::TooLarge) => assert!(exact.abs() >= 10_u128.pow(29)),
        Err(DecimalError::Syntax) => unreachable!("a plain number was refused"),
    }
});

/// bigdecimal also reads exponents, `+` and `_`, which no amount may have.
fn plain_number(text: &str) -> Option<BigDecimal> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_plain = unsigned.ends_with(|last: char| last.is_ascii_digit())
        && unsigned
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_plain.then(|| text.parse().ok())?
}
