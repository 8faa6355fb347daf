//! The shop's business on Stripe.

use serde_json::json;

use super::{DAY, HOUR, Trade, in_dollars};
use crate::{Change, Mistake, Simulator};

/// What the shop has to remember of Stripe.
#[derive(Default)]
pub(super) struct Till {
    /// The balance transactions that no automatic payout has taken.
    unpaid: Vec<Unpaid>,
    customers: Vec<String>,
}

struct Unpaid {
    id: String,
    currency: String,
    net: i64,
    available_on: i64,
}

/// A balance transaction to be.
#[derive(Clone, Default)]
struct Entry {
    /// `reporting_category` and `type`.
    kind: [&'static str; 2],
    currency: String,
    amount: i64,
    fee: i64,
    /// The resource and the id of the object that caused it.
    source: Option<(&'static str, String)>,
    description: &'static str,
    converted: bool,
}

impl Entry {
    fn new(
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

    fn of(mut self, resource: &'static str, id: &str) -> Self {
        self.source = Some((resource, id.into()));
        self
    }

    /// The same money going back, with no fee.
    fn undone(&self, kind: [&'static str; 2], description: &'static str) -> Self {
        Self {
            kind,
            amount: -self.amount,
            fee: 0,
            description,
            ..self.clone()
        }
    }

    fn book(&self, trade: &mut Trade, sim: &Simulator) -> Result<String, Mistake> {
        let [category, kind] = self.kind;
        let available_on = trade.now + if category == "charge" { 2 * DAY } else { 0 };
        let row = money(trade, &self.currency, self.amount)
            .set("fee", self.fee)
            .set("reporting_category", category)
            .set("type", kind)
            .set("available_on", available_on)
            .set("description", self.description)
            .set("exchange_rate", self.converted.then(|| json!(1.25)))
            .set("source", self.source.as_ref().map(|(_, id)| id.as_str()));
        let id = sim.stripe().create("balance_transactions", row)?;
        trade.till.unpaid.push(Unpaid {
            id: id.clone(),
            currency: self.currency.clone(),
            net: self.amount - self.fee,
            available_on,
        });
        Ok(id)
    }

    /// Books the entry, and names it in a field of its source.
    fn book_as(&self, field: &str, trade: &mut Trade, sim: &Simulator) -> Result<String, Mistake> {
        let id = self.book(trade, sim)?;
        if let Some((resource, source)) = &self.source {
            let link = now(trade).set(field, &*id).silent();
            sim.stripe().update(resource, source, link)?;
        }
        Ok(id)
    }
}

fn now(trade: &Trade) -> Change {
    Change::new().at(trade.now)
}

fn money(trade: &Trade, currency: &str, amount: i64) -> Change {
    now(trade).set("currency", currency).set("amount", amount)
}

pub(super) fn sell(trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    let (stripe, sale) = (sim.stripe(), trade.draw_sale("KWD"));
    let currency = sale.currency.to_lowercase();
    if trade.till.customers.is_empty() || trade.random.one_in(4) {
        let customer = stripe.create("customers", now(trade))?;
        trade.till.customers.push(customer);
    }
    let customer = trade.random.below(trade.till.customers.len() as u64) as usize;
    let order = money(trade, &currency, sale.amount)
        .set("customer", &*trade.till.customers[customer])
        .set("description", sale.goods);
    let intent = stripe.create("payment_intents", order.clone())?;
    let charge = stripe.create("charges", order.set("payment_intent", &*intent))?;
    let paid = now(trade)
        .set("status", "succeeded")
        .set("amount_received", sale.amount)
        .set("latest_charge", &*charge);
    stripe.update("payment_intents", &intent, paid)?;

    let converted = currency == "gbp";
    let (settled, amount) = match converted {
        true => ("usd", in_dollars(sale.amount)),
        false => (&*currency, sale.amount),
    };
    let entry = Entry {
        fee: amount * 29 / 1_000 + sale.flat_fee,
        converted,
        ..Entry::new(["charge"; 2], settled, amount, sale.goods).of("charges", &charge)
    };
    entry.book_as("balance_transaction", trade, sim)?;

    let claim = money(trade, &currency, sale.amount)
        .set("charge", &*charge)
        .set("payment_intent", intent);
    let wait = trade.some_days(20);
    match trade.random.below(100) {
        0..5 => trade.after(wait, move |trade, sim| {
            let refunded = now(trade).set("refunded", true);
            let refunded = refunded.set("amount_refunded", sale.amount);
            sim.stripe().update("charges", &charge, refunded)?;
            refund(trade, sim, &entry, claim)
        }),
        5 => trade.after(wait, move |trade, sim| {
            let disputed = now(trade).set("disputed", true);
            sim.stripe().update("charges", &charge, disputed)?;
            dispute(trade, sim, &entry, claim, sale.flat_fee * 50)
        }),
        _ => {}
    }
    Ok(())
}

fn refund(trade: &mut Trade, sim: &Simulator, sale: &Entry, claim: Change) -> Result<(), Mistake> {
    let id = sim.stripe().create("refunds", claim.at(trade.now))?;
    let entry = sale.undone(["refund"; 2], "Refund").of("refunds", &id);
    entry.book_as("balance_transaction", trade, sim)?;
    if trade.random.one_in(15) {
        trade.after(3 * DAY, move |trade, sim| {
            let back = entry.undone(["refund_failure"; 2], "Refund failed");
            back.book_as("failure_balance_transaction", trade, sim)?;
            let failed = now(trade).set("status", "failed");
            sim.stripe().update("refunds", &id, failed).map(drop)
        });
    }
    Ok(())
}

fn dispute(
    trade: &mut Trade,
    sim: &Simulator,
    sale: &Entry,
    claim: Change,
    fee: i64,
) -> Result<(), Mistake> {
    let id = sim.stripe().create("disputes", claim.at(trade.now))?;
    let mut entry = sale.undone(["dispute", "adjustment"], "Chargeback");
    entry.fee = fee;
    let entry = entry.of("disputes", &id);
    entry.book(trade, sim)?;
    let wait = trade.some_days(45);
    trade.after(wait, move |trade, sim| {
        let won = trade.random.one_in(2);
        if won {
            let back = entry.undone(["dispute_reversal", "adjustment"], "Chargeback reversed");
            back.book(trade, sim)?;
        }
        let closed = now(trade).set("status", if won { "won" } else { "lost" });
        sim.stripe().update("disputes", &id, closed).map(drop)
    });
    Ok(())
}

pub(super) fn chores(trade: &mut Trade, sim: &Simulator, month: i8) -> Result<(), Mistake> {
    let usd = |kind, amount, description| Entry::new(kind, "usd", amount, description);
    let radar = trade.between(300, 900);
    usd(["fee", "stripe_fee"], -radar, "Radar").book(trade, sim)?;
    usd(["tax", "tax_fee"], -radar / 10, "Tax on fees").book(trade, sim)?;
    let amount = trade.between(50, 300) * 100;
    match month % 4 {
        0 => {
            let kind = ["risk_reserved_funds", "reserved_funds"];
            let hold = usd(kind, -amount, "Reserve");
            hold.book(trade, sim)?;
            trade.after(40 * DAY, move |trade, sim| {
                let release = hold.undone(kind, "Reserve released");
                release.book(trade, sim).map(drop)
            });
        }
        1 => {
            let topup = money(trade, "usd", amount).set("status", "succeeded");
            let id = sim.stripe().create("topups", topup)?;
            let entry = usd(["topup"; 2], amount, "Top-up").of("topups", &id);
            entry.book_as("balance_transaction", trade, sim)?;
        }
        2 => {
            let transfer = money(trade, "usd", amount);
            let id = sim.stripe().create("transfers", transfer)?;
            let entry = usd(["transfer"; 2], -amount, "Roaster's share").of("transfers", &id);
            entry.book_as("balance_transaction", trade, sim)?;
        }
        // A category that Stripe does not have.
        _ => drop(usd(["loyalty_credit"; 2], amount / 20, "Loyalty credit").book(trade, sim)?),
    }
    for currency in ["usd", "eur"] {
        pay_out(trade, sim, currency, true)?;
    }
    if month % 3 == 1 {
        for currency in ["jpy", "kwd"] {
            pay_out(trade, sim, currency, false)?;
        }
    }
    Ok(())
}

/// An automatic payout takes whole rows; a manual one, a round sum.
fn pay_out(
    trade: &mut Trade,
    sim: &Simulator,
    currency: &str,
    automatic: bool,
) -> Result<(), Mistake> {
    let second = trade.now;
    let is_due = |row: &Unpaid| row.currency == currency && row.available_on <= second;
    let due = trade.till.unpaid.iter().filter(|row| is_due(row));
    let all: i64 = due.map(|row| row.net).sum();
    let amount = if automatic {
        all
    } else {
        all / 10_000 * 10_000
    };
    if amount <= 0 {
        return Ok(());
    }
    let reconciliation = if automatic {
        "in_progress"
    } else {
        "not_applicable"
    };
    let payout = money(trade, currency, amount)
        .set("automatic", automatic)
        .set("status", "in_transit")
        .set("reconciliation_status", reconciliation);
    let id = sim.stripe().create("payouts", payout)?;
    let entry = Entry::new(["payout"; 2], currency, -amount, "STRIPE PAYOUT").of("payouts", &id);
    entry.book_as("balance_transaction", trade, sim)?;
    if automatic {
        let taken = trade.till.unpaid.extract_if(.., |row| is_due(row));
        let (taken, id): (Vec<_>, _) = (taken.map(|row| row.id).collect(), id.clone());
        trade.after(HOUR, move |trade, sim| {
            let (stripe, link) = (sim.stripe(), Change::new().paid_out_by(&id));
            stripe.update_many("balance_transactions", &taken, link)?;
            let done = now(trade).set("reconciliation_status", "completed");
            stripe.update("payouts", &id, done).map(drop)
        });
    }
    trade.after(DAY, move |trade, sim| {
        let paid = now(trade).set("status", "paid");
        sim.stripe().update("payouts", &id, paid)?;
        if trade.random.one_in(12) {
            trade.after(3 * DAY, move |trade, sim| {
                let back = entry.undone(["payout_reversal", "payout_failure"], "Payout failed");
                back.book_as("failure_balance_transaction", trade, sim)?;
                let failed = now(trade).set("status", "failed");
                sim.stripe().update("payouts", &id, failed).map(drop)
            });
        }
        Ok(())
    });
    Ok(())
}
