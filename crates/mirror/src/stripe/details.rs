//! The way from a balance transaction to its payment and its payout.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::tz::Offset;
use paysluice_json::Parser;
use paysluice_ledger::Category;
use paysluice_schema::{Decimal, Money, Value};
use paysluice_stripe::{Resource, from_minor_units};

use super::{payments::Payment, tables::table};
use crate::{
    Error,
    books::details::{DetailFinder, Details, LedgerRow, Lookup, PayoutRecord, Record, SourceTable},
};

/// The columns of a refund or a dispute.
const CLAIM: &[&str] = &["id", "amount", "currency", "charge", "payment_intent"];
const PAYOUT: &[&str] = &["id", "arrival_date", "status", "automatic"];

pub(super) struct StripeDetails;

#[async_trait]
impl DetailFinder for StripeDetails {
    fn sources(&self) -> Vec<SourceTable> {
        let source = |resource, links| SourceTable {
            table: table(resource),
            links,
        };
        vec![
            source(
                Resource::BALANCE_TRANSACTIONS,
                &[("created", "occurred_at")],
            ),
            source(Resource::CHARGES, &[("id", "payment_id")]),
            source(Resource::REFUNDS, &[("id", "reference")]),
            source(Resource::DISPUTES, &[("id", "reference")]),
            source(
                Resource::PAYOUTS,
                &[("id", "reference"), ("id", "payout_id")],
            ),
            source(Resource::PAYMENT_INTENTS, &[("id", "_payment_intent")]),
            source(
                Resource::CHECKOUT_SESSIONS,
                &[
                    ("payment_intent", "_payment_intent"),
                    ("invoice", "_invoice"),
                ],
            ),
            source(
                Resource::INVOICE_PAYMENTS,
                &[
                    ("payment_payment_intent", "_payment_intent"),
                    ("payment_charge", "payment_id"),
                ],
            ),
            source(Resource::INVOICES, &[("id", "_invoice")]),
            source(Resource::CUSTOMERS, &[("id", "customer")]),
        ]
    }

    fn personal_columns(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[
            (
                "counterparty",
                &[
                    "name",
                    "customer_name",
                    "billing_details.name",
                    "customer_details.name",
                ],
            ),
            ("order_id", &["metadata.order_id"]),
        ]
    }

