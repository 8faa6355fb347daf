//! Whether every format, destination and transform is linear in time and flat in memory.

use super::{
    Options,
    case::{Case, JSON_FILE, NO_LIMIT, UNPACED},
    figure::Figure::{Memory, Wall},
    target::Target,
};

pub(super) const HEADING: &str = "Formats, destinations and transforms\n\n\
    PaymentIntents, with no latency and no rate limit. Transforms write JSON Lines, and S3 is moto. \
    Time may grow as the rows do, plus a tenth for noise. dlt loads PostgreSQL by COPY.";

const NOISE: f64 = 1.1;
const DLT_ROWS: u32 = 100_000;

const JSON_PATH: &str = r#"JsonPath { columns = [
    { src_field = content, path = "$.id", dest_field = id }
    { src_field = content, path = "$.created", dest_field = created, dest_type = timestamp }
    { src_field = content, path = "$.amount", dest_field = amount, dest_type = decimal }
    { src_field = content, path = "$.currency", dest_field = currency }
] }"#;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let dlt_rows = options.scaled(DLT_ROWS);
    let sizes: Vec<_> = options.rows.iter().map(|&it| options.scaled(it)).collect();
    let sim = |rows| format!("{NO_LIMIT} --stripe-objects {rows}");
    let mut cases = Vec::new();
    let mut rivals = Vec::new();
    if sizes.contains(&dlt_rows) {
        for (label, destination) in [("parquet", "parquet"), ("PostgreSQL", "{postgres}")] {
            let name = format!("dlt {label}, {dlt_rows}");
            cases.push(Case::dlt(destination).named(&name, &sim(dlt_rows)));
            rivals.push((label, Target::Beats(Wall, 5.0, name)));
        }
    }
    for (label, case) in variants() {
        let name = |rows| format!("{label}, {rows}");
        let mut smaller = None;
        for &rows in &sizes {
            let growth = smaller.replace(rows).map(|smaller| {
                let bound = NOISE * f64::from(rows) / f64::from(smaller);
                Target::WithinCase(Wall, bound, name(smaller))
            });
            let speed = rivals
                .iter()
                .filter(|(rival, _)| rows == dlt_rows && label.split(' ').nth(1) == Some(rival))
                .map(|(_, target)| target.clone());
            let case = case.clone().named(name(rows), &sim(rows));
            cases.push(
                case.expecting([Target::AtMost(Memory, 192.0)])
                    .expecting(growth)
                    .expecting(speed),
            );
        }
    }
    cases
}

fn variants() -> Vec<(String, Case)> {
    let mut all = Vec::new();
    let mut export = |label: &str, destination: &str| {
        all.push((
            format!("export {label}"),
            Case::export(Some(UNPACED), destination),
        ));
    };
    export("stdout", "-");
    for suffix in ["jsonl", "jsonl.gz", "csv", "csv.gz", "parquet", "xlsx"] {
        export(suffix, &format!("out.{suffix}"));
    }
    export("S3 (parquet)", "s3://bench/out.parquet");

    let mut job = |label: &str, transform: &str, sink: &str, output: &str| {
        all.push((
            format!("run {label}"),
            Case::job(UNPACED, transform, sink, output),
        ));
    };
    job("Console", "", "Console {}", "stdout.jsonl");
    let file = |format: &str, more: &str| {
        format!("LocalFile {{ path = out, file_format_type = {format}\n{more} }}")
    };
    for (format, codecs) in [
        ("json", &["gzip"][..]),
        ("csv", &["gzip"]),
        ("text", &["gzip"]),
        ("parquet", &["snappy", "gzip", "zstd", "lz4", "brotli"]),
        ("excel", &[]),
    ] {
        job(format, "", &file(format, ""), "out");
        for codec in codecs {
            let sink = file(format, &format!("compress_codec = {codec}"));
            job(&format!("{format}+{codec}"), "", &sink, "out");
        }
    }
    let partitioned = file("parquet", "partition_by = [currency]");
    job(
        "partitions (JsonPath, parquet)",
        JSON_PATH,
        &partitioned,
        "out",
    );
    let s3 = "S3File { bucket = bench, path = out, file_format_type = parquet, compress_codec = snappy }";
    job("S3File (parquet)", "", s3, "s3://bench/out");
    for (label, url, place) in [
        ("SQLite", "sqlite:out.db", "out.db"),
        ("PostgreSQL", "{postgres}", "{postgres}"),
    ] {
        let sink = format!(
            "Jdbc {{ url = \"jdbc:{url}\", generate_sink_sql = true, database = postgres, table = payments }}"
        );
        job(label, "", &sink, &format!("{place} payments"));
    }
    for (label, transform) in [
        ("JsonPath", JSON_PATH),
        ("Filter", "Filter { include_fields = [content] }"),
        (
            "FieldMapper",
            "FieldMapper { field_mapper { content = raw } }",
        ),
    ] {
        job(label, transform, JSON_FILE, "out");
    }
    all
}
