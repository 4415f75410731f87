"""Turns a rule set into the jobs of one run, and plans them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from airflow_provider_omgov.engine.approval import WithdrawalGuard
from airflow_provider_omgov.engine.edits import AssetStep
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.spec.jobs import GlossarySpec, IngestSpec, JobSpec, LineageSpec, RestrictSpec
from airflow_provider_omgov.spec.jobs.access import LiftSpec
from airflow_provider_omgov.spec.jobs.curation import AssetRule, Declared, RulesSpec
from airflow_provider_omgov.spec.jobs.glossary import RetireGlossariesSpec
from airflow_provider_omgov.spec.jobs.govern import Carried, PropagateManySpec
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec, OrganizationSpec, ServicesSpec
from airflow_provider_omgov.spec.jobs.tables import ReleaseTestsSpec
from airflow_provider_omgov.spec.rules import RestrictEntry, RowWorkSpec, RuleEntry, RuleSet
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.spec.workflow import record_of

_Rule = TypeVar("_Rule")


def plan_rules(runner: Runner, rules: RuleSet, search: Sequence[str] = ()) -> Plan:
    """The one plan of a rule set. `search` names services with claims of its mark that it has not noted itself."""
    runner.environment = replace(runner.environment, workflow=partial(record_of, rules.name))
    sensitive = {tag for it in rules.sources.values() for tag in it.sensitive_tags}
    specs = specs_of(rules, search, lambda: any(isinstance(it, AssetStep) for it in runner.last_plan.steps))
    return runner.plan(specs, WithdrawalGuard(rules.name, sensitive))


def specs_of(
    rules: RuleSet, search: Sequence[str] = (), has_edited: Callable[[], bool] = lambda: False
) -> Iterator[JobSpec]:
    """The jobs, each after those whose work it names. An empty section has a job too, to withdraw what has left.

    `has_edited` tells whether the job that was yielded last would edit an asset.
    """
    mark, organization = rules.name, dict(rules.organization)
    yield OrganizationSpec(claimant=mark, prune=True, allow_empty=True, **organization)
    yield RetireGlossariesSpec(claimant=mark, keep=tuple(rules.glossaries), search=bool(search))
    for glossary, arguments in rules.glossaries.items():
        yield GlossarySpec(claimant=mark, glossary=glossary, prune=True, aws_conn_id=rules.aws_conn_id, **arguments)
    yield from (IngestSpec(claimant=mark, source=it.source, **it.ingest) for it in rules.sources.values())
    yield ServicesSpec(claimant=mark, services=dict(rules.services), prune=True, allow_empty=True)

    yield from _labelling(rules, search, has_edited)

    yield RowWorkSpec(claimant=mark, sources=rules.sources)
    tested = (names.join(it.source.service, it.source.database) for it in rules.sources.values() if it.test is not None)
    yield ReleaseTestsSpec(claimant=mark, keep=tuple(tested), services=tuple(search))
    if rules.organization.delete_unused:
        naming: tuple[RuleEntry | AssetRule, ...] = (*rules.rules.values(), *rules.assets.values())
        yield DeleteUnusedSpec(claimant=mark, services=dict(rules.services), rules=naming, **organization)


def _labelling(rules: RuleSet, search: Sequence[str], has_edited: Callable[[], bool]) -> Iterator[JobSpec]:
    """Curation, lineage, propagation and restrictions. A rule may select by a tag that any of them gives or takes."""
    mark, restrictions = rules.name, list(_restrictions(rules))
    selecting, named = _declared(rules, "rules", rules.rules), _declared(rules, "assets", rules.assets)
    curation = RulesSpec(claimant=mark, rules=selecting, assets=named, services=tuple(search))
    origins = tuple(Carried(select=it.select, tags=it.tags) for it in rules.rules.values() if it.propagate)
    propagation = PropagateManySpec(claimant=mark, origins=origins, prune=True, allow_empty=True)
    lifting = LiftSpec(claimant=mark, keep=tuple(restrictions), admin_conn_id=rules.access.admin_conn_id)
    # A chain has each rule that selects by a tag once. A carried tag needs a further round to displace a rule's.
    by_tag = sum(bool(it.select.has_tag) for it in rules.rules.values())
    further_rounds = (curation, propagation) * (2 * by_tag + 1 if origins else by_tag)

    yield curation
    yield LineageSpec(claimant=mark, edges=rules.edges, prune=True, allow_empty=True)
    yield propagation
    if has_edited():
        yield from _while_editing(further_rounds, has_edited)
    has_restricted = False
    for spec in (lifting, *restrictions):
        yield spec
        has_restricted |= has_edited()
    if has_restricted and by_tag:
        yield from _while_editing(further_rounds, has_edited)


def _while_editing(specs: Sequence[JobSpec], has_edited: Callable[[], bool]) -> Iterator[JobSpec]:
    """These jobs, up to the first that edits nothing."""
    for spec in specs:
        yield spec
        if not has_edited():
            return


def _declared(rules: RuleSet, section: str, entries: Mapping[str, _Rule]) -> tuple[Declared[_Rule], ...]:
    return tuple(Declared(name, rules.places.get((section, name), name), it) for name, it in entries.items())


def _restrictions(rules: RuleSet) -> Iterator[RestrictSpec]:
    """One restriction for each tag. The rules that share a tag name the same people, as loading has checked."""
    by_tag: dict[str, list[tuple[RestrictEntry, Selector]]] = defaultdict(list)
    for rule in rules.rules.values():
        if rule.restrict:
            by_tag[rule.restrict.tag].append((rule.restrict, rule.select))
    for entries in by_tag.values():
        arguments = dict(entries[0][0]) | dict(rules.access) | {"select": [select for _, select in entries]}
        yield RestrictSpec(claimant=rules.name, prune=True, allow_empty=True, **arguments)  # curation reports no match
