//! Which providers a sync takes, and how their results make one.

use std::{
    fs,
    future::{pending, ready},
    path::Path,
};

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_mirror::{
    Address, Client, Credentials, Database, Ending, Error, Progress, Provider, Round, Selection,
    Status, SyncOptions, Syncer, Verification, VerifyOptions,
};
use paysluice_sim::{Fault, History, STRIPE_SECRET_KEY, Scenario, Simulator};
use paysluice_stripe::Resource;

use crate::{
    stripe,
    support::{Scratch, paypal_client},
};

/// 2026-05-30, shortly before the simulator's clock.
const SOLD: i64 = 1_780_099_200;

/// Three PaymentIntents and two PayPal rows.
fn scenario() -> Scenario {
    let mut scenario = Scenario::default();
    scenario.stripe.history = History::at([SOLD; 3]);
    scenario.paypal.history = History::at([SOLD; 2]);
    scenario
}

fn options() -> SyncOptions {
    SyncOptions {
        since: Timestamp::from_second(SOLD - 86_400).ok(),
        resources: vec![Resource::PAYMENT_INTENTS],
        ..SyncOptions::default()
    }
}

fn client(sim: &Simulator, provider: Provider) -> Client {
    match provider {
        Provider::PayPal => paypal_client(sim),
        Provider::Stripe => stripe::client(sim),
    }
}

fn both(sim: &Simulator) -> Selection {
    Selection::of(Provider::ALL.map(|provider| client(sim, provider)))
}

/// Credentials for these providers only.
fn having(sim: &Simulator, set: &[Provider]) -> impl Fn(Provider) -> Credentials {
    move |provider| {
        if set.contains(&provider) {
            Credentials::Ready(client(sim, provider))
        } else {
            Credentials::Absent("set them".into())
        }
    }
}

async fn sync(db: &Scratch, selection: Selection) -> Round {
    let mut syncer = Syncer::new(db.address.clone(), selection, options());
    syncer.round(&Progress::default(), pending()).await
}

#[track_caller]
fn assert_told(errors: &[Error], kind: ErrorKind, starts: &[&str]) {
    assert_eq!(errors.len(), starts.len(), "{errors:?}");
    for (error, start) in errors.iter().zip(starts) {
        assert!(error.to_string().starts_with(start), "{error}");
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[tokio::test]
async fn a_sync_takes_the_named_providers_or_else_those_with_credentials() {
    use Provider::{PayPal, Stripe};
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    let taken = async |named: &[Provider], options: &SyncOptions, set: &[Provider]| {
        let selection = Selection::for_sync(&db.address, named, options, having(&sim, set)).await;
        let providers = |it: Selection| Vec::from_iter(it.clients().iter().map(Client::provider));
        selection.map(providers).map_err(|error| error.kind())
    };
    let plain = SyncOptions::default();
    let lists = options();
    let wrong = Err(ErrorKind::InvalidJob);
    assert_eq!(
        taken(&[], &plain, &[PayPal, Stripe]).await,
        Ok(vec![PayPal, Stripe])
    );
    assert_eq!(taken(&[], &plain, &[PayPal]).await, Ok(vec![PayPal]));
    assert_eq!(
        taken(&[Stripe, Stripe], &plain, &[PayPal, Stripe]).await,
        Ok(vec![Stripe])
    );
    assert_eq!(taken(&[], &plain, &[]).await, wrong);
    assert_eq!(taken(&[Stripe], &plain, &[PayPal]).await, wrong);
    assert_eq!(taken(&[], &lists, &[PayPal]).await, wrong);
    assert_eq!(taken(&[PayPal], &lists, &[PayPal, Stripe]).await, wrong);
}

#[tokio::test]
async fn a_held_provider_without_credentials_fails_a_sync_and_a_verification_after_the_rest() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    assert_eq!(sync(&db, both(&sim)).await.errors(), []);
    let lost = ["PayPal: the database holds its tables, but set them"];
    let (only_stripe, plain) = (having(&sim, &[Provider::Stripe]), SyncOptions::default());

    let selection = Selection::for_sync(&db.address, &[], &plain, &only_stripe).await;
    let round = sync(&db, selection.unwrap()).await;
    assert_told(&round.errors(), ErrorKind::Failed, &lost);
    assert_eq!(round.complete_tables(Provider::Stripe), 1);
    assert!(!round.is_hopeless());

    let selection = Selection::for_verify(&db.address, &only_stripe)
        .await
        .unwrap();
    let verified = Verification::run(&db.address, &selection, &Default::default(), pending()).await;
    assert_told(&verified.round.errors(), ErrorKind::Failed, &lost);
    assert_eq!(verified.findings.compared["stripe_payment_intents"], 3);

    let none = Selection::for_sync(&db.address, &[], &plain, having(&sim, &[])).await;
    let all_lost = ["PayPal, Stripe: the database holds"];
    assert_told(&[none.unwrap_err()], ErrorKind::Failed, &all_lost);
}

#[tokio::test]
async fn an_outage_is_worth_waiting_for_and_a_refused_key_is_hopeless() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    sim.fail_from(1, Fault::status(503));
    let round = sync(&db, both(&sim)).await;
    assert_told(
        &round.errors(),
        ErrorKind::TryLater,
        &["PayPal: ", "Stripe: "],
    );
    assert!(!round.is_hopeless());

    sim.recover();
    sim.revoke_stripe_key(STRIPE_SECRET_KEY);
    assert!(
        sync(&db, Selection::of([stripe::client(&sim)]))
            .await
            .is_hopeless()
    );
}

