"""Rewrites everyday SQL that sqlglot cannot parse as SQL that it can, and that moves the same data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from sqlglot.tokens import Token, TokenType

from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError
from airflow_provider_omgov.jobs.lineage.sql.statements import MAX_TOKENS, NAME, PARENS, WORD, Statement

CREATE = rf"CREATE (?P<how>(?:\w+ ){{0,6}}?)(?:TABLE|VIEW) (?:IF NOT EXISTS )?(?P<name>{NAME}) "
_QUERY = r"(?:\( )*(?:SELECT|WITH|VALUES|FROM|TABLE) "
_BEFORE_QUERY = r"(?:^|(?:\(|\b(?:AS|UNION|ALL|DISTINCT|EXCEPT|INTERSECT)) )"
_STORAGE_OPTIONS = rf"(?!\()(?:(?!(?:SELECT|TO|INHERITS|LIKE|CLONE|COPY) |AS {_QUERY})(?:{PARENS}|[^\s()]+) )+"
_INSERT = rf"\b(?:INTO|OVERWRITE) (?:TABLE )?{NAME} (?:(?:PARTITION )?{PARENS} |BY NAME ){{0,2}}"

# A pattern of the statement's shape, and the words that replace it or its group `old`. They apply in this order.
_REWRITES = (
    # Words before a statement that is then run as it stands
    (r"^(?:(?:BEGIN|END) (?:TRY|CATCH) )+(?=.)", ""),
    (rf"^IF OBJECT_ID {PARENS} IS NOT NULL (?=(?:BEGIN )?DROP )|^IF @ ?@ TRANCOUNT > 0 (?=ROLLBACK |COMMIT )", ""),
    (r"^(?:BEGIN )+(?=(?:INSERT|UPDATE|MERGE|DELETE|WITH|CREATE|DROP|TRUNCATE|SELECT|SET) )", ""),
    (r"^EXPLAIN (?:ANALY[SZ]E (?:VERBOSE )?|\( (?=[^()]*ANALY[SZ]E )[^()]*\) )", ""),
    (r"^SUBMIT TASK .*?\bAS (?=(?:INSERT|CREATE|CACHE) )", ""),
    # Other words for the same statement
    (r"^REPLACE (?=TABLE )", "CREATE OR REPLACE"),
    (r"^(?:REPLACE|UPSERT) (?=INTO )", "INSERT"),
    (r"^(?:INSERT|UPDATE) (?P<old>(?:LOW|HIGH)_PRIORITY )", ""),
    (rf"^ALTER TABLE {NAME} (?P<old>RENAME ){WORD} TO ", "RENAME COLUMN"),
    (r"^MERGE (?P<old>WITH SCHEMA EVOLUTION )", ""),
    (r" THEN (?:INSERT|UPDATE) (?P<old>(?:ALL )?BY NAME )", "*"),
    (rf"^CACHE (?:LAZY )?TABLE {NAME} (?P<old>(?:OPTIONS {PARENS} )?(?:AS )?)(?={_QUERY})", "AS"),
    (rf"^(?P<old>CACHE (?:LAZY )?TABLE ){NAME} AS ", "CREATE TEMPORARY VIEW"),
    (rf"{_BEFORE_QUERY}(?P<old>TABLE )(?!FROM |[(,)])", "SELECT * FROM"),
    # How the data is stored, loaded or joined
    (rf"^{CREATE}(?:{PARENS} )?(?P<old>{_STORAGE_OPTIONS})AS {_QUERY}", ""),
    (rf"^{CREATE}{PARENS} (?!.*\b(?:AS|PARTITIONED|PARTITION OF|LOCATION) )(?P<old>{_STORAGE_OPTIONS})$", ""),
    (r"^CREATE (?:\w+ ){0,6}?VIEW .* (?P<old>WITH (?:(?:NO )?DATA|(?:CASCADED |LOCAL )?CHECK OPTION) )$", ""),
    (r" (?P<old>TEMPORARY )PARTITION \( ", ""),
    (rf"{_INSERT}(?P<old>OVERRIDING SYSTEM VALUE |IF NOT EXISTS |WITH \( TABLOCKX? \) )", ""),
    (rf"^INSERT INTO {NAME} (?P<old>@ {WORD} )", ""),  # a branch, in Trino
    (rf" ON CONFLICT (?P<old>{PARENS} )DO ", ""),
    (rf"{_INSERT}(?P<old>WITH LABEL (?!AS ){WORD} )", ""),
    (rf"{_INSERT}(?P<old>PROPERTIES {PARENS} )", ""),
    (r"\bJOIN (?P<old>\[ (?:BROADCAST|SHUFFLE|BUCKET|COLOCATE|UNREORDER) \] )", ""),
)
_AFTER_FROM = {"WHERE", "GROUP BY", "HAVING", "ORDER BY", "SORT BY", "CLUSTER BY", "DISTRIBUTE BY", "LIMIT", "LATERAL"}


def rewrite(statement: Statement) -> Iterator[Statement]:
    """Yield the statement in a form that sqlglot parses: one statement, or one for each table that it writes."""
    for pattern, words in _REWRITES:
        statement = statement.rewritten(pattern, words)
    yield from _split_inserts(statement) or _split_renames(statement) or [statement]


def _split_renames(statement: Statement) -> list[Statement]:
    """Split MySQL's `RENAME TABLE a TO b, c TO a` into one statement for each pair."""
    if not statement.match("RENAME TABLE "):
        return []
    pairs = groupby(statement.tokens[2:], lambda it: it.token_type == TokenType.COMMA)
    return [replace(statement, tokens=[*statement.tokens[:2], *pair]) for is_comma, pair in pairs if not is_comma]


def _split_inserts(statement: Statement) -> list[Statement]:
    """Split Spark's `[WITH …] FROM a INSERT … SELECT … INSERT … SELECT …` into inserts with that FROM."""
    if not statement.match("(?:FROM|WITH) "):
        return []
    tokens = statement.tokens
    outer = {
        at: it.text.upper() for at, (it, depth) in enumerate(zip(tokens, statement.depths(), strict=True)) if not depth
    }
    inserts = [at for at, word in outer.items() if word == "INSERT"]
    source = next((at for at, word in outer.items() if word == "FROM"), len(tokens))
    if not inserts or inserts[0] < source:
        return []

    def with_source(start: int, end: int) -> list[Token]:
        rest = next((at for at in range(start, end) if outer.get(at) in _AFTER_FROM), end)
        return [*tokens[:source], *tokens[start:rest], *tokens[source : inserts[0]], *tokens[rest:end]]

    if len(inserts) * inserts[0] > MAX_TOKENS:
        raise TraceError(f"its inserts together have more than the limit of {MAX_TOKENS:,} words and signs; split it")
    return [replace(statement, tokens=with_source(*ends)) for ends in pairwise([*inserts, len(tokens)])]
