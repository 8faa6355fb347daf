use std::sync::Arc;

use crate::{Column, Schema, Value};

/// Some rows of one table, held by column. Clones and projections share the cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    schema: Schema,
    columns: Vec<Arc<Column>>,
}

/// Columns that do not fit their schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the columns of a batch differ from its schema in number, type, length or nulls")]
pub struct ShapeError;

impl Batch {
    /// Joins columns into rows.
    ///
    /// # Errors
    /// If the columns differ in length, or from the schema in number, type or nulls.
    pub fn new(
        schema: Schema,
        columns: impl IntoIterator<Item = impl Into<Arc<Column>>>,
    ) -> Result<Self, ShapeError> {
        let batch = Self {
            schema,
            columns: columns.into_iter().map(Into::into).collect(),
        };
        let fields = batch.schema.fields();
        let fits = fields.len() == batch.columns.len()
            && fields.iter().zip(&batch.columns).all(|(field, column)| {
                column.ty() == field.ty
                    && column.len() == batch.len()
                    && (field.nullable || !column.has_null())
            });
        if fits { Ok(batch) } else { Err(ShapeError) }
    }

    /// The columns' names and types.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The cells, in the schema's order.
    pub fn columns(&self) -> &[Arc<Column>] {
        &self.columns
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.len())
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The cells of one row, in the schema's order.
    pub fn row(&self, row: usize) -> impl Iterator<Item = Value<'_>> {
        self.columns.iter().map(move |column| column.get(row))
    }

    /// The bytes of all its text and JSON.
    pub fn text_bytes(&self) -> usize {
        let of_column = |column: &Arc<Column>| match &**column {
            Column::Text(cells) | Column::Json(cells) => {
                cells.iter().flatten().map(String::len).sum()
            }
            _ => 0,
        };
        self.columns.iter().map(of_column).sum()
    }

    /// A copy of the rows at these positions, in the order given. Positions past the end are left out.
    pub fn take(&self, rows: &[usize]) -> Self {
        let columns = self
            .columns
            .iter()
            .map(|column| Arc::new(column.take(rows)))
            .collect();
        Self {
            schema: self.schema.clone(),
            columns,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Field, Type};

    fn schema() -> Schema {
        Schema::new([
            Field::required("n", Type::Int),
            Field::nullable("name", Type::Text),
        ])
    }

    #[test]
    fn columns_that_do_not_fit_the_schema_are_refused() {
        let name = || Column::Text(vec![None]);
        for columns in [
            vec![Column::Int(vec![Some(1)])],
            vec![Column::Int(vec![None]), name()],
            vec![Column::Int(vec![Some(1), Some(2)]), name()],
            vec![Column::Bool(vec![Some(true)]), name()],
        ] {
            assert_eq!(Batch::new(schema(), columns), Err(ShapeError));
        }
    }

    #[test]
    fn taking_rows_keeps_their_cells_together_and_debug_shows_no_text() {
        let names = Column::Text(vec![Some("Ada".into()), None]);
        let batch = Batch::new(schema(), [Column::Int(vec![Some(1), Some(2)]), names]).unwrap();
        let row: Vec<_> = batch.row(0).collect();
        assert_eq!(row, [Value::Int(1), Value::Text("Ada")]);
        assert_eq!(batch.take(&[1, 0]).row(1).collect::<Vec<_>>(), row);
        assert!(!format!("{batch:?} {row:?}").contains("Ada"));
    }

    #[test]
    fn a_batch_keeps_its_columns_and_is_empty_only_without_rows() {
        let columns = [Column::Int(vec![Some(1)]), Column::Text(vec![None])].map(Arc::new);
        let batch = Batch::new(schema(), columns.clone()).unwrap();
        assert_eq!(batch.columns(), columns);
        let is_empty = |batch: &Batch| (batch.is_empty(), batch.columns()[0].is_empty());
        assert_eq!(is_empty(&batch), (false, false));
        assert_eq!(is_empty(&batch.take(&[1])), (true, true));
    }
}
