"""Finds values behind a sensitive name in text, as in `"password": "x"`, `pwd=x` or `주민번호 900101…`."""

import re
from collections.abc import Iterator

from airflow_provider_omgov.sources.detection.escapes import Span
from airflow_provider_omgov.sources.detection.names import kind_of_name

# What can stand between a name and its value, and how far a value then goes if it has no quotes.
_SEPARATORS = {
    re.compile(r"""["'] *(?:, *["'][Vv]alue["'] *)?: *"""): re.compile(r"[\[{].*|[^,}]*", re.DOTALL),  # JSON
    re.compile(r" *(?:=>|[:=>])\s*"): re.compile(r".*?(?=</|\n|\Z)"),  # a password may hold commas and spaces
    re.compile(r"(?<=[^\W\d]) *(?=\+?\d[\d -]{4}\d)"): re.compile(r"\+?[\d -]*\d"),
    re.compile(r"(?<=[가-힣]) +(?=[!-~]{4})"): re.compile(r"[!-~]+"),
}
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)""", re.DOTALL)
_LABEL = re.compile(r"(?<![\w.-])(?:[^\W\d]+ ){0,2}[\w.-]+?(?=[은는]?$)")
_LONGEST_LABEL = 60


def labelled_values(text: str) -> Iterator[Span]:
    """Yield the span of each value that follows a sensitive name."""
    for separator, bare_value in _SEPARATORS.items():
        for found in separator.finditer(text):
            start, end = found.span()
            if _ends_in_sensitive_name(text[max(0, start - _LONGEST_LABEL) : start]):
                quoted, bare = _QUOTED.match(text, end), bare_value.match(text, end)
                span = quoted.span(2) if quoted else bare.span() if bare else (end, end)
                if span[0] < span[1]:
                    yield span


def _ends_in_sensitive_name(text: str) -> bool:
    words = label[0].split(" ") if (label := _LABEL.search(text)) else []
    return any(kind_of_name(" ".join(words[start:])) for start in range(len(words)))
