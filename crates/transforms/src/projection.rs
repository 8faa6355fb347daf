//! The transforms that pick, order and rename columns. They copy no cell.

use std::sync::Arc;

use paysluice_flow::{Error, InvalidOption, Transform};
use paysluice_schema::{Batch, Field, Schema};

use crate::columns;

/// Keeps some of the columns, and all of the rows.
#[derive(Debug)]
pub struct Filter(Projection);

impl Filter {
    /// Keeps these columns, in this order.
    ///
    /// # Errors
    /// If there is no name, one stands twice, or `input` has no such column.
    pub fn include(input: &Schema, names: &[impl AsRef<str>]) -> Result<Self, InvalidOption> {
        let pairs = names.iter().map(|name| (name.as_ref(), name.as_ref()));
        Projection::new(input, "include_fields", pairs).map(Self)
    }

    /// Keeps all but these columns, in the input's order.
    ///
    /// # Errors
    /// If `input` has no such column, or no other.
    pub fn exclude(input: &Schema, names: &[impl AsRef<str>]) -> Result<Self, InvalidOption> {
        const OPTION: &str = "exclude_fields";
        let excluded = names
            .iter()
            .map(|name| columns::find(input, OPTION, name.as_ref()))
            .collect::<Result<Vec<_>, _>>()?;
        let pairs = input
            .names()
            .enumerate()
            .filter(|(position, _)| !excluded.contains(position))
            .map(|(_, name)| (name, name));
        Projection::new(input, OPTION, pairs).map(Self)
    }
}

impl Transform for Filter {
    fn schema(&self) -> &Schema {
        &self.0.output
    }

    fn apply(&self, batch: &Batch) -> Result<Batch, Error> {
        self.0.apply(batch)
    }
}

/// Renames columns, and drops those that it does not name.
#[derive(Debug)]
pub struct FieldMapper(Projection);

impl FieldMapper {
    /// Yields one column for each pair of an old and a new name, in this order.
    ///
    /// # Errors
    /// If there is no pair, `input` lacks an old name, or a new one is blank or stands twice.
    pub fn new(
        input: &Schema,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<Self, InvalidOption> {
        let pairs = pairs.iter().map(|(old, new)| (old.as_ref(), new.as_ref()));
        Projection::new(input, "field_mapper", pairs).map(Self)
    }
}

impl Transform for FieldMapper {
    fn schema(&self) -> &Schema {
        &self.0.output
    }

    fn apply(&self, batch: &Batch) -> Result<Batch, Error> {
        self.0.apply(batch)
    }
}

#[derive(Debug)]
struct Projection {
    input: Schema,
    output: Schema,
    /// Where each column of the output stands in the input.
    origins: Vec<usize>,
}

impl Projection {
    fn new<'a>(
        input: &Schema,
        option: &'static str,
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, InvalidOption> {
        let (mut origins, mut fields) = (Vec::new(), Vec::new());
        for (old, new) in pairs {
            let origin = columns::find(input, option, old)?;
            origins.push(origin);
            fields.push(Field {
                name: new.to_owned(),
                ..input.fields()[origin]
            });
        }
        let output = input.with_fields(fields);
        columns::check_names(option, output.names())?;
        Ok(Self {
            input: input.clone(),
            output,
            origins,
        })
    }

    fn apply(&self, batch: &Batch) -> Result<Batch, Error> {
        let cells = columns::checked(batch, &self.input)?;
        let picked = self.origins.iter().map(|&at| Arc::clone(&cells[at]));
        Ok(Batch::new(self.output.clone(), picked)?)
    }
}
