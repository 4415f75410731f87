"""Deletes what a mark created and no longer declares, if nothing uses it."""

from collections.abc import Iterator
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.organization.declarations import KINDS, declarations_of
from airflow_provider_omgov.jobs.govern.organization.keeper import read_units
from airflow_provider_omgov.jobs.govern.organization.record import NO_NOTES, Key, MarkRecord
from airflow_provider_omgov.jobs.govern.organization.uses import Uses
from airflow_provider_omgov.jobs.govern.organization.wording import change_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import deletion
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.spec.jobs.curation import SelectorRule
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec


class Deletion(Job[DeleteUnusedSpec]):
    """It comes after the jobs that withdraw values, the organization's own among them."""

    def plan(self) -> Plan:
        catalog, plan = self.server, Plan(only_edits=True)
        assert isinstance(catalog, Catalog)
        record, declarations = MarkRecord(catalog, self.spec.claimant), declarations_of(catalog, self.spec)
        declared = {it.key for it in declarations}
        left = sorted(key for key in record.notes if key[0] in KINDS and key not in declared)
        stored = read_units(catalog, left)
        waiting = {key: it for key in left if (it := stored.get(key)) and not it.deleted and record.has_made(it)}
        named = {*(key for it in declarations for key in it.needs), *_named_in(self.spec, catalog.people)}
        plan.add(*(_stays(key, "another entry still names it") for key in waiting if key in named))
        waiting = {key: it for key, it in waiting.items() if key not in named}

        # Each stage holds what only the earlier stages' entities kept in use.
        uses, going, gone = Uses(catalog, record.mark), set[Key](), set[Key]()
        earlier = {key for key in catalog.planned_values("deleted") if key[0] in KINDS}
        while True:
            reasons = {key: uses.why_it_stays(it, going | earlier) for key, it in waiting.items()}
            if not (free := [key for key, reason in reasons.items() if not reason]):
                break
            later = Uses(catalog, record.mark)
            plan.add(*(self._step(waiting.pop(key), later, gone) for key in free))
            going.update(free)
        plan.add(*(_stays(key, reason) for key, reason in reasons.items()))
        if going:
            plan.add(record.step(lambda: record.forget(gone), (), dict.fromkeys(going, NO_NOTES)))
        return plan

    def _step(self, unit: Unit, uses: Uses, gone: set[Key]) -> Step:
        key, units = unit.key, self.server.units

        def write() -> list[Change]:
            if (fresh := units.find(*key)) and fresh.id == unit.id:
                if reason := uses.why_it_stays(fresh):
                    return [_stays(key, reason)]
                units.delete(fresh)
            gone.add(key)
            return []

        change = change_of(key, "deleted", "no longer declared, and unused")
        return Step([change], partial(self.server.http.persist, write), drafts=partial(deletion, unit))


def _named_in(spec: DeleteUnusedSpec, people: People) -> Iterator[Key]:
    """What the services' entries and the rules name, whether or not any asset has got it."""
    owners = [name for it in spec.services.values() for name in it.owners]
    for rule in spec.rules:
        owners += rule.owners
        if isinstance(rule, SelectorRule):
            more = [rule.select.has_tag or ""]
        else:
            more = [tag for column in rule.columns.values() for tag in column.tags]
        tier = "Tier." + (rule.tier or "").removeprefix("Tier.")
        yield from (("tag", it) for it in (*rule.tags, *more, tier))
        yield from (("dataProduct", fqn) for it in rule.data_products for fqn in (it, names.join(it)))
        yield "domain", rule.domain or ""
    teams = (people.find("team", name.removeprefix("team:")) for name in owners)
    yield from (("team", names.join(it.name)) for it in teams if it)


def _stays(key: Key, reason: str | None) -> Change:
    return change_of(key, "skipped", f"it is no longer declared, but stays: {reason}")
