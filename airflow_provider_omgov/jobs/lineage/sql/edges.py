"""Turns writes into edges. What goes into a temporary table is kept there, until it reaches a stored one."""

from collections.abc import Callable, Collection

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError
from airflow_provider_omgov.jobs.lineage.sql.relations import SqlColumn, SqlTable, TableColumn, Work
from airflow_provider_omgov.jobs.lineage.sql.writes import TableWrite
from airflow_provider_omgov.openmetadata.lineage import Pair

_STEPS_PER_LINK = 20
"""How many steps one link counts for. It is kept and sent to the server, so it costs the most."""


class EdgeRecorder:
    def __init__(self, flows: Flows, work: Work, redacted_sql: Callable[[int], str]) -> None:
        """Record into `flows`. `redacted_sql` gives a statement's SQL by its number."""
        self._flows, self._work, self._redacted_sql = flows, work, redacted_sql

    def record(self, write: TableWrite, reads: Collection[SqlTable], statements: Collection[int]) -> None:
        """Add a write's edges to the flows or, for a temporary table, remember where its rows came from."""
        target = write.target
        self._work.spend(sum(1 + len(it.fed_by) + len(it.statements) for it in reads))
        sources = {source for it in reads for source in ([it] if it.asset else it.fed_by)}
        numbers = {*statements, *(number for it in reads for number in it.statements)}
        # All values are read before any is written: in `SET a = b, b = a`, each takes the other's old one.
        values = write.values if target.columns else ()
        fed = [(_column(target, it), origins) for it in values if (origins := self._stored_origins(it, target))]
        if write.replaces_rows:
            target.forget_writes()
        for column, origins in fed:
            column.fed_by |= origins
        for table in reads:
            table.was_read |= table is not target
        if target.asset is None:
            target.was_filled |= bool(sources)
            target.was_read &= not any(table is not target for table in reads)
            target.fed_by |= sources
            target.statements |= numbers
            return
        links: dict[SqlTable, set[Pair]] = {source: set() for source in sorted(sources, key=lambda it: it.name)}
        for column, origins in fed:
            for origin in origins:
                links.setdefault(origin.table, set()).add((origin.name, column.name))
        in_order = sorted(numbers)
        for source, pairs in links.items():
            assert source.asset
            self._work.spend(_STEPS_PER_LINK + len(in_order))
            if flow := self._flows.derive(source.asset, target.asset, pairs, "QueryLineage"):
                flow.add_sql(map(self._redacted_sql, in_order))

    def _stored_origins(self, value: SqlColumn, target: SqlTable) -> set[TableColumn]:
        """The columns of stored tables that a value comes from.

        A table has no edge to itself, so a value that moves within the target comes from where the script took it.
        """
        found: set[TableColumn] = set()
        for origin in value.origins:
            origins = {origin} if origin.table.asset else origin.fed_by
            for it in origins:
                found |= it.fed_by if it.table is target else {it}
                self._work.spend(1 + len(it.fed_by) * (it.table is target))
        self._work.spend(len(found) * (_STEPS_PER_LINK if target.asset else 1))
        return found


def _column(table: SqlTable, value: SqlColumn) -> TableColumn:
    found = table.relation.find(value.name)
    if len(found) == 1:
        return next(iter(found[0].origins))
    if not value.name:
        raise TraceError(f"a column that goes to {table.name} has no name; give it one with AS")
    hint = did_you_mean(value.name, (it.name for it in table.columns))
    raise TraceError(f'{table.name} has no column "{value.name}"{hint}')
