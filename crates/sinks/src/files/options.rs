/// `schema_save_mode`: what to do about the folder itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FolderMode {
    /// `CREATE_SCHEMA_WHEN_NOT_EXIST`, and `IGNORE`: it is made when the rows are published.
    #[default]
    Create,
    /// `RECREATE_SCHEMA`: as [`DataMode::Drop`], whatever `data_save_mode` says.
    Recreate,
    /// `ERROR_WHEN_SCHEMA_NOT_EXIST`.
    MustExist,
}

/// `data_save_mode`: what to do about the files in the folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DataMode {
    /// `APPEND_DATA`: they stay, except those of the same name.
    #[default]
    Append,
    /// `DROP_DATA`: those of the sink's format go, once the new ones are published.
    Drop,
    /// `ERROR_WHEN_DATA_EXISTS`.
    MustBeEmpty,
}

/// How a folder's files are named, cut and kept. [`Default`] gives SeaTunnel's defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FolderOptions {
    /// `file_name_expression`, with `${transactionId}`, `${now}` and `${uuid}`.
    pub file_name_expression: String,
    /// `filename_time_format`: a Java pattern for `${now}`, in the system's zone.
    pub filename_time_format: String,
    /// `filename_extension`, in place of the format's and the codec's.
    pub filename_extension: Option<String>,
    /// `is_enable_transaction`: whether the name must hold `${transactionId}`.
    pub is_enable_transaction: bool,
    /// `batch_size`: the rows in one file, at least 1.
    pub batch_size: i64,
    /// `single_file_mode`: one file for each partition, with no part number.
    pub single_file_mode: bool,
    /// `create_empty_file_when_no_data`.
    pub create_empty_file_when_no_data: bool,
    /// `partition_by`: the columns that form subfolders.
    pub partition_by: Vec<String>,
    /// `partition_dir_expression`, with `${k0}`, `${v0}` and so on. `None` is `name=value/…`.
    pub partition_dir_expression: Option<String>,
    /// `is_partition_field_write_in_file`.
    pub is_partition_field_write_in_file: bool,
    /// `sink_columns`, matched without case. Empty means all.
    pub sink_columns: Vec<String>,
    /// `schema_save_mode`.
    pub schema_save_mode: FolderMode,
    /// `data_save_mode`.
    pub data_save_mode: DataMode,
}

impl Default for FolderOptions {
    fn default() -> Self {
        Self {
            file_name_expression: "${transactionId}".to_owned(),
            filename_time_format: "yyyy.MM.dd".to_owned(),
            filename_extension: None,
            is_enable_transaction: true,
            batch_size: 1_000_000,
            single_file_mode: false,
            create_empty_file_when_no_data: false,
            partition_by: Vec::new(),
            partition_dir_expression: None,
            is_partition_field_write_in_file: false,
            sink_columns: Vec::new(),
            schema_save_mode: FolderMode::Create,
            data_save_mode: DataMode::Append,
        }
    }
}
