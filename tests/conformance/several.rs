//! A job with several destinations stages them all before it publishes any.

use paysluice_sim::Fault;

use crate::support::{Bucket, Database, Sandbox};

const JOB: &str = r#"
source {
  Stripe { plugin_output = stripe, secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} }
  PayPal {
    plugin_output = paypal, api_base_url = ${SIM}, mock_mode = true
    client_id = ${PAYPAL_CLIENT_ID}, client_secret = ${PAYPAL_CLIENT_SECRET}
    start_date = "2026-03-01T00:00:00Z", end_date = "2026-04-01T00:00:00Z"
  }
}
sink {
  LocalFile { plugin_input = stripe, path = out/stripe }
  S3File { plugin_input = stripe, bucket = ${BUCKET}, path = stripe }
  Jdbc { plugin_input = stripe, url = "jdbc:sqlite:books.db", generate_sink_sql = true, table = stripe }
  Jdbc { plugin_input = paypal, url = ${POSTGRES}, generate_sink_sql = true, table = paypal }
}"#;

#[test]
fn a_failure_in_the_last_source_or_the_last_sink_publishes_nothing() {
    let sandbox = Sandbox::march(30, 30);
    let (bucket, postgres) = (Bucket::new(&sandbox), Database::postgres(&sandbox));
    sandbox.write("job.conf", JOB);
    let job = || {
        let call = sandbox.paysluice("run job.conf");
        bucket.open_to(call.env("POSTGRES", postgres.jdbc_url()))
    };
    let assert_nothing_is_published = || {
        assert_eq!(sandbox.tree(""), ["job.conf", "tmp"]);
        assert_eq!([bucket.keys(), bucket.unfinished_uploads()], [[""; 0]; 2]);
    };

    sandbox.fail_next(3, Fault::status(403));
    job().fails(1, &["PayPal", "403"]);
    assert_nothing_is_published();
    assert_eq!(postgres.tables(), [""; 0]);

    // A deferred trigger would refuse the rows only as they commit.
    postgres.execute(
        "CREATE TABLE paypal (
            account_number text, transaction_id text, transaction_event_code text,
            transaction_status text, transaction_initiation_date text, transaction_updated_date text,
            transaction_amount numeric, transaction_currency text, fee_amount numeric,
            fee_currency text, content text);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
        CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON paypal INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION refuse()",
    );
    job().fails(1, &["cannot load", "trigger"]);
    assert_nothing_is_published();

    postgres.execute("DROP TRIGGER refuse ON paypal");
    let run = job().succeeds();
    assert_eq!(run.stderr.matches("\nWrote ").count(), 4);
    assert_eq!((sandbox.tree("out").len(), bucket.keys().len()), (1, 1));
    let count = |table| format!("SELECT count(*) FROM {table}");
    assert_eq!(Database::sqlite(&sandbox).query(&count("stripe")), ["30"]);
    assert_eq!(postgres.query(&count("paypal")), ["30"]);
}

#[test]
fn drop_data_spares_a_file_that_another_sink_of_the_job_has_just_replaced() {
    let sandbox = Sandbox::march(3, 0);
    let job = r#"
        source { Stripe { plugin_output = a, secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} } }
        sink {
          LocalFile { plugin_input = a, path = out/latest, file_name_expression = all, is_enable_transaction = false }
          LocalFile { plugin_input = a, path = out, data_save_mode = DROP_DATA }
        }"#;
    sandbox.write("job.conf", job);
    sandbox.write("out/latest/all_0.csv", "old");
    sandbox.write("out/stale.csv", "old");
    sandbox.paysluice("run job.conf").succeeds();
    let files = sandbox.tree("out");
    let rows = files.iter().map(|file| sandbox.read(file).lines().count());
    assert_eq!(rows.collect::<Vec<_>>(), [3, 3], "{files:?}");
}
