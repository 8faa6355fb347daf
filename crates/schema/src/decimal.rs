use std::{fmt, iter, ops::Neg, str::FromStr};

use bigdecimal::BigDecimal;

/// An exact DECIMAL(38,9). It parses from plain decimal text and never rounds.
///
/// It displays with no exponent and no trailing zeros. A width pads it; a precision is ignored.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal {
    billionths: i128,
}

/// Why a number is no [`Decimal`]. The message continues a sentence about that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    /// It is not an optional `-`, digits and an optional fraction.
    #[error("is not a plain decimal number")]
    Syntax,
    /// It would have to be rounded.
    #[error("has more than 9 decimal places, so DECIMAL(38,9) cannot hold it exactly")]
    TooPrecise,
    /// It is too far from zero.
    #[error("has more than 29 digits before the point, so DECIMAL(38,9) cannot hold it")]
    TooLarge,
}

impl Decimal {
    /// Digits in all.
    pub const PRECISION: u32 = 38;
    /// Digits after the point.
    pub const SCALE: u32 = 9;
    /// Nothing.
    pub const ZERO: Self = Self { billionths: 0 };

    /// `units` × 10<sup>−`exponent`</sup>: 1999 with exponent 2 is 19.99.
    ///
    /// # Errors
    /// If the exponent is above 9 or the result has more than 29 digits before the point.
    pub fn from_minor_units(units: i128, exponent: u32) -> Result<Self, DecimalError> {
        let shift = Self::SCALE
            .checked_sub(exponent)
            .ok_or(DecimalError::TooPrecise)?;
        Self::within_range(units.checked_mul(10_i128.pow(shift)))
    }

    /// The same for minor units that are text and may have a fraction: `0.25` with exponent 2 is 0.0025.
    ///
    /// # Errors
    /// If the text is no number, or the result does not fit exactly.
    pub fn from_fractional_minor_units(text: &str, exponent: u32) -> Result<Self, DecimalError> {
        let billionths = text.parse::<Self>()?.billionths;
        match 10_i128.checked_pow(exponent) {
            Some(in_one) if billionths % in_one == 0 => {
                Self::within_range(Some(billionths / in_one))
            }
            _ => Err(DecimalError::TooPrecise),
        }
    }

    /// The value × 10<sup>9</sup>, as Parquet and Arrow store it.
    pub fn unscaled(self) -> i128 {
        self.billionths
    }

    /// The exact sum.
    ///
    /// # Errors
    /// If it has more than 29 digits before the point.
    #[inline]
    pub fn checked_add(self, other: Self) -> Result<Self, DecimalError> {
        Self::within_range(self.billionths.checked_add(other.billionths))
    }

    /// The exact difference.
    ///
    /// # Errors
    /// If it has more than 29 digits before the point.
    #[inline]
    pub fn checked_sub(self, other: Self) -> Result<Self, DecimalError> {
        self.checked_add(-other)
    }

    /// `billionths` is `None` after an overflow.
    #[inline]
    fn within_range(billionths: Option<i128>) -> Result<Self, DecimalError> {
        const LIMIT: u128 = 10_u128.pow(Decimal::PRECISION);
        billionths
            .filter(|billionths| billionths.unsigned_abs() < LIMIT)
            .map(|billionths| Self { billionths })
            .ok_or(DecimalError::TooLarge)
    }
}

impl Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            billionths: -self.billionths,
        }
    }
}

impl FromStr for Decimal {
    type Err = DecimalError;

