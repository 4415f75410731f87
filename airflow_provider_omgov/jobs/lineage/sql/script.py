"""Reads a script's statements in order, as a database would run them."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

from sqlglot import exp

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.redaction import redact
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.jobs.lineage.sql.commands import Command, SetVariables, Use, recognize
from airflow_provider_omgov.jobs.lineage.sql.definitions import DefinitionTracer, order_partition_columns
from airflow_provider_omgov.jobs.lineage.sql.dialects import SPARK, sqlglot_name
from airflow_provider_omgov.jobs.lineage.sql.edges import EdgeRecorder
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, not_understood
from airflow_provider_omgov.jobs.lineage.sql.queries import Tracer
from airflow_provider_omgov.jobs.lineage.sql.relations import SqlTable
from airflow_provider_omgov.jobs.lineage.sql.rewrites import CREATE, rewrite
from airflow_provider_omgov.jobs.lineage.sql.scope import QueryScope
from airflow_provider_omgov.jobs.lineage.sql.session import SqlSession
from airflow_provider_omgov.jobs.lineage.sql.statements import Statement, check_size, split
from airflow_provider_omgov.jobs.lineage.sql.writes import TableWrite, WriteTracer, split_changes
from airflow_provider_omgov.spec.jobs import LineageSpec
from airflow_provider_omgov.spec.selector import Place

MAX_FAILURES = 100
_FRAMES = 6_000
"""The recursion limit while tracing. sqlglot takes up to 50 frames for each level of brackets."""
_TRACE_ERRORS = (OmgovError, RecursionError, ValueError, LookupError, AttributeError, TypeError)
_PARSED = r"(?:INSERT|UPDATE|MERGE|CREATE|ALTER VIEW|SELECT|WITH|FROM|VALUES|\() "


def gather(spec: LineageSpec, resolver: Resolver, flows: Flows) -> None:
    """Add the edges of the spec's SQL to the flows, and a failure for each statement that cannot be read."""
    try:
        reader = _Reader(spec, resolver, flows)
    except ConfigurationError as error:
        flows.fail("sql", error)
        return
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _FRAMES))
    try:
        reader.read()
    finally:
        sys.setrecursionlimit(usual)


