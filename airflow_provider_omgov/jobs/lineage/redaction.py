"""SQL without its literals and comments. Everybody who sees an edge sees its SQL, and a literal may be a password.

The SQL need not parse. Dialects disagree about where a string or a comment ends, so where the dialect is not known, a
piece of text is shown only if all of them take it for code. sqlglot's tokenizers would not do: they end the strings
E'it\\'s' and q'[it's]' too early.
"""

import re
from collections.abc import Container, Iterator

MAX_SQL_CHARACTERS = 100_000

# Whatever is never closed runs to the end of the text.
_PLAIN = r"{0}(?:[^{0}]|{0}{0})*{0}?"
_ESCAPED = r"{0}(?:[^{0}\\]|\\.?|{0}{0})*{0}?"
_STRING, _ESCAPED_STRING = _PLAIN.format("'"), _ESCAPED.format("'")
_ESCAPED_STRINGS = "|".join(map(_ESCAPED.format, "'\""))
_DOUBLE_QUOTED, _BACKTICKED = _PLAIN.format('"'), _PLAIN.format("`")
_DOLLARS = r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)"
_TRIPLE_QUOTED = r"(?P<quotes>'''|\"\"\")(?:\\.?|[^\\])*?(?:(?P=quotes)|\Z)"
_ORACLE_STRING = r"n?q'(?:\[.*?\]'|\(.*?\)'|\{.*?\}'|<.*?>'|(?P<mark>[^\[({<]).*?(?P=mark)'|.*)"
_BLOCK = r"/\*.*?(?:\*/|\Z)"
_NESTED_BLOCK = r"/\*(?:(?:(?!/\*).)*?\*/|.*)"  # with a comment inside it, all the rest is hidden
_NUMBER = r"\d[\w.]*"
_CODE = r"(?:group|order)\s+by\s+\d\d?\b(?:\s*,\s*\d\d?\b)*(?!\.)|\w[\w$]*"


def _lexer(strings: str, comments: str, names: str) -> re.Pattern[str]:
    pattern = rf"(?P<literal>{strings}|{_NUMBER})|(?P<comment>--[^\n]*|{comments})|{names}|{_CODE}"
    return re.compile(pattern, re.DOTALL | re.IGNORECASE)


_LEXERS = {
    ("trino", "presto"): _lexer(_STRING, _BLOCK, _DOUBLE_QUOTED),
    ("postgres", "duckdb"): _lexer(f"e{_ESCAPED_STRING}|{_STRING}|{_DOLLARS}", _NESTED_BLOCK, _DOUBLE_QUOTED),
    ("mysql", "starrocks", "doris"): _lexer(_ESCAPED_STRINGS, rf"#[^\n]*|{_BLOCK}", _BACKTICKED),
    ("spark", "databricks"): _lexer(f"r{_STRING}|r{_DOUBLE_QUOTED}|{_ESCAPED_STRINGS}", _NESTED_BLOCK, _BACKTICKED),
    ("bigquery",): _lexer(f"{_TRIPLE_QUOTED}|{_ESCAPED_STRINGS}", rf"#[^\n]*|{_BLOCK}", _BACKTICKED),
    ("snowflake",): _lexer(f"{_ESCAPED_STRING}|{_DOLLARS}", rf"//[^\n]*|{_BLOCK}", _DOUBLE_QUOTED),
    ("tsql",): _lexer(_STRING, _NESTED_BLOCK, rf"{_DOUBLE_QUOTED}|\[[^\]]*\]?"),
    ("oracle",): _lexer(f"{_ORACLE_STRING}|{_STRING}", _BLOCK, _DOUBLE_QUOTED),
}
_LONG_LIST = re.compile(r"\?(?:\s*,\s*\?){10,}")


def redact(sql: str, names: Container[str] = (), dialect: str | None = None) -> str:
    """Return the SQL with `?` for each literal, and no comments. Double-quoted `names` (in lower case) stay."""
    text = sql[:MAX_SQL_CHARACTERS].replace("\0", " ")  # the server cannot store NUL
    lexers = [lexer for dialects, lexer in _LEXERS.items() if dialect in dialects] or _LEXERS.values()
    pieces, at = [], 0
    for start, end, is_literal in sorted({span for lexer in lexers for span in _hidden(text, names, lexer)}):
        if start >= at:
            pieces += [text[at:start], " "]
        if is_literal:  # also where it overlaps what another dialect takes for a comment
            pieces[-1] = "?"
        at = max(at, end)
    lines = (line.rstrip() for line in "".join([*pieces, text[at:]]).splitlines())
    shown = _LONG_LIST.sub("?, …", "\n".join(filter(None, lines))).strip()
    return shown if len(text) == len(sql) else f"{shown[: MAX_SQL_CHARACTERS - 1]}…"


def _hidden(text: str, names: Container[str], lexer: re.Pattern[str]) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each literal and comment, and whether it is a literal."""
    for found in lexer.finditer(text):
        literal = found["literal"]
        if found["comment"] or (literal and not (literal[0] == '"' and literal[1:-1].casefold() in names)):
            yield found.start(), found.end(), bool(literal)
