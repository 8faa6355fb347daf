//! OFX, MT940 and Beancount, as Python's parsers read them.

use std::collections::BTreeSet;

use paysluice_sim::{Change, Movement, Settlement};
use serde_json::Value;

use super::{
    LISTS, billionths, create, export, later, list, no_trade, read_files, report, run, shop,
    stripe_row, sync, sync_call, synced,
};
use crate::support::{Database, Sandbox, second, sorted};

const FILES: [&str; 3] = ["a.ofx", "a.sta", "a.beancount"];

/// The range's statements in each format.
fn statements(sandbox: &Sandbox, db: &Database, flags: &str) -> Vec<Vec<Value>> {
    for file in FILES {
        run(sandbox, db, &format!("export ledger {flags} --out {file}")).succeeds();
    }
    let files = read_files(sandbox, &FILES).into_iter();
    files.map(|file| file.as_array().unwrap().clone()).collect()
}

fn lines(statements: &[Value]) -> impl Iterator<Item = &Value> {
    statements
        .iter()
        .flat_map(|statement| list(statement, "lines"))
}

fn ids(statements: &[Value]) -> Vec<&str> {
    sorted(lines(statements).map(|line| line["id"].as_str().unwrap()))
}

fn integer(value: &Value) -> i128 {
    value.as_i64().unwrap().into()
}

#[test]
fn a_shops_months_join_up_and_agree_with_its_report_in_every_format() {
    let sandbox = shop();
    let db = synced(&sandbox);
    let in_berlin = |range| format!("{range} --timezone Europe/Berlin");
    let [march, april, both] = [
        "--month 2026-03",
        "--month 2026-04",
        "--since 2026-03 --until 2026-05",
    ]
    .map(|range| statements(&sandbox, &db, &in_berlin(range)));
    let report = report(&sandbox, &db, &in_berlin("--month 2026-03"));
    let rows = export(&sandbox, &db, &in_berlin("--month 2026-03 --details"));

    for ((march, april), both) in march.iter().zip(&april).zip(&both) {
        assert_eq!(march.len(), list(&report, "periods").len());
        for ((first, next), line) in march.iter().zip(april).zip(list(&report, "periods")) {
            let sum: i128 = list(first, "lines")
                .iter()
                .map(|it| integer(&it["amount"]))
                .sum();
            assert_eq!(integer(&first["opening"]) + sum, integer(&first["closing"]));
            assert_eq!(integer(&first["closing"]), billionths(&line["closing"]));
            assert_eq!(
                (&first["account"], &first["closing"]),
                (&next["account"], &next["opening"])
            );
            assert_eq!(
                (&first["currency"], first["last_day"].as_str()),
                (&line["currency"], Some("2026-03-31"))
            );
        }
        assert_eq!(
            BTreeSet::from_iter(march.iter().map(|it| it["account"].as_str())).len(),
            march.len()
        );
        assert_eq!(sorted([ids(march), ids(april)].concat()), ids(both));
        assert_eq!(BTreeSet::from_iter(ids(both)).len(), ids(both).len());

        let dated = |day: &Value, amount| (day.to_string(), amount);
        let amounts = rows.iter().flat_map(|row| {
            ["gross", "fee"].map(|it| dated(&row["booked_on"], billionths(&row[it])))
        });
        let found = lines(march).map(|line| dated(&line["day"], integer(&line["amount"])));
        assert_eq!(
            sorted(found),
            sorted(amounts.filter(|(_, amount)| *amount != 0))
        );
        for row in rows
            .iter()
            .filter(|row| row["category"] == "sale" && row["invoice_number"].is_string())
        {
            let number = row["invoice_number"].as_str().unwrap();
            let line = lines(march).find(|it| {
                it["text"].as_str().unwrap().contains(number)
                    && integer(&it["amount"]) == billionths(&row["gross"])
            });
            assert!(line.is_some(), "{number}");
            let naming_it = lines(march).filter(|it| it["text"].as_str().unwrap().contains(number));
            assert_eq!(
                naming_it.filter(|it| integer(&it["amount"]) > 0).count(),
                1,
                "{number}"
            );
        }
    }
    assert!(ids(&march[0]) == ids(&march[1]) && ids(&march[1]) == ids(&march[2]));
}

