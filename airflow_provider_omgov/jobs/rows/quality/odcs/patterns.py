"""The standard's patterns, which are ECMAScript's, as the RE2 patterns that tests take."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_omgov.jobs.rows.quality.odcs.draft import CannotCheck

_BYTE = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
FORMATS = {
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "email": r"^[^@\s]+@[^@\s.]+(\.[^@\s.]+)+$",
    "ipv4": rf"^{_BYTE}(\.{_BYTE}){{3}}$",
    "hostname": rf"^{_LABEL}(\.{_LABEL})*\.?$",
    "uri": r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$",
}


def re2_pattern(text: str) -> str:
    pattern = re.sub(r"\\u([0-9a-fA-F]{4})|\\.", lambda it: rf"\x{{{it[1]}}}" if it[1] else it[0], text)
    try:
        pc.match_substring_regex(pa.array([""]), pattern)  # Arrow's are RE2's too
    except pa.ArrowInvalid:
        raise CannotCheck("RE2 does not accept its pattern; it has no look-around or back-references") from None
    return pattern


def matching(pattern: str, values: Sequence[str | None]) -> list[str | None]:
    texts = pa.array(values, pa.string())
    return texts.filter(pc.match_substring_regex(texts, pattern)).to_pylist()
