"""Statements that hold no query. They are known by their shape, since sqlglot parses few of them in full."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.dialects import (
    RENAMES_INTO_CURRENT_SCHEMA,
    SPARK,
    TSQL,
    USES_CATALOG_OR_SCHEMA,
)
from airflow_provider_omgov.jobs.lineage.sql.errors import not_understood
from airflow_provider_omgov.jobs.lineage.sql.statements import NAME, PARENS, WORD, Statement

_TABLE = r"(?:(?:TEMPORARY|TEMP|MATERIALIZED|EXTERNAL) )?(?:TABLE|VIEW) (?:IF EXISTS )?(?:ONLY )?"
_NAMES = rf"(?P<names>{NAME}(?: , {NAME})*) "
_UPKEEP = (
    "EXPIRE_SNAPSHOTS|REMOVE_ORPHAN_FILES|REWRITE_(?:DATA_FILES|MANIFESTS|POSITION_DELETE_FILES)|FAST_FORWARD"
    "|ROLLBACK_TO_(?:SNAPSHOT|TIMESTAMP)|(?:SET_CURRENT|CHERRYPICK)_SNAPSHOT|PUBLISH_CHANGES"
    "|COMPUTE_(?:TABLE|PARTITION)_STATS|SYNC_PARTITION_METADATA|FLUSH_METADATA_CACHE|VACUUM"
)
_OTHER_OBJECTS = "SCHEMA|DATABASE|NAMESPACE|CATALOG|INDEX|SEQUENCE|TYPE|DOMAIN|EXTENSION|ROLE|USER|STATISTICS|POLICY"
_MODIFIERS = r"(?:(?:OR|REPLACE|UNIQUE|CLUSTERED|NONCLUSTERED|COLUMNSTORE|BITMAP|EXTERNAL|TEMP|TEMPORARY) )*"
_MOVES_NO_DATA = "|".join(
    (
        r"(?:VACUUM|ANALY[SZ]E|OPTIMIZE|MSCK|REPAIR|REINDEX|CLUSTER|CHECKPOINT|REFRESH|INVALIDATE|COMPUTE|PRAGMA) ",
        r"(?:LOCK|UNLOCK|COMMIT|ROLLBACK|ABORT|SAVEPOINT|RELEASE|START TRANSACTION|CANCEL|KILL|UPDATE STATISTICS) ",
        r"(?:BEGIN|END) (?:$|(?:TRAN|TRANSACTION|WORK|ISOLATION|READ|DEFERRED|IMMEDIATE|EXCLUSIVE) )",
        r"(?:BEGIN|END) (?:TRY|CATCH) $",
        r"(?:THROW|RAISERROR|ASSERT|NOTIFY|FLUSH|DISCARD|ADMIN SET) ",
        r"(?:GRANT|REVOKE|DENY|COMMENT|SHOW|PRINT|DROP|DELETE|UNCACHE|CLEAR CACHE|CACHE|RESET|UNSET) ",
        r"ADD (?:JAR|FILE|ARCHIVE)S? ",
        r"USE (?:ROLE|WAREHOUSE|SECONDARY ROLES) \S",
        rf"CALL (?:{WORD} \. )?SYSTEM \. (?:{_UPKEEP}) \( ",
        rf"(?:CREATE|ALTER) {_MODIFIERS}(?:{_OTHER_OBJECTS}) (?!.*\b(?:CLONE|SWAP) )",
        r"ALTER (?:DEFAULT PRIVILEGES|SESSION|SYSTEM|WAREHOUSE) ",
    )
)
# Where a semicolon is left out, as T-SQL allows, a second statement would hide inside the first.
_HIDDEN_STATEMENT = re.compile(
    r" (?:INTO (?!0 )|INSERT (?!ON |, |\( |TO )|(?<!ON )UPDATE (?:\S+ ){1,9}?SET |(?:MERGE|EXEC|CALL|USE) [\w\"#]"
    rf"|CREATE (?:\w+ ){{0,3}}?(?:TABLE|VIEW|PROC|PROCEDURE) {NAME} (?:{PARENS} )?AS )"
)
_HARMLESS_ALTERATION = (
    r"(?:ADD|DROP|SET|UNSET|RESET|ALTER|MODIFY|CHANGE|OWNER|COMMENT|RECOVER|WRITE|COMPACT|ENABLE|DISABLE|ACTIVE"
    r"|INACTIVE|REFRESH|CLUSTER BY|ORDER BY|VALIDATE|REPLICA|PARTITION|DETACH|RENAME|TRUNCATE"
    r"|REPLACE (?:PARTITION|BRANCH|TAG|COLUMNS)|CREATE (?:OR REPLACE )?(?:BRANCH|TAG)"
    r"|EXECUTE (?:OPTIMIZE\w*|EXPIRE_SNAPSHOTS|REMOVE_ORPHAN_FILES|DROP_EXTENDED_STATS)) "
)
_MOVING_ALTERATION = re.compile(
    r"\b(?:SELECT|SWAP|EXCHANGE|SWITCH|ATTACH|MOVE|SET SCHEMA|RENAME TO) |^ALTER TABLE .* PARTITION \S+ FROM "
)
_BRINGS_ROWS = re.compile(r"\b(?:CLONE|COPY|TEMPLATE|(?<!STORED )AS|(?<!VALUES )FROM) ")
_STATEMENT_WORDS = {"insert", "update", "merge", "execute", "copy", "call", "table"}
_CHANGES_COLUMNS = (
    r"\b(?:ADD|DROP|ALTER|MODIFY|CHANGE|RENAME|REPLACE) "
    r"(?!(?:IF (?:NOT )?EXISTS |TEMPORARY )?(?:PARTITION|CONSTRAINT|PRIMARY KEY|FOREIGN KEY|UNIQUE) )"
)


@dataclass(frozen=True)
class Command:
    """What a statement does, and to which tables.

    `create` makes an empty table that is not marked as temporary. `attach` makes the second table, with its rows, a
    partition of the first. `alter` may change a table's columns, and brings in no data. `end` ends a transaction.
    """

    verb: Literal["create", "drop", "truncate", "rename", "swap", "attach", "alter", "end", "nothing"]
    tables: Sequence[exp.Table] = ()


@dataclass(frozen=True)
class Use:
    """A change of the current database or schema. With neither, they go back to what they were at the start."""

    database: str | None = None
    schema: str | None = None
    may_be_database: bool = False
    until_commit: bool = False


@dataclass(frozen=True)
class SetVariables:
    """SET or DECLARE. A variable that a query sets holds a table's values."""

    names: set[str]
    """The variables that it may set or read."""
    has_query: bool
    declared: set[str]


