"""Which encoding a file has. chardetng, Firefox's detector, guesses; a guess with little behind it is refused."""

import codecs
import re
from collections.abc import Sequence
from io import BytesIO
from itertools import filterfalse, islice

from chardetng_py import detect

from airflow_provider_omgov.sources.files.csv.alphabets import spelling_of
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
    spellings = {name: spelling_of(text) for name, text in texts.items()}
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
    spelling = spelling_of(text)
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
