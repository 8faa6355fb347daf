//! Every format, read back by libraries that share no code with the product.

use jiff::tz::TimeZone;
use paysluice_sim::Scenario;

use crate::support::{
    Bucket, Call, Cell, Sandbox, Table, assert_same, json, read_back,
    tables::{
        PAYPAL_COLUMNS, Row, Typed, added_paypal_cells, added_stripe_cells, paypal_row, stripe_row,
    },
};

const SUFFIXES: [&str; 6] = ["jsonl", "jsonl.gz", "csv", "csv.gz", "parquet", "xlsx"];
const ZONE: &str = "Asia/Tokyo";

/// What a reader should find for a value in a file of this name.
fn expected(file: &str, value: Option<&Typed>) -> Cell {
    let is = |suffix| file.contains(suffix);
    let (kind, text) = match value {
        None if is(".csv") => ("text", String::new()),
        None => return None,
        Some(Typed::Text(text)) => ("text", text.clone()),
        Some(Typed::Amount(digits)) if is(".csv") => ("text", digits.clone()),
        Some(Typed::Amount(digits)) => ("number", digits.clone()),
        Some(Typed::Boolean(value)) if is(".csv") => ("text", value.to_string()),
        Some(Typed::Boolean(value)) => ("boolean", value.to_string()),
        Some(Typed::Time(time)) if is(".parquet") => {
            ("time", time.strftime("%FT%T+00:00").to_string())
        }
        Some(Typed::Time(time)) if is(".xlsx") => (
            "time",
            TimeZone::get(ZONE).unwrap().to_datetime(*time).to_string(),
        ),
        Some(Typed::Time(time)) => ("text", time.to_string()),
        Some(Typed::Json(object)) if is(".jsonl") => ("json", object.to_string()),
        Some(Typed::Json(object)) => ("text", object.to_string()),
    };
    Some((kind.to_owned(), text))
}

fn assert_holds(file: &str, table: &Table, rows: &[Row]) {
    for (at, (name, _)) in rows[0].iter().enumerate() {
        if file.ends_with(".xlsx") && *name == "content" {
            assert!(!table.columns.iter().any(|column| column == name));
            continue;
        }
        let mut found = table.column(name);
        if ["content", "metadata"].contains(name) {
            for (_, text) in found.iter_mut().flatten() {
                *text = json(&text).to_string();
            }
        }
        let cells = rows.iter().map(|row| expected(file, row[at].1.as_ref()));
        println!("comparing {name} in {file}");
        assert_same(&found, &cells.collect::<Vec<_>>());
    }
}

/// Exports both providers in each format to `folder`, and checks the files that `fetch` names.
fn assert_each_format_is_exact(
    sandbox: &Sandbox,
    folder: &str,
    prepare: impl Fn(Call) -> Call,
    fetch: impl Fn() -> Vec<String>,
) {
    for (provider, suffix) in SUFFIXES
        .iter()
        .flat_map(|it| [("stripe", it), ("paypal", it)])
    {
        let call = sandbox.reading(&format!(
            "export {provider} --month 2026-03 --timezone {ZONE} --out {folder}/{provider}.{suffix}"
        ));
        prepare(call.args("--set stripe.redact_secrets=false")).succeeds();
    }
    let stripe: Vec<_> = sandbox
        .stripe_objects()
        .iter()
        .map(|it| {
            stripe_row(it)
                .into_iter()
                .chain(added_stripe_cells(it))
                .collect()
        })
        .collect();
    let paypal: Vec<_> = sandbox
        .paypal_rows()
        .iter()
        .map(|it| {
            paypal_row(it)
                .into_iter()
                .chain(added_paypal_cells(it))
                .collect()
        })
        .collect();
    let files = fetch();
    assert_eq!(files.len(), 2 * SUFFIXES.len());
    for (file, table) in files.iter().zip(read_back(sandbox, &files)) {
        if file.contains("paypal") {
            assert_eq!(table.columns[..10], PAYPAL_COLUMNS[..10]);
            assert_holds(file, &table, &paypal);
        } else {
            assert_holds(file, &table, &stripe);
        }
    }
}

#[test]
fn each_format_holds_each_providers_typed_table_in_a_local_file() {
    let sandbox = Sandbox::march(150, 150);
    assert_each_format_is_exact(&sandbox, "out", |call| call, || sandbox.tree("out"));
}

#[test]
fn each_format_holds_each_providers_typed_table_on_s3() {
    let sandbox = Sandbox::march(20, 20);
    let bucket = Bucket::new(&sandbox);
    let folder = format!("s3://{}/books", bucket.name);
    let fetch = || bucket.download_into(&sandbox);
    assert_each_format_is_exact(&sandbox, &folder, |call| bucket.open_to(call), fetch);
}

#[test]
fn an_export_of_no_rows_replaces_its_file_with_a_valid_empty_one() {
    let sandbox = Sandbox::new(Scenario::default());
    for suffix in SUFFIXES {
        sandbox.write(&format!("out/none.{suffix}"), "old");
        let command = format!("export paypal --month 2026-03 --out out/none.{suffix}");
        sandbox.reading(&command).succeeds();
    }
    let files = sandbox.tree("out");
    for (file, table) in files.iter().zip(read_back(&sandbox, &files)) {
        assert_eq!(table.rows.len(), 0);
        assert_eq!(table.columns.is_empty(), file.contains(".jsonl"));
    }
}

