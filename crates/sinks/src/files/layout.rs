use paysluice_flow::InvalidOption;
use paysluice_schema::{Field, Schema};

use super::{FolderOptions, naming::Naming, partition::Partitioning};
use crate::{
    FormatOptions,
    format::{self, Format},
};

/// Which cells go into which file.
pub(super) struct FileLayout {
    pub(super) format: Box<dyn Format>,
    /// Where the written columns stand in a batch.
    pub(super) columns: Vec<usize>,
    pub(super) partitioning: Option<Partitioning>,
    /// `None` when the sink's location is itself the one file.
    pub(super) naming: Option<Naming>,
    pub(super) rows_per_file: u64,
    pub(super) writes_empty_file: bool,
}

impl FileLayout {
    pub(super) fn one_file(format: &FormatOptions, schema: &Schema) -> Result<Self, InvalidOption> {
        #[cfg(feature = "xlsx")]
        let is_spreadsheet = format.file_type == crate::FileType::Xlsx;
        #[cfg(not(feature = "xlsx"))]
        let is_spreadsheet = false;
        let mut columns: Vec<_> = (0..schema.fields().len()).collect();
        // A spreadsheet is for people, who have no use for a record's JSON.
        if is_spreadsheet && columns.len() > 1 {
            columns.retain(|&column| Some(column) != schema.position("content"));
        }
        Ok(Self {
            format: format::build(format, &fields_at(&columns, schema))?,
            columns,
            partitioning: None,
            naming: None,
            rows_per_file: u64::MAX,
            writes_empty_file: true,
        })
    }

    pub(super) fn folder(
        format: &FormatOptions,
        options: &FolderOptions,
        naming: Naming,
        schema: &Schema,
    ) -> Result<Self, InvalidOption> {
        let mut columns = positions("sink_columns", &options.sink_columns, schema)?;
        if columns.is_empty() {
            columns.extend(0..schema.fields().len());
        }
        let keys = positions("partition_by", &options.partition_by, schema)?;
        if !keys.iter().all(|key| columns.contains(key)) {
            let requirement = "must name only columns that are in `sink_columns`";
            return Err(InvalidOption::new("partition_by", requirement));
        }
        let drops_keys = !options.is_partition_field_write_in_file;
        columns.retain(|column| !(drops_keys && keys.contains(column)));
        if columns.is_empty() {
            let requirement = "leaves no column for the files; \
                               set `is_partition_field_write_in_file` to true";
            return Err(InvalidOption::new("partition_by", requirement));
        }
        if options.create_empty_file_when_no_data && !keys.is_empty() {
            let option = "create_empty_file_when_no_data";
            return Err(InvalidOption::new(option, "cannot go with `partition_by`"));
        }
        let expression = options.partition_dir_expression.as_deref();
        Ok(Self {
            format: format::build(format, &fields_at(&columns, schema))?,
            columns,
            partitioning: (!keys.is_empty())
                .then(|| Partitioning::new(expression, &keys, drops_keys, schema))
                .transpose()?,
            naming: Some(naming),
            rows_per_file: if options.single_file_mode {
                u64::MAX
            } else {
                InvalidOption::check_range("batch_size", options.batch_size, 1..=i32::MAX as u64)?
            },
            writes_empty_file: options.create_empty_file_when_no_data,
        })
    }

    /// How many folders lie between the location and its files.
    pub(super) fn partition_depth(&self) -> usize {
        self.partitioning.as_ref().map_or(0, Partitioning::depth)
    }

    /// A part's name within its folder.
    pub(super) fn name(&self, part: usize) -> String {
        self.naming
            .as_ref()
            .map_or_else(String::new, |naming| naming.name(part))
    }
}

fn fields_at(columns: &[usize], schema: &Schema) -> Vec<Field> {
    let field = |&column: &usize| schema.fields()[column].clone();
    columns.iter().map(field).collect()
}

fn positions(
    option: &'static str,
    names: &[String],
    schema: &Schema,
) -> Result<Vec<usize>, InvalidOption> {
    let mut found = Vec::new();
    for name in names {
        let without_case = || {
            schema
                .names()
                .position(|own| own.eq_ignore_ascii_case(name))
        };
        let Some(position) = schema.position(name).or_else(without_case) else {
            let known = schema.names().collect::<Vec<_>>().join(", ");
            let requirement = format!("names `{name}`, but the columns are {known}");
            return Err(InvalidOption::new(option, requirement));
        };
        if found.contains(&position) {
            return Err(InvalidOption::new(option, format!("names `{name}` twice")));
        }
        found.push(position);
    }
    Ok(found)
}
