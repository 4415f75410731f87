"""What 2.0 does to an entity's description before it stores it. Unlike the server, this closes no open element."""

import re
from html.parser import HTMLParser

from airflow_provider_omgov.sandbox import releases
from airflow_provider_omgov.sandbox.sdk import Json

_ALLOWED = re.compile(
    "p|br|hr|em|strong|[biusa]|del|ins|su[bp]|small|mark|h[1-6]|[uod]l|li|blockquote|pre|code|div|span|section|"
    "table|thead|tbody|tfoot|t[rhd]|caption|col|colgroup|img|details|summary|d[td]"
)
_ATTRIBUTES = re.compile("href|src|alt|title|class|id|data-.+")
_ENCODED = re.compile("[\"&'+<=>@`\ufe60-\U0010ffff]")
_NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_ENTITY_LINK = re.compile("(<#E::[^<>]+>)")


def sanitize(doc: Json) -> None:
    if releases.SANITIZED_DESCRIPTIONS.applies() and "description" in doc:
        parts = _ENTITY_LINK.split(doc["description"])
        doc["description"] = "".join(part if at % 2 else _Sanitizer().clean(part) for at, part in enumerate(parts))


def _encode(text: str) -> str:
    def reference(found: re.Match[str]) -> str:
        code = ord(found[0])
        return _NAMED.get(found[0]) or (f"&#{code};" if code < 0x80 else f"&#x{code:x};")

    return _ENCODED.sub(reference, text)


class _Sanitizer(HTMLParser):
    def clean(self, text: str) -> str:
        self._kept: list[str] = []
        self.feed(text)
        self.close()
        return "".join(self._kept)

    def handle_data(self, data: str) -> None:
        self._kept.append(_encode(data).replace("{{", "{<!-- -->{"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if _ALLOWED.fullmatch(tag):
            kept = "".join(
                f' {name}="{_encode(value or name)}"' for name, value in attrs if _ATTRIBUTES.fullmatch(name)
            )
            self._kept.append(f"<{tag}{kept}{' /' * (tag in ('br', 'hr', 'img', 'col'))}>")

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        if _ALLOWED.fullmatch(tag):
            self._kept.append(f"</{tag}>")
