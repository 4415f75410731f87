"""Reads a rename that the first release left half done as one of today's."""

from typing import Any


def upgrade_rename(state: dict[str, Any]) -> dict[str, Any]:
    """The stored state, with each snapshot of the table's own old entity turned into a `movedFrom` entry.

    That release built the new entity while the old one could still be edited, and kept the snapshot in `former`. It
    counted no moves, so a state that has a count is newer.
    """
    source = _source(state)
    held = [] if source.get("moves") else source.get("former") or []
    if not (originals := [it for it in held if _source(it.get("state", {})).get("uuid") == source.get("uuid")]):
        return state
    links = [{"fqn": it["fullyQualifiedName"], "original": it} for it in originals]
    others = [it for it in held if it not in originals]
    return state | {"source": source | {"moves": 1, "movedFrom": links, "former": others}}


def _source(state: dict[str, Any]) -> dict[str, Any]:
    return state.get("source") or {}
