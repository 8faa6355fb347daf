//! The rules about columns that all transforms share.

use std::{collections::HashSet, sync::Arc};

use paysluice_flow::{Error, InvalidOption};
use paysluice_schema::{Batch, Column, Schema};

/// Where the column that `option` names stands in `input`.
pub(crate) fn find(
    input: &Schema,
    option: &'static str,
    name: &str,
) -> Result<usize, InvalidOption> {
    input.position(name).ok_or_else(|| {
        let known = input.names().collect::<Vec<_>>().join(", ");
        InvalidOption::new(
            option,
            format!("names `{name}`, which is no column of the input; it has: {known}"),
        )
    })
}

/// Checks the names of the columns that `option` yields.
pub(crate) fn check_names<'a>(
    option: &'static str,
    names: impl Iterator<Item = &'a str>,
) -> Result<(), InvalidOption> {
    let refuse = |requirement: &str| Err(InvalidOption::new(option, requirement));
    let mut seen = HashSet::new();
    for name in names {
        if name.trim().is_empty() {
            return refuse("must not give a column a blank name");
        }
        if !seen.insert(name) {
            return refuse(&format!("yields the column `{name}` twice; keep only one"));
        }
    }
    if seen.is_empty() {
        return refuse("must yield at least one column");
    }
    Ok(())
}

/// The batch's columns, if it has the schema `input`, so that positions in that apply to them.
pub(crate) fn checked<'a>(batch: &'a Batch, input: &Schema) -> Result<&'a [Arc<Column>], Error> {
    if batch.schema().fields() == input.fields() {
        Ok(batch.columns())
    } else {
        Err(Error::failed(
            "a transform was given other columns than those it was built for",
        ))
    }
}
