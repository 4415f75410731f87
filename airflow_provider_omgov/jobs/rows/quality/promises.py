"""What a contract promises of one table, in whichever format it was written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.jobs.source_tables import Located
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.quality import QualityTest

WHOLE_DECIMAL = "DECIMAL(*,0)"
"""Stands for a decimal of any precision that has no fraction."""


@dataclass(frozen=True)
class PromisedColumn:
    name: str
    types: tuple[str, ...] = ()
    """It has one of these. With none, it may have any."""
    item_types: tuple[str, ...] = ()
    """The same for the items of an array."""


@dataclass(frozen=True)
class Freshness:
    minutes: float
    column: str | None = None


@dataclass(frozen=True)
class Unchecked:
    """A promise about the data that nothing here can check."""

    name: str
    reason: str
    line: int = 0
    is_of_text: bool = False
    """Whether it says how a value is written, and so promises nothing where the table declares its types."""

    def is_accepted(self, globs: Sequence[str]) -> bool:
        return matches(self.name, globs)


@dataclass(frozen=True, kw_only=True)
class Contract:
    table: str
    """A glob on the table's key or FQN, unless `schemas` is given."""
    schemas: tuple[str, ...] | None = None
    """Makes `table` a name: a key, an FQN, or a table's own name in these schemas. Empty stands for any one schema."""
    name: str = "contract"
    description: str | None = None
    status: str | None = None
    """As OpenMetadata names it."""
    columns: tuple[PromisedColumn, ...] = ()
    extra_columns: bool = True
    tests: tuple[QualityTest, ...] = ()
    freshness: tuple[Freshness, ...] = ()
    classified: tuple[str, ...] = ()
    """The columns whose values must not be shown."""
    unchecked: tuple[Unchecked, ...] = ()
    documentation: tuple[str, ...] = ()
    """The names of its parts that promise nothing about the data."""

    @property
    def is_empty(self) -> bool:
        return not (self.columns or self.tests or self.freshness or self.unchecked)

    @property
    def place(self) -> str:
        """Where its table is looked for, for a message."""
        if self.schemas is None or "." in self.table:
            return self.table
        return " or ".join(f"{schema}.{self.table}" for schema in self.schemas or ["*"])

    def is_of(self, table: Located) -> bool:
        if self.schemas is None:
            return table.matches(self.table)
        is_in_schema = not self.schemas or table.ref.schema in self.schemas
        return self.table in (table.ref.key, table.fqn) or (self.table == table.ref.name and is_in_schema)

    def rivals(self, tables: Iterable[Located]) -> list[str]:
        """The keys of the tables that its name could mean, if it is in doubt which."""
        keys = sorted(it.ref.key for it in tables if self.is_of(it)) if self.schemas == () else []
        return keys if len(keys) > 1 else []
