"""Keeps a rule set's list of its glossaries."""

from collections.abc import Iterator, Set

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.pipelines import fqn_of
from airflow_provider_omgov.spec.jobs.glossary import RetireGlossariesSpec


class GlossaryRetirement(Job[RetireGlossariesSpec]):
    def plan(self) -> Plan:
        workflow, plan = self.environment.workflow(), Plan()
        record = self.server.assets.find("pipeline", fqn_of(workflow), deleted_too=True)
        noted = set(record.state.glossaries.get(self.spec.claimant, ())) if record else set()
        if new := set(self.spec.keep) - noted:
            plan.prepare(*PipelineRecord(self.server, workflow).keep())
            plan.prepare(*self._note(new))
        return plan

    def _note(self, added: Set[str]) -> Iterator[Step]:
        def edit(record: Asset) -> None:
            record.state.glossaries[self.spec.claimant] = sorted(
                {*added, *record.state.glossaries.get(self.spec.claimant, ())}
            )

        assets, workflow = self.server.assets, self.environment.workflow()
        record = Asset.new("pipeline", workflow.service, workflow.name)
        change = Change(record.fqn, "updated", ONLY_STATE, "pipeline")
        yield Step([change], lambda: assets.update(assets.read(record), edit), counted=False, content=sorted(added))
