//! The ledger against the simulator's shop, whose balances come from books of its own.

mod balances;
mod booking;

use std::{collections::BTreeMap, future::poll_fn, pin::pin, time::Duration};

use paysluice_ledger::{Check, Obstacle, Outcome, Periods, Provider, Statement};
use paysluice_mirror::{Client, Ending, SyncOptions};
use paysluice_schema::Decimal;
use paysluice_sim::{Change, Movement, Reading, Scenario, Settlement, Shop, Simulator};
use paysluice_stripe::Resource;
use proptest::prelude::*;

use crate::{
    stripe::client as stripe_client,
    support::{DAY, Scratch, for_any, in_both_databases, paypal_client},
};

const MINUTE: Duration = Duration::from_mins(1);

struct Merchant {
    sim: Simulator,
    clients: [Client; 2],
    options: SyncOptions,
}

impl Merchant {
    fn new(scenario: Scenario) -> Self {
        let days = scenario.shop.map_or(40, |shop| u32::from(shop.days) + 1);
        let options = SyncOptions {
            since: Some(scenario.now - DAY * days),
            resources: vec![Resource::BALANCE_TRANSACTIONS],
            ..Default::default()
        };
        let sim = Simulator::new(scenario);
        Self {
            clients: [paypal_client(&sim), stripe_client(&sim)],
            sim,
            options,
        }
    }

    fn with_shop(sales: u32, days: u16) -> Self {
        Self::new(Scenario {
            shop: Some(Shop { sales, days }),
            ..Default::default()
        })
    }

    /// PayPal since the shop opened, and all of Stripe.
    async fn sync(&self, db: &Scratch) {
        db.sync(&self.clients[0], &self.options).await;
        db.sync(
            &self.clients[1],
            &SyncOptions {
                since: None,
                ..self.options.clone()
            },
        )
        .await;
    }

    /// Each balance that is not zero, by the providers' own books, where the statement ends.
    fn balances(&self, statement: &Statement) -> BTreeMap<String, Decimal> {
        let paypal_end = statement.coverage[0].covered[0].end.as_second() - 1;
        let paypal = self.sim.paypal().balances(paypal_end).into_iter();
        let stripe = self.sim.stripe().balances().into_iter();
        let all = paypal
            .map(|(code, held)| (format!("PayPal {code}"), held.available))
            .chain(stripe.map(|(code, held)| {
                (
                    format!("Stripe {}", code.to_uppercase()),
                    held.available + held.pending,
                )
            }));
        let in_units = |(book, minor): (String, i64)| {
            let places = match &book[7..] {
                "JPY" => 0,
                "KWD" | "TND" => 3,
                _ => 2,
            };
            (
                book,
                Decimal::from_minor_units(minor.into(), places).unwrap(),
            )
        };
        all.filter(|(_, minor)| *minor != 0).map(in_units).collect()
    }

    async fn assert_reconciled(&self, db: &Scratch) {
        let statement = statement(db).await;
        let mut closing = BTreeMap::new();
        for book in &statement.books {
            assert_eq!(book.check.outcome.name(), "reconciled", "{}", book.check);
            closing.insert(book.check.book.to_string(), book.total.closing.unwrap());
        }
        closing.retain(|_, amount| *amount != Decimal::ZERO);
        assert_eq!(closing, self.balances(&statement));
    }

    async fn assert_payouts_are_linked(&self, db: &Scratch) {
        let mut found = db
            .rows("SELECT source_id, payout_id FROM ledger WHERE payout_id IS NOT NULL")
            .await;
        found.sort();
        let links = self.sim.stripe().payouts_by_transaction().into_iter();
        assert_eq!(
            found,
            links
                .map(|(row, payout)| format!("{row}|{payout}"))
                .collect::<Vec<_>>()
        );
    }
}

async fn after_each_request(sim: &Simulator, act: impl Fn(), work: impl Future<Output = ()>) {
    let (mut work, mut answered) = (pin!(work), sim.stats().requests());
    poll_fn(|context| {
        let requests = sim.stats().requests();
        if std::mem::replace(&mut answered, requests) != requests {
            act();
        }
        work.as_mut().poll(context)
    })
    .await;
}

async fn statement(db: &Scratch) -> Statement {
    paysluice_mirror::statement(&db.address, Periods::default())
        .await
        .unwrap()
}

