"""Values as SQL. This is the only way in which a person's text enters one of our queries."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import Any

import duckdb

Value = str | int | float | Decimal


def literal(value: Value) -> str:
    if isinstance(value, str):
        parts = ["'" + part.replace("'", "''") + "'" for part in value.split("\0")]  # NUL would end the query
        return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"
    if isinstance(value, float):
        return f"'{repr(value).replace('inf', 'Infinity').replace('nan', 'NaN')}'::DOUBLE"
    whole, _, fraction = (text := f"{Decimal(value):f}").lstrip("-").partition(".")
    if not fraction and abs(int(whole)) < 2**63:
        return text
    return f"'{text}'::DECIMAL({len(whole.lstrip('0')) + len(fraction)}, {len(fraction)})"


def is_among(expression: str, values: Iterable[Value]) -> str:
    listed = ", ".join(map(literal, dict.fromkeys(values)))
    return f"{expression} IN ({listed})" if listed else "false"


def evaluated(expression: str, texts: Iterable[str]) -> list[Any]:
    """An expression's value for each text `x`. DuckDB works it out, so a parameter means the same on any engine."""
    with _calculator().cursor() as cursor:
        found = cursor.execute(f"SELECT {expression} FROM unnest($1::VARCHAR[]) given(x)", [list(texts)])
        return [value for (value,) in found.fetchall()]


@cache
def _calculator() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")
