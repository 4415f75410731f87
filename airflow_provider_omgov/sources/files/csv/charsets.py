"""Which encoding a file has. chardetng, Firefox's detector, guesses; a guess with little behind it is refused."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import filterfalse, islice
from string import ascii_letters
from typing import NamedTuple

from chardetng_py import detect

from airflow_provider_omgov.sources.files.csv.limits import UnreadableError

# Korean and Japanese are seldom guessed wrongly, while almost any bytes are valid Chinese.
_ENOUGH_LETTERS, _ENOUGH_LETTERS_FOR = 20, {"cp949": 8, "cp932": 8, "gb18030": 32, "cp950": 32}
_MOST_WORDS, _MOST_SPELT_WORDS = 2_000, 500  # more only takes longer
_BLOCK_BYTES = 2**16
_ALTERNATIVES = ("cp1252", "cp1250", "cp1257", "iso8859-2", "mac-roman", "cp850", "cp852", "cp949", "gb18030")
"""The encodings that a wrong guess most often stands for. Of two that are easily confused, the commoner is first."""
_MARKS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    codecs.BOM_UTF8: "utf-8",
}
# The detector uses the web's names, which stand for what Windows writes. Python's codecs of those names are narrower.
_WINDOWS_CODECS = {"EUC-KR": "cp949", "Shift_JIS": "cp932", "Big5": "cp950"}
_BETWEEN_WORDS = bytes(32 if byte < 64 and not chr(byte).isdigit() else byte for byte in range(256))
_BEYOND_CHANCE = re.compile(r"[^\0-\x7f\xf8-\u07ff]")
"""A character that `_is_utf8` never takes for chance."""
_LONE_SIGN = re.compile(r"((?<![A-Za-z])[£€©®·](?![A-Z.])|°)(?![a-z\x80-\xff])".encode("cp1252"))


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark declares."""
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)


def choose_encoding(head: bytes, listed: Sequence[str], first_line: int = 1) -> str:
    """Return the encoding of some whole lines, or refuse them. `listed` is the option `encoding`, if set."""
    if marked := marked_encoding(head):
        return marked
    if head.isascii():
        if len(listed) != 1 and b"\x1b$B" in head:
            raise UnreadableError('is probably iso2022_jp text, which looks like ASCII; set encoding="iso2022_jp"')
        return listed[0] if len(listed) == 1 else "utf-8"
    expects_utf8 = not listed or "utf-8" in listed
    if expects_utf8 and _BEYOND_CHANCE.search(_decoded(head, "utf-8") or ""):
        return "utf-8"  # finding the words of a large head would take as long as all the rest of reading it
    sample = _distinct_words(head)
    name = detect(sample, allow_utf8=True)
    guess = codecs.lookup(_WINDOWS_CODECS.get(name, name)).name
    if guess == "utf-8" and _is_utf8(sample.decode(), is_expected=expects_utf8):
        return guess
    if len(listed) == 1:
        return listed[0]
    if not listed and _has_only_signs(head):
        return "cp1252"

    line = next(number for number, line in enumerate(head.splitlines(), first_line) if not line.isascii())
    if guess != "utf-8" and _is_partly_utf8(sample):
        raise UnreadableError("starts text that is partly UTF-8 and partly not; repair the file, or set encoding", line)
    likely, is_sure = _weigh(guess, b" ".join(sample.split()[:_MOST_SPELT_WORDS]))
    readings = {name: text for name in listed or likely if (text := _decoded(head, name))}
    if is_sure and (text := _decoded(head, guess)):
        readings = {name: text for name in readings if readings[name] == text}
    if len(set(readings.values())) == 1 and (is_sure or listed):
        return next(iter(readings))
    raise UnreadableError(_ambiguity_message(list(readings), listed, likely), line)


def _weigh(guess: str, sample: bytes) -> tuple[list[str], bool]:
    """The likely encodings, and whether the guess is sure.

    It is sure if it gives enough well-spelt text, no alternative is spelt better, and no commoner one nearly as well.
    """
    texts = {name: text for name in (*_ALTERNATIVES, guess) if (text := _decoded(sample, name))}
    spellings = {name: _spelling_of(text) for name, text in texts.items()}
    best = max(spellings, key=lambda name: spellings[name].share)
    close = [name for name in texts if spellings[name].share >= 0.9 * spellings[best].share]
    if texts[best] == texts[close[0]] == texts.get(guess):
        right, total = spellings[best]
        return [guess], right >= max(0.8 * total, _ENOUGH_LETTERS_FOR.get(guess, _ENOUGH_LETTERS))
    return sorted(close, key=lambda name: name != guess)[:3], False


