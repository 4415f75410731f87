"""Keeps other people's text from acting on the terminal, the CI runner or the Markdown page that shows it."""

import re
import unicodedata
from collections.abc import Iterable

# GitHub's runner takes a line that starts with "::" for a command. It, Azure's and TeamCity's take "##…[" anywhere.
# A long run of backticks would need as long a fence.
_ACTIVE = re.compile(r"(?<=#)#(?=[a-z]*\[)|^ *:(?=:)|(?<=`{8})`", re.IGNORECASE)


def printable(text: str) -> str:
    """The text as one line. Control characters, invisible ones and the start of a CI command are shown as escapes."""
    if not text.isprintable():
        text = "".join(it if it.isprintable() else ascii(it)[1:-1] for it in re.sub(r"\r?\n|\t", " ", text))
    return _ACTIVE.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):02x}", text)


def width(text: str) -> int:
    """How many columns of a terminal printable text takes."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(it) in "WF") for it in text if not unicodedata.combining(it))


def fenced(lines: Iterable[str], language: str = "text") -> str:
    """A Markdown code block that none of its lines can end. Links, HTML and mentions mean nothing in there."""
    text = "\n".join(map(printable, lines))
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"
