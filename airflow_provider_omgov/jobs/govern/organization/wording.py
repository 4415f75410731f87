"""What plans and errors say of a team, domain, data product, classification, tag or service."""

from collections.abc import Iterator, Mapping
from typing import Any

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.organization.fields import field_of
from airflow_provider_omgov.jobs.govern.organization.record import Key
from airflow_provider_omgov.jobs.govern.organization.settling import Declaration, Settled, in_words
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import People


def change_of(key: Key, action: Action, detail: str = "") -> Change:
    """An entity's line in a plan. A service's is kept apart from those of the jobs that create and tag it."""
    return Change(key[1], action, detail, "service" if key[0] in ASSETS_OF_SERVICE else key[0])


def subject_of(key: Key) -> str:
    """An entity's name in an error."""
    kind = "data product" if key[0] == "dataProduct" else change_of(key, "failed").kind
    return f'The {kind} "{names.dotted(key[1])}"'


def describe(people: People, declared: Declaration, stored: Unit | None, settled: Settled) -> Iterator[str]:
    """The parts of an entity's line in the plan."""
    members: list[str] = []
    for name in (it for it in settled.written if stored or it in declared.values):
        field = field_of(people, settled.unit, name)
        old, new = stored and field_of(people, stored, name).read(), field.read()
        if field.subject:
            members.append(("+" if new else "-") + field.subject)
        elif name == "description":
            yield from ["description" if new else "description removed"] if stored else ()
        else:
            now = f"= {_shown(new)}" if new else "removed"
            yield f"{in_words(name)} {now}" + (f" (was {_shown(old)})" if old else "")
    yield from [f"members {listed(members)}"] if members else ()
    if not stored:
        yield from ["exclusive"] if settled.unit.mutually_exclusive else ()
        yield from (f"in the domain {it.fully_qualified_name}" for it in settled.unit.domains)


def conflict(fixed: Mapping[str, Any], stored: Unit) -> str | None:
    """Why a stored entity cannot get what is set only on creation."""
    domains = [it.fully_qualified_name or "" for it in stored.domains]
    if stored.deleted:
        return "it was deleted in OpenMetadata; restore it there, or stop declaring it"
    if fixed.get("mutually_exclusive", stored.mutually_exclusive) != stored.mutually_exclusive:
        has = "is exclusive" if stored.mutually_exclusive else "is not exclusive"
        return f"it {has}, and OpenMetadata cannot change that afterwards; declare it as it is, or use a new name"
    if fixed.get("team_type", stored.team_type) != stored.team_type:
        return f"it is of type {stored.team_type}, which is set only on creation; declare it so, or use a new name"
    if any(it.fully_qualified_name not in domains for it in fixed.get("domains", ())):
        return f"it is in the domain {listed(domains)}, and is not moved from here; declare it so, or use a new name"
    return None


def _shown(value: object) -> str:
    return ", ".join(sorted(it.name for it in value)) if isinstance(value, list) else str(value)
