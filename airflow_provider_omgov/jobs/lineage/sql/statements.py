"""A script as statements of tokens, each parsed by itself and within limits.

sqlglot's tokenizer and parser are changed so that they lose nothing and always end.
"""

import logging
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate, groupby
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.parser import Parser
from sqlglot.tokens import Token, Tokenizer, TokenType

from airflow_provider_omgov.jobs.lineage.sql.dialects import TSQL
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, not_understood

MAX_CHARACTERS = 2_000_000
MAX_TOKENS = 500_000
MAX_DEPTH = 100
DROPPED = "dropped"
"""The key under which a function keeps the arguments that sqlglot has no place for."""
_NODES_PER_TOKEN = 4
_SPARE_NODES = 20_000

WORD = r"[^\s().,'#]+"
NAME = rf"(?!IF )(?:# )*{WORD}(?: (?:\. \.|[.-]) {WORD})*(?! [.-] )"
PARENS = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
"""Patterns for a statement's `shape`: one word, a dotted name, and a pair of parentheses with what they hold."""

_STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
_GO = r"(?im)^[ \t]*(go)[ \t\r]*(?:$|--|;)"
_RUN_COMMENT = r"(?is)!.*\bselect\b"
_NESTING = {
    **dict.fromkeys((TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE), 1),
    **dict.fromkeys((TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE), -1),
}

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # it logs statements, literals and all


@dataclass(frozen=True, eq=False)
class Statement:
    tokens: list[Token]
    dialect: str
    script: str
    """The text that the tokens are from."""
    start: int
    end: int
    line: int

    @property
    def text(self) -> str:
        return self.script[self.start : self.end]

    @cached_property
    def shape(self) -> str:
        """Its tokens in upper case, each followed by a space. A string is `'`, a number `0` and a quoted name `"`."""
        return "".join(f"{_shape(token)} " for token in self.tokens)

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.match(pattern, self.shape)

    def tokens_in(self, start: int, end: int) -> list[Token]:
        """The tokens of a stretch of the shape."""
        return self.tokens[bisect_left(self._offsets, start) : bisect_left(self._offsets, end)]

    def rewritten(self, pattern: str, words: str) -> "Statement":
        """Return the statement with `words` in place of each match in its shape, or of the match's group `old`."""
        tokens: list[Token] = []
        at = 0
        for found in re.finditer(pattern, self.shape):
            start, end = found.span("old" if "old" in found.re.groupindex else 0)
            tokens += [*self.tokens_in(at, start), *self._tokens_of(words)]
            at = end
        return replace(self, tokens=tokens + self.tokens_in(at, len(self.shape))) if at else self

    def table(self, found: re.Match[str], group: int | str) -> exp.Table:
        """The table that a group of a match names. A string may hold the name, as in `sp_rename 'sales.orders', …`."""
        tokens = self.tokens_in(*found.span(group))
        table = self._parse(self._tokens_of(tokens[0].text) if found[group] == "' " else tokens, exp.Table)
        assert isinstance(table, exp.Table)
        return table

    def depths(self) -> Iterator[int]:
        """For each token, how many brackets are open after it."""
        return accumulate(_NESTING.get(token.token_type, 0) for token in self.tokens)

    def parse(self) -> exp.Expression:
        if max(self.depths()) > MAX_DEPTH:
            raise TraceError(f"it nests deeper than the limit of {MAX_DEPTH} brackets; move a part to a WITH")
        tree = self._parse(self.tokens, None)
        self._check_names(tree)
        return tree

    def _check_names(self, tree: exp.Expression) -> None:
        """Refuse a literal that sqlglot took for the name of a table or a column, since errors quote names."""
        literals = {it.start for it in self.tokens if it.token_type in _STRINGS or it.token_type == TokenType.NUMBER}
        for name in tree.find_all(exp.Identifier, exp.Literal) if literals else ():
            if name.meta.get("start") not in literals:
                continue
            if isinstance(name.parent, exp.Table):  # FROM 'orders.csv'
                raise not_understood("a file", name)
            if name.arg_key in ("columns", "using") or isinstance(name.parent, exp.Schema | exp.ColumnDef | exp.Column):
                raise TraceError("it has a literal where a column's name belongs", name)

    def _parse(self, tokens: list[Token], kind: type[exp.Expression] | None) -> exp.Expression:
        parser = _new_parser(self.dialect, len(tokens))
        try:
            [tree] = parser.parse_into(kind, tokens, self.script) if kind else parser.parse(tokens, self.script)
        except (TraceError, RecursionError):
            raise
        except Exception as error:  # its message quotes the text, and some faults escape as other kinds of error
            line = error.errors[0].get("line") if isinstance(error, ParseError) and error.errors else None
            raise _unreadable(self.dialect, line or self.line) from None
        if tree is None or isinstance(tree, exp.Command):
            raise not_understood(f"this {self.shape.split()[0]} statement")
        return normalize_identifiers(tree, dialect=_grammar(self.dialect))

    def _tokens_of(self, words: str) -> list[Token]:
        tokenizer = _tokenizer_class(self.dialect)(dialect=_grammar(self.dialect))
        return [Token(it.token_type, it.text, self.line) for it in tokenizer.tokenize(words)]

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(_shape(token)) + 1 for token in self.tokens), initial=0))


def check_size(script: str) -> None:
    """Refuse a script before it takes too much time and memory. Its tokens are counted roughly, but at little cost."""
    if len(script) > MAX_CHARACTERS:
        raise TraceError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters; split it")
    if sum(1 for _ in re.finditer(r"\w+|\S", script)) > MAX_TOKENS:
        raise TraceError(f"it has more than the limit of {MAX_TOKENS:,} words and signs; split it")


def split(script: str, dialect: str) -> Iterator[Statement]:
    tokenizer = _tokenizer_class(dialect)(dialect=_grammar(dialect))
    try:
        tokens = [token for token in tokenizer.tokenize(script) if token.token_type != TokenType.HINT]
    except TokenError:  # its message quotes the text
        read = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        raise _unreadable(dialect, script.count("\n", 0, len(script) - len(script[read:].lstrip())) + 1) from None
    if dialect == "mysql" and any(re.match(_RUN_COMMENT, it) for token in tokens for it in token.comments):
        raise TraceError("it has a query in a /*! comment, which MySQL runs; take it out of the comment")
    batch_ends = {it.start(1) for it in re.finditer(_GO, script)} if dialect in TSQL else ()
    for is_end, group in groupby(tokens, lambda it: it.token_type == TokenType.SEMICOLON or it.start in batch_ends):
        if not is_end:
            own = list(group)
            yield Statement(own, dialect, script, own[0].start, own[-1].end + 1, own[0].line)


def _unreadable(dialect: str, line: int) -> TraceError:
    return TraceError(
        f"it cannot be read as {dialect or 'ansi'} SQL at line {line}; check dialect, or leave that statement out"
    )


def _shape(token: Token) -> str:
    if token.token_type in _STRINGS:
        return "'"
    if token.token_type == TokenType.IDENTIFIER:
        return '"'
    return "0" if token.text[:1].isdigit() else token.text.upper()


@cache
def _grammar(dialect: str) -> Dialect:
    """The sqlglot dialect that parses ours. sqlglot's Athena is only a switch between two others."""
    return Dialect.get_or_raise("trino" if dialect == "athena" else dialect)


def _new_parser(dialect: str, tokens: int) -> Parser:
    """Return a parser for one statement of so many tokens. It gives up where it would backtrack for too long."""
    parser: Any = _grammar(dialect).parser()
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
    return type("Tokenizer", (_grammar(dialect).tokenizer_class,), changes)
