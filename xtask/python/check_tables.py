"""Fails unless a database holds every Stripe list of the simulator: check_tables.py SIM DB.

Each table must have the simulator's ids, each once, under the right account and parent.
A price or product that is in no list may be there too, if the simulator serves it by its id.
The ledger must have every balance transaction, each with its payout.
"""

import json
import sqlite3
import sys
from collections import Counter, defaultdict
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psycopg2

Rows = Counter[tuple[str | None, ...]]

LEDGER = "ledger"
FETCHED_BY_ID = ["prices", "products"]


def table_name(entry: dict[str, str]) -> str:
    name = entry["resource"].replace("/", "_")
    if "list" in entry:
        name = f"{name.removesuffix('s')}_{entry['list']}"
    return f"stripe_{name}"


def expected_rows(sim: str) -> tuple[str, dict[str, Rows]]:
    """Gives the platform's id too, which is that of the first list."""
    with urlopen(f"{sim}/_sim/stripe/ids") as reply:
        entries = [json.loads(line) for line in reply]
    tables: defaultdict[str, Rows] = defaultdict(Counter)
    for entry in entries:
        account, parent = entry["account"], entry.get("parent")
        tables[table_name(entry)].update((account, parent, it) for it in entry["ids"])
    paid_out = tables.pop("stripe_payout_balance_transactions", Counter())
    payouts = {it: payout for _, payout, it in paid_out}
    transactions = tables["stripe_balance_transactions"]
    tables[LEDGER].update((payouts.get(it), it) for _, _, it in transactions)
    return entries[0]["account"], tables


def stored_rows(place: str, platform: str) -> dict[str, Rows]:
    if "://" in place:
        cursor = psycopg2.connect(place).cursor()
        cursor.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    else:
        cursor = sqlite3.connect(place).cursor()
        cursor.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
    tables = {}
    for (table,) in cursor.fetchall():
        if table == LEDGER:
            columns = "payout_id, source_id"
        elif table.startswith("stripe_"):
            cursor.execute(f"SELECT * FROM {table} LIMIT 0")
            names = [column[0] for column in cursor.description]
            # A binary from before connected accounts stores only the platform's rows.
            account = "account_id" if "account_id" in names else f"'{platform}'"
            parent = "parent_id" if "parent_id" in names else "NULL"
            columns = f"{account}, {parent}, id"
        else:
            continue
        cursor.execute(f"SELECT {columns} FROM {table}")
        tables[table] = Counter(cursor)
    return tables


def is_served(sim: str, path: str) -> bool:
    headers = {"Authorization": "Bearer sk_live_checker"}
    try:
        with urlopen(Request(f"{sim}/v1/{path}", headers=headers)):
            return True
    except HTTPError:
        return False


def differences(sim: str, place: str) -> list[str]:
    platform, expected = expected_rows(sim)
    stored = stored_rows(place, platform)
    for resource in FETCHED_BY_ID:
        table = f"stripe_{resource}"
        unlisted = stored.get(table, Counter()).keys() - expected[table].keys()
        served = [row for row in unlisted if is_served(sim, f"{resource}/{row[-1]}")]
        expected[table].update(served)
    found = []
    for table in sorted(expected.keys() | stored.keys()):
        theirs, ours = expected.get(table, Counter()), stored.get(table, Counter())
        for verb, rows in [("lacks", theirs - ours), ("has an extra", ours - theirs)]:
            if rows:
                example = next(iter(rows))
                found.append(f"{table} {verb} {rows.total()} rows, such as {example}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(differences(*sys.argv[1:])) or None)
