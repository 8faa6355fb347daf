#![cfg(test)]
//! The sinks through their public interface.

mod console;
mod folders;
mod formats;
mod one_file;
#[cfg(feature = "s3")]
mod s3;

use std::{collections::BTreeMap, fs, path::Path};

use paysluice_flow::{Error, Sink};
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_sinks::{FileSink, FormatOptions, Location};

/// A batch of text columns.
fn texts(columns: &[(&str, &[Option<&str>])]) -> Batch {
    let fields = columns
        .iter()
        .map(|(name, _)| Field::nullable(*name, Type::Text));
    let cells = columns
        .iter()
        .map(|(_, cells)| Column::Text(cells.iter().map(|c| c.map(str::to_owned)).collect()));
    Batch::new(Schema::new(fields), cells).unwrap()
}

fn ids(ids: &[&str]) -> Batch {
    texts(&[("id", &ids.iter().copied().map(Some).collect::<Vec<_>>())])
}

/// One row with a value of each type, and one of nulls.
fn every_type() -> Batch {
    let columns = [
        ("Id", Column::Text(vec![Some("a\"b".into()), None])),
        (
            "content",
            Column::Json(vec![Some("{\"n\":1}".into()), None]),
        ),
        ("paid", Column::Bool(vec![Some(true), None])),
        ("count", Column::Int(vec![Some(-3), None])),
        ("rate", Column::Float(vec![Some(0.5), None])),
        (
            "amount",
            Column::Decimal(vec!["-12.340".parse().ok(), None]),
        ),
        ("day", Column::Date(vec!["1969-12-31".parse().ok(), None])),
        (
            "at",
            Column::Timestamp(vec!["2026-03-01T04:05:06Z".parse().ok(), None]),
        ),
    ];
    let fields = columns
        .iter()
        .map(|(name, cells)| Field::nullable(*name, cells.ty()));
    Batch::new(Schema::new(fields), columns.map(|column| column.1)).unwrap()
}

fn file_sink(path: &Path, batch: &Batch) -> FileSink {
    let format = FormatOptions::for_file_name(path.to_str().unwrap()).unwrap();
    FileSink::file(Location::local(path).unwrap(), &format, batch.schema()).unwrap()
}

async fn stage(sink: &mut impl Sink, batch: &Batch) -> Result<(), Error> {
    sink.open().await?;
    sink.write(batch.clone()).await?;
    sink.prepare().await
}

/// Drives a sink as the pipeline does.
async fn run(mut sink: impl Sink, batch: &Batch) -> Result<(), Error> {
    let staged = stage(&mut sink, batch).await;
    if staged.is_err() {
        sink.abort().await;
        return staged;
    }
    sink.commit().await
}

/// Every file below `root`, hidden or not, with its text; and every empty folder, with a `/`.
fn tree(root: &Path) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            let below = tree(&path);
            if below.is_empty() {
                found.insert(format!("{name}/"), String::new());
            }
            found.extend(
                below
                    .into_iter()
                    .map(|(rest, text)| (format!("{name}/{rest}"), text)),
            );
        } else {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            found.insert(name.to_owned(), text);
        }
    }
    found
}

#[track_caller]
fn assert_tree(root: &Path, expected: &[(&str, &str)]) {
    let expected = expected
        .iter()
        .map(|&(name, text)| (name.to_owned(), text.to_owned()));
    assert_eq!(tree(root), expected.collect());
}
