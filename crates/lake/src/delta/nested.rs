//! Writes JSON objects as the rows of a Parquet file with nested columns.
//!
//! Parquet stores each leaf of the schema as a column. Beside each value, or each gap, stand two
//! levels: how many of the optional and repeated fields above it are present, and at which
//! repeated field it starts a new item.

use std::sync::Arc;

use parquet::{
    basic::{ConvertedType, Repetition, Type as Physical},
    data_type::{BoolType, ByteArrayType, DataType, Int32Type, Int64Type},
    errors::ParquetError,
    file::writer::{SerializedColumnWriter, SerializedFileWriter},
    schema::types::Type,
};
use serde_json::{Value, json};

#[derive(Default)]
struct Leaf {
    values: Vec<Value>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    /// How many repeated fields lie above.
    depth: i16,
}

pub(super) fn to_parquet(schema: Type, rows: &[Value]) -> Result<Vec<u8>, ParquetError> {
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default())?;
    let columns = file.schema_descr().clone();
    let mut group = file.next_row_group()?;
    for column in columns.columns() {
        let mut leaf = Leaf::default();
        for row in rows {
            leaf.add(
                columns.root_schema(),
                column.path().parts(),
                row,
                Levels::default(),
            );
        }
        let Some(mut writer) = group.next_column()? else {
            break;
        };
        match column.physical_type() {
            Physical::BOOLEAN => leaf.write::<BoolType>(&mut writer, Value::as_bool),
            Physical::INT32 => {
                leaf.write::<Int32Type>(&mut writer, |it| it.as_i64()?.try_into().ok())
            }
            Physical::INT64 => leaf.write::<Int64Type>(&mut writer, Value::as_i64),
            _ => leaf.write::<ByteArrayType>(&mut writer, |it| Some(it.as_str()?.into())),
        }?;
        writer.close()?;
    }
    group.close()?;
    file.into_inner()
}

impl Leaf {
    /// Adds what `value`, which is of the type `node`, has at the end of `path`.
    fn add(&mut self, node: &Type, path: &[String], value: &Value, levels: Levels) {
        let Some((name, rest)) = path.split_first() else {
            self.values.push(value.clone());
            return self.push_levels(levels);
        };
        let Some(field) = node.get_fields().iter().find(|it| it.name() == name) else {
            return;
        };
        let present = Levels {
            definition: levels.definition + 1,
            ..levels
        };
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.add(field, rest, &value[name], levels),
            Repetition::OPTIONAL if value[name].is_null() => self.push_levels(levels),
            Repetition::OPTIONAL => self.add(field, rest, &value[name], present),
            Repetition::REPEATED => {
                let items = items(node, value);
                let mut inside = present;
                inside.depth += 1;
                if items.is_empty() {
                    self.push_levels(levels);
                }
                for item in &items {
                    self.add(field, rest, item, inside);
                    inside.repetition = inside.depth;
                }
            }
        }
    }

    fn push_levels(&mut self, levels: Levels) {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
    }

    fn write<T: DataType>(
        &self,
        column: &mut SerializedColumnWriter<'_>,
        convert: impl Fn(&Value) -> Option<T::T>,
    ) -> Result<usize, ParquetError> {
        let values: Option<Vec<_>> = self.values.iter().map(convert).collect();
        let values =
            values.ok_or_else(|| ParquetError::General("a value of another type".into()))?;
        column
            .typed::<T>()
            .write_batch(&values, Some(&self.definitions), Some(&self.repetitions))
    }
}

/// The entries of a map or a list, in the shape of Parquet's repeated group.
fn items(node: &Type, value: &Value) -> Vec<Value> {
    if node.get_basic_info().converted_type() == ConvertedType::MAP {
        let entries = value.as_object().into_iter().flatten();
        entries
            .map(|(key, value)| json!({"key": key, "value": value}))
            .collect()
    } else {
        let elements = value.as_array().into_iter().flatten();
        elements
            .map(|element| json!({"element": element}))
            .collect()
    }
}
