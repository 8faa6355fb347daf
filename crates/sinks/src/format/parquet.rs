use std::{
    collections::HashSet,
    io::{self, Write},
    mem,
    path::Path,
    sync::Arc,
};

use bytes::BytesMut;
use jiff::civil::{Date, date};
use parquet::{
    basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical},
    data_type::{
        BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int32Type,
        Int64Type,
    },
    errors::ParquetError,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::{SerializedColumnWriter, SerializedFileWriter},
    },
    schema::types::{ColumnPath, Type as Node},
};
use paysluice_flow::InvalidOption;
use paysluice_schema::{Decimal, Field, Type, Value};

use super::{Codec, Encoder, Format, Output};
use crate::failure::unfit;

/// A row group is gathered in memory, and written when it takes this much.
const ROW_GROUP_BYTES: usize = 12 << 20;
/// What a cell takes beside its text, at most: a level, and a length or a number.
const CELL_BYTES: usize = 10;
const EPOCH: Date = date(1970, 1, 1);

pub(super) struct Parquet {
    fields: Vec<Field>,
    schema: Arc<Node>,
    properties: Arc<WriterProperties>,
}

impl Parquet {
    pub(super) fn new(fields: &[Field], codec: Codec) -> Result<Self, InvalidOption> {
        let refusal = |requirement: String| InvalidOption::new("sink_columns", requirement);
        let mut properties = WriterProperties::builder().set_compression(match codec {
            Codec::None => Compression::UNCOMPRESSED,
            Codec::Gzip => Compression::GZIP(Default::default()),
            Codec::Snappy => Compression::SNAPPY,
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Lz4 => Compression::LZ4_RAW,
            Codec::Brotli => Compression::BROTLI(Default::default()),
        });
        let mut names = HashSet::new();
        let mut columns = Vec::new();
        for field in fields {
            let name = field.name.to_lowercase();
            if !names.insert(name.clone()) {
                return Err(refusal(format!(
                    "must leave only one `{name}`: Parquet's column names are lower case"
                )));
            }
            columns.push(column(&name, field.ty).map_err(|cause| refusal(cause.to_string()))?);
            // Whole objects neither repeat nor sort, so a dictionary and bounds only cost time.
            if field.ty == Type::Json || name == "content" {
                let path = ColumnPath::from(name);
                properties = properties
                    .set_column_dictionary_enabled(path.clone(), false)
                    .set_column_statistics_enabled(path, EnabledStatistics::None);
            }
        }
        let schema = Node::group_type_builder("schema").with_fields(columns);
        Ok(Self {
            fields: fields.to_vec(),
            schema: Arc::new(schema.build().map_err(|cause| refusal(cause.to_string()))?),
            properties: Arc::new(properties.build()),
        })
    }
}

fn column(name: &str, ty: Type) -> Result<Arc<Node>, ParquetError> {
    let of = |physical, logical| {
        Node::primitive_type_builder(name, physical)
            .with_logical_type(logical)
            .with_repetition(Repetition::OPTIONAL)
    };
    let builder = match ty {
        // Polars reads Parquet's JSON type as binary, and PyIceberg refuses it.
        Type::Text | Type::Json => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Bool => of(Physical::BOOLEAN, None),
        Type::Int => of(Physical::INT64, None),
        Type::Float => of(Physical::DOUBLE, None),
        Type::Date => of(Physical::INT32, Some(LogicalType::Date)),
        Type::Timestamp => {
            let utc_microseconds = LogicalType::timestamp(true, TimeUnit::MICROS);
            of(Physical::INT64, Some(utc_microseconds))
        }
        Type::Decimal => {
            let (scale, precision) = (Decimal::SCALE as i32, Decimal::PRECISION as i32);
            let decimal = LogicalType::decimal(scale, precision);
            of(Physical::FIXED_LEN_BYTE_ARRAY, Some(decimal))
                .with_length(size_of::<i128>() as i32)
                .with_precision(precision)
                .with_scale(scale)
        }
    };
    builder.build().map(Arc::new)
}

impl Format for Parquet {
    fn begin(&self, output: Output, _scratch: &Path) -> io::Result<Box<dyn Encoder>> {
        Ok(Box::new(ParquetWriter::begin(self, output)?))
    }
}

/// One Parquet file that is being written. Its calls block.
pub struct ParquetWriter {
    writer: SerializedFileWriter<Output>,
    columns: Vec<(Field, ColumnBuffer)>,
    buffered_bytes: usize,
}

impl ParquetWriter {
    /// Begins a file with these columns, compressed with Snappy.
    ///
    /// # Errors
    /// If two names differ only in case, or the output fails.
    pub fn new(fields: &[Field], output: impl Write + Send + 'static) -> io::Result<Self> {
        let format = Parquet::new(fields, Codec::Snappy).map_err(io::Error::other)?;
        Self::begin(&format, Box::new(output))
    }

