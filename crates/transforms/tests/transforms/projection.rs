use std::sync::Arc;

use paysluice_transforms::{FieldMapper, Filter};

use crate::*;

fn payments() -> Batch {
    let fields = [
        Field::required("id", Type::Text),
        Field::nullable("cents", Type::Int),
        Field::nullable("paid", Type::Bool),
    ];
    let columns = [
        Column::Text(vec![Some("a".into()), Some("b".into())]),
        Column::Int(vec![Some(5), None]),
        Column::Bool(vec![None, Some(true)]),
    ];
    Batch::new(Schema::new(fields).with_repeating_rows(), columns).unwrap()
}

#[test]
fn including_gives_the_listed_order_and_excluding_keeps_that_of_the_input() {
    let input = payments();
    let include = Filter::include(input.schema(), &["paid", "id"]).unwrap();
    let exclude = Filter::exclude(input.schema(), &["cents"]).unwrap();
    for (filter, names) in [(include, ["paid", "id"]), (exclude, ["id", "paid"])] {
        let output = filter.apply(&input).unwrap();
        assert_eq!(output.schema(), filter.schema());
        assert!(output.schema().names().eq(names));
        assert!(output.schema().rows_may_repeat());
        for name in names {
            assert_eq!(cells(&output, name), cells(&input, name));
        }
    }
}

#[test]
fn mapping_renames_orders_and_drops_columns_without_copying_cells() {
    let input = payments();
    let mapper = FieldMapper::new(input.schema(), &[("cents", "id"), ("id", "key")]).unwrap();
    let output = mapper.apply(&input).unwrap();
    let fields = [
        Field::nullable("id", Type::Int),
        Field::required("key", Type::Text),
    ];
    assert_eq!(mapper.schema(), &Schema::new(fields).with_repeating_rows());
    assert!(Arc::ptr_eq(&output.columns()[0], &input.columns()[1]));
    assert!(Arc::ptr_eq(&output.columns()[1], &input.columns()[0]));
}

#[test]
fn unknown_columns_and_results_with_repeated_blank_or_no_names_are_refused() {
    let input = payments();
    let include = |names: &[&str]| Filter::include(input.schema(), names);
    let exclude = |names: &[&str]| Filter::exclude(input.schema(), names);
    let map = |pairs: &[(&str, &str)]| FieldMapper::new(input.schema(), pairs);

    assert_refused(
        include(&["ID"]),
        "`include_fields` names `ID`, which is no column of the input; it has: id, cents, paid",
    );
    assert_refused(exclude(&["fee"]), "`exclude_fields` names `fee`");
    assert_refused(map(&[("fee", "x")]), "`field_mapper` names `fee`");
    assert_refused(include(&["id", "id"]), "`id` twice");
    assert_refused(map(&[("id", "x"), ("paid", "x")]), "`x` twice");
    assert_refused(map(&[("id", " ")]), "blank name");
    assert_refused(include(&[]), "at least one column");
    assert_refused(exclude(&["id", "cents", "paid"]), "at least one column");
    assert_refused(map(&[]), "at least one column");
}

#[test]
fn a_batch_of_other_columns_is_an_error() {
    let filter = Filter::include(payments().schema(), &["paid"]).unwrap();
    assert_refused(filter.apply(&batch(&["{}"])), "other columns");
}
