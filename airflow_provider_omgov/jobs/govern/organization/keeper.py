"""Plans and writes declared entities, and the mark's notes on them.

An entity and its claims cannot be written together. So one patch of the record first notes all the writes that are to
come, then the entities are written, and a second patch notes how that ended.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.organization.lifting import what_it_lifts
from airflow_provider_omgov.jobs.govern.organization.record import NO_NOTES, Key, MarkRecord, count_claims
from airflow_provider_omgov.jobs.govern.organization.settling import Declaration, Settled, settle
from airflow_provider_omgov.jobs.govern.organization.wording import change_of, conflict, describe, subject_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import made_up_id, unit_drafts
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.organization import Unit, difference
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import EntityNotes

_FIXED_DEFAULTS: dict[str, dict[str, object]] = {
    "team": {"team_type": "Group"},
    "classification": {"mutually_exclusive": False},
}


class Keeper:
    """Makes the plan that keeps some entities as they are declared. Use a new one for each plan."""

    def __init__(self, server: Server, record: MarkRecord, *, prune: bool) -> None:
        assert isinstance(server, Catalog)
        self._server, self._record, self._prune = server, record, prune
        self._ahead: dict[Key, EntityNotes] = {}
        """The notes to store before the entities are written."""
        self._planned: dict[Key, EntityNotes] = {}
        """The notes that later jobs plan against."""
        self._final: dict[Key, EntityNotes] = {}
        """The notes on the entities that need no write, or have had theirs."""
        self._withdrawn = 0

    def plan(self, declarations: Sequence[Declaration], stored: Mapping[Key, Unit]) -> Plan:
        """The plan, in which each entity comes after the new ones that it needs."""
        record, plan = self._record, Plan(only_edits=True)
        plan.claims = sum(count_claims(record.of(it.key)) for it in declarations)
        opening: list[Step] = []
        noting = record.step(lambda: record.write(self._ahead), opening, {})
        creations: dict[Key, Step] = {}
        for level in _levels(declarations):
            part = Plan()
            items = {it.key: self._plan_one(it, stored.get(it.key), noting, creations) for it in level}
            part.add(*(it for it in items.values() if it))
            creations |= {key: it for key, it in items.items() if isinstance(it, Step) and key not in stored}
            self._server.hold(part)
            plan.add(*part.findings, *part.steps)

        if leaves := {key: it for key, it in self._planned.items() if it != record.of(key) or key in self._ahead}:
            opening += record.opening()
            plan.prepare(*opening)
            plan.stages[:0] = [[noting]] if self._ahead else []
            closing = record.step(lambda: record.write(self._final), opening, leaves)
            plan.add(replace(closing, withdraws=self._withdrawn, content=sorted(leaves)))
        return plan

    def _plan_one(
        self, declared: Declaration, stored: Unit | None, noting: Step, creations: Mapping[Key, Step]
    ) -> Step | Change | None:
        server, key, line = self._server, declared.key, partial(change_of, declared.key)
        if declared.has_left and (stored is None or stored.deleted):
            self._planned[key] = self._final[key] = self._record.of(key) if stored else NO_NOTES
            return None
        if problem := stored and self._conflict(declared, stored):
            return replace(line("failed", problem), permanent=True)
        try:
            settled = self._settle(declared, stored)
        except ConfigurationError as error:
            raise ConfigurationError(f"{subject_of(key)}: {error}") from error

        self._withdrawn += settled.withdrawn
        self._planned[key] = settled.notes
        if stored and not settled.written:
            self._final[key] = settled.notes
            return line("skipped", "; ".join(settled.remarks)) if settled.remarks else line("unchanged")
        self._ahead[key], unit = settled.ahead, settled.unit
        if stored is None:
            unit.id = made_up_id(*key)
            self._planned[key] = settled.notes.model_copy(update={"made": unit.id})
        detail = "; ".join((*describe(server.people, declared, stored, settled), *settled.remarks))
        return Step(
            [line("updated" if stored else "created", detail)],
            partial(self._write, declared, is_new=stored is None),
            needs=[noting, *(creations[it] for it in declared.needs if it in creations)],
            content=list(difference(stored, unit)) if stored else unit.as_json(),
            drafts=partial(unit_drafts, unit, stored),
            lifts=what_it_lifts(server.people, server.access.policies(), stored, unit) if unit.kind == "team" else "",
        )

    def _settle(self, declared: Declaration, stored: Unit | None) -> Settled:
        fixed = {**_FIXED_DEFAULTS.get(declared.kind, {}), **declared.fixed}
        new = Unit.new(declared.kind, *names.split(declared.fqn)).model_copy(update=fixed)
        settled = settle(self._server.people, self._record, declared, stored or new, prune=self._prune)
        return settled if stored else replace(settled, ahead=settled.ahead.model_copy(update={"maker": self._user}))

    def _conflict(self, declared: Declaration, stored: Unit) -> str | None:
        """Why an entity that exists cannot become what is declared. What the mark made must match the defaults too."""
        has_defaults = self._prune and not declared.has_left and self._record.has_made(stored)
        return conflict({**(_FIXED_DEFAULTS.get(stored.kind, {}) if has_defaults else {}), **declared.fixed}, stored)

    @cached_property
    def _user(self) -> str:
        return self._server.people.me().name

    def _write(self, declared: Declaration, *, is_new: bool) -> None:
        """Settle the entity as it is now. If that differs from the plan, the record is told first."""
        units, key = self._server.units, declared.key
        attempts: list[Settled] = []

        def edited(stored: Unit | None) -> Unit:
            if problem := stored and self._conflict(declared, stored):
                raise ConfigurationError(problem)
            attempts.append(settled := self._settle(declared, stored))
            is_noted = bool(stored and not settled.written) or self._record.write({key: settled.ahead})
            return settled.unit if is_noted else edited(stored)

        if is_new and (created := units.create(edited(None))):
            self._final[key] = attempts[-1].notes.model_copy(update={"made": created.id})
            return
        if not (stored := units.find(*key)):
            raise NotFoundError("OpenMetadata does not have it; it may have been deleted during this run", 404)
        units.update(stored, edited)
        if attempts[-1].written and self._settle(declared, units.find(*key)).written:
            raise OmgovError("OpenMetadata accepted the change, but it does not read back; run again")
        self._final[key] = attempts[-1].notes


def read_units(server: Server, keys: Collection[Key]) -> dict[Key, Unit]:
    """Those of these entities that exist, perhaps with others of their kinds."""
    needed = {kind: sorted(fqn for its, fqn in keys if its == kind) for kind in sorted(dict(keys))}
    return {(kind, fqn): it for kind, fqns in needed.items() for fqn, it in server.units.all(kind, fqns).items()}


def _levels(declarations: Sequence[Declaration]) -> Iterator[list[Declaration]]:
    """The declarations in groups, each of which needs only earlier groups."""
    by_key = {it.key: it for it in declarations}
    order = TopologicalSorter({it.key: by_key.keys() & it.needs for it in declarations})
    try:
        order.prepare()
    except CycleError as error:
        circle = " > ".join(fqn for _, fqn in error.args[1])
        raise ConfigurationError(
            f"These teams are each other's parents: {circle}; change one parent. Nothing was written."
        ) from None
    while ready := order.get_ready():
        yield [by_key[key] for key in sorted(ready)]
        order.done(*ready)