    fn begin(format: &Parquet, output: Output) -> io::Result<Self> {
        let (schema, properties) = (Arc::clone(&format.schema), Arc::clone(&format.properties));
        let fields = format.fields.iter().cloned();
        Ok(Self {
            writer: SerializedFileWriter::new(output, schema, properties).map_err(io_error)?,
            columns: fields
                .map(|field| (field, ColumnBuffer::default()))
                .collect(),
            buffered_bytes: 0,
        })
    }

    /// Adds a row, which has a cell of each column's type.
    ///
    /// # Errors
    /// If a time is finer than microseconds, or the output fails.
    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = Value<'a>>) -> io::Result<()> {
        for ((field, cells), cell) in self.columns.iter_mut().zip(row) {
            if matches!(cell, Value::Timestamp(time) if time.subsec_nanosecond() % 1000 != 0) {
                let problem = "is finer than Parquet's microseconds; write it as a string";
                return Err(unfit(&field.name, problem));
            }
            self.buffered_bytes += CELL_BYTES + cells.push(cell);
        }
        if self.buffered_bytes >= ROW_GROUP_BYTES {
            self.write_row_group().map_err(io_error)?;
        }
        Ok(())
    }

    /// Hands the last byte to the output.
    ///
    /// # Errors
    /// If the output fails.
    pub fn close(mut self) -> io::Result<()> {
        if self.buffered_bytes > 0 {
            self.write_row_group().map_err(io_error)?;
        }
        self.writer.close().map(drop).map_err(io_error)
    }

    fn write_row_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for (field, cells) in &mut self.columns {
            if let Some(mut column) = group.next_column()? {
                cells.drain_into(field.ty, &mut column)?;
                column.close()?;
            }
        }
        self.buffered_bytes = 0;
        group.close().map(drop)
    }
}

impl Encoder for ParquetWriter {
    fn write(&mut self, row: &[Value<'_>]) -> io::Result<()> {
        self.push(row.iter().copied())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.close()
    }
}

/// One column of the row group that is being gathered. Its type decides which lists it uses.
#[derive(Default)]
struct ColumnBuffer {
    /// 1 for a value and 0 for null, which has no entry in the other lists.
    levels: Vec<i16>,
    bools: Vec<bool>,
    days: Vec<i32>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    /// Texts or decimals, one after another. The buffer is used again for the next row group.
    bytes: BytesMut,
    lengths: Vec<usize>,
}

impl ColumnBuffer {
    /// Adds a cell, and tells how many of its bytes are of variable length.
    fn push(&mut self, cell: Value<'_>) -> usize {
        self.levels.push(i16::from(!matches!(cell, Value::Null)));
        match cell {
            Value::Null => {}
            Value::Text(text) | Value::Json(text) => return self.push_bytes(text.as_bytes()),
            Value::Decimal(value) => return self.push_bytes(&value.unscaled().to_be_bytes()),
            Value::Bool(value) => self.bools.push(value),
            Value::Int(value) => self.integers.push(value),
            Value::Float(value) => self.floats.push(value),
            Value::Date(day) => self
                .days
                .push((day.duration_since(EPOCH).as_hours() / 24) as i32),
            Value::Timestamp(time) => self.integers.push(time.as_microsecond()),
        }
        0
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> usize {
        self.bytes.extend_from_slice(bytes);
        self.lengths.push(bytes.len());
        bytes.len()
    }

    fn drain_into(
        &mut self,
        ty: Type,
        column: &mut SerializedColumnWriter<'_>,
    ) -> Result<(), ParquetError> {
        let mut bytes = self.bytes.split().freeze();
        let empty = Self {
            bytes: mem::take(&mut self.bytes),
            ..Self::default()
        };
        let cells = mem::replace(self, empty);
        let arrays = cells
            .lengths
            .iter()
            .map(|&length| ByteArray::from(bytes.split_to(length)));
        let levels = &cells.levels;
        match ty {
            Type::Text | Type::Json => {
                write::<ByteArrayType>(column, &Vec::from_iter(arrays), levels)
            }
            Type::Decimal => {
                let decimals = Vec::from_iter(arrays.map(Into::into));
                write::<FixedLenByteArrayType>(column, &decimals, levels)
            }
            Type::Bool => write::<BoolType>(column, &cells.bools, levels),
            Type::Int | Type::Timestamp => write::<Int64Type>(column, &cells.integers, levels),
            Type::Float => write::<DoubleType>(column, &cells.floats, levels),
            Type::Date => write::<Int32Type>(column, &cells.days, levels),
        }
    }
}

fn write<T: DataType>(
    column: &mut SerializedColumnWriter<'_>,
    values: &[T::T],
    levels: &[i16],
) -> Result<(), ParquetError> {
    let writer = column.typed::<T>();
    writer.write_batch(values, Some(levels), None).map(drop)
}

/// Uncovers the system's error, so that a full disk is reported as one.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause
            .downcast()
            .map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}
