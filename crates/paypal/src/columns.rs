//! The typed columns that come after `content`, and the harmless fields.

use std::sync::LazyLock;

use paysluice_columns::{Columns, Definition};
use paysluice_privacy::Harmless;

use crate::Transaction;

/// A new one goes last. [`Definition::parse`] explains the lines.
const LINES: [&str; 10] = [
    "paypal_reference_id text transaction_info.paypal_reference_id",
    "invoice_id text transaction_info.invoice_id",
    "custom_field text transaction_info.custom_field",
    "transaction_subject text transaction_info.transaction_subject",
    "payer_email text payer_info.email_address",
    "payer_name text payer_info.payer_name.alternate_full_name payer_info.payer_name.full_name \
     payer_info.payer_name.given_name+payer_info.payer_name.surname",
    "payer_country text payer_info.country_code payer_info.address.country_code",
    "sales_tax_amount number_text transaction_info.sales_tax_amount.value",
    "shipping_amount number_text transaction_info.shipping_amount.value",
    "ending_balance number_text transaction_info.ending_balance.value",
];

static COLUMNS: LazyLock<Columns> = LazyLock::new(|| {
    // A test shows that every line is sound.
    let definitions = LINES.into_iter().flat_map(Definition::parse);
    // PayPal's amounts are in currency units already.
    Columns::new("paypal_transactions", definitions.collect(), |_| 0)
});

static HARMLESS: LazyLock<Harmless> =
    LazyLock::new(|| Harmless::parse(include_str!("harmless.txt")));

/// The text fields of PayPal's records that are no personal data. The records' kind is empty.
pub fn harmless() -> &'static Harmless {
    &HARMLESS
}

impl Transaction {
    /// The columns of the typed table that come after `content`, and are taken from it.
    pub fn columns() -> &'static Columns {
        &COLUMNS
    }
}

#[cfg(test)]
mod tests {
    use paysluice_columns::Kind;

    use super::*;

    #[test]
    fn every_line_is_a_column_and_no_amount_is_personal() {
        let columns = Transaction::columns().definitions();
        assert_eq!(columns.len(), LINES.len());
        for amount in columns.iter().filter(|it| it.kind == Kind::NumberText) {
            assert!(harmless().contains("", amount.paths[0]), "{}", amount.name);
        }
    }
}
