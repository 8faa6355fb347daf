"""Reads and changes Delta tables with engines that share no code with paysluice.

`read FOLDER...` prints one JSON object for each table: its version, its columns, and its rows
as SQLite would spell them. Every other command does to one table what another program might.
"""

import json
import sys
from datetime import datetime
from decimal import Decimal

from deltalake import DeltaTable, TableFeatures, write_deltalake


def spell(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(int(value))
        case Decimal():
            return format(value, "f").rstrip("0").rstrip(".")
        case datetime():
            assert value.tzname() == "UTC"
            return f"{value:%Y-%m-%dT%H:%M:%S.%f}".rstrip("0").rstrip(".") + "Z"
        case _:
            return str(value)


def read(folder: str) -> dict[str, object]:
    import polars

    table = DeltaTable(folder)
    arrow = table.to_pyarrow_table()
    rows = sorted("|".join(map(spell, row.values())) for row in arrow.to_pylist())
    frame = polars.scan_delta(folder).collect()
    assert rows == sorted("|".join(map(spell, row)) for row in frame.rows())

    # A filter makes a reader skip files by their statistics.
    for name, kind in frame.schema.items():
        if name in ("created", "_synced_at") and kind.is_temporal():
            column = polars.col(name)
            bounds = {frame[name].min(), frame[name].max()} - {None}
            for test in [column.is_null(), *(column == bound for bound in bounds)]:
                found = polars.scan_delta(folder).filter(test).collect()
                assert len(found) == len(frame.filter(test)), test

    columns = [(field.name, field.type.type) for field in table.schema().fields]
    return {"version": table.version(), "columns": columns, "rows": rows}


def change(command: str, folder: str) -> None:
    table = DeltaTable(folder)
    match command:
        case "compact":
            assert table.optimize.compact()["numFilesRemoved"] > 1
            table.create_checkpoint()
        case "append":
            write_deltalake(table, table.to_pyarrow_table().slice(0, 2), mode="append")
        case "restore":
            table.restore(0)
        case "vacuum":
            table.vacuum(0, enforce_retention_duration=False, dry_run=False)
        case "forget":
            names = ["deletedFileRetentionDuration", "logRetentionDuration"]
            at_once = {f"delta.{name}": "interval 0 seconds" for name in names}
            table.alter.set_table_properties(at_once)
        case "keep-log":
            table.alter.set_table_properties({"delta.enableExpiredLogCleanup": "false"})
        case "add-feature":
            feature = TableFeatures.DeletionVectors
            table.alter.add_feature(feature, allow_protocol_versions_increase=True)
        case _:
            raise ValueError(command)


match sys.argv[1:]:
    case ["read", *folders]:
        for folder in folders:
            print(json.dumps(read(folder)))
    case ["create", folder]:
        import pyarrow

        write_deltalake(folder, pyarrow.table({"id": ["theirs"]}))
    case [command, folder]:
        change(command, folder)
