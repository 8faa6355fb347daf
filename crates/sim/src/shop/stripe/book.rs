//! Balance transactions.

use serde_json::{Value, json};

use super::{Party, money};
use crate::calendar::DAY;
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

/// A balance transaction that no automatic payout has taken yet.
pub(super) struct Unpaid {
    pub(super) id: String,
    pub(super) party: Party,
    pub(super) currency: String,
    pub(super) net: i64,
    pub(super) available_on: i64,
}

/// A balance transaction that is about to be booked.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) party: Party,
    /// `reporting_category` and `type`.
    pub(super) kind: [&'static str; 2],
    pub(super) currency: String,
    pub(super) amount: i64,
    pub(super) stripe_fee: i64,
    pub(super) application_fee: i64,
    /// The id of the object that caused it.
    pub(super) source: Option<String>,
    pub(super) description: &'static str,
    pub(super) converted: bool,
    /// Whether the money takes two days to become available.
    pub(super) is_pending: bool,
    /// Its `created`, if that is before it is booked.
    pub(super) dated: Option<i64>,
}

impl Entry {
    pub(super) fn new(
        kind: [&'static str; 2],
        currency: &str,
        amount: i64,
        description: &'static str,
    ) -> Self {
        Self {
            kind,
            currency: currency.into(),
            amount,
            description,
            ..Self::default()
        }
    }

    /// The same money going back at once, with no fee.
    pub(super) fn undone(&self, kind: [&'static str; 2], description: &'static str) -> Self {
        Self {
            party: self.party,
            source: self.source.clone(),
            converted: self.converted,
            ..Self::new(kind, &self.currency, -self.amount, description)
        }
    }

    pub(super) fn book(&self, shop: &mut RunningShop, sim: &Simulator) -> Result<String, Mistake> {
        let [category, kind] = self.kind;
        let created = self.dated.unwrap_or(shop.now);
        let available_on = created + if self.is_pending { 2 * DAY } else { 0 };
        let fee = self.stripe_fee + self.application_fee;
        let mut row = money(shop, &self.currency, self.amount)
            .at(created)
            .set("fee", fee)
            .set("reporting_category", category)
            .set("type", kind)
            .set("available_on", available_on)
            .set("description", self.description)
            .set("source", self.source.as_deref());
        if self.converted {
            row = row.set("exchange_rate", json!(1.25));
        }
        if self.application_fee != 0 {
            row = row.set("fee_details", self.fee_details());
        }
        let account = self.party.account(shop, sim);
        let id = account.create("balance_transactions", row)?;
        shop.stripe.unpaid.push(Unpaid {
            id: id.clone(),
            party: self.party,
            currency: self.currency.clone(),
            net: self.amount - fee,
            available_on,
        });
        Ok(id)
    }

    /// Books the entry and creates its source, each with the other's id. Returns the source's.
    pub(super) fn book_with(
        &mut self,
        resource: &str,
        source: Change,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<String, Mistake> {
        let (account, row) = (self.party.account(shop, sim), self.book(shop, sim)?);
        let id = account.create(resource, source.set("balance_transaction", &*row))?;
        let link = Change::new().set("source", &*id);
        account.update("balance_transactions", &row, link)?;
        self.source = Some(id.clone());
        Ok(id)
    }

    /// Books the entry for a new entry of a nested list, which is the list's first. `parent` is
    /// the change to the object that has the list. Returns the new entry's id.
    pub(super) fn book_in_list(
        &self,
        [resource, id, list]: [&str; 3],
        parent: Change,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<String, Mistake> {
        let (account, row) = (self.party.account(shop, sim), self.book(shop, sim)?);
        let change = parent
            .set_item(list, 0, "amount", self.amount.abs())
            .set_item(list, 0, "balance_transaction", &*row);
        account.update(resource, id, change)?;
        let entry = account.item_ids(resource, id, list)?.concat();
        let link = Change::new().set("source", &*entry);
        account.update("balance_transactions", &row, link)?;
        Ok(entry)
    }

    fn fee_details(&self) -> Value {
        let fees = [
            (self.stripe_fee, "stripe_fee", "Stripe processing fees"),
            (
                self.application_fee,
                "application_fee",
                "Example Shop application fee",
            ),
        ];
        let charged = fees.into_iter().filter(|(amount, ..)| *amount != 0);
        let details = charged.map(|(amount, kind, description)| {
            let application = (kind == "application_fee").then_some(super::connect::APPLICATION);
            json!({
                "amount": amount, "application": application, "currency": self.currency,
                "description": description, "type": kind,
            })
        });
        details.collect()
    }
}
