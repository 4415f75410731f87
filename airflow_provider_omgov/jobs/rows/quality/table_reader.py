"""Opens one snapshot of a table for its tests, with no more of its rows and columns than they need."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.column_paths import path_of, paths_of, top_of, walk
from airflow_provider_omgov.jobs.rows.masking.sensitivity import EVERY_COLUMN, Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up
from airflow_provider_omgov.sources.pruning import Condition, Joined, Needs
from airflow_provider_omgov.sources.tables import Scan, Snapshot

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.quality.job import QualityJob

log = logging.getLogger(__name__)


def reads_any(check: QualityCheck) -> bool:
    """Whether a test reads rows."""
    return check.test.test in DEFINITIONS and DEFINITIONS[check.test.test].reads_rows


class TableReader:
    def __init__(self, job: "QualityJob", located: Located, snapshot: Snapshot) -> None:
        self._job, self._located, self.snapshot = job, located, snapshot
        self._paths = dict(walk(snapshot.table.columns))
        self.every_column = [path for path, _ in paths_of(snapshot.table.columns)]
        self._masked_by: set[Sensitivity] = set()
        self.found = Sensitivity(frozenset(), frozenset())
        """Masks all that was sensitive in what was opened, by its tags or by its values."""

    def columns_of(self, check: QualityCheck) -> list[str]:
        """The paths of the columns that a test reads."""
        if check.test.test == "tableCustomSQLQuery":  # whether any column is sensitive decides what it may show
            return self.every_column
        return self.known([check.path, check.test.parameters.get("columnName", ""), *check.dimensions])

    def known(self, columns: Iterable[str]) -> list[str]:
        """The paths of the columns with these names or paths, or of all if one is missing, to suggest another."""
        paths = [it if it in self._paths else path_of(it, self._paths) for it in columns if it]
        return paths if self._paths.keys() >= set(paths) else self.every_column

    @contextmanager
    def open(
        self, paths: Collection[str], conditions: Collection[Condition], added: Scan | None = None
    ) -> Iterator[CheckInput]:
        """At least these columns, of at least the rows that meet any of the conditions."""
        snapshot, spec = self.snapshot, self.snapshot.table
        if not (conditions or spec.may_have_more_columns):
            snapshot, tops = replace(snapshot, batches=lambda: iter(())), set()
        else:
            # A source with no scan may not be read again for the rest of a failed row.
            tops = set(map(top_of, paths if snapshot.scan else self.every_column))
            needs = Needs(frozenset(self._paths[it].name for it in tops), Joined(any, tuple(conditions)))
            snapshot = replace(snapshot, scan=added or snapshot.scan).narrowed(needs)
        with self._job.open_table(snapshot, tops.__contains__) as table:
            for note in table.describe_notes():
                log.warning("%s: %s", self._located.fqn, note)
            values = self._job.read(self._located)
            self._masked_by.add(sensitivity := self._masking(values))
            detected = self._job.detect(table, values.table, sensitivity)
            self.found = self.found.also_masking(sensitivity.masked.union(detected))
            yield CheckInput(
                table=table,
                place=values.table.place,
                sensitivity=sensitivity.also_masking(detected),
                sql_timeout=self._job.spec.sql_timeout,
                sql_memory=self._job.spec.sql_memory,
            )

    def finish(self) -> StoredValues:
        """The table as it is now. Fails unless all that was opened was masked by today's tags."""
        values = self._job.read(self._located)
        if self._masked_by - {self._masking(values)}:
            raise OmgovError("its tags changed while it was tested; run again")
        return values

    def _masking(self, values: StoredValues) -> Sensitivity:
        """What to mask. That is everything if the schema has drifted, since tags may then be on the wrong columns."""
        try:
            check_lined_up(values.table, self.snapshot.table)
        except OmgovError as error:
            log.warning("%s gets counts only: %s", values.table.fqn, error)
            return EVERY_COLUMN
        return values.sensitivity
