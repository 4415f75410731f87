"""Rows for Spark to write, and what it reads back."""

import datetime as dt
import json
import math
from decimal import Decimal

from pyspark.sql import types

EVERY_TYPE = """
    SELECT * FROM VALUES
    (1, true, 9007199254740993L, 0.5F, 0.1D, 12.34BD, CAST('1234567890123456789012345678.9' AS DECIMAL(38, 10)),
     '서울역', X'ff00', DATE'2025-01-04', TIMESTAMP'2025-01-04 05:06:07.123456',
     TIMESTAMP_NTZ'1969-12-31 23:59:58.999999', array(1, NULL), map('k', 1.5BD), map(7, array('x')),
     named_struct('at', TIMESTAMP'2020-01-01', 'tags', array('a')), array(named_struct('x', 1), NULL)),
    (2, false, -1L, CAST('NaN' AS FLOAT), CAST('-Infinity' AS DOUBLE), -0.01BD, -1, '', X'fe', DATE'9999-12-31',
     TIMESTAMP'9999-12-31 23:59:59.999999', TIMESTAMP_NTZ'1600-01-01 00:00:00', array(), map(), map(),
     named_struct('at', TIMESTAMP'9999-12-31', 'tags', NULL), array()),
    (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    AS t(id, flag, big, ratio, real, price, wide, txt, bin, day, moment, local, xs, by_text, by_number, nested, points)
"""
VARIANTS = """
    SELECT id, concat('row ', id) AS txt, v, named_struct('inner', v) AS held FROM VALUES
    (1, parse_json('{"a": 1, "b": {"c": [1, 2.5, null, "역"]}, "n": 12345678901234567890}')),
    (2, parse_json('{"a": 300, "b": {"c": [], "d": true}, "e": -1.5e300}')),
    (3, parse_json(concat('{"a": "', repeat('long ', 60), '"}'))),
    (4, parse_json('[{"a": 70000}, false, 5000000000]')), (5, parse_json('null')), (6, NULL),
    (7, CAST(DATE'2025-01-04' AS VARIANT)), (8, CAST(X'ff00' AS VARIANT)), (9, CAST(0.5F AS VARIANT)),
    (10, parse_json('{}')) AS t(id, v)
"""


def numbered(start, end):
    return f"SELECT int(id) AS id, concat('역 ', id) AS txt, int(id % 2) AS part FROM range({start}, {end})"


def cell(value, kind):
    """A value in the form that the manual gives for samples."""
    if value is None:
        return None
    if isinstance(kind, types.StructType):
        return {field.name: cell(item, field.dataType) for field, item in zip(kind, value, strict=True)}
    if isinstance(kind, types.ArrayType):
        return [cell(item, kind.elementType) for item in value]
    if isinstance(kind, types.MapType):
        return {str(key): cell(item, kind.valueType) for key, item in value.items()}
    if isinstance(kind, types.VariantType):
        return value.toJson()
    if isinstance(value, dt.date):
        return value.isoformat() + ("+00:00" if isinstance(kind, types.TimestampType) else "")
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, bytes | bytearray):
        return f"0x{value.hex()}"
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


def contents(frame):
    return {"columns": frame.columns, "rows": [list(cell(row, frame.schema).values()) for row in frame.collect()]}
