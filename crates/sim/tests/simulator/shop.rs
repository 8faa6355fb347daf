//! The shop's objects on Stripe agree with each other.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use paysluice_sim::{Scenario, Shop, Simulator, StripeAccount, USUAL_PRICE};
use serde_json::Value;

use crate::{DAY, texts, walk};

pub(crate) static YEAR: LazyLock<Simulator> = LazyLock::new(|| open(Shop::YEAR));

fn open(shop: Shop) -> Simulator {
    Simulator::new(Scenario {
        shop: Some(shop),
        ..Scenario::default()
    })
}

pub(crate) fn all(resource: &str) -> Vec<Value> {
    let objects = YEAR.stripe().objects(resource).unwrap();
    assert!(!objects.is_empty(), "{resource}");
    objects
}

fn named(account: &StripeAccount, resource: &str, id: &Value) -> Value {
    account.object(resource, id.as_str().unwrap()).unwrap()
}

pub(crate) fn get(resource: &str, id: &Value) -> Value {
    named(&YEAR.stripe(), resource, id)
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

fn sum(objects: &Value, field: &str) -> i64 {
    let objects = objects.as_array().unwrap().iter();
    objects.map(|object| number(&object[field])).sum()
}

#[test]
fn a_charge_agrees_with_its_intent_its_refunds_and_its_disputes() {
    let (mut refunded, mut disputed) = (HashMap::new(), Vec::new());
    for refund in all("refunds").iter().filter(|it| it["status"] != "failed") {
        refunded.insert(refund["charge"].clone(), number(&refund["amount"]));
    }
    for dispute in all("disputes") {
        let rows = dispute["balance_transactions"].as_array().unwrap();
        assert_eq!(rows.len(), 1 + usize::from(dispute["status"] == "won"));
        assert!(rows.iter().all(|row| row["source"] == dispute["id"]));
        disputed.push(dispute["charge"].clone());
    }
    let (mut outcomes, mut countries) = (BTreeSet::new(), BTreeSet::new());
    for charge in all("charges") {
        let amount = refunded.get(&charge["id"]).copied().unwrap_or_default();
        assert_eq!(charge["amount_refunded"], amount);
        assert_eq!(charge["disputed"], disputed.contains(&charge["id"]));
        let intent = get("payment_intents", &charge["payment_intent"]);
        for field in ["amount", "currency", "customer", "metadata"] {
            assert_eq!(charge[field], intent[field]);
        }
        let is_renewal = charge["payment_method"].is_string();
        assert_eq!(charge["metadata"]["order_id"].is_null(), is_renewal);
        if charge["status"] == "failed" {
            assert!(charge["balance_transaction"].is_null() && charge["paid"] == false);
        }
        outcomes.insert(charge["outcome"]["type"].as_str().unwrap().to_owned());
        countries.insert(charge["billing_details"]["address"]["country"].to_string());
    }
    assert!(
        outcomes
            .iter()
            .eq(["authorized", "blocked", "issuer_declined"])
    );
    assert_eq!(countries.len(), 8);
}

#[test]
fn an_invoice_adds_up_and_agrees_with_its_payment_its_customer_and_its_subscription() {
    let invoices = all("invoices");
    for invoice in &invoices {
        let subtotal = sum(&invoice["lines"]["data"], "amount");
        let discount = sum(&invoice["total_discount_amounts"], "amount");
        let tax = sum(&invoice["total_taxes"], "amount");
        assert_eq!(invoice["subtotal"], subtotal);
        assert_eq!(invoice["total"], subtotal - discount + tax);
        assert_eq!(invoice["amount_due"], invoice["total"]);
        assert_eq!(
            invoice["invoice_pdf"].is_null(),
            invoice["status"] == "draft"
        );
    }
    for payment in all("invoice_payments") {
        let invoice = get("invoices", &payment["invoice"]);
        let intent = get("payment_intents", &payment["payment"]["payment_intent"]);
        assert_eq!(payment["status"], invoice["status"]);
        assert_eq!(intent["amount_received"], invoice["amount_paid"]);
    }
    for subscription in all("subscriptions") {
        let parent = |it: &Value| it["parent"]["subscription_details"]["subscription"].clone();
        let own = invoices
            .iter()
            .filter(|it| parent(it) == subscription["id"]);
        let own: Vec<_> = own.collect();
        assert_eq!(subscription["latest_invoice"], own[0]["id"]);
        let item = &subscription["items"]["data"][0];
        let line = &own[0]["lines"]["data"][0];
        assert_eq!(item["current_period_end"], line["period"]["end"]);
        assert_eq!(
            item["price"],
            get("prices", &line["pricing"]["price_details"]["price"])
        );
        let customer = get("customers", &subscription["customer"]);
        let numbered = own.iter().filter(|it| it["number"].is_string()).count();
        assert_eq!(customer["next_invoice_sequence"], numbered + 1);
        assert_eq!(customer["delinquent"], subscription["status"] == "past_due");
    }
    assert!(invoices.iter().any(|it| it["attempt_count"] == 2));
    assert!(texts(&all("subscriptions"), "status").contains(&"canceled"));
}

#[tokio::test]
async fn a_line_costs_what_its_tiers_or_its_fraction_of_a_cent_say() {
    let prices = walk(&YEAR, "prices?expand[]=data.tiers", 9).await;
    let mut kinds = BTreeSet::new();
    for (_, line) in YEAR.stripe().items("invoices", "lines").unwrap() {
        let id = &line["pricing"]["price_details"]["price"];
        let price = prices.iter().find(|price| price["id"] == *id).unwrap();
        let (quantity, tiers) = (number(&line["quantity"]), &price["tiers"]);
        let decimal = price["unit_amount_decimal"].as_str();
        let expected = match decimal {
            Some("0.25") => quantity / 4,
            Some(_) => quantity * number(&price["unit_amount"]),
            None => {
                let first = quantity.min(number(&tiers[0]["up_to"]));
                let each = |tier: usize| number(&tiers[tier]["unit_amount"]);
                match price["tiers_mode"] == "volume" {
                    true => quantity * each(usize::from(quantity > first)),
                    false => first * each(0) + (quantity - first) * each(1),
                }
            }
        };
        assert_eq!(line["amount"], expected);
        assert_eq!(
            line["pricing"]["price_details"]["product"],
            price["product"]
        );
        let days = (number(&line["period"]["end"]) - number(&line["period"]["start"])) / DAY;
        assert_eq!(days > 31, price["recurring"]["interval"] == "year");
        kinds.insert((decimal, price["tiers_mode"].as_str()));
    }
    assert_eq!(kinds.len(), 5);
}

#[test]
fn a_session_adds_up_and_a_coupon_counts_its_discounts() {
    let sessions = all("checkout_sessions");
    for session in &sessions {
        let part = |name| number(&session["total_details"][name]);
        let subtotal = number(&session["amount_subtotal"]);
        let total = subtotal - part("amount_discount") + part("amount_tax");
        assert_eq!(session["amount_total"], total);
        if session["status"] == "complete" {
            let intent = get("payment_intents", &session["payment_intent"]);
            assert_eq!(intent["amount_received"], total);
        }
    }
    assert!(texts(&sessions, "status").contains(&"expired"));
    assert!(
        sessions
            .iter()
            .any(|it| it["total_details"]["amount_tax"] != 0)
    );

    let with_code = sessions.iter().filter(|it| it["discounts"][0].is_object());
    let (with_code, invoices) = (with_code.count(), all("invoices"));
    let granted = invoices.iter().map(|it| &it["total_discount_amounts"][0]);
    let granted: BTreeSet<_> = granted.filter_map(|it| it["discount"].as_str()).collect();
    let coupons = all("coupons");
    assert!(coupons.iter().all(|it| it["times_redeemed"] != 0));
    let redeemed = sum(&coupons.into(), "times_redeemed") as usize;
    assert_eq!(redeemed, granted.len() + with_code);
    assert_eq!(all("promotion_codes")[0]["times_redeemed"], with_code);
}

#[tokio::test]
async fn an_invoice_names_its_discounts_and_each_takes_off_what_its_coupon_says() {
    let list = "invoices?expand[]=data.total_discount_amounts.discount";
    let mut kinds = BTreeSet::new();
    for invoice in walk(&YEAR, list, 100).await {
        let line = &invoice["lines"]["data"][0];
        let Some(taken) = invoice["total_discount_amounts"].get(0) else {
            assert!(invoice["discounts"][0].is_null() && line["discounts"][0].is_null());
            continue;
        };
        let discount = &taken["discount"];
        let is_for_item = discount["subscription_item"].is_string();
        let holder = if is_for_item { line } else { &invoice };
        assert_eq!(holder["discounts"][0], discount["id"]);
        if is_for_item {
            let subscription = get("subscriptions", &discount["subscription"]);
            let item = &subscription["items"]["data"][0];
            assert_eq!(item["discounts"][0], discount["id"]);
        }
        let coupon = get("coupons", &discount["source"]["coupon"]);
        let percent = coupon["percent_off"].as_f64();
        let expected = match percent {
            Some(percent) => number(&invoice["subtotal"]) * percent as i64 / 100,
            None => number(&coupon["amount_off"]),
        };
        assert_eq!(taken["amount"], expected);
        kinds.insert((percent.is_some(), is_for_item));
    }
    assert_eq!(kinds.len(), 3);
}

#[tokio::test]
async fn a_session_has_the_price_of_its_goods_which_for_some_is_inline() {
    let listed = walk(&YEAR, "prices", 100).await;
    let mut inline = 0;
    for (_, item) in YEAR
        .stripe()
        .items("checkout_sessions", "line_items")
        .unwrap()
    {
        let price = &item["price"];
        if price["id"] == USUAL_PRICE {
            continue;
        }
        let subtotal = number(&price["unit_amount"]) * number(&item["quantity"]);
        assert_eq!(item["amount_subtotal"], subtotal);
        assert_eq!(item["currency"], price["currency"]);
        let product = get("products", &price["product"]);
        assert_eq!(product["name"], item["description"]);
        assert_eq!(product["active"], listed.contains(price));
        inline += usize::from(product["active"] == false);
    }
    assert!((10..50).contains(&inline), "{inline}");
}

#[test]
fn it_has_tax_registrations_reported_payments_and_credit_that_lapses() {
    let registrations = all("tax_registrations");
    let statuses = BTreeSet::from_iter(texts(&registrations, "status"));
    assert!(statuses.into_iter().eq(["active", "expired", "scheduled"]));
    for record in all("payment_records") {
        let details = &record["customer_details"];
        assert_eq!(
            get("customers", &details["customer"])["email"],
            details["email"]
        );
    }
    let rows = all("billing_credit_balance_transactions");
    for row in &rows {
        let grant = get("billing_credit_grants", &row["credit_grant"]);
        assert_eq!(
            row[row["type"].as_str().unwrap()]["amount"],
            grant["amount"]
        );
    }
    assert!(texts(&rows, "type").contains(&"debit"));
}

#[tokio::test(start_paused = true)]
async fn a_charge_is_captured_within_an_hour_and_its_row_is_dated_as_it_is() {
    let sim = open(Shop {
        sales: 200,
        days: 1,
    });
    let stripe = sim.stripe();
    let mut waiting = stripe.objects("charges").unwrap();
    waiting.retain(|it| it["paid"] == true && it["balance_transaction"].is_null());
    assert!(!waiting.is_empty());
    sim.advance(Duration::from_hours(1));
    let updates = walk(&sim, "events?type=charge.updated", 100).await;
    for charge in waiting {
        let mut updates = updates.iter().map(|event| &event["data"]["object"]);
        let captured = updates.find(|it| it["id"] == charge["id"]).unwrap();
        let row = named(
            &stripe,
            "balance_transactions",
            &captured["balance_transaction"],
        );
        assert_eq!(
            (&row["created"], &row["source"]),
            (&charge["created"], &charge["id"])
        );
    }
}

#[test]
fn the_dollars_are_paid_out_in_one_month_and_arrive_in_the_next() {
    let month = |second: &Value| {
        let time = Timestamp::from_second(number(second)).unwrap();
        time.strftime("%m").to_string()
    };
    let mut payouts = all("payouts");
    payouts.retain(|payout| payout["currency"] == "usd");
    assert_eq!(payouts.len(), 12);
    for payout in &payouts {
        assert_ne!(month(&payout["created"]), month(&payout["arrival_date"]));
        assert!(number(&payout["arrival_date"]) - number(&payout["created"]) < 2 * DAY);
    }
    assert_eq!(payouts[0]["status"], "in_transit");
}

#[test]
fn the_sellers_have_books_of_their_own_that_mirror_the_platforms() {
    let accounts = all("accounts");
    let controlled = accounts
        .iter()
        .map(|it| it.get("external_accounts").is_some());
    assert!(controlled.eq([false, true]));
    let seller = |id: &Value| YEAR.stripe_connected(id.as_str().unwrap()).unwrap();
    let mut paid = 0;
    for account in &accounts {
        let seller = seller(&account["id"]);
        let rows = Value::from(seller.objects("balance_transactions").unwrap());
        let balance = seller.balances()["usd"];
        assert_eq!(sum(&rows, "net"), balance.available + balance.pending);
        assert!(seller.ids("payouts").unwrap().len() > 3);
        for row in rows.as_array().unwrap() {
            assert_eq!(row["fee"], sum(&row["fee_details"], "amount"));
            let fees = row["fee_details"].as_array().unwrap().iter();
            let ours = fees.filter(|fee| fee["type"] == "application_fee");
            paid += ours.map(|fee| number(&fee["amount"])).sum::<i64>();
        }
    }
    let fees = all("application_fees");
    for fee in &fees {
        let charge = named(&seller(&fee["account"]), "charges", &fee["charge"]);
        assert_eq!(charge["application_fee"], fee["id"]);
        assert_eq!(
            fee["amount_refunded"],
            sum(&fee["refunds"]["data"], "amount")
        );
    }
    let fees = Value::from(fees);
    assert_eq!(paid, sum(&fees, "amount") - sum(&fees, "amount_refunded"));
    let transfers = all("transfers");
    for transfer in &transfers {
        let roaster = seller(&transfer["destination"]);
        let payment = named(&roaster, "charges", &transfer["destination_payment"]);
        assert_eq!(payment["amount"], transfer["amount"]);
        assert_eq!(
            payment["amount_refunded"],
            sum(&transfer["reversals"]["data"], "amount")
        );
    }
    assert!(
        transfers
            .iter()
            .any(|transfer| transfer["reversed"] == true)
    );
}
