"""Reads files with libraries that share no code with paysluice.

Prints one JSON object a file, with its column names and its rows. A cell is null or
[kind, text], where the kind is what the reader took the cell for.
"""

import csv
import gzip
import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path

Rows = Sequence[Iterable[object]]


def read_text(path: Path) -> str:
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


def read_json_lines(path: Path) -> Rows:
    lines = read_text(path).split("\n")[:-1]
    rows = [json.loads(line, parse_float=Decimal, parse_int=Decimal) for line in lines]
    assert all(list(row) == list(rows[0]) for row in rows)
    # The default parser keeps the numbers of a nested object printable.
    for row, plain in zip(rows, map(json.loads, lines), strict=True):
        row.update({k: v for k, v in plain.items() if isinstance(v, dict)})
    return [rows[0] if rows else [], *(row.values() for row in rows)]


def read_csv(path: Path) -> Rows:
    lines = (line + "\n" for line in read_text(path).split("\n")[:-1])
    return list(csv.reader(lines, strict=True))


def read_delimited(path: Path) -> Rows:
    return [line.split("\x01") for line in read_text(path).split("\n")[:-1]]


def read_parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    for column in file.schema:
        # Polars reads any other kind of bytes as binary, and PyIceberg refuses JSON.
        assert (
            column.physical_type != "BYTE_ARRAY" or column.logical_type.type == "STRING"
        )
    table = file.read()
    for kind in table.schema.types:
        assert not pyarrow.types.is_decimal(kind) or kind == pyarrow.decimal128(38, 9)
    return [table.column_names, *(row.values() for row in table.to_pylist())]


def read_sheet(path: Path) -> Rows:
    import openpyxl

    (sheet,) = openpyxl.load_workbook(path).worksheets
    assert all(cell.data_type != "f" for row in sheet.iter_rows() for cell in row)
    return list(sheet.iter_rows(values_only=True))


def describe(value: object) -> tuple[str, str] | None:
    match value:
        case None:
            return None
        case str():
            return "text", value
        case bool():
            return "boolean", str(value).lower()
        case Decimal() | int() | float():
            digits = format(Decimal(str(value)), "f")
            return "number", digits.rstrip("0").rstrip(".") if "." in digits else digits
        case datetime():
            return "time", value.isoformat()
        case _:
            return "json", json.dumps(value)


READERS = {
    ".jsonl": read_json_lines,
    ".json": read_json_lines,
    ".csv": read_csv,
    ".txt": read_delimited,
    ".parquet": read_parquet,
    ".xlsx": read_sheet,
}

for name in sys.argv[1:]:
    header, *body = READERS[Path(name.removesuffix(".gz")).suffix](Path(name))
    cells = [[describe(value) for value in row] for row in body]
    print(json.dumps([list(header), cells]))