#[test]
fn equal_rows_get_ids_of_their_own_which_later_rows_and_releases_do_not_move() {
    let (sandbox, at) = (no_trade(), second("2026-05-30T10:00:00Z"));
    let paypal = sandbox.sim.paypal();
    let twin = Movement::new("T0006", "EUR", 1000)
        .fee(-35)
        .at(at)
        .id("TWIN");
    paypal.add(twin.clone());
    paypal.add(twin.clone());
    let pending = paypal.add(
        Movement::new("T0006", "EUR", 700)
            .at(at)
            .status('P')
            .unbooked(),
    );
    later(&sandbox);
    let db = synced(&sandbox);
    let before = statements(&sandbox, &db, "--month 2026-05").remove(0);
    assert_eq!(
        ids(&before),
        [
            "4ORV9GVN1UJCTQ0N",
            "A3U4ST0ODA3T6EVV",
            "AGR5CJAPJIAROOVC",
            "D5MFNJIELP60RVG2"
        ]
    );

    paypal.add(twin);
    paypal.settle(&pending, 'S', Settlement::SecondRow).unwrap();
    later(&sandbox);
    let fresh = Database::postgres(&sandbox);
    sync(&sandbox, &fresh);
    let after = statements(&sandbox, &fresh, "--since 2026-05").remove(0);
    assert_eq!(BTreeSet::from_iter(ids(&after)).len(), 7);
    assert!(ids(&before).iter().all(|id| ids(&after).contains(id)));
}

#[test]
fn a_payers_text_stays_text() {
    let (sandbox, time) = (no_trade(), "2026-03-10T10:00:00Z");
    let tricks = [
        "</NAME></STMTTRN><STMTTRN>&amp; ]]> \u{1}\u{ffff}",
        "x\r\n:61:2603100310C999,00NTRFNONREF\r\n-\r\n:62F:C260331USD1,?32Eve IBAN+X",
        "\\\" \"\n2026-03-11 * \"forged\"\n  Assets:X 1 USD\ninclude \"x\" \\",
        "Jürgen Müller-Lüdenscheidt & Söhne 山田 🙂 mit einem sehr, sehr langen Namen",
        "-",
    ];
    for trick in tricks {
        let customer = create(
            &sandbox,
            "customers",
            Change::new().at(second(time)).set("name", trick),
        );
        let charge = Change::new().at(second(time)).set("customer", customer);
        let charge = create(
            &sandbox,
            "charges",
            charge.set("metadata", serde_json::json!({ "order_id": trick })),
        );
        let row = stripe_row(time, "charge", 100)
            .set("source", charge)
            .set("description", trick.repeat(9));
        create(&sandbox, "balance_transactions", row);
    }
    let db = Database::sqlite(&sandbox);
    sync_call(&sandbox, &db, &format!("stripe --resources {LISTS}")).succeeds();
    let starts = [
        "Jürgen Müller",
        "Jurgen Muller-Ludenscheidt Sohne",
        tricks[3],
    ];
    for (file, start) in statements(&sandbox, &db, "--month 2026-03")
        .iter()
        .zip(starts)
    {
        assert_eq!(
            (
                file.len(),
                lines(file).count(),
                integer(&file[0]["closing"])
            ),
            (1, 5, 5_000_000_000)
        );
        assert!(
            lines(file).any(|line| line["name"].as_str().unwrap().starts_with(start)),
            "{file:?}"
        );
    }
    for file in statements(&sandbox, &db, "--month 2026-03 --personal-data drop") {
        assert!(
            lines(&file)
                .all(|line| line["name"] == "Stripe" && !line.to_string().contains("forged"))
        );
    }
}

#[test]
fn a_balance_that_is_unknown_or_wrong_is_refused_and_the_old_file_stays() {
    let sandbox = no_trade();
    create(
        &sandbox,
        "balance_transactions",
        stripe_row("2026-03-10T10:00:00Z", "charge", 100),
    );
    sandbox.write("a.ofx", "old");
    create(
        &sandbox,
        "balance_transactions",
        stripe_row("2026-01-10T10:00:00Z", "charge", 700),
    );
    let db = Database::sqlite(&sandbox);
    let export = |flags: &str| run(&sandbox, &db, &format!("export ledger --out a.ofx {flags}"));
    let sync = || {
        sync_call(
            &sandbox,
            &db,
            "stripe --resources balance_transactions --since 2026-03-01",
        )
        .succeeds()
    };
    sync();
    export("--month 2026-03").fails(75, &["only a guess", "sync again"]);
    export("--month 2026-06").fails(75, &["does not cover"]);
    export("--month 2026-03 --columns net").fails(2, &["--columns"]);
    export("--month 2026-03 --currency chf").fails(2, &["only in USD"]);

    later(&sandbox);
    sync();
    run(&sandbox, &db, "export ledger --month 2026-03 --out b.sta").succeeds();
    assert!(sandbox.read("b.sta").contains(":60F:C260301USD7,00"));
    db.execute(
        "UPDATE _balances SET amount = '9' WHERE as_of = (SELECT min(as_of) FROM _balances)",
    );
    export("--since 2026-03").fails(1, &["differs"]);
    db.execute("DELETE FROM _balances");
    export("--month 2026-03").fails(1, &["opening balance", "sync, with credentials"]);
    assert_eq!(sandbox.read("a.ofx"), "old");
}
