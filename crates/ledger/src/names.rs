//! The closed sets of words in the ledger's columns and a statement's options.

use std::fmt;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$about])* $variant,)*
        }

        impl $name {
            /// All of them, in order.
            pub const ALL: [Self; [$($word),*].len()] = [$(Self::$variant),*];

            /// How it is written.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            /// The one that is written so.
            pub fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

words! {
    /// Who holds the money. It displays as the company spells its name.
    Provider {
        /// PayPal.
        PayPal = "paypal",
        /// Stripe.
        Stripe = "stripe",
    }
}

words! {
    /// What a movement was for.
    Category {
        /// A customer paid.
        Sale = "sale",
        /// The merchant paid someone, or got such a payment back.
        Purchase = "purchase",
        /// A customer got money back.
        Refund = "refund",
        /// A chargeback, or its reversal.
        Dispute = "dispute",
        /// A fee that the provider billed apart from any payment.
        Fee = "fee",
        /// Tax that the provider charged on its fees, or withheld. It is not the merchant's sales tax.
        Tax = "tax",
        /// Money sent to the merchant's bank, or returned by it.
        Payout = "payout",
        /// Money added from a bank, a card or a loan.
        Funding = "funding",
        /// Money moved to or from another account or balance at the provider.
        Transfer = "transfer",
        /// One side of a change of currency.
        Conversion = "conversion",
        /// Money held back, or released.
        Hold = "hold",
        /// Anything else, and every unknown code.
        Other = "other",
    }
}

words! {
    /// Which of an account's balances moved. Only Stripe has several.
    BalanceType {
        /// The one that payments go to.
        Payments = "payments",
        /// The funds behind issued cards.
        Issuing = "issuing",
        /// Money set aside for refunds and disputes.
        Prefunding = "refund_and_dispute_prefunding",
        /// The provider's reserve.
        Reserve = "risk_reserved",
        /// A kind that this release does not know.
        Other = "other",
    }
}

words! {
    /// The length of a statement's periods.
    By {
        /// Calendar days.
        Day = "day",
        /// Calendar months.
        Month = "month",
        /// Quarters of calendar years.
        Quarter = "quarter",
        /// Calendar years.
        Year = "year",
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PayPal => "PayPal",
            Self::Stripe => "Stripe",
        })
    }
}