async fn checks(db: &Scratch) -> Vec<Check> {
    paysluice_mirror::reconcile(&db.address, None, None)
        .await
        .unwrap()
}

async fn differences(db: &Scratch) -> Vec<(String, Decimal)> {
    let difference = |check: Check| match check.outcome {
        Outcome::Differs { by, .. } => Some((check.book.to_string(), by)),
        _ => None,
    };
    checks(db)
        .await
        .into_iter()
        .filter_map(difference)
        .collect()
}

fn any_scenario() -> impl Strategy<Value = Scenario> {
    let readings = prop::sample::select(Reading::ALL.to_vec());
    (any::<u64>(), 10..80_u32, 2..70_u16, readings).prop_map(|(seed, sales, days, reading)| {
        let mut scenario = Scenario {
            seed,
            shop: Some(Shop { sales, days }),
            ..Default::default()
        };
        scenario.paypal.reading = reading;
        scenario
    })
}

fn any_shop_reconciles_and_any_change_is_found(cases: u32, scratch: impl AsyncFn() -> Scratch) {
    let pauses = prop::collection::vec(prop_oneof![1..60_u32, 60..30_000_u32], 0..3);
    let billionths = prop_oneof![Just(1), Just(-10_000_000), 1..1_000_000_000_000_i128];
    let inputs = (
        any_scenario(),
        pauses,
        any::<prop::sample::Index>(),
        billionths,
    );
    for_any(
        cases,
        inputs,
        scratch,
        async |db, (scenario, pauses, victim, billionths)| {
            let merchant = Merchant::new(scenario);
            for minutes in [0].into_iter().chain(pauses) {
                merchant.sim.advance(MINUTE * minutes);
                merchant.sync(&db).await;
                merchant.assert_reconciled(&db).await;
            }
            merchant.assert_payouts_are_linked(&db).await;

            let rows = "SELECT provider, currency, source_id, max(gross), max(net) FROM ledger \
                    GROUP BY 1, 2, 3 HAVING count(*) = 1 ORDER BY 3, 2";
            let rows = db.rows(rows).await;
            let [provider, currency, id, gross, net] =
                victim.get(&rows).split('|').collect::<Vec<_>>()[..]
            else {
                panic!("five columns were asked for");
            };
            let change = Decimal::from_minor_units(billionths, 9).unwrap();
            let [gross, net] = [gross, net].map(|text| {
                text.parse::<Decimal>()
                    .unwrap()
                    .checked_add(change)
                    .unwrap()
            });
            let row = format!("source_id = '{id}' AND currency = '{currency}'");
            db.run(&format!(
                "UPDATE ledger SET gross = '{gross}', net = '{net}' WHERE {row}"
            ))
            .await;
            let book = format!("{} {currency}", Provider::named(provider).unwrap());
            assert_eq!(differences(&db).await, [(book, -change)]);

            for client in &merchant.clients {
                db.verify(client, true).await;
            }
            merchant.assert_reconciled(&db).await;
        },
    );
}

#[test]
fn any_shop_reconciles_and_any_change_is_found_in_sqlite() {
    any_shop_reconciles_and_any_change_is_found(12, async || Scratch::sqlite());
}

#[test]
fn any_shop_reconciles_and_any_change_is_found_in_postgres() {
    any_shop_reconciles_and_any_change_is_found(3, Scratch::postgres);
}

#[test]
fn trade_during_a_sync_raises_no_false_alarm() {
    let inputs = (any::<u64>(), 1..60_u64);
    for_any(
        6,
        inputs,
        async || Scratch::sqlite(),
        async |db, (seed, pace)| {
            let shop = Some(Shop {
                sales: 400,
                days: 1,
            });
            let merchant = Merchant::new(Scenario {
                seed,
                shop,
                ..Default::default()
            });
            for _ in 0..2 {
                let pass = || merchant.sim.advance(Duration::from_secs(pace * 5));
                after_each_request(&merchant.sim, pass, merchant.sync(&db)).await;
                assert_eq!(differences(&db).await, []);
            }
            merchant.sync(&db).await;
            merchant.assert_reconciled(&db).await;
        },
    );
}

