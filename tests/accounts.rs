//! Several accounts in one set of tables.

use std::time::Duration;

use paysluice_sim::{Change, Scenario, Shop, StripeAccount};
use serde_json::json;

use crate::support::{Database, Sandbox, json, json_lines, sorted};

const PLATFORM: &str = "acct_1SimulatedShop00";
const HOUR: Duration = Duration::from_hours(1);
const LISTS: &str = "--resources charges,balance_transactions";

fn sell(account: &StripeAccount, cents: i64) -> String {
    let sale = Change::new().set("amount", cents);
    account
        .create("balance_transactions", sale.clone())
        .unwrap();
    account.create("charges", sale).unwrap()
}

fn seller(sandbox: &Sandbox, id: &str) -> StripeAccount {
    sandbox.sim.stripe_connected(id).unwrap()
}

/// Connects a seller, who has sold once.
fn join(sandbox: &Sandbox) -> String {
    let id = sandbox
        .sim
        .stripe()
        .create("accounts", Change::new())
        .unwrap();
    sell(&seller(sandbox, &id), 500);
    id
}

fn platform(sellers: usize) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new(Scenario::default());
    sell(&sandbox.sim.stripe(), 100);
    let ids = sorted((0..sellers).map(|_| join(&sandbox)));
    sandbox.sim.advance(3 * HOUR);
    (sandbox, ids)
}

fn sync(sandbox: &Sandbox, db: &Database, flags: &str) -> crate::support::Call {
    sandbox.reading(&format!("sync stripe {flags} --out {}", db.address()))
}

fn charges_by_account(db: &Database) -> Vec<String> {
    sorted(db.query("SELECT account_id, count(*) FROM stripe_charges GROUP BY 1"))
}

fn counted(accounts: &[(&str, u32)]) -> Vec<String> {
    sorted(accounts.iter().map(|(id, count)| format!("{id}|{count}")))
}

#[test]
fn a_platform_remembers_its_sellers_and_each_has_its_own_books() {
    for database in [Database::sqlite, Database::postgres] {
        let (sandbox, ids) = platform(2);
        let (db, [first, second]) = (database(&sandbox), [&*ids[0], &*ids[1]]);
        let place = db.address();
        sync(&sandbox, &db, &format!("{LISTS} --connected all")).succeeds();
        sell(&seller(&sandbox, first), 700);
        let third = join(&sandbox);
        sandbox.sim.advance(2 * HOUR);
        sync(&sandbox, &db, LISTS).succeeds();
        let all = [(PLATFORM, 1), (first, 2), (second, 1), (&third, 1)];
        assert_eq!(charges_by_account(&db), counted(&all));
        sandbox.reading(&format!("verify {place}")).succeeds();

        let report = |flags: &str| {
            sandbox
                .paysluice(&format!("report {place} {flags}"))
                .succeeds()
                .stdout
        };
        assert!(report("").contains("\n4 accounts: 4 reconciled.\n"));
        let totals = json(report(&format!("--format json --account {first}")))["totals"].clone();
        assert_eq!(totals.as_array().unwrap().len(), 1);
        assert_eq!(
            (&totals[0]["account"], &totals[0]["closing"]),
            (&json!(first), &json!(12))
        );
        let export = format!("export ledger {place} --account {second}");
        let rows = json_lines(&sandbox.paysluice(&export).succeeds().stdout);
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| &row["account"])),
            [second]
        );

        let status = format!("status {place} --format json --account {first}");
        let status = json(sandbox.paysluice(&status).succeeds().stdout);
        assert_eq!(status["providers"][0]["platform"], PLATFORM);
        assert!(
            status["tables"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["rows"] == 2)
        );
        let mistyped = sandbox.paysluice(&format!("report {place} --account acct_x"));
        mistyped.fails(1, &["no account", "status"]);
    }
}

#[test]
fn only_the_named_sellers_are_synced_and_a_mistyped_one_is_an_error_that_is_not_remembered() {
    let (sandbox, ids) = platform(3);
    let db = Database::sqlite(&sandbox);
    let named = format!("{LISTS} --connected {},acct_typo", ids[0]);
    sync(&sandbox, &db, &named).fails(1, &["acct_typo", "no such connected account"]);
    sync(&sandbox, &db, &format!("{LISTS} --connected {}", ids[1])).succeeds();
    sell(&seller(&sandbox, &ids[0]), 1);
    sync(&sandbox, &db, LISTS).succeeds();
    assert_eq!(
        charges_by_account(&db),
        counted(&[(PLATFORM, 1), (&ids[0], 2), (&ids[1], 1)])
    );
    sandbox.paysluice("report books.db").succeeds();
}

