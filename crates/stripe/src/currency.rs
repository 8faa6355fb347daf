use paysluice_schema::{Currency, Decimal, DecimalError};

/// An amount in Stripe's minor units as currency units: 1999 US cents are 19.99, and 500 yen 500.
///
/// # Errors
/// If it is too large for a [`Decimal`].
pub fn from_minor_units(units: i128, currency: Currency) -> Result<Decimal, DecimalError> {
    Decimal::from_minor_units(units, exponent(currency))
}

/// The decimal places of Stripe's amounts. They are not ISO 4217's for ISK, MGA and UGX.
pub(crate) fn exponent(currency: Currency) -> u32 {
    match currency.as_str() {
        "BIF" | "CLP" | "DJF" | "GNF" | "JPY" | "KMF" | "KRW" | "MGA" | "PYG" | "RWF" | "VND"
        | "VUV" | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "JOD" | "KWD" | "OMR" | "TND" => 3,
        _ => 2,
    }
}
