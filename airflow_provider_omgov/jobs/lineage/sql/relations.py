"""What the tracer works with in place of rows: columns that know where their values come from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError
from airflow_provider_omgov.openmetadata.stored import StoredAsset

MAX_COLUMNS = 20_000
MAX_STEPS = 10_000_000


class Doubt(IntEnum):
    """What may be wrong with a relation's list of columns. It matters only where columns go by position."""

    NONE = 0
    WIDTH = 1
    """There may be more columns than were counted, as from a function."""
    ORDER = 2


@dataclass(eq=False)
class TableColumn:
    """A column of a stored or temporary table."""

    table: "SqlTable"
    name: str
    fields: tuple[str, ...] = ()
    fed_by: set["TableColumn"] = field(default_factory=set)
    """The stored columns whose values the script has written to it so far."""


@dataclass(eq=False)
class SqlTable:
    """A table that is stored, or that exists only while the script runs."""

    name: str
    asset: StoredAsset | None = None
    columns: list[TableColumn] = field(default_factory=list)
    doubt: Doubt = Doubt.NONE
    fed_by: set["SqlTable"] = field(default_factory=set)
    """For a temporary table, the stored ones that were read to fill it."""
    statements: set[int] = field(default_factory=set)
    """For a temporary table, the numbers of the statements that filled it."""
    was_filled: bool = False
    """Whether the script has ever put rows of a stored table into it."""
    was_read: bool = False
    """Whether the script has read it to write another table, since it last filled it."""

    @cached_property
    def relation(self) -> "Relation":
        def read(column: TableColumn) -> SqlColumn:
            origins = frozenset([column])
            return SqlColumn(column.name, origins, tuple(SqlColumn(name, origins) for name in column.fields))

        return Relation([read(column) for column in self.columns], self.doubt if self.columns else Doubt.WIDTH)

    def set_columns(self, columns: list[TableColumn]) -> None:
        self.columns = columns
        vars(self).pop("relation", None)

    def forget_writes(self) -> None:
        """Forget what the script has written to the table."""
        self.fed_by.clear()
        self.statements.clear()
        for column in self.columns:
            column.fed_by.clear()


@dataclass(frozen=True, eq=False)
class SqlColumn:
    """A column of a query, or any value in one. Its name is empty if SQL gives it none."""

    name: str = ""
    origins: frozenset[TableColumn] = frozenset()
    fields: tuple["SqlColumn", ...] = ()
    """The known fields of its struct, or of its array's structs. A map has `key` and `value`."""

    def named(self, name: str) -> "SqlColumn":
        return self if name == self.name else SqlColumn(name, self.origins, self.fields)

    def at(self, path: Iterable[str]) -> "SqlColumn":
        """Return a nested field. One that is not known has the whole column's origins."""
        column = self
        for name in path:
            found = [it for it in column.fields if it.name.casefold() == name.casefold()]
            column = found[0].named(name) if len(found) == 1 else SqlColumn(name, column.origins)
        return column


@dataclass(frozen=True, eq=False)
class Relation:
    """The columns of a table or a query, in order."""

    columns: Sequence[SqlColumn]
    doubt: Doubt = Doubt.NONE

    def __post_init__(self) -> None:
        check_width(len(self.columns))

    def find(self, name: str) -> list[SqlColumn]:
        """The columns of that name in any case. If there are several, those of the same case are preferred."""
        found = self._by_name.get(name.casefold(), [])
        return (len(found) > 1 and [it for it in found if it.name == name]) or found

    def one(self, name: str) -> SqlColumn:
        """Return the only column of that name, or fail."""
        found = self.find(name)
        if len(found) != 1:
            raise untraceable(name, self.columns)
        return found[0]

    def by_position(self, expected: int) -> Sequence[SqlColumn]:
        """Return the columns, to be paired in order with `expected` others. Fails if their order is uncertain."""
        if self.doubt == Doubt.ORDER or (self.doubt == Doubt.WIDTH and len(self.columns) != expected):
            raise TraceError("the position of its columns is not known; name them, in place of * or after the function")
        return self.columns

    def renamed(self, names: Sequence[str]) -> "Relation":
        """The relation with other names for its first columns, as in `AS t (a, b)`."""
        if not names:
            return self
        columns = self.by_position(len(names))
        if len(names) > len(columns):
            raise TraceError(f"it gives {len(names)} names to {len(columns)} columns")
        return Relation([*(it.named(name) for it, name in zip(columns, names, strict=False)), *columns[len(names) :]])

    @cached_property
    def _by_name(self) -> dict[str, list[SqlColumn]]:
        by_name: dict[str, list[SqlColumn]] = {}
        for column in self.columns:
            by_name.setdefault(column.name.casefold(), []).append(column)
        return by_name


class Work:
    """Merges columns, and counts the steps of a whole script: a few lines of SQL can ask for billions."""

    def __init__(self) -> None:
        self._steps_left = MAX_STEPS

    @property
    def is_spent(self) -> bool:
        return self._steps_left < 0

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self.is_spent:
            raise TraceError(f"tracing the script takes more than the limit of {MAX_STEPS:,} steps; split it")

    def side_by_side(self, parts: Sequence[Relation]) -> Relation:
        """Join the columns of several relations, in order."""
        check_width(width := sum(len(part.columns) for part in parts))
        self.spend(width)
        doubt = max((part.doubt for part in parts), default=Doubt.NONE)
        return Relation([column for part in parts for column in part.columns], doubt)

    def mixed(self, columns: Iterable[SqlColumn], name: str = "") -> SqlColumn:
        """Return a value that is computed from all these columns."""
        sets = {id(it.origins): it.origins for it in columns if it.origins}.values()
        if len(sets) == 1:
            return SqlColumn(name, next(iter(sets)))
        self.spend(sum(map(len, sets)))
        return SqlColumn(name, frozenset().union(*sets))

    def either(self, columns: Sequence[SqlColumn]) -> SqlColumn:
        """Return a value that is one of these, under the first one's name.

        It keeps fields that all have in one order.
        """
        if len(columns) == 1:
            return columns[0]
        merged = self.mixed(columns, columns[0].name if columns else "")
        structs = [column.fields for column in columns if column.origins or column.fields]
        if len(set(map(len, structs))) != 1:
            return merged
        alike = list(zip(*structs, strict=True))
        places = {(it.name.casefold(), at) for at, fields in enumerate(alike) for it in fields if it.name}
        if len(places) != len(dict(places)):  # some databases match these by name, and others by position
            return merged
        return replace(merged, fields=tuple(self.mixed(fields, fields[0].name) for fields in alike))


def check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise TraceError(f"a query in it has more than the limit of {MAX_COLUMNS:,} columns; name those that it needs")


def untraceable(name: str, known: Iterable[SqlColumn]) -> TraceError:
    others = {it.name.casefold() for it in known}
    hint = "; put its table before it" if name.casefold() in others else did_you_mean(name, others)
    return TraceError(f'the column "{name}" cannot be traced to one table{hint}')
