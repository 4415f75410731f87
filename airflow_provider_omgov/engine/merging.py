"""Joins the plans of a run into one, in which all the edits of an asset are a single write."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from airflow_provider_omgov.engine.edits import AssetStep
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.writes import AssetWrite, as_steps, read_back
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import PARENT_KIND
from airflow_provider_omgov.openmetadata.server import Server

_Key = tuple[str, str]
"""A kind and an FQN."""
_Stage = list[Step | AssetWrite]


def merge(plans: Sequence[Plan], server: Server) -> Plan:
    """One plan with every job's groundwork, then the writes of assets, then every job's other steps."""
    first, later = _gather(plans)
    stages: list[_Stage] = [[*stage] for plan in plans for stage in plan.groundwork]
    stages += [[*wave] for wave in _waves(first)]
    stages += [[*read_back(server, list(first.values()))]]
    for stage in later:
        stages += [stage, [*read_back(server, [it for it in stage if isinstance(it, AssetWrite)])]]
    merged = Plan(
        findings=[finding for plan in plans for finding in plan.findings],
        page=next((plan.page for plan in plans if plan.page), None),
        nothing_matched=next((plan.nothing_matched for plan in plans if plan.nothing_matched), None),
        only_edits=all(plan.only_edits for plan in plans),
    )
    replacing: dict[Step, Step] = {}
    for stage in stages:
        steps = [(it, [it]) for it in stage if isinstance(it, Step)]
        steps += as_steps(server, [it for it in stage if isinstance(it, AssetWrite) and it.is_needed])
        for step, parts in steps:
            needs = [replacing[need] for part in parts for need in part.needs if need in replacing]
            replacing |= dict.fromkeys(parts, replace(step, needs=list(dict.fromkeys(needs))))
        merged.add(*(replacing[parts[0]] for _, parts in steps))
    return merged


def _gather(plans: Sequence[Plan]) -> tuple[dict[_Key, AssetWrite], list[_Stage]]:
    """The writes that can come before all other steps, and the stages of the rest.

    A write stays in its job's stage if it needs an earlier step, or if one changes the same asset, as a rename does.
    """
    first: dict[_Key, AssetWrite] = {}
    open_writes: dict[_Key, AssetWrite] = {}
    later: list[_Stage] = []
    staying: set[Step] = set()
    changed: set[_Key] = set()
    for stage in (stage for plan in plans for stage in plan.stages):
        rest: _Stage = []
        later.append(rest)
        for step in stage:
            if not isinstance(step, AssetStep):
                rest.append(step)
                staying.add(step)
                for key in ((it.kind, it.entity) for it in step.changes if it.action != "unchanged"):
                    changed.add(key)
                    open_writes.pop(key, None)
                continue
            key = step.asset.kind, step.asset.fqn
            if not staying.isdisjoint(step.needs) or (key in changed and key not in open_writes):
                rest.append(write := AssetWrite())
                open_writes[key] = write
            elif key not in open_writes:
                first[key] = open_writes[key] = AssetWrite()
            open_writes[key].parts.append(step)
            if open_writes[key] is not first.get(key):
                staying.add(step)
    return first, later


def _waves(writes: dict[_Key, AssetWrite]) -> Iterator[list[AssetWrite]]:
    """The writes in stages, each after the creation of its parent and of the assets whose ids it needs."""
    new = {key for key, write in writes.items() if write.creates}
    order: TopologicalSorter[_Key] = TopologicalSorter()
    for (kind, fqn), write in writes.items():
        needed = {(it.kind, it.fqn) for part in write.parts for it in part.after} - {(kind, fqn)}
        order.add((kind, fqn), *sorted(new & {(PARENT_KIND.get(kind, ""), names.parent(fqn)), *needed}))
    with suppress(CycleError):  # lineage may go in a circle; only optional edits need ids
        order.prepare()
    waiting = dict(writes)
    while ready := order.get_ready():
        yield [waiting.pop(key) for key in ready]
        order.done(*ready)
    yield list(waiting.values())
