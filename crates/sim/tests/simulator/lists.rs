//! The lists whose parameters differ from those of all others.

use paysluice_sim::{Change, Simulator};

use crate::{stripe_get, stripe_with, texts, walk};

async fn ids(sim: &Simulator, target: &str) -> Vec<String> {
    let objects = walk(sim, target, 2).await;
    texts(&objects, "id")
        .into_iter()
        .map(String::from)
        .collect()
}

#[tokio::test]
async fn payment_records_have_time_bounds_of_their_own_which_are_exclusive() {
    let sim = stripe_with(|_| {});
    let all = sim
        .stripe()
        .create_many("payment_records", 6, 10..16, Change::new());
    let all = all.unwrap();
    let within = ids(&sim, "payment_records?created_after=11&created_before=15").await;
    assert!(within.iter().eq(all[2..5].iter().rev()));
}

#[tokio::test]
async fn credit_balance_transactions_are_filtered_by_their_grant_or_its_customer() {
    let (sim, list) = (stripe_with(|_| {}), "billing/credit_balance_transactions");
    let stripe = sim.stripe();
    stripe.create(list, Change::new()).unwrap();
    for (field, value) in [("customer", "cus_1"), ("customer_account", "acct_1")] {
        let grant = Change::new().set(field, value);
        let grant = stripe.create("billing/credit_grants", grant).unwrap();
        let row = Change::new().set("credit_grant", &*grant);
        let row = stripe.create(list, row).unwrap();
        for filter in [format!("{field}={value}"), format!("credit_grant={grant}")] {
            assert_eq!(ids(&sim, &format!("{list}?{filter}")).await, [&*row]);
        }
    }
}

#[tokio::test]
async fn only_active_tax_registrations_are_listed_unless_a_status_is_given() {
    let sim = stripe_with(|_| {});
    for status in ["active", "expired", "scheduled"] {
        let change = Change::new().set("status", status);
        sim.stripe().create("tax/registrations", change).unwrap();
    }
    for (query, expected) in [
        ("", &["active"][..]),
        ("?status=expired", &["expired"]),
        ("?status=all", &["scheduled", "expired", "active"]),
    ] {
        let listed = walk(&sim, &format!("tax/registrations{query}"), 2).await;
        assert_eq!(texts(&listed, "status"), expected);
    }
}

#[tokio::test]
async fn any_other_parameter_is_refused() {
    let sim = stripe_with(|_| {});
    for target in [
        "payment_records?created[gte]=1",
        "payment_records?created_after=soon",
        "payment_records?customer=cus_1",
        "billing/credit_balance_transactions?created[gte]=1",
        "billing/credit_balance_transactions?created_after=1",
        "tax/registrations?created=1",
        "tax/registrations?status=open",
        "charges?created_before=1",
    ] {
        assert_eq!(stripe_get(&sim, target).await.status, 400, "{target}");
    }
}

#[tokio::test]
async fn of_their_writes_only_a_new_credit_balance_transaction_has_an_event() {
    let sim = stripe_with(|_| {});
    for list in [
        "payment_records",
        "billing/credit_balance_transactions",
        "tax/registrations",
    ] {
        let id = sim.stripe().create(list, Change::new()).unwrap();
        sim.stripe().update(list, &id, Change::new()).unwrap();
    }
    let events = walk(&sim, "events", 9).await;
    assert_eq!(
        texts(&events, "type"),
        ["billing.credit_balance_transaction.created"]
    );
}
