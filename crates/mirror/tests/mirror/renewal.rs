//! Credentials that are replaced between the rounds of one syncer.

use std::future::pending;

use paysluice_mirror::{Credentials, Progress, Provider, Selection, SyncOptions, Syncer};
use paysluice_sim::{History, Scenario, Simulator};
use paysluice_stripe::Resource;

use crate::{
    stripe,
    support::{Scratch, paypal_client},
};

/// 2026-05-30, shortly before the simulator's clock.
const SOLD: i64 = 1_780_099_200;

fn shop(name: &str, sales: usize) -> Simulator {
    let mut scenario = Scenario::default();
    scenario.stripe.account_id = Some(format!("acct_{name}"));
    scenario.paypal.account_number = name.into();
    scenario.stripe.history = History::at(vec![SOLD; sales]);
    scenario.paypal.history = History::at(vec![SOLD; sales]);
    Simulator::new(scenario)
}

#[tokio::test]
async fn renewed_credentials_of_another_account_are_refused_until_the_right_ones_are_back() {
    let (db, own, other) = (Scratch::sqlite(), shop("OWN", 1), shop("OTHER", 3));
    let client = |sim, provider| match provider {
        Provider::PayPal => paypal_client(sim),
        Provider::Stripe => stripe::client(sim),
    };
    let options = SyncOptions {
        since: jiff::Timestamp::from_second(SOLD - 86_400).ok(),
        resources: vec![Resource::PAYMENT_INTENTS],
        ..SyncOptions::default()
    };
    let selection = Selection::of(Provider::ALL.map(|provider| client(&own, provider)));
    let mut syncer = Syncer::new(db.address.clone(), selection, options);
    for (sim, refusals) in [(&own, 0), (&other, 2), (&own, 0)] {
        syncer.renew(|provider| Credentials::Ready(client(sim, provider)));
        let errors = syncer.round(&Progress::default(), pending()).await.errors();
        assert_eq!(errors.len(), refusals, "{errors:?}");
        for error in errors {
            assert!(error.to_string().contains("OTHER"), "{error}");
        }
        for table in ["paypal_transactions", "stripe_payment_intents"] {
            let count = format!("SELECT count(*) FROM {table}");
            assert_eq!(db.rows(&count).await, ["1"]);
        }
    }
}
