//! The dialect, seen through substitution: each job is rendered as compact text.

use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    Variables,
    error::Result,
    limits,
    substitute::substitute,
    tree::{Object, Value},
};

fn render(value: &Value) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::Text(text) => format!("<{text}>"),
        Value::List(items) => {
            let items: Vec<_> = items.iter().map(|item| render(&item.value)).collect();
            format!("[{}]", items.join(" "))
        }
        Value::Object(object) => format!("{{{}}}", render_fields(object)),
    }
}

fn render_fields(object: &Object) -> String {
    let fields = object.iter();
    let fields = fields.map(|(name, entry)| format!("{name}={}", render(&entry.node.value)));
    fields.collect::<Vec<_>>().join(" ")
}

fn read(file: &str, text: &str) -> Result<String> {
    let mut variables = Variables::from_map([
        ("HOME", "/home"),
        ("BOTH", "environment"),
        ("EMPTY", ""),
        ("TRICKY", "${HOME}\"\n}"),
        ("now", "captured"),
        ("table_name", "captured"),
    ]);
    variables.define(r#"BOTH=argument, LIST=[a, "b,c"],QUOTED="x,y=z""#)?;
    let tree = super::parse(file, text)
        .and_then(|root| Ok(substitute(&root, &variables, &Default::default())?.0));
    Ok(render_fields(&tree.map_err(|error| error.in_file(file))?))
}

#[track_caller]
fn assert_reads(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(read("j", text).as_deref(), Ok(*expected), "{text}");
    }
}

#[track_caller]
fn assert_refuses(file: &str, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let message = read(file, text).expect_err(text).to_string();
        let expected = format!("{file}:{expected}");
        assert!(message.starts_with(&expected), "{text}\n{message}");
    }
}

#[test]
fn fields_take_every_separator_and_comment() {
    assert_reads(&[
        ("", ""),
        ("\u{feff}{ a = 1\r\n b : 2, }\r\n", "a=<1> b=<2>"),
        ("a\n=\n1\n,\nb\n{ c = [1\n2,\n] }", "a=<1> b={c=[<1> <2>]}"),
        ("a = /x//y\nb = 1 # c\nc = \"#//\"", "a=</x> b=<1> c=<#//>"),
        ("a b = 1, \"c->d\" = null", "a b=<1> c->d=null"),
        ("include.x = 1, include = 2", "include.x=<1> include=<2>"),
    ]);
}

#[test]
fn dots_are_literal_and_arrows_nest() {
    assert_reads(&[(
        "a.b = 1, a { b = 2 }, a->c->d = 3",
        "a.b=<1> a={b=<2> c={d=<3>}}",
    )]);
}

#[test]
fn repeated_keys_merge_replace_or_append() {
    assert_reads(&[
        (
            "a { b { c = 1 } }, a { b { d = 2 } }",
            "a={b={c=<1> d=<2>}}",
        ),
        ("a { b = 1 }, a = null, a { c = 2 }", "a={c=<2>}"),
        ("a = ${UNSET}, a = 2", "a=<2>"),
        ("a += 1, a += { b = 2 }", "a=[<1> {b=<2>}]"),
        ("a { k = [1] }, a { k += 2 }", "a={k=[<1> <2>]}"),
    ]);
}

