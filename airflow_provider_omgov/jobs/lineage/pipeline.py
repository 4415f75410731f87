"""A DAG's pipeline in OpenMetadata. Edges name it, and it remembers where its tasks left claims."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import apply_restrictions, stored_restrictions
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import draft_of, is_made_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import holder_of
from airflow_provider_omgov.openmetadata.pipelines import fqn_of, task_json
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.spec.workflow import Workflow, WorkflowRun


def place_of(asset: AnyAsset) -> str:
    """Names the listing that holds an asset, as in `table:lake.default`."""
    return f"{asset.kind}:{holder_of(asset.kind, asset.fqn)[1]}"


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
        """A reference to the pipeline. Its id is empty or made up until the pipeline has been made."""
        if self._stored and is_made_up(self._stored.id):  # an earlier job of the run makes it
            self._stored = self._server.assets.find("pipeline", self._new.fqn) or self._stored
        return (self._stored or self._new).ref

    def keep(self, claimed: Iterable[StoredAsset] = ()) -> list[Step]:
        """The step, if one is needed, that must come before claims are written on these assets."""
        return self.note(set(map(place_of, claimed)))

    def note(self, places: set[str]) -> list[Step]:
        """The step, if one is needed, that makes the pipeline and adds these to the claimant's places."""
        stored = self._stored
        known = stored and not stored.deleted and places <= set(stored.state.visited.get(self._claimant, ()))
        if known and self._server.pipelines.is_current(self._workflow):
            return []
        change = Change(self._new.fqn, "updated" if stored else "created", kind="pipeline")
        draft = (stored or self._new).clone()
        draft.deleted = False
        self._remember(places, draft)
        return [Step([change], lambda: self._write(places), counted=False, drafts=lambda: [draft_of(draft, stored)])]

    def forget(self, places: set[str], needs: Sequence[Step]) -> list[Step]:
        """The step, if one is needed, that takes these off the claimant's places once those steps have emptied them."""

        def edit(pipeline: Asset) -> None:
            if staying := sorted(set(pipeline.state.visited.pop(self._claimant, ())) - places):
                pipeline.state.visited[self._claimant] = staying

        stored, assets = self._stored, self._server.assets
        if not stored or stored.deleted or places.isdisjoint(stored.state.visited.get(self._claimant, ())):
            return []
        change = Change(stored.fqn, "updated", kind="pipeline")
        return [Step([change], lambda: assets.update(assets.read(stored), edit), counted=False, needs=needs)]

    def places(self) -> set[str]:
        """Where the claimant has noted claims. Every pipeline is asked, as a task may have changed DAG."""
        pipelines = self._server.assets.inside(self._service, "pipeline", deleted_too=True)
        return {place for it in pipelines for place in it.load().state.visited.get(self._claimant, ())}

    def visited(self) -> Iterator[StoredAsset]:
        """The assets that may hold the claimant's claims."""
        return self.assets_in(self.places())

    def assets_in(self, places: Iterable[str]) -> Iterator[StoredAsset]:
        """The assets in these places on which anything is claimed."""
        assets = self._server.assets
        for place in sorted(places):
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
