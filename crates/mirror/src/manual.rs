//! Writes `docs/columns.md` from the tables' definitions.

use paysluice_columns::{Definition, Kind};
use paysluice_paypal::Transaction;
use paysluice_schema::{Field, Type};
use paysluice_stripe::Resource;

use crate::paypal::{DESCRIPTION, TRANSACTIONS};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/columns.md");

const INTRODUCTION: &str = "\
# Every table's columns

<!-- Generated from crates/stripe/src/columns.txt by `UPDATE_DOCS=1 cargo test -p paysluice-mirror --lib`. -->

[Tables](tables.md) explains the types, the columns up to `content`, those that only a database has, and the ledger.
A column after `content` holds the field of its own name, unless other fields are given. Of several, the first that
is not null counts; the later ones are mostly those of older API versions. `a[].b` is the sum of `b` over the array `a`.
";

fn page() -> String {
    let mut lists = Vec::from_iter(Resource::with_tables());
    lists.sort();
    let stripe = lists.iter().map(|list| {
        let (schema, columns) = (list.schema(), list.columns().definitions());
        section(&list.table(), list.description(), schema.fields(), columns)
    });
    let (schema, columns) = (Transaction::schema(), Transaction::columns().definitions());
    let paypal = section(TRANSACTIONS, DESCRIPTION, schema.fields(), columns);
    Vec::from_iter([INTRODUCTION.into(), paypal].into_iter().chain(stripe)).join("\n")
}

fn section(table: &str, description: &str, fields: &[Field], added: &[Definition]) -> String {
    let row = |field: &Field| {
        let definition = added.iter().find(|it| it.name == field.name);
        let ty = match (field.ty, definition.map(|it| it.kind)) {
            (_, Some(Kind::Number | Kind::NumberText)) if table != TRANSACTIONS => "number",
            (Type::Decimal, _) => "amount",
            (Type::Timestamp, _) => "time",
            (Type::Json, _) => "JSON",
            (Type::Bool, _) => "boolean",
            (Type::Int, _) => "integer",
            _ => "text",
        };
        format!(
            "| `{}` | {ty} | {} |\n",
            field.name,
            definition.map(origin).unwrap_or_default()
        )
    };
    let rows = String::from_iter(fields.iter().map(row));
    format!("## `{table}`\n\n{description}\n\n| Column | Type | From |\n|---|---|---|\n{rows}")
}

fn origin(column: &Definition) -> String {
    let code = |paths: &[&str]| format!("`{}`", paths.join("`, `").replace('+', "` and `"));
    let fields = (column.paths != [column.name]).then(|| code(&column.paths));
    let currencies = Some(column.currency_paths()).filter(|it| !it.is_empty());
    let currency = currencies.map(|paths| format!("in the currency of {}", code(paths)));
    Vec::from_iter(fields.into_iter().chain(currency)).join(", ")
}

#[test]
fn the_page_of_columns_is_current() {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page(),
        "docs/columns.md is stale; run this test again with UPDATE_DOCS=1"
    );
}
