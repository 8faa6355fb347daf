use paysluice_job::{Job, Variables};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{PAYPAL, STRIPE, idle_variables};

/// Builds a job in which `STRIPE` and `PAYPAL` stand for open source blocks.
/// A missing `source` or `sink` is filled in.
fn build(text: &str) -> Result<Job, String> {
    let mut text = text.to_owned();
    for (section, block) in [("source {", "STRIPE }"), ("sink {", "Console {}")] {
        if !text.contains(section) {
            text += &format!("\n{section} {block} }}");
        }
    }
    let text = text.replace("STRIPE", STRIPE).replace("PAYPAL", PAYPAL);
    Job::parse("job.conf", &text, &idle_variables()).map_err(|error| error.to_string())
}

/// Each job has a `^` where its message must point.
#[track_caller]
fn assert_refuses(cases: &[(&str, &str)]) {
    for (marked, expected) in cases {
        let (before, after) = marked.split_once('^').unwrap();
        let message = build(&format!("{before}{after}")).expect_err(marked);
        let before = before.replace("STRIPE", STRIPE).replace("PAYPAL", PAYPAL);
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().unwrap().len() + 1;
        let is_placed = message.starts_with(&format!("job.conf:{line}:{column}: "));
        assert!(
            is_placed && message.contains(expected),
            "{marked}\n{message}"
        );
    }
}

#[test]
fn unknown_names_get_a_suggestion_and_the_allowed_ones() {
    assert_refuses(&[
        (
            "source { ^Strip {} }",
            "`Strip` (did you mean `Stripe`?); the sources are: PayPal, Stripe",
        ),
        (
            "sink { ^Kafka {} }",
            "`Kafka`; the sinks are: Console, Jdbc, LocalFile, S3File",
        ),
        (
            "transform { ^Sql {} }",
            "the transforms are: FieldMapper, Filter, JsonPath",
        ),
        ("^transforms { Filter {} }", "(did you mean `transform`?)"),
        (
            "source { STRIPE\n ^pageSize = 1 } }",
            "`pageSize` (did you mean `page_size`?); it takes: ",
        ),
        (
            "source { PAYPAL, ^schema { a = b } } }",
            "PayPal has no option `schema`",
        ),
        (
            "source { Stripe { ^secret-key = x } }",
            "(did you mean `secret_key`?)",
        ),
        (
            "source { ^Stripe {} }",
            "Stripe needs the option `secret_key`",
        ),
        (
            "sink { Console { log { print { ^date = 1 } } } }",
            "`log.print.date` (did you mean `log.print.data`?)",
        ),
        (
            "sink { LocalFile { path = a, file_format_type = ^jsonl } }",
            "one of: json, csv, text, parquet, excel (did you mean `json`?)",
        ),
        (
            "env { ^read_limit.rows = 1 }",
            "env has no option `read_limit.rows`",
        ),
        ("env { ^paralelism = 1 }", "(did you mean `parallelism`?)"),
    ]);
    assert_eq!(
        build("sink {}").unwrap_err(),
        "job.conf: the job has no sink; add a `sink` block with one of: Console, Jdbc, LocalFile, S3File"
    );
}

