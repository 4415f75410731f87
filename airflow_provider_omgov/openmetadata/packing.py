"""Fits state of any size into custom properties that the search engine can index.

It refuses a whole document in which one value is above 32,766 bytes, but takes each cell of a table by itself.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.names import OVERFLOW_PROPERTY, STATE_PROPERTY

PACKED_FORMAT = 2
OVERFLOW_COLUMN = "part"
MAX_VALUE_BYTES = 30_000  # OpenSearch indexes a value with its path in front
MAX_STATE_BYTES = 64 * 2**20
_START = f'{{"v":{PACKED_FORMAT},"packed":"'
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError, zlib.error)


def pack(text: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The custom properties that hold this JSON, on an asset that now has those `stored`."""
    if len(content := text.encode(errors="surrogatepass")) <= MAX_VALUE_BYTES:
        return {STATE_PROPERTY: text}
    if len(content) > MAX_STATE_BYTES:
        raise ConfigurationError(f"this provider's notes on it would pass {MAX_STATE_BYTES >> 20} MiB; exclude it")
    with suppress(*MALFORMED):  # builds of zlib compress differently, and that is no change
        if unpack(json.loads(stored[STATE_PROPERTY]), stored) == content:
            return {name: stored[name] for name in (STATE_PROPERTY, OVERFLOW_PROPERTY) if name in stored}
    packed = base64.b64encode(zlib.compress(content)).decode()
    first, *more = (packed[at : at + MAX_VALUE_BYTES] for at in range(0, len(packed), MAX_VALUE_BYTES))
    overflow = {"columns": [OVERFLOW_COLUMN], "rows": [{OVERFLOW_COLUMN: part} for part in more]}
    return {STATE_PROPERTY: f'{_START}{first}"}}'} | ({OVERFLOW_PROPERTY: overflow} if more else {})


def unpack(head: Mapping[str, Any], stored: Mapping[str, Any]) -> bytes:
    """The JSON that starts in `head` and goes on in an asset's overflow. Raises one of MALFORMED unless it is whole."""
    rows = stored.get(OVERFLOW_PROPERTY, {}).get("rows", ())
    packed = base64.b64decode("".join((head["packed"], *(row[OVERFLOW_COLUMN] for row in rows))), validate=True)
    inflater = zlib.decompressobj()
    content = inflater.decompress(packed, MAX_STATE_BYTES + 1)
    if not inflater.eof or inflater.unused_data or len(content) > MAX_STATE_BYTES:
        raise ValueError("cut off, lengthened or too large")
    return content


def is_packed(text: str) -> bool:
    return '"packed"' in text[: 2 * len(_START)]
