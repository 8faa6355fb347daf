"""Brings columns.txt and harmless.txt up to date with Stripe's SDK.

Run it as `cargo xtask columns`. Each data file explains its own format.
"""

import ast
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import stripe

HERE = Path(__file__).resolve().parent
COLUMNS = HERE.parents[1] / "crates/stripe/src/columns.txt"
HARMLESS = COLUMNS.with_name("harmless.txt")
DECLARED = HERE / "harmless_strings.txt"

NO_COLUMN = {"id", "created", "object", "deleted", "client_secret"}
CARD_SECRETS = {("issuing.card", "number"), ("issuing.card", "cvc")}
FETCHED = {"customer", "product", "price", "coupon", "tax_rate"}
COLUMN_KINDS = {
    "Literal": "text",
    "str": "text",
    "bool": "boolean",
    "float": "number",
    "int": "unclassified",
    "Decimal": "unclassified",
}
HARMLESS_TYPES = {"Literal", "ExpandableField", "Decimal"}
HARMLESS_COLUMNS = {"currency", "id", "money_text", "number_text"}

HEADER = """\
# The text fields of Stripe's objects that are harmless. Any other text is personal.
#
# `cargo xtask columns` writes this file: edit xtask/python/harmless_strings.txt instead. Names
# and types come from the annotations of Stripe's Python SDK (PyPI `stripe`, MIT licence). Which
# plain strings are harmless is model-labelled.
#
# `[KIND]` is a value of `object`, and paths follow it. A path keeps only a string, or an array of
# strings, at exactly that place. Arrays on the way do not count, and `*` is any key of a map.
# An embedded object that has its own `object` is judged by its own section, and always keeps `id`
# and `object`. `PATH=object` is judged as the kind of its sibling `object`.
#
# Numbers and booleans stay, except under the keys in `[sealed]`: wherever one of those occurs,
# its whole value is personal.
"""


@dataclass
class Field:
    # Every name in the annotation, such as Optional, List and str.
    types: set[str]
    # The kinds of object that it embeds, or can be expanded to.
    kinds: list[str]


# Each kind's fields, by path.
Sdk = dict[str, dict[str, Field]]


def names_in(node: ast.AST) -> Iterator[str]:
    """The names in an annotation, quoted ones too, but not the values of a Literal."""
    match node:
        case ast.Subscript(value=ast.Name(id="Literal")):
            yield "Literal"
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            yield name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from names_in(child)


def fields_of(cls: ast.ClassDef, kinds: dict[str, str]) -> Iterator[tuple[str, Field]]:
    """The leaves of a class. `kinds` gives the kind of each resource in its scope."""
    inner = {node.name: node for node in cls.body if isinstance(node, ast.ClassDef)}
    for node in cls.body:
        if not (isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)):
            continue
        types = set(names_in(node.annotation))
        if "ClassVar" in types or node.target.id.startswith("_"):
            continue
        # The SDK puts `_` after a key that is a keyword of Python.
        path = node.target.id.removesuffix("_")
        if "UntypedStripeObject" in types:
            path += ".*"
        nested = types & inner.keys()
        for name in nested:
            for rest, field in fields_of(inner[name], kinds):
                yield f"{path}.{rest}", field
        if not nested or "ExpandableField" in types:
            resources = (types - nested) & kinds.keys()
            yield path, Field(types, sorted(kinds[name] for name in resources))


def read_sdk() -> Sdk:
    """Reads the SDK's source, since its annotations name types that it never imports."""
    root = Path(stripe.__file__).parent
    modules: dict[str, tuple[str, ast.Module]] = {}
    for file in root.rglob("_*.py"):
        parts = file.relative_to(root.parent).with_suffix("").parts
        source = file.read_text(encoding="utf-8")
        kind = re.search(r'OBJECT_NAME: ClassVar\[\s*Literal\[\s*"(.+?)"', source)
        if kind and "v2" not in parts:
            modules[".".join(parts)] = kind[1], ast.parse(source)

    sdk: Sdk = {}
    for own_kind, tree in modules.values():
        cls = next(node for node in tree.body if isinstance(node, ast.ClassDef))
        kinds = {cls.name: own_kind}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module in modules:
                for alias in node.names:
                    kinds[alias.asname or alias.name] = modules[node.module][0]
        sdk[own_kind] = dict(fields_of(cls, kinds))
    return sdk


def is_known(sdk: Sdk, kind: str, path: str) -> bool:
    """Whether a path leads to a field, if need be through maps and other resources."""
    if path in sdk[kind] or f"{path}.*" in sdk[kind]:
        return True
    for start, field in sdk[kind].items():
        if start.endswith(".*") and path.startswith(start.removesuffix("*")):
            return True
        rest = path.removeprefix(f"{start}.")
        if rest != path and any(is_known(sdk, other, rest) for other in field.kinds):
            return True
    return False


