use paysluice_transforms::OnColumnError;

use crate::*;

fn fee(on_error: Option<OnColumnError>) -> Extraction {
    Extraction {
        on_error,
        ..extraction("fee", "$.fee", "int")
    }
}

#[test]
fn new_columns_go_last_and_replaced_ones_stay_in_place_and_all_read_the_input() {
    let fields = [
        Field::required("content", Type::Text),
        Field::nullable("extra", Type::Json),
    ];
    let input = Schema::new(fields).with_repeating_rows();
    let extractions = vec![
        extraction("content", "$.id", "int"),
        Extraction {
            src_field: "extra".into(),
            ..extraction("flag", "$[0]", "boolean")
        },
        extraction("tags", "$.tags[*]", "array<string>"),
    ];
    let transform = JsonPath::new(&input, extractions, OnRowError::Fail).unwrap();
    let rows = [r#"{"id":1,"tags":["a"]}"#, r#"{"id":2,"tags":[]}"#];
    let columns = [
        Column::Text(rows.map(|row| Some(row.into())).into()),
        Column::Json(vec![Some("[true]".into()), None]),
    ];
    let output = transform
        .apply(&Batch::new(input, columns).unwrap())
        .unwrap();

    let fields = [
        Field::nullable("content", Type::Int),
        Field::nullable("extra", Type::Json),
        Field::nullable("flag", Type::Bool),
        Field::nullable("tags", Type::Json),
    ];
    assert_eq!(
        transform.schema(),
        &Schema::new(fields).with_repeating_rows()
    );
    assert_eq!(cells(&output, "content"), ["1", "2"]);
    assert_eq!(cells(&output, "extra"), ["[true]", "NULL"]);
    assert_eq!(cells(&output, "flag"), ["true", "NULL"]);
    assert_eq!(cells(&output, "tags"), [r#"["a"]"#, "[]"]);
}

#[test]
fn the_setting_of_a_column_beats_that_of_the_row_for_every_kind_of_problem() {
    let rows = [r#"{"fee":1}"#, "{}", r#"{"fee":"x"}"#, "{", r#"{"fee":5}"#];
    let nulled = Some(&["1", "NULL", "NULL", "NULL", "5"][..]);
    let dropped = Some(&["1", "5"][..]);
    for (on_column, on_row, expected) in [
        (None, OnRowError::Fail, None),
        (None, OnRowError::Skip, dropped),
        (Some(OnColumnError::Fail), OnRowError::Skip, None),
        (Some(OnColumnError::Skip), OnRowError::Fail, nulled),
        (Some(OnColumnError::Skip), OnRowError::Skip, nulled),
        (Some(OnColumnError::SkipRow), OnRowError::Fail, dropped),
    ] {
        let transform = JsonPath::new(&schema(), vec![fee(on_column)], on_row).unwrap();
        match (transform.apply(&batch(&rows)), expected) {
            (output, Some(fees)) => assert_eq!(cells(&output.unwrap(), "fee"), fees),
            (output, None) => assert_refused(output, "in row 2"),
        }
    }
}

#[test]
fn a_row_that_one_column_drops_cannot_fail_in_a_later_one() {
    let extractions = vec![
        fee(Some(OnColumnError::SkipRow)),
        extraction("id", "$.id", "int"),
    ];
    let transform = JsonPath::new(&schema(), extractions, OnRowError::Fail).unwrap();
    let whole = r#"{"fee":1,"id":2}"#;
    let output = transform
        .apply(&batch(&["{}", whole, r#"{"id":3}"#]))
        .unwrap();
    assert_eq!(output.len(), 1);
    assert_eq!(
        output.row(0).map(shown).collect::<Vec<_>>(),
        [whole, "1", "2"]
    );
    assert!(transform.apply(&batch(&["{}"])).unwrap().is_empty());
}

#[test]
fn an_error_names_the_column_the_path_and_the_row_of_the_whole_run_but_no_value() {
    let transform = JsonPath::new(&schema(), vec![fee(None)], OnRowError::Fail).unwrap();
    let good = r#"{"fee":1}"#;
    transform.apply(&batch(&[good, good])).unwrap();
    let error = transform
        .apply(&batch(&[good, r#"{"fee":"Ada"}"#]))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "JsonPath cannot fill `fee` (int) from `$.fee` of `content` in row 4: the value is not a \
         number. Change `path` or `dest_type`, or set `column_error_handle_way` to SKIP for a null \
         or SKIP_ROW to drop the row"
    );
    let broken = transform.apply(&batch(&["{Ada"])).unwrap_err();
    assert!(broken.to_string().contains("the source is not valid JSON"));
    assert!(!format!("{error:?} {broken:?} {transform:?}").contains("Ada"));
}

#[test]
fn extractions_that_cannot_work_are_refused_before_any_row() {
    let input = Schema::new([
        Field::nullable("content", Type::Text),
        Field::nullable("n", Type::Int),
    ]);
    let from = |src_field: &str| Extraction {
        src_field: src_field.into(),
        ..fee(None)
    };
    for (extractions, reason) in [
        (vec![], "`columns` must yield at least one column"),
        (vec![fee(None), fee(None)], "`fee` twice"),
        (vec![extraction("", "$", "int")], "blank name"),
        (vec![from("body")], "`src_field` names `body`"),
        (vec![from("n")], "must be a column of JSON text"),
        (
            vec![extraction("all", "$..n", "int")],
            "must be `string` or `array<int>`",
        ),
    ] {
        assert_refused(JsonPath::new(&input, extractions, OnRowError::Skip), reason);
    }
}
