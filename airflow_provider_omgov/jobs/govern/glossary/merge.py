"""Applies a row to a term. What the file newly says is written; what it only repeats does not undo a later edit.

A value that the file replaces is remembered, with what the file said until then. It comes back when the file says that
again, or says nothing, so reverting a commit undoes it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.overwrites import Overwrite
from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder, who
from airflow_provider_omgov.engine.provenance.values import set_entry, value_digest
from airflow_provider_omgov.jobs.govern.glossary import claims
from airflow_provider_omgov.jobs.govern.glossary.claims import ADDED, CLEARED, LISTS, PLACE, field_digest
from airflow_provider_omgov.jobs.govern.glossary.entries import TermEntry
from airflow_provider_omgov.jobs.govern.glossary.tree import Place, Tree, fqn_of, key_of
from airflow_provider_omgov.jobs.govern.glossary.values import REFERRING, Values, look_up, names_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.glossaries import Term, TermRelation
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Replaced, TermClaim

_DEPRECATED = "Deprecated"


@dataclass(frozen=True)
class TermImport:
    """What is the same for all the terms of one import."""

    server: Server
    tree: Tree
    claimant: str
    force: bool = False
    prune: bool = False


class TermMerge:
    """Edits one term for one claimant, and notes what came of it. A term without a row is leaving the file."""

    def __init__(self, run: TermImport, entry: TermEntry, term: Term) -> None:
        self._run, self._entry, self.term = run, entry, term
        self.claim = term.state.terms.setdefault(run.claimant, TermClaim(key=entry.key, glossary=run.tree.glossary))
        self.claim.created |= entry.is_adopted
        self.changed: list[str] = []
        """The fields that changed."""
        self.overwrites: list[Overwrite] = []
        """The people's values among those."""
        self._kept: dict[str, list[str]] = {}

    def place(self) -> Place:
        """Decide on the term's parent and name, and note the names that the file gives."""
        tree, term, row, claim = self._run.tree, self.term, self._entry.row, self.claim
        parent = tree.parent_of(term)
        if not row and claim.created:
            return parent, term.name
        if row:
            latest = [row.former_name, row.name] if row.former_name not in (None, *claim.names) else [row.name]
            claim.names = [*(it for it in claim.names if it not in latest), *filter(None, latest)]
            claim.key, claim.glossary = self._entry.key, tree.glossary
        name = self._merge_value("name", term.name, row.name if row else None)
        declared, key = tree.declared_parent(self._entry), key_of(parent)
        # Without pruning an empty cell says nothing, unless that is what the file said before it moved the term.
        is_reverted = row and "parent" in row.cells and (before := claim.replaced.get("parent")) and not before.said
        if declared or self._run.prune or is_reverted:
            key = self._merge_value("parent", key, key_of(declared) if declared else None)
        return (parent if key == key_of(parent) else tree.by_key(key) or parent), name

    def move(self) -> None:
        """Rename and move the term. The tree must be arranged."""
        term, (parent, name) = self.term, self.place()
        prefix = names.parent(term.fqn) if parent == self._run.tree.parent_of(term) else fqn_of(parent)
        self.claim.moving = term.fqn != (fqn := f"{prefix}.{names.join(name)}")
        term.name, term.fqn = name, fqn

    def apply(self, values: Values) -> None:
        """Bring the whole term in line with the file."""
        self.move()
        state, claimant, is_leaving = self.term.state, self._run.claimant, not self._entry.row
        self._set_presence(is_leaving)
        said = [it for it in state.imported.get(claimant, ()) if it not in PLACE] if self._run.prune else []
        if is_leaving and self.claim.created:  # it goes on saying what it meant, but no longer shows on other terms
            said = [it for it in said if it == "relations"]
        self.set_fields(dict.fromkeys(said) | values.fields, values.related_by)
        as_found = self.claim.key == self.term.fqn and self.claim.names[-1:] in ([], [self.term.name])
        if is_leaving and as_found and not self.claim.created and claimant not in state.imported:
            del state.terms[claimant]

    def set_fields(self, fields: Mapping[str, Any], related_by: Sequence[TermRelation] = ()) -> None:
        """Merge some fields. None withdraws one."""
        for name, wanted in fields.items():
            stored = claims.read_field(self.term, name)
            if name in LISTS:
                result = self._merge_list(name, stored, wanted or [], related_by if name == "relations" else ())
            else:
                result = self._merge_value(name, stored, wanted)
            claims.write_field(self.term, name, result)

    def remarks(self) -> Iterator[str]:
        """Whose edits were kept in place of the file's values."""
        return (f"kept {whose} edit of {', '.join(it)} (force=True overwrites it)" for whose, it in self._kept.items())

    def _set_presence(self, is_leaving: bool) -> None:
        """Deprecate a term of ours that no file has any more, and undo that when it returns."""
        term, claim, state = self.term, self.claim, self.term.state
        claim.left, status = is_leaving, term.entity_status
        left = {claimant for claimant, it in state.terms.items() if it.left}
        if not is_leaving:
            term.entity_status = claim.status if claim.status and status == _DEPRECATED else status
            claim.status = None
        elif claim.created and not claim.status and left >= {*state.terms, *state.imported}:
            claim.status, term.entity_status = status or "Approved", _DEPRECATED
        if term.entity_status != status:
            self.changed.append("deprecated, as it has left the file" if is_leaving else f"{term.entity_status} again")

    def _merge_value(self, name: str, stored: Any, wanted: Any) -> Any:
        run, replaced = self._run, self.claim.replaced
        old, held = field_digest(name, stored), Claims.of(run.claimant, self._said(name))
        is_ours = old in held.mine and (name in replaced or self.claim.created)
        if wanted is None:
            return self._withdraw(name, stored, held, is_ours)

        new = field_digest(name, wanted)
        may_undo = is_ours and not run.force and (run.prune or (name in PLACE and new != old))
        if may_undo and name in replaced and replaced[name].said == new:
            result = self._restored(name, replaced.pop(name).value, otherwise=wanted)
            if result and field_digest(name, result) not in (old, new):
                self.overwrites.append(Overwrite("restores", _in_words(name)))
        else:
            action = held.decide(old, new, overwrite=run.force, change_replaces=Holder.PERSON)
            result = wanted if action is Action.WRITE else stored
            # In a term that we made, a value that the file gives counts as ours unless it is noted as a person's.
            if not is_ours and (action is Action.WRITE or (action is Action.LEAVE and self.claim.created)):
                if stored and old != new and not held.others_holding(old):
                    self.overwrites.append(Overwrite("overwrites", _in_words(name)))
                value = names_of(stored) if name in REFERRING else stored
                replaced[name] = Replaced(value=value, said=next(map(str, held.mine), None))
                if self.claim.created and value in (None, "", []) and not held.mine:
                    del replaced[name]
        kept = field_digest(name, result)
        return self._record(name, [new], stored, result, held.others_holding(kept) if kept != new else None)

    def _withdraw(self, name: str, stored: Any, held: Claims, is_ours: bool) -> Any:
        old = field_digest(name, stored)
        if is_ours and held.others_holding(old):  # it goes once no other file gives it
            return stored
        before = self.claim.replaced.pop(name, None)
        if old not in held.mine:  # the digest stays, so that a cell that returns does not undo the person's edit
            return stored
        empty = self._run.tree.top if name == "parent" else None
        result = self._restored(name, before.value if before else empty, otherwise=stored) if is_ours else stored
        if result and field_digest(name, result) != old:
            self.overwrites.append(Overwrite("restores", _in_words(name)))
        return self._record(name, [], stored, result, None)

    def _restored(self, name: str, value: Any, otherwise: Any) -> Any:
        """A remembered value as it is stored, as far as that is still possible."""
        tree = self._run.tree
        if name == "name":
            return value if value and tree.is_free(value, self.term) else otherwise
        if name == "parent":
            return key_of(parent) if (parent := tree.by_key(value)) else otherwise
        if name not in REFERRING:
            return otherwise if name == "entity_status" and not value else value
        refs = []
        for item in value or ():
            with suppress(ConfigurationError):  # a user, team or domain that is gone
                refs += look_up(self._run.server, name, [item])
        return refs

    def _merge_list(self, name: str, stored: Sequence[Any], wanted: Sequence[Any], spared: Sequence[Any]) -> list[Any]:
        run, said = self._run, self._said(name)
        added = {claimant: [it[1:] for it in keys if it.startswith(ADDED)] for claimant, keys in said.items()}
        mine = added.get(run.claimant, ())
        wanted = [*wanted, *(it for it in spared if self._item_key(it) in mine)]
        old, new = ({self._item_key(it): it for it in items} for items in (stored, wanted))
        listed = {it.removeprefix(CLEARED) for it in said.get(run.claimant, ()) if not it.startswith(ADDED)}
        on_present = Claims.of(run.claimant, added).decide
        on_absent = partial(Claims(listed).decide, None, overwrite=run.force, keep_cleared=True)
        actions = {key: on_present(key, key if key in new else None) for key in old}
        actions |= {key: on_absent(key) for key in new if key not in old}

        staying = [it for it in stored if actions[self._item_key(it)] is not Action.WITHDRAW]
        arriving = [it for key, it in new.items() if actions[key] is Action.WRITE]
        claimed = [ADDED + key for key in new if actions[key].is_claimed or key in mine]
        cleared = listed - actions.keys() if run.prune else set()
        if name == "relations":  # one that the other term added goes from that end, which is no person's doing
            cleared = {it for it in cleared if it in mine or CLEARED + it in said[run.claimant]}
        notes = [*new, *claimed, *(CLEARED + it for it in cleared)]
        return self._record(name, notes, stored, staying + arriving, [] if Action.REFUSE in actions.values() else None)

    def _item_key(self, item: Any) -> str:
        """The digest of a list's item. That of a related term survives its renames."""
        return value_digest(key_of(self._run.tree.at(item.fqn)) if isinstance(item, TermRelation) else item)

    def _said(self, name: str) -> Mapping[str, list[str]]:
        """By claimant, the digests of what its file last said of a field."""
        return {claimant: fields.get(name, []) for claimant, fields in self.term.state.imported.items()}

    def _record(self, name: str, said: list[str], stored: Any, result: Any, kept_for: list[str] | None) -> Any:
        set_entry(self.term.state.imported, self._run.claimant, name, sorted(said) or None)
        if result != stored:
            self.changed.append(_in_words(name))
        if kept_for is not None:
            self._kept.setdefault(f"{who(kept_for)}'s" if kept_for else "a person's", []).append(_in_words(name))
        return result


def _in_words(name: str) -> str:
    return name.replace("_", " ")
