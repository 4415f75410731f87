"""Pairs the rows of a file with the stored terms, whatever either is called by now."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.jobs.govern.glossary.rows import TermRow
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.glossaries import Term
from airflow_provider_omgov.openmetadata.state import TermClaim

_MOST_SEARCHES = 100
"""For a misspelt former name. Each goes through all the names that have left the file."""


@dataclass(eq=False)
class TermEntry:
    """A term as the file has it, as it is stored, or both."""

    row: TermRow | None
    term: Term | None
    claim: TermClaim | None = None
    """What earlier imports of this glossary have noted on the term."""
    is_dropped: bool = False
    """Whether the claimant has imported it, and the file has no row for it."""
    is_adopted: bool = False
    """Whether it is leaving, and turns out to have been created by the first release, which did not note that."""
    key: str = ""
    """What the notes of other terms call it."""
    fqn: str = ""
    """Where it will be."""
    error: str = ""
    """The first thing that is wrong with it."""

    @property
    def imported_as(self) -> Sequence[str]:
        return self.claim.names if self.claim else ()

    @property
    def is_moving(self) -> bool:
        """Whether its FQN changes, as it does with an ancestor's too."""
        return self.term is not None and self.term.fqn != self.fqn

    def fail(self, error: str) -> None:
        self.error = self.error or error


class Pairing:
    """Finds each row's term: by the row's name, then by its former name, then by a name that the term once had."""

    def __init__(self, glossary: str, claimant: str, terms: Iterable[Term]) -> None:
        self._glossary = glossary
        self._stored = [_entry(term, glossary, claimant) for term in sorted(terms, key=lambda it: it.fqn)]
        self._by_last = self._index(lambda it: it.imported_as[-1:])
        self._by_stored = self._index(lambda it: [it.term.name] if it.term else [])
        self._by_earlier = self._index(lambda it: it.imported_as)

    def entries(self, rows: Sequence[TermRow]) -> list[TermEntry]:
        """An entry for each row, in order, and then for each other term of the glossary."""
        found: dict[TermRow, TermEntry] = {}
        current = self._by_last, self._by_stored
        searches = [
            *((index, "name") for index in current),
            *((index, "formerName") for index in (*current, self._by_earlier)),
            (self._by_earlier, "name"),
        ]
        for index, column in searches:
            for row in (it for it in rows if it not in found):
                if free := [it for it in index.get(row.cells.get(column, ""), ()) if not it.row]:
                    entry = found[row] = _choose(row, free)
                    entry.row, entry.is_dropped = row, False
        paired = [found.get(row) or TermEntry(row, None) for row in rows]
        self._check(paired)
        others = (it for it in self._stored if not it.row and it.term and _glossary_of(it.term) == self._glossary)
        self._give_keys(entries := [*paired, *others])
        return entries

    def _index(self, names_of: Callable[[TermEntry], Sequence[str]]) -> dict[str, list[TermEntry]]:
        index = defaultdict(list)
        for entry in self._stored:
            for name in names_of(entry):
                index[name].append(entry)
        return index

    def _check(self, paired: Sequence[TermEntry]) -> None:
        """Refuse what could mean two things, now or once its commit is reverted."""
        dropped = [it.term.name for it in self._stored if it.is_dropped and it.term]
        searches = count()
        for entry, row in ((it, it.row) for it in paired if it.row):
            if (former := row.former_name) and former not in entry.imported_as:
                holders = (*self._by_last.get(former, ()), *self._by_stored.get(former, ()))
                if other := next((it for it in holders if it is not entry), None):
                    entry.fail(_why_not_renamed(other, row))
                elif not entry.term and next(searches) < _MOST_SEARCHES and (hint := typo_hint(former, dropped)):
                    entry.fail(f'no term has its formerName "{former}"{hint}')
            for earlier in self._by_earlier.get(row.name, ()) if entry.claim and entry.claim.left else ():
                if earlier.is_dropped and earlier.term and earlier.claim and not earlier.claim.left:
                    entry.fail(
                        f'"{row.name}" is a term that left the file, and also an earlier name of {earlier.term.fqn}, '
                        "which leaves now; apply one change before the other, or delete one of the terms"
                    )

    def _give_keys(self, entries: Sequence[TermEntry]) -> None:
        taken = {it.key for it in entries if it.claim}
        for entry in sorted((it for it in entries if not it.claim), key=lambda it: it.term is None):
            entry.key = entry.key or names.join(self._glossary, entry.row.name if entry.row else "")
            while entry.key in taken:
                entry.key += "'"
            taken.add(entry.key)


def is_imported_into(term: Term, glossary: str, claimant: str) -> bool:
    """Whether the term came from the claimant's file for this glossary. A person may have moved it to another."""
    if claim := term.state.terms.get(claimant):
        return claim.glossary == glossary
    return claimant in term.state.imported and _glossary_of(term) == glossary


def _entry(term: Term, glossary: str, claimant: str) -> TermEntry:
    is_imported = is_imported_into(term, glossary, claimant)
    claim = term.state.terms.get(claimant) if is_imported else None
    return TermEntry(None, term, claim, is_dropped=is_imported, key=claim.key if claim else term.fqn)


def _why_not_renamed(other: TermEntry, row: TermRow) -> str:
    """Why the term that has a row's former name is not that row's."""
    former = row.former_name
    if other.row and other.row.name == former:
        return (
            f'its formerName "{former}" is the name on line {other.row.line}; '
            "a name can pass to another term only after the rename that frees it has been applied"
        )
    if other.row and other.row.former_name == former:
        return f'"{former}" is the formerName on line {other.row.line} too'
    return f'"{former}" cannot become "{row.name}", as both exist; delete one in OpenMetadata, or empty the formerName'


def _glossary_of(term: Term) -> str:
    return names.split(term.fqn)[0]


def _choose(row: TermRow, namesakes: Sequence[TermEntry]) -> TermEntry:
    """The one whose parents the row names. Only an older server let a glossary have a name twice."""
    if len(namesakes) == 1:
        return namesakes[0]
    wanted = "." + ".".join(names.split(row.cells.get("parent", "")))
    paths = {it: names.split(it.term.fqn) for it in namesakes if it.term}
    parents = {it: "." + ".".join(path[1:-1]) for it, path in paths.items()}
    fitting = [it for it in paths if parents[it] == wanted]
    fitting = fitting or [it for it in paths if parents[it].endswith(wanted) or wanted.endswith(parents[it])]
    if len(fitting) != 1:
        choices = " or ".join(names.join(*path[1:]) for path in paths.values())
        namesakes[0].fail(f'"{row.name}" could be {choices}; give the parent in full')
    return fitting[0] if len(fitting) == 1 else namesakes[0]
