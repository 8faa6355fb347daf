//! `--personal-data` and `--keep-field`.

use std::{fs, time::Duration};

use paysluice_sim::{Change, Movement, Scenario, Shop, StripeResource};
use paysluice_stripe::{Resource, harmless};
use serde_json::{Value, json};

use crate::support::{Call, Database, Sandbox, json_lines, sorted};

const MARKER: &str = "Pl4nted";
const KEY: &str = "PAYSLUICE_HASH_KEY";
/// From `printf ada@example.com | openssl dgst -sha256 -hmac pepper-and-nutmeg`.
const ADAS_HASH: &str = "0da582fa8d01bec7f32d2a38a043feb93edae13d62c019e5f7e525799c2a91ca";

/// Names that never hold harmless text, whatever is declared, outside the merchant's catalogue.
const ALWAYS_PERSONAL: &str = "name first_name last_name email phone line1 line2 city postal_code \
    description ip ip_address last4 fingerprint receipt_email receipt_url customer_email customer_name \
    customer_phone client_reference_id statement_descriptor account_holder_name routing_number filename";
const CATALOGUE: [&str; 6] = [
    "product",
    "price",
    "plan",
    "coupon",
    "tax_rate",
    "shipping_rate",
];

/// Puts the marker into each field that is text or null, unless it is declared harmless, and adds
/// fields and a kind of object that nobody knows.
fn plant(value: &mut Value, kind: &str, path: &str) {
    match value {
        Value::Object(fields) => {
            let own_kind = fields
                .get("object")
                .and_then(Value::as_str)
                .map(str::to_owned);
            let (kind, path) = own_kind.as_deref().map_or((kind, path), |kind| (kind, ""));
            for (name, inner) in fields.iter_mut() {
                plant(
                    inner,
                    kind,
                    format!("{path}.{name}").trim_start_matches('.'),
                );
            }
            let novel = json!({"object": "novel", "name": MARKER, "status": [MARKER]});
            fields.insert("novel".into(), json!({"id": MARKER, "inner": novel}));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| plant(item, kind, path)),
        Value::String(_) | Value::Null => {
            let is_personal = ALWAYS_PERSONAL
                .split(' ')
                .any(|name| path.rsplit('.').next() == Some(name));
            if !harmless().contains(kind, path) || is_personal && !CATALOGUE.contains(&kind) {
                *value = MARKER.into();
            }
        }
        _ => {}
    }
}

/// The planted fields of an object, but for those without which it could not be read.
fn planted(mut object: Value) -> impl Iterator<Item = (String, Value)> {
    let original = object.clone();
    plant(&mut object, "", "");
    object["metadata"] = json!({"note": MARKER, "object": "product", "name": MARKER});
    let Value::Object(fields) = object else {
        unreachable!()
    };
    fields.into_iter().filter(move |(name, value)| {
        let is_built_in = ["created", "date"].contains(&name.as_str()) || name.contains("amount");
        !is_built_in && value["object"] != "list" && original[name] != *value
    })
}

/// An account with a planted object in each list and nested list, each also in an event.
fn marked_account() -> Sandbox {
    let mut scenario = Scenario::default();
    scenario.stripe.issuing = true;
    let sandbox = Sandbox::new(scenario);
    let stripe = sandbox.sim.stripe();
    for list in StripeResource::all() {
        let with_entries = list
            .lists()
            .fold(Change::new(), |change, name| change.items(name, 1));
        let id = stripe.create(list.path, with_entries).unwrap();
        let fields = planted(stripe.object(list.path, &id).unwrap());
        let mut change = fields.fold(Change::new(), |change, (name, value)| {
            change.set(&name, value)
        });
        for nested in list.lists() {
            for (name, value) in planted(stripe.items(list.path, nested).unwrap().remove(0).1) {
                change = change.set_item(nested, 0, &name, value);
            }
        }
        stripe.update(list.path, &id, change).unwrap();
    }
    let discount = stripe
        .create("discounts", Change::new().set("novel", MARKER))
        .unwrap();
    stripe
        .create("subscriptions", Change::new().set("discounts", [discount]))
        .unwrap();
    let mut payment = Movement::new("T0006", "EUR", 500);
    for field in [
        "transaction_subject",
        "transaction_note",
        "custom_field",
        "novel",
    ] {
        payment = payment.text(field, MARKER);
    }
    sandbox.sim.paypal().add(payment);
    sandbox.sim.advance(Duration::from_hours(5));
    sandbox
}

fn every_list() -> String {
    let names = Resource::with_tables().map(Resource::name);
    format!("--resources {}", Vec::from_iter(names).join(","))
}

