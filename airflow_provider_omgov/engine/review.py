"""A plan as a person reads and approves it, and a fingerprint that shows whether it is still that plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import wrap

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.printable import fenced, printable
from airflow_provider_omgov.engine.diff import Section, by_kind, tally
from airflow_provider_omgov.engine.plan import Plan

SCREEN_BYTES = 30_000
"""For the changes on an approval screen. MySQL keeps its whole text in 64 KiB."""
LOG_WIDTH = 105
"""The characters that Airflow's log pane shows in a window of 1,280 px."""
_LOG_PREFIX = len("[2027-01-01 00:00:00] ERROR - ")
_INDENT = " " * 4
_REASON_BYTES = 4_000
_LONGEST_LINE = 600


def fingerprint(plan: Plan) -> str:
    """A digest of all that would be written, also where the words of a change only sum it up."""
    # A check writes nothing, and whether it is made depends on the token.
    writing = (step for step in plan.steps if {it.kind for it in step.changes} != {"check"})
    return digest(sorted(digest([str(it) for it in step.changes], step.content) for step in writing), length=32)


@dataclass(frozen=True)
class Review:
    """A plan's lines, sorted by how much they matter to the person who approves it."""

    fingerprint: str
    needs_approval: Sequence[str]
    has_steps: bool
    """Whether applying it does anything. It may, even with no line to show for it."""
    failures: Sequence[Change]
    changes: Sequence[Change]
    skipped: Sequence[Change]
    bookkeeping: Sequence[Change]
    """What only makes way for the changes or records them: a table's schema, a custom property, stored state."""

    @classmethod
    def of(cls, plan: Plan) -> "Review":
        from airflow_provider_omgov.engine.summaries import ONLY_STATE  # parsing a DAG must not load the client

        counted = {it for step in plan.steps if step.counted for it in step.changes if it.detail != ONLY_STATE}
        parts: dict[str, list[Change]] = {"failures": [], "changes": [], "skipped": [], "bookkeeping": []}
        for change in sorted(plan.changes, key=lambda it: (it.kind, it.entity, it.action, it.detail)):
            usual = "changes" if change in counted or change.action == "deleted" else "bookkeeping"
            parts[{"failed": "failures", "skipped": "skipped"}.get(change.action, usual)].append(change)
        return cls(fingerprint(plan), list(dict.fromkeys(plan.needs_approval)), bool(plan.steps), **parts)

    @property
    def summary(self) -> str:
        """As in `2 created, 1 skipped`."""
        instead = "" if self.changes else "only bookkeeping" if self.has_steps else "nothing to change"
        return ", ".join(filter(None, (instead, tally([*self.changes, *self.skipped, *self.failures]))))

    def sections(self) -> list[Section]:
        """The failures, the changes of each kind, what is skipped, and the bookkeeping. None is empty."""
        sections = [Section("Failed", self.failures, names_kinds=True), *by_kind(self.changes)]
        sections += [Section("Skipped", self.skipped, names_kinds=True)]
        sections += [Section("Bookkeeping", self.bookkeeping, names_kinds=True)]
        return [it for it in sections if it.changes]

    def approval_markdown(self) -> Iterator[str]:
        """The blocks that say why approval is needed, if it is."""
        if self.needs_approval:
            yield "**It needs approval,** because it:"
            yield fenced(within(_REASON_BYTES, [(1, [it]) for it in self.needs_approval]))


def as_markdown(plan: Plan) -> str:
    """The plan for Airflow's approval screen. Its changes are in a code block, so names stay text."""
    review = Review.of(plan)
    if not (sections := review.sections()):
        return f"**The plan:** {review.summary}" if review.has_steps else "Nothing would change."
    parts = list(zip(sections, fitted(sections, SCREEN_BYTES), strict=True))
    lines = [line for section, lines in parts for line in ("", section.heading, *lines)][1:]
    is_cut = any(lines != [it for _, row in section.lines(brief=False) for it in row] for section, lines in parts)
    rest = ["What is left out here is in the planning task's log."] * is_cut
    return "\n\n".join([f"**The plan:** {review.summary}", *review.approval_markdown(), fenced(lines), *rest])


def fitted(sections: Sequence[Section], size: int) -> list[list[str]]:
    """Each section's lines, in about `size` bytes together. Short sections stay whole, and long ones share the rest."""
    whole = [_counted_lines(it, brief=False) for it in sections]
    sizes = [sum(_size(lines) for _, lines in rows) for rows in whole]
    result: list[list[str]] = [[] for _ in sections]
    for done, index in enumerate(sorted(range(len(sections)), key=sizes.__getitem__)):
        share = size // (len(sections) - done)
        result[index] = within(share, whole[index] if sizes[index] <= share else _counted_lines(sections[index], True))
        size -= _size(result[index])
    return result


def within(size: int, entries: Sequence[tuple[int, Sequence[str]]]) -> list[str]:
    """The lines of the entries that fit in `size` bytes, and a count of the rest. Each says how many it stands for."""
    kept: list[str] = []
    left_out = 0
    for count, lines in entries:
        short = [it if len(it) <= _LONGEST_LINE else f"{it[:_LONGEST_LINE]}…" for it in map(printable, lines)]
        if _size(short) <= size:
            kept += short
            size -= _size(short)
        else:
            left_out += count
    return kept + [f"… and {left_out} more, left out for lack of room"] * bool(left_out)


def _counted_lines(section: Section, brief: bool) -> list[tuple[int, Sequence[str]]]:
    return [(row.count, lines) for row, lines in section.lines(brief)]


def _size(lines: Sequence[str]) -> int:
    return sum(len(it.encode()) + 1 for it in lines)


def as_paragraph(change: Change) -> str:
    """A change for Airflow's log pane, which does not wrap: on one line if it fits, or else with its detail below."""
    if len(line := str(change)) <= LOG_WIDTH - _LOG_PREFIX:
        return line
    location, _, rest = change.detail.partition(": ")
    name = change.entity.rstrip('"').rpartition('"' if change.entity.endswith('"') else ".")[2]
    detail = rest if "://" in location and location.endswith(name) and rest else change.detail  # not its name again
    lines = wrap(detail, LOG_WIDTH - len(_INDENT), break_long_words=False, break_on_hyphens=False)
    return f"\n{_INDENT}".join([str(replace(change, detail="")), *lines])
