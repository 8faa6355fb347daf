//! One small statement in each format.

#![cfg(test)]

use paysluice_flow::ErrorKind;
use paysluice_ledger::{Entry, Evidence, Periods, Provider, Reading, Statement, Tally, Timestamp};
use paysluice_report::{Format, require_sound};
use serde_json::{Value, json};

const JANUARY: i64 = 1_767_225_600;
const FEBRUARY: i64 = JANUARY + 31 * 86_400;

fn statement(balance: &str) -> Statement {
    let at = |second| Timestamp::from_second(second).unwrap();
    let read = at(FEBRUARY + 86_400);
    let amounts = [("USD".parse().unwrap(), balance.parse().unwrap())];
    let evidence = Evidence {
        provider: Provider::Stripe,
        covered: vec![Timestamp::MIN..at(FEBRUARY + 2 * 86_400)],
        readings: vec![Reading::new(Provider::Stripe, read..=read, amounts)],
    };
    let mut tally = Tally::new(Periods::default(), vec![evidence]);
    for (created, code, amount, fee) in [
        (JANUARY, "charge", 200_000, 5830),
        (JANUARY, "refund", -1050, 0),
        (FEBRUARY, "fee", -170, 0),
    ] {
        let row = json!({
            "id": "txn_1", "created": created, "reporting_category": code, "currency": "usd",
            "amount": amount, "fee": fee, "description": "=cmd <script>",
        });
        let entry = Entry::from_stripe(&mut Default::default(), None, &row.to_string()).unwrap();
        tally.add(&entry.movement).unwrap();
    }
    let mut statement = tally.finish().unwrap();
    statement.made_at = read;
    statement
}

fn render(format: Format, balance: &str) -> String {
    format.render(&statement(balance)).unwrap()
}

#[test]
fn the_table_aligns_the_categories_that_occur() {
    let expected = "\
By month in UTC

Stripe USD: reconciled from the account's start to 2026-02-02T00:00:00Z
period     opening      sale  refund  billed fees    fees   closing
2026-01       0.00  2,000.00  -10.50         0.00  -58.30  1,931.20
2026-02*  1,931.20      0.00    0.00        -1.70    0.00  1,929.50
total*        0.00  2,000.00  -10.50        -1.70  -58.30  1,929.50
Fees are 3.00% of sales.
3 rows. At 2026-02-02T00:00:00Z, Stripe's own balance was 1,929.50; the ledger's was 1,929.50.

* Partial: the sync does not cover the whole period.
Stripe is synced from the account's start to 2026-02-03T00:00:00Z.
Stripe tells only its balance of the moment. So \"reconciled\" proves the total of the rows up to a sync, \
and not each month's share of it, which rests on the rows' own dates.
Accounts: Stripe (id not known).
Made at 2026-02-02T00:00:00Z by paysluice VERSION, from 3 rows of the ledger.
";
    let expected = expected.replace("VERSION", env!("CARGO_PKG_VERSION"));
    assert_eq!(render(Format::Table, "1929.5"), expected);
}

#[test]
fn csv_has_every_category_and_bare_numbers() {
    let text = render(Format::Csv, "1929.5").replace(env!("CARGO_PKG_VERSION"), "VERSION");
    assert_eq!(
        text.lines().take(2).collect::<Vec<_>>(),
        [
            "period,since,until,provider,currency,balance,opening,sale,purchase,refund,dispute,fee,tax,payout,\
             funding,transfer,conversion,hold,other,fees,net,closing,fee_percent,partial,opening_basis,reconciliation,account,\
             payout_returned,in_transit,withheld,rows,mode,provider_balance,ledger_balance,balance_at,version,made_at",
            "2026-01,2026-01-01T00:00:00Z,2026-02-01T00:00:00Z,stripe,USD,payments,0,2000,0,-10.5,0,0,0,0,\
             0,0,0,0,0,-58.3,1931.2,1931.2,2.92,false,confirmed,reconciled,,\
             0,,,2,,1929.5,1929.5,2026-02-02T00:00:00Z,VERSION,2026-02-02T00:00:00Z",
        ]
    );
}

