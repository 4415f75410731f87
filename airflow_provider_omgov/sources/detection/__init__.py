"""Recognises secrets and personal data, by their values and by the names that they go by."""

import re
from collections.abc import Iterator, Sequence

from airflow_provider_omgov.sources.detection.escapes import Span, readings
from airflow_provider_omgov.sources.detection.names import kind_of_name, labelled_values

__all__ = ["find", "kind_of_column", "kind_of_name", "masked", "scrub"]

_NO_VALUE = re.compile(r"\W*|n/?a|nan|null|none|unknown|없음", re.IGNORECASE)
_DATE = r"[12]\d{3}-[01]\d-[0-3]\d"
_TIME = r"\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d)?"
# Most cells are a number, a few words, a date or a time, which spares them every pattern.
_HARMLESS = re.compile(
    rf"[-+.,\w ]{{0,8}}|(?:[^\W\d_]{{1,11}}(?: |$))+|-?\d{{1,8}}\.\d{{1,9}}|{_DATE}(?:[T ]{_TIME})?|{_TIME}"
)


def kind_of_column(values: Sequence[str]) -> str | None:
    """Return the kind of secret or personal data that most of the values are, or None."""
    filled = [value for value in map(str.strip, values) if not _NO_VALUE.fullmatch(value)]
    found: list[str] = []
    for seen, value in enumerate(filled):
        if (seen - len(found)) * 2 >= len(filled):  # the rest could not make a majority
            return None
        if kind := _kind_of(value):
            found.append(kind)
    return max(dict.fromkeys(found), key=found.count) if len(found) * 2 > len(filled) else None


def find(text: str) -> Iterator[Span]:
    """Yield the spans of the text's sensitive values, however they are escaped. A secret covers the whole text."""
    if _HARMLESS.fullmatch(text):
        return
    from airflow_provider_omgov.sources.detection.patterns import find_identities, holds_secret  # slow to import

    for reading in readings(text):
        if holds_secret(reading.text):  # a pattern may match only a key's id, or its first line
            yield 0, len(text)
        yield from map(reading.in_original, (*find_identities(reading.text), *labelled_values(reading.text)))


def masked(text: str, spans: Sequence[Span], mask: str) -> str:
    """The text with one mask for each stretch that the spans cover."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(span for span in spans if span[0] < len(text)):
        if start >= done:
            parts += [text[done:start], mask]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def scrub(text: str, mask: str) -> str:
    """Mask the sensitive values inside other text."""
    return masked(text, list(find(text)), mask)


def _kind_of(value: str) -> str | None:
    if _HARMLESS.fullmatch(value):
        return None
    from airflow_provider_omgov.sources.detection.patterns import holds_secret, kind_of_identity

    kinds = ("secrets" if holds_secret(it.text) else kind_of_identity(it.text) for it in readings(value))
    return next(filter(None, kinds), None)