#[tokio::test]
async fn rows_that_are_listed_late_leave_the_check_open_until_they_come() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::new(Scenario::default()));
    let sale = Change::new()
        .set("amount", 500)
        .set("fee", 0)
        .set("net", 500)
        .set("currency", "usd");
    merchant
        .sim
        .stripe()
        .create("balance_transactions", sale.late(5 * MINUTE))
        .unwrap();
    let earlier = merchant.sim.paypal_horizon() - 600;
    merchant.sim.paypal().add(
        Movement::new("T0006", "EUR", 700)
            .at(earlier)
            .late(MINUTE * 300),
    );
    merchant.sync(&db).await;
    let stripe = checks(&db).await.pop().unwrap();
    assert_eq!(
        stripe.outcome,
        Outcome::Unchecked(Obstacle::Unsettled("5".parse().unwrap()))
    );
    assert_eq!(differences(&db).await, []);

    merchant.sim.advance(DAY * 2);
    merchant.sync(&db).await;
    merchant.assert_reconciled(&db).await;
}

#[tokio::test]
async fn a_payment_that_clears_later_reconciles_wherever_paypal_puts_its_row() {
    for how in [
        Settlement::InPlace,
        Settlement::Moved,
        Settlement::SecondRow,
    ] {
        let (db, merchant) = (Scratch::sqlite(), Merchant::new(Scenario::default()));
        let paypal = merchant.sim.paypal();
        let id = paypal.add(Movement::new("T0006", "EUR", 700).status('P').unbooked());
        merchant.sim.advance(DAY * 20);
        merchant.sync(&db).await;
        merchant.sim.advance(DAY * 12);
        paypal.settle(&id, 'S', how).unwrap();
        merchant.sim.advance(DAY * 3);
        merchant.sync(&db).await;
        assert_eq!(
            db.rows("SELECT category, net FROM ledger").await,
            ["sale|7"],
            "{how:?}"
        );
        merchant.assert_reconciled(&db).await;
    }
}

#[tokio::test]
async fn money_that_moves_with_no_row_is_a_difference_once_no_late_row_can_explain_it() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::with_shop(30, 10));
    merchant.sync(&db).await;
    merchant.sim.advance(DAY);
    merchant.sim.paypal().skew_balance("USD", 1);
    merchant.sim.stripe().skew_balance("usd", -250);
    for _ in 0..2 {
        merchant.sim.advance(DAY * 2);
        merchant.sync(&db).await;
    }
    let found = differences(&db)
        .await
        .into_iter()
        .map(|(book, by)| format!("{book} {by}"));
    assert_eq!(
        found.collect::<Vec<_>>(),
        ["PayPal USD 0.01", "Stripe USD -2.5"]
    );
}

#[tokio::test]
async fn part_of_stripes_history_needs_two_readings_and_the_rest_brings_its_payouts() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::with_shop(80, 60));
    let since = |days| SyncOptions {
        since: Some(merchant.sim.now() - DAY * days),
        ..merchant.options.clone()
    };
    let outcomes = async || {
        checks(&db)
            .await
            .into_iter()
            .map(|check| check.outcome)
            .collect::<Vec<_>>()
    };
    db.sync(&merchant.clients[1], &since(10)).await;
    assert_eq!(
        outcomes().await[0],
        Outcome::Unchecked(Obstacle::OneReading)
    );

    merchant.sim.advance(DAY);
    db.sync(&merchant.clients[1], &since(90)).await;
    assert!(
        outcomes()
            .await
            .iter()
            .all(|outcome| outcome.name() == "reconciled")
    );
    merchant.assert_payouts_are_linked(&db).await;
}

#[tokio::test]
async fn a_balance_that_may_not_be_read_fails_a_sync_only_if_it_once_could() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::with_shop(20, 5));
    let stripe = &merchant.clients[1];
    merchant.sim.forbid_stripe("balance", true);
    db.sync(stripe, &merchant.options).await;
    assert_eq!(
        checks(&db).await[0].outcome,
        Outcome::Unchecked(Obstacle::NoReading)
    );

    merchant.sim.forbid_stripe("balance", false);
    db.sync(stripe, &merchant.options).await;
    merchant.sim.forbid_stripe("balance", true);
    let endings = db.try_sync(stripe, &merchant.options).await.unwrap();
    assert!(matches!(
        endings["stripe_balance_transactions"],
        Ending::Failed(_)
    ));
}

