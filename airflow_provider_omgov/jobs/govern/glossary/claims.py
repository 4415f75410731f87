"""A claimant's claims on a term: how fields are named and digested, and which it holds."""

from typing import Any

from airflow_provider_omgov.engine.provenance.values import value_digest
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.glossaries import Term

LISTS = ("synonyms", "relations", "references", "tags")
PLACE = ("name", "parent")
PROPERTY = "property "
"""Starts the name of a field that is a custom property."""
ADDED = "+"
"""Starts the digest of a list's item that a file added. Only such an item leaves with the file."""
CLEARED = "-"
"""Starts the digest of an item that a person removed before it left the file."""


def read_field(term: Term, name: str) -> Any:
    return term.extension.get(name.removeprefix(PROPERTY)) if name.startswith(PROPERTY) else getattr(term, name, None)


def write_field(term: Term, name: str, value: Any) -> None:
    if not name.startswith(PROPERTY):
        setattr(term, name, value)
    elif value is None:
        term.extension.pop(name.removeprefix(PROPERTY), None)
    else:
        term.extension[name.removeprefix(PROPERTY)] = value


def field_digest(name: str, value: Any) -> str:
    return value_digest(gist(value) if name == "description" else value)


def claims_on(term: Term, claimant: str) -> set[str]:
    """What a claimant holds of a term: the term itself if it made it, and each value and item that it wrote."""
    claim = term.state.terms.get(claimant)
    if claim and claim.left:
        return set()
    is_maker, replaced = (claim.created, claim.replaced) if claim else (False, {})
    held = {"term"} if is_maker else set()
    for name, said in term.state.imported.get(claimant, {}).items():
        if name in LISTS:
            held |= {f"{name} {it}" for it in said if it.startswith(ADDED)}
        elif (
            name not in PLACE and (is_maker or name in replaced) and field_digest(name, read_field(term, name)) in said
        ):
            held.add(name)
    return held | (replaced.keys() & PLACE)


def move_claims(term: Term, old: str, new: str) -> None:
    """Hand what one claimant has noted on a term to another. What that one has noted itself stays."""
    state = term.state
    if said := state.imported.pop(old, None):
        state.imported[new] = said | state.imported.get(new, {})
    if claim := state.terms.pop(old, None):
        joined = state.terms.setdefault(new, claim)
        joined.created |= claim.created
        joined.replaced = joined.replaced | claim.replaced
        joined.names = [*(it for it in claim.names if it not in joined.names), *joined.names]
