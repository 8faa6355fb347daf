use std::sync::Arc;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Any text.
    Text,
    /// One valid JSON value with no white space between its tokens.
    Json,
    /// True or false.
    Bool,
    /// A 64-bit integer.
    Int,
    /// A finite 64-bit float. Only a job that asks for one gets one; money never does.
    Float,
    /// DECIMAL(38,9).
    Decimal,
    /// A calendar date.
    Date,
    /// An instant, shown in UTC.
    Timestamp,
}

/// One column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The column's name.
    pub name: String,
    /// What it holds.
    pub ty: Type,
    /// Whether a row may have no value here.
    pub nullable: bool,
}

impl Field {
    /// A column that every row fills.
    pub fn required(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            nullable: false,
        }
    }

    /// A column that a row may leave empty.
    pub fn nullable(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            nullable: true,
        }
    }
}

/// The columns of a table, in order. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    fields: Arc<[Field]>,
    rows_may_repeat: bool,
}

impl Schema {
    /// A table with these columns.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Self {
        Self {
            fields: fields.into_iter().collect(),
            rows_may_repeat: false,
        }
    }

    /// Declares that distinct records can be equal in every column, so that any key would lose some.
    pub fn with_repeating_rows(self) -> Self {
        Self {
            rows_may_repeat: true,
            ..self
        }
    }

    /// The same rows with other columns.
    pub fn with_fields(&self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self {
            fields: fields.into_iter().collect(),
            rows_may_repeat: self.rows_may_repeat,
        }
    }

    /// Whether distinct records can be equal in every column.
    pub fn rows_may_repeat(&self) -> bool {
        self.rows_may_repeat
    }

    /// The columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The columns' names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// Where the column of exactly this name stands.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names().position(|own| own == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema() -> Schema {
        Schema::new(["id", "Name", "name"].map(|name| Field::nullable(name, Type::Text)))
    }

    #[test]
    fn a_column_is_found_by_its_exact_name() {
        assert!(schema().names().eq(["id", "Name", "name"]));
        let positions = ["id", "name", "ID"].map(|name| schema().position(name));
        assert_eq!(positions, [Some(0), Some(2), None]);
    }

    #[test]
    fn rows_that_may_repeat_still_may_with_other_columns() {
        let only_id = || [Field::required("id", Type::Text)];
        assert!(!schema().with_fields(only_id()).rows_may_repeat());
        let projected = schema().with_repeating_rows().with_fields(only_id());
        assert!(projected.rows_may_repeat());
        assert_eq!(projected.fields(), only_id());
    }
}