#[test]
fn a_seller_that_leaves_keeps_its_rows_and_is_named_once() {
    let (sandbox, ids) = platform(2);
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, &format!("{LISTS} --connected all")).succeeds();
    sandbox.sim.stripe().leave_platform(&ids[0]).unwrap();
    sandbox.reading("verify books.db").succeeds();
    sandbox.sim.advance(48 * HOUR);
    sync(&sandbox, &db, LISTS).succeeds().said(&ids[0]);
    assert!(
        !sync(&sandbox, &db, LISTS)
            .succeeds()
            .stderr
            .contains(&ids[0])
    );
    assert_eq!(charges_by_account(&db).len(), 3);

    sandbox.reading("verify books.db").succeeds();
    let report = sandbox
        .paysluice("report books.db --until 2026-06-02")
        .succeeds();
    assert!(
        report.stdout.contains("1 gone from the platform"),
        "{}",
        report.stdout
    );
}

#[test]
fn a_seller_that_fails_holds_up_no_other_and_leads_the_status() {
    let (sandbox, ids) = platform(7);
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, &format!("{LISTS} --connected all")).succeeds();
    let changed: Vec<_> = ids
        .iter()
        .map(|id| (id, seller(&sandbox, id).ids("charges").unwrap().remove(0)))
        .collect();
    for (id, charge) in &changed {
        let edit = Change::new().set("description", "edited");
        seller(&sandbox, id)
            .update("charges", charge, edit)
            .unwrap();
    }
    let (failing, path) = (changed[3].0, format!("charges/{}", changed[3].1));
    sandbox.sim.refuse_stripe_path(&path, 400, None);
    sync(&sandbox, &db, LISTS).fails(1, &[failing, &changed[3].1]);
    let arrived = "SELECT count(*) FROM stripe_charges WHERE content LIKE '%edited%'";
    assert_eq!(db.query(arrived), ["6"]);
    let status = sandbox.paysluice("status books.db").succeeds().stdout;
    let lines: Vec<_> = status.lines().collect();
    assert!(
        lines[0].contains("8 accounts; 7 synced, 1 in need of attention"),
        "{status}"
    );
    assert!(
        lines[1].contains(failing) && lines[1].contains("failed"),
        "{status}"
    );

    sandbox.sim.allow_stripe_path(&path);
    sync(&sandbox, &db, LISTS).succeeds();
    assert_eq!(db.query(arrived), ["7"]);
}

#[test]
fn a_difference_names_its_account_and_a_repair_touches_no_other() {
    let (sandbox, ids) = platform(2);
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, &format!("{LISTS} --connected all")).succeeds();
    db.execute(&format!(
        "DELETE FROM stripe_charges WHERE account_id <> '{PLATFORM}'"
    ));
    sandbox
        .reading("verify books.db")
        .fails(1, &["2 rows", &ids[0], &ids[1], "--repair"]);
    sandbox
        .reading(&format!("verify books.db --account {PLATFORM}"))
        .succeeds();
    sandbox
        .reading(&format!("verify books.db --repair --account {}", ids[1]))
        .succeeds();
    assert_eq!(
        charges_by_account(&db),
        counted(&[(PLATFORM, 1), (&ids[1], 1)])
    );

    seller(&sandbox, &ids[1]).skew_balance("usd", 5);
    for _ in 0..2 {
        sandbox.sim.advance(13 * HOUR);
        sync(&sandbox, &db, LISTS).succeeds();
    }
    let report = sandbox
        .paysluice("report books.db")
        .fails(1, &[&ids[1], "differs by 0.05"]);
    let lead = format!(
        "3 accounts: 2 reconciled, 1 with a difference.\nStripe USD of {}: differs",
        ids[1]
    );
    assert!(report.stdout.contains(&lead), "{}", report.stdout);
}

