//! From the providers' codes to categories. These tables also generate `docs/ledger-codes.md`.

#[cfg(test)]
mod page;
mod paypal;
mod stripe;

use paysluice_schema::Decimal;

use self::{paypal::PAYPAL, stripe::STRIPE};
use crate::{Category, Provider};

/// Some codes that are booked alike.
pub(crate) struct Rule {
    codes: &'static [&'static str],
    money_in: Category,
    money_out: Category,
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "only the generated page shows it")
    )]
    meaning: &'static str,
}

const fn by_sign(
    money_in: Category,
    money_out: Category,
    meaning: &'static str,
    codes: &'static [&'static str],
) -> Rule {
    Rule {
        codes,
        money_in,
        money_out,
        meaning,
    }
}

const fn always(category: Category, meaning: &'static str, codes: &'static [&'static str]) -> Rule {
    by_sign(category, category, meaning, codes)
}

impl Category {
    /// Whether money went to or from a customer or a supplier.
    pub fn is_trade(self) -> bool {
        matches!(
            self,
            Self::Sale | Self::Purchase | Self::Refund | Self::Dispute
        )
    }

    /// The category of a row with this code of the provider's.
    pub fn of(provider: Provider, code: Option<&str>, gross: Decimal) -> Self {
        let rules = match provider {
            Provider::PayPal => PAYPAL,
            Provider::Stripe => STRIPE,
        };
        match code.and_then(|code| rules.iter().find(|rule| rule.codes.contains(&code))) {
            Some(rule) if gross < Decimal::ZERO => rule.money_out,
            Some(rule) => rule.money_in,
            None => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_code_has_two_rules() {
        let mut seen = HashSet::new();
        for code in PAYPAL.iter().chain(STRIPE).flat_map(|rule| rule.codes) {
            assert!(seen.insert(code), "{code}");
        }
    }

    #[test]
    fn every_step_of_an_issued_cards_dispute_changes_its_purchases() {
        for code in [
            "issuing_dispute",
            "issuing_dispute_provisional_credit",
            "issuing_dispute_provisional_credit_reversal",
            "issuing_dispute_fraud_liability_debit",
        ] {
            let found = Category::of(Provider::Stripe, Some(code), Decimal::ZERO);
            assert_eq!(found, Category::Purchase, "{code}");
        }
    }

    #[test]
    fn a_paypal_code_is_read_with_its_sign() {
        for (code, gross, expected) in [
            ("T0006", "40", Category::Sale),
            ("T0006", "-40", Category::Purchase),
            ("T1107", "-5", Category::Refund),
            ("T1107", "5", Category::Purchase),
            ("T1101", "100", Category::Payout),
            ("T1110", "-40", Category::Hold),
            ("T0020", "-3", Category::Tax),
            ("T0022", "40", Category::Sale),
            ("T0115", "-1", Category::Fee),
            ("T0116", "-1", Category::Fee),
            ("T0117", "-1", Category::Fee),
            ("T2115", "40", Category::Hold),
            ("T0099", "40", Category::Other),
        ] {
            let found = Category::of(Provider::PayPal, Some(code), gross.parse().unwrap());
            assert_eq!(found, expected, "{code} {gross}");
        }
    }
}