#[test]
fn wrong_values_are_refused_where_they_stand() {
    assert_refuses(&[
        (
            "source { STRIPE, page_size = ^0 } }",
            "must be from 1 to 100",
        ),
        (
            "source { STRIPE, retry = ^1.5 } }",
            "must be a whole number",
        ),
        (
            "source { STRIPE, created_gte = ^2, created_lt = 2 } }",
            "lower than `created_lt`",
        ),
        (
            "source { STRIPE, expand = ^\"customer, a b\" } }",
            "must list field names",
        ),
        ("source { STRIPE, api_version = ^[1] } }", "must be text"),
        ("source { PAYPAL, split_window = ^yes } }", "true or false"),
        ("source { PAYPAL, end_date = ^2026-03-02 } }", "RFC 3339"),
        (
            "source { PAYPAL, end_date = ^\"2026-05-01T00:00:00Z\" } }",
            "at most 31 days",
        ),
        (
            "source { ^PAYPAL, end_date = null, split_window = true } }",
            "needs the option `end_date`",
        ),
        ("env { job.mode = ^STREAMING }", "sync --every"),
        ("env { read_limit.rows_per_second = ^0 }", "1 or more"),
        (
            "env { parallelism = ^2 }\nsource { PAYPAL } }",
            "set `concurrency`",
        ),
        ("source { PAYPAL, parallelism = ^2 } }", "set `concurrency`"),
        ("env { shade.identifier = ^aes }", "one of: base64"),
        (
            "env { shade.identifier = base64 }\nsource { Stripe { secret_key = ^sk_test } }",
            "in base64",
        ),
        (
            "transform { ^Filter {} }",
            "or `exclude_fields` must be set",
        ),
        (
            "transform { Filter { exclude_fields = ^[id] } }",
            "`id`, which is no column",
        ),
        (
            "transform { JsonPath { columns = [{ src_field = ^a, path = \"$\", dest_field = b }] } }",
            "`a`, which is no column",
        ),
        (
            "transform { JsonPath { columns = [{ src_field = content, path = \"$\", dest_field = ^[a, b] }] } }",
            "one name for each",
        ),
    ]);
}

#[test]
fn options_that_would_be_ignored_are_refused_by_name() {
    assert_refuses(&[
        (
            "sink { S3File { bucket = b, path = a, ^metadata_datasource_id = store } }",
            "set `fs.s3a.endpoint`",
        ),
        (
            "sink { S3File { bucket = ^\"gs://b\", path = a } }",
            "What works is a local path",
        ),
        (
            "sink { LocalFile { path = a, encoding = ^gbk } }",
            "`encoding` must be one of: UTF-8",
        ),
        (
            "sink { LocalFile { path = ^\"a/${now}\" } }",
            "`path` must be free of",
        ),
        (
            "sink { S3File { bucket = b, path = a, hadoop_s3_properties { ^fs.s3a.encryption.algorithm = x } } }",
            "no option `fs.s3a.encryption.algorithm`",
        ),
        (
            "sink { ^S3File { bucket = b, path = a, fs.s3a.aws.credentials.provider = org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider } }",
            "needs the option `access_key`",
        ),
        ("sink { ^Jdbc { url = a } }", "true unless `query` is set"),
        (
            "sink { ^Jdbc { url = a, custom_sql = b } }",
            "`custom_sql` would not run",
        ),
        (
            "sink { Jdbc { url = a, query = b, data_save_mode = ^DROP_DATA } }",
            "beside `query`",
        ),
        (
            "sink { Jdbc { metadata_datasource_id = ^b } }",
            "no metadata service is asked",
        ),
        (
            "sink { Jdbc { url = a, primary_keys = [^\"id,${primary_key}\"] } }",
            "declare no keys",
        ),
        (
            "transform { Filter { ^table_transform = [] } }",
            "`table_transform` is not supported",
        ),
    ]);
}

#[test]
fn options_that_cannot_change_the_result_are_accepted() {
    for job in [
        "env { parallelism = 2, job.retry.times = 9, checkpoint { interval = 1 }, mine = 1 }\nsource { PAYPAL, parallelism = 1 } }",
        "source { PAYPAL, dag-parsing { mode = SINGLENESS }, metadata_datasource_id = shop } }",
        "source { STRIPE, dag-parsing.mode = MULTIPLEX, metadata_datasource_id = shop } }",
        "sink { Console { save_mode = append, metadata_datasource_id = a, dag-parsing.mode = SHARDING } }",
        "sink { S3File { bucket = b, path = /a, fs.s3a.endpoint = ${url}, save_mode = error, metadata_datasource_id = store } }",
        r#"sink { LocalFile { path = "file:/srv/out" } }"#,
        "sink { LocalFile { path = a, tmp_path = b, have_partition = false, encoding = utf-8, parallelism = 3 } }",
        r#"sink { Jdbc { url = "jdbc:sqlite:a.db", driver = org.sqlite.JDBC, batch_size = 1, is_exactly_once = true, query = "INSERT INTO t (${field_names}) VALUES (?)" } }"#,
        "sink { S3File { bucket = b, path = /a, fs.s3a.endpoint = ${url}, access_key = a, secret_key = b, hadoop_s3_properties { fs.s3a.buffer.dir = x, fs.s3a.path.style.access = true } } }",
    ] {
        assert_eq!(build(job).err(), None);
    }
}

