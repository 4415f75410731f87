"""Applies a row to a term. What the file newly says is written; what it only repeats does not undo a later edit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder, who
from airflow_provider_omgov.engine.provenance.values import set_entry, value_digest
from airflow_provider_omgov.jobs.govern.glossary.values import Values
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.glossaries import Term

_ADDED = "+"
"""Starts the digest of a list's item that a file added. Only such an item leaves with the file."""
_LISTS = ("synonyms", "relations", "references", "tags")


@dataclass
class TermMerge:
    """Edits one term for one claimant, and notes what came of it."""

    term: Term
    claimant: str
    force: bool
    changed: list[str] = field(default_factory=list)
    """The fields that changed."""
    _kept: dict[str, list[str]] = field(default_factory=dict)

    def apply(self, values: Values) -> None:
        term = self.term
        for name, wanted in values.fields.items():
            merge = self._merge_list if name in _LISTS else self._merge_value
            setattr(term, name, merge(name, getattr(term, name), wanted))
        for name, wanted in values.properties.items():
            if (value := self._merge_value(f"property {name}", term.extension.get(name), wanted)) is not None:
                term.extension[name] = value

    def remarks(self) -> Iterator[str]:
        """Whose edits were kept in place of the file's values."""
        return (f"kept {whose} edit of {', '.join(it)} (force=True overwrites it)" for whose, it in self._kept.items())

    def _merge_value(self, name: str, stored: Any, wanted: Any) -> Any:
        old, new = (value_digest(gist(it) if name == "description" else it) for it in (stored, wanted))
        claims = Claims.of(self.claimant, self._said(name))
        action = claims.decide(old, new, overwrite=self.force, change_replaces=Holder.PERSON)
        holders = claims.others_holding(old) if action is Action.REFUSE else None
        return self._record(name, [new], stored, wanted if action is Action.WRITE else stored, holders)

    def _merge_list(self, name: str, stored: Sequence[Any], wanted: Sequence[Any]) -> list[Any]:
        said, old, new = self._said(name), *({value_digest(it): it for it in items} for items in (stored, wanted))
        added = {claimant: [it[1:] for it in keys if it.startswith(_ADDED)] for claimant, keys in said.items()}
        on_present = Claims.of(self.claimant, added).decide
        on_absent = partial(Claims.of(self.claimant, said).decide, None, overwrite=self.force, keep_cleared=True)
        actions = {key: on_present(key, key if key in new else None) for key in old}
        actions |= {key: on_absent(key) for key in new if key not in old}

        staying = [it for it in stored if actions[value_digest(it)] is not Action.WITHDRAW]
        arriving = [it for key, it in new.items() if actions[key] is Action.WRITE]
        claimed = [_ADDED + key for key in new if actions[key].is_claimed or key in added.get(self.claimant, ())]
        holders: list[str] | None = [] if Action.REFUSE in actions.values() else None
        return self._record(name, [*new, *claimed], stored, staying + arriving, holders)

    def _said(self, name: str) -> Mapping[str, list[str]]:
        """By claimant, the digests of what its file last said of a field."""
        return {claimant: fields.get(name, []) for claimant, fields in self.term.state.imported.items()}

    def _record(self, name: str, said: list[str], stored: Any, result: Any, kept_for: list[str] | None) -> Any:
        set_entry(self.term.state.imported, self.claimant, name, sorted(said))
        if result != stored:
            self.changed.append(name.replace("_", " "))
        if kept_for is not None:
            self._kept.setdefault(f"{who(kept_for)}'s" if kept_for else "a person's", []).append(name.replace("_", " "))
        return result
