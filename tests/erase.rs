//! `erase`.

use std::time::Duration;

use paysluice_sim::{Change, Movement, Scenario, Shop};
use serde_json::json;

use crate::{
    personal_data::everything_in,
    support::{Call, Database, Sandbox, sorted},
};

const EMAIL: &str = "zora.q@example.org";
/// In everything that is hers. Most of that does not have her email.
const NAME: &str = "Zoraida";
const NEIGHBOUR: &str = "Quillon";

struct World {
    sandbox: Sandbox,
    customer: String,
}

impl World {
    fn new() -> Self {
        let sandbox = Sandbox::new(Scenario {
            shop: Some(Shop {
                sales: 20,
                days: 30,
            }),
            ..Scenario::default()
        });
        let her = Change::new()
            .set("email", "Zora.Q@example.org")
            .set("name", NAME);
        let customer = sandbox.sim.stripe().create("customers", her).unwrap();
        let world = Self { sandbox, customer };
        world.purchase(Change::new().set("customer", &*world.customer), NAME);
        let guest = json!({"email": EMAIL, "name": NAME});
        world.purchase(Change::new().set("billing_details", guest), NAME);
        let invoice = Change::new().set("customer", &*world.customer);
        world.create(
            "invoices",
            invoice.set_item("lines", 0, "description", NAME),
        );

        let paypal = world.sandbox.sim.paypal();
        let payment = Movement::new("T0006", "EUR", 900).subject(NAME);
        let payment = paypal.add(payment.text("buyer_email", EMAIL));
        paypal.add(
            Movement::new("T1107", "EUR", -900)
                .refers_to(&payment)
                .subject(NAME),
        );

        // He was referred by her, which makes neither him nor his purchase hers.
        let neighbour = Change::new().set("metadata", json!({"referrer_email": EMAIL}));
        let neighbour = world.create("customers", neighbour);
        world.purchase(Change::new().set("customer", neighbour), NEIGHBOUR);
        world.sandbox.sim.advance(Duration::from_hours(5));
        world
    }

    fn create(&self, list: &str, change: Change) -> String {
        self.sandbox.sim.stripe().create(list, change).unwrap()
    }

    /// A charge, and objects that point to it and to no customer.
    fn purchase(&self, charge: Change, name: &str) {
        let described = || Change::new().set("description", name);
        let intent = self.create("payment_intents", described());
        let charge = self.create("charges", charge.set("payment_intent", intent));
        let refund = self.create("refunds", described().set("charge", &*charge));
        for source in [charge, refund] {
            self.create("balance_transactions", described().set("source", source));
        }
    }

    fn run(&self, command: &str, db: &Database) -> Call {
        let call = match command.starts_with("erase") {
            true => self.sandbox.paysluice(command),
            false => self.sandbox.reading(command),
        };
        call.arg(db.address())
            .env("PAYSLUICE_HASH_KEY", "pepper-and-nutmeg")
    }

    fn sync(&self, db: &Database, flags: &str) {
        self.sandbox
            .reading(&format!("sync --since 2026-04-01 {flags}"))
            .arg("--out")
            .arg(db.address())
            .env("PAYSLUICE_HASH_KEY", "pepper-and-nutmeg")
            .succeeds();
    }

    #[track_caller]
    fn assert_no_trace(&self, db: &Database) {
        let all = everything_in(&self.sandbox, db).to_lowercase();
        assert!(!all.contains(&NAME.to_lowercase()), "her name is left");
        assert!(!all.contains(EMAIL), "her email is left");
    }
}

#[test]
fn it_reaches_all_that_points_to_her_leaves_the_rest_and_holds_for_later_rows() {
    for (is_sqlite, by_email) in [(true, true), (false, true), (true, false)] {
        let world = World::new();
        let sandbox = &world.sandbox;
        let db = if is_sqlite {
            Database::sqlite(sandbox)
        } else {
            Database::postgres(sandbox)
        };
        world.sync(&db, "");
        let others = || {
            let books = db.query("SELECT source_id, net, reference FROM ledger");
            let emails = db.query("SELECT email FROM stripe_customers WHERE email LIKE '%example.com' AND CAST(metadata AS text) NOT LIKE '%referrer%'");
            let his = db.query(&format!(
                "SELECT source_id FROM ledger WHERE description = '{NEIGHBOUR}'"
            ));
            (sorted(books), sorted(emails), his.len())
        };
        let before = others();
        assert!(before.2 == 2 && !before.1.is_empty());

        let person = if by_email {
            format!("--email {EMAIL}")
        } else {
            format!("--customer {}", world.customer)
        };
        let erased = world.run(&format!("erase {person}"), &db).succeeds();
        for line in [
            "2 rows in stripe_refunds",
            "4 rows in stripe_balance_transactions",
            "6 rows in ledger",
            "stripe_events",
        ] {
            assert!(erased.stdout.contains(line), "{}", erased.stdout);
        }
        let printed = erased.stdout + &erased.stderr;
        assert!(!printed.contains(EMAIL) && !printed.contains(&world.customer));
        assert_eq!(others(), before);
        if !by_email {
            // Her email counts in another customer's row only if it is the email that is erased.
            assert!(!everything_in(sandbox, &db).contains(NAME));
            world.run(&format!("erase --email {EMAIL}"), &db).succeeds();
        }
        world.assert_no_trace(&db);
        assert!(
            !db.query("SELECT mark FROM _erased")
                .concat()
                .contains(&world.customer)
        );
        world.run("verify", &db).succeeds();

        world.purchase(Change::new().set("customer", &*world.customer), NAME);
        let renamed = Change::new().set("description", NAME);
        sandbox
            .sim
            .stripe()
            .update("customers", &world.customer, renamed)
            .unwrap();
        sandbox.sim.advance(Duration::from_hours(30));
        world.sync(&db, "");
        world.assert_no_trace(&db);
        world
            .run("verify --repair", &db)
            .succeeds()
            .said("No differences");
    }
}

