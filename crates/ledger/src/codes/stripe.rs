use super::{Rule, always};
use crate::Category::{
    Dispute, Fee, Funding, Hold, Other, Payout, Purchase, Refund, Sale, Tax, Transfer,
};

/// By `reporting_category`. A reversal has the category of what it reverses, and so lowers it.
#[rustfmt::skip]
pub(crate) const STRIPE: &[Rule] = &[
    always(Sale, "A captured payment, less what failed later or was never captured", &[
        "charge", "charge_failure", "partial_capture_reversal",
    ]),
    always(Sale, "A platform's share of a connected account's payment", &["platform_earning"]),
    always(Purchase, "Spending with issued cards, and Stripe Climate", &[
        "issuing_transaction", "contribution", "climate_order_purchase", "climate_order_refund",
    ]),
    always(Purchase, "Spending with issued cards that is disputed: given back, for now or for good, or charged again", &[
        "issuing_dispute", "issuing_dispute_provisional_credit",
        "issuing_dispute_provisional_credit_reversal", "issuing_dispute_fraud_liability_debit",
    ]),
    always(Refund, "Money given back, less refunds that bounced", &[
        "refund", "refund_failure", "platform_earning_refund",
    ]),
    always(Dispute, "A chargeback, or one that was won", &["dispute", "dispute_reversal"]),
    always(Fee, "Products and network costs billed apart from payments", &["fee", "network_cost"]),
    always(Tax, "Tax that Stripe collects; not the merchant's sales tax", &["tax"]),
    always(Payout, "Sent to the merchant's bank, or returned", &["payout", "payout_reversal"]),
    always(Funding, "A top-up, loan or advance, and its repayment", &[
        "topup", "topup_reversal", "financing_payout", "financing_payout_reversal",
        "financing_paydown", "financing_paydown_reversal", "anticipation_repayment",
    ]),
    always(Transfer, "To or from a connected account", &[
        "transfer", "transfer_reversal", "connect_collection_transfer",
    ]),
    always(Transfer, "Pending funds released for an instant payout; the two cancel", &[
        "advance", "advance_funding",
    ]),
    always(Hold, "A reserve or hold, or its release", &[
        "connect_reserved_funds", "risk_reserved_funds", "payment_network_reserve_hold",
        "payment_network_reserve_release", "payout_minimum_balance_hold",
        "payout_minimum_balance_release", "issuing_authorization_hold",
        "issuing_authorization_release",
    ]),
    always(Other, "An adjustment, a card reward, or unclaimed customer money", &[
        "other_adjustment", "issuing_disbursement", "unreconciled_customer_funds",
    ]),
];
