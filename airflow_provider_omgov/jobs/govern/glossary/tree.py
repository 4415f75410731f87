"""Finds the terms that a file names, and works out where each will be.

A parent may be a plain name or a full one, and may come later in the file.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.govern.glossary.entries import TermEntry
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.glossaries import Term

Parent = TermEntry | str
"""A term of the tree, or else the FQN of a glossary or of a term in another."""
Place = tuple[Parent, str]
"""A parent and a name."""
MAX_DEPTH = 50
_MAX_PARTS = 3 * MAX_DEPTH
"""In a full name, whose names may hold dots themselves."""


class Tree:
    def __init__(self, glossary: str, former_name: str | None, entries: Sequence[TermEntry]) -> None:
        self.glossary, self.entries = glossary, entries
        self.top = names.join(glossary)
        self.parents: dict[TermEntry, Parent] = {}
        """Where each term will be, once the tree is arranged."""
        self._roots = {glossary, former_name}
        self._by_key = {it.key: it for it in entries}
        self._by_fqn = {it.term.fqn: it for it in entries if it.term}
        self._by_id = {it.term.id: it for it in entries if it.term}
        self._in_file, self._stored, self._earlier = (defaultdict[str, list[TermEntry]](list) for _ in range(3))
        self._holders: dict[str, TermEntry] = {}
        for entry in sorted(entries, key=lambda it: it.term is None):
            if entry.row:
                self._in_file[entry.row.name].append(entry)
            if entry.term:
                self._stored[entry.term.name].append(entry)
                self._holders.setdefault(entry.term.name.casefold(), entry)
            for name in {*entry.imported_as, entry.row and entry.row.former_name} - {None}:
                self._earlier[name or ""].append(entry)
        self._spelt = cache(self._read_spelt)

    def find(self, text: str, other_than: TermEntry | None = None) -> TermEntry | None:
        """The term that a plain name, a path or a full name stands for."""
        is_path = ".".join(parts := names.split(text)) == text.replace('"', "")
        found = [it for it in (is_path and self._spelt(parts)) or self._named(text) if it is not other_than]
        at_top = [it for it in found if self._may_be_top(it)]
        if len(found) > 1 and not at_top:
            choices = " or ".join(sorted(map(_path, found)))
            raise ConfigurationError(f'"{text}" could be {choices}; give the parent in full')
        return next(iter(at_top or found), None)

    def declared_parent(self, entry: TermEntry) -> Parent | None:
        """The parent that a term's row names, if it names one."""
        if not (text := entry.row and entry.row.cells.get("parent")):
            return None
        if found := self.find(text, other_than=entry):
            return found
        if text in self._roots:
            return self.top
        parts = names.split(text) or (text,)
        if parts[0] not in self._roots and self._spelt(parts[1:]):
            cause = f'is in another glossary; set former_name="{parts[0]}" to move it to this one'
        elif entry in self._named(parts[-1]):
            cause = "is the term itself"
        else:
            known = [*self._in_file, *self._stored]
            cause = f"is neither in the file nor in the glossary{did_you_mean(text, known)}"
        raise ConfigurationError(f'its parent "{text}" {cause}')

    def parent_of(self, term: Term) -> Parent:
        """A stored term's parent. Half way through the moves, only its id tells which it is."""
        return (term.parent and self._by_id.get(term.parent.id)) or self.at(names.parent(term.fqn))

    def at(self, fqn: str) -> Parent:
        """What has this FQN now, or will have it."""
        return self._by_fqn.get(fqn, fqn)

    def by_key(self, key: str) -> Parent | None:
        """The parent that a note means, if that is still there."""
        namesakes = self._stored.get(names.split(key)[-1], ())
        return self.top if key == self.top else self._by_key.get(key) or next(iter(namesakes), None)

    def is_free(self, name: str, term: Term) -> bool:
        """Whether no other term has this name, or is to get it."""
        others = (self._holders.get(name.casefold()), *self._in_file.get(name, ()))
        return all(it.term is not None and it.term.id == term.id for it in others if it)

    def arrange(self, places: Mapping[TermEntry, Place]) -> None:
        """Give each term that has a place its FQN, and an error to those that cannot be there."""
        for entry in places:
            chain: list[TermEntry] = []
            above: Parent = entry
            while isinstance(above, TermEntry) and not above.fqn and above in places and len(chain) <= MAX_DEPTH:
                chain.append(above)
                above = places[above][0]
            prefix = fqn_of(above)
            if prefix and len(names.split(prefix)) + len(chain) <= MAX_DEPTH + 2:
                for link in reversed(chain):
                    self.parents[link], name = places[link]
                    prefix = link.fqn = f"{prefix}.{names.join(name)}"
            elif len(set(chain)) > MAX_DEPTH or prefix:
                entry.fail(f"it has more than the limit of {MAX_DEPTH} levels of parents; move it higher")
            else:
                entry.fail("its parent has an error, or is its own ancestor; correct the parent's line")
        self._by_fqn = {it.fqn: it for it in self.entries} | self._by_fqn
        for entry in (it for it in places if it.fqn):
            self._check_name(entry, places[entry][1])

    def _check_name(self, entry: TermEntry, name: str) -> None:
        """The server wants a glossary's names to differ by more than case, whatever their parents."""
        if entry.term and entry.term.name == name:
            return
        if (other := self._holders.setdefault(name.casefold(), entry)) is entry:
            return
        if other.row and other.fqn == entry.fqn:
            entry.fail(f"{entry.fqn} is on line {other.row.line} too")
        else:
            where = other.term.fqn if other.term else other.fqn
            is_new_spelling = other.is_dropped and other.term and not entry.term
            hint = f'; to rename it, put "{names.split(where)[-1]}" in formerName' if is_new_spelling else ""
            entry.fail(f"{where} has that name, and a glossary's names must differ by more than case{hint}")

    def _named(self, name: str) -> list[TermEntry]:
        current = (*self._in_file.get(name, ()), *(it for it in self._stored.get(name, ()) if not it.row))
        return list(current) or self._stored.get(name) or self._earlier.get(name, [])

    def _read_spelt(self, parts: tuple[str, ...]) -> list[TermEntry]:
        """The terms whose path ends in these parts. Dots inside names may be unquoted, as in `Glossary.1.2 Sales`."""
        for cut in reversed(range(len(parts) if len(parts) <= _MAX_PARTS else 0)):
            if found := [it for it in self._named(".".join(parts[cut:])) if self._is_under(it, parts[:cut])]:
                return found
        return []

    def _is_under(self, entry: TermEntry, parts: tuple[str, ...]) -> bool:
        if not parts or (".".join(parts) in self._roots and self._may_be_top(entry)):
            return True
        if cell := entry.row and entry.row.cells.get("parent"):
            tail = names.split(cell)[-_MAX_PARTS:]
            endings = (cell, *(".".join(tail[cut:]) for cut in range(len(tail))))
            possible: list[Parent] = [it for name in endings for it in self._named(name)]
        else:
            possible = [self.parent_of(entry.term)] if entry.term else []
        return any(it in possible for it in self._spelt(parts))

    def _may_be_top(self, entry: TermEntry) -> bool:
        """Whether the term has no parent as far as the file says. A person may have given it one."""
        if entry.row:
            return entry.row.cells.get("parent", "") in ("", *self._roots)
        return entry.term is not None and self.parent_of(entry.term) == self.top


def fqn_of(parent: Parent) -> str:
    return parent.fqn if isinstance(parent, TermEntry) else parent


def key_of(parent: Parent) -> str:
    return parent.key if isinstance(parent, TermEntry) else parent


def _path(entry: TermEntry) -> str:
    if entry.term or not entry.row:
        return names.join(*names.split(entry.term.fqn if entry.term else "")[1:])
    return f"{entry.row.cells.get('parent')}.{entry.row.name}"
