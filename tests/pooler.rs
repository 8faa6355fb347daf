//! Every command behind the real PgBouncer, in transaction mode.

use paysluice_sim::Fault;
use rustix::process::Signal;

use crate::support::{Call, Database, Sandbox, from_xtask};

const PAYPAL: &str = "sync paypal --since 2026-03-01";
const LEASES: &str = "SELECT writer FROM _paysluice_lease WHERE expires_at > now()";

/// The same database, through the pooler's pool of this name.
fn through_pooler(sandbox: &Sandbox, pool: &str) -> Database {
    let url = from_xtask("PAYSLUICE_TEST_PGBOUNCER_URL");
    Database::at(sandbox, url.replace("/postgres?", &format!("/{pool}?")))
}

fn pooled(sandbox: &Sandbox) -> Database {
    let name = Database::postgres(sandbox).query("SELECT current_database()");
    through_pooler(sandbox, &name[0])
}

fn paypal(sandbox: &Sandbox, db: &Database) -> Call {
    sandbox.reading(PAYPAL).arg("--out").arg(db.address())
}

#[test]
fn every_command_works_through_a_pool_of_one_and_leaves_its_session_as_it_was() {
    let sandbox = Sandbox::march(150, 120);
    let db = through_pooler(&sandbox, "single");
    // PgBouncer itself sets each client's name.
    let session = "SELECT name || '=' || setting FROM pg_settings WHERE name <> 'application_name'
        UNION ALL SELECT statement FROM pg_prepared_statements
        UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
        UNION ALL SELECT pg_my_temp_schema()::text";
    let before = db.query(session);
    let place = format!("{} --schema pooled", db.address());
    for command in [
        "doctor --out DB",
        "export stripe payment_intents --month 2026-03 --out DB",
        "sync --since 2026-03-01 --resources payment_intents,balance_transactions --out DB",
        "verify DB",
        "verify --repair DB",
    ] {
        sandbox.reading(&command.replace("DB", &place)).succeeds();
    }
    for command in [
        "status DB",
        "report DB",
        "export ledger DB --month 2026-03 --out ledger.csv",
    ] {
        sandbox.paysluice(&command.replace("DB", &place)).succeeds();
    }
    let job = format!(
        r#"source {{ Stripe {{ secret_key = ${{STRIPE_SECRET_KEY}}, api_base_url = ${{SIM}} }} }}
        sink {{ Jdbc {{ url = "{}", generate_sink_sql = true, database = single, table = "pooled.job" }} }}"#,
        db.jdbc_url()
    );
    sandbox.write("job.conf", job);
    sandbox.paysluice("run job.conf").succeeds();

    for (table, rows) in [
        ("stripe_payment_intents", "150"),
        ("paypal_transactions", "120"),
        ("job", "150"),
        ("_paysluice_lease", "0"),
    ] {
        assert_eq!(
            db.query(&format!("SELECT count(*) FROM pooled.{table}")),
            [rows]
        );
    }
    assert_eq!(db.query(session), before);
}

#[test]
fn a_second_sync_is_75_until_a_signal_ends_the_first() {
    let sandbox = Sandbox::march(0, 120);
    let db = pooled(&sandbox);
    let stalled = sandbox.fail_next(3, Fault::Stall);
    let mut first = paypal(&sandbox, &db).args("--every 1h").spawn();
    first.reaches("the stalled request", || sandbox.requests() >= stalled);
    paypal(&sandbox, &db).fails(75, &["another run"]);

    first.signal(Signal::TERM);
    first.wait().exited(143);
    paypal(&sandbox, &db).succeeds();
    assert_eq!(
        db.query("SELECT count(*) FROM paypal_transactions"),
        ["120"]
    );
}

#[test]
fn a_killed_sync_keeps_others_out_for_less_than_a_minute() {
    let sandbox = Sandbox::march(0, 120);
    let db = pooled(&sandbox);
    let stalled = sandbox.fail_next(3, Fault::Stall);
    let mut killed = paypal(&sandbox, &db).spawn();
    killed.reaches("the stalled request", || sandbox.requests() >= stalled);
    killed.signal(Signal::KILL);
    killed.wait().exited(-9);
    paypal(&sandbox, &db).fails(75, &["in a minute"]);

    db.execute("UPDATE _paysluice_lease SET expires_at = expires_at - interval '1min'");
    paypal(&sandbox, &db).succeeds();
    assert_eq!(
        db.query("SELECT count(*) FROM paypal_transactions"),
        ["120"]
    );
}

#[test]
fn a_repeating_sync_that_has_lost_its_lease_takes_a_new_one() {
    let sandbox = Sandbox::march(0, 10);
    let db = pooled(&sandbox);
    paypal(&sandbox, &db).succeeds();
    let mut repeating = paypal(&sandbox, &db).args("--every 1s").spawn();
    repeating.reaches("its lease", || db.query(LEASES) == ["paypal"]);
    db.execute("DELETE FROM _paysluice_lease");
    repeating.reaches("a new lease", || db.query(LEASES) == ["paypal"]);

    repeating.signal(Signal::INT);
    repeating.wait().stopped(130);
    assert_eq!(db.query(LEASES), [""; 0]);
}

#[test]
fn a_first_sync_that_is_refused_leaves_no_table() {
    let sandbox = Sandbox::march(0, 10);
    let db = pooled(&sandbox);
    sandbox.fail_next(1, Fault::status(401));
    paypal(&sandbox, &db).fails(1, &["401"]);
    assert_eq!(db.tables(), [""; 0]);
}
