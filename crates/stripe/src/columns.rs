//! Each table's typed columns, the objects that it names and its harmless fields, from the two data files.

use std::{collections::HashMap, sync::LazyLock};

use paysluice_columns::{BadDefinition, Columns, Definition, Kind, Row};
use paysluice_json::Value;
use paysluice_privacy::Harmless;
use paysluice_schema::Currency;

use crate::{Resource, currency::exponent};

const COLUMNS: &str = include_str!("columns.txt");

/// In the place of a name, it marks a line that only says where objects of another list are named.
const NO_COLUMN: &str = "-";

static SECTIONS: LazyLock<HashMap<&str, Section>> = LazyLock::new(|| {
    // A test shows that every line is sound.
    let sound = |(name, lines)| Some((name, Section::parse(name, lines).ok()?));
    sections().filter_map(sound).collect()
});

static HARMLESS: LazyLock<Harmless> =
    LazyLock::new(|| Harmless::parse(include_str!("harmless.txt")));

/// The text fields of Stripe's objects that are no personal data.
pub fn harmless() -> &'static Harmless {
    &HARMLESS
}

/// What is declared of one table.
pub(crate) struct Section {
    description: String,
    columns: Columns,
    /// The positions of the columns that name an object of another list.
    pub(crate) reference_columns: Vec<(usize, Resource)>,
    /// The paths that name such an object and have no column.
    pub(crate) reference_paths: Vec<(&'static str, Resource)>,
}

/// Each table's name, and the text below its heading.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    COLUMNS.split("\n[").skip(1).filter_map(|section| {
        let (heading, lines) = section.split_once('\n')?;
        Some((heading.split_once(']')?.0, lines))
    })
}

impl Section {
    fn parse(name: &str, text: &'static str) -> Result<Self, BadDefinition> {
        let (mut sentences, mut definitions) = (Vec::new(), Vec::new());
        let (mut reference_columns, mut reference_paths) = (Vec::new(), Vec::new());
        for line in text
            .lines()
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
        {
            if let Some(sentence) = line.strip_prefix("> ") {
                sentences.push(sentence);
                continue;
            }
            let definition = Definition::parse(line)?;
            let list = definition.qualifiers.first();
            let list = list.filter(|_| definition.kind == Kind::Id);
            let list = list.and_then(|name| name.parse::<Resource>().ok());
            if definition.name == NO_COLUMN {
                reference_paths.extend(definition.paths.iter().filter_map(|&it| Some((it, list?))));
            } else {
                reference_columns.extend(list.map(|list| (definitions.len(), list)));
                definitions.push(definition);
            }
        }
        Ok(Self {
            description: sentences.join(" "),
            columns: Columns::new(&format!("stripe_{name}"), definitions, exponent),
            reference_columns,
            reference_paths,
        })
    }
}

impl Resource {
    pub(crate) fn section(self) -> &'static Section {
        static EMPTY: LazyLock<Section> = LazyLock::new(|| Section {
            description: String::new(),
            columns: Columns::new("", Vec::new(), exponent),
            reference_columns: Vec::new(),
            reference_paths: Vec::new(),
        });
        SECTIONS.get(self.name()).unwrap_or_else(|| &EMPTY)
    }

    /// What a row of its table is, in a sentence or two.
    pub fn description(self) -> &'static str {
        &self.section().description
    }

    /// The columns of its table that come after `content`, and are taken from it.
    pub fn columns(self) -> &'static Columns {
        &self.section().columns
    }

    /// An object's cells for [`Resource::columns`]. `currency` is that of its row, which may be its parent's.
    pub fn read_cells(self, object: Value<'_>, currency: Option<Currency>) -> Row {
        let own = || paysluice_columns::currency(object.member("currency")?);
        self.columns().read(object, currency.or_else(own))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_table_is_described_and_no_integer_is_left_unclassified() {
        let mut names = BTreeSet::new();
        for (name, lines) in sections() {
            let section = Section::parse(name, lines).unwrap();
            assert!(section.description.ends_with('.'), "{name}");
            assert!(names.insert(name), "{name}");
        }
        assert_eq!(names, Resource::with_tables().map(Resource::name).collect());
    }

    #[test]
    fn column_names_are_distinct_and_fit_a_database() {
        for resource in Resource::with_tables() {
            let schema = resource.schema();
            let mut names = BTreeSet::from(["deleted", "account_id", "object", "client_secret"]);
            for name in schema.names() {
                assert!(names.insert(name) && name.len() <= 63, "{resource}.{name}");
            }
        }
    }

    #[test]
    fn ids_point_only_to_lists_whose_missing_objects_are_fetched() {
        let lines = COLUMNS.lines().filter(|line| !line.starts_with(['#', '>']));
        for list in lines.filter_map(|line| line.split_whitespace().nth(1)?.strip_prefix("id:")) {
            assert!(
                Resource::REFERENCED.contains(&list.parse().unwrap()),
                "{list}"
            );
        }
    }

    /// A hash in the place of one of these would empty its column, or break a join.
    #[test]
    fn all_that_is_not_free_text_is_harmless() {
        for resource in Resource::with_tables() {
            let section = resource.section();
            let mut paths = Vec::from_iter(section.reference_paths.iter().map(|&(path, _)| path));
            paths.extend(resource.0.texts.iter().chain(&resource.0.fractional_amount));
            for column in section.columns.definitions() {
                paths.extend(column.currency_paths());
                if let Kind::Id | Kind::Currency | Kind::MoneyText | Kind::NumberText = column.kind
                {
                    paths.extend(&column.paths);
                }
            }
            for path in paths {
                let is_own = |kind: &&str| harmless().contains(kind, path);
                let is_inherited = path == "currency" && resource.parent().is_some();
                assert!(
                    resource.0.objects.iter().any(is_own) || is_inherited,
                    "{resource}: {path}"
                );
            }
        }
    }
}
