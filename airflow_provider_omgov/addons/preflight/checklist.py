"""Runs checks, and decides what each outcome means for the task."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import TextWrapper
from typing import Literal

from airflow_provider_omgov.common.change import Action, Change, explain
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.review import LOG_WIDTH
from airflow_provider_omgov.spec.globs import matches

Result = Literal["passed", "failed", "not run"]
Look = Callable[[], Iterable["Finding"]]
_NAME_WIDTH = 40


@dataclass(frozen=True)
class Finding:
    """One row of the table."""

    result: Result
    found: str
    fix: str = ""
    subject: str = ""
    """The pod, file or service, where one check looks at several."""
    excused: bool = False
    """It did not run, and the task may succeed all the same."""
    transient: bool = False
    check: str = ""

    @classmethod
    def of_error(cls, error: Exception, fix: str, result: Result = "not run") -> "Finding":
        """Turn an error into a finding. A `ConfigurationError` ends with its own next step, which replaces `fix`."""
        if isinstance(error, CannotRunError):
            return error.finding
        text, lasting = explain(error).rstrip("."), isinstance(error, ConfigurationError)
        cause, _, step = text.rpartition("; ")
        return cls(result, cause, step) if lasting and cause else cls(result, text, fix, transient=not lasting)

    @property
    def entity(self) -> str:
        return f"{self.check}:{self.subject}" if self.subject else self.check

    @property
    def action(self) -> Action:
        return "unchanged" if self.result == "passed" else "skipped" if self.excused else "failed"

    def about(self, subject: str) -> "Finding":
        return replace(self, subject=subject)

    def as_change(self) -> Change:
        detail = "not run: " * (self.result == "not run") + self.found + (f". Fix: {self.fix}" if self.fix else "")
        return Change(self.entity, self.action, detail, "check", permanent=not self.transient)


def passed(found: str) -> Finding:
    return Finding("passed", found)


def warned(found: str, fix: str) -> Finding:
    """A finding that passes, but has something to put right."""
    return Finding("passed", found, fix)


def failed(found: str, fix: str, *, transient: bool = False) -> Finding:
    return Finding("failed", found, fix, transient=transient)


def unseen(why: str, fix: str, *, transient: bool = False) -> Finding:
    """A finding for something that is there to check, but could not be looked at."""
    return Finding("not run", why, fix, transient=transient)


def absent(why: str, fix: str, *, asked: bool = False) -> Finding:
    """A finding for a check with nothing to look at. It fails the task only if the user `asked` for it."""
    return Finding("not run", why, fix, excused=not asked)


class CannotRunError(OmgovError):
    """Ends a check from wherever it finds that it cannot go on."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.found)
        self.finding = finding


def run(checks: Mapping[str, Look], only: Sequence[str], skip: Sequence[str]) -> list[Finding]:
    """Run the checks, which are given by name. Each gives at least one row, whatever happens to it or to the others."""
    names = list(checks)
    for glob in only:
        if not any(_is_named(name, [glob]) for name in names):
            raise ConfigurationError(
                f'only names "{glob}", which is no check{did_you_mean(glob, names)}; there are {", ".join(names)}.'
            )
    rows = [row for name, look in checks.items() for row in _rows(name, look, only, skip)]
    # What `only` names was asked for, so some of it has to run.
    idle = [glob for glob in only if all(row.excused for row in rows if _is_named(row.check, [glob]))]
    return [replace(row, excused=False) if _is_named(row.check, idle) else row for row in rows]


def _rows(name: str, look: Look, only: Sequence[str], skip: Sequence[str]) -> Iterator[Finding]:
    left_out = replace(absent("left out by skip", ""), check=name)
    if _is_named(name, skip):
        yield left_out
    elif only and not _is_named(name, only):
        yield replace(left_out, found="left out by only")
    else:
        try:
            for finding in look():
                row = replace(finding, check=name)
                yield left_out.about(row.subject) if matches(row.entity, skip) else row
        except Exception as error:
            fix = "put that right and run again, or name this check in skip"
            yield replace(Finding.of_error(error, fix), check=name)


def _is_named(name: str, globs: Sequence[str]) -> bool:
    """Whether a glob names the check. `kubernetes` names `kubernetes.restarts`, and `connection` `connection:minio`."""
    return matches(name, globs) or name.partition(":")[0].partition(".")[0] in globs


def table(rows: Sequence[Finding]) -> str:
    width = max(len(row.entity) for row in rows if len(row.entity) <= _NAME_WIDTH)
    wrapper = TextWrapper(LOG_WIDTH - width - 12, break_long_words=False, break_on_hyphens=False)
    lines = [f"{'RESULT':<9} {'CHECK':<{width}}  FOUND"]
    for row in rows:
        good = "warning" if row.fix else "ok"
        label = {"unchanged": good, "skipped": "not run", "failed": row.result.upper()}[row.action]
        advice = f"{'To run it' if row.excused else 'Fix'}: {row.fix}" if row.fix else ""
        texts = [line for text in (row.found, advice) for line in wrapper.wrap(text)]
        first = "" if len(row.entity) > width else texts.pop(0)
        lines.append(f"{label:<9} {row.entity:<{width}}  {first}".rstrip())
        lines += [" " * (width + 12) + text for text in texts]
    return "\n".join(lines)


def summary(rows: Sequence[Finding]) -> str:
    results: list[str] = [row.result for row in rows]
    counts = ", ".join(f"{results.count(result)} {result}" for result in ("passed", "failed", "not run"))
    needed = sum(row.result == "not run" and not row.excused for row in rows)
    return counts + (f" ({needed} of them needed, in capitals)" if needed else "")