def _distinct_words(head: bytes) -> bytes:
    """The words that are not ASCII, once each, so that a value which repeats does not outweigh the rest."""
    words: dict[bytes, None] = {}
    stream = BytesIO(head)
    while len(words) < _MOST_WORDS and (block := stream.read(_BLOCK_BYTES) + stream.readline()):
        distinct = dict.fromkeys(block.translate(_BETWEEN_WORDS).split())
        words |= dict.fromkeys(filterfalse(bytes.isascii, distinct))
    return b" ".join(islice(words, _MOST_WORDS)) + b" "


def _is_utf8(text: str, *, is_expected: bool) -> bool:
    """Whether valid UTF-8 was meant as such. A word or two of Korean or Chinese can be so by chance, as in ѧУ."""
    spelling = _spelling_of(text)
    is_by_chance = spelling.total > 1 and not spelling.right and re.fullmatch(r"([\xf8-\u07ff]+ )+", text)
    return spelling.total >= 8 or (is_expected and not is_by_chance)


def _has_only_signs(head: bytes) -> bool:
    """Whether all that is not ASCII is signs that are part of no word, as in `£5` and `°C`."""
    return all(_LONE_SIGN.match(head, byte.start()) for byte in re.finditer(rb"[\x80-\xff]", head))


def _is_partly_utf8(sample: bytes) -> bool:
    """Whether much of the text is UTF-8. One stray byte rules that out, yet any other encoding garbles it."""
    valid = _high_bytes(b"".join(word for word in sample.split() if _decoded(word, "utf-8")))
    return valid >= 8 and 5 * valid > _high_bytes(sample)  # a short word may be valid by chance


def _ambiguity_message(fitting: list[str], listed: Sequence[str], likely: list[str]) -> str:
    if listed and fitting:
        return f"could be {' or '.join(fitting)} text; give the file a source whose encoding lists only one of them"
    if listed:
        return f"starts text that is not {' or '.join(listed)}; add its encoding to the list (perhaps {likely[0]})"
    if fitting in ([], ["utf-8"]):
        return 'starts text whose encoding was not recognised; set encoding, as in encoding=["utf-8", "cp949"]'
    return (
        f"may be {' or '.join(fitting)} text, but that is not certain; "
        f'check, and set encoding, as in encoding=["utf-8", "{fitting[0]}"]'
    )


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None


def _high_bytes(data: bytes) -> int:
    return len(data.translate(None, bytes(range(128))))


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
_MOST_SCORED_WORDS = 5_000  # more only takes longer
_MOST_IN_A_WORD = 3  # so that one long word is not enough evidence
_WORD = re.compile(r"[^\0-@\[-`{-\x7f\xa0«»°·£€©®№\u2013\u2014\u2018\u2019“”„…•]+")


class _Spelling(NamedTuple):
    """How well a text is spelt, in non-ASCII characters of its distinct words."""

    right: int
    """Those in words of the one language that fits best."""
    total: int

    @property
    def share(self) -> float:
        return self.right / max(self.total, 1)


def _spelling_of(text: str) -> _Spelling:
    """Score how well the text is spelt in the letters of one language. Text in the wrong encoding seldom is."""
    total = 0
    by_letters: Counter[frozenset[str]] = Counter()
    words = (found[0] for found in _WORD.finditer(text) if not found[0].isascii())
    for word in set(islice(words, _MOST_SCORED_WORDS)):
        total += (count := min(len(word) - len(word.encode("ascii", "ignore")), _MOST_IN_A_WORD))
        if word[1:] == word[1:].lower() or word == word.upper():  # mixed capitals, as in FrŽdŽric, are never right
            by_letters[frozenset(word)] += count
    right = max(sum(count for used, count in by_letters.items() if used <= alphabet) for alphabet in _alphabets())
    return _Spelling(right, total)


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
