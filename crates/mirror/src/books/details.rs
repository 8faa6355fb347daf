//! `ledger_details`: each row of the ledger, with who paid and what for.
//!
//! It is a table, because a view would keep users from dropping the tables behind it, and could not
//! tell a lake which days have changed. A sync brings it up to date at its end.

mod changes;
mod lookup;
mod refresh;

use std::{collections::BTreeMap, sync::LazyLock};

use async_trait::async_trait;
use jiff::civil::Date;
use paysluice_ledger::Movement;
use paysluice_privacy::Scrubber;
use paysluice_schema::{Batch, Column, Decimal, Field, Money};
use paysluice_store::TableDef;

pub(crate) use self::{
    lookup::{Found, Lookup, Record},
    refresh::{are_current, distrust, mark_outdated, mark_scrubbed, refresh},
};
use super::rows;
use crate::{
    Error, Provider,
    destination::is_book_keeping,
    provider::layout,
    records::{texts_of, with_columns},
    select::text,
};

pub(crate) const DETAILS: &str = "ledger_details";

/// What a provider's other records tell about one row.
#[derive(Clone, Default)]
pub(crate) struct Details {
    pub(crate) customer: Option<String>,
    pub(crate) counterparty: Option<String>,
    pub(crate) country: Option<String>,
    pub(crate) payment_id: Option<String>,
    pub(crate) invoice_number: Option<String>,
    pub(crate) order_id: Option<String>,
    pub(crate) original: Option<Money>,
    pub(crate) sales_tax: Option<Decimal>,
    pub(crate) fee_tax: Option<Decimal>,
    pub(crate) payout_arrival: Option<Date>,
    /// This and `invoice` are stored only so that the row can be found when those objects change.
    pub(crate) payment_intent: Option<String>,
    pub(crate) invoice: Option<String>,
}

/// The columns of a ledger row that lead to other records.
pub(crate) struct LedgerRow<'a> {
    pub(crate) movement: Movement,
    pub(crate) source_id: Option<&'a str>,
    pub(crate) code: Option<&'a str>,
    pub(crate) reference: Option<&'a str>,
    pub(crate) payout_id: Option<&'a str>,
}

impl LedgerRow<'_> {
    /// Gives an amount the sign of this row's gross.
    pub(crate) fn signed(&self, amount: Decimal) -> Decimal {
        let size = amount.max(-amount);
        if self.movement.gross < Decimal::ZERO {
            -size
        } else {
            size
        }
    }
}

/// What a provider's own record of a payout tells.
#[derive(Default)]
pub(crate) struct PayoutRecord {
    pub(crate) arrival: Option<Date>,
    pub(crate) status: Option<String>,
    pub(crate) is_automatic: Option<bool>,
}

/// A table from which details are taken.
pub(crate) struct SourceTable {
    pub(crate) table: TableDef,
    /// Pairs of a column of this table and a column of the details. When a record changes, the
    /// details with the same value in such a pair are worked out again.
    pub(crate) links: &'static [(&'static str, &'static str)],
}

/// Finds the details of a provider's ledger rows in its stored records. It sends no request.
#[async_trait]
pub(crate) trait DetailFinder: Sync {
    fn sources(&self) -> Vec<SourceTable>;

