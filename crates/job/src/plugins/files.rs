//! `LocalFile`, and the options that `S3File` shares with it.

use paysluice_flow::{InvalidOption, Sink};
use paysluice_schema::{Schema, Type};
use paysluice_sinks::{
    Codec, DataMode, FileSink, FileType, FolderMode, FolderOptions, FormatOptions, Location,
    QuoteMode,
};

use super::{SinkContext, ignore_datasource_id};
use crate::{error::Result, options::Options};

const FILE_TYPES: &[(&str, FileType)] = &[
    ("json", FileType::Json),
    ("csv", FileType::Csv),
    ("text", FileType::Text),
    ("parquet", FileType::Parquet),
    ("excel", FileType::Xlsx),
];

const CODECS: &[(&str, Codec)] = &[
    ("none", Codec::None),
    ("gzip", Codec::Gzip),
    ("snappy", Codec::Snappy),
    ("zstd", Codec::Zstd),
    ("lz4", Codec::Lz4),
    ("brotli", Codec::Brotli),
];

const QUOTE_MODES: &[(&str, QuoteMode)] = &[
    ("MINIMAL", QuoteMode::Minimal),
    ("ALL", QuoteMode::All),
    ("NONE", QuoteMode::None),
];

const FOLDER_MODES: &[(&str, FolderMode)] = &[
    ("CREATE_SCHEMA_WHEN_NOT_EXIST", FolderMode::Create),
    ("RECREATE_SCHEMA", FolderMode::Recreate),
    ("ERROR_WHEN_SCHEMA_NOT_EXIST", FolderMode::MustExist),
    ("IGNORE", FolderMode::Create),
];

const DATA_MODES: &[(&str, DataMode)] = &[
    ("APPEND_DATA", DataMode::Append),
    ("DROP_DATA", DataMode::Drop),
    ("ERROR_WHEN_DATA_EXISTS", DataMode::MustBeEmpty),
];

pub(super) fn local(
    options: &mut Options,
    input: &Schema,
    context: &SinkContext,
) -> Result<Box<dyn Sink>> {
    folder(options, input, context, |path| {
        // Hadoop also writes such a URL with one slash.
        let short_url = path.strip_prefix("file:").filter(|it| it.starts_with('/'));
        Location::local(path.strip_prefix("file://").or(short_url).unwrap_or(path))
    })
}

/// Reads the last of a block's options, and builds its sink where `locate` puts `path`.
pub(super) fn folder(
    options: &mut Options,
    input: &Schema,
    context: &SinkContext,
    locate: impl FnOnce(&str) -> Result<Location, InvalidOption>,
) -> Result<Box<dyn Sink>> {
    let path: String = options.require("path")?;
    if path.contains("${") {
        return Err(options.must(
            "path",
            "free of ${now} and its kin, which only `file_name_expression` and `partition_dir_expression` fill; pass a date as a variable",
        ));
    }
    let format = format(options, input)?;
    let folder = folder_options(options)?;
    options.ignore(&[
        "tmp_path",
        "custom_filename",
        "have_partition",
        "time_format",
        "max_rows_in_memory",
    ]);
    // SeaTunnel no longer reads `save_mode` either. Honouring `overwrite` would delete files
    // that it keeps.
    options.ignore_with_warning(
        "save_mode",
        "`data_save_mode` says what happens to existing files",
    );
    ignore_datasource_id(options);
    options.finish()?;
    let sink = locate(&path).and_then(|place| FileSink::folder(place, &format, &folder, input));
    let sink = options.check(sink)?;
    context
        .in_use
        .add(sink.footprint(), "a file of one of the job's sinks");
    Ok(Box::new(sink))
}

fn format(options: &mut Options, input: &Schema) -> Result<FormatOptions> {
    let file_type = options.choice("file_format_type", FILE_TYPES)?;
    let mut format = FormatOptions::new(file_type.unwrap_or_default());
    format.codec = options
        .choice("compress_codec", CODECS)?
        .unwrap_or(format.codec);
    format.quote_mode = options
        .choice("csv_string_quote_mode", QUOTE_MODES)?
        .unwrap_or(format.quote_mode);
    format.field_delimiter = options.get("field_delimiter")?;
    format.datetime_format = options.get("datetime_format")?.or(format.datetime_format);
    options.fill("date_format", &mut format.date_format)?;
    options.fill("row_delimiter", &mut format.row_delimiter)?;
    options.fill("enable_header_write", &mut format.header)?;
    options.fill("csv_escape_formulas", &mut format.escape_formulas)?;
    options.fill("sheet_name", &mut format.sheet_name)?;
    options.choice("encoding", &[("UTF-8", ()), ("UTF8", ())])?;

    const INT96: &str = "parquet_avro_write_timestamp_as_int96";
    if options.get(INT96)? == Some(true)
        && format.file_type == FileType::Parquet
        && input
            .fields()
            .iter()
            .any(|field| field.ty == Type::Timestamp)
    {
        return Err(options.must(INT96, "false: INT96 timestamps are not supported"));
    }
    Ok(format)
}

fn folder_options(options: &mut Options) -> Result<FolderOptions> {
    let mut folder = FolderOptions {
        filename_extension: options.get("filename_extension")?,
        partition_dir_expression: options.get("partition_dir_expression")?,
        schema_save_mode: options
            .choice("schema_save_mode", FOLDER_MODES)?
            .unwrap_or_default(),
        data_save_mode: options
            .choice("data_save_mode", DATA_MODES)?
            .unwrap_or_default(),
        ..FolderOptions::default()
    };
    options.fill("file_name_expression", &mut folder.file_name_expression)?;
    options.fill("filename_time_format", &mut folder.filename_time_format)?;
    options.fill("is_enable_transaction", &mut folder.is_enable_transaction)?;
    options.fill("batch_size", &mut folder.batch_size)?;
    options.fill("single_file_mode", &mut folder.single_file_mode)?;
    options.fill(
        "create_empty_file_when_no_data",
        &mut folder.create_empty_file_when_no_data,
    )?;
    options.fill("partition_by", &mut folder.partition_by)?;
    options.fill(
        "is_partition_field_write_in_file",
        &mut folder.is_partition_field_write_in_file,
    )?;
    options.fill("sink_columns", &mut folder.sink_columns)?;
    Ok(folder)
}