#[tokio::test]
async fn credentials_that_may_read_nothing_fail_only_if_named_or_alone() {
    let mut scenario = scenario();
    scenario.paypal.scope_missing = true;
    let (sim, db) = (Simulator::new(scenario), Scratch::sqlite());
    let unnamed = async |set: &[Provider]| {
        let plain = SyncOptions::default();
        Selection::for_sync(&db.address, &[], &plain, having(&sim, set))
            .await
            .unwrap()
    };
    let useless = ["PayPal: these credentials may read nothing"];
    for selection in [unnamed(&[Provider::PayPal]).await, both(&sim)] {
        let errors = sync(&db, selection).await.errors();
        assert_told(&errors, ErrorKind::Failed, &useless);
        assert!(errors[0].to_string().contains("Transaction search"));
        assert_eq!(
            errors[0].reason(),
            Some(paysluice_mirror::Reason::MissingPermission)
        );
    }
    assert_eq!(sync(&db, unnamed(&Provider::ALL).await).await.errors(), []);
}

#[tokio::test]
async fn each_round_counts_its_own_requests_and_rows_and_those_of_the_ledger() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    let mut syncer = Syncer::new(db.address.clone(), both(&sim), options());
    let first = syncer.round(&Progress::default(), pending()).await;
    assert!(matches!(first.endings["ledger"], Ending::Complete));
    let booked = db.rows("SELECT count(*) FROM ledger").await;
    assert_eq!(booked, [first.written["ledger"].to_string()]);

    let before = sim.stats().requests();
    let second = syncer.round(&Progress::default(), pending()).await;
    let sent = second.traffic.iter().map(|(_, sent)| sent.requests);
    assert_eq!(sent.sum::<u64>(), sim.stats().requests() - before);
    assert!(!second.written.contains_key("ledger"));
}

#[tokio::test]
async fn each_round_fills_the_file_that_is_at_the_path_and_the_lock_outlasts_it() {
    let (sim, folder) = (Simulator::new(scenario()), tempfile::tempdir().unwrap());
    let [path, moved] = ["shop.db", "moved.db"].map(|name| folder.path().join(name));
    let address = |path: &Path| Address::new(Database::file(path), None, String::new()).unwrap();
    let payments = async |path: &Path| {
        let tables = Status::read(&address(path)).await.unwrap().tables;
        let mut tables = tables.into_iter();
        tables
            .find(|it| it.name == "stripe_payment_intents")
            .unwrap()
            .rows
    };
    let mut syncer = Syncer::new(address(&path), both(&sim), options());
    let mut sync_one_more = async || {
        sim.create_payment_intent(sim.now().as_second());
        let round = syncer.round(&Progress::default(), pending()).await;
        assert_eq!(round.errors(), []);
        payments(&path).await
    };

    assert_eq!(sync_one_more().await, 4);
    fs::remove_file(&path).unwrap();
    assert_eq!(sync_one_more().await, 5);
    fs::rename(&path, &moved).unwrap();
    assert_eq!(payments(&moved).await, 5);
    assert_eq!(sync_one_more().await, 6);
    // A copy keeps the file and changes its bytes; a rename brings another file.
    fs::copy(&moved, &path).unwrap();
    assert_eq!(sync_one_more().await, 7);
    fs::rename(&moved, &path).unwrap();
    assert_eq!(sync_one_more().await, 8);

    let second = paysluice_mirror::Mirror::open(&address(&path), stripe::client(&sim)).await;
    assert_eq!(second.unwrap_err().kind(), ErrorKind::TryLater);
}

