"""Checks a contract against the live table, and keeps it in OpenMetadata."""

from collections.abc import Mapping
from dataclasses import replace

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.rows.quality import schema
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput, latest
from airflow_provider_omgov.jobs.rows.quality.declarations import Contract, Freshness
from airflow_provider_omgov.jobs.rows.quality.ledger import Ledger
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.contracts import ContractResult, StoredContract, Terms
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.base import Snapshot
from airflow_provider_omgov.sources.tables import TableSpec
from airflow_provider_omgov.spec.quality import Outcome

_PARTS = {"description": "description", "columns": "schema", "max_minutes": "freshness"}


def needs_rows(contract: Contract, table: TableSpec) -> bool:
    """Whether checking it takes the table's rows, as for a CSV file, whose types are only guessed from its head."""
    is_guessed = any(column.field_id is None for column in table.columns)
    return (is_guessed and any(it.type for it in contract.columns)) or bool(
        contract.freshness and contract.freshness.column
    )


def judge(contract: Contract, data: CheckInput, snapshot: Snapshot, outcomes: Mapping[str, Outcome]) -> ContractResult:
    """Check the contract. `outcomes` are those of its tests that are more than warnings, by name."""
    columns = dict(schema.breaches(contract, data))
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
    breaches = [f'column "{name}" {problem}' for name, problem in schema.breaches(contract, data)]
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


def register(
    server: Server, table: Asset, contract: Contract, stored: StoredContract | None, test_ids: list[str], ledger: Ledger
) -> tuple[StoredContract, list[str]]:
    """Store the contract. Also returns a line for each of its terms that a person has changed in OpenMetadata."""
    known = table.columns_by_path()
    promised = {path_of(column.name, known): column for column in contract.columns}
    if stored and promised.keys() - known.keys():
        return stored, []  # the server refuses a column that the table lacks; that is a breach, not a new contract
    columns = {
        known[path].name: (column.type or known[path].data_type or "UNKNOWN").partition("(")[0]
        for path, column in promised.items()
        if path in known and len(names.split(path)) == 1
    }
    terms = Terms(contract.description, columns, test_ids, contract.freshness.minutes if contract.freshness else None)
    before = stored.terms if stored else Terms.of({})
    merged, edited, written = terms, [], {}
    for part, word in _PARTS.items():
        field, old, new = f"contract::{word}", getattr(before, part), getattr(terms, part)
        is_first = bool(new) and not (stored and ledger.knows(field))
        is_dropped = not new and part == "description"  # the last one stays
        if not is_dropped and (is_first or ledger.may_set(field, old, new)):
            written[field] = [new] if new else []
            ledger.note(field, [old, new] if old != new else written[field])
        else:
            merged = replace(merged, **{part: old})
            if new and part != "description":
                edited.append(f"its {word} was changed in OpenMetadata; make the file match, or undo that change")
    ours = [it for it in before.test_ids if ledger.wrote("contract::tests", it)]
    added = [it for it in terms.test_ids if it in ours or it not in before.test_ids]
    ledger.note("contract::tests", [*ours, *added])
    merged = replace(merged, test_ids=sorted(set(before.test_ids).difference(ours).union(terms.test_ids)))

    ledger.save()
    if stored:
        server.contracts.update(stored, merged)
    stored = stored or server.contracts.create(table, contract.name, merged)
    for field, values in (written | {"contract::tests": added}).items():
        ledger.note(field, values)
    ledger.save()
    return stored, edited
