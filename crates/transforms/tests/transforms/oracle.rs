//! Properties, judged by serde_json and bigdecimal.

use bigdecimal::{BigDecimal, ToPrimitive};
use paysluice_transforms::{DestType, Path};
use proptest::{collection, option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::Value as Json;

use crate::*;

const KEYS: &[&str] = &["a", "b c", "'\"\\"];

fn documents() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        "[a-c\"\\\\\n é😀]{0,5}".prop_map(Json::from),
    ];
    let container = |inner: BoxedStrategy<Json>| {
        prop_oneof![
            collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            collection::vec((select(KEYS), inner), 0..5).prop_map(Json::from_iter),
        ]
    };
    container(leaf.prop_recursive(3, 60, 3, container).boxed())
}

#[derive(Clone, Debug)]
enum Step {
    Key(&'static str),
    Index(i64),
    Wildcard,
    Slice(Option<i64>, Option<i64>),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let bound = || option::of(-4..4_i64);
    let step = prop_oneof![
        3 => select(KEYS).prop_map(Step::Key),
        3 => (-3..3_i64).prop_map(Step::Index),
        2 => Just(Step::Wildcard),
        1 => (bound(), bound()).prop_map(|(from, to)| Step::Slice(from, to)),
    ];
    collection::vec(step, 1..4)
}

impl Step {
    fn written(&self) -> String {
        let bound = |bound: &Option<i64>| bound.map_or(String::new(), |at| at.to_string());
        match self {
            Self::Key(key) => format!("[{}]", Json::from(*key)),
            Self::Index(index) => format!("[{index}]"),
            Self::Wildcard => "[*]".into(),
            Self::Slice(from, to) => format!("[{}:{}]", bound(from), bound(to)),
        }
    }

    fn apply<'a>(&self, value: &'a Json) -> Vec<&'a Json> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let length = items.len() as i64;
        let absolute = |at: i64| if at < 0 { at + length } else { at };
        let wanted = match (self, value) {
            (Self::Key(key), _) => return value.get(key).into_iter().collect(),
            (Self::Wildcard, Json::Object(object)) => return object.values().collect(),
            (Self::Wildcard, _) => 0..length,
            (Self::Index(index), _) => absolute(*index)..absolute(*index) + 1,
            (Self::Slice(from, to), _) => from.map_or(0, absolute)..to.map_or(length, absolute),
        };
        let picked = (0..).zip(items).filter(|(at, _)| wanted.contains(at));
        picked.map(|(_, item)| item).collect()
    }
}

fn with_descendants(value: &Json) -> Vec<&Json> {
    let inside = Step::Wildcard
        .apply(value)
        .into_iter()
        .flat_map(with_descendants);
    [value].into_iter().chain(inside).collect()
}

/// The cell for these steps, with `..` before the one at `descend_at`; none if the path breaks off.
fn expected(document: &Json, steps: &[Step], descend_at: usize) -> Option<String> {
    let (mut values, mut branched) = (vec![document], false);
    for (at, step) in steps.iter().enumerate() {
        if at == descend_at {
            values = values.into_iter().flat_map(with_descendants).collect();
            branched = true;
        }
        if !branched && matches!(step, Step::Slice(..)) && !values[0].is_array() {
            return None;
        }
        branched |= matches!(step, Step::Wildcard | Step::Slice(..));
        values = values
            .into_iter()
            .flat_map(|value| step.apply(value))
            .collect();
        if !branched && values.is_empty() {
            return None;
        }
    }
    Some(match values[..] {
        _ if branched => serde_json::to_string(&values).unwrap(),
        [Json::Null] => "NULL".into(),
        [Json::String(text)] => text.clone(),
        _ => values[0].to_string(),
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_path_selects_what_a_walk_of_the_parsed_tree_finds(
        document in documents(), steps in steps(), descend_at in 0..5_usize,
    ) {
        let mut path = String::from("$");
        for (at, step) in steps.iter().enumerate() {
            path += if at == descend_at { ".." } else { "" };
            path += &step.written();
        }
        let found = extract(&format!("{document:#}"), &path, "string");
        prop_assert_eq!(found.ok(), expected(&document, &steps, descend_at), "{}", path);
    }

    #[test]
    fn any_value_in_an_array_of_strings_becomes_its_own_json(document in documents()) {
        let found = extract(&format!("[{document:#}]"), "$", "array<string>").unwrap();
        let strings: Vec<String> = serde_json::from_str(&found).unwrap();
        prop_assert_eq!(strings, [document.to_string()]);
    }

    #[test]
    fn any_number_bare_or_quoted_is_exact_or_refused(
        number in "-?(0|[1-9][0-9]{0,24}0{0,8})(\\.[0-9]{1,11}0{0,3})?([eE][+-]?[0-2]?[0-9])?",
    ) {
        let exact: BigDecimal = number.parse().unwrap();
        let fits = exact.with_scale(9) == exact && exact.abs() < 10_u128.pow(29);
        let integer = exact.to_i64().filter(|_| exact.is_integer());
        for json in [number.clone(), format!("\"{number}\"")] {
            let decimal = extract(&json, "$", "decimal").ok().map(|text| text.parse().unwrap());
            prop_assert_eq!(decimal, fits.then(|| exact.clone()));
            let bigint = extract(&json, "$", "bigint").ok().map(|text| text.parse().unwrap());
            prop_assert_eq!(bigint, integer);
        }
    }

    #[test]
    fn any_text_is_a_path_or_type_that_parses_again_from_its_display_or_is_refused(
        path in r#"\$?([.\[\]*:,'"\\() é0-]|length\(\)){0,10}"#,
        dest_type in "(array<|map<string,|é){0,3}(int|long|decimal\\([0-9],[0-9]\\))?>{0,3}",
    ) {
        match path.parse::<Path>() {
            Ok(path) => prop_assert_eq!(path.to_string().parse(), Ok(path)),
            Err(refusal) => prop_assert_eq!(refusal.option, "path"),
        }
        match dest_type.parse::<DestType>() {
            Ok(dest_type) => prop_assert_eq!(dest_type.to_string().parse(), Ok(dest_type)),
            Err(refusal) => prop_assert_eq!(refusal.option, "dest_type"),
        }
    }
}