def recognize(statement: Statement) -> Command | Use | SetVariables | None:
    """Return what the statement does, or None if it has to be parsed."""
    if statement.match(r"(?:EXPLAIN|DESCRIBE|DESC) "):  # `EXPLAIN ANALYZE` runs its statement, and was rewritten
        return Command("nothing")
    if statement.match(r"CREATE (?:\w+ ){0,3}?(?:FUNCTION|MACRO) (?!AS )"):
        if _touches_tables(statement.text):
            raise not_understood("a function that reads or writes tables")
        return Command("nothing")
    command = _use(statement) or _on_tables(statement) or _set_variables(statement) or _housekeeping(statement)
    if command and _HIDDEN_STATEMENT.search(statement.shape):
        raise not_understood(f"a {statement.shape.split()[0]} that also writes, or that lacks its semicolon")
    return command


def _touches_tables(function: str) -> bool:
    """Whether a function's text has the words of a statement. Its body may be a string, in any language."""
    words = set(re.findall(r"\w+", function.lower()))
    return bool(words & _STATEMENT_WORDS) or {"select", "from"} <= words


def _housekeeping(statement: Statement) -> Command | None:
    if statement.match(r"(?:COMMIT|END|ROLLBACK) (?:$|TRANSACTION |WORK )"):
        return Command("end")
    return Command("nothing") if statement.match(_MOVES_NO_DATA) else None


def _on_tables(statement: Statement) -> Command | None:
    match, table = statement.match, statement.table
    if found := match(rf"CREATE (?:OR REPLACE |EXTERNAL |UNLOGGED )?TABLE (?:IF NOT EXISTS )?(?!#)({NAME}) "):
        has_rows = "SELECT " in statement.shape or _BRINGS_ROWS.search(re.sub(PARENS, "", statement.shape))
        return None if has_rows else Command("create", [table(found, 1)])
    if found := match(rf"DROP {_TABLE}{_NAMES}"):
        return Command("drop", _tables(statement, found))
    if found := match(rf"TRUNCATE (?:{_TABLE})?{_NAMES}(?!PARTITION )") or match(rf"DELETE FROM {_NAMES}$"):
        return Command("truncate", _tables(statement, found))
    if match("TRUNCATE "):
        return Command("nothing")
    alter = rf"ALTER {_TABLE}({NAME}) "
    if found := match(rf"{alter}RENAME (?:TO |AS )?({NAME}) $") or match(rf"RENAME TABLE ({NAME}) TO ({NAME}) $"):
        return Command("rename", [table(found, 1), _new_name(statement, found)])
    if found := match(rf"{alter}SET SCHEMA ({WORD}) $"):
        old, schema = table(found, 1), table(found, 2).this
        return Command("rename", [old, exp.Table(this=old.this, db=schema, catalog=old.args.get("catalog"))])
    if found := match(r"EXEC(?:UTE)? (?:SYS \. )?SP_RENAME (' ), (' )$"):
        return Command("rename", [table(found, 1), _in_same_schema(table(found, 1), table(found, 2))])
    if found := match(rf"{alter}SWAP WITH ({NAME}) $"):
        return Command("swap", [table(found, 1), _new_name(statement, found)])
    if found := match(rf"{alter}ATTACH PARTITION ({NAME}) (?:FOR VALUES |DEFAULT $)"):
        return Command("attach", [table(found, 1), table(found, 2)])
    if (found := match(alter + _HARMLESS_ALTERATION)) and not _MOVING_ALTERATION.search(statement.shape):
        changes_columns = re.search(_CHANGES_COLUMNS, statement.shape[found.end(1) :])
        return Command("alter", [table(found, 1)]) if changes_columns else Command("nothing")
    return None


