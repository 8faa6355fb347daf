"""Sums up records in one line: digest.py ids|totals stripe|paypal PLACE [TABLE].

PLACE is the simulator's list, a file, a folder, an s3:// prefix or a database.
The line does not depend on the format or on the order of the rows.
"""

import csv
import gzip
import io
import json
import os
import re
import sqlite3
import sys
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from urllib.request import urlopen

import boto3
import psycopg2
import pyarrow.parquet
from deltalake import DeltaTable

# A row's first match is its id, however a format quotes it.
ID = {
    "stripe": re.compile(rb"(pi_[0-9A-Za-z]{24})"),
    "paypal": re.compile(rb'"transaction_id":"([^"]*)"'),
}


def id_column(names: list[str]) -> str:
    """A job's rows have their id at the start of `content`."""
    return "id" if "id" in names else "content"


def sheet_rows(path: Path) -> Iterator[bytes]:
    with zipfile.ZipFile(path) as book, book.open("xl/worksheets/sheet1.xml") as sheet:
        rest = b""
        while chunk := sheet.read(1 << 20):
            *whole, rest = (rest + chunk).split(b"</row>")
            yield from whole


def csv_rows(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A quoted cell may hold line breaks, so a row is not a line."""
    for cells in csv.reader(line.decode() for line in lines):
        if cells[0] != "id":
            yield cells[0].encode()


def file_rows(path: Path) -> Iterator[bytes]:
    if path.suffix == ".parquet":
        table = pyarrow.parquet.ParquetFile(path)
        for batch in table.iter_batches(columns=[id_column(table.schema_arrow.names)]):
            yield from batch.column(0).cast("binary").to_pylist()
    elif path.suffix == ".xlsx":
        rows = sheet_rows(path)
        next(rows)  # The header.
        yield from rows
    else:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield from csv_rows(file) if ".csv" in path.suffixes else file


def s3_rows(url: str) -> Iterator[bytes]:
    bucket, prefix = url.removeprefix("s3://").split("/", 1)
    s3 = boto3.resource("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    for entry in s3.Bucket(bucket).objects.filter(Prefix=prefix):
        copy = Path(Path(entry.key).name)
        entry.Object().download_file(str(copy))
        yield from file_rows(copy)


def table_rows(place: str, table: str) -> Iterator[bytes]:
    connect = psycopg2.connect if "://" in place else sqlite3.connect
    cursor = connect(place).cursor()
    cursor.execute(f"SELECT * FROM {table} LIMIT 0")
    names = [column[0] for column in cursor.description]
    if "transaction_id" in names:
        cursor.execute(f"SELECT transaction_id FROM {table}")
        return (f'"transaction_id":"{text or ""}"'.encode() for (text,) in cursor)
    cursor.execute(f"SELECT substr({id_column(names)}, 1, 64) FROM {table}")
    return (text.encode() for (text,) in cursor)


def rows_at(place: str, table: str = "") -> Iterator[bytes]:
    if table:
        yield from table_rows(place, table)
    elif place.startswith("http://"):
        with urlopen(place) as reply:
            yield from io.BufferedReader(reply, 1 << 20)
    elif place.startswith("s3://"):
        yield from s3_rows(place)
    elif Path(place, "_delta_log").is_dir():
        ids = DeltaTable(place).to_pyarrow_table(columns=["id"]).column(0)
        yield from ids.cast("binary").to_pylist()
    else:
        for path in [Path(place), *Path(place).rglob("*")]:
            if not path.is_dir():
                yield from file_rows(path)


def ids(provider: str, rows: Iterator[bytes]) -> str:
    count = checksum = 0
    for row in rows:
        count += 1
        if found := ID[provider].search(row):
            checksum += zlib.crc32(found[1])
    return f"{count} rows whose ids sum to {checksum:x}"


def totals(provider: str, rows: Iterator[bytes]) -> str:
    """Takes a provider's records, or the lines that the library's examples print."""
    count = 0
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for row in rows:
        if not row.startswith(b"{"):
            number, unit = row.decode().split()
            if unit == "records":
                count = int(number)
            else:
                sums[unit] = Decimal(number)
            continue
        count += 1
        record = json.loads(row)
        if provider == "stripe":
            sums[record["currency"].upper()] += record["amount"]
        elif money := record["transaction_info"].get("transaction_amount"):
            sums[money["currency_code"]] += Decimal(money["value"])
    # Stripe's records are in minor units, so only the digits are compared.
    digits = (
        f"{unit} {sums[unit]:f}".replace(".", "").rstrip("0") for unit in sorted(sums)
    )
    return f"{count} rows with the digits {', '.join(digits)}"


if __name__ == "__main__":
    kind, provider, *place = sys.argv[1:]
    print({"ids": ids, "totals": totals}[kind](provider, rows_at(*place)))
