use paysluice_transforms::DestType;

use crate::*;

#[test]
fn values_convert_to_each_type_without_changing() {
    let largest = "-99999999999999999999999999999.999999999";
    for (dest_type, json, expected) in [
        ("string", r#""a\n\"\ud83d\ude00""#, "a\n\"😀"),
        ("string", r#""\ud800""#, "\u{fffd}"),
        ("string", r#""\udc00 and more""#, "\u{fffd} and more"),
        ("string", r#""\ud800 and more""#, "\u{fffd} and more"),
        ("string", "1.10e+2", "1.10e+2"),
        ("string", r#"{ "a": [1, " "] }"#, r#"{"a":[1," "]}"#),
        ("boolean", "false", "false"),
        ("Boolean", r#""TRUE""#, "true"),
        ("tinyint", "-128", "-128"),
        ("smallint", r#""+032767""#, "32767"),
        ("int", "1.50e1", "15"),
        ("int", "null", "NULL"),
        ("long", "9223372036854775807", "9223372036854775807"),
        ("float", r#""0.1""#, "0.1"),
        ("double", "-25e-1", "-2.5"),
        ("decimal", largest, largest),
        ("decimal", "1999E-2", "19.99"),
        ("decimal", r#"".5000000000000""#, "0.5"),
        ("decimal", "0e99999999999999999999999", "0"),
        ("DECIMAL(10, 2)", "1.255", "1.255"),
        ("date", r#""2028-02-29""#, "2028-02-29"),
        ("time", r#""09:30:00""#, "09:30:00"),
        ("TIME", r#""23:59:59.120""#, "23:59:59.12"),
        ("time", r#""00:00:00.000000001""#, "00:00:00.000000001"),
        ("time", "null", "NULL"),
        ("array<time>", r#"["09:30:00.0"]"#, r#"["09:30:00"]"#),
        (
            "timestamp",
            r#""2026-03-31 12:00:00""#,
            "2026-03-31T12:00:00Z",
        ),
        (
            "timestamp",
            r#""2026-03-31T12:00:00.5-0700""#,
            "2026-03-31T19:00:00.5Z",
        ),
        ("timestamp", r#""2026-03-31""#, "2026-03-31T00:00:00Z"),
        ("timestamp", "1767225600", "2026-01-01T00:00:00Z"),
        (
            "array<decimal(9,2)>",
            r#"["1.50", 1e2, null]"#,
            "[1.5,100,null]",
        ),
        ("array<double>", r#"["1e300", 2]"#, "[1e300,2.0]"),
        (
            "array<string>",
            r#"["a", 1, ["\n"]]"#,
            r#"["a","1","[\"\\n\"]"]"#,
        ),
        (
            "array<map<string, int>>",
            r#"[{"a": "1"}, {}]"#,
            r#"[{"a":1},{}]"#,
        ),
        ("map<string,boolean>", r#"{"a": "True"}"#, r#"{"a":true}"#),
        ("array<date>", r#"["2026-01-01"]"#, r#"["2026-01-01"]"#),
        ("array<timestamp>", "[0]", r#"["1970-01-01T00:00:00Z"]"#),
    ] {
        assert_eq!(extract(json, "$", dest_type).unwrap(), expected, "{json}");
    }
}

#[test]
fn a_conversion_that_would_change_the_value_fails() {
    for (dest_type, json, reason) in [
        ("boolean", r#""yes""#, "not true or false"),
        ("boolean", "1", "not true or false"),
        ("tinyint", "128", "beyond the range"),
        ("smallint", "-32769", "beyond the range"),
        ("int", "2147483648", "beyond the range"),
        ("bigint", "9223372036854775808", "beyond the range"),
        ("bigint", "1e99", "beyond the range"),
        ("int", "19.99", "has a fraction"),
        ("int", "1e-99", "has a fraction"),
        ("int", "true", "not a number"),
        ("double", "1e999", "beyond the range"),
        ("double", r#""NaN""#, "not a number"),
        ("decimal", "0.0000000001", "more than 9 decimal places"),
        (
            "decimal",
            "1e-99999999999999999999999",
            "more than 9 decimal places",
        ),
        ("decimal", "1e29", "more than 29 digits"),
        ("decimal", "1e4000000000", "more than 29 digits"),
        (
            "decimal",
            "1e99999999999999999999999",
            "more than 29 digits",
        ),
        ("date", r#""2026-02-29""#, "not a date"),
        ("date", r#""2026-03-31T23:00:00-07:00""#, "not a date"),
        (
            "timestamp",
            r#""2026-03-31T12:00[Europe/Paris]""#,
            "not a time",
        ),
        ("timestamp", r#""2016-12-31T23:59:60Z""#, "not a time"),
        ("time", r#""2026-03-31T09:30:00""#, "not a time of day"),
        ("time", r#""09:30:00+01:00""#, "not a time of day"),
        ("time", r#""09:30:00 PM""#, "not a time of day"),
        ("time", r#""09:30""#, "not a time of day"),
        ("time", r#""24:00:00""#, "not a time of day"),
        ("time", r#""23:59:60""#, "not a time of day"),
        ("time", r#""09:30:00.0000000001""#, "not a time of day"),
        ("time", "93000", "not a string"),
        ("timestamp", "1767225600000", "beyond the range"),
        ("timestamp", "1767225600.5", "has a fraction"),
        ("array<int>", "[1, 2.5]", "has a fraction"),
        ("array<int>", "1", "not an array"),
        ("map<string, int>", "[]", "not an object"),
    ] {
        assert_refused(extract(json, "$", dest_type), reason);
    }
}

#[test]
fn text_that_only_resembles_a_number_is_none() {
    for text in [
        "", "-", ".", "1e", "e1", "1e+-1", "+-1", " 1", "1,5", "1.2.3", "0x1", "٣",
    ] {
        let json = format!("\"{text}\"");
        assert_refused(extract(&json, "$", "decimal"), "not a number");
    }
}

#[test]
fn a_long_run_of_zeros_cancels_an_exponent_exactly() {
    let zeros = "0".repeat(100_000);
    for json in [format!("7{zeros}e-100000"), format!("0.{zeros}7e100001")] {
        assert_eq!(extract(&json, "$", "decimal").unwrap(), "7");
    }
}

#[test]
fn types_that_no_column_can_hold_are_refused_by_name() {
    let deep = format!("{}int{}", "array<".repeat(17), ">".repeat(17));
    for (dest_type, reason) in [
        ("bytes", "`dest_type` does not support `bytes`"),
        ("array<BYTES>", "does not support `bytes`"),
        ("map<int, int>", "only `string` keys"),
        ("decimal(39, 2)", "p from 1 to 38"),
        ("decimal(2, 3)", "s from 0 to p"),
        ("array<int", "must be one of: string,"),
        (&deep, "at most 16 levels"),
    ] {
        assert_refused(dest_type.parse::<DestType>(), reason);
    }
}