    fn from_str(text: &str) -> Result<Self, DecimalError> {
        let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all_digits = whole
            .bytes()
            .chain(fraction.bytes())
            .all(|byte| byte.is_ascii_digit());
        if !all_digits || unsigned.is_empty() || unsigned.ends_with('.') {
            return Err(DecimalError::Syntax);
        }
        let fraction = fraction.trim_end_matches('0');
        let padding = (Self::SCALE as usize)
            .checked_sub(fraction.len())
            .ok_or(DecimalError::TooPrecise)?;
        let billionths = whole
            .bytes()
            .chain(fraction.bytes())
            .chain(iter::repeat_n(b'0', padding))
            .try_fold(0_i128, |sum, digit| {
                sum.checked_mul(10)?.checked_add((digit - b'0').into())
            });
        Self::within_range(billionths.map(|magnitude| sign * magnitude))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SCALE: usize = Decimal::SCALE as usize;
        if f.width().is_some() {
            let magnitude = (*self).max(-*self);
            return f.pad_integral(*self >= Self::ZERO, "", &magnitude.to_string());
        }
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.billionths.unsigned_abs());
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(SCALE));
        if self.billionths < 0 {
            f.write_str("-")?;
        }
        f.write_str(if whole.is_empty() { "0" } else { whole })?;
        let significant = fraction.trim_end_matches('0');
        if !significant.is_empty() {
            f.write_str(&".000000000"[..=SCALE - fraction.len()])?;
            f.write_str(significant)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Decimal> for BigDecimal {
    fn from(decimal: Decimal) -> Self {
        Self::new(decimal.billionths.into(), Decimal::SCALE.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn decimals_display_without_exponent_or_trailing_zeros() {
        let largest = "99999999999999999999999999999.999999999";
        for (text, shown) in [
            ("100.00", "100"),
            ("-0.000", "0"),
            (".5", "0.5"),
            ("-0.000000001", "-0.000000001"),
            ("007.1200000000000", "7.12"),
            (largest, largest),
        ] {
            assert_eq!(text.parse::<Decimal>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_width_pads_a_decimal_and_a_precision_never_cuts_it() {
        let amount: Decimal = "-19.995".parse().unwrap();
        assert_eq!(
            format!(
                "{amount:9}|{:<8}|{amount:9.1}|{:2}|{amount:?}",
                -amount,
                Decimal::ZERO
            ),
            "  -19.995|19.995  |  -19.995| 0|-19.995"
        );
    }

    #[test]
    fn minor_units_are_scaled_by_their_exponent() {
        let billionths =
            |units, exponent| Decimal::from_minor_units(units, exponent).map(Decimal::unscaled);
        assert_eq!(billionths(-1999, 2), Ok(-19_990_000_000));
        assert_eq!(billionths(500, 0), Ok(500_000_000_000));
        assert_eq!(billionths(1, 10), Err(DecimalError::TooPrecise));
        assert_eq!(billionths(i128::MIN, 0), Err(DecimalError::TooLarge));
    }

    #[test]
    fn one_billionth_past_the_largest_decimal_is_refused() {
        let (limit, too_large) = (10_i128.pow(38), Err(DecimalError::TooLarge));
        let [largest, step] = [limit - 1, 1].map(|it| Decimal::from_minor_units(it, 9).unwrap());
        assert_eq!(Decimal::from_minor_units(limit, 9), too_large);
        assert_eq!(largest.checked_add(step), too_large);
        assert_eq!((-largest).checked_sub(step), too_large);
        assert_eq!(10_i128.pow(29).to_string().parse(), too_large);
    }

    #[test]
    fn anything_but_plain_decimal_text_is_refused() {
        for text in [
            "", "-", ".", "5.", "+1", "1e3", "1,5", " 1", "1.2.3", "--1", "NaN", "٣",
        ] {
            assert_eq!(text.parse::<Decimal>(), Err(DecimalError::Syntax), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_sum_or_difference_is_exact_or_refused(
            [a, b] in prop::array::uniform2("-?([0-9]{1,3}|[0-9]{29})\\.[0-9]{1,9}"),
        ) {
            let (a, b): (Decimal, Decimal) = (a.parse().unwrap(), b.parse().unwrap());
            let big = BigDecimal::from;
            for (got, exact) in [(a.checked_add(b), big(a) + big(b)), (a.checked_sub(b), big(a) - big(b))] {
                let fits = exact.abs() < 10_u128.pow(29);
                prop_assert_eq!(got.ok().map(big), fits.then_some(exact));
            }
        }

        #[test]
        fn any_decimal_string_is_exact_or_refused(text in "-?[0-9]{1,42}(\\.[0-9]{1,11}0{0,3})?") {
            let exact: BigDecimal = text.parse().unwrap();
            let fits = exact.with_scale(9) == exact && exact.abs() < 10_u128.pow(29);
            let parsed = text.parse::<Decimal>();
            prop_assert_eq!(parsed.is_ok(), fits);
            if let Ok(decimal) = parsed {
                prop_assert_eq!(&BigDecimal::from(decimal), &exact);
                prop_assert_eq!(decimal.to_string().parse::<BigDecimal>().unwrap(), exact);
            }
        }
    }
}
