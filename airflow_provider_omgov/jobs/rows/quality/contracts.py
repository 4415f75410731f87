"""Checks a contract against the live table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.jobs.column_paths import path_of, walk, with_parents
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput, latest
from airflow_provider_omgov.jobs.rows.quality.declarations import Contract, Freshness
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.contracts import ContractResult
from airflow_provider_omgov.sources.tables import ColumnSpec, Snapshot, TableSpec
from airflow_provider_omgov.spec.quality import Outcome

_ALSO_FITS = {
    "INT": ("LONG", "FLOAT", "DOUBLE", "DECIMAL"),
    "FLOAT": ("DOUBLE", "DECIMAL"),
    "DATETIME": ("DATE", "TIMESTAMP", "TIMESTAMPZ"),
}


def needs_rows(contract: Contract, table: TableSpec) -> bool:
    """Whether checking it takes the table's rows, as for a CSV file, whose types are only guessed from its head."""
    is_guessed = any(column.field_id is None for column in table.columns)
    return (is_guessed and any(it.type for it in contract.columns)) or bool(
        contract.freshness and contract.freshness.column
    )


def judge(contract: Contract, data: CheckInput, snapshot: Snapshot, outcomes: Mapping[str, Outcome]) -> ContractResult:
    """Check the contract. `outcomes` are those of its tests that are more than warnings, by name."""
    columns = dict(_schema_breaches(contract, data))
    tests = [f"test {name}: {it.message}" for name, it in outcomes.items() if it.status != "Success"]
    stale = _staleness(contract.freshness, data, snapshot) if contract.freshness else None
    return ContractResult(
        breaches=[*(f'column "{name}" {problem}' for name, problem in columns.items()), *filter(None, [stale]), *tests],
        columns=len(columns.keys() | {column.name for column in contract.columns}),
        bad_columns=list(columns),
        tests=len(outcomes),
        bad_tests=len(tests),
        is_fresh=not stale if contract.freshness else None,
    )


def plain_breaches(contract: Contract, data: CheckInput) -> list[str]:
    """The breaches that the first rows already prove: of the schema, and a freshness column that holds no times."""
    breaches = [f'column "{name}" {problem}' for name, problem in _schema_breaches(contract, data)]
    if contract.freshness and contract.freshness.column:
        try:
            data.for_column(contract.freshness.column).ordered("moment")
        except CannotMeasure:
            pass
        except CannotRun as error:
            breaches.append(f"its freshness is unknown: {error}")
    return breaches


def _staleness(freshness: Freshness, data: CheckInput, snapshot: Snapshot) -> str | None:
    if freshness.column:
        try:
            timed = data.for_column(freshness.column)
            x = timed.ordered("moment")
        except CannotRun as error:
            return f"its freshness is unknown: {error}"
        # One date far in the future must not keep the table fresh for ever.
        (newest,) = data.copy.one(f"SELECT max({x}) FROM {timed.field.view} WHERE {x} <= {latest()}")
    else:
        newest = snapshot.changed_at()
    if newest is None:
        step = (
            "" if freshness.column else "; if it has rows, nothing records when they came, so give freshness a column"
        )
        return f"it has no rows that are known to be fresh{step}"
    if (age := (now() - newest) / 60_000) <= freshness.minutes:
        return None
    is_hidden = freshness.column and data.sensitivity.hides(data.for_column(freshness.column).path)
    found = "too old" if is_hidden else f"{age:,.0f} minutes old"
    return f"its newest data is {found}; at most {freshness.minutes:,} minutes are allowed"


def _schema_breaches(contract: Contract, data: CheckInput) -> Iterator[tuple[str, str]]:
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
