"""The parts of an entity: columns, and the fields, tasks and features that behave like them."""

from collections import Counter
from collections.abc import Callable, Iterator

from airflow_provider_omgov.sandbox import names
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sdk import Json

_NEED_LENGTH = ("CHAR", "VARCHAR", "BINARY", "VARBINARY")


def of(kind: EntityType, doc: Json) -> list[Json]:
    if not kind.parts:
        return []
    for step in kind.parts[:-1]:
        doc = doc.get(step, {})
    return doc.get(kind.parts[-1], [])


def walk(columns: list[Json]) -> Iterator[Json]:
    for column in columns:
        yield column
        yield from walk(column.get("children", []))


def identity(column: Json) -> tuple[str, str | None, str | None]:
    """Return the key by which the server knows a column after an update."""
    return column["name"].lower(), column.get("dataType"), column.get("arrayDataType")


def rewritten(kind: EntityType, doc: Json, rewrite: Callable[[Json], Json]) -> Json:
    """Return a shallow copy of a document, with each column replaced by the new object that `rewrite` makes of it."""

    def visit(column: Json) -> Json:
        column = rewrite(column)
        if "children" in column:
            column["children"] = [visit(child) for child in column["children"]]
        return column

    def descend(node: Json, step: str, *rest: str) -> Json:
        if step not in node:
            return dict(node)
        return node | {step: descend(node[step], *rest) if rest else [visit(column) for column in node[step]]}

    return descend(doc, *kind.parts) if kind.parts else dict(doc)


def qualify(columns: list[Json], parent: str) -> None:
    for column in columns:
        names.check(column["name"])
        column["fullyQualifiedName"] = names.join(parent, column["name"])
        qualify(column.get("children", []), column["fullyQualifiedName"])


def check(columns: list[Json]) -> None:
    """Check and tidy the top-level columns. Of nested ones the server checks only the names under a struct."""
    _check_unique(columns)
    for column in columns:
        data_type = column["dataType"]
        column["dataTypeDisplay"] = (column.get("dataTypeDisplay") or data_type).lower()
        if data_type in _NEED_LENGTH and "dataLength" not in column:
            raise BadRequest("For column data types char, varchar, binary, varbinary dataLength must not be null")
        if data_type != "ARRAY":
            column.pop("arrayDataType", None)
        elif "arrayDataType" not in column:
            raise BadRequest("For column data type array, arrayDataType must not be null")
        if data_type == "STRUCT":
            if "children" not in column:
                raise BadRequest("For column data type struct, children must not be null")
            _check_unique(column["children"])
        if "scale" in column and column["scale"] > column.get("precision", -1):
            raise BadRequest(f"The scale of column {column['name']} needs a precision that is at least as great")


def check_known(table: Json, wanted: list[str], where: str = "") -> None:
    known = {column["name"] for column in table["columns"]}
    for name in wanted:
        if name not in known:
            raise BadRequest(f"Invalid column name {name}{where}")


def _check_unique(columns: list[Json]) -> None:
    for name, count in Counter(column["name"] for column in columns).items():
        if count > 1:
            raise BadRequest(f"Column name {name} is repeated")
