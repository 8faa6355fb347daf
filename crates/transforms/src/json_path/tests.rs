//! Apart from the other tests, because tracing caches for the whole process whether anyone listens.

use std::io::{self, Read};

use super::*;

#[test]
fn a_column_warns_once_when_it_loses_a_value_or_a_row_and_shows_neither() {
    let integer = |name: &str, on_error| Extraction {
        src_field: "content".into(),
        path: name.parse().unwrap(),
        dest_field: name.into(),
        dest_type: DestType::Int,
        on_error: Some(on_error),
    };
    let extractions = vec![
        integer("fee", OnColumnError::Skip),
        integer("id", OnColumnError::SkipRow),
    ];
    let schema = Schema::new([Field::required("content", Type::Text)]);
    let transform = JsonPath::new(&schema, extractions, OnRowError::Fail).unwrap();
    let rows = [
        r#"{"id":1}"#,
        r#"{"id":2,"fee":"Ada"}"#,
        r#"{"fee":"Ada"}"#,
        "{}",
    ];
    let content = Column::Text(rows.map(|row| Some(row.into())).into());
    let batch = Batch::new(schema, [content]).unwrap();

    let (mut reader, writer) = io::pipe().unwrap();
    let logger = tracing_subscriber::fmt()
        .with_writer(Arc::new(writer))
        .finish();
    tracing::subscriber::with_default(logger, || transform.apply(&batch).unwrap());
    let mut log = String::new();
    reader.read_to_string(&mut log).unwrap();

    let [nulled, dropped] = log.lines().collect::<Vec<_>>()[..] else {
        panic!("not two warnings: {log}");
    };
    assert!(nulled.contains("`fee`") && nulled.contains("row 2") && nulled.contains("null"));
    assert!(dropped.contains("`id`") && dropped.contains("row 3") && dropped.contains("dropped"));
    assert!(!log.contains("Ada"));
}
