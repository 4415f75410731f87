"""Decides which declared values of one entity are written, and which of the mark's earlier ones are withdrawn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from airflow_provider_omgov.engine.provenance.overwrites import of_field
from airflow_provider_omgov.engine.provenance.values import set_entry
from airflow_provider_omgov.engine.summaries import describe_overwrites
from airflow_provider_omgov.jobs.govern.curate.refusals import Refusals
from airflow_provider_omgov.jobs.govern.organization.fields import DOMAIN_TYPE, field_of
from airflow_provider_omgov.jobs.govern.organization.record import Key, MarkRecord
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.state import EntityNotes, FieldClaim, State

_NO_CLAIM = FieldClaim()


@dataclass(frozen=True)
class Declaration:
    """What is declared for one entity."""

    kind: str
    fqn: str
    values: Mapping[str, Any] = field(default_factory=dict)
    """By the name of the field."""
    overwrite: bool = False
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """By attribute of `Unit`, what can be set only when the entity is created."""
    needs: tuple[Key, ...] = ()
    """What must exist before it is written."""
    has_left: bool = False
    """It is no longer declared, so its values are withdrawn."""
    unknown_members: tuple[str, ...] = ()
    """These fail a team. It loses no member meanwhile, as one of them may be a misspelling of that."""

    @property
    def key(self) -> Key:
        return self.kind, self.fqn


@dataclass(frozen=True)
class Settled:
    """An entity as it is to be, and the mark's notes on it."""

    unit: Unit
    notes: EntityNotes
    """Those for after the write."""
    ahead: EntityNotes
    """Those for before the write, which are right whether or not it happens."""
    written: list[str]
    """The fields that change."""
    withdrawn: int
    remarks: list[str]


def settle(people: People, record: MarkRecord, declared: Declaration, stored: Unit, *, prune: bool) -> Settled:
    """Set the declared values where the rule allows it. With `prune`, withdraw the mark's other values."""
    mark, unit, others = record.mark, stored.clone(), record.others(declared.key)
    was, field_named = partial(_stored_key, people, stored), partial(field_of, people, unit)
    held = in_force(people, record.of(declared.key), stored)
    for name, notes in others.items():
        _load(unit.state, name, in_force(people, notes, stored), people, stored)
    _load(unit.state, mark, held, people, stored)
    field_as_found = partial(field_of, people, unit.clone())

    is_ours = not stored.id or record.has_made(stored)
    defaults: dict[str, Any] = {"type": DOMAIN_TYPE} if is_ours and unit.kind == "domain" else {}
    if is_ours and declared.has_left and held.get("display_name") == FieldClaim(value=was("display_name")):
        # The stock bot may give a display name to what it creates, but may not take it off. It goes with the entity.
        defaults = defaults | {"display_name": stored.display_name}
    wanted = {name: it for name, it in defaults.items() if prune or name not in held} | dict(declared.values)
    spared = {name for name in held if declared.unknown_members and name.startswith("member ")}
    unwanted = sorted(held.keys() - wanted.keys() - spared) if prune else []
    for name in unwanted:
        field_named(name).withdraw(mark)
    refusals = Refusals("overwrite")
    for name, value in wanted.items():
        it, overwrite = field_named(name), declared.overwrite and name in declared.values
        if prune and not overwrite and it.has_overruled():  # the person's value comes back when `overwrite` leaves
            it.withdraw(mark)
        if not it.declare(mark, value, overwrite=overwrite) and name in declared.values:
            refusals.add(it, in_words(name), overwrite=overwrite)

    claims = dict(_claims(unit.state, mark))
    written = [name for name in (*wanted, *unwanted) if was(name) != _stored_key(people, unit, name)]
    overwrites = [it for name in written for it in of_field(field_as_found(name), field_named(name), in_words(name))]
    unit.state = State()
    shares = not (is_ours or declared.has_left) and any(it.made or it.maker for it in others.values())
    notes = EntityNotes(made=stored.id if is_ours else "", shares=shares, fields=claims)
    before = {name: held.get(name, _NO_CLAIM).model_copy(update={"stored": was(name)}) for name in written}
    return Settled(
        unit,
        notes,
        notes.model_copy(update={"before": before}),
        written,
        withdrawn=sum(bool(held[name].value) for name in unwanted),
        remarks=[*describe_overwrites(overwrites), *refusals.remarks()],
    )


def in_words(name: str) -> str:
    return {"display_name": "display name", "parents": "parent"}.get(name, name)


def _stored_key(people: People, unit: Unit, name: str) -> str:
    return field_of(people, unit, name).stored_key() or "empty"


def in_force(people: People, notes: EntityNotes, stored: Unit) -> dict[str, FieldClaim]:
    """A mark's claims by field. Where a write was noted but did not happen, the earlier claim holds."""
    if notes.made not in ("", stored.id):  # they were on an earlier entity of this name
        return {}
    unwritten = {name: it for name, it in notes.before.items() if it.stored == _stored_key(people, stored, name)}
    claims = notes.fields | {name: it.model_copy(update={"stored": None}) for name, it in unwritten.items()}
    return {name: it for name, it in claims.items() if it != _NO_CLAIM}


def _load(state: State, mark: str, claims: Mapping[str, FieldClaim], people: People, stored: Unit) -> None:
    """Put claims where `ClaimedField` looks for them."""
    for name, claim in claims.items():
        set_entry(state.values, mark, name, claim.value)
        set_entry(state.handovers, mark, name, claim.handover)
        if claim.replaced is not None and claim.value == _stored_key(people, stored, name):
            state.replaced[name] = claim.replaced


def _claims(state: State, mark: str) -> Iterator[tuple[str, FieldClaim]]:
    """The reverse of `_load`. Each mark that holds a value remembers the person's, as any may be the last to leave."""
    values, handovers = state.values.get(mark, {}), state.handovers.get(mark, {})
    for name in sorted({*values, *handovers}):
        replaced = state.replaced.get(name) if name in values else None
        yield name, FieldClaim(value=values.get(name), replaced=replaced, handover=handovers.get(name))