#[test]
fn json_says_by_how_much_and_when_a_book_differs() {
    let report: Value = serde_json::from_str(&render(Format::Json, "1930.5")).unwrap();
    let check = &report["reconciliation"][0];
    assert_eq!(
        [
            &check["state"],
            &check["difference"],
            &check["since"],
            &check["until"]
        ],
        [
            &json!("differs"),
            &json!(1),
            &Value::Null,
            &json!("2026-02-02T00:00:00Z")
        ]
    );
    assert_eq!(report["periods"][1]["partial"], true);
    assert_eq!(report["totals"][0]["sale"], 2000);
}

#[test]
fn the_page_has_a_bar_for_each_month_and_refers_to_nothing_else() {
    let page = render(Format::Html, "1930.5");
    assert_eq!(page.matches("<div class=\"bar").count(), 2);
    assert!(page.contains("3.00%") && page.contains("Differs by 1 USD"));
    for outside in ["<script", "src=", "url(", "://"] {
        assert!(!page.contains(outside), "{outside}");
    }
}

#[test]
fn a_period_before_the_first_reading_is_not_called_reconciled() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let reading = |second| {
        let amounts = [("USD".parse().unwrap(), "70".parse().unwrap())];
        Reading::new(Provider::Stripe, at(second)..=at(second), amounts)
    };
    let evidence = Evidence {
        provider: Provider::Stripe,
        covered: vec![at(JANUARY)..at(FEBRUARY + 9000)],
        readings: vec![reading(FEBRUARY + 10), reading(FEBRUARY + 20)],
    };
    let mut tally = Tally::new(Periods::default(), vec![evidence]);
    let row = json!({"id": "txn_1", "created": JANUARY, "currency": "usd", "amount": 2000});
    let entry = Entry::from_stripe(&mut Default::default(), None, &row.to_string()).unwrap();
    tally.add(&entry.movement).unwrap();
    let statement = tally.finish().unwrap();
    for (format, sign) in [
        (Format::Table, "~50"),
        (Format::Csv, ",derived,unchecked"),
        (Format::Html, "partly checked"),
    ] {
        assert!(format.render(&statement).unwrap().contains(sign), "{sign}");
    }
}

#[test]
fn no_format_shows_a_payers_text_and_each_shows_an_empty_ledger() {
    let empty = Tally::new(Periods::default(), Vec::new()).finish().unwrap();
    for format in Format::ALL {
        assert!(!render(format, "0").contains("cmd"));
        assert!(format.render(&empty).unwrap().ends_with('\n'));
    }
}

#[test]
fn a_book_that_differs_fails_and_a_range_that_is_not_covered_is_worth_waiting_for() {
    let kind = |statement: &Statement| require_sound(statement).err().map(|error| error.kind());
    for (balance, covered, short) in [
        ("1929.5", None, ErrorKind::TryLater),
        ("1930.5", Some(ErrorKind::Failed), ErrorKind::Failed),
    ] {
        let mut statement = statement(balance);
        assert_eq!(kind(&statement), covered);
        statement.coverage[0].falls_short = true;
        assert_eq!(kind(&statement), Some(short));
    }
}

#[test]
fn a_files_suffix_picks_the_format_and_a_foreign_one_picks_none() {
    for (name, format) in [
        ("-", Some(Format::Table)),
        ("v1.2/report", Some(Format::Table)),
        ("a.txt", Some(Format::Table)),
        ("a.CSV", Some(Format::Csv)),
        ("s3://books/a.json", Some(Format::Json)),
        ("a.htm", Some(Format::Html)),
        ("a.xlsx", None),
        ("a.csv.gz", None),
    ] {
        assert_eq!(Format::for_file_name(name), format, "{name}");
    }
}
