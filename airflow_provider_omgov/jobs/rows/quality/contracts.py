"""Checks a contract against the live table, and keeps its terms and results in OpenMetadata."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.jobs.column_paths import path_of, top_of, walk, with_parents
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput, latest
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.jobs.rows.quality.promises import (
    WHOLE_DECIMAL,
    Contract,
    Freshness,
    PromisedColumn,
    Unchecked,
)
from airflow_provider_omgov.jobs.rows.quality.suite import TableSuite
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.contracts import ContractResult, Contracts, StoredContract, Terms
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.sources.tables import NEW_COLUMN, ColumnSpec, Snapshot, TableSpec
from airflow_provider_omgov.spec.quality import Outcome

log = logging.getLogger(__name__)

_PARTS = {"description": "description", "status": "status", "columns": "schema", "max_minutes": "freshness"}
_LABELS = ("description", "status")
"""The parts that are not checked. The last one stays when the file has none, and a person's stays without a word."""
_ALSO_FITS = {
    "INT": ("LONG", "FLOAT", "DOUBLE", "DECIMAL"),
    "FLOAT": ("DOUBLE", "DECIMAL"),
    "LONG": ("INT", "FLOAT", "DOUBLE", "DECIMAL"),
    "DATETIME": ("DATE", "TIMESTAMP", "TIMESTAMPZ"),
}


