use paysluice_transforms::Path;

use crate::*;

const ORDER: &str = r#"{
    "id": "o1", "a b": {"it's": 1, "x.y]": 2, "\u00e9": 3, "f.length()": 4}, "customer": null,
    "length": 7, "items": [{"id": 1, "tax": 1.10}, {"id": 2}, {"id": 3, "tax": null}]
}"#;

#[test]
fn each_form_of_path_selects_what_it_names() {
    for (path, expected) in [
        ("$.id", "o1"),
        ("items[0].tax", "1.10"),
        (r"$['a b']['it\'s']", "1"),
        (r#"$.[ "a b" ]["x.y]"]"#, "2"),
        ("$['a b'].é", "3"),
        ("$['a b']['f.length()']", "4"),
        ("$.customer", "NULL"),
        ("$.items[0]", r#"{"id":1,"tax":1.10}"#),
        ("$.items[-1].id", "3"),
        ("$.items[*].tax", "[1.10,null]"),
        ("$['a b'].*", "[1,2,3,4]"),
        ("$.items[1:].id", "[2,3]"),
        ("$.items[:-1].id", "[1,2]"),
        ("$.items[-9:9].id", "[1,2,3]"),
        ("$.items[2:1]", "[]"),
        ("$.customer[*]", "[]"),
        ("$..id", r#"["o1",1,2,3]"#),
        ("$..[1].id", "[2]"),
        ("$..absent", "[]"),
        ("$.length", "7"),
        ("$.items.length()", "3"),
        ("$.length()", "5"),
        ("$.customer.length()", "NULL"),
    ] {
        assert_eq!(extract(ORDER, path, "string").unwrap(), expected, "{path}");
    }
}

#[test]
fn a_path_that_breaks_off_before_it_branches_is_an_error() {
    for path in [
        "$.absent",
        "$.customer.id",
        "$.id[0]",
        "$.id[0:1]",
        "$.items[3]",
        "$.items[-4]",
        "$.items[-9223372036854775808]",
        "$.absent[*]",
    ] {
        assert_refused(extract(ORDER, path, "string"), "leads to nothing");
    }
    assert_refused(
        extract(ORDER, "$.id.length()", "int"),
        "not an array or an object",
    );
}

#[test]
fn a_repeated_key_is_an_error_only_where_the_path_names_it() {
    let json = r#"{"a": 1, "b": 2, "\u0061": 3}"#;
    assert_refused(extract(json, "$.a", "int"), "appears twice");
    assert_eq!(extract(json, "$.b", "int").unwrap(), "2");
}

#[test]
fn json_is_searched_down_to_the_limit_on_nesting_and_refused_past_it() {
    let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let found = extract(&nested(128), "$..a", "string").unwrap();
    assert!(found.ends_with(r#",{"a":1},1]"#));
    assert_refused(extract(&nested(129), "$..a", "string"), "128 levels");
}

#[test]
fn what_a_path_cannot_do_is_refused_by_name() {
    for (path, reason) in [
        ("$.a[?(@.b > 1)]", "does not support filters"),
        ("$.a[(@.length-1)]", "does not support script expressions"),
        ("$.a.sum()", "does not support the function `sum()`"),
        ("$.length($.a)", "does not support `length()` in this form"),
        ("$.a.length().b", "does not support `length()` in this form"),
        ("$..a.length()", "does not support `length()` after"),
        ("$['a','b']", "does not support several names"),
        ("$[0, 1]", "does not support several names or indexes"),
        ("$[0:4:2]", "does not support a step"),
        ("$..a..b", "does not support a second `..`"),
        (r"$['\n']", "does not support escapes"),
    ] {
        assert_refused(path.parse::<Path>(), reason);
    }
}

#[test]
fn a_malformed_path_is_refused_at_the_character_where_it_goes_wrong() {
    for (path, at) in [
        ("", 1),
        ("@.a", 1),
        ("$a", 2),
        ("$.", 3),
        ("$...a", 4),
        ("$.é b", 4),
        ("$[a]", 3),
        ("$[1", 4),
        ("$['a", 5),
        ("$[1-]", 3),
        ("$[99999999999999999999]", 3),
    ] {
        assert_refused(path.parse::<Path>(), &format!("at character {at},"));
    }
}
