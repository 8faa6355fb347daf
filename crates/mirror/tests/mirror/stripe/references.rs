//! The objects that stored rows name: customers, the catalogue and discounts.

use paysluice_mirror::SyncOptions;
use paysluice_sim::{Change, ExpansionRefusal, Simulator};
use paysluice_stripe::Resource;
use serde_json::json;

use super::{
    HOUR, assert_equal, client, create, days_ago, failed, history, only, simulator, sync, time,
};
use crate::support::{DAY, Scratch, in_both_databases};

const DANGLING: &str = "SELECT customer FROM stripe_charges
    WHERE customer NOT IN (SELECT id FROM stripe_customers)";

fn last_month(sim: &Simulator) -> SyncOptions {
    SyncOptions {
        since: time(days_ago(sim, 30)),
        ..SyncOptions::default()
    }
}

fn charge(sim: &Simulator, customer: &str) {
    let change = Change::new()
        .at(days_ago(sim, 10))
        .set("customer", customer);
    sim.stripe().create("charges", change).unwrap();
}

fn fetches(sim: &Simulator, list: &str) -> u64 {
    sim.stripe_reads()
        .get(&format!("{list}/{{}}"))
        .copied()
        .unwrap_or(0)
}

async fn assert_clean(db: &Scratch, sim: &Simulator) {
    assert_eq!(db.verify(&client(sim), false).await.differences, [].into());
}

/// A subscription with a discount of its own and one on its item, and an invoice that names both.
fn discounted_subscription(sim: &Simulator) -> [String; 3] {
    let stripe = sim.stripe();
    let coupon = create(sim, "coupons", 400);
    let discount = || {
        let source = json!({"type": "coupon", "coupon": coupon});
        stripe
            .create("discounts", Change::new().set("source", source))
            .unwrap()
    };
    let (own, on_item) = (discount(), discount());
    let subscription = Change::new().set("discounts", [&*own]);
    let subscription = subscription.set_item("items", 0, "discounts", [&*on_item]);
    stripe.create("subscriptions", subscription).unwrap();
    let amounts = json!([{"amount": 1, "discount": on_item}, {"amount": 2, "discount": own}]);
    let invoice = Change::new()
        .set("discounts", [&*own])
        .set("total_discount_amounts", amounts);
    stripe.create("invoices", invoice).unwrap();
    [coupon, own, on_item]
}

in_both_databases! {
    async fn an_old_customer_that_a_charge_names_is_fetched_and_followed(db) {
        let sim = simulator();
        let [named, deleted, unnamed] = [(); 3].map(|()| create(&sim, "customers", 400));
        charge(&sim, &named);
        charge(&sim, &deleted);
        sim.stripe().delete("customers", &deleted, Change::new()).unwrap();
        sync(&db, &sim, &last_month(&sim)).await;
        assert_eq!(db.rows("SELECT id FROM stripe_customers WHERE NOT deleted").await, [&*named]);
        assert_eq!(db.rows("SELECT id FROM stripe_customers WHERE deleted").await, [deleted]);

        let rename = |id, name: &str, change: Change| {
            sim.advance(HOUR);
            sim.stripe().update("customers", id, change.set("name", name)).unwrap();
        };
        let names = async || db.rows("SELECT name FROM stripe_customers WHERE NOT deleted").await;
        rename(&named, "Announced", Change::new());
        rename(&unnamed, "Unnamed", Change::new());
        assert_clean(&db, &sim).await;
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_eq!(names().await, ["Announced"]);

        sim.advance(HOUR);
        sync(&db, &sim, &SyncOptions::default()).await;
        rename(&named, "Silent", Change::new().silent());
        assert_eq!(db.verify(&client(&sim), false).await.differing_rows(), 1);
        for _ in 0..2 {
            sim.advance(14 * DAY);
            sync(&db, &sim, &SyncOptions::default()).await;
        }
        assert_eq!(names().await, ["Silent"]);
    }

    async fn discounts_are_stored_once_and_their_parents_keep_the_bare_ids(db) {
        let sim = simulator();
        let [coupon, own, on_item] = discounted_subscription(&sim);
        sync(&db, &sim, &last_month(&sim)).await;
        let mut ids = [own.clone(), on_item.clone()];
        ids.sort();
        let mut stored = db.rows("SELECT d.id FROM stripe_discounts d JOIN stripe_coupons c ON c.id = d.coupon").await;
        stored.sort();
        assert_eq!(stored, ids);
        assert_eq!(db.rows("SELECT id FROM stripe_coupons").await, [coupon]);
        for list in ["subscriptions", "invoices"] {
            assert_equal(&db, &sim, list).await;
            assert_eq!(fetches(&sim, list), 0);
        }

        db.run(&format!("DELETE FROM stripe_discounts WHERE id = '{on_item}'")).await;
        assert!(db.verify(&client(&sim), true).await.differing_rows() > 0);
        sim.advance(HOUR);
        sim.stripe().delete("discounts", &own, Change::new()).unwrap();
        assert_clean(&db, &sim).await;
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_eq!(db.rows("SELECT id FROM stripe_discounts WHERE NOT deleted").await, [on_item]);
        assert_clean(&db, &sim).await;

        let subscription = sim.stripe().ids("subscriptions").unwrap().remove(0);
        let without = Change::new().set_item("items", 0, "discounts", json!([]));
        sim.stripe().update("subscriptions", &subscription, without).unwrap();
        sim.advance(HOUR);
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_eq!(db.rows("SELECT id FROM stripe_discounts WHERE NOT deleted").await, [""; 0]);
    }
}

