"""A plan as a person approves it, and a fingerprint that shows whether it is still that plan."""

import re
from collections import Counter
from textwrap import wrap

from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.plan import Change, Plan

MAX_CHARACTERS = 15_000
"""MySQL keeps an approval's text in 64 KiB, and a character may take four bytes."""


def fingerprint(plan: Plan) -> str:
    """Of all that would be written, also where the words of a change only sum it up."""
    return digest(sorted(digest([str(it) for it in step.changes], step.content) for step in plan.steps), length=32)


def as_markdown(plan: Plan) -> str:
    """The changes are in a code block that no name can end, so names stay text."""
    if not (changes := plan.changes):
        return "Nothing would change."
    counts = ", ".join(f"{count} {action}" for action, count in Counter(it.action for it in changes).items())
    text = "\n".join(" ".join(str(change).splitlines()) for change in changes)
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS].rpartition("\n")[0]
        text += f"\n… and {len(changes) - len(text.splitlines())} more, all in the planning task's log"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 3)
    return f"**The plan:** {counts}\n\n{fence}text\n{text}\n{fence}"


def as_paragraph(failure: Change) -> str:
    """A failure for the log: the name, and under it the reason, in lines that fit Airflow's log pane."""
    lines = wrap(failure.detail, 80, break_long_words=False, break_on_hyphens=False)
    return "\n    ".join([f"Failed: {failure.entity}", *lines])