def _new_name(statement: Statement, found: re.Match[str]) -> exp.Table:
    """The second table of a rename or a swap."""
    old, new = statement.table(found, 1), statement.table(found, 2)
    is_trino_view = statement.dialect == "trino" and not statement.match("ALTER TABLE ")
    return new if is_trino_view or statement.dialect in RENAMES_INTO_CURRENT_SCHEMA else _in_same_schema(old, new)


def _in_same_schema(old: exp.Table, new: exp.Table) -> exp.Table:
    """The new name, with the old one's database and schema where it has none."""
    return exp.Table(this=new.this, **{it: new.args.get(it) or old.args.get(it) for it in ("db", "catalog")})


def _tables(statement: Statement, found: re.Match[str]) -> list[exp.Table]:
    return [statement.table(it, 0) for it in re.compile(NAME).finditer(statement.shape, *found.span("names"))]


def _use(statement: Statement) -> Use | None:
    dialect = statement.dialect
    if statement.match(r"RESET (?:SEARCH_PATH|ALL) $|SET (?:SESSION )?SEARCH_PATH (?:=|TO) DEFAULT $"):
        return Use()
    if found := statement.match(r"SET (LOCAL |SESSION )?(?:SEARCH_PATH|SCHEMA) (?:= |TO )?(.+)"):
        *catalog, schema = _first_name(statement, found, 2)
        return Use(next(iter(catalog), None), schema, until_commit=found[1] == "LOCAL ")
    if found := statement.match(r"(?:ALTER SESSION )?SET CURRENT[_ ]SCHEMA (?:= )?(.+)"):
        return Use(schema=_first_name(statement, found, 1)[-1])
    if found := statement.match(r"(?:SET|USE) CATALOG (?:= )?(.+)|SET SPARK \. SQL \. DEFAULTCATALOG = (.+)"):
        return Use(database=_first_name(statement, found, found.lastindex or 1)[-1])
    found = statement.match(r"USE (?!(?:ROLE|WAREHOUSE|SECONDARY) \S)(?:(DATABASE|SCHEMA|NAMESPACE) (?=[^.]))?(.+)")
    if not found:
        return None
    match _first_name(statement, found, 2):
        case [database, schema]:
            return Use(database, schema)
        case [name] if name.lower().startswith("catalog "):  # StarRocks: USE 'CATALOG name'
            return Use(database=name.split(maxsplit=1)[-1])
        case [name] if dialect in TSQL or (dialect == "snowflake" and found[1] != "SCHEMA"):
            return Use(name, "dbo" if dialect in TSQL else "public")
        case [name] if found[1] == "DATABASE" and dialect not in SPARK:
            return Use(database=name)
        case [name]:
            return Use(schema=name, may_be_database=dialect in USES_CATALOG_OR_SCHEMA and found[1] != "SCHEMA")
    raise not_understood("this USE statement")


def _first_name(statement: Statement, found: re.Match[str], group: int) -> list[str]:
    """The parts of the first name in a list, which may also stand in one string. `$user` is passed over."""
    if not re.fullmatch(r"[^\s$@(]+(?: [.,-] [^\s$@(]+)* ", found[group]):
        raise not_understood(f"this {statement.shape.split()[0]} statement")
    text = "".join(token.text for token in statement.tokens_in(*found.span(group)))
    names = (name.strip(' "') for name in text.split(","))
    return next((name for name in names if name != "$user"), "public").split(".")


def _set_variables(statement: Statement) -> SetVariables | None:
    if not statement.match("(?:SET|DECLARE) "):
        return None
    words = [token.text.casefold() for token in statement.tokens]
    if {"search_path", "current_schema"}.intersection(words):
        raise not_understood("this change of the current schema")
    query = words.index("select") if "select" in words else len(words)
    marked = (word for mark, word in pairwise(words) if mark == "@")
    names = {word for word in (*words[1:query], *marked) if word.isidentifier()}
    declared = statement.match(r"DECLARE (?:OR REPLACE )?(?:VARIABLE |VAR )?(\w+(?: , \w+)*) ")
    return SetVariables(names, query < len(words), set(declared[1].casefold().split(" , ")) if declared else set())
