use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paysluice_sim::{
    Change, History, Movement, Reading, Scenario, Settlement, Shape, Shop, Simulator,
};
use serde_json::{Value, json};

use crate::paypal::{search, token};
use crate::{DAY, NEW_YEAR, bearing, parsed, send, stripe_get, texts, walk};

const A_DAY: Duration = Duration::from_hours(24);

type Sums = BTreeMap<String, i64>;

fn add(sums: &mut Sums, money: &Value) {
    if let Some(value) = money["value"].as_str() {
        let currency = money["currency_code"].as_str().unwrap();
        *sums.entry(currency.into()).or_default() += value.replace('.', "").parse::<i64>().unwrap();
    }
}

fn infos(rows: impl Iterator<Item = String>) -> Vec<Value> {
    let info = |mut row: Value| row["transaction_info"].take();
    parsed(rows).into_iter().map(info).collect()
}

async fn paypal_balances(sim: &Simulator, query: &str) -> Value {
    let target = format!("/v1/reporting/balances?{query}");
    send(sim, bearing(&token(sim).await.0, &target))
        .await
        .json()
}

/// Compares the served balances with the sums of the rows that are ready.
async fn assert_paypal_adds_up(sim: &Simulator) {
    let (mut rows, mut served) = (Sums::new(), Sums::new());
    for info in infos(
        sim.paypal()
            .balance_affecting_rows(0, sim.paypal_horizon() + 1),
    ) {
        add(&mut rows, &info["transaction_amount"]);
        add(&mut rows, &info["fee_amount"]);
    }
    for balance in paypal_balances(sim, "").await["balances"]
        .as_array()
        .unwrap()
    {
        add(&mut served, &balance["available_balance"]);
    }
    assert_eq!(rows, served);
}

fn shop() -> Simulator {
    Simulator::new(Scenario {
        shop: Some(Shop::YEAR),
        ..Scenario::default()
    })
}

#[tokio::test]
async fn stripe_money_turns_available_with_no_event() {
    let sim = Simulator::new(Scenario::default());
    let sale = Change::new().set("amount", 1_000).set("fee", 59);
    sim.stripe().create("balance_transactions", sale).unwrap();
    for status in ["pending", "available"] {
        assert_eq!(
            walk(&sim, "balance_transactions", 1).await[0]["status"],
            status
        );
        assert_eq!(
            stripe_get(&sim, "balance").await.json()[status][0]["amount"],
            941
        );
        sim.advance(2 * A_DAY);
    }
    assert!(walk(&sim, "events", 1).await.is_empty());
    sim.stripe().skew_balance("usd", -1);
    assert_eq!(sim.stripe().balances()["usd"].available, 940);
}

#[tokio::test(start_paused = true)]
async fn a_shops_stripe_rows_add_up_to_its_balance_and_to_each_automatic_payout() {
    let sim = shop();
    let rows = sim.stripe().objects("balance_transactions").unwrap();
    let net = |row: &Value| row["net"].as_i64().unwrap();
    let balances = sim.stripe().balances();
    assert!(balances.keys().eq(["eur", "jpy", "kwd", "usd"]));
    for (currency, balance) in balances {
        let own = rows.iter().filter(|row| row["currency"] == *currency);
        assert_eq!(
            own.map(net).sum::<i64>(),
            balance.available + balance.pending
        );
    }
    let categories = BTreeSet::from_iter(texts(&rows, "reporting_category"));
    for category in [
        "refund",
        "dispute",
        "dispute_reversal",
        "payout_reversal",
        "loyalty_credit",
    ] {
        assert!(categories.contains(category), "{category}");
    }

    let (mut linked, mut manual) = (BTreeMap::new(), 0);
    for payout in sim.stripe().objects("payouts").unwrap() {
        let id = payout["id"].as_str().unwrap();
        let target = format!("balance_transactions?payout={id}");
        if payout["automatic"] == false {
            assert_eq!(stripe_get(&sim, &target).await.status, 400);
            manual += 1;
            continue;
        }
        let taken = walk(&sim, &target, 100).await;
        let others = taken
            .iter()
            .filter(|row| row["id"] != payout["balance_transaction"]);
        assert_eq!(others.map(net).sum::<i64>(), payout["amount"]);
        linked.extend(
            texts(&taken, "id")
                .into_iter()
                .map(|row| (row.into(), id.into())),
        );
    }
    assert!(manual > 0 && linked.len() > 500);
    assert_eq!(linked, sim.stripe().payouts_by_transaction());
}