#[tokio::test]
async fn a_stopped_round_tells_the_rows_that_it_committed() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    let paypal = Selection::of([paypal_client(&sim)]);
    let mut syncer = Syncer::new(db.address.clone(), paypal, options());
    let progress = Progress::default();
    let first_rows = async {
        while !progress.rows().values().any(|&rows| rows > 0) {
            tokio::task::yield_now().await;
        }
    };
    let round = syncer.round(&progress, first_rows).await;
    assert_told(&round.errors(), ErrorKind::Cancelled, &["stopped"]);
    assert_eq!(round.written["paypal_transactions"], 2);
    for table in ["paypal_transactions", "ledger"] {
        assert!(matches!(round.endings[table], Ending::Stopped));
    }

    let verified =
        Verification::run(&db.address, &both(&sim), &Default::default(), ready(())).await;
    assert_told(&verified.round.errors(), ErrorKind::Cancelled, &["stopped"]);
}

#[tokio::test]
async fn a_difference_is_listed_and_is_an_error_unless_it_is_repaired() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    sync(&db, both(&sim)).await;
    db.run("DELETE FROM stripe_payment_intents WHERE rowid = 1")
        .await;
    let verify = async |repair| {
        let options = VerifyOptions {
            repair,
            ..Default::default()
        };
        Verification::run(&db.address, &both(&sim), &options, pending()).await
    };

    let found = verify(false).await;
    let differs = ["the database: it differs from the providers in 1 row"];
    assert_told(&found.round.errors(), ErrorKind::Failed, &differs);
    assert_eq!(
        found.findings.to_table(),
        "TABLE                   DAY         MISSING  EXTRA  CHANGED\n\
         stripe_payment_intents  2026-05-30        1      0        0\n"
    );
    let repaired = verify(true).await.round;
    assert_eq!(repaired.errors(), []);
    assert_eq!(repaired.written["stripe_payment_intents"], 1);
    assert_eq!(verify(false).await.findings.to_table(), "");
}

#[tokio::test]
async fn a_status_shows_as_a_table_and_as_json() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    sync(&db, Selection::of([paypal_client(&sim)])).await;
    let status = Status::read(&db.address).await.unwrap();

    let text = status.to_table();
    assert!(
        text.starts_with("PayPal: account W8HD3NQZ5LX2C, mode test\n\nTABLE  "),
        "{text}"
    );
    assert!(
        text.contains("\npaypal_transactions     2  2026-06-01T12:"),
        "{text}"
    );
    let json = serde_json::to_value(&status).unwrap();
    let account = serde_json::json!({
        "provider": "paypal", "account": "W8HD3NQZ5LX2C", "mode": "test", "api_version": null
    });
    assert_eq!(json["providers"][0], account);
    assert_eq!(json["tables"][1]["table"], "paypal_transactions");
    assert_eq!(
        json["tables"][1]["covered"][0]["since"],
        "2026-05-29T00:00:00Z"
    );
}

#[tokio::test]
async fn a_sync_and_a_verification_can_run_as_a_task_of_their_own() {
    let (sim, db) = (Simulator::new(scenario()), Scratch::sqlite());
    let (address, selection) = (db.address.clone(), both(&sim));
    let task = tokio::spawn(async move {
        let mut syncer = Syncer::new(address.clone(), selection.clone(), options());
        syncer.round(&Progress::default(), pending()).await;
        Verification::run(&address, &selection, &Default::default(), pending()).await
    });
    let compared = task.await.unwrap().findings.compared;
    assert_eq!(compared["paypal_transactions"], 2);
}
