"""The names that an expression can see."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.relations import Relation, SqlColumn, SqlTable, untraceable


@dataclass(frozen=True)
class NamedQuery:
    """A query that has a name, such as a CTE. Its tables count as read only where the name is used."""

    relation: Relation
    reads: frozenset[SqlTable]
    statements: frozenset[int] = frozenset()
    """The numbers of the statements that made it and the views that it reads."""
    is_outdated: bool = False

    def uses(self, other: "SqlTable | NamedQuery") -> bool:
        return other in self.reads if isinstance(other, SqlTable) else other.statements < self.statements


@dataclass
class QueryScope:
    outer: "QueryScope | None" = None
    ctes: ChainMap[str, NamedQuery] = field(default_factory=ChainMap)
    only_filters: bool = False
    """Whether no value of this query is written, so that a column that is not found loses no link."""
    parts: list[Relation] = field(default_factory=list)
    """The relations that `*` stands for, and in which a bare name is looked up."""
    sources: dict[tuple[str, ...], list[Relation]] = field(default_factory=dict)
    """The relations by each name that qualifies their columns, in lower case."""
    aliases: dict[str, SqlColumn] = field(default_factory=dict)
    windows: dict[str, exp.Window] = field(default_factory=dict)

    def inner(self, *, only_filters: bool = False) -> "QueryScope":
        return QueryScope(self, self.ctes, self.only_filters or only_filters)

    def add(self, relation: Relation, qualifier: Sequence[str]) -> None:
        self.parts.append(relation)
        self.qualify(relation, qualifier)

    def qualify(self, relation: Relation, qualifier: Sequence[str]) -> None:
        """Let the relation's columns be named by the qualifier or any tail of it, as `sales.orders` or `orders`."""
        for start in range(len(qualifier)):
            self.sources.setdefault(_folded(qualifier[start:]), []).append(relation)

    def source(self, qualifier: Sequence[str]) -> Relation | None:
        found = next(filter(None, (scope.sources.get(_folded(qualifier)) for scope in self._outward())), [])
        return found[0] if len(found) == 1 else None

    def find(self, path: Sequence[str]) -> SqlColumn | None:
        """The column or nested field that a dotted name stands for, from the nearest query that has one."""
        for scope in self._outward():
            for split in reversed(range(len(path))):
                relations = scope.sources.get(_folded(path[:split]), []) if split else scope.parts
                found = [column for relation in relations for column in relation.find(path[split])]
                if len(found) > 1 and not self.only_filters:
                    raise untraceable(path[split], found)
                if found:
                    return found[0].at(path[split + 1 :])
            if alias := scope.aliases.get(path[0].casefold()):
                return alias.at(path[1:])
            if len(path) > 1 and _folded(path[:1]) in scope.sources:  # it hides an outer table of that name
                return None
        return None

    def columns(self) -> Iterator[SqlColumn]:
        return (column for scope in self._outward() for part in scope.parts for column in part.columns)

    def _outward(self) -> Iterator["QueryScope"]:
        scope: QueryScope | None = self
        while scope:
            yield scope
            scope = scope.outer


def _folded(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.casefold() for name in names)