/// All that can be read of a database: its files, or its rows as text.
pub(crate) fn everything_in(sandbox: &Sandbox, db: &Database) -> String {
    let text = |name: &String| {
        String::from_utf8_lossy(&fs::read(sandbox.path(name)).unwrap()).into_owned()
    };
    match db {
        Database::Sqlite(_) => sandbox
            .tree("")
            .iter()
            .filter(|it| it.contains("books.db"))
            .map(text)
            .collect(),
        Database::Postgres { .. } => {
            let rows =
                |table: &String| db.query(&format!("SELECT t::text FROM {table} t")).concat();
            db.tables().iter().map(rows).collect()
        }
    }
}

fn sync(sandbox: &Sandbox, db: &Database, flags: &str) -> Call {
    let call = sandbox.reading(&format!("sync --since 2026-04-01 {flags}"));
    call.arg("--out")
        .arg(db.address())
        .env(KEY, "pepper-and-nutmeg")
}

fn verify(sandbox: &Sandbox, db: &Database) -> Call {
    sandbox
        .reading("verify")
        .arg(db.address())
        .env(KEY, "pepper-and-nutmeg")
}

fn unmarked_tables(db: &Database) -> Vec<String> {
    let is_unmarked = |table: &String| {
        let column = if table.starts_with("ledger") {
            "description"
        } else {
            "content"
        };
        let marked =
            format!("SELECT 1 FROM {table} WHERE CAST({column} AS text) LIKE '%{MARKER}%'");
        !table.starts_with('_') && db.query(&marked).is_empty()
    };
    db.tables().into_iter().filter(is_unmarked).collect()
}

#[track_caller]
fn assert_unmarked(text: &str) {
    let at = text.to_lowercase().find(&MARKER.to_lowercase());
    let before = at.map(|at| String::from_utf8_lossy(&text.as_bytes()[at.saturating_sub(200)..at]));
    assert_eq!(before, None);
}

#[test]
fn no_planted_marker_reaches_a_database_or_stays_in_one_that_gets_a_stricter_setting() {
    for (is_sqlite, modes) in [
        (true, ["hash", "drop"]),
        (true, ["keep", "hash"]),
        (false, ["keep", "drop"]),
    ] {
        let sandbox = marked_account();
        let db = if is_sqlite {
            Database::sqlite(&sandbox)
        } else {
            Database::postgres(&sandbox)
        };
        for mode in modes {
            let flags = format!("{} --personal-data {mode}", every_list());
            assert_unmarked(&sync(&sandbox, &db, &flags).succeeds().stderr);
            match mode {
                "keep" => assert_eq!(unmarked_tables(&db), [""; 0]),
                _ => assert_unmarked(&everything_in(&sandbox, &db)),
            }
            verify(&sandbox, &db).succeeds();
        }
    }
}

#[test]
fn no_planted_marker_reaches_a_file() {
    let sandbox = marked_account();
    sync(&sandbox, &Database::sqlite(&sandbox), "").succeeds();
    let lists = Resource::ALL
        .iter()
        .map(|list| format!("export stripe {list}"));
    for (at, export) in lists
        .chain(["export paypal --since 2026-04-01".into()])
        .enumerate()
    {
        let call = sandbox
            .reading(&export)
            .args("--personal-data")
            .arg(["hash", "drop"][at % 2]);
        let rows = call.env(KEY, "pepper-and-nutmeg").succeeds().stdout;
        assert!(rows.contains("novel"), "{export}");
        assert_unmarked(&rows);
    }
    let ledger = |flags| {
        sandbox
            .paysluice("export ledger books.db")
            .args(flags)
            .succeeds()
            .stdout
    };
    assert!(ledger("").contains(MARKER));
    assert_unmarked(&ledger("--personal-data drop"));
}

fn shop() -> Sandbox {
    let sandbox = Sandbox::new(Scenario {
        shop: Some(Shop {
            sales: 60,
            days: 40,
        }),
        ..Scenario::default()
    });
    let ada = Change::new()
        .set("email", " Ada@Example.com")
        .set("name", "Ada Roe");
    let ada = ada.set("metadata", json!({"order_id": "A-1", "note": "Ada's"}));
    sandbox.sim.stripe().create("customers", ada).unwrap();
    sandbox
}

#[test]
fn a_hash_joins_across_the_providers_and_the_books_stay() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    let figures = || {
        let joined = "SELECT c.id, c.address_country, p.transaction_id FROM stripe_customers c
            JOIN paypal_transactions p ON p.payer_email = c.email";
        let ledger = db.query("SELECT source_id, net, category, reference FROM ledger");
        (
            sorted(db.query(joined)),
            sorted(ledger),
            sorted(db.query("SELECT name FROM stripe_products")),
        )
    };
    sync(&sandbox, &db, "").succeeds();
    let before = figures();
    assert!(!before.0.is_empty());
    sync(
        &sandbox,
        &db,
        "--personal-data hash --keep-field metadata.order_id",
    )
    .succeeds();
    assert_eq!(figures(), before);
    let adas =
        format!("SELECT metadata ->> 'order_id' FROM stripe_customers WHERE email = '{ADAS_HASH}'");
    assert_eq!(db.query(&adas), ["A-1"]);

    // The setting is remembered, and nothing is hashed a second time.
    sandbox.sim.advance(Duration::from_hours(30));
    sync(&sandbox, &db, "").succeeds();
    assert_eq!(db.query(&adas), ["A-1"]);
    sync(&sandbox, &db, "--keep-field=").succeeds();
    assert_eq!(db.query(&adas)[0].len(), 64);
    verify(&sandbox, &db).succeeds();
    assert!(!everything_in(&sandbox, &db).contains("@example.com"));
}