#[test]
fn a_full_disk_leaves_the_old_file_in_each_format() {
    let sandbox = Sandbox::march(0, 100);
    for suffix in SUFFIXES {
        let file = format!("out/march.{suffix}");
        sandbox.write(&file, "old");
        let call = sandbox.reading(&format!("export paypal --month 2026-03 --out {file}"));
        call.disk_full_at(4096)
            .fails(1, &[&file, "free some space"]);
        assert_eq!(sandbox.read(&file), "old");
    }
    assert_eq!(sandbox.tree("out").len(), SUFFIXES.len());
    assert_eq!(sandbox.tree("tmp"), [""; 0]);
}

/// A job that writes each PaymentIntent's id, description and content to these sinks.
fn run_job(sandbox: &Sandbox, sinks: &[String]) {
    let sink = |options| format!("LocalFile {{ plugin_input = b, {options} }}\n");
    let job = format!(
        r#"source {{ Stripe {{ plugin_output = a, secret_key = ${{STRIPE_SECRET_KEY}}, api_base_url = ${{SIM}} }} }}
        transform {{ JsonPath {{ plugin_input = a, plugin_output = b, columns = [
          {{ src_field = content, path = "$.id", dest_field = id }}
          {{ src_field = content, path = "$.description", dest_field = description }}
        ] }} }}
        sink {{ {} }}"#,
        sinks.iter().map(sink).collect::<String>()
    );
    sandbox.write("job.conf", job);
    sandbox.paysluice("run job.conf").succeeds();
}

#[test]
fn a_job_writes_each_format_with_each_codec_and_keeps_content_byte_for_byte() {
    let sandbox = Sandbox::march(30, 0);
    let parquet = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"].map(|it| ("parquet", it));
    let lines = ["json", "csv", "text"].map(|it| [(it, "none"), (it, "gzip")]);
    let formats = [&parquet, lines.as_flattened(), &[("excel", "none")]].concat();
    let options = |(format, codec): &(&str, &str)| {
        let header = matches!(*format, "csv" | "text");
        format!(
            "path = out/{format}-{codec}, file_format_type = {format}, compress_codec = {codec}, \
             enable_header_write = {header}, sink_columns = [id, content]"
        )
    };
    run_job(&sandbox, &formats.iter().map(options).collect::<Vec<_>>());
    let tables = read_back(&sandbox, &sandbox.tree("out"));
    assert_eq!(tables.len(), formats.len());
    for table in tables {
        assert_eq!(table.columns, ["id", "content"]);
        assert_same(&table.texts("content"), &sandbox.stripe_objects());
    }
}

#[test]
fn text_from_a_payer_that_looks_like_a_formula_stays_text() {
    let sandbox = Sandbox::march(300, 0);
    let columns = "sink_columns = [id, description]";
    let csv =
        format!("path = out/a, file_format_type = csv, enable_header_write = true, {columns}");
    let sheet = format!("path = out/b, file_format_type = excel, {columns}");
    run_job(&sandbox, &[csv, sheet]);
    let tables = read_back(&sandbox, &sandbox.tree("out"));
    let csv = tables[0].texts("description");
    let sheet = tables[1].column("description");
    let mut formulas = 0;
    for (at, object) in sandbox.stripe_objects().iter().map(json).enumerate() {
        let text = object["description"].as_str().unwrap_or_default();
        if text.starts_with('=') {
            formulas += 1;
            assert_eq!(csv[at], format!("'{text}"));
            assert_eq!(sheet[at], Some(("text".to_owned(), text.to_owned())));
        }
    }
    assert!(formulas > 0);
}

#[test]
fn a_folder_marker_is_no_data_in_any_save_mode_and_an_empty_file_is() {
    let sandbox = Sandbox::march(3, 0);
    let bucket = Bucket::new(&sandbox);
    let job = |sink: &str, path: &str, mode: &str| {
        let job = format!(
            "source {{ Stripe {{ secret_key = ${{STRIPE_SECRET_KEY}}, api_base_url = ${{SIM}} }} }}
            sink {{ {sink} path = {path}, file_format_type = json, data_save_mode = {mode}
              file_name_expression = p, is_enable_transaction = false
              schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST }} }}"
        );
        sandbox.write("job.conf", job);
        bucket.open_to(sandbox.paysluice("run job.conf"))
    };
    let on_s3 = |path, mode| job("S3File { bucket = ${BUCKET},", path, mode);
    let markers = ["", "old/", "old/deep/", "p_2.json/", "x_$folder$"];
    for mode in ["ERROR_WHEN_DATA_EXISTS", "APPEND_DATA", "DROP_DATA"] {
        for marker in markers {
            bucket.put_empty(&format!("{mode}/{marker}"));
        }
        let run = on_s3(mode, mode).succeeds();
        assert!(!run.stderr.contains("replacing"), "{}", run.stderr);
        let kept = bucket
            .keys()
            .into_iter()
            .filter(|key| key.starts_with(mode));
        assert_eq!(kept.count(), markers.len() + 1);
    }

    let strict = "ERROR_WHEN_DATA_EXISTS";
    on_s3("emr", strict).fails(1, &["does not exist"]);
    bucket.put_empty("emr_$folder$");
    on_s3("emr", strict).succeeds();
    bucket.put_empty("taken/none.json");
    on_s3("taken", strict).fails(1, &["holds files"]);

    sandbox.write("copy/old/x_$folder$", "");
    job("LocalFile {", "copy", strict).succeeds();
    sandbox.write("other/x_$folder$", "rows");
    job("LocalFile {", "other", strict).fails(1, &["holds files"]);
}
