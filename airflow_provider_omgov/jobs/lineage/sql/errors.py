"""The errors of tracing. Their messages name tables, columns and keywords, and never a literal."""

import re

from sqlglot import exp

from airflow_provider_omgov.common.errors import ConfigurationError


class TraceError(ConfigurationError):
    """A statement that cannot be traced. `line` is that of the part at fault, where the parser recorded one."""

    def __init__(self, message: str, node: exp.Expression | None = None) -> None:
        super().__init__(message)
        lines = (it.meta.get("line") for it in node.find_all(exp.Identifier)) if node else ()
        self.line: int | None = next(filter(None, lines), None)


def not_understood(what: str, node: exp.Expression | None = None) -> TraceError:
    return TraceError(f"lineage cannot be read from {what}; check dialect, or leave it out and declare its edges", node)


def keywords(node: exp.Expression) -> str:
    """The kind of a node as SQL words, such as MATCH RECOGNIZE."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
