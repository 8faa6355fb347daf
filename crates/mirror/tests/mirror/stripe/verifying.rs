//! What counts as a difference.

use std::pin::pin;

use paysluice_mirror::{Differences, Findings, SyncOptions};
use paysluice_sim::{Change, Scenario, Simulator};
use paysluice_stripe::Resource;

use super::{
    HOUR, assert_equal, assert_equal_children, client, create, only, present, simulator, sync,
};
use crate::support::{DAY, Scratch, in_both_databases, pause_after_requests};

fn lines(findings: &Findings) -> Vec<String> {
    let line = |((table, day), counts): (&(String, _), &Differences)| {
        format!(
            "{table} {day} -{} +{} ~{}",
            counts.missing, counts.extra, counts.changed
        )
    };
    findings.differences.iter().map(line).collect()
}

in_both_databases! {
    async fn missing_extra_and_changed_rows_are_listed_by_day_and_mended(db) {
        let sim = simulator();
        let [lost, edited, recent] = [50, 40, 0].map(|days| create(&sim, "invoices", days));
        sync(&db, &sim, &only(&[Resource::INVOICE_LINES])).await;
        db.run(&format!("UPDATE stripe_invoices SET id = 'in_unknown' WHERE id = '{lost}'")).await;
        db.run(&format!("UPDATE stripe_invoices SET amount = '0.01' WHERE id = '{recent}'")).await;
        db.run(&format!("UPDATE stripe_invoice_lines SET content = '{{}}' WHERE parent_id = '{edited}'")).await;

        for repair in [false, true] {
            assert_eq!(lines(&db.verify(&client(&sim), repair).await), [
                "stripe_invoice_lines 2026-04-22 -0 +0 ~1",
                "stripe_invoices 2026-04-12 -1 +1 ~0",
                "stripe_invoices 2026-06-01 -0 +0 ~1",
            ]);
        }
        assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
        assert_equal(&db, &sim, "invoices").await;
        assert_equal_children(&db, &sim, "invoice_lines", ("invoices", "lines")).await;
    }

    async fn changing_links_null_characters_and_unlisted_objects_are_no_difference(db) {
        let mut scenario = Scenario::default();
        scenario.stripe.changing_links = true;
        let sim = Simulator::new(scenario);
        sim.stripe().create("invoices", Change::new().set("description", "a\0b")).unwrap();
        let review = create(&sim, "reviews", 3);
        let options = only(&[Resource::INVOICES, Resource::REVIEWS]);
        sync(&db, &sim, &options).await;
        sim.stripe().update("reviews", &review, Change::new().set("open", false).set("status", "closed")).unwrap();
        sync(&db, &sim, &options).await;

        let findings = db.verify(&client(&sim), false).await;
        assert_eq!(findings.differences, [].into());
        assert_eq!(findings.compared.into_values().collect::<Vec<_>>(), [1, 1]);
    }
}

#[tokio::test]
async fn a_change_since_the_last_sync_is_no_difference_but_one_with_no_event_is() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let ids = [50, 45, 40].map(|days| create(&sim, "customers", days));
    create(&sim, "balance_transactions", 0);
    sync(&db, &sim, &SyncOptions::default()).await;
    sim.stripe()
        .create("balance_transactions", Change::new())
        .unwrap();
    sim.advance(HOUR);
    sim.stripe()
        .update("customers", &ids[0], Change::new())
        .unwrap();
    sim.stripe()
        .delete("customers", &ids[1], Change::new())
        .unwrap();
    sim.stripe()
        .update("customers", &ids[2], Change::new().silent())
        .unwrap();
    sim.advance(3 * DAY);
    let findings = db.verify(&client(&sim), false).await;
    assert_eq!(lines(&findings), ["stripe_customers 2026-04-22 -0 +0 ~1"]);
}

#[tokio::test]
async fn a_repair_keeps_the_events_that_stripe_has_dropped() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    create(&sim, "customers", 20);
    sync(&db, &sim, &only(&[Resource::EVENTS])).await;
    sim.advance(15 * DAY);
    assert_eq!(db.verify(&client(&sim), true).await.differences, [].into());
    assert_eq!(present(&db, "events", "id").await.len(), 1);
}

#[tokio::test]
async fn a_change_that_waits_for_its_lists_next_sync_is_no_difference() {
    let (db, sim) = (Scratch::sqlite(), simulator());
    let id = create(&sim, "customers", 50);
    sync(&db, &sim, &only(&[Resource::CUSTOMERS])).await;
    sim.stripe()
        .update("customers", &id, Change::new())
        .unwrap();
    sim.advance(HOUR);
    sync(&db, &sim, &only(&[Resource::CHARGES])).await;
    assert_eq!(db.verify(&client(&sim), false).await.differences, [].into());
}

#[tokio::test]
async fn a_change_that_a_sync_stores_during_the_verification_is_no_difference() {
    // The account, the list and the events.
    for requests in 1..=3 {
        let (db, sim, options) = (Scratch::sqlite(), simulator(), only(&[Resource::CUSTOMERS]));
        let id = create(&sim, "customers", 50);
        sync(&db, &sim, &options).await;
        sim.stripe()
            .update("customers", &id, Change::new())
            .unwrap();

        let client = client(&sim);
        let mut verification = pin!(db.verify(&client, false));
        pause_after_requests(&sim, requests, verification.as_mut()).await;
        sync(&db, &sim, &options).await;
        assert_eq!(verification.await.differences, [].into(), "{requests}");
    }
}
