"""Recognises secrets and personal data, by their values and by the names that they go by."""

import re
from collections.abc import Iterator, Sequence

from airflow_provider_omgov.sources.detection.escapes import Span, readings
from airflow_provider_omgov.sources.detection.names import kind_of_name, labelled_values
from airflow_provider_omgov.sources.detection.patterns import find_identities, holds_secret, kind_of_identity

__all__ = ["find", "kind_of_column", "kind_of_name", "masked", "scrub"]

_NO_VALUE = re.compile(r"\W*|n/?a|nan|null|none|unknown|없음", re.IGNORECASE)
# Most cells are a number or a few words, which spares them every pattern.
_HARMLESS = re.compile(r"[-+.,\w ]{0,8}|(?:[^\W\d_]{1,11}(?: |$))+|-?\d{1,8}\.\d{1,9}")


def kind_of_column(values: Sequence[str]) -> str | None:
    """Return the kind of secret or personal data that most of the values are, or None."""
    kinds = [_kind_of(value.strip()) for value in values if not _NO_VALUE.fullmatch(value.strip())]
    found = [kind for kind in kinds if kind]
    return max(dict.fromkeys(found), key=found.count) if len(found) * 2 > len(kinds) else None


def find(text: str) -> Iterator[Span]:
    """Yield the spans of the text's sensitive values, however they are escaped. A secret covers the whole text."""
    if _HARMLESS.fullmatch(text):
        return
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
    kinds = ("secrets" if holds_secret(it.text) else kind_of_identity(it.text) for it in readings(value))
    return next(filter(None, kinds), None)
