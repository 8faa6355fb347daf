//! The shop as a platform: its two sellers, their transfers, and its application fees.

use serde_json::json;

use super::book::Entry;
use super::payment::{Charge, Payment};
use super::refund::refunded;
use super::{Party, money, now, percent_of};
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

/// The same as an application fee's typical `application`.
pub(super) const APPLICATION: &str = "ca_SimulatedPlatform00000000000000";
const FEE_PERCENT: u8 = 12;

/// How a seller's sale was split.
pub(super) struct Share {
    fee_id: String,
    fee: Entry,
    transfer: Option<Transfer>,
}

/// Money on its way from the shop to the roaster.
struct Transfer {
    id: String,
    sent: Entry,
    /// The charge that it is in the roaster's account.
    payment_id: String,
    received: Entry,
}

pub(super) fn onboard(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let stripe = sim.stripe();
    let roaster = stripe.create("accounts", now(shop).items("persons", 1))?;
    let standard = now(shop)
        .set("type", "standard")
        .set("controller", json!({ "type": "account" }));
    let potter = stripe.create("accounts", standard)?;
    stripe.release_control(&potter)?;
    shop.stripe.sellers = [(Party::Roaster, roaster), (Party::Potter, potter)].into();
    Ok(())
}

pub(super) fn application_fee(payment: &Payment) -> i64 {
    percent_of(payment.amount, FEE_PERCENT, &payment.currency)
}

/// Adds to a PaymentIntent or a charge what says that it is a seller's.
pub(super) fn with_seller_fields(change: Change, payment: &Payment, shop: &RunningShop) -> Change {
    let with_fee = |change: Change| change.set("application_fee_amount", application_fee(payment));
    let destination = shop.stripe.sellers.get(&payment.seller);
    match payment.seller {
        Party::Shop => change,
        Party::Potter => with_fee(change).set("application", APPLICATION),
        Party::Roaster => with_fee(change).set(
            "transfer_data",
            json!({ "amount": null, "destination": destination }),
        ),
    }
}

/// A transfer that no charge pays for.
pub(super) fn send_bonus(
    amount: i64,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    Transfer::send(amount, None, shop, sim).map(drop)
}

impl Share {
    pub(super) fn take(
        charge: &Charge,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let payment = &charge.intent.payment;
        let transfer = match payment.seller {
            Party::Roaster => Some(Transfer::send(payment.amount, Some(charge), shop, sim)?),
            _ => None,
        };
        let sellers_charge = transfer.as_ref().map_or(&charge.id, |it| &it.payment_id);
        let amount = application_fee(payment);
        let object = money(shop, "usd", amount)
            .set("account", shop.stripe.sellers.get(&payment.seller).cloned())
            .set("charge", sellers_charge.as_str())
            .set(
                "fee_source",
                json!({ "charge": sellers_charge, "type": "charge" }),
            )
            .set(
                "originating_transaction",
                transfer.as_ref().map(|_| &*charge.id),
            );
        let kind = ["platform_earning", "application_fee"];
        let mut fee = Entry::new(kind, "usd", amount, "Application fee");
        fee.is_pending = true;
        let fee_id = fee.book_with("application_fees", object, shop, sim)?;
        if let Some(transfer) = &transfer {
            let (roaster, link) = (Party::Roaster.account(shop, sim), now(shop));
            let link = link.set("application_fee", &*fee_id);
            roaster.update("charges", &transfer.payment_id, link)?;
        }
        Ok(Self {
            fee_id,
            fee,
            transfer,
        })
    }

    /// Adds to the change of a charge the ids of what came of it.
    pub(super) fn name_in(&self, charge: Change) -> Change {
        let transfer = self.transfer.as_ref().map(|transfer| &*transfer.id);
        charge
            .set("application_fee", &*self.fee_id)
            .set("transfer", transfer)
    }

    /// Undoes the split, since the charge has been refunded.
    pub(super) fn give_back(
        &self,
        refund: &str,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<(), Mistake> {
        let kind = ["platform_earning_refund", "application_fee_refund"];
        let fee = refunded(self.fee.amount, shop).items("refunds", 1);
        let list = ["application_fees", &self.fee_id, "refunds"];
        let back = self.fee.undone(kind, "Application fee refund");
        back.book_in_list(list, fee, shop, sim)?;
        match &self.transfer {
            Some(transfer) => transfer.reverse(refund, shop, sim),
            None => Ok(()),
        }
    }
}

impl Transfer {
    fn send(
        amount: i64,
        source: Option<&Charge>,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let fee = source.map(|charge| application_fee(&charge.intent.payment));
        let mut received = Entry {
            party: Party::Roaster,
            application_fee: fee.unwrap_or_default(),
            is_pending: source.is_some(),
            ..Entry::new(
                ["charge", "payment"],
                "usd",
                amount,
                "Payment from Example Shop",
            )
        };
        let mut sent = Entry::new(["transfer"; 2], "usd", -amount, "Roaster's share");
        sent.is_pending = source.is_some();
        let transfer = money(shop, "usd", amount)
            .set(
                "destination",
                shop.stripe.sellers.get(&Party::Roaster).cloned(),
            )
            .set("source_transaction", source.map(|charge| &*charge.id));
        let id = sent.book_with("transfers", transfer, shop, sim)?;
        let details = json!({ "stripe_account": {}, "type": "stripe_account" });
        let payment = money(shop, "usd", amount)
            .by(source.and_then(|charge| charge.intent.payment.person))
            .set("application", APPLICATION)
            .set("application_fee_amount", fee)
            .set("description", received.description)
            .set("payment_method_details", details)
            .set("source_transfer", &*id);
        let payment_id = received.book_with("charges", payment, shop, sim)?;
        let link = now(shop).set("destination_payment", &*payment_id);
        sim.stripe().update("transfers", &id, link)?;
        Ok(Self {
            id,
            sent,
            payment_id,
            received,
        })
    }

    fn reverse(
        &self,
        source_refund: &str,
        shop: &mut RunningShop,
        sim: &Simulator,
    ) -> Result<(), Mistake> {
        let (amount, roaster) = (self.received.amount, Party::Roaster.account(shop, sim));
        roaster.update("charges", &self.payment_id, refunded(amount, shop))?;
        let mut returned = self.received.undone(["refund", "payment_refund"], "Refund");
        returned.application_fee = -self.received.application_fee;
        let refund = money(shop, "usd", amount).set("charge", &*self.payment_id);
        let refund = returned.book_with("refunds", refund, shop, sim)?;

        let transfer = now(shop)
            .set("amount_reversed", amount)
            .set("reversed", true)
            .items("reversals", 1)
            .set_item("reversals", 0, "destination_payment_refund", &*refund)
            .set_item("reversals", 0, "source_refund", source_refund);
        let kind = ["transfer_reversal", "transfer_refund"];
        let back = self.sent.undone(kind, "Transfer reversed");
        let list = ["transfers", &self.id, "reversals"];
        let reversal = back.book_in_list(list, transfer, shop, sim)?;

        // Stripe makes all of these at once, so the refunds are not updated to name the reversal.
        let naming = |field| Change::new().set(field, &*reversal).silent();
        roaster.update("refunds", &refund, naming("source_transfer_reversal"))?;
        let stripe = sim.stripe();
        stripe.update("refunds", source_refund, naming("transfer_reversal"))?;
        Ok(())
    }
}
