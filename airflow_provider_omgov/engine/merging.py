"""Joins the plans of a run into one, in which all the edits of an asset are a single write."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from airflow_provider_omgov.engine.edits import AssetStep
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.writes import AssetWriter
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import PARENT_KIND
from airflow_provider_omgov.openmetadata.server import Server

_Key = tuple[str, str]
"""A kind and an FQN."""
_Write = list[AssetStep]


def merge(plans: Sequence[Plan], server: Server) -> Plan:
    """One plan with every job's groundwork, then the writes of assets, then every job's other steps."""
    merged = Plan(
        findings=[finding for plan in plans for finding in plan.findings],
        stages=[stage for plan in plans for stage in plan.groundwork],
        only_edits=all(plan.only_edits for plan in plans),
    )
    first, later = _gather(plans, groundwork=set(merged.steps))
    writer = AssetWriter(server, merged.failed)
    for wave in _waves(first):
        merged.add(*writer.steps(wave))
    merged.add(*writer.read_back(first.values()))
    for steps, writes in later:
        merged.add(*steps, *writer.steps(writes))
        merged.add(*writer.read_back(writes))
    return merged


def _gather(
    plans: Sequence[Plan], groundwork: set[Step]
) -> tuple[dict[_Key, _Write], list[tuple[list[Step], list[_Write]]]]:
    """The writes that can come before all other steps, and the steps and writes that stay in each stage.

    A write stays if it needs more than groundwork, or if it was planned against another kind of step, as on a renamed
    table. A step with no drafts holds none back: a sample is taken after the restriction that is declared below it.
    """
    first: dict[_Key, _Write] = {}
    later: list[tuple[list[Step], list[_Write]]] = []
    joinable: dict[_Key, _Write | None] = {}
    for stage in (stage for plan in plans for stage in plan.stages):
        later.append((steps := [], writes := []))
        for step in stage:
            if not isinstance(step, AssetStep):
                steps.append(step)
                if step.has_drafts:
                    joinable |= {(it.kind, it.entity): None for it in step.changes if it.action != "unchanged"}
            elif (key := (step.asset.kind, step.asset.fqn)) not in joinable and groundwork.issuperset(step.needs):
                first[key] = joinable[key] = [step]
            elif (write := joinable.get(key)) and groundwork.issuperset(step.needs):
                write.append(step)
            else:
                writes.append(write := [step])
                joinable[key] = write
    return first, later


def _waves(writes: dict[_Key, _Write]) -> Iterator[list[_Write]]:
    """The writes in stages, each after the creation of its parent and of the assets whose ids it needs."""
    new = {key for key, write in writes.items() if write[0].edit is None}
    order: TopologicalSorter[_Key] = TopologicalSorter()
    for (kind, fqn), write in writes.items():
        needed = {(it.kind, it.fqn) for step in write for it in step.after} - {(kind, fqn)}
        order.add((kind, fqn), *sorted(new & {(PARENT_KIND.get(kind, ""), names.parent(fqn)), *needed}))
    with suppress(CycleError):  # lineage may go in a circle; only optional edits need ids
        order.prepare()
    waiting = dict(writes)
    while ready := order.get_ready():
        yield [waiting.pop(key) for key in ready]
        order.done(*ready)
    yield list(waiting.values())
