"""Runs the checks in order, and then cleans up, whatever has happened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.openmetadata.access import Access
from airflow_provider_omgov.openmetadata.errors import UnavailableError
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.spec.names import STATE_PROPERTY
from airflow_provider_omgov.verify import access_checks, cleanup, job_checks
from airflow_provider_omgov.verify.trial import NotCheckedError, Trial

_KINDS_WITH_STATE = ("table", "databaseSchema", "database", "glossaryTerm", "pipeline")


class ServerCheck(NamedTuple):
    name: str
    claim: str
    run: Callable[[Trial], None]
    needs: tuple[str, ...] = ("ingest",)


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: Literal["held", "failed", "not checked"]
    detail: str


def _set_up(trial: Trial) -> None:
    trial.make(trial.names.classification.route, trial.names.run)
    access_checks.make_teams(trial)


_USERS_NEED = ("restrict", "sample", "test")
CHECKS = (
    ServerCheck("set-up", "A throwaway classification and teams can be made", _set_up, ()),
    ServerCheck("ingest", "Tables arrive with their columns and comments", job_checks.ingest, ("set-up",)),
    ServerCheck("edit", "A person's edits survive an ingestion that changes the table", job_checks.edit),
    ServerCheck("tag", "A table and a column get a tag", job_checks.tag),
    ServerCheck("curate", "A table gets an owner and a domain", job_checks.curate),
    ServerCheck("glossary", "A term is imported, and put on a column", job_checks.glossary),
    ServerCheck("lineage", "An edge has its column links", job_checks.lineage),
    ServerCheck("sample", "A sample is stored with its e-mail addresses masked", job_checks.sample),
    ServerCheck("profile", "A profile has the row count and a column's range", job_checks.profile),
    ServerCheck("test", "One test passes, and one fails with its row, masked", job_checks.test),
    ServerCheck("restrict", "teams and except_teams each get their policy, role and tag", access_checks.restrict),
    ServerCheck(
        "blocked user", "Is refused the tables, samples and failed rows", access_checks.blocked_user, _USERS_NEED
    ),
    ServerCheck("excepted user", "Is given all of those", access_checks.excepted_user, _USERS_NEED),
    ServerCheck("second run", "The same jobs again change no entity", job_checks.second_run),
    ServerCheck(
        "rename",
        "A renamed table keeps its curation, lineage and tests",
        job_checks.rename,
        ("edit", "tag", "curate", "lineage", "test"),
    ),
    ServerCheck(
        "withdrawal",
        "Withdrawn tags, values and edges go, and a person's edits stay",
        job_checks.withdrawal,
        ("rename",),
    ),
)


@dataclass
class Verification:
    trial: Trial
    results: list[CheckResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def run(self) -> None:
        http, names = self.trial.http, self.trial.names
        cleanup.require_right_to_delete(http, names)
        lacking = self._kinds_without_property()
        if Access(http).search_obeys_policies() is False:
            self.notes.append(
                "Search access control is off, so search shows restricted assets, and your own restrictions will "
                "fail; turn it on under Settings > Preferences > Search."
            )
        with cleanup.running(names):
            try:
                self._check_all()
            finally:
                self.results.append(self._clean_up())
        self.notes += self._about_property(lacking)

    def _check_all(self) -> None:
        is_down = False
        for check in CHECKS:
            held = {it.name for it in self.results if it.status == "held"}
            try:
                if is_down or self.trial.is_stopped():
                    raise NotCheckedError("The server stopped answering." if is_down else "The run was stopped.")
                if missing := [it for it in check.needs if it not in held]:
                    raise NotCheckedError(f'It needs "{missing[0]}" to hold.')
                check.run(self.trial)
                result = CheckResult(check.name, "held", check.claim)
            except NotCheckedError as reason:
                result = CheckResult(check.name, "not checked", str(reason))
            except Exception as error:
                is_down = isinstance(error, UnavailableError)
                result = CheckResult(check.name, "failed", explain(error))
                if self.trial.is_stopped():
                    result = CheckResult(check.name, "not checked", "The run was stopped.")
            self.results.append(result)

    def _clean_up(self) -> CheckResult:
        http, names = self.trial.http, self.trial.names
        try:
            try:
                others = list(cleanup.other_runs(http, names))
            finally:
                cleanup.remove(http, names)
            for other, has_ended in others:
                if has_ended:
                    cleanup.remove(http, other)
                    self.notes.append(f"Removed what the earlier run {other.run} had left.")
                else:
                    self.notes.append(
                        f"The run {other.run} may be under way elsewhere, and was left alone. "
                        "If it was killed, any run an hour after its start removes what it left."
                    )
        except Exception as error:
            return CheckResult("clean-up", "failed", f"{explain(error)} Run omgov verify again to remove what is left.")
        return CheckResult("clean-up", "held", "All that this run made is gone")

    def _kinds_without_property(self) -> list[str]:
        properties = Properties(self.trial.http)
        return [it for it in _KINDS_WITH_STATE if STATE_PROPERTY not in properties.of(it)]

    def _about_property(self, lacked: list[str]) -> Iterator[str]:
        try:
            defined = sorted({*lacked} - {*self._kinds_without_property()})
        except OmgovError:
            yield f'The jobs may have defined the custom property "{STATE_PROPERTY}", which stays.'
            return
        if defined:
            yield (
                f'The jobs defined the custom property "{STATE_PROPERTY}" for {", ".join(defined)}, as any task does. '
                "The definition stays: deleting it would erase the notes of tasks that have started to use it."
            )
