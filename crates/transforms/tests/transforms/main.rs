#![cfg(test)]
//! The transforms, through their public API.

mod conversions;
mod json_path;
mod oracle;
mod paths;
mod projection;

use paysluice_flow::Transform;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_transforms::{Extraction, JsonPath, OnRowError};

fn schema() -> Schema {
    Schema::new([Field::nullable("content", Type::Text)])
}

fn batch(rows: &[&str]) -> Batch {
    let cells = rows.iter().map(|&row| Some(row.to_owned())).collect();
    Batch::new(schema(), [Column::Text(cells)]).unwrap()
}

fn extraction(dest_field: &str, path: &str, dest_type: &str) -> Extraction {
    Extraction {
        src_field: "content".into(),
        path: path.parse().unwrap(),
        dest_field: dest_field.into(),
        dest_type: dest_type.parse().unwrap(),
        on_error: None,
    }
}

fn shown(value: Value<'_>) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Text(text) | Value::Json(text) => text.into(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => value.to_string(),
        Value::Decimal(value) => value.to_string(),
        Value::Date(value) => value.to_string(),
        Value::Timestamp(value) => value.to_string(),
    }
}

/// The cells of the column with this name.
fn cells(batch: &Batch, name: &str) -> Vec<String> {
    let column = &batch.columns()[batch.schema().position(name).unwrap()];
    (0..batch.len()).map(|row| shown(column.get(row))).collect()
}

/// The cell that `path` yields from `json`, or the error's message.
fn extract(json: &str, path: &str, dest_type: &str) -> Result<String, String> {
    let extractions = vec![extraction("out", path, dest_type)];
    let transform = JsonPath::new(&schema(), extractions, OnRowError::Fail).unwrap();
    let output = transform.apply(&batch(&[json]));
    Ok(cells(&output.map_err(|error| error.to_string())?, "out").remove(0))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, impl ToString>, reason: &str) {
    let message = outcome.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(reason), "no `{reason}` in: {message}");
}
