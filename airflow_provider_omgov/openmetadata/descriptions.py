"""An entity's description, which later servers pass through an HTML sanitizer. Columns' are stored as they are sent.

The sanitizer turns quotes, `=`, `@`, emoji and more into character references, and drops what looks like a tag that it
does not know, such as the `<int>` of `array<int>`. So a description does not read back as it was written.
"""

import html
import re

_ELEMENTS = (
    "a|b|blockquote|br|caption|code|col|colgroup|dd|del|details|div|dl|dt|em|h[1-6]|hr|i|img|ins|li|mark|ol|p|pre|s|"
    "section|small|span|strong|sub|summary|sup|table|tbody|td|tfoot|th|thead|tr|u|ul"
)
_VALUE = r""""[^"]*"|'[^']*'|[^\s"'<>]+"""
_TAG = rf"<(?P<end>/?)(?P<name>{_ELEMENTS})(?P<attributes>(?:\s+[\w-]+=(?:{_VALUE}))*)\s*/?>"
_COMMENT = r"<!--(?:(?!<!--).)*?-->"
_MARKUP = re.compile(rf"{_TAG}|{_COMMENT}|(?P<stray><(?=[a-z/!?]))", re.IGNORECASE | re.DOTALL)
_HTML = re.compile(r"\s*<[a-z].*</(p|h[1-6]|[ou]l|div|pre|table|blockquote)>\s*", re.IGNORECASE | re.DOTALL)
"""A text that is HTML from end to end, as the UI's editor makes it. In that, every tag is meant as one."""
_ANY_TAG = re.compile(
    rf"""<(?P<end>/?)(?P<name>[a-z][\w-]*)(?P<attributes>(?:[\s/](?:"[^"]*"|'[^']*'|[^"'<>])*)?)>|{_COMMENT}""",
    re.IGNORECASE | re.DOTALL,
)
_TARGET = re.compile(rf"\s(?:href|src)=({_VALUE})", re.IGNORECASE)
_UNCLOSED = re.compile(r"&#?\w+\b(?!;)")
_REFERENCE = re.compile(r"&#?\w+;")
_DROPPED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def storable(text: str) -> str:
    """Escape each `<` and `&` that is text, but that the server would take for markup, as in `?a=1&copy=2`."""
    text = _UNCLOSED.sub(lambda found: html.escape(found[0]) if html.unescape(found[0]) != found[0] else found[0], text)
    return _markup(text).sub(lambda found: "&lt;" if found.lastgroup == "stray" else found[0], text)


def gist(text: str | None) -> str:
    """Return a form for comparing descriptions, which the server's sanitizer does not change. Formatting counts."""

    def plainly(found: re.Match[str]) -> str:
        if found.lastgroup == "stray":
            return found[0]
        if found["end"] or not re.fullmatch(_ELEMENTS, found["name"] or "", re.IGNORECASE):
            return ""
        name, targets = found["name"].lower(), [it.strip("\"'") for it in _TARGET.findall(found["attributes"])]
        return f"<{' '.join([name, *targets])}>" if targets or name not in ("a", "img", "span") else ""

    if not text:
        return ""
    marked = _markup(text).sub(plainly, text)
    return _DROPPED.sub("", _REFERENCE.sub(lambda found: html.unescape(found[0]), marked))


def _markup(text: str) -> re.Pattern[str]:
    return _ANY_TAG if _HTML.fullmatch(text) else _MARKUP