class TableContract:
    """One table's contract, as it is declared and as OpenMetadata has it."""

    def __init__(
        self, contracts: Contracts, table: Asset, declared: Contract, suite: TableSuite, accepted: Sequence[str]
    ) -> None:
        """`accepted` are globs on the promises that may go unchecked."""
        self._accepted = accepted
        self._contracts, self._table, self.declared, self._suite = contracts, table, declared, suite
        self.stored = contracts.of(table)
        if self.stored and self.stored.name != declared.name:
            raise ConfigurationError(
                f'it already has the contract "{self.stored.name}", and can have only one; '
                "give the file that name to take it over, or delete that contract"
            )

    def change(self, detail: str) -> Change:
        return Change(self._table.fqn, "updated" if self.stored else "created", detail, "contract of")

    def columns_read(self, table: TableSpec) -> list[str]:
        """The names of the columns whose cells it takes, besides those of its tests."""
        typed = (it.name for it in self.declared.columns if it.types and table.has_guessed_types)
        return [*typed, *(it.column for it in self.declared.freshness if it.column)]

    def judge(self, data: CheckInput, snapshot: Snapshot, outcomes: Mapping[str, Outcome]) -> ContractResult:
        """Check the contract. `outcomes` are those of its tests that are more than warnings, by name."""
        freshness, columns = self.declared.freshness, dict(_schema_breaches(self.declared, data))
        not_run = (Unchecked(name, it.message) for name, it in outcomes.items() if it.status == "Aborted")
        excused = {it.name: it for it in not_run if it.is_accepted(self._accepted)}
        outcomes = {name: it for name, it in outcomes.items() if name not in excused}
        tests = [f"test {name}: {it.message}" for name, it in outcomes.items() if it.status != "Success"]
        stale = [why for it in freshness if (why := _staleness(it, data, snapshot))]
        verdict = ContractResult(
            breaches=[*(f'column "{name}" {why}' for name, why in columns.items()), *stale, *tests],
            columns=len(columns.keys() | {column.name for column in self.declared.columns}),
            bad_columns=list(columns),
            tests=len(outcomes),
            bad_tests=len(tests),
            is_fresh=not stale if freshness else None,
            accepted=[(it.name, it.reason) for it in excused.values()],
        )
        return self._with_unchecked(verdict, snapshot.table)

    def _with_unchecked(self, verdict: ContractResult, table: TableSpec) -> ContractResult:
        left = [it for it in self.declared.unchecked if table.has_guessed_types or not it.is_of_text]
        return replace(
            verdict,
            unchecked=[(it.name, it.reason) for it in left if not it.is_accepted(self._accepted)],
            accepted=[*((it.name, it.reason) for it in left if it.is_accepted(self._accepted)), *verdict.accepted],
            documentation=self.declared.documentation,
        )

    def try_out(self, data: CheckInput, snapshot: Snapshot) -> Iterator[Change]:
        """The failure that the first rows already prove: of the schema, or a freshness column that holds no times."""
        breaches = [f'column "{name}" {why}' for name, why in _schema_breaches(self.declared, data)]
        for column in filter(None, (it.column for it in self.declared.freshness)):
            try:
                data.for_column(column).ordered("moment")
            except CannotMeasure:
                pass
            except CannotRun as error:
                breaches.append(f"its freshness is unknown: {error}")
        verdict = self._with_unchecked(ContractResult(breaches), snapshot.table)
        yield from self._left_out(verdict)
        if not verdict.is_kept:
            yield self._line(verdict, is_permanent=True)

    def post(self, verdict: ContractResult, at: int, run_started: int | None, is_permanent: bool) -> list[Change]:
        """Store the contract and its result, and return its lines for the report."""
        if verdict.documentation:
            log.info("%s: its contract only documents %s", self._table.fqn, ", ".join(verdict.documentation))
        try:
            stored, edited = self._register()
            if edited:  # the result would be shown beside terms that were not checked
                verdict = replace(verdict, breaches=[*edited, *verdict.breaches], is_aborted=True)
            self._contracts.post(stored, verdict, at, run_started)
        except OmgovError as error:
            detail = f"{verdict.findings or 'its contract is kept'}; posting that failed: {error}"
            return [replace(Change.failure(self._table.fqn, error, "contract of"), detail=detail)]
        return self.lines(verdict, is_permanent)

    def _left_out(self, verdict: ContractResult) -> Iterator[Change]:
        """A line for each promise that was not checked, so that the report counts them."""
        for name, reason in (*verdict.unchecked, *verdict.accepted):
            yield Change(f"{name} of {self._table.fqn}", "skipped", f"not checked: {reason}", "promise")

    def lines(self, verdict: ContractResult, is_permanent: bool) -> list[Change]:
        """What the report says of a verdict."""
        return [self._line(verdict, is_permanent), *self._left_out(verdict)]

    def _line(self, verdict: ContractResult, is_permanent: bool) -> Change:
        if verdict.is_kept:
            return self.change("its contract is kept" + ", as far as it was checked" * bool(verdict.accepted))
        lead = "its contract could not be checked" if verdict.status == "Aborted" else "its contract is broken"
        step = "; to go on without those, list them in accept_unchecked" * bool(verdict.unchecked)
        return replace(self.change(f"{lead}: {verdict.findings}{step}"), action="failed", permanent=is_permanent)

    def _register(self) -> tuple[StoredContract, list[str]]:
        """Store the terms. Also returns a line for each that a person has changed in OpenMetadata, which stays so."""
        contract, stored, ledger = self.declared, self.stored, self._suite.ledger
        known = self._table.columns_by_path()
        promised = {path_of(column.name, known): column for column in contract.columns}
        if stored and promised.keys() - known.keys():
            return stored, []  # the server refuses a column that the table lacks; that is a breach, not a new contract
        columns = {
            known[path].name: _stored_type(column, known[path].data_type)
            for path, column in promised.items()
            if path in known and len(names.split(path)) == 1
        }
        cases = (self._suite.declared[self._suite.key_of(test)].case for test in contract.tests)
        minutes = min((math.ceil(it.minutes) for it in contract.freshness), default=None)
        terms = Terms(
            contract.description, columns, sorted({case.id for case in cases if case}), minutes, contract.status
        )
        before = stored.terms if stored else Terms.of({})
        merged, edited, written = terms, [], {}
        for part, word in _PARTS.items():
            field, old, new = f"contract::{word}", getattr(before, part), getattr(terms, part)
            is_first = bool(new) and not (stored and ledger.knows(field))
            is_dropped = not new and part in _LABELS
            if not is_dropped and (is_first or ledger.may_set(field, old, new)):
                written[field] = [new] if new else []
                ledger.note(field, [old, new] if old != new else written[field])
            else:
                merged = replace(merged, **{part: old})
                if new and part not in _LABELS:
                    edited.append(f"its {word} was changed in OpenMetadata; make the file match, or undo that change")
        ours = [it for it in before.test_ids if ledger.wrote("contract::tests", it)]
        added = [it for it in terms.test_ids if it in ours or it not in before.test_ids]
        ledger.note("contract::tests", [*ours, *added])
        merged = replace(merged, test_ids=sorted(set(before.test_ids).difference(ours).union(terms.test_ids)))

        ledger.save()
        if stored:
            self._contracts.update(stored, merged)
        stored = stored or self._contracts.create(self._table, contract.name, merged)
        for field, values in (written | {"contract::tests": added}).items():
            ledger.note(field, values)
        ledger.save()
        return stored, edited


