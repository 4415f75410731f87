"""Hints that name the nearest known name, for error messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

_SHORTEST_TYPO = 4
"""The length from which a name can count as a typo. Shorter names, such as `ssn` and `sn`, are often a letter apart."""
_SHORTLIST = 10
"""How many names difflib compares. It chooses as a person would, but is too slow for thousands."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return ` (did you mean "x"?)` for the nearest known name, or nothing if none is near."""
    from rapidfuzz import fuzz, process  # not while DAGs are parsed

    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = process.extract(name.casefold(), list(by_folded), scorer=fuzz.ratio, limit=_SHORTLIST)
    nearest = get_close_matches(name.casefold(), [it for it, *_ in near], n=1)
    return f' (did you mean "{by_folded[nearest[0]]}"?)' if nearest else ""


def typo_hint(name: str, known: Iterable[str]) -> str:
    """Like `did_you_mean`, but only for a typo. Names such as `orders_eu` and `orders_us` are merely alike."""
    typed = folded(name)
    meant = min((it for it in known if _is_typo(typed, folded(it))), default=None)
    return f' (did you mean "{meant}"?)' if meant else ""


def folded(name: str) -> str:
    """A form in which names are equal if they differ only in case, or in how Unicode composes their letters."""
    return normalize("NFC", name).casefold()


def _is_typo(one: str, other: str) -> bool:
    """Whether one letter is wrong, missing or extra, or some are out of order. Another number is never a typo."""
    from rapidfuzz.distance import Levenshtein  # not while DAGs are parsed

    if max(len(one), len(other)) < _SHORTEST_TYPO or abs(len(one) - len(other)) > 1:
        return one == other
    if Levenshtein.distance(one, other, score_cutoff=1) == 1:
        # In a short name, one letter for another often makes a word: `date`, `rate`. A syllable of Korean does not.
        changed = "".join(a + b for a, b in zip(one, other, strict=False) if a != b)
        is_near = not (len(one) == len(other) == _SHORTEST_TYPO and changed.isascii())
    else:
        is_near = sorted(one) == sorted(other)
    return is_near and re.findall(r"\d+", one) == re.findall(r"\d+", other)