#[test]
fn text_is_kept_as_written_and_adjacent_values_join() {
    assert_reads(&[
        ("a = 007, b = 1.10, c = 'x';", "a=<007> b=<1.10> c=<'x';>"),
        (r#"a = "x"y "z" "#, "a=<xy z>"),
        (r#"a = "{"id":1}""#, "a=<{id:1}>"),
        (r#"a = "\t\u00e9\ud83d\ude00\\\/""#, "a=<\té😀\\/>"),
        ("a = \"\"\"x\\n\n \"y\"\"\"\"", "a=<x\\n\n \"y\">"),
        (
            "a = [1 2] [3], b = {c = 1} {d = 2}",
            "a=[<1 2> <3>] b={c=<1> d=<2>}",
        ),
    ]);
}

#[test]
fn only_top_level_sections_become_lists() {
    assert_reads(&[
        (
            "sink { A { x = 1 }\n\"A\" : {}, B = { plugin_name = C } }",
            "sink=[{plugin_name=<A> x=<1>} {plugin_name=<A>} {plugin_name=<C>}]",
        ),
        ("a { sink { b = 1 } }", "a={sink={b=<1>}}"),
        ("sink = [{ plugin_name = A }]", "sink=[{plugin_name=<A>}]"),
        (
            "c { x = 1 }, sink { A = ${c} { y = 2 } }",
            "c={x=<1>} sink=[{plugin_name=<A> x=<1> y=<2>}]",
        ),
    ]);
}

#[test]
fn bare_references_try_the_job_then_arguments_then_the_environment() {
    assert_reads(&[
        ("a = ${HOME}, HOME = job", "a=<job> HOME=<job>"),
        (r#"a = ${BOTH} ${HOME}"/x""#, "a=<argument /home/x>"),
        ("a = ${LIST}, b = ${QUOTED}", "a=[<a> <b,c>] b=<x,y=z>"),
        ("v { a = 1, b = ${v->a} }", "v={a=<1> b=<1>}"),
        (
            "v { a = 1 }, w = ${v}, x = ${w->a}",
            "v={a=<1>} w={a=<1>} x=<1>",
        ),
        ("HOME = ${HOME}/x, HOME = ${HOME}/y", "HOME=</home/x/y>"),
        ("a = 1, a = ${?UNSET}, b = ${?EMPTY}", "a=<1>"),
        ("a = x${?UNSET}y, b = [${?UNSET}]", "a=<xy> b=[]"),
    ]);
}

#[test]
fn quoted_variables_take_defaults_and_stay_text() {
    assert_reads(&[
        (
            r#"a = "${BOTH:x}-${EMPTY: y }-${UNSET:}""#,
            "a=<argument-y->",
        ),
        (r#"a = [{ b = """${HOME}""" }]"#, "a=[{b=</home>}]"),
        (r#"a = "${TRICKY}""#, "a=<${HOME}\"\n}>"),
        (
            r#"a = "${now}${k0}${table_name}${""#,
            "a=<${now}${k0}${table_name}${>",
        ),
        (r#""${HOME}" = 1"#, "${HOME}=<1>"),
    ]);
}

#[test]
fn broken_hocon_is_refused_at_its_position() {
    assert_refuses(
        "j",
        &[
            ("a {\n b = 1", "1:3: this `{` is never closed"),
            ("a = [1", "1:5: this `[` is never closed"),
            ("a = 1\r\né = \"x\r\n", "2:5: this `\"` is not closed"),
            ("# a lone CR ends a comment\r}", "2:1:"),
            ("a = \"\"\"x", "1:5: this `\"\"\"` is never closed"),
            ("a = ${b", "1:5: this `${` is not closed"),
            ("a = 1 }", "1:7: this bracket has no"),
            ("a = [1}", "1:7: this bracket has no"),
            ("{ a = 1 } b", "1:11: nothing may follow"),
            ("[1]", "1:1: a job is a set"),
            ("a=1 b=2", "1:6: this character is not allowed"),
            ("a = http://x", "1:9: this character is not allowed"),
            ("sink { A {} B {} }", "1:13: this cannot continue"),
            ("source {} sink {}", "1:11: start each block"),
            ("sink { path = x }", "1:8: expected a plugin"),
            ("sink {}\nsink {}", "2:1: this is a second `sink`"),
            ("a = 1,,", "1:7: this comma"),
            ("a = [,1]", "1:6: this comma"),
            ("a =", "1:4: expected a value"),
            ("a\nb = 1", "1:1: expected a key and then"),
            ("a [1]", "1:1: expected a key and then"),
            ("/* a */", "1:1: expected a key and then"),
            ("= 1", "1:1: expected a name"),
            (r#"a = "\q""#, "1:6: this is not an escape"),
            (r#"a = "\ud83d""#, "1:6: this is not an escape"),
            (r#"a = "\u+041""#, "1:6: this is not an escape"),
            ("a = \"\t\"", "1:6: a tab"),
            ("a = ${V:d}", "1:5: a variable with a default needs quotes"),
            ("include \"x\"", "1:1: `include` is not supported"),
            (
                "a { include file(\"x\") }",
                "1:5: `include` is not supported",
            ),
        ],
    );
}

#[test]
fn references_that_find_nothing_usable_are_refused() {
    assert_refuses(
        "j",
        &[
            (
                "a = ${EMPTY}",
                "1:5: the variable `EMPTY` is unset or empty",
            ),
            ("a = \"x${UNSET}\"", "1:5: the variable `UNSET` is unset"),
            (
                "b = 1, a = \"${b}\"",
                "1:12: the variable `b` is not set; to use",
            ),
            ("a = ${b}, b = ${a}", "1:15: `a` depends on itself"),
            ("a { b = ${a} }", "1:9: `a` depends on itself"),
            ("a = x${LIST}", "1:6: values side by side"),
            ("a = 1, a += 2", "1:13: `+=` adds to a list"),
        ],
    );
}

#[test]
fn json_is_strict() {
    let job = r#"{"a.b": [-1.5e+3, true, null, "${HOME}"], "sink": [{}]}"#;
    assert_eq!(
        read("j.JSON", job).unwrap(),
        "a.b=[<-1.5e+3> <true> null </home>] sink=[{}]"
    );
    assert_refuses(
        "j.json",
        &[
            ("[]", "1:1: a job in JSON must be one object"),
            (r#"{"a":1,"a":2}"#, "1:8: the key `a` is repeated"),
            (r#"{"a":1,}"#, "1:8: expected a key"),
            (r#"{"a":[1,]}"#, "1:9: expected a JSON value"),
            (r#"{"a":01}"#, "1:6: expected a JSON value"),
            (r#"{"a"=1}"#, "1:5: expected `:`"),
            ("{\"a\":1\n\"b\":2}", "2:1: expected `,` or `}`"),
            (r#"{"a":1"#, "1:1: this `{` is never closed"),
            ("{} {}", "1:4: nothing may follow"),
        ],
    );
}

#[test]
fn nesting_and_substitution_stop_at_their_limits() {
    let lists = |depth| format!("a = {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read("j", &lists(limits::NESTING - 1)).is_ok());
    let chain = |step: fn(usize) -> String, length| {
        let steps: String = (0..length).map(step).collect();
        format!("{steps}a{length} = {}", "x".repeat(1000))
    };
    let too_deep = "deeper than the limit of 32";
    for (file, text, limit) in [
        ("j", lists(limits::NESTING), too_deep),
        ("j", "a {".repeat(100_000), too_deep),
        ("j", "a->".repeat(100_000) + "a = 1", too_deep),
        ("j.json", "[".repeat(100_000), too_deep),
        (
            "j",
            chain(|n| format!("a{n} = ${{a{}}}\n", n + 1), 1000),
            "deeper than the limit of 128",
        ),
        (
            "j",
            chain(|n| format!("a{n} = ${{a{0}}}${{a{0}}}\n", n + 1), 50),
            "larger than the limit of 16 MiB",
        ),
    ] {
        let message = read(file, &text).unwrap_err().to_string();
        assert!(message.contains(limit), "{message}");
    }
}

fn token_soup() -> impl Strategy<Value = String> {
    let tokens = [
        "a", "b", "sink", "a=", "\nb=", "{", "}", "[", "]", "=", ":", "+=", ",", "\n", "\r", " ",
        "\"", "\"\"\"", "${", "${a}", "${?b}", "${a->b}", "->", "\\", "\\u", "d83d", "#", "//",
        "é", "null", "1",
    ];
    let token = prop_oneof![
        20 => prop::sample::select(tokens.to_vec()).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(token, 0..20).prop_map(|tokens| tokens.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_read_or_refused_with_a_position(soup in token_soup()) {
        for text in [format!("a={soup}"), format!("{{\"a\":{soup}}}"), soup] {
            for file in ["j", "j.json"] {
                if let Err(error) = read(file, &text) {
                    let message = error.to_string();
                    let line: usize = message.split(':').nth(1).unwrap().parse().unwrap();
                    prop_assert!((1..=text.split(['\n', '\r']).count()).contains(&line), "{message}");
                }
            }
        }
    }

    #[test]
    fn json_is_accepted_exactly_when_another_parser_accepts_it(
        value in r#"([\[\],]|-?[01.e]{1,2}|null|"(\\?[an"]|\\u00e9)?"| ){1,6}"#,
    ) {
        let text = format!("{{\"a\":{value}}}");
        let theirs = serde_json::from_str::<serde_json::Value>(&text);
        prop_assert_eq!(read("j.json", &text).is_ok(), theirs.is_ok());
    }

    #[test]
    fn any_string_survives_quoting_in_both_dialects(text in "[^$]{0,12}") {
        let job = serde_json::json!({ "a": text }).to_string();
        for file in ["j", "j.json"] {
            prop_assert_eq!(read(file, &job).unwrap(), format!("a=<{text}>"));
        }
    }
}