#[tokio::test(start_paused = true)]
async fn a_shop_trades_on_and_its_paypal_rows_add_up_to_its_balances() {
    let sim = shop();
    assert_paypal_adds_up(&sim).await;
    let before = infos(sim.paypal_rows(0, i64::MAX));
    let codes = BTreeSet::from_iter(texts(&before, "transaction_event_code"));
    for code in [
        "T0200", "T0400", "T1107", "T1110", "T1201", "T1300", "T2107", "T7342",
    ] {
        assert!(codes.contains(code), "{code}");
    }
    sim.advance(40 * A_DAY);
    let after = infos(sim.paypal_rows(0, i64::MAX));
    assert!(after.len() > before.len() + 20 && after.starts_with(&before));
    assert_paypal_adds_up(&sim).await;
}

#[tokio::test]
async fn the_rows_of_a_history_add_up_to_the_balances_too() {
    let mut scenario = Scenario::default();
    scenario.paypal.history = History::spread(300, NEW_YEAR..NEW_YEAR + 31 * DAY, Shape::Even);
    assert_paypal_adds_up(&Simulator::new(scenario)).await;
}

#[tokio::test]
async fn a_row_settles_in_place_by_moving_or_as_a_second_row() {
    for (how, old, all) in [
        (Settlement::InPlace, vec!["S"], vec!["S"]),
        (Settlement::Moved, vec![], vec!["S"]),
        (Settlement::SecondRow, vec!["P"], vec!["P", "S"]),
    ] {
        let mut scenario = Scenario::default();
        scenario.paypal.reading = Reading::ALL[4];
        let sim = Simulator::new(scenario);
        let paypal = sim.paypal();
        let sale = Movement::new("T0006", "USD", 500).fee(-45).at(NEW_YEAR);
        let id = paypal.add(sale.status('P').unbooked());
        paypal.settle(&id, 'S', how).unwrap();
        for (end, expected) in [(NEW_YEAR + 1, old), (i64::MAX, all)] {
            let rows = infos(sim.paypal_rows(0, end));
            assert_eq!(texts(&rows, "transaction_status"), expected);
        }
        assert_eq!(paypal.balances(i64::MAX)["USD"].available, 455);
        paypal.settle(&id, 'V', how).unwrap();
        assert_eq!(paypal.balances(i64::MAX)["USD"].available, 0);
        sim.advance(A_DAY);
        assert_paypal_adds_up(&sim).await;
    }
}

#[tokio::test(start_paused = true)]
async fn late_rows_appear_in_old_windows_and_a_longer_lag_stops_the_horizon() {
    let sim = Simulator::new(Scenario::default());
    let horizon = sim.paypal_horizon();
    sim.paypal()
        .add(Movement::new("T0006", "JPY", 500).at(horizon).late(A_DAY));
    sim.paypal().set_lag(3 * A_DAY);
    for rows in [0, 1] {
        let report = search(&sim, horizon - 9, horizon, "").await.json();
        assert_eq!(report["total_items"], rows);
        assert_eq!(sim.paypal_horizon(), horizon);
        sim.advance(A_DAY);
    }
}

#[tokio::test]
async fn a_hold_lowers_the_rows_balance_but_not_the_total() {
    let mut scenario = Scenario::default();
    scenario.paypal.account_number = "SECOND".into();
    scenario.paypal.row_balances_only_under_y = true;
    let sim = Simulator::new(scenario);
    let paypal = sim.paypal();
    paypal.add(Movement::new("T0006", "TND", 5_000).at(NEW_YEAR));
    paypal.add(Movement::new("T2101", "TND", -4_950).at(NEW_YEAR + 1));
    for (only, balance) in [("Y", json!("0.050")), ("N", Value::Null)] {
        let rest = format!("balance_affecting_records_only={only}");
        let report = search(&sim, NEW_YEAR, NEW_YEAR + 1, &rest).await.json();
        let hold = &report["transaction_details"][1]["transaction_info"];
        assert_eq!(hold["ending_balance"]["value"], balance);
    }
    for (second, available) in [(0, "5.000"), (1, "0.050")] {
        let query = format!("currency_code=TND&as_of_time=2026-01-01T00:00:0{second}Z");
        let report = paypal_balances(&sim, &query).await;
        assert_eq!(report["account_id"], "SECOND");
        assert_eq!(report["balances"][0]["total_balance"]["value"], "5.000");
        assert_eq!(
            report["balances"][0]["available_balance"]["value"],
            available
        );
    }
}