def _stored_type(column: PromisedColumn, actual: str | None) -> str:
    """The table's own type, if the contract allows it."""
    allowed = [it.partition("(")[0] for it in column.types]
    return (actual if actual in allowed or not allowed else allowed[0]) or "UNKNOWN"


def _staleness(freshness: Freshness, data: CheckInput, snapshot: Snapshot) -> str | None:
    if freshness.column:
        try:
            timed = data.for_column(freshness.column)
            x = timed.ordered("moment")
        except CannotRun as error:
            return f"its freshness is unknown: {error}"
        # One date far in the future must not keep the table fresh for ever.
        newest = timed.aggregate(f"max(CASE WHEN {x} <= {latest()} THEN {x} END)")
    else:
        newest = snapshot.changed_at()
    if newest is None:
        step = "; if it has rows, nothing records when they came, so give freshness a column"
        return "it has no rows that are known to be fresh" + ("" if freshness.column else step)
    if (age := (now() - newest) / 60_000) <= freshness.minutes:
        return None
    is_hidden = freshness.column and data.sensitivity.hides(data.for_column(freshness.column).path)
    found = "too old" if is_hidden else f"{age:,.0f} minutes old"
    return f"its newest data is {found}; at most {freshness.minutes:,.10g} minutes are allowed"


def _schema_breaches(contract: Contract, data: CheckInput) -> Iterator[tuple[str, str]]:
    """The name of each column that breaks the contract, and how."""
    live = dict(walk(data.table.spec.columns))
    promised = {path_of(column.name, live): column for column in contract.columns}
    for path, column in promised.items():
        if path not in live:
            yield column.name, "is missing"
        elif problem := _column_breach(column, live[path], replace(data, path=path)):
            yield column.name, problem
    if not contract.extra_columns:
        # The table is closed, and so is each struct of which the contract lists some fields.
        closed = {"", *(holder for path in promised for holder in with_parents(path)[:-1])}
        for path in live:
            if with_parents(path)[-2] in closed and path not in promised and path not in closed:
                yield names.dotted(path), "is not in the contract"
        for what, reason in data.table.unlisted.items():
            if what == NEW_COLUMN or closed != {""}:
                yield what, f"may not be in the contract: {reason}"


def _column_breach(promised: PromisedColumn, actual: ColumnSpec, it: CheckInput) -> str | None:
    breaches = []
    for allowed in promised.types:
        if not (breach := _type_breach(allowed, actual, it)):
            break
        breaches.append(breach)
    else:
        if breaches:
            others = "".join(f" or {name}" for name in promised.types[1:] if breaches[0].endswith(promised.types[0]))
            return breaches[0] + others
    items = [name.partition("(")[0] for name in promised.item_types if name != WHOLE_DECIMAL]  # the scale is not known
    if items and actual.item_type not in items:
        return f"has items of {actual.item_type or 'no known type'}, not {' or '.join(items)}"
    return None


def _type_breach(promised: str, actual: ColumnSpec, it: CheckInput) -> str | None:
    if not it.table.spec.has_guessed_types:
        found = actual.type_text.upper().replace(" ", "") if actual.precision else actual.data_type
        is_whole = promised == WHOLE_DECIMAL and actual.data_type == "DECIMAL" and not actual.scale
        return None if is_whole or promised in (found, actual.data_type) else f"is {found}, not {promised}"
    promised = promised.replace("*", "38")
    if top_of(it.path) in it.table.unread:
        return it.table.notes[top_of(it.path)]
    # A text may fit several types. A CSV file has nothing else, and JSON has its dates so.
    is_text = it.field.is_text_cell or it.field.kind in ("text", "moment", "time")
    if (promised == "STRING" and is_text) or not it.count(it.field.present):
        return None
    found = "FLOAT" if it.field.kind == "number" else actual.data_type
    if promised.partition("(")[0] not in (found, *_ALSO_FITS.get(found, ())):
        return f"is {found}, not {promised}"
    if it.field.misfit:
        return it.table.notes[it.path]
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
