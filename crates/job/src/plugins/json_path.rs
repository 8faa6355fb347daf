use paysluice_flow::{InvalidOption, Transform};
use paysluice_schema::Schema;
use paysluice_transforms::{DestType, Extraction, JsonPath, OnColumnError, OnRowError};

use crate::{coerce::OneOrMore, error::Result, options::Options, tree::Node};

const ON_ROW_ERROR: &[(&str, OnRowError)] =
    &[("FAIL", OnRowError::Fail), ("SKIP", OnRowError::Skip)];

const ON_COLUMN_ERROR: &[(&str, OnColumnError)] = &[
    ("FAIL", OnColumnError::Fail),
    ("SKIP", OnColumnError::Skip),
    ("SKIP_ROW", OnColumnError::SkipRow),
];

pub(super) fn build(options: &mut Options, input: &Schema) -> Result<Box<dyn Transform>> {
    let columns: Vec<Node> = options.require("columns")?;
    let on_row_error = options.choice("row_error_handle_way", ON_ROW_ERROR)?;
    let on_row_error = on_row_error.unwrap_or_default();
    options.finish()?;

    let mut all = Vec::new();
    for column in columns {
        let column = &mut Options::new("a JsonPath column", column)?;
        let extractions = extractions(column)?;
        // Each column is first built alone, so that a complaint gets this column's position.
        column.check(JsonPath::new(input, extractions.clone(), on_row_error))?;
        all.extend(extractions);
    }
    let transform = JsonPath::new(input, all, on_row_error);
    Ok(Box::new(options.check(transform)?))
}

/// One entry of `columns`, which makes several columns if its options are lists.
fn extractions(options: &mut Options) -> Result<Vec<Extraction>> {
    let src_field: String = options.require("src_field")?;
    let OneOrMore(paths) = options.require("path")?;
    let OneOrMore(names) = options.require("dest_field")?;
    let types = options.get("dest_type")?.map(|OneOrMore(types)| types);
    let on_error = options.choice("column_error_handle_way", ON_COLUMN_ERROR)?;
    options.finish()?;

    if names.len() != paths.len() {
        return Err(options.must("dest_field", "one name for each `path`"));
    }
    let types: Vec<DestType> = match types {
        None => vec![DestType::default(); paths.len()],
        Some(types) if types.len() == paths.len() => {
            options.check(types.iter().map(|text| text.parse()).collect())?
        }
        Some(_) => return Err(options.must("dest_type", "one type for each `path`")),
    };
    let extraction = |((path, dest_field), dest_type): ((String, _), _)| {
        Ok::<_, InvalidOption>(Extraction {
            src_field: src_field.clone(),
            path: path.parse()?,
            dest_field,
            dest_type,
            on_error,
        })
    };
    let entries = paths.into_iter().zip(names).zip(types);
    options.check(entries.map(extraction).collect())
}