#[test]
fn an_export_into_a_database_takes_the_sellers_range() {
    let (sandbox, ids) = platform(1);
    let export = "export stripe charges --connected all --until 1h --out books.db";
    let until = format!("--until {}", sandbox.sim.now() - HOUR);
    sandbox
        .reading(&export.replace("--until 1h", &until))
        .succeeds();
    let db = Database::sqlite(&sandbox);
    assert_eq!(
        charges_by_account(&db),
        counted(&[(PLATFORM, 1), (&ids[0], 1)])
    );
}

/// Two shops with one seed have the same ids throughout.
fn twin_shop(name: &str) -> Sandbox {
    let mut scenario = Scenario {
        shop: Some(Shop {
            sales: 20,
            days: 20,
        }),
        ..Scenario::default()
    };
    scenario.stripe.account_id = Some(format!("acct_{name}"));
    scenario.paypal.account_number = name.to_uppercase();
    Sandbox::new(scenario)
}

#[test]
fn a_further_account_needs_the_flag_once_and_shares_no_row_even_if_all_ids_are_equal() {
    let rows_of = |db: &Database, name: &str| {
        let (stripe, paypal) = (format!("acct_{name}"), name.to_uppercase());
        [
            format!("stripe_invoice_lines WHERE account_id = '{stripe}'"),
            format!("stripe_charges WHERE account_id = '{stripe}'"),
            format!("paypal_transactions WHERE account_number = '{paypal}'"),
            format!("ledger WHERE account IN ('{stripe}', '{paypal}')"),
        ]
        .map(|rows| sorted(db.query(&format!("SELECT * FROM {rows}"))))
    };
    for database in [Database::sqlite, Database::postgres] {
        let (first, second) = (twin_shop("one"), twin_shop("two"));
        let db = database(&first);
        let sync = format!("sync --since 2026-05-01 --out {}", db.address());
        first.reading(&sync).succeeds();
        let before = rows_of(&db, "one");

        second
            .reading(&sync)
            .run()
            .exited(1)
            .said("`acct_one`")
            .said("`ONE`")
            .said("--add-account");
        second.reading(&sync).arg("--add-account").succeeds();
        let charge = second.sim.stripe().ids("charges").unwrap().remove(0);
        second
            .sim
            .stripe()
            .update("charges", &charge, Change::new())
            .unwrap();
        second.reading(&sync).succeeds();
        assert_eq!(rows_of(&db, "one"), before);
        assert_eq!(
            rows_of(&db, "two").map(|it| it.len()),
            before.map(|it| it.len())
        );

        for (shop, other) in [(&first, "acct_two"), (&second, "acct_one")] {
            shop.reading(&format!("verify {}", db.address()))
                .succeeds()
                .said(other);
        }
        let report = first
            .paysluice(&format!("report {}", db.address()))
            .succeeds();
        assert!(
            report.stdout.contains("4 accounts: 4 reconciled."),
            "{}",
            report.stdout
        );
    }
}

#[test]
fn a_repeating_sync_of_one_account_does_not_keep_another_out() {
    let (first, second) = (twin_shop("one"), twin_shop("two"));
    let db = Database::sqlite(&first);
    sync(&first, &db, LISTS).succeeds();
    let before = first.requests();
    let mut repeating = sync(&first, &db, &format!("{LISTS} --every 1h")).spawn();
    repeating.reaches("its first request", || first.requests() > before);
    sync(&second, &db, &format!("{LISTS} --add-account")).succeeds();
    sync(&second, &db, LISTS).succeeds();
    sync(&first, &db, LISTS).fails(75, &["another run"]);
    let live = sync(&second, &db, "--add-account").env("STRIPE_SECRET_KEY", "sk_live_x");
    live.fails(1, &["mode"]);
}

#[test]
fn rows_get_their_account_once_the_key_may_read_it() {
    let (sandbox, _) = platform(0);
    let db = Database::sqlite(&sandbox);
    sandbox.sim.forbid_stripe("account", true);
    sync(&sandbox, &db, LISTS).succeeds();
    assert_eq!(charges_by_account(&db), ["|1"]);
    sandbox.sim.forbid_stripe("account", false);
    sync(&sandbox, &db, LISTS).succeeds();
    assert_eq!(charges_by_account(&db), counted(&[(PLATFORM, 1)]));
    assert_eq!(
        db.query("SELECT account FROM ledger UNION SELECT account FROM _balances"),
        [PLATFORM]
    );
    sandbox.reading("verify books.db").succeeds();
}

