use std::borrow::Cow;

use jiff::Timestamp;
use paysluice_json::Parser;
use paysluice_paypal::Transaction;
use paysluice_schema::{Currency, Decimal};

use crate::{BalanceType, Book, Category, Entry, Error, Movement, Provider};

impl Entry {
    /// Books one of PayPal's balance-affecting records, whatever its status.
    ///
    /// It gives one row, and a second for a fee in another currency. `undated` stands in for the
    /// time of a record that has none.
    ///
    /// # Errors
    /// If its reference, subject or note is not text.
    pub fn from_paypal(
        parser: &mut Parser,
        record: &Transaction,
        undated: Timestamp,
    ) -> Result<Vec<Self>, Error> {
        let [info] = parser
            .parse(record.content.as_bytes())?
            .fields(["transaction_info"])?;
        let [reference, subject, note] = info.required()?.fields([
            "paypal_reference_id",
            "transaction_subject",
            "transaction_note",
        ])?;
        let reference = reference.optional_text()?;
        let description = subject.optional_text()?.or(note.optional_text()?);
        let occurred_at = record.initiated.or(record.updated).unwrap_or(undated);

        let entry = |currency: Currency, category, gross, fee| Self {
            movement: Movement {
                book: Book {
                    provider: Provider::PayPal,
                    balance: BalanceType::Payments,
                    currency,
                },
                occurred_at,
                changed_at: record.updated.filter(|&updated| updated > occurred_at),
                category,
                gross,
                fee,
            },
            account: Some(record.account_number.to_string()),
            source_id: record.id.clone(),
            code: record.event_code.clone(),
            reference: reference.clone().map(Cow::into_owned),
            description: description.clone().map(Cow::into_owned),
            ending_balance: record
                .ending_balance
                .filter(|balance| balance.currency == currency)
                .map(|balance| balance.amount),
        };
        let mut fee = record.fee.filter(|fee| fee.amount != Decimal::ZERO);
        let mut entries = Vec::new();
        if let Some(gross) = record.amount {
            let own_fee = fee.take_if(|fee| fee.currency == gross.currency);
            let own_fee = own_fee.map_or(Decimal::ZERO, |fee| fee.amount);
            let category =
                Category::of(Provider::PayPal, record.event_code.as_deref(), gross.amount);
            entries.push(entry(gross.currency, category, gross.amount, own_fee));
        }
        entries
            .extend(fee.map(|fee| entry(fee.currency, Category::Fee, Decimal::ZERO, fee.amount)));
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn book(fee: &str) -> Vec<String> {
        let json = format!(
            r#"{{"transaction_info":{{"transaction_event_code":"T0006","transaction_status":"P",
                "transaction_amount":{{"currency_code":"EUR","value":"40.00"}}{fee}}}}}"#
        );
        let record = Transaction::parse("M4TB9XHC2VQ7E", &json).unwrap();
        let entries = Entry::from_paypal(&mut Parser::default(), &record, Timestamp::UNIX_EPOCH);
        let shown = |Entry { movement: row, .. }| {
            format!(
                "{} {} {} {}",
                row.book.currency,
                row.category.name(),
                row.gross,
                row.fee
            )
        };
        entries.unwrap().into_iter().map(shown).collect()
    }

    #[test]
    fn a_fee_stays_in_its_payments_row_unless_its_currency_is_another() {
        let fee = |code| format!(r#","fee_amount":{{"currency_code":"{code}","value":"-1.55"}}"#);
        assert_eq!(book(""), ["EUR sale 40 0"]);
        assert_eq!(book(&fee("EUR")), ["EUR sale 40 -1.55"]);
        assert_eq!(book(&fee("USD")), ["EUR sale 40 0", "USD fee 0 -1.55"]);
    }
}
