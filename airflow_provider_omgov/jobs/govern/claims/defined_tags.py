"""The tags that tasks defined on the way, for `define` or for a restriction. No record lists those."""

from collections.abc import Iterator
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.jobs.govern.organization.record import Key
from airflow_provider_omgov.jobs.govern.organization.uses import Uses
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.spec.names import DEFINED_DESCRIPTION, RESTRICTING_DESCRIPTION

_STOCK_TEXTS = (DEFINED_DESCRIPTION, RESTRICTING_DESCRIPTION)
_FIRST_VERSION = 0.1


def plan_deletions(catalog: Catalog, released: Step) -> Iterator[list[Step]]:
    """The stages that delete the unused ones, from the bottom up, and then their classifications."""
    uses, going = Uses(catalog, ""), set[Key]()
    waiting = list(_defined(catalog))
    while free := [it for it in waiting if not uses.why_it_stays(it, going)]:
        later = Uses(catalog, "")
        lines = (Change(it.fqn, "deleted", "this provider defined it, and it is unused", it.kind) for it in free)
        writes = (partial(_delete, catalog, later, it) for it in free)
        yield [Step([line], write, needs=[released]) for line, write in zip(lines, writes, strict=True)]
        going.update((it.kind, it.fqn) for it in free)
        waiting = [it for it in waiting if it not in free]


def _defined(catalog: Catalog) -> Iterator[Unit]:
    """Yield the tags and classifications that tasks defined, without the descriptions, which no person wrote."""
    units, people = catalog.units, catalog.people
    ours = {fqn: it for fqn, it in units.all("classification").items() if it.description in _STOCK_TEXTS}

    def is_a_bots(tag: Unit) -> bool:
        """Whether a bot made it in one of our classifications, and nobody has edited it since."""
        is_new_in_ours = tag.version == _FIRST_VERSION and names.join(names.split(tag.fqn)[0]) in ours
        return is_new_in_ours and bool((user := people.find("user", units.creator(tag))) and user.is_bot)

    tags = (it for it in units.all("tag").values() if it.description in _STOCK_TEXTS or is_a_bots(it))
    found = sorted((*tags, *ours.values()), key=lambda it: it.fqn)
    return (it.model_copy(update={"description": None}) for it in found if not it.deleted)


def _delete(catalog: Catalog, uses: Uses, planned: Unit) -> list[Change]:
    if (unit := catalog.units.find(planned.kind, planned.fqn)) is None:
        return []
    if reason := "it was edited" if unit.updated_at != planned.updated_at else uses.why_it_stays(planned):
        return [Change(unit.fqn, "skipped", f"it stays: {reason}", unit.kind)]
    catalog.units.delete(unit)
    return []
