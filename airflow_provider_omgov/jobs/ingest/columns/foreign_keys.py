"""Points people's foreign keys at a renamed column. Server 1.12 refuses edits of a table whose key is out of date."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import RejectedError
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset

Moves = dict[str, dict[str, str]]
"""For each table with such a key, the old and new FQN of the columns that it refers to."""


class Referrers:
    """Finds the foreign keys of some tables, which are asked for only once a column is renamed."""

    def __init__(self, tables: Callable[[], Iterable[StoredAsset]]) -> None:
        self._tables = tables

    def moves(self, after: Asset, new_paths: Mapping[str, str]) -> Moves:
        """The keys to change. One stays with a name that is still in use, and none can refer to a name with a dot."""
        moves: Moves = {}
        paths = after.parts()
        for was, now in new_paths.items():
            if was not in paths and "." not in now:
                for table in self._by_column.get(f"{after.fqn}.{was}", ()):
                    moves.setdefault(table, {})[f"{after.fqn}.{was}"] = f"{after.fqn}.{now}"
        return moves

    @cached_property
    def _by_column(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for table in self._tables():
            for column in (it for key in table.load().table_constraints for it in key.referred_columns or ()):
                found.setdefault(column, []).append(table.fqn)
        return found


def repoint(moves: Moves, table: Asset) -> None:
    """Change a table's keys, in memory."""
    new = moves.get(table.fqn, {})
    for key in table.table_constraints:
        key.referred_columns = key.referred_columns and [new.get(it, it) for it in key.referred_columns]


def follow(server: Server, moves: Moves) -> None:
    for fqn in moves:
        try:
            if table := server.assets.find("table", fqn):
                server.assets.update(table, partial(repoint, moves))
        except RejectedError as error:
            # To fold a writer's patches into one version, 1.12 first goes back to the one with the old key.
            raise OmgovError(f"{fqn} has a foreign key to an old column: {error} Run again in ten minutes.") from None
