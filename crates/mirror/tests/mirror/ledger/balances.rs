//! The providers' balances when they are late, stale, or for another time than was asked.

use std::time::Duration;

use paysluice_ledger::{Basis, Outcome};
use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Change, Movement, Scenario, Shop};

use super::{MINUTE, Merchant, checks, differences, statement};
use crate::support::{DAY, Scratch};

fn shop_with(quirk: impl FnOnce(&mut Scenario)) -> Merchant {
    let mut scenario = Scenario {
        shop: Some(Shop {
            sales: 120,
            days: 45,
        }),
        record_requests: true,
        ..Default::default()
    };
    quirk(&mut scenario);
    Merchant::new(scenario)
}

impl Merchant {
    async fn sync_paypal(&self, db: &Scratch) {
        db.sync(&self.clients[0], &self.options).await;
    }

    /// How many balances a sync of PayPal asks for.
    async fn balances_asked(&self, db: &Scratch) -> usize {
        let before = self.sim.requests().len();
        self.sync_paypal(db).await;
        let requests = self.sim.requests().into_iter().skip(before);
        requests.filter(|it| it.contains("/balances")).count()
    }

    /// A sale at this hour of the day, so many days ago.
    fn sell(&self, days_ago: i64, hour: i64, cents: i64) -> String {
        let second = (self.sim.now().as_second() / 86_400 - days_ago) * 86_400 + hour * 3600;
        let sale = Movement::new("T0006", "CHF", cents).at(second);
        self.sim.paypal().add(sale)
    }
}

#[tokio::test]
async fn an_available_balance_that_stops_at_the_cut_off_is_no_difference_and_hides_none() {
    let cut_off = Some(Duration::from_hours(17));
    let merchant = shop_with(|it| it.paypal.available_cut_off = cut_off);
    let ids: Vec<_> = (1..48).map(|day| merchant.sell(day, 20, 1000)).collect();
    let db = Scratch::sqlite();
    merchant.sync(&db).await;
    merchant.assert_reconciled(&db).await;

    let own = format!("FROM ledger WHERE source_id = '{}'", ids[20]);
    for (damage, by) in [("INSERT INTO ledger SELECT *", "-10"), ("DELETE", "10")] {
        db.run(&format!("{damage} {own}")).await;
        let expected = ("PayPal CHF".to_owned(), by.parse().unwrap());
        assert_eq!(differences(&db).await, [expected]);
    }
}

#[tokio::test]
async fn balances_dated_later_than_asked_reconcile_and_are_not_asked_for_again_and_again() {
    for later_by in [30 * MINUTE, 900 * DAY] {
        let merchant = shop_with(|it| it.paypal.balances_later_by = later_by);
        let db = Scratch::sqlite();
        for _ in 0..5 {
            merchant.sync_paypal(&db).await;
            assert_eq!(differences(&db).await, []);
            merchant.sim.advance(DAY * 3);
        }
        merchant.sync_paypal(&db).await;
        assert_eq!(merchant.balances_asked(&db).await, 2);
        for check in checks(&db).await {
            assert_eq!(check.outcome.name(), "reconciled", "{later_by:?} {check}");
        }
    }
}

#[tokio::test]
async fn old_balances_that_a_late_row_changed_are_asked_for_again_at_most_daily() {
    let (db, mut merchant) = (Scratch::sqlite(), shop_with(|it| it.shop = None));
    merchant.options.since = Some(merchant.sim.now() - DAY * 200);
    merchant.sim.advance(DAY * 15);
    merchant.sync_paypal(&db).await;
    let usual = merchant.balances_asked(&db).await;

    // An export brings the row in, as the sweep would.
    merchant.sell(150, 12, 700);
    let export = SyncOptions {
        extent: Extent::Fixed { until: None },
        ..merchant.options.clone()
    };
    db.sync(&merchant.clients[0], &export).await;
    assert_eq!(db.rows("SELECT net FROM ledger").await, ["7"]);
    assert_eq!(differences(&db).await, []);

    merchant.sim.paypal().skew_balance("CHF", 1);
    merchant.sim.advance(DAY * 20);
    merchant.sync_paypal(&db).await;
    assert_eq!(differences(&db).await.len(), 1);
    let while_it_differs = merchant.balances_asked(&db).await;
    assert!(while_it_differs <= usual + 1, "{while_it_differs} {usual}");
    merchant.sim.advance(DAY);
    assert!(merchant.balances_asked(&db).await > while_it_differs);
}

#[tokio::test]
async fn a_late_row_is_no_difference_whenever_stripes_balance_takes_it_in() {
    for balance_late in [Duration::ZERO, 50 * MINUTE] {
        let (db, merchant) = (Scratch::sqlite(), Merchant::new(Scenario::default()));
        let sale = Change::new().set("amount", 500).late(50 * MINUTE);
        let stripe = merchant.sim.stripe();
        stripe
            .create("balance_transactions", sale.balance_late(balance_late))
            .unwrap();
        for _ in 0..9 {
            merchant.sim.advance(15 * MINUTE);
            db.sync(&merchant.clients[1], &merchant.options).await;
            assert_eq!(differences(&db).await, []);
        }
        let book = statement(&db).await.books.remove(0);
        assert_eq!(book.check.outcome.name(), "reconciled");
        assert_eq!(book.total.closing, Some(book.total.sums.net));
    }
}

#[tokio::test]
async fn one_sync_from_before_stripes_first_row_checks_the_whole_history() {
    let (db, merchant) = (Scratch::sqlite(), Merchant::with_shop(40, 40));
    db.sync(&merchant.clients[1], &merchant.options).await;
    for book in statement(&db).await.books {
        let outcome = book.check.outcome;
        assert!(matches!(outcome, Outcome::Reconciled { since: None, .. }));
        assert!(book.lines.iter().all(|it| it.basis == Basis::Confirmed));
    }
    db.run("DELETE FROM ledger WHERE rowid = (SELECT min(rowid) FROM ledger WHERE net <> '0')")
        .await;
    assert_eq!(differences(&db).await.len(), 1);
}

#[tokio::test]
async fn stripe_is_asked_for_an_earlier_row_once_for_each_start() {
    let (db, mut merchant) = (Scratch::sqlite(), shop_with(|_| {}));
    let since = merchant.sim.now() - DAY * 10;
    merchant.options.since = Some(since);
    for _ in 0..3 {
        db.sync(&merchant.clients[1], &merchant.options).await;
        merchant.sim.advance(DAY);
    }
    let end = format!("={}", since.as_second());
    let is_probe = |it: &&String| {
        it.contains("/balance_transactions") && it.contains(&end) && !it.contains("gte")
    };
    assert_eq!(merchant.sim.requests().iter().filter(is_probe).count(), 1);
}