#[tokio::test]
async fn a_repair_of_thousands_of_rows_does_not_wait_for_its_own_read() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::new(Scenario::default()));
    let now = merchant.sim.now().as_second();
    merchant
        .sim
        .stripe()
        .create_many(
            "balance_transactions",
            5000,
            now - 5000..now - 3600,
            Change::new(),
        )
        .unwrap();
    db.sync(&merchant.clients[1], &merchant.options).await;
    db.run("DELETE FROM ledger WHERE rowid % 2 = 0").await;

    let found = db.verify(&merchant.clients[1], true).await.differences;
    assert_eq!(found.values().map(|day| day.missing).sum::<u64>(), 2500);
    assert_eq!(db.rows("SELECT count(*) FROM ledger").await, ["5000"]);
}

#[tokio::test]
async fn one_sync_of_a_shop_that_never_rests_reconciles() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::new(Scenario::default()));
    let sell = || {
        merchant.sim.advance(MINUTE);
        let stripe = merchant.sim.stripe();
        stripe
            .create("balance_transactions", Change::new())
            .unwrap();
    };
    let options = SyncOptions {
        since: None,
        ..merchant.options.clone()
    };
    after_each_request(&merchant.sim, sell, db.sync(&merchant.clients[1], &options)).await;
    let check = checks(&db).await.remove(0);
    assert_eq!(check.outcome.name(), "reconciled", "{check}");
}

#[tokio::test]
async fn a_dropped_ledger_claims_no_range_of_a_provider_until_that_has_filled_it_again() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::with_shop(20, 5));
    let short_of_rows = async || {
        let periods = Periods {
            since: merchant.options.since,
            ..Periods::default()
        };
        let statement = paysluice_mirror::statement(&db.address, periods).await;
        let coverage = statement.unwrap().coverage.into_iter();
        Vec::from_iter(coverage.filter(|it| it.falls_short).map(|it| it.provider))
    };
    merchant.sync(&db).await;
    for (first, second) in [(0, 1), (1, 0)] {
        db.run("DROP TABLE ledger").await;
        db.sync(&merchant.clients[first], &merchant.options).await;
        assert_eq!(short_of_rows().await, [merchant.clients[second].provider()]);
        db.sync(&merchant.clients[second], &merchant.options).await;
        assert_eq!(short_of_rows().await, []);
    }
    merchant.assert_reconciled(&db).await;
}

#[tokio::test]
async fn earlier_rows_get_the_account_once_the_key_may_read_it() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::with_shop(20, 5));
    for is_forbidden in [true, false] {
        merchant.sim.forbid_stripe("account", is_forbidden);
        db.sync(&merchant.clients[1], &merchant.options).await;
    }
    let accounts = db.rows("SELECT DISTINCT account FROM ledger").await;
    assert!(
        matches!(&accounts[..], [id] if id.starts_with("acct_")),
        "{accounts:?}"
    );
}

in_both_databases! {
    async fn verify_counts_and_mends_stripes_ledger_rows(db) {
        let merchant = Merchant::with_shop(40, 40);
        merchant.sync(&db).await;
        // All but the last column, `_synced_at`.
        let all = async || {
            let rows = db.rows("SELECT * FROM ledger WHERE provider = 'stripe' ORDER BY source_id").await;
            Vec::from_iter(rows.iter().map(|row| row.rsplit_once('|').unwrap().0.to_owned()))
        };
        let before = all().await;
        let ids = merchant.sim.stripe().ids("balance_transactions").unwrap();
        for (statement, id) in [
            "DELETE FROM ledger",
            "UPDATE ledger SET category = 'tax', payout_id = 'po_wrong'",
            "INSERT INTO ledger SELECT * FROM ledger",
            "UPDATE ledger SET source_id = 'txn_invented'",
        ].iter().zip(&ids) {
            db.run(&format!("{statement} WHERE source_id = '{id}'")).await;
        }
        for repair in [false, true] {
            let found = db.verify(&merchant.clients[1], repair).await.differences;
            let counts = found.values().fold([0; 3], |[missing, extra, changed], day| {
                [missing + day.missing, extra + day.extra, changed + day.changed]
            });
            assert_eq!(counts, [2, 2, 1]);
        }
        assert_eq!(all().await, before);
    }
}