#[test]
fn a_looser_setting_reads_everything_again() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    let emails = "SELECT (SELECT count(billing_details_email) FROM stripe_charges) > 0,
        (SELECT count(payer_email) FROM paypal_transactions) > 0, (SELECT count(name) FROM stripe_customers) > 0";
    sync(&sandbox, &db, "--personal-data drop").succeeds();
    assert_eq!(db.query(emails), ["0|0|0"]);
    sync(
        &sandbox,
        &db,
        "--keep-field billing_details_email --keep-field payer_info.email_address",
    )
    .succeeds();
    assert_eq!(db.query(emails), ["1|1|0"]);
    verify(&sandbox, &db).succeeds();
    sync(&sandbox, &db, "--personal-data keep").succeeds();
    assert_eq!(db.query(emails), ["1|1|1"]);
    verify(&sandbox, &db).succeeds();
}

#[test]
fn a_hash_that_outlived_a_looser_setting_is_not_hashed_again() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, "stripe --personal-data hash").succeeds();
    let events = || sorted(db.query("SELECT content FROM stripe_events"));
    let before = events();
    // Stripe serves events for 30 days.
    sandbox.sim.advance(Duration::from_hours(31 * 24));
    sync(&sandbox, &db, "stripe --keep-field email").succeeds();
    sync(&sandbox, &db, "stripe --keep-field=")
        .succeeds()
        .said("scrubbed");
    let after = events();
    assert!(before.iter().any(|event| event.contains(r#""email":""#)));
    assert!(before.iter().all(|event| after.contains(event)));
}

#[test]
fn nothing_is_scrubbed_for_refused_credentials_another_account_or_a_misspelt_field() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, "stripe").succeeds();
    let emails = || db.query("SELECT count(email) FROM stripe_customers");
    let before = emails();
    assert_ne!(before, ["0"]);

    let dropping = "stripe --personal-data drop";
    sync(&sandbox, &db, dropping)
        .env("STRIPE_SECRET_KEY", "bad_key")
        .fails(1, &["401"]);
    let mut scenario = Scenario::default();
    scenario.stripe.account_id = Some("acct_other".into());
    let other = Sandbox::new(scenario);
    sync(&other, &db, dropping)
        .env("STRIPE_SECRET_KEY", "sk_test_other")
        .fails(1, &["acct_other"]);
    sync(
        &sandbox,
        &db,
        &format!("{dropping} --keep-field metdata.order_id"),
    )
    .fails(2, &["did you mean `metadata`"]);
    assert_eq!(emails(), before);
}

#[test]
fn a_missing_or_changed_hash_key_is_refused_before_anything_is_written_or_asked() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, "--personal-data hash")
        .without_env(KEY)
        .fails(2, &[KEY]);
    sandbox
        .reading("export stripe --personal-data hash --out a.csv")
        .fails(2, &[KEY]);
    sandbox
        .reading("export stripe --keep-field email --out a.csv")
        .fails(2, &["--personal-data"]);
    assert_eq!(
        (sandbox.tree(""), sandbox.requests()),
        (vec!["tmp".to_owned()], 0)
    );

    sync(&sandbox, &db, "--personal-data hash").succeeds();
    let (before, requests) = (everything_in(&sandbox, &db), sandbox.requests());
    let repair = || verify(&sandbox, &db).arg("--repair");
    let erase = || sandbox.paysluice("erase books.db --customer cus_1");
    let calls: [&dyn Fn() -> Call; 3] = [&|| sync(&sandbox, &db, ""), &repair, &erase];
    for call in calls {
        call().without_env(KEY).fails(2, &[KEY]);
        call().env(KEY, "...").fails(2, &[KEY, "openssl rand"]);
        assert!(
            !call()
                .env(KEY, "paprika-and-cumin")
                .fails(1, &["another key"])
                .stderr
                .contains("paprika-and-cumin")
        );
    }
    assert!(everything_in(&sandbox, &db) == before && !before.contains("pepper-and-nutmeg"));
    assert_eq!(sandbox.requests(), requests);

    sandbox.write("key", "pepper-and-nutmeg\n");
    let export = sandbox.reading("export stripe customers --personal-data hash");
    let rows = json_lines(
        &export
            .env("PAYSLUICE_HASH_KEY_FILE", "key")
            .succeeds()
            .stdout,
    );
    assert!(
        rows.iter()
            .any(|row| row["email"] == ADAS_HASH && row["content"]["email"] == ADAS_HASH)
    );
}
