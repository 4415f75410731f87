import re
from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

SHORTEST_SLIP = 4
"""Shorter names, such as `ssn` and `sn`, are often a letter apart."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """` (did you mean "x"?)` for the nearest known name, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f' (did you mean "{by_folded[nearest[0]]}"?)' if nearest else ""


def typo_hint(name: str, known: Iterable[str]) -> str:
    """The same, but only for a slip of the hand. Siblings, such as `orders_eu` and `orders_us`, are merely alike."""
    typed = _folded(name)
    meant = min((it for it in known if _is_slip(typed, _folded(it))), default=None)
    return f' (did you mean "{meant}"?)' if meant else ""


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def _is_slip(one: str, other: str) -> bool:
    """One letter is wrong, missing or extra, or some are out of order. Another number makes another name."""
    longest = max(len(one), len(other))
    if longest < SHORTEST_SLIP or abs(len(one) - len(other)) > 1:
        return one == other
    start = _shared_start(one, other)
    end = _shared_start(one[start:][::-1], other[start:][::-1])
    left, right = (it[start : len(it) - end] for it in (one, other))
    # In a short name, one letter for another more often makes a word: `date`, `rate`. A syllable of Korean does not.
    is_word = longest == SHORTEST_SLIP and (left + right).isascii() and len(left + right) == 2
    is_near = longest - start - end <= 1 or sorted(left) == sorted(right)
    return is_near and not is_word and re.findall(r"\d+", one) == re.findall(r"\d+", other)


def _shared_start(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    return next((at for at in range(shortest) if one[at] != other[at]), shortest)