def check(sdk: Sdk, kinds: list[str], path: str) -> None:
    path = path.replace("[]", "")
    if not path.endswith("?") and not any(is_known(sdk, kind, path) for kind in kinds):
        where = " or ".join(kinds)
        sys.exit(f"The SDK has no `{path}` in {where}. If it is old, write `{path}?`.")


def split(file: Path) -> list[str]:
    """A file's opening comment, and then each of its sections."""
    return re.split(r"(?m)^(?=\[)", file.read_text(encoding="utf-8"))


def rows(section: str) -> list[list[str]]:
    """The words of each line below a section's header, less comments and descriptions."""
    lines = [line.split() for line in section.splitlines()[1:]]
    return [words for words in lines if words and words[0][0] not in "#>"]


def column_kind(sdk: Sdk, path: str, field: Field) -> str | None:
    """The kind of column that a field gets, if it is a plain one at the top level."""
    if path == "metadata.*":
        return "json"
    if "." in path or field.types & {"List", "ListObject"}:
        return None
    if len(field.kinds) == 1 and field.kinds[0] in FETCHED:
        return f"id:{field.kinds[0]}s"
    if "ExpandableField" in field.types or any("id" in sdk[k] for k in field.kinds):
        return "id"
    kind = next((k for name, k in COLUMN_KINDS.items() if name in field.types), None)
    return "currency" if kind == "text" and path.endswith("currency") else kind


def with_new_columns(sdk: Sdk, section: str) -> str:
    names = [words[0] for words in rows(section)]
    built_in = " ".join(re.findall(r"(?m)^# Built in:(.*)", section)).split()
    taken = {*NO_COLUMN, *names, *built_in}
    new: dict[str, str] = {}
    for kind in section.splitlines()[0].split()[1:]:
        for path, field in sdk[kind].items():
            name = path.removesuffix(".*")
            column = column_kind(sdk, path, field)
            if column and name not in taken and (kind, name) not in CARD_SECRETS:
                new.setdefault(name, column)
    width = max(map(len, names), default=0)
    added = "".join(f"\n{name:{width}}  {new[name]}" for name in sorted(new))
    end = len(section.rstrip())
    return section[:end] + added + section[end:]


def needed_by_columns(sdk: Sdk, sections: list[str]) -> dict[str, set[str]]:
    """Checks every path, and gives each kind's that columns and references must not lose."""
    needed: dict[str, set[str]] = {kind: set() for kind in sdk}
    for section in sections:
        kinds = section.splitlines()[0].split()[1:]
        for name, column, *paths in rows(section):
            paths = paths or [name]
            base, _, detail = column.partition(":")
            currencies = detail.split(",") if detail and base != "id" else []
            for path in paths + currencies:
                check(sdk, kinds, path)
            for path in currencies + (paths if base in HARMLESS_COLUMNS else []):
                for kind in kinds:
                    needed[kind].add(path.removesuffix("?"))
    return needed


def ends_in(path: str, endings: list[str]) -> bool:
    return any(f".{path}".endswith(f".{ending}") for ending in endings)


def harmless(sdk: Sdk, needed: dict[str, set[str]]) -> str:
    declared: dict[str, list[str]] = {}
    for section in split(DECLARED)[1:]:
        name = section[1 : section.index("]")]
        declared.setdefault(name, []).extend(w for row in rows(section) for w in row)
    sealed = declared.pop("sealed")
    personal = declared.pop("personal")
    anywhere = declared.pop("*")
    for kind, listed in declared.items():
        for path in listed:
            check(sdk, [kind], path)

    sections = {"list": {"url"}}
    for kind, fields in sdk.items():
        paths = {path.removesuffix("?") for path in declared.get(kind, [])}
        for path, field in fields.items():
            is_safe_type = field.types & HARMLESS_TYPES and path != "deleted"
            is_declared = "str" in field.types and ends_in(path, anywhere)
            is_sealed = any(key in sealed for key in path.split("."))
            if (is_safe_type or is_declared) and not is_sealed:
                paths.add(path)
        paths = {path for path in paths if not ends_in(path, personal)}
        sections[kind] = (paths | needed[kind]) - {"id", "object"}

    lines = [HEADER, "[sealed]", " ".join(sealed)]
    for kind, paths in sorted(sections.items()):
        lines += ["", f"[{kind}]"]
        lines += textwrap.wrap(" ".join(sorted(paths)), 100, break_long_words=False)
        if kind == "event":
            lines.append("data.previous_attributes=object")
    return "\n".join(lines) + "\n"


def main() -> None:
    sdk = read_sdk()
    comment, *sections = split(COLUMNS)
    sections = [with_new_columns(sdk, section) for section in sections]
    fields = harmless(sdk, needed_by_columns(sdk, sections))
    COLUMNS.write_text(comment + "".join(sections), encoding="utf-8", newline="\n")
    HARMLESS.write_text(fields, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