    async fn details(
        &self,
        lookup: &Lookup,
        rows: &[LedgerRow<'_>],
    ) -> Result<Vec<Details>, Error> {
        let claim_ids = Vec::from_iter(rows.iter().filter_map(claim_id));
        let refunds = lookup
            .find(&table(Resource::REFUNDS), CLAIM, claim_ids.clone())
            .await?;
        let disputes = lookup
            .find(&table(Resource::DISPUTES), CLAIM, claim_ids)
            .await?;
        let claim_of = |row| refunds.get(claim_id(row)).or(disputes.get(claim_id(row)));
        let payout_ids = Vec::from_iter(rows.iter().filter_map(payout_id));
        let payouts = self.payouts(lookup, &payout_ids).await?;
        let with_fees = rows.iter().filter(|row| row.movement.fee != Decimal::ZERO);
        let with_fees = Vec::from_iter(with_fees.filter_map(|row| row.source_id));
        let sources = table(Resource::BALANCE_TRANSACTIONS);
        let sources = lookup.find(&sources, &["id", "content"], with_fees).await?;

        let payment_of = |row| {
            let claim: Record<'_> = claim_of(row);
            Payment::of(
                charge_id(row).or(claim.text("charge")),
                claim.text("payment_intent"),
            )
        };
        let payments = Vec::from_iter(rows.iter().map(payment_of));
        Payment::complete(lookup, payments, |payments| {
            let mut parser = Parser::default();
            let details = |(row, payment): (_, &Payment<'_>)| {
                let original = original(row, payment, claim_of(row));
                let tax = original.and_then(|it| payment.tax_in(it.amount.max(-it.amount)));
                Details {
                    original,
                    sales_tax: tax.map(|tax| row.signed(tax)),
                    fee_tax: fee_tax(row, sources.get(row.source_id), &mut parser),
                    payout_arrival: payout_id(row).and_then(|id| payouts.get(id)?.arrival),
                    ..payment.details(&mut parser)
                }
            };
            rows.iter().zip(payments).map(details).collect()
        })
        .await
    }

    fn explains_payouts(&self) -> bool {
        true
    }

    async fn payouts(
        &self,
        lookup: &Lookup,
        ids: &[&str],
    ) -> Result<BTreeMap<String, PayoutRecord>, Error> {
        let found = lookup
            .find(&table(Resource::PAYOUTS), PAYOUT, ids.to_vec())
            .await?;
        let mut records = BTreeMap::new();
        for &id in ids {
            let payout = found.get(Some(id));
            if payout.exists() && !records.contains_key(id) {
                records.insert(id.to_owned(), payout_record(payout));
            }
        }
        Ok(records)
    }
}

fn payout_record(payout: Record<'_>) -> PayoutRecord {
    PayoutRecord {
        // Stripe writes the day as its midnight in UTC, which is the day before in America.
        arrival: payout
            .time("arrival_date")
            .map(|it| Offset::UTC.to_datetime(it).date()),
        status: payout.text("status").map(str::to_owned),
        is_automatic: match payout.cell("automatic") {
            Value::Bool(is_automatic) => Some(is_automatic),
            _ => None,
        },
    }
}

/// The row's source, if that is a charge.
fn charge_id<'a>(row: &LedgerRow<'a>) -> Option<&'a str> {
    let is_charge =
        |id: &&str| row.code == Some("charge") || id.starts_with("ch_") || id.starts_with("py_");
    row.reference
        .filter(|_| is_of_a_payment(row))
        .filter(is_charge)
}

/// The row's source, if that may be a refund or a dispute.
fn claim_id<'a>(row: &LedgerRow<'a>) -> Option<&'a str> {
    row.reference
        .filter(|_| is_of_a_payment(row) && charge_id(row).is_none())
}

fn is_of_a_payment(row: &LedgerRow<'_>) -> bool {
    matches!(
        row.movement.category,
        Category::Sale | Category::Refund | Category::Dispute
    )
}

/// A payout's own row is about that payout, even if a later one took the row into account.
fn payout_id<'a>(row: &LedgerRow<'a>) -> Option<&'a str> {
    match row.code {
        Some("payout") => row.reference,
        _ => row.payout_id,
    }
}

/// The row's gross in the payer's currency.
fn original(row: &LedgerRow<'_>, payment: &Payment<'_>, claim: Record<'_>) -> Option<Money> {
    let stated = match claim.exists() {
        true => Money {
            amount: claim.amount("amount")?,
            currency: claim.text("currency")?.parse().ok()?,
        },
        false => payment.paid()?,
    };
    let amount = match stated.currency == row.movement.book.currency {
        true => row.movement.gross,
        // Old disputes name their charge as the source, and may be about a part of it.
        false if !claim.exists() && row.movement.category != Category::Sale => return None,
        false => row.signed(stated.amount),
    };
    Some(Money { amount, ..stated })
}

/// The tax that Stripe has charged on its own fees in this row.
fn fee_tax(row: &LedgerRow<'_>, source: Record<'_>, parser: &mut Parser) -> Option<Decimal> {
    if row.movement.category == Category::Tax {
        return Some(row.movement.gross);
    }
    if row.movement.fee == Decimal::ZERO {
        return Some(Decimal::ZERO);
    }
    let source = parser.parse(source.text("content")?.as_bytes()).ok()?;
    let mut tax = Decimal::ZERO;
    for fee in source.member("fee_details")?.items().ok()? {
        if fee.member("type").and_then(|it| it.text().ok()).as_deref() == Some("tax") {
            let minor_units = fee.member("amount")?.integer().ok()?;
            let charged = from_minor_units(minor_units, row.movement.book.currency).ok()?;
            tax = tax.checked_sub(charged).ok()?;
        }
    }
    Some(tax)
}
