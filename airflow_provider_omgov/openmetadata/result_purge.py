"""Deletes what tests show of values, and leaves each test's verdict, incident and deletion as they were.

Results by dimension have no route to delete them: they go with the overall result of their run.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.assets import Assets
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import ServerError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import add
from airflow_provider_omgov.openmetadata.profiles import FAR_FUTURE
from airflow_provider_omgov.openmetadata.quality import CASES, Case, Quality
from airflow_provider_omgov.openmetadata.state import QualityState
from airflow_provider_omgov.spec.quality import Outcome

Result = dict[str, Any]
_Hides = Callable[[str], bool]
_Reveals = Callable[[Case, Result], bool]

_ONLY_VERDICT = "the verdict of an earlier result, which was deleted as it could show sensitive values"
_NO_ROUTE = "[HTTP 404 Not Found]"


class ResultPurge:
    def __init__(self, http: Http, quality: Quality, assets: Assets) -> None:
        self._http, self._quality, self._assets = http, quality, assets

    def values(
        self, table: Asset, cases: Sequence[Case], hides: _Hides = bool, reveals: _Reveals | None = None
    ) -> None:
        """Delete the tests' failed rows, their `dimensions`, and the overall results for which `reveals` holds.

        A deleted test's rows go too. The server hides them, but would show them again if someone restored it.
        """
        for case in cases:
            if not case.deleted:
                self._quality.delete_failed_rows(table, case.id)
        self._purge(table, cases, hides, reveals, {it.id for it in cases if it.deleted and it.may_have_rows})

    def dimensions(self, table: Asset, cases: Sequence[Case], hides: _Hides = bool) -> None:
        """Delete results by dimension where the dimension or the tested column is gone, or `hides` holds for its path.

        By default they all go.
        """
        self._purge(table, cases, hides, None, ())

    def _purge(
        self, table: Asset, cases: Sequence[Case], hides: _Hides, reveals: _Reveals | None, hiding_rows: Container[str]
    ) -> None:
        # The server takes a dimension's name in any case.
        paths = [(column.name.lower(), names.join(column.name)) for column in table.columns]

        def is_hidden(name: str) -> bool:
            same = [path for lower, path in paths if lower == name.lower()]
            return not same or any(map(hides, same))

        restored = table.state.quality.restored if table.state.quality else []
        for case in cases:
            by = bool if is_hidden(case.column.strip('"')) else is_hidden
            find = partial(self._revealing, case, by, reveals)
            if not ((found := find()) or case.id in hiding_rows or case.id in restored):
                continue
            with self._alive(table, case, is_deleted=case.deleted or case.id in restored):
                if case.id in hiding_rows:
                    self._quality.delete_failed_rows(table, case.id)
                self._delete(case, found)
            if find():
                raise OmgovError(f"OpenMetadata kept earlier results of {case.fully_qualified_name}; run again")

    def _revealing(self, case: Case, by: _Hides, reveals: _Reveals | None) -> set[int]:
        """The times of the results to delete."""
        overall = {it["timestamp"] for it in self._quality.results(case) if reveals(case, it)} if reveals else set()
        return overall | (self._split(case, by) if case.column else set())

    def _split(self, case: Case, by: _Hides) -> set[int]:
        """The times of the results by these dimensions. A test keeps them when its dimensions are taken out."""
        route = f"{CASES}/dimensionResults/{segment(case.fully_qualified_name)}"
        try:  # the summary is far shorter than the history, but cuts each name at its first "="
            summary = self._http.find(f"{route}/dimensions", startTs=0, endTs=FAR_FUTURE) or {}
        except ServerError as error:
            if _NO_ROUTE in str(error) and not case.dimension_columns:  # the server has no dimensions at all
                return set()
            raise
        if not any(by(name) or "=" in "".join(values) for name, values in summary.items()):
            return set()
        groups = self._http.get(route, startTs=0, endTs=FAR_FUTURE)["data"]
        return {it["timestamp"] for it in groups if any(by(value["name"]) for value in it["dimensionValues"])}

    @contextmanager
    def _alive(self, table: Asset, case: Case, *, is_deleted: bool) -> Iterator[None]:
        """The server deletes no result of a deleted test. The note lets the next purge finish for a killed one."""

        def note(draft: Asset, *, is_restored: bool) -> None:
            state = draft.state.quality or QualityState()
            state.restored = [it for it in state.restored if it != case.id] + [case.id] * is_restored
            draft.state.quality = state if state.as_json() else None

        if not is_deleted:
            yield
            return
        self._assets.update(self._assets.read(table), partial(note, is_restored=True))
        try:
            self._http.restore(CASES, case.id)
            yield
        finally:
            self._quality.soft_delete(case.id)
            self._assets.update(self._assets.read(table), partial(note, is_restored=False))

    def _delete(self, case: Case, times: set[int]) -> None:
        results = {it["timestamp"]: it for it in self._quality.results(case)}
        last = max(results, default=0)
        if last - 1 in results and results[last].get("result") == _ONLY_VERDICT:  # a killed run got this far
            last -= 1
        if last in times:
            self._keep_verdict(case, results[last])
        for at in sorted(times):
            if at not in results:  # the server stored its dimensions, and then failed
                self._post(case, Outcome("Aborted", _ONLY_VERDICT), at)
            try:
                self._http.delete(f"{case.results_route}/{at}")
            except ServerError as error:
                if error.status != 500:  # it answers that after it has deleted a test's only result
                    raise

    def _keep_verdict(self, case: Case, latest: Result) -> None:
        """Put the bare verdict after the latest result, or a gate would open when that goes.

        A failure is patched in: posted, it would open an incident anew that a person has resolved.
        """
        status, at = latest["testCaseStatus"], latest["timestamp"] + 1
        self._post(case, Outcome("Aborted" if status == "Failed" else status, _ONLY_VERDICT), at)
        if status == "Failed":
            kept = [add(f"/{field}", latest[field]) for field in ("testCaseStatus", "incidentId") if field in latest]
            self._http.patch(f"{case.results_route}/{at}", kept)

    def _post(self, case: Case, outcome: Outcome, at: int) -> None:
        """Post a result, unless a killed or an overlapping purge has."""
        try:
            if not self._quality.results(case, at, at):
                self._quality.post(case, outcome, at, None)
        except ServerError:
            if not self._quality.results(case, at, at):
                raise
