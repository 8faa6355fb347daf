//! Numbers from their text: an optional sign, digits with an optional point, an optional exponent.

use paysluice_schema::{Decimal, DecimalError};

use super::problem::Problem;

const NOT_A_NUMBER: Problem = Problem::Not("a number");

/// The exact value. The exponent is only ever compared, so a huge one costs nothing.
pub(super) fn decimal(text: &str) -> Result<Decimal, Problem> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (sign, mantissa) = split_sign(mantissa);
    let (exponent_sign, exponent) = split_sign(exponent);
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    let count = whole.len() + fraction.len();
    let all_digits = digits()
        .chain(exponent.bytes())
        .all(|byte| byte.is_ascii_digit());
    if count == 0 || exponent.is_empty() || !all_digits {
        return Err(NOT_A_NUMBER);
    }

    let significant = count - digits().rev().take_while(|&digit| digit == b'0').count();
    if significant == 0 {
        return Ok(Decimal::default());
    }
    let exponent = exponent_sign * i128::from(exponent.parse().unwrap_or(u64::MAX));
    let places = significant as i128 - whole.len() as i128 - exponent;
    let padding = i128::from(Decimal::SCALE) - places;
    if padding < 0 {
        return Err(DecimalError::TooPrecise.into());
    }
    let unscaled = digits()
        .take(significant)
        .try_fold(0_i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add((digit - b'0').into())
        })
        .and_then(|units| units.checked_mul(10_i128.checked_pow(padding.try_into().ok()?)?))
        .ok_or(DecimalError::TooLarge)?;
    Ok(Decimal::from_minor_units(sign * unscaled, Decimal::SCALE)?)
}

/// The exact value, however it is written: `1.0` and `1e3` are integers.
pub(super) fn integer<T: TryFrom<i128> + Into<i64>>(text: &str) -> Result<i64, Problem> {
    const ONE: i128 = 10_i128.pow(Decimal::SCALE);
    match decimal(text).map(Decimal::unscaled) {
        Ok(unscaled) if unscaled % ONE == 0 => T::try_from(unscaled / ONE)
            .map(T::into)
            .map_err(|_| Problem::OutOfRange),
        Ok(_) | Err(Problem::Decimal(DecimalError::TooPrecise)) => Err(Problem::Fraction),
        Err(Problem::Decimal(DecimalError::TooLarge)) => Err(Problem::OutOfRange),
        Err(problem) => Err(problem),
    }
}

/// The nearest finite float.
pub(super) fn float(text: &str) -> Result<f64, Problem> {
    match text.parse::<f64>() {
        Ok(float) if float.is_finite() => Ok(float),
        Ok(float) if float.is_infinite() => Err(Problem::OutOfRange),
        _ => Err(NOT_A_NUMBER),
    }
}

fn split_sign(text: &str) -> (i128, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}
