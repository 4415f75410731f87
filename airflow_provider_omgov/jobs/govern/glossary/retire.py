"""Retires the terms of the glossaries that a rule set no longer declares."""

from collections.abc import Sequence, Set

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.govern.glossary.entries import Pairing
from airflow_provider_omgov.jobs.govern.glossary.job import read_terms, refuse_errors
from airflow_provider_omgov.jobs.govern.glossary.merge import TermImport
from airflow_provider_omgov.jobs.govern.glossary.steps import TermSteps
from airflow_provider_omgov.jobs.govern.glossary.tree import Tree
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.pipelines import fqn_of
from airflow_provider_omgov.spec.jobs.glossary import RetireGlossariesSpec


class GlossaryRetirement(Job[RetireGlossariesSpec]):
    """The set's pipeline lists its glossaries. So that it misses none, this job comes before their imports."""

    def plan(self) -> Plan:
        spec, server, workflow, plan = self.spec, self.server, self.environment.workflow(), Plan()
        record = server.assets.find("pipeline", fqn_of(workflow), deleted_too=True)
        noted = set(record.state.glossaries.get(spec.claimant, ())) if record else set()
        if added := set(spec.keep) - noted:
            plan.prepare(*PipelineRecord(server, workflow).keep())
            plan.prepare(self._note(added, set(), plan.steps))
        everywhere = server.glossaries.everywhere() if spec.search else ()
        found = {names.split(it.fqn)[0] for it in everywhere if spec.claimant in (*it.state.imported, *it.state.terms)}
        for glossary in sorted((noted | found).difference(spec.keep)):
            self._retire(glossary, plan)
        if gone := noted.difference(spec.keep):
            plan.add(self._note(set(), gone, plan.steps))
        return plan

    def _retire(self, glossary: str, plan: Plan) -> None:
        """Plan what the import of a file with no rows would do."""
        claimant, terms = self.spec.claimant, self.server.glossaries.terms(glossary)
        tree = Tree(glossary, None, Pairing(glossary, claimant, terms or ()).entries([]))
        declared = read_terms(run := TermImport(self.server, tree, claimant, prune=True))
        refuse_errors(tree, "")
        TermSteps(run, declared).add_to(plan)

    def _note(self, added: Set[str], gone: Set[str], needs: Sequence[Step]) -> Step:
        assets, claimant, fqn = self.server.assets, self.spec.claimant, fqn_of(self.environment.workflow())

        def edit(record: Asset) -> None:
            noted = record.state.glossaries.pop(claimant, ())
            if glossaries := sorted({*noted, *added} - gone):
                record.state.glossaries[claimant] = glossaries

        def write() -> None:
            assets.update(assets.revived(Asset.new("pipeline", *names.split(fqn))), edit)

        change = Change(fqn, "updated", ONLY_STATE, "pipeline")
        return Step([change], write, counted=False, needs=needs, content=[sorted(added), sorted(gone)])
