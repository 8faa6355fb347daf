"""Reads statements and workbooks with libraries that share no code with paysluice.

Prints one JSON value a file. Amounts are in billionths, so that they compare exactly.
"""

import json
import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

Json = dict[str, object]


def billionths(amount: Decimal) -> int:
    return int(amount.scaleb(9))


def read_ofx(path: Path) -> list[Json]:
    from ofxtools.Parser import OFXTree

    tree = OFXTree()
    tree.parse(str(path))
    return [
        {
            "account": statement.account.acctid,
            "currency": statement.curdef,
            "opening": billionths(statement.ballist[0].value),
            "closing": billionths(statement.ledgerbal.balamt),
            "last_day": str(statement.banktranlist.dtend.date()),
            "lines": [
                {
                    "id": line.fitid,
                    "day": str(line.dtposted.date()),
                    "amount": billionths(line.trnamt),
                    "name": line.name,
                    "text": line.memo,
                }
                for line in statement.transactions
            ],
        }
        for statement in tree.convert().statements
    ]


def read_mt940(path: Path) -> list[Json]:
    import mt940

    text = path.read_bytes().decode("ascii")
    assert all(len(line) <= 65 for line in text.split("\r\n"))
    statements: list[Json] = []
    for message in text.split("\r\n-\r\n")[:-1]:
        lines = mt940.parse(message)
        opening = lines.data["final_opening_balance"]
        closing = lines.data["final_closing_balance"]
        statements.append(
            {
                "account": lines.data["account_identification"],
                "currency": closing.amount.currency,
                "opening": billionths(opening.amount.amount),
                "closing": billionths(closing.amount.amount),
                "last_day": str(closing.date),
                "lines": [
                    {
                        "id": line.data["bank_reference"],
                        "day": str(line.data["date"]),
                        "amount": billionths(line.data["amount"].amount),
                        "name": line.data["applicant_name"],
                        "text": f"{line.data['posting_text']} {line.data['purpose']}",
                    }
                    for line in lines
                ],
            }
        )
    return statements


def read_beancount(path: Path) -> list[Json]:
    from beancount import loader
    from beancount.core import data

    entries, errors, _ = loader.load_file(path)
    assert not errors, errors
    assertions = [entry for entry in entries if isinstance(entry, data.Balance)]
    booked = [
        it for it in entries if isinstance(it, data.Transaction) and it.flag == "*"
    ]
    statements: list[Json] = []
    for account in sorted({assertion.account for assertion in assertions}):
        opening, closing = (it for it in assertions if it.account == account)
        statements.append(
            {
                "account": account,
                "currency": closing.amount.currency,
                "opening": billionths(opening.amount.number),
                "closing": billionths(closing.amount.number),
                "last_day": str(closing.date - timedelta(days=1)),
                "lines": [
                    {
                        "id": line.meta["id"],
                        "day": str(line.date),
                        "amount": billionths(line.postings[0].units.number),
                        "name": line.payee,
                        "text": f"{line.narration} {line.meta.get('invoice', '')}",
                    }
                    for line in booked
                    if line.postings[0].account == account
                ],
            }
        )
    return statements


def read_workbook(path: Path) -> list[Json]:
    import openpyxl

    sheets: list[Json] = []
    for sheet in openpyxl.load_workbook(path).worksheets:
        assert all(cell.data_type != "f" for row in sheet.iter_rows() for cell in row)
        sheets.append({"name": sheet.title, "rows": list(sheet.values)})
    return sheets


READERS = {
    ".ofx": read_ofx,
    ".sta": read_mt940,
    ".beancount": read_beancount,
    ".xlsx": read_workbook,
}

for name in sys.argv[1:]:
    print(json.dumps(READERS[Path(name).suffix](Path(name)), default=str))
