"""What failed, and the message that tells of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

MAX_LISTED = 20
MAX_TEXT = 200
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str, most: int) -> str:
    """Cut a text to one line, without the characters that could end a mail header or reverse the text."""
    text = " ".join(_INVISIBLE.sub(" ", text).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def inert(text: str) -> str:
    """One line that stays text even in a notifier that renders its fields twice."""
    return re.sub(r"\{(?=[{%#])", "{ ", one_line(text, MAX_TEXT))


@dataclass(frozen=True)
class Failure:
    entity: str
    reason: str
    about: tuple[str, ...] = ()
    """The names or URIs whose tiers decide its level. With none, its tier is unknown."""
    count: int = 1
    """More than one for those that a report counts but does not list."""


@dataclass(frozen=True, kw_only=True)
class AlertItem:
    """One failure, as an alert shows it."""

    entity: str
    reason: str
    tier: str
    owners: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    url: str = ""
    count: int = 1

    @property
    def facts(self) -> str:
        return inert(", ".join((self.tier, *self.owners)))


@dataclass(frozen=True, kw_only=True)
class Alert:
    """One level's message. The notifiers' templates see it as `alert`."""

    level: str
    where: str
    run_id: str
    log_url: str
    items: Sequence[AlertItem]
    note: str = ""

    def owners_or(self, fallback: str) -> str:
        """The owners' addresses with commas between them, and `fallback` if any failure would reach nobody."""
        return ",".join(sorted({address for item in self.items for address in item.addresses or [fallback]}))

    @property
    def count(self) -> int:
        return sum(item.count for item in self.items)

    @property
    def title(self) -> str:
        return inert(f"[{self.level}] {self.count} {'failure' if self.count == 1 else 'failures'} in {self.where}")

    @property
    def text(self) -> str:
        lines = (f"- {it.entity} ({it.facts}): {it.reason}" for it in self.items[:MAX_LISTED])
        return "\n".join(filter(None, (self.title, self.note, *lines, self._footer, self.log_url)))

    @property
    def html(self) -> str:
        items = (
            f"<li><b>{_link(it.entity, it.url)}</b> ({escape(it.facts)})<br>{escape(it.reason)}</li>"
            for it in self.items[:MAX_LISTED]
        )
        note = f"<p>{escape(self.note)}</p>" if self.note else ""
        return f"<h3>{escape(self.title)}</h3>{note}<ul>{''.join(items)}</ul><p>{_link(self._footer, self.log_url)}</p>"

    @property
    def _footer(self) -> str:
        more = sum(item.count for item in self.items[MAX_LISTED:])
        return inert(f"{more} more are in the log. " * bool(more) + f"Run {self.run_id}")

    def __str__(self) -> str:
        return self.text


def _link(text: str, url: str) -> str:
    return f'<a href="{escape(url)}">{escape(text)}</a>' if url else escape(text)
