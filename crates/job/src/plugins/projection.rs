//! `Filter` and `FieldMapper`.

use paysluice_flow::{InvalidOption, Transform};
use paysluice_schema::Schema;
use paysluice_transforms::{FieldMapper, Filter};

use crate::{coerce::Pairs, error::Result, options::Options};

pub(super) fn filter(options: &mut Options, input: &Schema) -> Result<Box<dyn Transform>> {
    let include: Option<Vec<String>> = options.get_any(&["include_fields", "fields"])?;
    let exclude: Option<Vec<String>> = options.get("exclude_fields")?;
    options.finish()?;
    let filter = match (include, exclude) {
        (Some(names), None) => Filter::include(input, &names),
        (None, Some(names)) => Filter::exclude(input, &names),
        _ => Err(InvalidOption::new(
            "include_fields",
            "or `exclude_fields` must be set, and not both",
        )),
    };
    Ok(Box::new(options.check(filter)?))
}

pub(super) fn field_mapper(options: &mut Options, input: &Schema) -> Result<Box<dyn Transform>> {
    let Pairs(pairs) = options.require("field_mapper")?;
    options.finish()?;
    Ok(Box::new(options.check(FieldMapper::new(input, &pairs))?))
}
