//! The way from a row of the ledger to PayPal's record of it, and on to the payment that it follows from.

use async_trait::async_trait;
use paysluice_ledger::{Category, Provider};
use paysluice_schema::{Decimal, Money};

use super::{ID, INITIATED, table};
use crate::{
    Error,
    books::details::{DetailFinder, Details, Found, LedgerRow, Lookup, Record, SourceTable},
};

const CODE: &str = "transaction_event_code";
const REFERENCE: &str = "paypal_reference_id";
const TAX: &str = "sales_tax_amount";
const COLUMNS: &[&str] = &[
    ID,
    CODE,
    INITIATED,
    REFERENCE,
    TAX,
    "transaction_amount",
    "payer_name",
    "payer_country",
    "invoice_id",
    "custom_field",
    "_position",
];

pub(super) struct PayPalDetails;

#[async_trait]
impl DetailFinder for PayPalDetails {
    fn sources(&self) -> Vec<SourceTable> {
        vec![SourceTable {
            table: table(),
            links: &[
                (INITIATED, "occurred_at"),
                (ID, "reference"),
                (ID, "payment_id"),
            ],
        }]
    }

    fn personal_columns(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[
            (
                "counterparty",
                &[
                    "payer_info.payer_name.alternate_full_name",
                    "payer_info.payer_name.full_name",
                    "payer_info.payer_name.given_name",
                    "payer_info.payer_name.surname",
                ],
            ),
            ("order_id", &["transaction_info.custom_field"]),
        ]
    }

    async fn details(
        &self,
        lookup: &Lookup,
        rows: &[LedgerRow<'_>],
    ) -> Result<Vec<Details>, Error> {
        let own_ids = rows.iter().filter_map(|row| row.source_id);
        let named = Vec::from_iter(own_ids.chain(rows.iter().filter_map(cause)));
        let records = lookup.find(&table(), COLUMNS, named).await?;
        // A release names its hold, and only the hold names the payment.
        let next_cause = |row| {
            let between = best(&records, cause(row), |_| false);
            between
                .text(REFERENCE)
                .filter(|_| !is_payment(between.text(CODE)))
        };
        let further = Vec::from_iter(rows.iter().filter_map(next_cause));
        let further = lookup.find(&table(), COLUMNS, further).await?;

        let details_of = |row| {
            let own = own_record(&records, row);
            let (id, payment) = match (is_payment(row.code), next_cause(row)) {
                (true, _) => (row.source_id, own),
                (false, Some(id)) => (Some(id), best(&further, Some(id), |_| false)),
                (false, None) => (cause(row), best(&records, cause(row), |_| false)),
            };
            match payment.exists() && !is_payment(payment.text(CODE)) {
                true => details(row, own, None, Record::default()),
                false => details(row, own, id, payment),
            }
        };
        Ok(rows.iter().map(details_of).collect())
    }
}

fn is_payment(code: Option<&str>) -> bool {
    Category::of(Provider::PayPal, code, Decimal::ZERO) == Category::Sale
}

/// The id of the record that the row follows from, if that may lead to a payment.
fn cause<'a>(row: &LedgerRow<'a>) -> Option<&'a str> {
    let may_follow = !is_payment(row.code) && row.movement.category != Category::Payout;
    row.reference.filter(|_| may_follow)
}

fn own_record<'a>(records: &'a Found, row: &LedgerRow<'_>) -> Record<'a> {
    let has_its_code_and_time = |it: Record<'_>| {
        it.text(CODE) == row.code && it.time(INITIATED) == Some(row.movement.occurred_at)
    };
    let has_its_amount =
        |it: Record<'_>| it.amount("transaction_amount") == Some(row.movement.gross);
    let exact = best(records, row.source_id, |it| {
        has_its_code_and_time(it) && has_its_amount(it)
    });
    match has_its_amount(exact) {
        true => exact,
        false => best(records, row.source_id, has_its_code_and_time),
    }
}

/// Ids repeat. Of the records with this one, always the same: a preferred one, else the first payment.
fn best<'a>(
    records: &'a Found,
    id: Option<&str>,
    is_preferred: impl Fn(Record<'a>) -> bool,
) -> Record<'a> {
    let rank = |&it: &Record<'a>| {
        (
            !is_preferred(it),
            !is_payment(it.text(CODE)),
            it.time(INITIATED),
            it.integer("_position"),
        )
    };
    records.all(id).min_by_key(rank).unwrap_or_default()
}

fn details(
    row: &LedgerRow<'_>,
    own: Record<'_>,
    payment_id: Option<&str>,
    payment: Record<'_>,
) -> Details {
    let text = |column| payment.text(column).or(own.text(column)).map(str::to_owned);
    let (category, gross) = (row.movement.category, row.movement.gross);
    let is_trade = category.is_trade();
    // PayPal does not tell the tax in a part of a payment.
    let is_whole = payment
        .amount("transaction_amount")
        .map(|it| row.signed(it))
        == Some(gross);
    let tax = own.amount(TAX).or(payment.amount(TAX).filter(|_| is_whole));
    Details {
        counterparty: text("payer_name"),
        country: text("payer_country"),
        payment_id: payment_id.map(str::to_owned),
        invoice_number: text("invoice_id"),
        order_id: text("custom_field"),
        original: is_trade.then_some(Money {
            amount: gross,
            currency: row.movement.book.currency,
        }),
        sales_tax: tax.filter(|_| is_trade).map(|tax| row.signed(tax)),
        ..Details::default()
    }
}
