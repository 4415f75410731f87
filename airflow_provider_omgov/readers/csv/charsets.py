"""Which encoding a file has. The library decides, and where it cannot, the user does."""

import codecs
import math
import re

import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import CharsetMatch, from_bytes

from airflow_provider_omgov.readers.csv.limits import UnreadableError

UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ENCODINGS = ["utf_8", "cp949", "cp932", "gb18030", "cp1252", "cp1251"]
_ENDS_OF_CELLS = bytes.maketrans(b'\r\t,;"', b"\n" * 5)
_MOST_CHAOS = 0.2  # the library's own limit, which it must not apply to UTF-8


def detect_encoding(head: bytes) -> str:
    if head.startswith(UTF_16_MARKS):
        return "utf-16"
    matches = from_bytes(_telling_part(head), cp_isolation=_ENCODINGS, threshold=math.inf)
    if any("utf_8" in match.could_be_from_charset for match in matches):  # which other text never is by chance
        return "utf-8"
    best = [match for match in matches if _scores(match) == _scores(matches[0]) and match.chaos < _MOST_CHAOS]
    likely = [min(match.could_be_from_charset, key=_ENCODINGS.index) for match in best]
    if len(likely) == 1:
        return likely[0]
    raise UnreadableError(
        f"reads equally well as {' or '.join(likely)}; set encoding"
        if likely
        else "starts text whose encoding was not recognised; set encoding, or repair the file if it mixes several",
        next(number for number, line in enumerate(head.splitlines(), 1) if not line.isascii()),
    )


def _scores(match: CharsetMatch) -> tuple[float, float]:
    return match.chaos, match.coherence


def _telling_part(head: bytes) -> bytes:
    """The cells that are not ASCII, set out like prose.

    The library samples a few blocks, takes a table's punctuation for noise, and skips its checks on short text.
    """
    every = pc.split_pattern(pa.scalar(head.translate(_ENDS_OF_CELLS)), "\n").values
    distinct = b"\n".join(every.filter(pc.invert(pc.string_is_ascii(every.view(pa.string())))).unique().to_pylist())
    # Cells that differ only in a number count once. A lone digit after a high byte may be part of a character.
    distinct = re.sub(rb"\d\d+|(?<![\x80-\xff])\d", b"10", distinct)
    cells = b"".join(cell + b"  ab  " for cell in dict.fromkeys(distinct.splitlines()))
    return cells * (1 + 512 // (len(cells) + 1))