    /// Each column that may be personal, and the fields of a record from which it may come.
    fn personal_columns(&self) -> &'static [(&'static str, &'static [&'static str])];

    /// The details of each row, in order. All rows must be of the lookup's account.
    async fn details(&self, lookup: &Lookup, rows: &[LedgerRow<'_>])
    -> Result<Vec<Details>, Error>;

    /// Whether the provider tells what a payout is made of, and when it arrives.
    fn explains_payouts(&self) -> bool {
        false
    }

    /// The stored records of the payouts with these ids.
    async fn payouts(
        &self,
        _: &Lookup,
        _ids: &[&str],
    ) -> Result<BTreeMap<String, PayoutRecord>, Error> {
        Ok(BTreeMap::new())
    }
}

pub(crate) fn table() -> TableDef {
    static TABLE: LazyLock<TableDef> = LazyLock::new(define_table);
    TABLE.clone()
}

fn define_table() -> TableDef {
    let ledger = rows::table();
    let (public, hidden) = ledger.schema().fields().split_at(public_columns(&ledger));
    let own = columns(&[]).map(|(name, column)| Field::nullable(name, column.ty()));
    let fields = [public, &own, hidden].concat();
    let table = TableDef::new(DETAILS, ledger.schema().with_fields(fields))
        .described(
            "Each row of the ledger once, with its payment's customer, invoice, order and tax.",
        )
        .identified_by(&["provider", "source_id", "occurred_at", "code", "currency"])
        .index(&["occurred_at"])
        .index(&["account", "occurred_at"])
        .scoped_by("account")
        .stamped("occurred_at");
    let ids = [
        "reference",
        "payout_id",
        "payment_id",
        "customer",
        "_payment_intent",
        "_invoice",
    ];
    ids.into_iter()
        .fold(table, |table, id| table.deferred_index(&[id]))
}

fn public_columns(ledger: &TableDef) -> usize {
    let names = ledger.schema().names();
    names.take_while(|name| !is_book_keeping(name)).count()
}

fn columns(details: &[Details]) -> [(&'static str, Column); 13] {
    let texts = |get: fn(&Details) -> Option<&str>| {
        let owned = |it| get(it).map(str::to_owned);
        Column::Text(details.iter().map(owned).collect())
    };
    let amounts =
        |get: fn(&Details) -> Option<Decimal>| Column::Decimal(details.iter().map(get).collect());
    let arrivals = Column::Date(details.iter().map(|it| it.payout_arrival).collect());
    [
        ("customer", texts(|it| it.customer.as_deref())),
        ("counterparty", texts(|it| it.counterparty.as_deref())),
        ("country", texts(|it| it.country.as_deref())),
        ("payment_id", texts(|it| it.payment_id.as_deref())),
        ("invoice_number", texts(|it| it.invoice_number.as_deref())),
        ("order_id", texts(|it| it.order_id.as_deref())),
        ("original_amount", amounts(|it| Some(it.original?.amount))),
        (
            "original_currency",
            texts(|it| Some(it.original.as_ref()?.currency.as_str())),
        ),
        ("sales_tax", amounts(|it| it.sales_tax)),
        ("fee_tax", amounts(|it| it.fee_tax)),
        ("payout_arrival", arrivals),
        ("_payment_intent", texts(|it| it.payment_intent.as_deref())),
        ("_invoice", texts(|it| it.invoice.as_deref())),
    ]
}

/// Rows of the ledger, of any accounts, as rows of [`table`].
pub(super) async fn join(lookup: &Lookup, ledger_rows: &Batch) -> Result<Batch, Error> {
    let others = ["account", "source_id", "code", "reference", "payout_id"];
    let keys = rows::columns(ledger_rows, rows::movement_and(&others))?;
    let mut by_account = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for row in 0..keys.len() {
        // A damaged row gets empty details here. It is `report` that fails for it.
        let Some((movement, _)) = rows::movement(&keys, row) else {
            continue;
        };
        let [account, source_id, code, reference, payout_id] =
            rows::after_movement(&keys, row).map(text);
        let (positions, own) = by_account
            .entry((movement.book.provider, account))
            .or_default();
        positions.push(row);
        own.push(LedgerRow {
            movement,
            source_id,
            code,
            reference,
            payout_id,
        });
    }
    let mut details = vec![Details::default(); keys.len()];
    for ((provider, account), (positions, own)) in by_account {
        let lookup = lookup.scoped(account.unwrap_or_default());
        let found = layout(provider)
            .detail_finder()
            .details(&lookup, &own)
            .await?;
        for (position, found) in positions.into_iter().zip(found) {
            details[position] = found;
        }
    }
    let (public, hidden) = ledger_rows
        .columns()
        .split_at(public_columns(&rows::table()));
    let own = columns(&details).map(|(_, column)| column.into());
    let all = [public, &own, hidden].concat();
    Ok(Batch::new(table().schema().clone(), all)?)
}

/// Hashes or drops the personal details in these rows, if they have such columns.
pub(super) fn scrub(rows: &Batch, scrubber: &Scrubber) -> Result<Batch, Error> {
    let mut scrubbed = rows.clone();
    if scrubber.keeps_all() {
        return Ok(scrubbed);
    }
    let providers = texts_of(rows, "provider");
    for provider in Provider::ALL {
        for &(column, fields) in layout(provider).detail_finder().personal_columns() {
            let texts = texts_of(&scrubbed, column);
            let left = |row| match providers(row) == Some(provider.name()) {
                true => scrubber.scrub_text(texts(row)?, fields),
                false => texts(row).map(str::to_owned),
            };
            let left = Column::Text((0..rows.len()).map(left).collect());
            drop(texts);
            scrubbed = with_columns(&scrubbed, [(column, left)])?;
        }
    }
    Ok(scrubbed)
}