#[tokio::test]
async fn an_inline_price_brings_its_product_and_its_tiers_and_an_unknown_id_is_asked_for_once() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let tiers = json!([{"up_to": null, "unit_amount": 7}]);
    let tiered = Change::new()
        .set("billing_scheme", "tiered")
        .set("tiers_mode", "volume");
    let price = sim
        .stripe()
        .create_inline_price(Change::new(), tiered.set("tiers", tiers))
        .unwrap();
    let rate = create(&sim, "tax_rates", 400);
    let subscription = Change::new().set_item("items", 0, "price", &*price);
    sim.stripe()
        .create(
            "subscriptions",
            subscription.set("default_tax_rates", [&*rate]),
        )
        .unwrap();
    charge(&sim, "cus_unknown");
    sync(&db, &sim, &last_month(&sim)).await;

    let joined =
        "SELECT p.id, p.content ->> '$.tiers[0].unit_amount' FROM stripe_subscription_items i
        JOIN stripe_prices p ON p.id = i.price JOIN stripe_products o ON o.id = p.product";
    assert_eq!(db.rows(joined).await, [format!("{price}|7")]);
    assert_eq!(db.rows("SELECT id FROM stripe_tax_rates").await, [rate]);
    charge(&sim, "cus_unknown");
    sim.advance(HOUR);
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_eq!(fetches(&sim, "customers"), 1);
}

#[tokio::test]
async fn many_missing_customers_are_listed_and_none_is_fetched_that_a_listing_brings() {
    for (is_whole, stored) in [(true, 600), (false, 200)] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        for customer in history(&sim, "customers", 600, (400, 100))
            .iter()
            .step_by(3)
        {
            charge(&sim, customer);
        }
        let options = if is_whole {
            SyncOptions::default()
        } else {
            last_month(&sim)
        };
        sync(&db, &sim, &options).await;
        assert_eq!(db.rows(DANGLING).await, [""; 0]);
        assert_eq!(
            db.rows("SELECT count(*) FROM stripe_customers").await,
            [stored.to_string()]
        );
        assert_eq!(fetches(&sim, "customers"), 0);
        assert!(sim.stripe_reads()["customers"] < 15);
    }
}

#[tokio::test]
async fn rows_that_were_stored_before_a_table_was_are_searched_for_it() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    charge(&sim, &create(&sim, "customers", 400));
    discounted_subscription(&sim);
    let resources = vec![Resource::CHARGES, Resource::SUBSCRIPTIONS];
    sim.advance(HOUR);
    sync(
        &db,
        &sim,
        &SyncOptions {
            resources,
            ..last_month(&sim)
        },
    )
    .await;
    assert_eq!(fetches(&sim, "customers"), 0);
    for dropped in [
        "",
        "DROP TABLE stripe_customers; DROP TABLE stripe_discounts",
    ] {
        db.run(dropped).await;
        sim.advance(HOUR);
        sync(&db, &sim, &SyncOptions::default()).await;
        assert_eq!(db.rows(DANGLING).await, [""; 0]);
        assert_eq!(
            db.rows("SELECT count(*) FROM stripe_discounts").await,
            ["2"]
        );
    }
}

#[tokio::test]
async fn a_named_customer_that_cannot_be_read_fails_its_table_and_is_tried_again() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let [refused, served] = [(); 2].map(|()| create(&sim, "customers", 400));
    charge(&sim, &refused);
    charge(&sim, &served);
    sim.refuse_stripe_path(&format!("customers/{refused}"), 500, None);
    let endings = db.try_sync(&client(&sim), &last_month(&sim)).await.unwrap();
    assert_eq!(failed(&endings), ["stripe_customers"]);
    assert_eq!(db.rows(DANGLING).await, [&*refused]);
    sim.allow_stripe_path(&format!("customers/{refused}"));
    sync(&db, &sim, &SyncOptions::default()).await;
    assert_eq!(db.rows(DANGLING).await, [""; 0]);
}

#[tokio::test]
async fn a_list_is_stored_even_if_stripe_refuses_to_expand_its_discounts() {
    for refusal in [ExpansionRefusal::Invalid, ExpansionRefusal::Forbidden] {
        let (db, sim) = (Scratch::sqlite(), simulator());
        discounted_subscription(&sim);
        sim.refuse_stripe_expansion("discounts", refusal);
        sync(&db, &sim, &only(&[Resource::DISCOUNTS])).await;
        for list in ["subscriptions", "invoices"] {
            assert_equal(&db, &sim, list).await;
        }
    }
}
