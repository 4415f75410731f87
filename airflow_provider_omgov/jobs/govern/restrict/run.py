"""What the restrictions of one run share, so that thirty of them ask the server little more than one does."""

from collections.abc import Callable
from functools import cache, cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.edits import Edit, ReadBack, plan_edit
from airflow_provider_omgov.engine.job import Job, SpecT
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import Restriction
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset


class AccessRun:
    def __init__(self, server: Server, connect: Callable[[str], Server]) -> None:
        self.server = server
        self.admin = cache(lambda conn_id: Admin(server, partial(connect, conn_id) if conn_id else None))
        self.groundwork: list[Step] = []
        """The steps that put policies and roles in place. Every step that takes a tag off needs this very list, which
        later jobs add to, since an asset may pass from one restriction to another."""
        self.before_admitting: list[Step] = []
        """The groundwork, and the steps that take tags off assets. A restriction lets more people in only after these,
        or they would see an asset that was to pass to another one. Later jobs add to this list too."""
        self.declared: list[Restriction] = []
        """The restrictions of a rule set, known before their jobs are planned."""
        self.search_checks: set[tuple[object, ...]] = set()
        """The arguments with which the search setting has been checked."""

    def plan_lifting(self, asset: StoredAsset, edit: Edit, check: ReadBack | None = None) -> Step | Change:
        """Plan an edit that takes a restriction's tag off an asset."""
        planned = plan_edit(self.server, asset, edit, needs=self.groundwork, check=check)
        if isinstance(planned, Step):
            self.before_admitting.append(planned)
        return planned


class AccessJob(Job[SpecT]):
    @cached_property
    def run(self) -> AccessRun:
        assert isinstance(self.server, Catalog)
        return self.server.shared.setdefault(AccessRun, AccessRun(self.server, self.environment.connect))
