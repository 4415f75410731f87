"""Clears up after the work on a source's rows once a rule set no longer asks for it."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.organization.record import record_for
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.jobs.rows.quality.release import TestRelease
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import RowWork
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs.tables import ReleaseTestsSpec
from airflow_provider_omgov.spec.rules import RowWorkSpec, SourceEntry
from airflow_provider_omgov.spec.workflow import record_of

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.marked import MarkedValues


class RowWorkRelease(Job[RowWorkSpec]):
    """Compares each source's row jobs with those that the set's record notes from its last run.

    Stored values go with their job, as nothing would purge them when a column becomes sensitive.
    """

    def plan(self) -> Plan:
        record = record_for(self.server, self.spec.claimant)
        noted = record.state.row_work
        wanted = {key: work for key, it in self.spec.sources.items() if (work := _work_of(it)).jobs}
        plan = Plan(only_edits=True)
        if noted == wanted:
            return plan
        plan.prepare(*PipelineRecord(self.server, record_of(self.spec.claimant)).keep())
        for database, job in sorted({(database, job) for _, database, job in _each_job(noted) - _each_job(wanted)}):
            try:
                plan.add(*self._release(database, job))
            except OmgovError as error:
                plan.add(Change.failure(database, error, "database"))
        plan.claims = sum(step.withdraws for step in plan.steps)
        if not plan.findings:
            change, lifts = Change(record.fqn, "updated", kind="pipeline"), " and ".join(_unmasked(noted, wanted))
            content = {key: it.as_json() for key, it in sorted(wanted.items())}
            write = partial(self._note, record, wanted)
            plan.add(Step([change], write, counted=False, needs=plan.steps, content=content, lifts=lifts))
        return plan

    def _release(self, database: str, job: str) -> Iterator[Step]:
        """The steps for the tables of a database that no source does this job for any more."""
        from airflow_provider_omgov.jobs.rows.marked import MARKED  # slow to import, and seldom needed

        works = ((it.source, _work_of(it)) for it in self.spec.sources.values())
        staying = [source for source, work in works if work.database == database and job in work.jobs]
        if job == "test" and not staying:  # `TestRelease` sees to a database in which nothing is tested
            return
        origins = [(self.environment.open_source(it).origin, it) for it in staying]
        tests = TestRelease(ReleaseTestsSpec(claimant=self.spec.claimant), self.server, self.environment)
        plan_table = tests.plan_table if job == "test" else partial(self._plan_deleting, MARKED[job])
        parent = self.server.assets.find("database", database)
        for table in self.server.assets.inside(parent, "table") if parent else ():
            own = table.source
            if own and not any(own.origin == origin and it.selects(own.key) for origin, it in origins):
                yield from filter(None, [plan_table(table)])

    def _plan_deleting(self, values: "MarkedValues", table: StoredAsset) -> Step | None:
        def write() -> None:
            values.delete(self.server, stored := self.server.assets.read(table))
            self.server.assets.update(stored, lambda draft: values.forget(draft.state))

        return Step([values.deletion(table)], write, withdraws=1) if values.note_in(table.load().state) else None

    def _note(self, record: Asset, wanted: dict[str, RowWork]) -> None:
        self.server.assets.update(
            self.server.assets.read(record), lambda draft: setattr(draft.state, "row_work", wanted)
        )


def _work_of(entry: SourceEntry) -> RowWork:
    jobs = {"sample": entry.sample, "profile": entry.profile, "test": entry.test}
    return RowWork(
        database=names.join(entry.source.service, entry.source.database),
        jobs={job: it.get("detect_sensitive", True) for job, it in jobs.items() if it is not None},
        sensitive_tags=sorted(entry.sensitive_tags),
    )


def _each_job(works: dict[str, RowWork]) -> set[tuple[str, str, str]]:
    """Each job, after the key and the database of its source."""
    return {(key, it.database, job) for key, it in works.items() for job in it.jobs}


def _unmasked(noted: dict[str, RowWork], wanted: dict[str, RowWork]) -> Iterator[str]:
    """What the sources' jobs mask no longer, in words. A source under a new key is known by its database."""
    for key, before in sorted(noted.items()):
        successors = [wanted[key]] if key in wanted else [it for name, it in wanted.items() if name not in noted]
        for now in (it for it in successors if it.database == before.database):
            if lost := sorted({*before.sensitive_tags} - {*now.sensitive_tags}):
                yield f"stops masking {', '.join(lost)} in the source {key}"
            if any(before.jobs.get(job) and not detects for job, detects in now.jobs.items()):
                yield f"stops detecting sensitive values in the source {key}"
