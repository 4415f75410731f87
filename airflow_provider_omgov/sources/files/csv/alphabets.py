"""Whether a text is spelt in the letters of one language. Text in the wrong encoding seldom is."""

import re
from collections import Counter
from functools import cache
from itertools import islice
from string import ascii_letters
from typing import NamedTuple

_LATIN = {
    "Western Europe": "àáâãäåæçèéêëìíîïñòóôöøùúüßªº",  # õ and û are rare, and more often stand for Hungarian ő and ű
    "French": "àâçèéêëîïôùûüœ",
    "Icelandic": "áæðéíóöúýþ",
    "Polish": "ąćęłńóśźż",
    "Czech, Slovak": "áäčďéěíĺľňóôŕřšťúůýž",
    "Hungarian": "áéíóöőúüűâäçëîô",  # with the letters of foreign names, so that ő and ű decide
    "Croatian, Slovene": "čćđšž",
    "Romanian": "ăâîşţ",
    "Turkish": "âçğıİîöşûü",
    "Estonian, Finnish": "äõöüšž",
    "Latvian": "āčēģīķļņšūž",
    "Lithuanian": "ąčęėįšūųž",
}
_OTHER_SCRIPTS = {
    "Greek": range(0x386, 0x3CF),
    "Cyrillic": [*range(0x400, 0x460), *map(ord, "Ґґ")],
    "Hebrew": range(0x5B0, 0x5EB),
    "Arabic": range(0x60C, 0x6D3),
    "Thai": range(0xE01, 0xE5C),
}
# These standards keep their everyday characters together. The numbers are the first bytes of those.
_EAST_ASIAN = {
    "euc_kr": range(0xB0, 0xC9),
    "euc_jp": range(0xA4, 0xD0),
    "gb2312": range(0xB0, 0xD8),
    "big5": range(0xA4, 0xC7),
}
_EAST_ASIAN_SIGNS = range(0xA1, 0xA4)
_MOST_WORDS = 5_000  # more only takes longer
_MOST_IN_A_WORD = 3  # so that one long word is not enough evidence
_WORD = re.compile(r"[^\0-@\[-`{-\x7f\xa0«»°·£€©®№\u2013\u2014\u2018\u2019“”„…•]+")


class Spelling(NamedTuple):
    """How well a text is spelt, in non-ASCII characters of its distinct words."""

    right: int
    """Those in words of the one language that fits best."""
    total: int

    @property
    def share(self) -> float:
        return self.right / max(self.total, 1)


def spelling_of(text: str) -> Spelling:
    """Score the text's spelling. A word with mixed capitals, such as `FrŽdŽric`, is right in no language."""
    total = 0
    by_letters: Counter[frozenset[str]] = Counter()
    words = (found[0] for found in _WORD.finditer(text) if not found[0].isascii())
    for word in set(islice(words, _MOST_WORDS)):
        total += (count := min(len(word) - len(word.encode("ascii", "ignore")), _MOST_IN_A_WORD))
        if word[1:] == word[1:].lower() or word == word.upper():
            by_letters[frozenset(word)] += count
    right = max(sum(count for used, count in by_letters.items() if used <= alphabet) for alphabet in _alphabets())
    return Spelling(right, total)


@cache
def _alphabets() -> list[set[str]]:
    return [
        *(set(ascii_letters + letters + letters.upper()) for letters in _LATIN.values()),
        *(set(map(chr, codes)) for codes in _OTHER_SCRIPTS.values()),
        *(_everyday_characters(standard, firsts) for standard, firsts in _EAST_ASIAN.items()),
    ]


def _everyday_characters(standard: str, firsts: range) -> set[str]:
    pairs = (bytes((first, second)) for first in (*_EAST_ASIAN_SIGNS, *firsts) for second in range(0x40, 0xFF))
    return {*ascii_letters, *(pair.decode(standard, "ignore") for pair in pairs)}
