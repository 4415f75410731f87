"""Keeps a table's declared tests in OpenMetadata, and says which of its tests a task runs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder
from airflow_provider_omgov.jobs.column_paths import path_of, top_of
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.parameters import THRESHOLD, THRESHOLD_UNIT
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.contracts import CONTRACT
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case, description_key, key_of
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER, RESULTS, QualityState
from airflow_provider_omgov.spec.quality import QualityTest

_EDITED = (
    "a person or another task has changed its parameters in OpenMetadata, and they were left so; "
    "make the declaration match them, or undo that change"
)
_DYNAMIC = "its bounds are dynamic, which this provider does not support; give it fixed ones"


@dataclass(frozen=True, kw_only=True)
class QualityCheck:
    """One test of one table."""

    fqn: str
    path: str
    test: QualityTest
    """What to run. It has no description if a person has written another."""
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
        return bool(self.case and not self.obstacle and self.case.differs_from(self.test))


class Ledger:
    """Which of a table's tests a task claims, and what it wrote to them and the contract. All else is a person's.

    Before a write, note both the old value and the new: a run may end on either side of it.
    """

    def __init__(self, server: Server, table: Asset, claimant: str) -> None:
        self._server, self._table, self._task, self._claimant = server, table, claimant, claimant + LEDGER
        self._saved = table.state.values.get(self._claimant, {})
        self._mine = dict(self._saved)
        self._others = {name: it for name, it in table.state.values.items() if name != self._claimant}
        claims = table.state.quality.tests if table.state.quality else {}
        self.tests = set(claims.get(claimant, ()))
        """The keys of the tests that this task has claimed."""
        self.others_tests = {key: task for task, keys in claims.items() if task != claimant for key in keys}
        """The keys of those that other tasks have claimed, each with its task."""
        self._other_tasks = claims.keys() - {claimant}

    @property
    def contract_fields(self) -> list[str]:
        """The terms of the table's contract that this task has written."""
        return [field for field in self._mine if field.startswith(CONTRACT)]

    @property
    def shares_contract(self) -> bool:
        """Whether another task has written terms of it."""
        return any(field.startswith(CONTRACT) for notes in self._others.values() for field in notes)

    @property
    def has_results(self) -> bool:
        """Whether this task has stored results of tests that it does not claim."""
        return RESULTS in self._mine

    def is_tested_by_others(self, besides: Collection[str]) -> bool:
        """Whether a task other than this one and these runs the table's tests, and so purges what they show."""
        noted = (name.removesuffix(LEDGER) for name, notes in self._others.items() if RESULTS in notes)
        return bool(self._other_tasks.union(noted).difference(besides))

    def knows(self, field: str) -> bool:
        """Whether any task has written this field."""
        return any(field in notes for notes in (self._mine, *self._others.values()))

    def wrote(self, field: str, value: object) -> bool:
        return _key(value) in self._mine.get(field, "").split()

    def may_set(self, field: str, stored: object, wanted: object) -> bool:
        """Whether the field may hold the wanted value. Of two tasks, the one that declared its value last wins."""
        others = {name: notes.get(field, "").split() for name, notes in self._others.items()}
        claims = Claims(self._mine.get(field, "").split(), others)
        return claims.decide(_key(stored), _key(wanted), change_replaces=Holder.OTHERS) is not Action.REFUSE

    def note(self, field: str, values: Iterable[object] = ()) -> None:
        """Record these values as this task's, in place of the earlier ones."""
        self._mine[field] = " ".join(sorted(set(map(_key, values))))
        if not self._mine[field]:
            del self._mine[field]

    def save(self, tests: set[str] | None = None, *, purge_again: bool = False) -> None:
        """Store the notes, and claim these tests in place of the earlier ones."""
        claimed = self.tests if tests is None else tests

        def edit(draft: Asset) -> None:
            if notes := self._merged_with(draft.state.values.pop(self._claimant, {})):
                draft.state.values[self._claimant] = notes
            state = draft.state.quality or QualityState()
            if claimed != self.tests:
                state.tests = {
                    task: keys for task, keys in (state.tests | {self._task: sorted(claimed)}).items() if keys
                }
            if purge_again:
                state.sensitivity = None
            draft.state.quality = state if state.as_json() else None

        if purge_again or (self._mine, claimed) != (self._saved, self.tests):
            self._server.assets.update(self._server.assets.read(self._table), edit)
            self._saved, self.tests = dict(self._mine), claimed

    def _merged_with(self, stored: Mapping[str, str]) -> dict[str, str]:
        """This run's digests and those that an overlapping run has stored, which would else pass for a person's."""
        merged = dict(self._mine)
        for field, keys in stored.items():
            if theirs := set(keys.split()).difference(self._saved.get(field, "").split()):
                merged[field] = " ".join(sorted(theirs.union(merged.get(field, "").split())))
        return merged


