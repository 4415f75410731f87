"""Which of a table's rows a test covers, and how its result says so."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property

from sqlglot import exp

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.jobs.column_paths import walk
from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.filters.row_filter import RowFilter
from airflow_provider_omgov.jobs.rows.filters.settings import SelectedRows, selection_of
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.profiles import ProfilerSettings
from airflow_provider_omgov.openmetadata.state import Passed
from airflow_provider_omgov.sources.pruning import ALWAYS, Condition
from airflow_provider_omgov.sources.tables import Scan, Snapshot
from airflow_provider_omgov.spec.quality import Outcome

_SHOWN_FILTER = re.compile(r"(; covers only rows(?: in new files|, by the profiler settings,)?) where (.*)", re.DOTALL)
_MOST_CHARACTERS = 300
_NOTHING_NEW = "no rows were checked, as none are new since it last passed"
_NO_ROWS = "no rows were checked, as none match"


@dataclass(frozen=True)
class CoveredRows:
    filter: RowFilter | None = None
    is_from_settings: bool = False
    ignores_limit: bool = False
    mark: Passed | None = None
    """For an incremental test, what to note if it passes."""
    added: Scan | None = None
    """Reads the files that were added since it last passed. None if it covers the older ones too."""

    @property
    def condition(self) -> Condition:
        return self.filter.condition if self.filter else ALWAYS

    def told_in(self, outcome: Outcome, sensitivity: Sensitivity) -> Outcome:
        """The outcome, with words on which rows it is of."""
        words = "; covers only rows" + " in new files" * bool(self.added)
        words += ", by the profiler settings," * self.is_from_settings
        if self.filter and self.filter.is_sensitive(sensitivity):
            words += " that a filter on sensitive values selects"
        elif self.filter:
            text = str(self.filter)
            words += f" where {text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + ' (…'}"
        elif not self.added:
            words = "; covers old rows too" * bool(self.mark)
        limit = "; the profile query's LIMIT does not apply to tests" * self.ignores_limit
        return replace(outcome, message=outcome.message + limit + words)

    def of_no_rows(self, check: QualityCheck) -> Outcome | None:
        """The test's outcome if this leaves it no rows. None if it is to be judged all the same."""
        if self.added:
            return Outcome("Success", _NOTHING_NEW, is_empty=True)
        if self.filter and not DEFINITIONS[check.test.test].counts_rows:
            return Outcome("Aborted", _NO_ROWS, is_empty=True)
        return None


class CoveragePlanner:
    """Works out each test's coverage of one snapshot."""

    def __init__(self, table: Asset, snapshot: Snapshot, settings: Callable[[], ProfilerSettings], now: datetime):
        self._table, self._snapshot, self._settings, self._now = table, snapshot, cache(settings), now
        self._passed: Mapping[str, Passed] = table.state.quality.passed if table.state.quality else {}
        self._added_since, self._bookmark = cache(snapshot.added_since), cache(snapshot.bookmark)
        self._filter = cache(self._own_filter)

    def of(self, check: QualityCheck, *, is_promised: bool) -> CoveredRows:
        """A test that says which rows it covers ignores the table's settings. So do custom SQL and a contract."""
        test, definition = check.test, DEFINITIONS.get(check.test.test)
        if not (definition and definition.reads_rows):
            return CoveredRows()
        if not (test.where or test.incremental):
            if is_promised or not definition.follows_settings:
                return CoveredRows()
            return CoveredRows(self._selection.filter, is_from_settings=True, ignores_limit=self._selection.has_limit)
        own = self._filter(test.where) if test.where else None
        if not (bookmark := test.incremental and self._bookmark()):
            return CoveredRows(own)
        # With the clock in it, a filter is another one each day, and rows that it left out may have come into it.
        columns, paths = dict(walk(self._snapshot.table.columns)), sorted({check.path, *(own.paths if own else ())})
        read = [(it, columns[it].field_id, columns[it].type_text) for it in paths if it in columns]
        mark = Passed(test=digest(test.test, dict(test.parameters), str(own), read), bookmark=bookmark)
        last = self._passed.get(check.key)
        return CoveredRows(
            own, mark=mark, added=self._added_since(last.bookmark) if last and last.test == mark.test else None
        )

    def _own_filter(self, where: str) -> RowFilter | None:
        try:
            own = RowFilter.of(allowed_sql.condition(where), self._snapshot.table.columns, self._now)
        except allowed_sql.RefusedSqlError as error:
            raise CannotRun(f"its filter is refused: {error}") from None
        return None if own.expression == exp.true() else own

    @cached_property
    def _selection(self) -> SelectedRows:
        return selection_of(self._settings(), self._table.place, self._snapshot.table.columns, self._now)


def without_filter(message: str) -> str:
    """A result's message for a place from which it could not be deleted later."""
    return _SHOWN_FILTER.sub(r"\1 that a filter selects", message)


def shows_filter_on(sensitivity: Sensitivity, table: Asset, message: str) -> bool:
    """Whether a stored result may be of rows that were chosen by a column which is sensitive now."""
    if not (sensitivity.masked and (shown := _SHOWN_FILTER.search(message))):
        return False
    try:
        columns = allowed_sql.parse(shown[2]).find_all(exp.Column)
    except allowed_sql.RefusedSqlError:  # it was cut short
        return True
    paths, known = {names.join(*(part.name for part in it.parts)) for it in columns}, table.columns_by_path()
    return any(path not in known or sensitivity.touches(path) for path in paths)  # it may have been renamed
