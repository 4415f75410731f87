"""Who owns an asset, how much it matters, and where its owners get mail."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.people import People

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[a-z\d.-]+", re.ASCII | re.IGNORECASE)
_DEFAULT_DOMAINS = ("@open-metadata.org", "@openmetadata.org")
"""A new server gives its admin and its bots addresses there. Mail to them would leave the company."""


@dataclass(frozen=True)
class Owner:
    id: str
    kind: str = field(compare=False)
    name: str = field(compare=False)
    title: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"


def owners_of(asset: Asset) -> tuple[Owner, ...]:
    """The asset's owners, inherited ones too. Somebody who was deleted owns nothing."""
    named = ((ref, ref.name or ref.id) for ref in asset.owners if not ref.deleted)
    return tuple(Owner(ref.id, ref.type, name, ref.display_name or name) for ref, name in named)


def tier_of(asset: Asset) -> str | None:
    return min((tag.removeprefix("Tier.") for tag in asset.tag_names if tag.startswith("Tier.")), default=None)


def is_address(text: str) -> bool:
    """Whether the text is exactly one mail address, with nothing that could add a recipient or a header."""
    return bool(_ADDRESS.fullmatch(text))


class AddressBook:
    def __init__(self, people: People, given: Mapping[str, Sequence[str]] | None = None) -> None:
        """Read everybody's address. `given` replaces the catalog's for the owners that it names."""
        self._people = people
        self._parties = {party.id: party for party in people.everyone()}
        self._given = {people.named_owner(name).id: addresses for name, addresses in (given or {}).items()}

    def is_muted(self, owner: Owner) -> bool:
        return owner.id in self._given and not self._given[owner.id]

    def of(self, owner: Owner) -> list[str]:
        """The owner's addresses. A team with no address of its own is reached through its members."""
        if owner.id in self._given:
            return list(self._given[owner.id])
        if not (party := self._parties.get(owner.id)):
            return []
        reached = [party] if _is_real(party.email) else self._people.users_in([party])
        return sorted({it.email for it in reached if it.email and _is_real(it.email)})


def _is_real(address: str | None) -> bool:
    return bool(address and not address.lower().endswith(_DEFAULT_DOMAINS))
