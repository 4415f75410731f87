"""Keeps a table's declared tests in OpenMetadata, and says which of its tests a task runs."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.jobs.column_paths import path_of, top_of
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.expectation import expectation_of
from airflow_provider_omgov.jobs.rows.quality.ledger import Ledger
from airflow_provider_omgov.jobs.rows.quality.parameters import THRESHOLD, THRESHOLD_UNIT
from airflow_provider_omgov.openmetadata import names, releases
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import (
    Case,
    Dimensions,
    description_key,
    dimensions_key,
    fqn_of,
    key_of,
    threshold_key,
)
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.quality import QualityTest

log = logging.getLogger(__name__)

_EDITED = (
    "a person or another task has changed its parameters in OpenMetadata, and they were left so; "
    "make the declaration match them, or undo that change"
)
_OVERRULED = "the task {} has since declared another threshold or other rows for it; make the two agree"
_UNSEEN = (
    "the task {} declares it with more than OpenMetadata keeps, such as a filter or a threshold; "
    "give this task that declaration too, or list it in skip"
)
_DYNAMIC = "its bounds are dynamic, which this provider does not support; give it fixed ones"


@dataclass(frozen=True, kw_only=True)
class QualityCheck:
    """One test of one table."""

    fqn: str
    path: str
    test: QualityTest
    """What to run. It has no description if a person has written another, and a person's dimensions if any."""
    stored: QualityTest
    """What OpenMetadata is to hold of it. An older server has no place for a threshold."""
    dimensions: tuple[str, ...] = ()
    """The paths of the columns by which its results are split. The table may lack them."""
    claims_dimensions: bool = False
    case: Case | None
    """None until it is in OpenMetadata."""
    deleted: Case | None = None
    """A soft-deleted one of its name, which comes back with what people gave it."""
    obstacle: str | None = None
    """Why it must not be run."""

    @property
    def key(self) -> str:
        """Tells the table's tests apart. A nested field's test is on its top-level column, as the server demands."""
        return key_of(top_of(self.path), self.test.name or "")

    @property
    def is_stale(self) -> bool:
        """Whether the stored test differs from the declared one, and may be updated."""
        return bool(self.case and not self.obstacle and self.case.differs_from(self.stored))

    @property
    def unstored(self) -> dict[str, str]:
        """What only the declaration has: some parameters, which rows it covers, and what a rule expects."""
        covering = {name: str(it) for name in ("where", "incremental") if (it := getattr(self.test, name))}
        covering |= {"expected": str(rule)} if (rule := expectation_of(self.test)) else {}
        return covering | {name: it for name, it in self.test.parameters.items() if name not in self.stored.parameters}


