"""Says what keeps a team, domain, data product, classification or tag from being deleted."""

import re
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.organization.fields import DOMAIN_TYPE
from airflow_provider_omgov.jobs.govern.organization.record import Key, MarkRecord
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.usage import targets_of
from airflow_provider_omgov.spec.names import ROOT_TEAM

_FIELDS = {"team": ("parents", "owners", "reviewers"), "domain": ("domains",), "dataProduct": ("dataProducts",)}
"""By kind, the fields with which other entities refer to it."""
_CHILD_KIND = {"domain": "domain", "classification": "tag", "tag": "tag"}
_QUOTED = re.compile(r"""(['"])((?:(?!\1).|\1\1)*)\1""")
"""A text in a policy's condition. A quote within it is doubled."""
_UNDECLARABLE = {
    "experts": "experts",
    "reviewers": "reviewers",
    "tags": "tags",
    "email": "e-mail address",
    "extension": "custom properties",
}
"""Fields that no mark writes, with their names in a report."""


class Uses:
    """The catalog at one moment: while planning, that is after the earlier jobs' writes. Threads share it."""

    def __init__(self, catalog: Catalog, mark: str) -> None:
        self._catalog, self._record, self._lock = catalog, cache(lambda: MarkRecord(catalog, mark)), threading.Lock()
        self._units, self._referrers = cache(catalog.units.all), cache(self._read_referrers)
        self._planned, self._policies = cache(self._read_planned), cache(self._read_policies)

    def why_it_stays(self, unit: Unit, going: Collection[Key] = ()) -> str | None:
        """One reason, the cheapest to find. What is `going` is deleted first, so it does not count."""
        with self._lock:
            return next(self._reasons(unit, going), None)

    def _reasons(self, unit: Unit, going: Collection[Key]) -> Iterator[str]:
        if marks := self._record().others(unit.key):
            yield f"{listed(marks)} declares it too"
        if unit.users:
            yield f"it has the members {_some(it.name or '' for it in unit.users)}"
        if policies := {*(f"the policy {it.name}" for it in unit.policies), *self._policies_naming(unit)}:
            yield f"it is used by {_some(policies)}"
        if words := self._peoples_values(unit):
            yield f"a person has set its {listed(words)}"
        if kind := _CHILD_KIND.get(unit.kind):
            inside = (fqn for fqn in self._units(kind) if names.parent(fqn) == unit.fqn and (kind, fqn) not in going)
            yield from [f"it holds {children}"] if (children := _some(inside)) else ()
        if unit.kind == "tag" and unit.fqn.startswith("Certification."):
            yield "OpenMetadata does not tell which assets have a certification"
        if unit.kind == "tag" and (count := self._label_count(unit)) > 0:
            yield f"it is on {count} {'asset or column' if count == 1 else 'assets or columns'}"
        for field in _FIELDS.get(unit.kind, ()):
            if referrers := self._referring_to(unit, field).difference(going):
                yield f"it is used by {_some(f'the {kind} {fqn}' for kind, fqn in referrers)}"
        if kind := self._namesake(unit):
            yield f"OpenMetadata would also delete all tags in the {kind} of the same name"

    def _namesake(self, unit: Unit) -> str | None:
        """The kind of another entity with this FQN. The server deletes labels by FQN, whatever their entity's kind."""
        catalog, (top, *below) = self._catalog, names.split(unit.fqn)
        if (terms := catalog.glossaries.terms(top)) is not None and (not below or unit.fqn in {it.fqn for it in terms}):
            return "glossary term" if below else "glossary"
        if not (services := catalog.assets.services(top)) and not catalog.assets.is_other_service(top):
            return None
        kinds = ("database", "databaseSchema", *(kind for it in services for kind in ASSETS_OF_SERVICE[it.kind]))
        return next((it for it in kinds if catalog.assets.find(it, unit.fqn)), None) if below else "service"

    def _referring_to(self, unit: Unit, field: str) -> set[Key]:
        """The entities whose field names this one, once the plans so far are applied."""
        stored = self._catalog.usage.owned_by(unit) if field == "owners" else self._referrers(field)[unit.key]
        planned = self._planned(field)
        return (stored - planned.keys()) | {key for key, targets in planned.items() if unit.key in targets}

    def _peoples_values(self, unit: Unit) -> list[str]:
        """The fields that people have set. The mark's own values are withdrawn by now, but for the display name."""
        ours = self._record().of(unit.key).fields
        stored, access = self._catalog.usage.everything_on(unit), self._catalog.access
        restricting = {it.policy for it in access.stored_rules()}  # their roles go when they are lifted
        our_roles = {role.id for it in access.policies() if it.name in restricting for role in it.roles or ()}
        values = {
            "description": (unit.description or "").strip(),
            "display name": "display_name" not in ours and unit.display_name,
            "owners": _is_set(stored.get("owners")) if unit.kind in ("classification", "tag") else own(unit.owners),
            "parent": any(it.name != ROOT_TEAM for it in unit.parents),
            "type": unit.domain_type not in (None, DOMAIN_TYPE),
            "roles": any(it["id"] not in our_roles for it in stored.get("defaultRoles") or ()),
            "style": any((stored.get("style") or {}).values()),
            **{words: _is_set(stored.get(field)) for field, words in _UNDECLARABLE.items()},
        }
        return [name for name, value in values.items() if value]

    def _policies_naming(self, unit: Unit) -> Iterator[str]:
        if unit.kind in ("team", "tag"):
            named = unit.name if unit.kind == "team" else unit.fqn
            yield from self._policies()[named.casefold()]

    def _read_policies(self) -> dict[str, set[str]]:
        """By the name of a team or a tag, in lower case, the restrictions and people's policies that name it."""
        access, found = self._catalog.access, defaultdict[str, set[str]](set)
        for it in access.restrictions():
            for claim in it.claims.values():
                for name in (it.tag, *claim.teams, *(claim.except_teams or ())):
                    found[name.casefold()].add(f"the restriction {it.tag}")
        for policy in access.policies():
            # A restriction's further rules are named after its first, and go when it does.
            ours = tuple(f"{rule.name}_" for rule in policy.rules if policy.restriction_in(rule))
            conditions = (rule.condition or "" for rule in policy.rules if not f"{rule.name}_".startswith(ours))
            for text in _QUOTED.finditer(" ".join(conditions)):
                found[text[2].replace(text[1] * 2, text[1]).casefold()].add(f"the policy {policy.name}")
        return found

    def _label_count(self, tag: Unit) -> int:
        def count(asset: Asset | None) -> int:
            labels = (it.tag for part in asset.parts().values() for it in part.own_labels) if asset else ()
            return sum(f"{it}.".startswith(f"{tag.fqn}.") for it in labels)

        changes = self._catalog.planned_changes(mentioning=tag.fqn)
        return self._catalog.usage.label_count(tag) + sum(count(after) - count(before) for before, after in changes)

    def _read_referrers(self, field: str) -> dict[Key, set[Key]]:
        referrers: dict[Key, set[Key]] = defaultdict(set)
        for key, targets in self._catalog.usage.links(field):
            for target in targets:
                referrers[target].add(key)
        return referrers

    def _read_planned(self, field: str) -> dict[Key, set[Key]]:
        return {key: targets_of(refs) for key, refs in self._catalog.planned_values(field).items()}


def _is_set(value: Any) -> bool:
    """Whether a field of a reply has a value that is not inherited."""
    return any(not it.get("inherited") for it in value) if isinstance(value, list) else bool(value)


def _some(items: Iterable[str]) -> str:
    return listed(sorted(items), 3)
