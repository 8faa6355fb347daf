//! Which text fields of a provider's records are no personal data.

use std::collections::HashMap;

use paysluice_json::PathTree;

/// The section that lists the names below which everything is personal.
const SEALED: &str = "sealed";

/// What is declared of one field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Declared {
    #[default]
    Nothing,
    Harmless,
    /// It holds fields of the same kind of object as the field of this name beside it.
    SameKindAs(&'static str),
}

pub(crate) type Fields = PathTree<Declared>;

/// The harmless text fields of each kind of object.
#[derive(Debug, Default)]
pub struct Harmless {
    kinds: HashMap<&'static str, Fields>,
    /// Those of a kind that is not declared.
    unknown: Fields,
    sealed: Vec<&'static str>,
}

impl Harmless {
    /// Reads sections `[KIND]`, each with the paths of its harmless fields. An object names its kind
    /// in the field `object`, which is harmless as its `id` is. Arrays on a path do not count, and
    /// `*` is any name.
    ///
    /// `PATH=NAME` has a field judged as the kind of object that the field `NAME` beside it holds.
    /// The section `[sealed]` lists the names below which everything is personal, numbers too.
    pub fn parse(text: &'static str) -> Self {
        let mut harmless = Self {
            unknown: usual_fields(),
            ..Self::default()
        };
        let mut section = "";
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        for word in lines.flat_map(str::split_whitespace) {
            if let Some(name) = word.strip_prefix('[') {
                section = name.trim_end_matches(']');
            } else if section == SEALED {
                harmless.sealed.push(word);
            } else {
                let fields = harmless.kinds.entry(section).or_insert_with(usual_fields);
                match word.split_once('=') {
                    Some((path, name)) => *fields.at(path) = Declared::SameKindAs(name),
                    None => *fields.at(word) = Declared::Harmless,
                }
            }
        }
        harmless
    }

    /// Whether text at this path of such an object stays.
    pub fn contains(&self, kind: &str, path: &str) -> bool {
        let place = path.split('.').try_fold(self.of(kind), inside);
        place.is_some_and(|it| it.here == Declared::Harmless)
    }

    pub(crate) fn of(&self, kind: &str) -> &Fields {
        self.kinds.get(kind).unwrap_or(&self.unknown)
    }

    pub(crate) fn seals(&self, name: &str) -> bool {
        self.sealed.contains(&name)
    }
}

pub(crate) fn inside<'a>(fields: &'a Fields, name: &str) -> Option<&'a Fields> {
    fields.get(name).or_else(|| fields.get("*"))
}

fn usual_fields() -> Fields {
    let mut fields = Fields::default();
    for name in ["id", "object"] {
        *fields.at(name) = Declared::Harmless;
    }
    fields
}
