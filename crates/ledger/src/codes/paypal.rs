use super::{Rule, always, by_sign};
use crate::Category::{
    Conversion, Dispute, Fee, Funding, Hold, Other, Payout, Purchase, Refund, Sale, Tax, Transfer,
};

/// By `transaction_event_code`. Buyer and seller see the same code, so the sign has a say.
#[rustfmt::skip]
pub(crate) const PAYPAL: &[Rule] = &[
    by_sign(Sale, Purchase, "A payment of any kind, mass payments included", &[
        "T0000", "T0001", "T0002", "T0003", "T0004", "T0005", "T0006", "T0007", "T0008", "T0009",
        "T0010", "T0011", "T0012", "T0013", "T0014", "T0015", "T0016", "T0017", "T0018", "T0019",
        "T0021", "T0022", "T3000",
    ]),
    always(Purchase, "The PayPal debit card and bill payments, and their reversal", &[
        "T0500", "T0501", "T0502", "T0503", "T0504", "T0505", "T1000", "T1102",
    ]),
    by_sign(Purchase, Refund, "A payment is refunded or undone; money in takes back a purchase", &[
        "T1107", "T1113", "T1114", "T1115", "T1116", "T1117", "T1118", "T1119",
    ]),
    by_sign(Purchase, Dispute, "PayPal reverses a payment, as when a dispute is decided", &["T1106"]),
    always(Dispute, "A chargeback and what follows it", &["T1201", "T1202", "T1205", "T1207", "T1208"]),
    always(Fee, "A fee in a row of its own, or one given back", &[
        "T0100", "T0101", "T0102", "T0103", "T0104", "T0105", "T0106", "T0107", "T0108", "T0109",
        "T0110", "T0111", "T0112", "T0113", "T0114", "T0115", "T0116", "T0117", "T1108", "T1109",
    ]),
    always(Tax, "Tax that PayPal withheld, or a marketplace collected", &["T0020", "T2301"]),
    always(Payout, "A withdrawal to the merchant's bank or card, or its return", &[
        "T0400", "T0401", "T0402", "T0403", "T0600", "T1700", "T1701", "T1101",
    ]),
    always(Funding, "A deposit from a bank or card, or its reversal", &[
        "T0300", "T0301", "T0302", "T0303", "T0700", "T0701", "T1104",
    ]),
    always(Funding, "Credit or an advance, drawn or repaid", &[
        "T1600", "T1601", "T1602", "T1603", "T1800", "T1801", "T2004", "T9701", "T9702",
    ]),
    always(Transfer, "Between the account's parts, or held for later disbursement", &[
        "T2000", "T2001", "T2002", "T2003", "T2201", "T5000", "T5001", "T9700",
    ]),
    always(Conversion, "One side of a change of currency", &["T0200", "T0201", "T0202"]),
    always(Hold, "A hold or reserve, pending or not, or its release", &[
        "T1105", "T1110", "T1111", "T1500", "T1501", "T1502", "T1503", "T2101", "T2102", "T2103",
        "T2104", "T2105", "T2106", "T2107", "T2108", "T2109", "T2110", "T2111", "T2112", "T2113",
        "T2114", "T2115",
    ]),
    always(Other, "An adjustment, a dividend, or a reversal that does not say of what", &[
        "T1100", "T1103", "T1112", "T1200", "T1203", "T1204", "T1400", "T1900", "T9900",
    ]),
];