def _key(value: object) -> str:
    return digest(gist(value) if isinstance(value, str) else value, length=8)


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
        cases = {key_of(case.column, case.name): case for case in stored}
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
        taken = {*self.declared, *others, *self._retired, *(mine - self._released)}
        theirs = (case for key, case in cases.items() if key not in taken and not server.quality.is_foreign(case))
        self._from_ui = [
            self._check(it.column, QualityTest(table.fqn, it.kind, parameters=it.parameters, name=it.name), it)
            for it in theirs
        ]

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

    def apply(self) -> list[Change]:
        """Register and retire tests, and return the failures.

        The claim comes first and goes last, so that a killed run leaves nothing behind.
        """
        columns = self._table.parts()
        storable = [check for check in self.declared.values() if check.path in columns]
        claimed = self.ledger.tests | {it.key for it in storable if not it.case or it.key in self.ledger.others_tests}
        ours = [check for check in storable if check.key in claimed and not check.obstacle]
        for check in ours:
            self._note(check, check.case or check.deleted)
        # A deleted test comes back with its results, which no purge could reach meanwhile.
        self.ledger.save(claimed, purge_again=any(check.deleted for check in storable))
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
        for case in self._retired.values():
            if case.status == "Failed":  # once it is deleted, a tag that is added later cannot reach its rows
                self._server.quality.store_failed_rows(self._table, case.id, None)
            self._server.quality.soft_delete(case.id)
        for key in self._released:
            self.ledger.note(key)
            if key in self._staying:  # a deleted one keeps its text, and may be declared again
                self.ledger.note(description_key(key))
        self.ledger.save(claimed - self._released)
        return failures

    def _note(self, it: QualityCheck, before: Case | None) -> None:
        self.ledger.note(it.key, [it.test.parameters, *([before.parameters] if before else [])])
        if it.test.description:
            self.ledger.note(description_key(it.key), [it.test.description, *([before.description] if before else [])])

    def _store(self, it: QualityCheck) -> QualityCheck:
        if not it.case:
            return replace(it, case=self._server.quality.create(self._table, top_of(it.path), it.test, it.deleted))
        if it.is_stale:
            self._server.quality.update(it.case, it.test)
        return it

    def _match(self, declared: Sequence[QualityTest], cases: Mapping[str, Case]) -> dict[str, QualityCheck]:
        checks: dict[str, QualityCheck] = {}
        for test in declared:
            key = self.key_of(test)
            if _has_failure_threshold(test) and not self._server.http.has(releases.FAILURE_THRESHOLDS):
                raise ConfigurationError(f"the threshold of test {key} needs OpenMetadata 2.1; take it out")
            if earlier := checks.get(key):
                if (earlier.test.test, earlier.test.parameters) != (test.test, test.parameters):
                    raise ConfigurationError(f"two different tests are named {key}; give each a name")
                if test.warn:
                    continue  # the stricter of the two stands
            checks[key] = self._sparing_edits(self._check(self._path(test), test, cases.get(key)))
        return checks

    def _sparing_edits(self, check: QualityCheck) -> QualityCheck:
        """The declared test, without what would overwrite a person's work."""
        key, test, case = check.key, check.test, check.case
        if not case:
            check = replace(check, deleted=self._server.quality.deleted(self._table, top_of(check.path), test))
        elif case.kind != test.test:
            raise ConfigurationError(f"its test {key} is a {case.kind}; give the {test.test} another name")
        elif key not in self.ledger.tests and key not in self.ledger.others_tests:
            if case.parameters != test.parameters:
                raise ConfigurationError(f"somebody else made its test {key}; give the declared one another name")
            return replace(check, test=replace(test, description=None))
        elif not self.ledger.may_set(key, case.parameters, test.parameters):
            check = replace(check, obstacle=_EDITED)
        stored, field = case or check.deleted, description_key(key)
        if stored and (stored.description or self.ledger.knows(field)):
            may_set = self.ledger.may_set(field, stored.description, test.description)
            return check if may_set else replace(check, test=replace(test, description=None))
        return check

    def _path(self, test: QualityTest) -> str:
        return path_of(test.column, self._table.columns_by_path()) if test.column else ""

    def _check(self, path: str, test: QualityTest, case: Case | None) -> QualityCheck:
        fqn = f"{self._table.fqn}.{key_of(top_of(path), test.name or '')}"
        obstacle = _DYNAMIC if case and case.use_dynamic_assertion else None
        return QualityCheck(fqn=fqn, path=path, test=test, case=case, obstacle=obstacle)


def _has_failure_threshold(test: QualityTest) -> bool:
    """A custom query has always had a threshold, though no unit."""
    return THRESHOLD_UNIT in test.parameters or (
        THRESHOLD in test.parameters and DEFINITIONS[test.test].threshold != "bound"
    )
