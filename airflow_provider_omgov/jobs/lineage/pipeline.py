"""A DAG's pipeline in OpenMetadata. Edges name it, and it remembers where its tasks left claims."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import apply_restrictions, stored_restrictions
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import holder_of
from airflow_provider_omgov.openmetadata.pipelines import fqn_of, task_json
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.spec.workflow import Workflow, WorkflowRun


class PipelineRecord:
    def __init__(self, server: Server, workflow: Workflow, claimant: str = "") -> None:
        self._server, self._workflow, self._claimant = server, workflow, claimant
        self._new = Asset.new("pipeline", *names.split(fqn_of(workflow)))
        self._service = Asset.new("pipelineService", workflow.service)

    @cached_property
    def _stored(self) -> Asset | None:
        return self._server.assets.find("pipeline", self._new.fqn, deleted_too=True)

    @property
    def ref(self) -> Ref:
        """A reference to the pipeline. Its id is empty until the pipeline has been made."""
        return (self._stored or self._new).ref

    def keep(self, claimed: Iterable[StoredAsset] = ()) -> list[Step]:
        """The step, if one is needed, that must come before claims are written on these assets."""
        places = {f"{asset.kind}:{holder_of(asset.kind, asset.fqn)[1]}" for asset in claimed}
        stored = self._stored
        known = stored and not stored.deleted and places <= set(stored.state.visited.get(self._claimant, ()))
        if known and self._server.pipelines.is_current(self._workflow):
            return []
        change = Change(self._new.fqn, "updated" if stored else "created", kind="pipeline")
        draft = (stored or self._new).clone()
        draft.deleted = False
        self._remember(places, draft)
        return [Step([change], lambda: self._write(places), counted=False, drafts=lambda: [draft_of(draft, stored)])]

    def visited(self) -> Iterator[StoredAsset]:
        """The assets that may hold this task's claims. Every pipeline is asked, as the task may have changed DAG."""
        assets = self._server.assets
        pipelines = assets.inside(self._service, "pipeline", deleted_too=True)
        for place in sorted({place for it in pipelines for place in it.load().state.visited.get(self._claimant, ())}):
            kind, _, fqn = place.partition(":")
            if holder := assets.find(holder_of(kind, fqn)[0], fqn):
                yield from (it for it in assets.inside(holder, kind) if it.claimants)

    def report(self, run: WorkflowRun) -> None:
        for step in self.keep():
            step.write()
        self._server.pipelines.report(self._workflow, run)

    def _remember(self, places: set[str], pipeline: Asset) -> None:
        if places:
            visited = pipeline.state.visited
            visited[self._claimant] = sorted(places.union(visited.get(self._claimant, ())))

    def _write(self, places: set[str]) -> None:
        assets, workflow = self._server.assets, self._workflow
        if self._stored is None:
            restrictions = stored_restrictions(self._server, workflow.service)
            self._new.description = workflow.description
            for asset in (self._service, self._new):
                apply_restrictions(restrictions, asset)
            if not assets.find(self._service.kind, self._service.fqn):
                assets.create(self._service)
            assets.create(self._new, tasks=[task_json(task) for task in workflow.tasks])
        self._stored = assets.revived(self._new)
        assets.update(self._stored, partial(self._remember, places))
        self._server.pipelines.update(workflow)
