//! The life of a PaymentIntent: its failed charges, the one that succeeds, and that one's capture.

use serde_json::{Value, json};

use super::book::Entry;
use super::connect::{self, Share};
use super::{Party, money, now, refund};
use crate::calendar::HOUR;
use crate::order::Person;
use crate::shop::{RunningShop, in_dollars};
use crate::{Change, Mistake, Simulator};

/// `failure_code`, the outcome's `reason`, and the message.
const DECLINES: [[&str; 3]; 4] = [
    [
        "card_declined",
        "insufficient_funds",
        "Your card has insufficient funds.",
    ],
    ["card_declined", "do_not_honor", "Your card was declined."],
    ["expired_card", "expired_card", "Your card has expired."],
    ["card_declined", BLOCKED, "Your card was declined."],
];
const BLOCKED: &str = "highest_risk_level";

#[derive(Clone, Default)]
pub(super) struct Payment {
    /// Whose goods are paid for.
    pub(super) seller: Party,
    pub(super) currency: String,
    pub(super) amount: i64,
    /// The fixed part of a processing fee in this currency.
    pub(super) flat_fee: i64,
    pub(super) description: &'static str,
    pub(super) customer: Option<String>,
    pub(super) person: Option<Person>,
    pub(super) payment_method: Option<String>,
    /// The shop's own number for a sale. An invoice's payment has none.
    pub(super) order_id: Option<String>,
}

/// A payment that has its PaymentIntent.
#[derive(Clone)]
pub(super) struct Intent {
    pub(super) id: String,
    pub(super) payment: Payment,
    /// Whether its charge gets a balance transaction only after it has succeeded.
    is_captured_later: bool,
}

/// A charge that has succeeded and been booked.
pub(super) struct Charge {
    pub(super) id: String,
    pub(super) intent: Intent,
    pub(super) entry: Entry,
    pub(super) share: Option<Share>,
}

impl Payment {
    pub(super) fn create_intent(
        self,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<Intent, Mistake> {
        let is_captured_later = self.seller != Party::Shop || shop.random.one_in(3);
        let mut intent = self.fields(shop);
        if !is_captured_later {
            intent = intent.set("capture_method", "automatic");
        }
        let account = self.merchant().account(shop, sim);
        Ok(Intent {
            id: account.create("payment_intents", intent)?,
            payment: self,
            is_captured_later,
        })
    }

    /// Whose account has the charge.
    pub(super) fn merchant(&self) -> Party {
        match self.seller {
            Party::Potter => Party::Potter,
            Party::Shop | Party::Roaster => Party::Shop,
        }
    }

    /// What a PaymentIntent and its charges have alike.
    fn fields(&self, shop: &RunningShop) -> Change {
        let mut change = money(shop, &self.currency, self.amount)
            .by(self.person)
            .set("customer", self.customer.as_deref())
            .set("description", self.description);
        if let Some(method) = &self.payment_method {
            change = change.set("payment_method", method.as_str());
        }
        if let Some(order) = &self.order_id {
            change = change.set("metadata", json!({ "order_id": order }));
        }
        connect::with_seller_fields(change, self, shop)
    }

    fn entry(&self) -> Entry {
        let converted = self.currency == "gbp";
        let (settled, amount) = match converted {
            true => ("usd", in_dollars(self.amount)),
            false => (&*self.currency, self.amount),
        };
        Entry {
            party: self.merchant(),
            stripe_fee: amount * 29 / 1_000 + self.flat_fee,
            application_fee: match self.merchant() {
                Party::Shop => 0,
                _ => connect::application_fee(self),
            },
            converted,
            is_pending: true,
            ..Entry::new(["charge"; 2], settled, amount, self.description)
        }
    }
}

impl Intent {
    pub(super) fn decline(&self, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        let &[code, reason, message] = shop.random.pick(&DECLINES);
        let charge = self
            .charge(shop)
            .set("status", "failed")
            .set("paid", false)
            .set("captured", false)
            .set("amount_captured", 0)
            .set("receipt_url", Value::Null)
            .set("failure_code", code)
            .set("failure_message", message)
            .set("outcome", outcome(reason));
        let account = self.payment.merchant().account(shop, sim);
        let charge = account.create("charges", charge)?;
        let decline_code = if reason == BLOCKED {
            "fraudulent"
        } else {
            reason
        };
        let error = json!({
            "charge": charge, "code": code, "decline_code": decline_code, "message": message,
            "type": "card_error",
        });
        let failed = now(shop)
            .set("status", "requires_payment_method")
            .set("latest_charge", charge)
            .set("last_payment_error", error);
        account
            .update("payment_intents", &self.id, failed)
            .map(drop)
    }

    pub(super) fn succeed(self, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        let account = self.payment.merchant().account(shop, sim);
        let (mut entry, charge) = (self.payment.entry(), self.charge(shop));
        let id = match self.is_captured_later {
            true => account.create("charges", charge)?,
            false => entry.book_with("charges", charge, shop, sim)?,
        };
        let paid = now(shop)
            .set("status", "succeeded")
            .set("amount_received", self.payment.amount)
            .set("latest_charge", &*id)
            .set("last_payment_error", Value::Null);
        account.update("payment_intents", &self.id, paid)?;
        (entry.source, entry.dated) = (Some(id.clone()), Some(shop.now));
        let charge = Charge {
            id,
            intent: self,
            entry,
            share: None,
        };
        if charge.intent.is_captured_later {
            let wait = shop.between(1, HOUR);
            shop.after(wait, |shop, sim| charge.capture(shop, sim));
        } else {
            refund::plan(charge, shop);
        }
        Ok(())
    }

    fn charge(&self, shop: &RunningShop) -> Change {
        self.payment.fields(shop).set("payment_intent", &*self.id)
    }
}

impl Charge {
    fn capture(mut self, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        let mut captured = now(shop).set("balance_transaction", self.entry.book(shop, sim)?);
        if self.intent.payment.seller != Party::Shop {
            let share = Share::take(&self, shop, sim)?;
            captured = share.name_in(captured);
            self.share = Some(share);
        }
        let account = self.entry.party.account(shop, sim);
        account.update("charges", &self.id, captured)?;
        refund::plan(self, shop);
        Ok(())
    }
}

fn outcome(reason: &str) -> Value {
    let (kind, network, level, score, message) = match reason {
        BLOCKED => (
            "blocked",
            "not_sent_to_network",
            "highest",
            91,
            "Blocked as too risky.",
        ),
        _ => (
            "issuer_declined",
            "declined_by_network",
            "normal",
            31,
            "The bank declined it.",
        ),
    };
    json!({
        "advice_code": null, "network_advice_code": null, "network_decline_code": null,
        "network_status": network, "reason": reason, "risk_level": level, "risk_score": score,
        "seller_message": message, "type": kind,
    })
}
