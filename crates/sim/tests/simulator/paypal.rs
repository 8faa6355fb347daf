use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Request;
use jiff::Timestamp;
use paysluice_sim::{
    FilterClock, History, Movement, PayPalRateLimit, PayPalRow, PayPalScenario, Reading,
    RowBalances, Scenario, Shape, Shop, Simulator, TimeSpelling,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Answer, DAY, NEW_YEAR, bearing, parsed, send, send_over};

const EVERYTHING: &str = "fields=all&balance_affecting_records_only=N";

fn with(change: impl FnOnce(&mut PayPalScenario)) -> Simulator {
    let mut scenario = Scenario::default();
    change(&mut scenario.paypal);
    Simulator::new(scenario)
}

fn january(rows: usize) -> History {
    History::spread(rows, NEW_YEAR..NEW_YEAR + 31 * DAY, Shape::Even)
}

async fn log_in(sim: &Simulator, credentials: &str) -> Answer {
    let request = Request::post("/v1/oauth2/token")
        .header(
            "authorization",
            format!("Basic {}", BASE64_STANDARD.encode(credentials)),
        )
        .header("content-type", "application/x-www-form-urlencoded");
    send_over(sim.connect(), request, "grant_type=client_credentials")
        .await
        .unwrap()
}

pub(crate) async fn token(sim: &Simulator) -> (String, u64) {
    let grant = log_in(sim, "mock-client:mock-secret").await.json();
    (
        grant["access_token"].as_str().unwrap().into(),
        grant["expires_in"].as_u64().unwrap(),
    )
}

async fn get(sim: &Simulator, token: &str, query: &str) -> Answer {
    send(
        sim,
        bearing(token, &format!("/v1/reporting/transactions?{query}")),
    )
    .await
}

fn window(start: i64, end: i64) -> String {
    let [start, end] = [start, end].map(|second| Timestamp::from_second(second).unwrap());
    format!("start_date={start}&end_date={end}")
}

pub(crate) async fn search(sim: &Simulator, start: i64, end: i64, rest: &str) -> Answer {
    get(
        sim,
        &token(sim).await.0,
        &format!("{}&{rest}", window(start, end)),
    )
    .await
}

#[tokio::test]
async fn the_pages_of_a_window_equal_the_oracle_byte_for_byte() {
    for reading in [Reading::ALL[0], Reading::ALL[4]] {
        let sim = with(|paypal| (paypal.history, paypal.reading) = (january(1_100), reading));
        let rows: Vec<_> = sim.paypal_rows(NEW_YEAR, NEW_YEAR + 31 * DAY).collect();
        assert_eq!(rows.len(), 1_100);
        for (page, rows) in (1..).zip(rows.chunks(500)) {
            let rest = format!("{EVERYTHING}&page_size=500&page={page}");
            let answer = search(&sim, NEW_YEAR, NEW_YEAR + 31 * DAY, &rest).await;
            let details = format!("{{\"transaction_details\":[{}],", rows.join(","));
            assert!(answer.text().starts_with(&details));
            let report = answer.json();
            assert_eq!(
                [
                    &report["page"],
                    &report["total_items"],
                    &report["total_pages"]
                ],
                [page, 1_100, 3]
            );
            assert_eq!(answer.text().contains("\"rel\":\"next\""), page < 3);
            assert_eq!(answer.headers["paypal-debug-id"].len(), 13);
        }
    }
}

#[tokio::test]
async fn each_reading_decides_the_edges_and_the_clock() {
    let (start, end) = (NEW_YEAR, NEW_YEAR + 10);
    for reading in Reading::ALL {
        let sim = with(|paypal| {
            paypal.reading = reading;
            paypal.rows = vec![
                PayPalRow::at(start),
                PayPalRow {
                    copies: 2,
                    ..PayPalRow::at(end)
                },
                PayPalRow {
                    initiated: start - DAY,
                    updated: start + 5,
                    copies: 4,
                },
            ];
        });
        let expected = u64::from(reading.start_inclusive)
            + 2 * u64::from(reading.end_inclusive)
            + 4 * u64::from(reading.clock == FilterClock::Update);
        assert_eq!(
            search(&sim, start, end, "").await.json()["total_items"],
            expected
        );
    }
}

