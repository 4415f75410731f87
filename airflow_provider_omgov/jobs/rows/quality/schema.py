"""Compares a table's columns with those that a contract promises."""

from collections.abc import Iterator
from dataclasses import replace

from airflow_provider_omgov.jobs.column_paths import path_of, walk, with_parents
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.jobs.rows.quality.declarations import Contract
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.tables import ColumnSpec

_ALSO_FITS = {
    "INT": ("LONG", "FLOAT", "DOUBLE", "DECIMAL"),
    "FLOAT": ("DOUBLE", "DECIMAL"),
    "DATETIME": ("DATE", "TIMESTAMP", "TIMESTAMPZ"),
}


def breaches(contract: Contract, data: CheckInput) -> Iterator[tuple[str, str]]:
    """The name of each column that breaks the contract, and how."""
    live = dict(walk(data.table.columns))
    promised = {path_of(column.name, live): column for column in contract.columns}
    for path, column in promised.items():
        if path not in live:
            yield column.name, "is missing"
        elif column.type and (problem := _type_breach(column.type, live[path], replace(data, path=path))):
            yield column.name, problem
    if not contract.extra_columns:
        # The table is closed, and so is each struct of which the contract lists some fields.
        closed = {"", *(holder for path in promised for holder in with_parents(path)[:-1])}
        for path in live:
            if with_parents(path)[-2] in closed and path not in promised and path not in closed:
                yield names.dotted(path), "is not in the contract"


def _type_breach(promised: str, actual: ColumnSpec, it: CheckInput) -> str | None:
    if actual.field_id is not None:
        found = actual.type_text.upper().replace(" ", "") if actual.precision else actual.data_type
        return None if promised in (found, actual.data_type) else f"is {found}, not {promised}"
    # A CSV file has only text, which may fit several types.
    if promised == "STRING" or not it.copy.first_values[it.path]:
        return None
    found = "FLOAT" if it.field.kind == "number" else actual.data_type
    if promised.partition("(")[0] not in (found, *_ALSO_FITS.get(found, ())):
        return f"is {found}, not {promised}"
    if it.field.misfit:
        return it.copy.notes[it.path]
    count = it.count(condition) if (condition := _beyond(promised, it)) else 0
    return f"has {count} value(s) that do not fit {promised}" if count else None


def _beyond(promised: str, it: CheckInput) -> str | None:
    """The condition that a cell of the right kind is too large or too fine for the type."""
    value = it.field.value
    if promised == "DATE":
        return rf"regexp_matches(regexp_extract({it.field.text}, '\d+:[\d:.]+'), '[1-9]')"
    if promised in ("INT", "FLOAT"):
        return f"{value} IS NOT NULL AND try_cast({value} AS {promised}) IS NULL"
    if promised.startswith("DECIMAL("):  # through text, so that the double 0.1 counts as the 0.1 that was written
        rounded = f"try_cast({value}::VARCHAR AS {promised})"
        return f"try_cast({rounded}::VARCHAR AS {it.sql_type}) IS DISTINCT FROM {value}"
    return None