#[test]
fn only_rows_that_change_get_a_later_synced_at() {
    for database in [Database::sqlite, Database::postgres] {
        let shop = twin_shop("one");
        let db = database(&shop);
        let sync = || {
            shop.reading(&format!("sync --since 2026-05-01 --out {}", db.address()))
                .succeeds()
        };
        sync();
        let last = db
            .query("SELECT max(changed_at) FROM _changed_days")
            .remove(0);
        let changed = |table: &str| {
            db.query(&format!(
                "SELECT id FROM {table} WHERE _synced_at > '{last}'"
            ))
        };
        let days = format!(
            "SELECT table_name, day FROM _changed_days WHERE changed_at > '{last}' ORDER BY 1"
        );
        sync();
        assert_eq!(db.query(&days), [""; 0]);

        let old = shop.sim.stripe().objects("charges").unwrap().pop().unwrap();
        let id = old["id"].as_str().unwrap();
        shop.sim
            .stripe()
            .update("charges", id, Change::new())
            .unwrap();
        sync();
        assert_eq!(changed("stripe_charges"), [id]);
        let created = jiff::Timestamp::from_second(old["created"].as_i64().unwrap()).unwrap();
        let charges = format!("stripe_charges|{}", created.strftime("%F"));
        assert_eq!(db.query(&days), [&*charges, "stripe_events|2026-06-01"]);
    }
}

#[test]
fn a_seller_that_is_stored_without_its_id_is_not_stored_again_through_its_platform() {
    let (shop, (platform, _)) = (twin_shop("one"), platform(1));
    let db = Database::sqlite(&shop);
    shop.sim.forbid_stripe("account", true);
    sync(&shop, &db, LISTS).succeeds();
    let with_sellers = format!("{LISTS} --add-account --connected all");
    sync(&platform, &db, &with_sellers).fails(1, &["whose id is unknown"]);
    shop.sim.forbid_stripe("account", false);
    sync(&shop, &db, LISTS).succeeds();
    sync(&platform, &db, &with_sellers).succeeds();
    assert_eq!(charges_by_account(&db).len(), 3);
}

#[test]
fn a_dropped_ledger_gets_back_the_rows_of_a_seller_that_has_left() {
    let (sandbox, ids) = platform(1);
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, &format!("{LISTS} --connected all")).succeeds();
    sandbox.sim.stripe().leave_platform(&ids[0]).unwrap();
    sync(&sandbox, &db, LISTS).succeeds();
    db.execute("DROP TABLE ledger");
    sync(&sandbox, &db, LISTS).succeeds();
    let export = sandbox.paysluice(&format!("export ledger books.db --account {}", ids[0]));
    assert_eq!(export.succeeds().stdout.lines().count(), 1);
}

#[test]
fn the_ledger_of_a_seller_that_left_during_its_backfill_does_not_pass_for_whole() {
    let (sandbox, ids) = platform(1);
    let (db, own) = (Database::sqlite(&sandbox), seller(&sandbox, &ids[0]));
    let now = sandbox.sim.now().as_second();
    let days = now - 9 * 86_400..now - 86_400;
    own.create_many("balance_transactions", 6, days, Change::new())
        .unwrap();
    let middle = own.ids("balance_transactions").unwrap().remove(3);
    sandbox.sim.refuse_stripe_path(
        &format!("balance_transactions?starting_after={middle}"),
        400,
        None,
    );
    let small_pages = "--set stripe.page_size=1 --set stripe.concurrency=1";
    sync(
        &sandbox,
        &db,
        &format!("{LISTS} --connected all {small_pages}"),
    )
    .run()
    .exited(1);
    sandbox.sim.stripe().leave_platform(&ids[0]).unwrap();
    sync(&sandbox, &db, LISTS).succeeds();
    sandbox
        .paysluice("export ledger books.db")
        .succeeds()
        .said("some are missing");
    let own_rows = sandbox.paysluice(&format!("export ledger books.db --account {}", ids[0]));
    own_rows.fails(75, &["No sync can read the rest"]);
}

#[test]
fn all_is_remembered_only_once_the_accounts_could_be_listed() {
    let (sandbox, _) = platform(1);
    let db = Database::sqlite(&sandbox);
    sandbox.sim.forbid_stripe("accounts", true);
    sync(&sandbox, &db, &format!("{LISTS} --connected all")).fails(1, &["the connected accounts"]);
    sync(&sandbox, &db, LISTS).succeeds();
}