#[tokio::test]
async fn rows_hold_what_trips_readers_and_the_defaults_narrow_them() {
    let sim = with(|paypal| paypal.history = january(1_000));
    let rows = parsed(sim.paypal_rows(i64::MIN, i64::MAX));
    let infos: Vec<&Value> = rows.iter().map(|row| &row["transaction_info"]).collect();
    let same_id = |pair: &[&Value]| pair[0]["transaction_id"] == pair[1]["transaction_id"];
    assert!(rows.windows(2).any(|pair| pair[0] == pair[1]));
    assert!(
        infos
            .windows(2)
            .any(|pair| same_id(pair) && pair[0] != pair[1])
    );
    assert!(
        infos
            .iter()
            .any(|info| info["transaction_updated_date"] != info["transaction_initiation_date"])
    );
    assert!(infos.iter().any(|info| {
        info["transaction_id"]
            .as_str()
            .unwrap()
            .parse::<f64>()
            .is_ok()
    }));
    assert!(
        rows.iter()
            .any(|row| row["payer_info"]["payer_name"] == json!({}))
    );
    for info in &infos {
        let amount = &info["transaction_amount"];
        let fraction = amount["value"].as_str().unwrap().split('.').nth(1);
        let decimals = match amount["currency_code"].as_str().unwrap() {
            "JPY" => None,
            "TND" => Some(3),
            _ => Some(2),
        };
        assert_eq!(fraction.map(str::len), decimals);
    }

    let moving = infos
        .iter()
        .filter(|info| info["transaction_event_code"] != "T1300")
        .count();
    let report = search(&sim, NEW_YEAR, NEW_YEAR + 31 * DAY, "").await.json();
    assert!(moving < 1_000 && report["total_items"] == moving);
    assert_eq!(
        report["transaction_details"][99].as_object().unwrap().len(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn the_end_is_cut_back_to_a_horizon_that_moves_by_half_hours() {
    let sim = with(|_| {});
    let now = sim.now().as_second();
    for (minutes, horizon) in [
        (29, "2026-06-01T08:59:59+0000"),
        (1, "2026-06-01T09:29:59+0000"),
    ] {
        sleep(Duration::from_mins(minutes)).await;
        let report = search(&sim, now - DAY, now + DAY, "").await.json();
        assert_eq!(
            [&report["end_date"], &report["last_refreshed_datetime"]],
            [horizon; 2]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_too_new_or_too_old_is_not_available() {
    for (as_404, refused) in [(false, 400), (true, 404)] {
        let sim = with(|paypal| paypal.not_available_as_404 = as_404);
        let (newest, oldest) = (sim.paypal_horizon(), sim.now().as_second() - 1_096 * DAY);
        for (start, status) in [
            (newest, 200),
            (newest + 1, refused),
            (oldest, 200),
            (oldest - 1, refused),
        ] {
            let answer = search(&sim, start, start + 1, "").await;
            assert_eq!(answer.status, status);
            assert_eq!(answer.text().contains("is not available"), status != 200);
        }
    }
}

#[tokio::test]
async fn bad_parameters_are_refused_by_name() {
    let sim = with(|_| {});
    let (token, day) = (token(&sim).await.0, window(NEW_YEAR, NEW_YEAR + DAY));
    let starting = |start| format!("start_date={start}&end_date=2026-01-02T00:00:00Z");
    for (query, field) in [
        (window(NEW_YEAR, NEW_YEAR + 31 * DAY + 1), "end_date"),
        (window(NEW_YEAR, NEW_YEAR - 1), "start_date"),
        (starting("2026-01-01T00:00:00.000000Z"), "start_date"),
        (starting("2026-01-01T00:00Z"), "start_date"),
        (starting("2026-01-01T00:00:00+00:00"), "start_date"),
        (format!("{day}&page_size=501"), "page_size"),
        (format!("{day}&page=0"), "page"),
        (format!("{day}&transaction_status=S"), "transaction_status"),
    ] {
        let answer = get(&sim, &token, &query).await;
        assert_eq!(
            (answer.status, &answer.json()["details"][0]["field"]),
            (400, &field.into())
        );
    }
    let report = get(&sim, &token, &starting("2026-01-01T00:00:00.250-0700"))
        .await
        .json();
    assert_eq!(report["start_date"], "2026-01-01T07:00:00+0000");
}

#[tokio::test]
async fn a_late_row_changes_the_total_and_can_pass_the_cap() {
    let sim = with(|paypal| {
        paypal.result_cap = 2;
        paypal.rows = vec![PayPalRow::at(NEW_YEAR + 1)];
        paypal.late_rows = vec![(1, PayPalRow::at(NEW_YEAR))];
    });
    for total in [1, 2, 2] {
        assert_eq!(
            search(&sim, NEW_YEAR, NEW_YEAR + 1, "").await.json()["total_items"],
            total
        );
    }
    sim.add_paypal_row(PayPalRow::at(NEW_YEAR));
    let refusal = search(&sim, NEW_YEAR, NEW_YEAR + 1, "").await.json();
    assert_eq!(refusal["name"], "RESULTSET_TOO_LARGE");
    assert_eq!(refusal["total_items"], 3);
}

#[tokio::test]
async fn an_empty_report_has_details_only_on_request() {
    for switch in [false, true] {
        let sim = with(|paypal| paypal.empty_details = switch);
        let report = search(&sim, NEW_YEAR, NEW_YEAR + 1, "").await.json();
        assert_eq!(
            report.get("transaction_details"),
            switch.then_some(&json!([]))
        );
        assert_eq!(report["total_pages"], 0);
    }
}

#[tokio::test]
async fn times_have_the_chosen_spelling_and_echoes_stay_in_utc() {
    for (spelling, in_rows, echoed) in [
        (
            TimeSpelling::Zulu,
            "2026-01-01T00:00:00Z",
            "2026-01-01T00:00:00Z",
        ),
        (
            TimeSpelling::Colon,
            "2026-01-01T00:00:00+00:00",
            "2026-01-01T00:00:00+00:00",
        ),
        (
            TimeSpelling::Pacific,
            "2025-12-31T17:00:00-0700",
            "2026-01-01T00:00:00+0000",
        ),
    ] {
        let sim = with(|paypal| {
            (paypal.time_spelling, paypal.rows) = (spelling, vec![PayPalRow::at(NEW_YEAR)])
        });
        let report = search(&sim, NEW_YEAR, NEW_YEAR + 1, "").await.json();
        let info = &report["transaction_details"][0]["transaction_info"];
        assert_eq!(
            [&info["transaction_updated_date"], &report["start_date"]],
            [in_rows, echoed]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_is_issued_again_with_less_life_until_it_expires_or_is_revoked() {
    let sim = with(|paypal| paypal.token_life = Duration::from_secs(100));
    let day = window(NEW_YEAR, NEW_YEAR + DAY);
    let (first, _) = token(&sim).await;
    sleep(Duration::from_secs(60)).await;
    assert_eq!(token(&sim).await, (first.clone(), 40));
    sleep(Duration::from_secs(40)).await;
    assert_eq!(
        get(&sim, &first, &day).await.json()["error"],
        "invalid_token"
    );

    let (second, life) = token(&sim).await;
    assert!(second != first && life == 100);
    assert_eq!(get(&sim, &second, &day).await.status, 200);
    sim.revoke_tokens();
    assert_eq!(get(&sim, &second, &day).await.status, 401);
}

#[tokio::test]
async fn a_wrong_secret_gets_no_token_and_a_missing_scope_no_report() {
    let sim = with(|paypal| paypal.scope_missing = true);
    assert_eq!(
        log_in(&sim, "mock-client:other").await.json()["error"],
        "invalid_client"
    );
    assert_eq!(search(&sim, NEW_YEAR, NEW_YEAR + 1, "").await.status, 403);
}

#[tokio::test(start_paused = true)]
async fn passing_the_rate_limit_blocks_for_the_whole_block() {
    let limit = PayPalRateLimit {
        requests: 2,
        retry_after: true,
        ..Default::default()
    };
    let sim = with(|paypal| paypal.rate_limit = Some(limit));
    let (token, day) = (token(&sim).await.0, window(NEW_YEAR, NEW_YEAR + DAY));
    for (wait, status) in [(0, 200), (0, 429), (299, 429), (1, 200)] {
        sleep(Duration::from_secs(wait)).await;
        assert_eq!(get(&sim, &token, &day).await.status, status);
    }
    sim.block_paypal(Duration::from_secs(7));
    assert_eq!(get(&sim, &token, &day).await.headers["retry-after"], "7");
}

async fn day_of_rows(sim: &Simulator, field: &str) -> Vec<Value> {
    let report = search(sim, NEW_YEAR, NEW_YEAR + DAY, "").await.json();
    let rows = report["transaction_details"].as_array().into_iter();
    let value = |row: &Value| row["transaction_info"].pointer(field).cloned();
    rows.flatten().filter_map(value).collect()
}

#[tokio::test]
async fn balances_and_the_rows_chain_follow_the_booking_time() {
    for (booked_at, row_balances, at_first, chain) in [
        (
            FilterClock::Update,
            RowBalances::InOrderBooked,
            1,
            vec!["11", "1"],
        ),
        (
            FilterClock::Initiation,
            RowBalances::InOrderBooked,
            11,
            vec!["10", "11"],
        ),
        (
            FilterClock::Update,
            RowBalances::InOrderAdded,
            1,
            vec!["10", "11"],
        ),
        (FilterClock::Update, RowBalances::Absent, 1, vec![]),
    ] {
        let sim = with(|it| (it.booked_at, it.row_balances) = (booked_at, row_balances));
        let sale = |yen, second| Movement::new("T0006", "JPY", yen).at(NEW_YEAR + second);
        sim.paypal().add(sale(10, 0).updated(NEW_YEAR + 9));
        sim.paypal().add(sale(1, 5));
        assert_eq!(
            sim.paypal().balances(NEW_YEAR + 5)["JPY"].available,
            at_first
        );
        assert_eq!(day_of_rows(&sim, "/ending_balance/value").await, chain);
    }
}

#[tokio::test]
async fn balances_can_be_later_than_asked_and_what_is_available_can_stop_at_a_cut_off() {
    let sim = with(|paypal| {
        paypal.balances_later_by = Duration::from_mins(1);
        paypal.available_cut_off = Some(Duration::from_hours(7));
    });
    for (yen, hour) in [(1, 7), (10, 8), (100, 9)] {
        let sale = Movement::new("T0006", "JPY", yen);
        sim.paypal().add(sale.at(NEW_YEAR + hour * 3_600));
    }
    let target = "/v1/reporting/balances?as_of_time=2026-01-01T07:59:00Z";
    let report = send(&sim, bearing(&token(&sim).await.0, target))
        .await
        .json();
    assert_eq!(report["as_of_time"], "2026-01-01T08:00:00Z");
    assert_eq!(report["balances"][0]["total_balance"]["value"], "11");
    assert_eq!(report["balances"][0]["available_balance"]["value"], "1");
}

#[tokio::test]
async fn rows_can_be_left_out_of_some_answers_or_vanish_or_change_unannounced() {
    let sim = with(|_| {});
    let (paypal, sale) = (sim.paypal(), Movement::new("T0006", "JPY", 5));
    for (id, second) in [("C", 0), ("B", 0), ("A", 1)] {
        paypal.add(sale.clone().id(id).at(NEW_YEAR + second));
    }
    let ids = async || day_of_rows(&sim, "/transaction_id").await;
    paypal.omit(0..i64::MAX, 1);
    assert!(ids().await.is_empty());
    paypal.omit(NEW_YEAR..NEW_YEAR + 1, 1);
    assert_eq!(ids().await, ["A"]);
    assert_eq!(ids().await, ["C", "B", "A"]);

    paypal.remove("B").unwrap();
    paypal
        .rewrite("C", Movement::new("T0006", "JPY", 7))
        .unwrap();
    assert_eq!(
        day_of_rows(&sim, "/transaction_amount/value").await,
        ["7", "5"]
    );
    assert_eq!(paypal.balances(i64::MAX)["JPY"].available, 12);

    paypal
        .rewrite("A", sale.raw("transaction_note", r#""\ud83d""#))
        .unwrap();
    let answer = search(&sim, NEW_YEAR, NEW_YEAR + DAY, "").await;
    assert!(answer.text().contains(r#""transaction_note":"\ud83d""#));
}

#[tokio::test]
async fn the_shop_has_orders_from_many_countries_and_money_on_its_way_when_a_month_ends() {
    let sim = Simulator::new(Scenario {
        shop: Some(Shop::YEAR),
        ..Scenario::default()
    });
    let rows = parsed(sim.paypal_rows(0, i64::MAX));
    let with_code = |code| {
        let has_code =
            move |row: &&Value| row["transaction_info"]["transaction_event_code"] == code;
        rows.iter().filter(has_code)
    };
    let countries = with_code("T0006").filter_map(|row| row["payer_info"]["country_code"].as_str());
    assert!(countries.collect::<std::collections::BTreeSet<_>>().len() > 5);

    let mut taxed = 0;
    for refund in with_code("T1107") {
        let id = &refund["transaction_info"]["paypal_reference_id"];
        let mut sales = with_code("T0006");
        let sale = sales
            .find(|it| it["transaction_info"]["transaction_id"] == *id)
            .unwrap();
        assert_eq!(refund["payer_info"], sale["payer_info"]);
        assert_eq!(
            sale["shipping_info"]["address"]["country_code"],
            sale["payer_info"]["country_code"]
        );
        let info = &sale["transaction_info"];
        assert!(info["custom_field"].is_string() && info["invoice_id"].is_string());
        assert!(info["shipping_amount"].is_object());
        taxed += usize::from(info["sales_tax_amount"].is_object());
    }
    assert!(taxed > 0);

    let month = |row: &Value, time| row["transaction_info"][time].as_str().unwrap()[..7].to_owned();
    assert!(with_code("T0403").any(|row| {
        month(row, "transaction_initiation_date") != month(row, "transaction_updated_date")
    }));
    assert!(with_code("T0403").any(|row| row["transaction_info"]["transaction_status"] == "P"));
    let withheld = sim.paypal().balances(NEW_YEAR);
    assert!(withheld.values().any(|balance| balance.withheld > 0));
}
