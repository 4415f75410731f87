"""What an export has taken and left out so far."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.wire import Ref

NO_SUCH_KEY = "rules files have no key for it"


@dataclass(frozen=True, order=True)
class Omission:
    """Something that people may have entered, and that is not in the files."""

    entity: str
    what: str
    why: str


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    omitted: set[Omission] = field(default_factory=set)
    needed: set[tuple[str, str]] = field(default_factory=set)
    """The kind and FQN of each team, domain, data product, tag and term that the files name."""

    def omit(self, entity: str, what: str, why: str = NO_SUCH_KEY) -> None:
        self.omitted.add(Omission(entity, what, why))

    def need(self, kind: str, fqn: str) -> str:
        self.needed.add((kind, fqn))
        return fqn

    def owners(self, people: People, entity: Asset, refs: list[Ref]) -> list[str]:
        """The names of those owners whom a file can give."""
        parties = []
        for ref in refs:
            party = people.find("team" if ref.type == "team" else "user", ref.name or "")
            if party and party.id == ref.id and party.may_own:
                parties.append(party)
            else:
                self.omit(entity.fqn, f"owner {ref.name}", "it is deleted, or may not own assets")
        if len(parties) > 1 and any(it.kind == "team" for it in parties):
            self.omit(entity.fqn, "owners", "a file gives one team, or several users")
            return []
        for team in (it for it in parties if it.kind == "team"):
            self.need("team", names.join(team.name))
        # A plain name is a user's if there is one.
        is_clear = (":" not in it.name and (it.kind == "user" or not people.find("user", it.name)) for it in parties)
        return sorted(it.name if clear else f"{it.kind}:{it.name}" for it, clear in zip(parties, is_clear, strict=True))


def filled(**values: Any) -> dict[str, Any]:
    """The values that are not empty."""
    return {key: value for key, value in values.items() if value}
