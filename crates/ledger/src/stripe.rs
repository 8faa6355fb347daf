use std::borrow::Cow;

use jiff::Timestamp;
use paysluice_json::{Field, Kind, Parser, Value};
use paysluice_schema::{Currency, Decimal};

use crate::{BalanceType, Book, Category, Entry, Error, Movement, Provider};

impl Entry {
    /// Books the JSON of one of Stripe's balance transactions.
    ///
    /// # Errors
    /// If its id, time, currency or amount is missing or malformed.
    pub fn from_stripe(
        parser: &mut Parser,
        account: Option<&str>,
        content: &str,
    ) -> Result<Self, Error> {
        let [
            id,
            created,
            currency,
            amount,
            fee,
            code,
            source,
            description,
            balance,
        ] = parser.parse(content.as_bytes())?.fields([
            "id",
            "created",
            "currency",
            "amount",
            "fee",
            "reporting_category",
            "source",
            "description",
            "balance_type",
        ])?;
        let currency: Currency = currency
            .required()?
            .text()?
            .to_ascii_uppercase()
            .parse()
            .map_err(|_| Error::Field("currency"))?;
        let units = |minor: Value<'_>| -> Result<Decimal, Error> {
            Ok(paysluice_stripe::from_minor_units(
                minor.integer()?,
                currency,
            )?)
        };
        let gross = units(amount.required()?)?;
        let code = code.optional_text()?;
        let balance = balance
            .optional_text()?
            .map_or(BalanceType::Payments, |name| {
                BalanceType::named(&name).unwrap_or(BalanceType::Other)
            });
        let movement = Movement {
            book: Book {
                provider: Provider::Stripe,
                balance,
                currency,
            },
            occurred_at: Timestamp::from_second(created.required()?.integer()?)
                .map_err(|_| Error::Field("created"))?,
            changed_at: None,
            category: Category::of(Provider::Stripe, code.as_deref(), gross),
            gross,
            // Stripe counts a fee as positive when it is charged.
            fee: -fee.optional().map(units).transpose()?.unwrap_or_default(),
        };
        Ok(Self {
            movement,
            account: account.map(str::to_owned),
            source_id: Some(id.required()?.text()?.into_owned()),
            code: code.map(Cow::into_owned),
            reference: expandable_id(source)?,
            description: description.optional_text()?.map(Cow::into_owned),
            ending_balance: None,
        })
    }

    /// The id of the payout, if this is the row by which a Stripe payout leaves the balance.
    pub fn stripe_payout(&self) -> Option<&str> {
        self.reference
            .as_deref()
            .filter(|_| self.code.as_deref() == Some("payout"))
    }
}

fn expandable_id(mut field: Field<'_>) -> Result<Option<String>, Error> {
    if let Some(object) = field
        .optional()
        .filter(|value| value.kind() == Kind::Object)
    {
        [field] = object.fields(["id"])?;
    }
    Ok(field.optional_text()?.map(Cow::into_owned))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn book(fields: &str) -> Result<Entry, Error> {
        let content = format!(r#"{{"id":"txn_1","created":1767225600,{fields}}}"#);
        Entry::from_stripe(&mut Parser::default(), None, &content)
    }

    #[test]
    fn amounts_follow_the_currency_and_a_charged_fee_is_negative() {
        for (currency, expected) in [
            ("usd", "12.5 -0.7 11.8"),
            ("jpy", "1250 -70 1180"),
            ("kwd", "1.25 -0.07 1.18"),
        ] {
            let fields = format!(r#""currency":"{currency}","amount":1250,"fee":70"#);
            let row = book(&fields).unwrap().movement;
            assert_eq!(
                format!("{} {} {}", row.gross, row.fee, row.net().unwrap()),
                expected
            );
        }
    }

    #[test]
    fn an_unknown_category_or_balance_is_kept_as_other() {
        let entry = book(
            r#""currency":"usd","amount":5,"reporting_category":"novel","balance_type":"novel",
               "source":{"id":"ch_1"},"description":"Ada""#,
        )
        .unwrap();
        assert_eq!(entry.movement.category, Category::Other);
        assert_eq!(entry.movement.book.balance, BalanceType::Other);
        assert_eq!(entry.code.as_deref(), Some("novel"));
        assert_eq!(entry.reference.as_deref(), Some("ch_1"));
        assert!(!format!("{entry:?}").contains("Ada"));
    }

    #[test]
    fn a_row_without_an_amount_is_refused_by_name() {
        let error = book(r#""currency":"usd""#).unwrap_err();
        assert_eq!(
            error.to_string(),
            "a record cannot be booked: `amount` is missing"
        );
    }
}