class _Reader:
    def __init__(self, spec: LineageSpec, resolver: Resolver, flows: Flows) -> None:
        self._flows, self._dialect = flows, sqlglot_name(spec.dialect)
        new_session = partial(SqlSession, resolver, spec.service or "", spec.database, spec.schema_, self._dialect)
        self._session = new_session()
        self._edges = EdgeRecorder(flows, self._session.work, cache(self._redacted_sql))
        check_size(" ".join(spec.sql))
        self._statements = [
            ("sql" if len(spec.sql) == 1 else f"sql {number}", statement)
            for number, text in enumerate(spec.sql, start=1)
            for written in split(text.lstrip("\ufeff"), self._dialect)
            for statement in rewrite(written)
        ]
        self._session.last_removals = _last_removals((it for _, it in self._statements), new_session())

    def read(self) -> None:
        failures = 0
        for number, (_, statement) in enumerate(self._statements):
            if failures == MAX_FAILURES:
                self._fail(number, TraceError(f"reading stopped here, after {failures} failures; correct those first"))
                return
            self._session.number = number
            try:
                self._run(statement)
            except _TRACE_ERRORS as error:
                self._fail(number, _as_trace_error(error), getattr(error, "line", None))
                if self._session.work.is_spent:
                    return
                failures += 1
                self._contain_failure(statement)
        for number, table, why_unknown in self._session.unknown_tables:
            if table.was_filled and table.was_read:
                self._skip(number, why_unknown, "it is taken for a staging table or a backup, and gets no edge")
            elif table.was_filled or table.was_read:  # rows start or end there, so an edge is missing
                self._fail(number, why_unknown)

    def _run(self, statement: Statement) -> None:
        session = self._session
        match command := recognize(statement):
            case None:
                self._run_parsed(statement)
            case Use():
                session.use(command)
            case Command("end"):
                session.end_transaction()
            case SetVariables(names, has_query, declared):
                session.declared_variables |= declared
                if has_query or names & session.loaded_variables:
                    session.loaded_variables |= names
            case Command("create", [node]) if session.is_removed_later(node):
                self._run_parsed(statement)
            case Command("create", [node]) if session.why_unknown(node):
                # An empty table needs no edge, and any use of it fails as an unknown table.
                with suppress(*_TRACE_ERRORS):
                    self._run_parsed(statement)
            case Command("drop", tables):
                session.drop(tables)
            case Command("truncate", tables):
                for table in map(session.temporary, tables):
                    if isinstance(table, SqlTable):
                        table.forget_writes()
            case Command("rename", [old, new]):
                self._rename(old, new)
            case Command("swap", [one, other]):
                self._swap(one, other)
            case Command("attach", [parent, partition]):
                rows = exp.select("*").from_(partition)
                self._run_tree(exp.Insert(this=parent, expression=rows, by_name=True))
            case Command("alter", [node]) if isinstance(table := session.temporary(node), SqlTable):
                DefinitionTracer(session).alter(table, statement.parse())

    def _run_parsed(self, statement: Statement) -> None:
        if not statement.match(_PARSED):
            word = statement.shape.split()[0]
            raise not_understood(word if word.isalpha() else "this statement")
        tree = statement.parse()
        for part in split_changes(tree, self._session.work):
            self._run_tree(part)
        if self._dialect in SPARK and isinstance(tree, exp.Create):
            order_partition_columns(statement, self._session)

    def _run_tree(self, tree: exp.Expression) -> None:
        if isinstance(tree, exp.Alter) and len(tree.actions) == 1 and isinstance(tree.actions[0], exp.Query):
            tree = exp.Create(kind="VIEW", this=tree.this, expression=tree.actions[0])
        definition, change = DefinitionTracer(self._session), WriteTracer(self._session)
        if isinstance(tree, exp.Create):
            self._record(definition.create(tree), definition)
        elif isinstance(tree, exp.Query | exp.Values):
            self._record(definition.select_into(tree), definition)
        else:
            self._record(change.of(tree), change)

    def _rename(self, old: exp.Table, new: exp.Table) -> None:
        """Trace a rename as a copy of every column to the new name."""
        session = self._session
        is_stored = session.temporary(old) is None
        if is_stored and (error := session.why_unknown(old)):
            self._skip(session.number, error, "its rename gives no edge")
            return
        tracer, is_declared = DefinitionTracer(session), len(session.key(old)) == 1
        rows, _ = tracer.table(old, QueryScope())
        session.drop([old])
        [write] = tracer.fill(new, rows, is_declared=is_declared)
        self._record([write], tracer)
        write.target.was_read = is_stored  # a table that is set aside as a backup need not be read again

    def _swap(self, one: exp.Table, other: exp.Table) -> None:
        """Trace a SWAP as two copies. Stored tables go first, while the temporary ones still hold their own rows."""
        moves = sorted([(one, other), (other, one)], key=lambda it: self._session.temporary(it[1]) is not None)
        if all(self._session.temporary(it) for it in (one, other)):
            raise not_understood("a SWAP of two temporary tables", one)
        for source, target in moves:
            tracer = Tracer(self._session)
            rows, _ = tracer.table(source, QueryScope())
            if not isinstance(table := self._session.find(target), SqlTable):
                raise not_understood("a SWAP of a temporary view", target)
            shared = [it for it in rows.columns if table.asset or table.relation.find(it.name)]
            self._record([TableWrite(table, shared, replaces_rows=True)], tracer)
            table.was_read = True  # what it holds now is a backup

    def _record(self, writes: list[TableWrite], tracer: Tracer) -> None:
        for write in writes:
            self._edges.record(write, tracer.reads, {self._session.number, *tracer.statements})

    def _fail(self, number: int, error: Exception, line: int | None = None) -> None:
        self._flows.fail(self._where(number, line), error)

    def _skip(self, number: int, error: Exception, outcome: str) -> None:
        self._flows.notes.append(Change(self._where(number), "skipped", f"{error}; {outcome}", "table"))

    def _where(self, number: int, line: int | None = None) -> str:
        origin, statement = self._statements[number]
        return f"{origin}, line {line or statement.line}"

    def _contain_failure(self, failed: Statement) -> None:
        """Keep later statements from drawing wrong edges because this one has failed."""
        if failed.match("USE |SET (?:LOCAL |SESSION )?(?:CATALOG|SCHEMA|SEARCH_PATH) "):
            self._session.forget_schema()
        elif (found := failed.match(CREATE)) and "TEMP" in found["how"]:
            with suppress(OmgovError):
                self._session.make(failed.table(found, "name"), None, is_declared=True)

    def _redacted_sql(self, number: int) -> str:
        statement = self._statements[number][1]
        return redact(statement.text, self._session.known_names, self._dialect)


def _last_removals(statements: Iterable[Statement], session: SqlSession) -> dict[Place, int]:
    """For each table, the number of the last statement that drops or renames it. This uses up the session."""
    removals: dict[Place, int] = {}
    for number, statement in enumerate(statements):
        with suppress(OmgovError):  # it is reported in its turn
            match command := recognize(statement):
                case Use():
                    session.use(command)
                case Command("end"):
                    session.end_transaction()
                case Command("drop", tables) | Command("rename", [*tables, _]):
                    removals |= {session.full_key(it): number for it in tables}
    return removals


def _as_trace_error(error: Exception) -> Exception:
    """Return the error to report. The parser accepts much that no database would run, and trees may lack parts."""
    if isinstance(error, RecursionError):
        return TraceError("it nests too deep; move a part to a WITH")
    return error if isinstance(error, OmgovError) else not_understood("this statement")
