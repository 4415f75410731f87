"""What a task did, as its log, its XCom and its error tell it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, get_args

from airflow_provider_omgov.common.change import Action, Change

MAX_LISTED = 50
MAX_TEXT = 500
_FAILURES_NAMED = 20


class Report:
    """One outcome for each entity that a task looked at."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self._outcomes: dict[tuple[str, str], Change] = {}
        self.must_not_retry = False
        """Whether it tells of something that a retry would not see, and so would hide by succeeding."""
        self.record(changes)

    def __iter__(self) -> Iterator[Change]:
        return iter(self._outcomes.values())

    def record(self, changes: Iterable[Change]) -> None:
        for change in changes:
            key = change.kind, change.entity
            self._outcomes[key] = _combine(self._outcomes[key], change) if key in self._outcomes else change

    @property
    def failures(self) -> list[Change]:
        return [change for change in self if change.action == "failed"]

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(change.action for change in self)
        return {action: counts[action] for action in get_args(Action)}

    @property
    def is_worth_retrying(self) -> bool:
        return not (self.must_not_retry or all(failure.permanent for failure in self.failures))

    def summary(self) -> str:
        return ", ".join(f"{count} {action}" for action, count in self.counts.items() if count) or "nothing to do"

    def why_failed(self) -> str:
        """The first failures, one a line."""
        failures = self.failures
        lines = [it.detail if it.kind == "task" else f"{it.entity}: {it.detail}" for it in failures[:_FAILURES_NAMED]]
        if len(failures) > len(lines):
            lines.append(f"and {len(failures) - len(lines)} more, each named in the log")
        return "\n".join([f"{len(failures)} failed:"] * (len(failures) > 1) + lines)

    def as_json(self, *, dry_run: bool = False) -> dict[str, Any]:
        """Complete counts, and lists short enough for an XCom. Skips come first, so that the cap never hides them."""
        changes = [change for change in self if change.action not in ("unchanged", "failed")]
        changes.sort(key=lambda change: change.action != "skipped")
        return {
            "dry_run": dry_run,
            "counts": self.counts,
            "changes": [
                {"entity": _storable(c.entity), "action": c.action, "detail": _cut(c.detail)}
                for c in changes[:MAX_LISTED]
            ],
            "failures": [{"entity": _storable(c.entity), "reason": _cut(c.detail)} for c in self.failures[:MAX_LISTED]],
        }


def _combine(earlier: Change, later: Change) -> Change:
    """Join two outcomes of an entity. A failure hides a change, and a change outranks a skip, whose reason it keeps."""
    if later.action == "unchanged" or earlier.action == "failed" != later.action:
        return earlier
    if earlier.action == "unchanged" or later.action == "failed" != earlier.action:
        return later
    is_repeated = f"; {later.detail}; " in f"; {earlier.detail}; "
    main = later if earlier.action == "skipped" or (earlier.action, later.action) == ("updated", "deleted") else earlier
    return replace(main, detail="; ".join(filter(None, (earlier.detail, "" if is_repeated else later.detail))))


def _cut(text: str) -> str:
    return _storable(text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…")


def _storable(text: str) -> str:
    """Replace the characters that a file's header may hold and Postgres refuses in an XCom."""
    return re.sub(r"[\x00\ud800-\udfff]", "\ufffd", text)
