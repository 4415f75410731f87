"""Recognises a column name that was stored from a file read in the wrong encoding."""

from contextlib import suppress

_ENCODINGS = (
    *("utf-8", "cp949", "cp932", "euc_jp", "gb18030", "cp950", "big5hkscs", "cp874", "koi8-u", "cp866", "cp850"),
    *("mac-roman", *(f"cp{page}" for page in range(1250, 1259))),
    *(f"iso8859-{part}" for part in (1, 2, 4, 5, 6, 7, 8, 9, 13, 15)),
)


def is_garbled_form(stored: str, name: str) -> bool:
    """Whether both are the same bytes in two encodings, as `£ódŸ` and `Łódź` are."""
    return not stored.isascii() and not _spellings(stored).isdisjoint(_spellings(name))


def _spellings(name: str) -> set[bytes]:
    found = set()
    for encoding in _ENCODINGS:
        with suppress(UnicodeError):
            found.add(name.encode(encoding))
    return found
