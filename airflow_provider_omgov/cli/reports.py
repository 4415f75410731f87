"""Prints a plan, what came of it, and errors: as text, as a pull-request comment or as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from airflow_provider_omgov.cli.console import DONE, FAILED, Console, Interrupted, Line
from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.common.printable import fenced
from airflow_provider_omgov.engine.diff import Section, entity_counts, tally
from airflow_provider_omgov.engine.review import Review, fitted, within
from airflow_provider_omgov.rules.problems import Problem, RulesError

JSON_FORMAT = 1
COMMENT_BYTES = 45_000
"""For a comment's changes. With all else, it stays under GitHub's 65,536 characters."""
_ERROR_BYTES = 6_000
_UNFOLDED_LINES = 12
_BRIEF_BOOKKEEPING = 5


@dataclass(frozen=True)
class Result:
    """What a command planned and, if it went on, what it wrote."""

    status: str
    review: Review | None = None
    command: str = ""
    """How to apply the plan, if it is not applied yet."""
    outcomes: Sequence[Change] | None = None
    errors: Sequence[str | Problem] = ()


def show_error(console: Console, error: Exception | Interrupted) -> None:
    """Print an error that ended the command."""
    if isinstance(error, Interrupted):
        return show_result(console, Result("stopped", errors=[str(error)]))
    if isinstance(error, RulesError):
        rest = [f"and {error.omitted} more mistakes; correct these first"] * bool(error.omitted)
        return show_result(console, Result("error", errors=[*error.problems, *rest]))
    return show_result(console, Result("error", errors=[console.redact(explain(error))]))


def show_answer(console: Console, lines: Sequence[Line], errors: Sequence[str] = (), **members: object) -> int:
    """Print the answer of a command that makes no plan, and return its exit status. `members` are its JSON."""
    if console.format == "json":
        console.show_json(_as_json(Result("error" if errors else "ok", errors=errors)) | members)
    elif console.format == "markdown":
        entries = [(1, [text]) for text in (*errors, *(text for _, text in lines))]
        console.show_markdown([fenced(within(COMMENT_BYTES, entries))])
    else:
        console.show(lines)
    for error in errors:
        console.tell(f"error: {error}")
    return FAILED if errors else DONE


def show_plan(console: Console, review: Review, verbose: bool) -> None:
    """Print the plan now, if the format is text. The others print one document, at the end."""
    if console.format == "text":
        console.show(_plan_lines(review, verbose))


def show_result(console: Console, result: Result) -> None:
    if console.format == "json":
        console.show_json(_as_json(result))
    elif console.format == "markdown":
        console.show_markdown(_comment(result))
    elif lines := list(_result_lines(result)):
        console.show(lines)
    for error in result.errors:
        console.tell(f"error: {error}" if isinstance(error, str) and result.status != "stopped" else str(error))


def _plan_lines(review: Review, verbose: bool) -> Iterator[Line]:
    """The failures and the summary come last, where a terminal leaves them in view."""
    for section in sorted(review.sections(), key=lambda it: it.changes is review.failures):
        is_folded = section.changes is review.bookkeeping and not verbose
        yield from _section_lines(section, verbose, _BRIEF_BOOKKEEPING if is_folded else None)
    yield "heading", f"Plan: {review.summary}."
    yield "", f"Fingerprint: {review.fingerprint}"
    if review.needs_approval:
        yield "warning", "It needs approval, because it:"
        yield from (("warning", f"  * {it}") for it in review.needs_approval)


def _section_lines(section: Section, verbose: bool, most_rows: int | None = None) -> Iterator[Line]:
    rows = section.lines(brief=not verbose)
    shown = rows[:most_rows]
    yield "heading", section.heading
    yield from ((row.action, f"  {line}") for row, lines in shown for line in lines)
    if left_out := sum(row.count for row, _ in rows[len(shown) :]):
        yield "skipped", f"  and {left_out} more"
    if left_out or any(row.names and len(row.names) < row.count for row, _ in shown):
        yield "skipped", "  (--verbose names them all)"
    yield "", ""


def _result_lines(result: Result) -> Iterator[Line]:
    if result.outcomes is not None:
        yield "", ""
        for section in _surprises(result):
            yield from _section_lines(section, verbose=True)
        yield "heading", f"{_outcome(result)}."
    if result.command:
        yield from (("", ""), ("", "To apply exactly this plan:"), ("", f"  {result.command}"))


def _comment(result: Result) -> Iterator[str]:
    """The summary, the errors, why approval is needed and the failures; then the changes, folded if long."""
    review = result.review
    headline = f"Plan: {review.summary}" if review else "There is no plan"
    yield f"### {headline if result.outcomes is None else _outcome(result)}"
    if result.errors:
        yield fenced(within(_ERROR_BYTES, [(1, str(it).split("\n")) for it in result.errors]))
    if not review:
        return
    yield from review.approval_markdown()
    sections = [*_surprises(result), *review.sections()]
    for section, lines in zip(sections, fitted(sections, COMMENT_BYTES), strict=True):
        is_minor = section.changes is review.bookkeeping or section.changes is review.skipped
        is_open = section.changes[0].action == "failed" or (len(lines) <= _UNFOLDED_LINES and not is_minor)
        yield f"<details{' open' * is_open}><summary>{section.heading}</summary>"
        yield from (fenced(lines, "diff"), "</details>")
    yield f"Fingerprint: `{review.fingerprint}`"
    if result.command:
        yield from ("To apply exactly this plan:", fenced([result.command], "sh"))


def _outcome(result: Result) -> str:
    word = {"applied": "Applied", "stopped": "Stopped early"}.get(result.status, "Applied, with failures")
    return f"{word}: {tally(result.outcomes or ()) or 'no change besides bookkeeping'}"


def _surprises(result: Result) -> list[Section]:
    """The failures and skips that the plan did not foresee."""
    foreseen = {*result.review.failures, *result.review.skipped} if result.review else set()
    new = [it for it in result.outcomes or () if it not in foreseen]
    titles = {"failed": "Failed while writing", "skipped": "Not written"}
    sections = (Section(title, [it for it in new if it.action == action], True) for action, title in titles.items())
    return [it for it in sections if it.changes]


def _as_json(result: Result) -> dict[str, Any]:
    errors = [
        {"file": None, "line": None, "message": it} if isinstance(it, str) else asdict(it) for it in result.errors
    ]
    plan = applied = None
    if review := result.review:
        plan = {
            "fingerprint": review.fingerprint,
            "has_changes": review.has_steps,
            "needs_approval": list(review.needs_approval),
            **_listing([*review.changes, *review.skipped, *review.failures]),
            "bookkeeping": _entries(review.bookkeeping),
        }
    if result.outcomes is not None:
        applied = _listing(result.outcomes)
    return {"format": JSON_FORMAT, "status": result.status, "errors": errors, "plan": plan, "applied": applied}


def _listing(changes: Sequence[Change]) -> dict[str, Any]:
    return {
        "counts": entity_counts(changes),
        "changes": _entries([it for it in changes if it.action in ("created", "updated", "deleted")]),
        "skipped": _entries([it for it in changes if it.action == "skipped"]),
        "failures": _entries([it for it in changes if it.action == "failed"]),
    }


def _entries(changes: Sequence[Change]) -> list[dict[str, str]]:
    in_order = sorted(changes, key=lambda it: (it.kind, it.entity, it.action, it.detail))
    return [{"kind": it.kind, "entity": it.entity, "action": it.action, "detail": it.detail} for it in in_order]
