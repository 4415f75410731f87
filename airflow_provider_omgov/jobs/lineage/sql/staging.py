"""Tables that a script makes only to pass rows on. They are followed like temporary ones, and get no edges."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from sqlglot import exp

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.lineage.sql import commands
from airflow_provider_omgov.jobs.lineage.sql.relations import SqlTable
from airflow_provider_omgov.jobs.lineage.sql.session import SqlSession
from airflow_provider_omgov.jobs.lineage.sql.statements import Statement
from airflow_provider_omgov.spec.selector import Place


class Staging:
    """Tracks staging tables: those that the script later drops or renames, and those that OpenMetadata lacks."""

    def __init__(self, session: SqlSession, last_removals: dict[Place, int]) -> None:
        self._session, self._last_removals = session, last_removals
        self._unknown: list[tuple[int, SqlTable, OmgovError]] = []

    def is_removed_after(self, number: int, node: exp.Table) -> bool:
        return self._last_removals.get(self._session.full_key(node), -1) > number

    def includes(self, number: int, node: exp.Table, *, may_exist: bool = False) -> bool:
        """Whether a statement makes a staging table. With `IF NOT EXISTS`, a stored one keeps its earlier rows."""
        return (not may_exist and self.is_removed_after(number, node)) or bool(self._session.why_unknown(node))

    def note(self, number: int, node: exp.Table, table: SqlTable) -> None:
        """Remember a staging table that outlives the script."""
        if not self.is_removed_after(number, node) and (error := self._session.why_unknown(node)):
            self._unknown.append((number, table, error))

    def unknown_tables(self) -> Iterator[tuple[int, OmgovError, bool]]:
        """Yield each used table that OpenMetadata lacks: its statement, the error, and whether rows passed through.

        If they did not, they start or end there, and an edge is missing.
        """
        for number, table, error in self._unknown:
            if table.was_filled or table.was_read:
                yield number, error, table.was_filled and table.was_read


def last_removals(statements: Iterable[Statement], session: SqlSession) -> dict[Place, int]:
    """For each table, the number of the last statement that drops or renames it. This uses up the session."""
    removals: dict[Place, int] = {}
    for number, statement in enumerate(statements):
        with suppress(OmgovError):  # it is reported in its turn
            match command := commands.recognize(statement):
                case commands.Use() | commands.EndTransaction():
                    session.use(command)
                case commands.Drop(tables):
                    removals |= {session.full_key(it): number for it in tables}
                case commands.Rename(old):
                    removals[session.full_key(old)] = number
    return removals
