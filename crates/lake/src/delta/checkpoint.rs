//! A checkpoint: all of a version's actions in one Parquet file, which spares readers the commits.

use std::sync::Arc;

use bytes::Bytes;
use parquet::{
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::{parser::parse_message_type, types::Type},
};
use paysluice_flow::Error;

use super::{actions::Action, nested};

const SCHEMA: &str = "message checkpoint {
    optional group txn {
        required binary appId (STRING);
        required int64 version;
        optional int64 lastUpdated;
    }
    optional group add {
        required binary path (STRING);
        required group partitionValues TEXT_MAP
        required int64 size;
        required int64 modificationTime;
        required boolean dataChange;
        optional binary stats (STRING);
    }
    optional group remove {
        required binary path (STRING);
        optional int64 deletionTimestamp;
        required boolean dataChange;
    }
    optional group metaData {
        required binary id (STRING);
        optional binary name (STRING);
        optional binary description (STRING);
        required group format {
            required binary provider (STRING);
            required group options TEXT_MAP
        }
        required binary schemaString (STRING);
        required group partitionColumns TEXT_LIST
        required group configuration TEXT_MAP
        optional int64 createdTime;
    }
    optional group protocol {
        required int32 minReaderVersion;
        required int32 minWriterVersion;
        optional group writerFeatures TEXT_LIST
    }
}";
const TEXT_MAP: &str = "(MAP) { repeated group key_value { required binary key (STRING); optional binary value (STRING); } }";
const TEXT_LIST: &str = "(LIST) { repeated group list { required binary element (STRING); } }";

fn schema() -> Result<Type, ParquetError> {
    parse_message_type(
        &SCHEMA
            .replace("TEXT_MAP", TEXT_MAP)
            .replace("TEXT_LIST", TEXT_LIST),
    )
}

pub(super) fn write(actions: &[Action]) -> Result<Vec<u8>, Error> {
    let mut rows = Vec::new();
    for action in actions {
        let mut row = serde_json::to_value(action).map_err(Error::failed)?;
        // The protocol wants `dataChange` to be false in a checkpoint.
        for pointer in ["/add/dataChange", "/remove/dataChange"] {
            if let Some(is_change) = row.pointer_mut(pointer) {
                *is_change = false.into();
            }
        }
        rows.push(row);
    }
    let file = schema().and_then(|schema| nested::to_parquet(schema, &rows));
    file.map_err(Error::failed)
}

/// Reads a checkpoint's actions, or gives none if the file is no checkpoint.
pub(super) fn read(bytes: Vec<u8>) -> Option<Vec<Action>> {
    let file = SerializedFileReader::new(Bytes::from(bytes)).ok()?;
    // Other engines add columns of any type that the table has, so only ours are read.
    let known = shared_fields(file.metadata().file_metadata().schema(), &schema().ok()?, 2).ok()?;
    let rows = file.get_row_iter(Some(known)).ok()?;
    rows.map(|row| serde_json::from_value(row.ok()?.to_json_value()).ok())
        .collect()
}

/// The group with only those of its fields that `ours` has too, down to this depth.
fn shared_fields(theirs: &Type, ours: &Type, depth: u8) -> Result<Type, ParquetError> {
    if depth == 0 || !theirs.is_group() {
        return Ok(theirs.clone());
    }
    let mut fields = Vec::new();
    for field in theirs.get_fields() {
        if let Some(our) = ours
            .get_fields()
            .iter()
            .find(|it| it.name() == field.name())
        {
            fields.push(Arc::new(shared_fields(field, our, depth - 1)?));
        }
    }
    let mut group = Type::group_type_builder(theirs.name()).with_fields(fields);
    // The schema's root has no repetition.
    let info = theirs.get_basic_info();
    if info.has_repetition() {
        group = group.with_repetition(info.repetition());
    }
    group.build()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_kind_of_action_is_read_back() {
        let rows = json!([
            {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["a", "b"]}},
            {"metaData": {"id": "i", "name": null, "description": "d", "createdTime": 5,
                "format": {"provider": "parquet", "options": {}}, "schemaString": "{}",
                "partitionColumns": [], "configuration": {"x": "1", "y": null, "z": "3"}}},
            {"txn": {"appId": "app", "version": 3, "lastUpdated": null}},
            {"add": {"path": "p", "partitionValues": {}, "size": 9, "modificationTime": 1,
                "dataChange": false, "stats": null}},
            {"remove": {"path": "q", "deletionTimestamp": 2, "dataChange": false}},
        ]);
        let file = write(&serde_json::from_value::<Vec<Action>>(rows.clone()).unwrap()).unwrap();
        let found: Value = serde_json::to_value(read(file).unwrap()).unwrap();
        assert_eq!(found, rows);
        assert!(read(b"PAR1".to_vec()).is_none());
    }
}