class TableSuite:
    """One table's tests as one task sees them: those that it declares, those made in the UI, and other tasks'."""

    def __init__(
        self,
        server: Server,
        table: Asset,
        stored: Sequence[Case],
        claimant: str,
        declared: Sequence[QualityTest],
        prunes: bool,
    ) -> None:
        self._server, self._table = server, table
        self.ledger = Ledger(server, table, claimant)
        mine, others = self.ledger.tests, self.ledger.others_tests
        cases = {key_of(case.column, case.name): case for case in stored if not case.deleted}
        self._deleted = {case.fully_qualified_name: case for case in stored if case.deleted}
        self.declared = self._match(declared, cases)
        self.created = {check.fqn for check in self.declared.values() if not check.case}
        self._released = mine - self.declared.keys() if prunes else set()
        # One whose parameters a person has changed is theirs now.
        last = (key for key in self._released if key in cases and key not in others)
        self._retired = {key: cases[key] for key in last if self.ledger.wrote(key, cases[key].parameters)}
        self._edited = sorted((self._released & cases.keys()) - others.keys() - self._retired.keys())
        self._staying = cases.keys() - self._retired.keys()
        self.left = {key: task for key, task in others.items() if key in cases and key not in self.declared}
        """Other tasks' tests, each with its task. They are left to it, as only it knows which are warnings."""
        self._cases = cases
        taken = {*self.declared, *others, *self._retired, *(mine - self._released)}
        theirs = (case for key, case in cases.items() if key not in taken and not server.quality.is_foreign(case))
        self._from_ui = [self._as_stored(case) for case in theirs]

    @property
    def checks(self) -> list[QualityCheck]:
        return [*self.declared.values(), *self._from_ui]

    @property
    def peoples(self) -> list[Case]:
        """The tests that this task runs, and that no task claims once it has run."""
        claimed = {*self.ledger.tests, *self.ledger.others_tests} - self._released
        return [it.case for it in self.checks if it.case and it.key not in claimed]

    @property
    def retired_ids(self) -> set[str]:
        """The ids of the tests that `apply` deletes."""
        return {case.id for case in self._retired.values()}

    def borrowed(self) -> Iterator[QualityCheck]:
        """The tests that are `left` to other tasks, as OpenMetadata has them."""
        for key, task in self.left.items():
            check = self._as_stored(self._cases[key])
            is_partly_stored = self.ledger.is_declared_by_others(threshold_key(key))
            yield replace(check, obstacle=_UNSEEN.format(task)) if is_partly_stored else check

    def key_of(self, test: QualityTest) -> str:
        return key_of(top_of(self._path(test)), test.name or "")

    def changes(self) -> Iterator[Change]:
        for check in self.declared.values():
            if not check.case or check.is_stale:
                yield Change(check.fqn, "updated" if check.case else "created", "registered", "test")
        for key in self._retired:
            yield Change(f"{self._table.fqn}.{key}", "deleted", "it is no longer declared", "test")
        for key in self._edited:
            detail = "it is no longer declared, but stays: a person has changed its parameters"
            yield Change(f"{self._table.fqn}.{key}", "skipped", detail, "test")

    def apply(self, sensitivity: str | None = None) -> list[Change]:
        """Register and retire tests, and return the failures.

        The claim comes first and goes last, so that a killed run leaves nothing behind. `sensitivity` is a digest
        to note with it, for a table that has nothing to purge.
        """
        columns = self._table.parts()
        storable = [check for check in self.declared.values() if check.path in columns]
        claimed = self.ledger.tests | {it.key for it in storable if not it.case or it.key in self.ledger.others_tests}
        ours = [check for check in storable if check.key in claimed and not check.obstacle]
        for check in ours:
            self._note(check, check.case or check.deleted)
        # A deleted test comes back with its results, which no purge could reach meanwhile.
        self.ledger.save(claimed, purge_again=any(check.deleted for check in storable), sensitivity=sensitivity)
        failures = []
        for check in storable:
            try:
                self.declared[check.key] = self._store(check)
            except OmgovError as error:
                # Its result would be of another test.
                self.declared[check.key] = replace(check, case=None, obstacle=f"it could not be registered: {error}")
                failures.append(Change.failure(check.fqn, error, "test"))
            else:
                if check in ours:
                    self._note(check, None)
        for case in self._retired.values():  # once it is deleted, a tag that is added later cannot reach its values
            self._server.purge.dimensions(self._table, [case])
            if case.status == "Failed":
                self._server.quality.store_failed_rows(self._table, case.id, None)
            self._server.quality.soft_delete(case.id)
        for key in self._released:
            self.ledger.note(key)
            self.ledger.note(threshold_key(key))
            if key in self._staying:  # a deleted one keeps these, and may be declared again
                self.ledger.note(description_key(key))
                self.ledger.note(dimensions_key(key))
        self.ledger.save(claimed - self._released)
        return failures

    def _note(self, it: QualityCheck, before: Case | None) -> None:
        self.ledger.note(it.key, [it.stored.parameters, *([before.parameters] if before else [])])
        if it.test.description:
            self.ledger.note(description_key(it.key), [it.test.description, *([before.description] if before else [])])
        if it.claims_dimensions:
            both = [Dimensions.of_test(it.stored), *([before.dimensions] if before else [])]
            self.ledger.note(dimensions_key(it.key), both if any(each.columns for each in both) else ())

    def _store(self, it: QualityCheck) -> QualityCheck:
        if not it.case:
            return replace(it, case=self._server.quality.create(self._table, top_of(it.path), it.stored, it.deleted))
        if it.is_stale:
            self._server.quality.update(it.case, it.stored)
        return it

    def _match(self, declared: Sequence[QualityTest], cases: Mapping[str, Case]) -> dict[str, QualityCheck]:
        tests: dict[str, QualityTest] = {}
        for test in declared:
            key = self.key_of(test)
            if earlier := tests.get(key):
                parts = ("test", "parameters", "where", "incremental", "expected")
                if any(getattr(earlier, it, None) != getattr(test, it, None) for it in parts):
                    raise ConfigurationError(f"two different tests are named {key}; give each a name")
                both = Dimensions.of_test(earlier), Dimensions.of_test(test)
                columns = dict.fromkeys(column for it in both for column in it.columns)
                top = max((it.top for it in both if it.columns), default=None)
                test = _split_by(earlier if test.warn else test, Dimensions.of(columns, top))  # the stricter stands
            tests[key] = test
        checks = (self._check(self._path(test), test, cases.get(key)) for key, test in tests.items())
        return {it.key: self._with_dimensions(self._sparing_edits(it)) for it in checks}

    def _sparing_edits(self, check: QualityCheck) -> QualityCheck:
        """The declared test, without what would overwrite a person's work."""
        key, test, case = check.key, check.test, check.case
        if not case:
            check = replace(check, deleted=self._deleted.get(fqn_of(self._table, top_of(check.path), test.name or "")))
        elif case.kind != test.test:
            raise ConfigurationError(f"its test {key} is a {case.kind}; give the {test.test} another name")
        elif key not in self.ledger.tests and key not in self.ledger.others_tests:
            if case.parameters != test.parameters:
                raise ConfigurationError(f"somebody else made its test {key}; give the declared one another name")
            return _without_description(check)
        elif not self.ledger.may_set(key, case.parameters, check.stored.parameters):
            check = replace(check, obstacle=_EDITED)
        is_new, can_be_stored = key not in self.ledger.tests, check.path in self._table.parts()
        if task := can_be_stored and self.ledger.declare(threshold_key(key), check.unstored, is_new=is_new):
            check = replace(check, obstacle=check.obstacle or _OVERRULED.format(task))
        stored, field = case or check.deleted, description_key(key)
        if stored and (stored.description or self.ledger.knows(field)):
            may_set = self.ledger.may_set(field, stored.description, test.description)
            return check if may_set else _without_description(check)
        return check

    def _with_dimensions(self, check: QualityCheck) -> QualityCheck:
        """The test with the declared dimensions, or with those that a person has chosen."""
        before, field = check.case or check.deleted, dimensions_key(check.key)
        stored, declared = before.dimensions if before else Dimensions(), Dimensions.of_test(check.test)
        wanted = self._storable(declared, stored)
        if check.case and check.key not in self.ledger.tests and check.key not in self.ledger.others_tests:
            # A person's test is never changed, but may be split further.
            declared = Dimensions.of(dict.fromkeys((*stored.columns, *declared.columns)), max(stored.top, declared.top))
            return self._split(check, declared if check.test.dimensions else stored, stored)
        if not declared.columns:
            is_ours = not stored.columns or self.ledger.wrote(field, stored)
        elif before and self.ledger.knows(field):
            is_ours = self.ledger.may_set(field, stored, wanted)
        else:
            is_ours = not stored.columns
        if is_ours:
            return replace(self._split(check, declared, wanted), claims_dimensions=True)
        if declared.columns and stored != wanted:
            log.warning("%s keeps the dimensions that a person or another task chose, not the declared ones", check.fqn)
        return self._split(check, stored, stored if check.case else self._storable(stored, stored))

    def _storable(self, wanted: Dimensions, stored: Dimensions) -> Dimensions:
        """The dimensions as the server takes them. It refuses a column that the table lacks."""
        tops = {names.join(it.name): it.name for it in self._table.columns}
        columns = dict.fromkeys(tops[path] for path in map(self._dimension_path, wanted.columns) if path in tops)
        return Dimensions.of(columns, (wanted if self._server.http.has(releases.DIMENSION_COUNTS) else stored).top)

    def _split(self, check: QualityCheck, computed: Dimensions, stored: Dimensions) -> QualityCheck:
        paths = tuple(dict.fromkeys(map(self._dimension_path, computed.columns)))
        test = _split_by(check.test, computed)
        return replace(check, test=test, stored=_split_by(check.stored, stored), dimensions=paths)

    def _dimension_path(self, name: str) -> str:
        """The server takes a dimension's name in any case."""
        columns = self._table.columns_by_path()
        path = path_of(name, columns)
        return path if path in columns else next((it for it in columns if it.lower() == path.lower()), path)

    def _as_stored(self, case: Case) -> QualityCheck:
        test = QualityTest(self._table.fqn, case.kind, parameters=case.parameters, name=case.name)
        return self._split(self._check(case.column, test, case), case.dimensions, case.dimensions)

    def _path(self, test: QualityTest) -> str:
        return path_of(test.column, self._table.columns_by_path()) if test.column else ""

    def _check(self, path: str, test: QualityTest, case: Case | None) -> QualityCheck:
        fqn = f"{self._table.fqn}.{key_of(top_of(path), test.name or '')}"
        obstacle = _DYNAMIC if case and case.use_dynamic_assertion else None
        is_whole = self._server.http.has(releases.FAILURE_THRESHOLDS) or (case and case.parameters == test.parameters)
        stored = test if is_whole else _without_threshold(test)
        return QualityCheck(fqn=fqn, path=path, test=test, stored=stored, case=case, obstacle=obstacle)


def _without_threshold(test: QualityTest) -> QualityTest:
    """A custom query has always had a threshold, though no unit."""
    newer = {THRESHOLD_UNIT} if DEFINITIONS[test.test].threshold == "bound" else {THRESHOLD, THRESHOLD_UNIT}
    return replace(test, parameters={name: it for name, it in test.parameters.items() if name not in newer})


def _without_description(check: QualityCheck) -> QualityCheck:
    return replace(check, test=replace(check.test, description=None), stored=replace(check.stored, description=None))


def _split_by(test: QualityTest, dimensions: Dimensions) -> QualityTest:
    return replace(test, dimensions=dimensions.columns, top_dimensions=dimensions.top)
