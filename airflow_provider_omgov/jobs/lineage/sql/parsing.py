"""sqlglot's tokenizer and parser, changed so that they lose nothing and always end."""

import logging
from functools import cache
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.parser import Parser
from sqlglot.tokens import Tokenizer

from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError

DROPPED = "dropped"
"""The key under which a function keeps the arguments that sqlglot has no place for."""
_NODES_PER_TOKEN = 4
_SPARE_NODES = 20_000

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # it logs statements, literals and all


@cache
def grammar(dialect: str) -> Dialect:
    """The sqlglot dialect that parses ours. sqlglot's Athena is only a switch between two others."""
    return Dialect.get_or_raise("trino" if dialect == "athena" else dialect)


def new_tokenizer(dialect: str) -> Tokenizer:
    return _tokenizer_class(dialect)(dialect=grammar(dialect))


def new_parser(dialect: str, tokens: int) -> Parser:
    """Return a parser for one statement of so many tokens. It gives up where it would backtrack for too long."""
    parser: Any = grammar(dialect).parser()
    validate, nodes_left = parser.validate_expression, _SPARE_NODES + _NODES_PER_TOKEN * tokens

    def on_node(node: exp.Expression, arguments: list[Any] | None = None) -> exp.Expression:
        nonlocal nodes_left
        nodes_left -= 1
        if nodes_left < 0:  # each JOIN without ON doubles its backtracking
            raise TraceError("it takes too long to parse; give each JOIN its ON, or move nested parts to a WITH")
        validate(node, arguments)
        if arguments:
            _keep_dropped(node, arguments)
        return node

    parser.validate_expression = on_node
    return parser


def _keep_dropped(function: exp.Expression, arguments: list[Any]) -> None:
    dropped = [it for it in arguments if isinstance(it, exp.Expression) and not it.parent and it is not function]
    if function.args.get("unit"):  # as `day` in DATEADD(day, 1, due)
        dropped = [it for it in dropped if not isinstance(it, exp.Column)]
    if dropped := [it for it in dropped if it.find(exp.Column)]:
        function.set(DROPPED, dropped)


@cache
def _tokenizer_class(dialect: str) -> type[Tokenizer]:
    """The dialect's tokenizer without two faults.

    It turns all that follows a word such as CALL into one string, and it misreads E'it\\'s'.
    """
    changes = {"COMMANDS": set(), "BYTE_STRING_ESCAPES": ["'", "\\"]}
    return type("Tokenizer", (grammar(dialect).tokenizer_class,), changes)