#[test]
fn a_row_that_came_before_the_one_that_ties_it_to_her_is_erased_when_that_comes() {
    let world = World::new();
    let db = Database::sqlite(&world.sandbox);
    world.sync(&db, "stripe --resources refunds,balance_transactions");
    let erased = world.run(&format!("erase --email {EMAIL}"), &db).succeeds();
    assert!(erased.stdout.contains("No stored row"));
    world.sync(&db, "");
    world.assert_no_trace(&db);
}

#[test]
fn a_customer_counts_at_any_depth_and_a_guest_with_another_email_is_someone_else() {
    let world = World::new();
    let hers = json!({"customer": world.customer, "name": NAME});
    world.create(
        "payment_records",
        Change::new().set("customer_details", hers),
    );
    let his = Change::new()
        .set("billing_details", json!({"email": "bob@example.net"}))
        .set("metadata", json!({"referrer": EMAIL}));
    world.purchase(his, "Bobbin");
    world.sandbox.sim.advance(Duration::from_hours(1));
    let db = Database::sqlite(&world.sandbox);
    world.sync(&db, "");
    world.run(&format!("erase --email {EMAIL}"), &db).succeeds();
    world.assert_no_trace(&db);
    let his_refunds = "SELECT count(*) FROM stripe_refunds WHERE description = 'Bobbin'";
    assert_eq!(db.query(his_refunds), ["1"]);
}

#[test]
fn an_email_that_is_learnt_later_reaches_the_other_providers_old_rows() {
    let world = World::new();
    world.sandbox.sim.advance(Duration::from_hours(24 * 20));
    let db = Database::sqlite(&world.sandbox);
    world.sync(&db, "--resources events");
    world.sync(&db, "paypal");
    db.execute("DELETE FROM stripe_events");
    world
        .run(&format!("erase --customer {}", world.customer), &db)
        .succeeds();
    let hers = format!("SELECT count(*) FROM paypal_transactions WHERE content LIKE '%{EMAIL}%'");
    assert_eq!(db.query(&hers), ["1"]);
    world.sync(&db, "stripe --resources customers");
    world.sync(&db, "paypal");
    assert_eq!(db.query(&hers), ["0"]);
}

#[test]
fn a_sync_finishes_an_erase_that_failed_after_it_had_stored_its_marks() {
    let world = World::new();
    world.sandbox.sim.advance(Duration::from_hours(24 * 60));
    let db = Database::sqlite(&world.sandbox);
    world.sync(&db, "");
    db.execute("CREATE TRIGGER stop BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'no'); END");
    world
        .run(&format!("erase --email {EMAIL}"), &db)
        .run()
        .exited(1);
    db.execute("DROP TRIGGER stop");
    assert!(everything_in(&world.sandbox, &db).contains(NAME));
    world.sync(&db, "");
    world.assert_no_trace(&db);
}

#[test]
fn postgresql_keeps_no_sample_of_her_in_its_statistics() {
    let world = World::new();
    let db = Database::postgres(&world.sandbox);
    world.sync(&db, "");
    db.execute("ANALYZE");
    let samples = format!("SELECT attname FROM pg_stats s WHERE s::text LIKE '%{NAME}%'");
    assert!(!db.query(&samples).is_empty());
    world.run(&format!("erase --email {EMAIL}"), &db).succeeds();
    assert_eq!(db.query(&samples), [""; 0]);
}

#[test]
fn a_sync_clears_the_file_after_an_erase_that_was_cut_short() {
    let world = World::new();
    let db = Database::sqlite(&world.sandbox);
    world.sync(&db, "");
    db.execute(
        "PRAGMA secure_delete = OFF;
         CREATE TABLE notes AS SELECT hex(zeroblob(2000000)) || 'Leftover' AS note;
         DROP TABLE notes;
         INSERT INTO _paysluice (key, value) VALUES ('personal_data.purge_due', '')",
    );
    assert!(everything_in(&world.sandbox, &db).contains("Leftover"));
    world.sync(&db, "");
    assert!(!everything_in(&world.sandbox, &db).contains("Leftover"));
}

#[test]
fn it_finds_her_by_email_where_emails_are_hashed() {
    let world = World::new();
    let db = Database::sqlite(&world.sandbox);
    world.sync(&db, "stripe --personal-data hash");
    let erased = world.run(&format!("erase --email {EMAIL}"), &db).succeeds();
    erased.said("verify --repair");
    let hers = format!(
        "SELECT name, email FROM stripe_customers WHERE id = '{}'",
        world.customer
    );
    assert_eq!(db.query(&hers), ["NULL|NULL"]);
    assert_eq!(
        db.query("SELECT count(*) FROM stripe_refunds WHERE description IS NOT NULL"),
        ["1"]
    );
    world.run("verify", &db).succeeds();
}

#[test]
fn a_mistake_is_refused_without_quoting_the_person() {
    let world = World::new();
    let db = Database::sqlite(&world.sandbox);
    world.run("erase", &db).fails(2, &["required"]);
    let refused = world
        .run("erase --email Zoraida", &db)
        .fails(2, &["one address"]);
    assert!(!refused.stderr.contains(NAME));
    world
        .run(&format!("erase --email mailto:{EMAIL}"), &db)
        .fails(2, &["one address"]);
    world
        .run(&format!("erase --customer {EMAIL}"), &db)
        .fails(2, &["with --email"]);
    world
        .run(&format!("erase --email {EMAIL}"), &db)
        .fails(1, &["no sync has written"]);
    assert_eq!(world.sandbox.tree(""), ["tmp"]);
}