#[test]
fn wrong_wiring_is_refused() {
    assert_refuses(&[
        ("source { STRIPE, plugin_output = rows } }\nsink { Console { plugin_input = ^row } }", "(did you mean `rows`?); it can read: `rows`"),
        ("source { ^STRIPE }\nPAYPAL } }", "needs a `plugin_output`"),
        ("source { STRIPE, plugin_output = a } }\nsink { ^Console {}, Console {} }", "needs a `plugin_input`"),
        ("source { STRIPE, plugin_output = a }\nPAYPAL, plugin_output = ^a } }", "is also `a`"),
        ("source { STRIPE, plugin_output = a }\nPAYPAL, plugin_output = ^b } }\nsink { Console { plugin_input = a } }", "nothing reads `b`"),
        ("source { STRIPE, plugin_output = a }\nPAYPAL, plugin_output = b } }\nsink { ^Console { plugin_input = [a, b] } }", "different columns"),
        ("source { STRIPE, plugin_output = a } }\nsink { Console { plugin_input = [a, ^a] } }", "names `a` twice"),
        (
            "source { STRIPE, plugin_output = a } }\nsink { Console { plugin_input = a } }
             transform { ^Filter { plugin_input = c, plugin_output = b }, Filter { plugin_input = b, plugin_output = c } }",
            "cycle",
        ),
    ]);
    let many = format!("sink {{ {} ^Console {{}} }}", "Console {},".repeat(100));
    assert_refuses(&[(&many, "limit of 100 plugins")]);
}

#[test]
fn a_secret_variable_that_lands_in_another_value_is_not_shown() {
    let variables = Variables::from_map([("STRIPE_SECRET_KEY", "sk_test_zq7zq7")]);
    let job = |key| {
        let text = format!(
            r#"env {{ job.name = "a ${{STRIPE_SECRET_KEY}}" }}
            source {{ Stripe {{ secret_key = ${{STRIPE_SECRET_KEY}} }} }}
            transform {{ FieldMapper {{ field_mapper {{ content = b ${{STRIPE_SECRET_KEY}} }} }} }}
            sink {{ Jdbc {{ url = "jdbc:sqlite:a.db", generate_sink_sql = true, table = t{key} }} }}"#
        );
        Job::parse("j", &text, &variables)
    };
    let message = job(", primary_keys = [id]").unwrap_err().to_string();
    assert!(
        message.contains("the columns are: b (not shown"),
        "{message}"
    );
    assert_eq!(
        job("").unwrap().name(),
        "a (not shown, as it may be a secret)"
    );
}

#[test]
fn a_key_in_the_place_of_a_name_is_not_shown() {
    for secret in ["sk_live_hush", "Ehush4kQ9zT2mW7xB1"] {
        for job in [
            format!("source {{ STRIPE, {secret} = 1 }} }}"),
            format!("source {{ Stripe {{ secret_key = ${{{secret}}} }} }}"),
            format!("source {{ {secret} {{}} }}"),
            format!("sink {{ Console {{ plugin_input = {secret} }} }}"),
        ] {
            let message = build(&job).unwrap_err();
            assert!(
                message.contains("not shown") && !message.contains("hush"),
                "{message}"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_part_of_a_secret_is_shown_whatever_syntax_it_holds(
        secret in r#"zq(([,=:{}\[\]@#$"\\]|\$\{|\+=|->)(zq)?){1,6}"#,
        quote in "\"?",
    ) {
        for job in [
            format!("source {{ Stripe {{\nsecret_key = {quote}{secret}{quote}\n}} }}"),
            format!("sink {{ Jdbc {{\nurl = a\npassword = {quote}{secret}{quote}\n}} }}"),
        ] {
            let message = build(&job).err().unwrap_or_default();
            prop_assert!(!message.contains("zq"), "{job}\n{message}");
        }
    }
}
