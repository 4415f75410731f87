"""A plan as a person reads and approves it, and a fingerprint that shows whether it is still that plan."""

import re
from collections import Counter
from dataclasses import replace
from textwrap import wrap

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.plan import Plan

MAX_CHARACTERS = 15_000
"""MySQL keeps an approval's text in 64 KiB, and a character may take four bytes."""
LOG_WIDTH = 105
"""The characters that Airflow's log pane shows in a window of 1,280 px."""
_LOG_PREFIX = len("[2027-01-01 00:00:00] ERROR - ")
_INDENT = " " * 4


def fingerprint(plan: Plan) -> str:
    """A digest of all that would be written, also where the words of a change only sum it up."""
    return digest(sorted(digest([str(it) for it in step.changes], step.content) for step in plan.steps), length=32)


def as_markdown(plan: Plan) -> str:
    """The plan for an approval screen. Its changes are in a code block that no name can end, so names stay text."""
    if not (changes := plan.changes):
        return "Nothing would change."
    counts = ", ".join(f"{count} {action}" for action, count in Counter(it.action for it in changes).items())
    text = "\n".join(" ".join(str(change).splitlines()) for change in changes)
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS].rpartition("\n")[0]
        text += f"\n… and {len(changes) - len(text.splitlines())} more, all in the planning task's log"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 3)
    return f"**The plan:** {counts}\n\n{fence}text\n{text}\n{fence}"


def as_paragraph(change: Change) -> str:
    """A change for Airflow's log pane, which does not wrap: on one line if it fits, or else with its detail below."""
    if len(line := str(change)) <= LOG_WIDTH - _LOG_PREFIX:
        return line
    location, _, rest = change.detail.partition(": ")
    name = change.entity.rstrip('"').rpartition('"' if change.entity.endswith('"') else ".")[2]
    detail = rest if "://" in location and location.endswith(name) and rest else change.detail  # not its name again
    lines = wrap(detail, LOG_WIDTH - len(_INDENT), break_long_words=False, break_on_hyphens=False)
    return f"\n{_INDENT}".join([str(replace(change, detail="")), *lines])
