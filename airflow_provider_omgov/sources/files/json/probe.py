"""Tells from a file's start whether it is JSON, and whether it holds rows."""

import io
import re

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.json.blocks import find_rows, utf8_pieces
from airflow_provider_omgov.sources.stores import File, Store

_PROBE_BYTES = 2**18
_BLANK = b" \t\r\n\x1e\xef\xbb\xbf"
_FIRST_KEY = re.compile(rb'(\[\s*)?\{\s*"')


def starts_like_json(start: bytes) -> bool:
    """Whether a file's first bytes, gzipped or not, open an object or an array of them."""
    return bool(_FIRST_KEY.match(_text_of(start)[0]))


def holds_rows(store: Store, file: File) -> bool:
    """Whether a file starts like a table: with an array of objects, or with one object and then another."""
    text, is_damaged = _text_of(store.read(file, 0, _PROBE_BYTES))
    if is_damaged and file.size <= _PROBE_BYTES:  # a range may end inside gzip's data, but a whole file may not
        return True  # so that it is refused by name
    if text.startswith(b"["):
        return text[1:].lstrip(_BLANK).startswith(b"{")
    ends = find_rows(text)[1]
    return text.startswith(b"{") and len(ends) > 0 and text[ends[0] :].lstrip(_BLANK + b",").startswith(b"{")


def _text_of(start: bytes) -> tuple[bytes, bool]:
    """The text without its leading blanks, and whether decoding it stopped at a fault."""
    text, is_damaged = bytearray(), False
    try:
        for piece in utf8_pieces(io.BytesIO(start), "", 2**10):
            text += piece
            if len(text) >= _PROBE_BYTES:
                break
    except ContentError:
        is_damaged = True
    return bytes(text).lstrip(_BLANK), is_damaged
