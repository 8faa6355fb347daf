/// Where in a database the rows go.
#[derive(Clone, Debug)]
pub enum Target {
    /// A table, with generated SQL.
    Table(TableOptions),
    /// The user's own statement, run once for each row. `?` marks take all columns in order, and
    /// `:name` marks take them by name.
    Query(String),
}

/// A table and how to fill it. [`Load::new`](crate::Load::new) checks the options together.
#[derive(Clone, Debug)]
pub struct TableOptions {
    /// `name`, `schema.name` or `database.schema.name`.
    pub table: String,
    /// Overrides the schema in `table`.
    pub schema: Option<String>,
    /// What is put before the table's own name, after any schema.
    pub name_prefix: String,
    /// What is put after it.
    pub name_suffix: String,
    /// The columns that identify a row.
    pub primary_keys: Vec<String>,
    /// Whether a row replaces the one with the same key. Otherwise a repeated key fails the load.
    pub enable_upsert: bool,
    /// Whether a new table gets its primary key. One that takes upserts always does.
    pub create_index: bool,
    /// What happens to the table.
    pub schema_save_mode: SchemaMode,
    /// What happens to the rows that it already holds.
    pub data_save_mode: DataMode,
    /// The case of the table's and the columns' names.
    pub field_ide: NameCase,
}

impl TableOptions {
    /// Appends to `table`, which is created if it is missing.
    pub fn new(table: impl Into<String>) -> Self {
        Self {
            table: table.into(),
            schema: None,
            name_prefix: String::new(),
            name_suffix: String::new(),
            primary_keys: Vec::new(),
            enable_upsert: true,
            create_index: true,
            schema_save_mode: SchemaMode::default(),
            data_save_mode: DataMode::default(),
            field_ide: NameCase::default(),
        }
    }
}

/// What a load does about its table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SchemaMode {
    /// Creates it if it is missing.
    #[default]
    CreateWhenMissing,
    /// Replaces it.
    Recreate,
    /// Fails if it is missing.
    ErrorWhenMissing,
    /// Nothing: it exists, or [`DataMode::Custom`] creates it.
    Ignore,
}

/// What a load does about the rows that its table already holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DataMode {
    /// Keeps them.
    #[default]
    Append,
    /// Deletes them.
    Drop,
    /// Fails if there are any.
    ErrorWhenExists,
    /// First runs these statements, separated by `;`.
    Custom(String),
}

/// How names are spelled in the database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NameCase {
    /// As given.
    #[default]
    Original,
    /// In capitals.
    Upper,
    /// In small letters.
    Lower,
}

impl NameCase {
    pub(crate) fn apply(self, name: &str) -> String {
        match self {
            Self::Original => name.to_owned(),
            Self::Upper => name.to_uppercase(),
            Self::Lower => name.to_lowercase(),
        }
    }
}
