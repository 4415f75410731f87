"""Which encoding a file has. chardetng, Firefox's detector, guesses; a guess with little behind it is refused."""

import codecs
import re
from collections.abc import Sequence
from itertools import islice

from chardetng_py import detect

from airflow_provider_omgov.readers.csv.limits import UnreadableError

# How many bytes outside ASCII a guess needs, in words that differ. Korean and Japanese are seldom guessed wrongly,
# while almost any bytes are valid GB 18030.
_ENOUGH_BYTES, _ENOUGH_BYTES_FOR = 20, {"cp949": 16, "cp932": 16, "gb18030": 48}
_MOST_WORDS = 10_000  # more only takes longer
_MARKS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    codecs.BOM_UTF8: "utf-8",
}
_BETWEEN_WORDS = bytes(32 if byte < 64 and not chr(byte).isdigit() else byte for byte in range(256))
# The detector uses the web's names, which stand for what Windows writes. Python's codecs of those names are narrower.
_WINDOWS_CODECS = {"EUC-KR": "cp949", "Shift_JIS": "cp932", "Big5": "cp950"}
# Mistakes that the detector makes however long the text is: its guesses, what may be meant, and the sign in the bytes.
_LOOKALIKES = [
    # Korean with some Chinese characters. In real Big5, many second bytes are ASCII.
    (["cp950"], ["cp949"], rb"\A(?:[\x00-\x7f]|[\x80-\xff]{2})*\Z"),
    # Portuguese or Spanish: none of the letters such as š, ł, ş and ű that would show a Central European language.
    (["cp1250"], ["cp1252"], rb"\A[^\x8a\x8c-\x8f\x9a\x9c-\x9f\xb3\xb9\xba\xbe\xbf\xfb]*\Z"),
    # Polish ł, or Hungarian ő and ű with none of the à, ã, ç, è and ê that go with õ and û.
    (["cp1252"], ["cp1250"], rb"\xb3[a-z]|\A(?=.*[\xf5\xfb])[^\xe0\xe3\xe7\xe8\xea]*\Z"),
    # The same in a long text, which has a few foreign names: four of them before the next such letter.
    (["cp1252"], ["cp1250"], rb"(?:[\xf5\xfb][^\xe0\xe3\xe7\xe8\xea\xf5\xfb]*){4}"),
    # Baltic š and ž.
    (["cp1252"], ["cp1257"], rb"[\xf0\xfe]"),
    # Mac and DOS, which it does not know: a sign or a capital in the middle of a word.
    (["cp1250", "cp1252"], ["mac-roman", "cp850"], rb"[a-z][\x81-\x84\x86-\x90][a-z]"),
]


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark declares."""
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)


def choose_encoding(head: bytes, listed: Sequence[str], first_line: int = 1) -> str:
    """The encoding of some whole lines. `listed` is the option `encoding`, and empty where that is not set."""
    if marked := marked_encoding(head):
        return marked
    if head.isascii():
        if len(listed) != 1 and b"\x1b$B" in head:
            raise UnreadableError('is probably iso2022_jp text, which looks like ASCII; set encoding="iso2022_jp"')
        return listed[0] if len(listed) == 1 else "utf-8"
    sample = _distinct_words(head)
    name = detect(sample, allow_utf8=True)
    guess = codecs.lookup(_WINDOWS_CODECS.get(name, name)).name
    rivals = [
        it for guesses, meant, sign in _LOOKALIKES if guess in guesses and re.search(sign, sample) for it in meant
    ]
    is_proven = not rivals and _evidence(sample) >= _ENOUGH_BYTES_FOR.get(guess, _ENOUGH_BYTES)
    if guess == "utf-8" and (is_proven or ((not listed or guess in listed) and not _is_utf8_by_chance(sample))):
        return guess
    if len(listed) == 1:
        return listed[0]

    line = next(number for number, line in enumerate(head.splitlines(), first_line) if not line.isascii())
    if guess != "utf-8" and _is_partly_utf8(sample):
        raise UnreadableError("starts text that is partly UTF-8 and partly not; repair the file, or set encoding", line)
    texts = {name: text for name in listed or [*rivals, guess] if (text := _decoded(head, name))}
    if listed and len(set(texts.values())) == 1:
        return next(iter(texts))
    if is_proven and (text := _decoded(head, guess)) in texts.values():
        return next(name for name in texts if texts[name] == text)
    raise UnreadableError(_doubt(list(texts), listed), line)


def _distinct_words(head: bytes) -> bytes:
    """The words that are not ASCII, once each, so that a value which repeats does not outweigh the rest."""
    words = (word for word in dict.fromkeys(head.translate(_BETWEEN_WORDS).split()) if not word.isascii())
    return b" ".join(islice(words, _MOST_WORDS)) + b" "


def _evidence(sample: bytes) -> int:
    """How many bytes are outside ASCII. Words that differ only in a number, like 1호선 and 2호선, count once."""
    return sum(map(_high_bytes, set(sample.translate(None, b"0123456789").split())))


def _is_utf8_by_chance(sample: bytes) -> bool:
    """A word or two of Korean or Chinese can be valid UTF-8, but of letters that no one alphabet has, such as ѧУ."""
    return all(
        re.fullmatch(r"[\x80-\u07ff]{2,}", word) and not any(_holds(f"cp{page}", word) for page in range(1250, 1259))
        for word in sample.decode().split()
    )


def _holds(encoding: str, word: str) -> bool:
    return len(word.encode(encoding, "ignore")) == len(word)


def _is_partly_utf8(sample: bytes) -> bool:
    """One stray byte makes the detector rule UTF-8 out, and any other encoding would garble all the rest."""
    valid = _evidence(b" ".join(word for word in sample.split() if _decoded(word, "utf-8")))
    return valid >= 8 and 5 * valid > _evidence(sample)  # a short word may be valid by chance


def _doubt(fitting: list[str], listed: Sequence[str]) -> str:
    if listed and fitting:
        return f"could be {' or '.join(fitting)} text; give the file a source whose encoding lists only one of them"
    if listed:
        return f"starts text that is not {' or '.join(listed)}; add its encoding to the list, or repair the file"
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
