"""Undoes the escapes that JSON, a URL, HTML, Base64 or a spreadsheet may have put in a text."""

import base64
import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import unquote

Span = tuple[int, int]

_MOST_LAYERS = 8
# One character for one: full-width forms, and the spaces and dashes of word processors.
_PLAIN = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\t\u00a0\u2007\u2009\u202f\u3000"), ord(" ")),
    **dict.fromkeys((*range(0x2010, 0x2016), 0x2212), ord("-")),
}


def _after_backslash(escape: str) -> str:
    code = escape.lstrip("\\")
    return chr(int(code[1:], 16)) if code[1:] else "\n" if code.isalpha() else code


def _from_base64(run: str) -> str:
    """Decode a run of Base64 characters if it holds text. Otherwise return it as it is."""
    try:
        text = base64.urlsafe_b64decode(run + "==").decode()
    except ValueError:
        return run
    return f" {text} " if "".join(text.split()).isprintable() else run


# Each layer is undone by the first of these that finds something.
_DECODERS: dict[re.Pattern[str], Callable[[str], str]] = {
    re.compile(r"""(?<!\\)\\+(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrtbf"'/])"""): _after_backslash,
    re.compile(r"(?:%[0-9a-fA-F]{2})+"): unquote,
    re.compile(r"&#?\w{2,8};"): html.unescape,
    re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]+"): lambda _: "",  # invisible
    re.compile(r" ?[\[(]at[\])] ?"): lambda _: "@",
    re.compile(r"\b\d\.\d{8,18}[eE]\+?1\d\b"): lambda number: format(Decimal(number), "f"),
    re.compile(r"\b0x(?:[0-9a-f]{2}){6,}"): lambda binary: bytes.fromhex(binary[2:]).decode(errors="replace"),
    re.compile(r"[A-Za-z0-9+/_-]{12,}={0,2}"): _from_base64,
    re.compile(r"(?<=[\w)])\+(?=[\w+(])(?!\d\d:)"): lambda _: " ",  # a form's space, but not a time zone's sign
}


@dataclass(frozen=True)
class Reading:
    """A text after some decoding, with the way back to positions in the original."""

    text: str
    origins: Sequence[Span] | None = None
    """For each character, the part of the original that it stands for. None while nothing has been decoded."""

    def in_original(self, span: Span) -> Span:
        return span if self.origins is None else (self.origins[span[0]][0], self.origins[span[1] - 1][1])

    def decoded(self, escape: re.Pattern[str], decode: Callable[[str], str]) -> "Reading | None":
        """Return the text with one kind of escape undone, or None if it has no such escape."""
        changes = [(it.span(), plain) for it in escape.finditer(self.text) if (plain := decode(it[0])) != it[0]]
        if not changes:
            return None
        known = self.origins or [(at, at + 1) for at in range(len(self.text))]
        parts: list[str] = []
        origins: list[Span] = []
        done = 0
        for (start, end), plain in changes:
            parts += [self.text[done:start], plain]
            origins += [*known[done:start], *[self.in_original((start, end))] * len(plain)]
            done = end
        return Reading("".join([*parts, self.text[done:]]).translate(_PLAIN), [*origins, *known[done:]])


def readings(text: str) -> Iterator[Reading]:
    """The text as it stands, and then after each kind of escape in it is undone."""
    yield (reading := Reading(text.translate(_PLAIN)))
    for _ in range(_MOST_LAYERS):
        tries = (reading.decoded(escape, decode) for escape, decode in _DECODERS.items())
        if not (decoded := next(filter(None, tries), None)):
            return
        yield (reading := decoded)
