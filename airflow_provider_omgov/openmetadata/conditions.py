"""Writes and reads the conditions of policy rules, such as `matchAnyTag('Access.HR') && !inAnyTeam('hr')`."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence

Verdict = bool | None
"""None where it cannot be known."""
Answers = Callable[[str, Sequence[str]], Verdict]
"""Gives the result of one function, by its name and arguments."""

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|&&|\|\||\w+|\S""")
_TAG_TESTS: dict[str, Callable[[Iterable[bool]], bool]] = {"matchAnyTag": any, "matchAllTags": all}
BY_SERVICE = "matchAnyServiceName"
_LITERALS = {"true": True, "false": False}


def call(function: str, *names: str) -> str:
    """A call in which the names stay text."""
    return "{}({})".format(function, ", ".join("'{}'".format(name.replace("'", "''")) for name in names))


def all_of(*conditions: str | None) -> str | None:
    return " && ".join(filter(None, conditions)) or None


def tagged_or_in(tag: str, services: Sequence[str]) -> str:
    """A condition on the asset: it has the tag, or is in one of the services."""
    tagged = call("matchAnyTag", tag)
    return f"({tagged} || {call(BY_SERVICE, *services)})" if services else tagged


def outside_any(lists: Collection[Sequence[str]]) -> str | None:
    """A condition on the user: at least one of these lists has none of their teams. None if that is everybody."""
    if not lists or not all(lists):
        return None
    clauses = sorted({"!" + call("inAnyTeam", *teams) for teams in lists})
    return f"({' || '.join(clauses)})" if clauses[1:] else clauses[0]


def matches_tags(function: str, arguments: Sequence[str], tags: Collection[str]) -> Verdict:
    """The result of a function on an asset with these tags. None if it asks for something else."""
    return _TAG_TESTS[function](it in tags for it in arguments) if function in _TAG_TESTS else None


def calls_in(condition: str) -> list[tuple[str, Sequence[str]]]:
    """Each function that a condition calls, with its arguments, as far as it can be read."""
    calls: list[tuple[str, Sequence[str]]] = []
    evaluate(condition, lambda function, arguments: calls.append((function, arguments)))
    return calls


def tags_in(condition: str) -> list[str]:
    return sorted({tag for function, tags in calls_in(condition) if function in _TAG_TESTS for tag in tags})


def services_in(condition: str | None) -> list[str]:
    return sorted({name for function, names in calls_in(condition or "") if function == BY_SERVICE for name in names})


def evaluate(condition: str, answers: Answers) -> Verdict:
    """Whether a condition holds. None if that depends on an unknown answer, or if it is more than and, or and not."""
    reader = _Reader(condition, answers)
    try:
        verdict = reader.either()
    except (ValueError, IndexError, RecursionError):
        return None
    return None if reader.tokens else verdict


class _Reader:
    def __init__(self, condition: str, answers: Answers) -> None:
        self.tokens, self._answers = deque(_TOKEN.findall(condition)), answers

    def either(self) -> Verdict:
        return self._joined(self._both, ("||", "or"), decisive=True)

    def _both(self) -> Verdict:
        return self._joined(self._term, ("&&", "and"), decisive=False)

    def _joined(self, operand: Callable[[], Verdict], operators: Sequence[str], decisive: bool) -> Verdict:
        verdicts = {operand()}
        while self._takes(*operators):
            verdicts.add(operand())
        return decisive if decisive in verdicts else None if None in verdicts else not decisive

    def _term(self) -> Verdict:
        if self._takes("!", "not"):
            return None if (verdict := self._term()) is None else not verdict
        if self._takes("("):
            verdict = self.either()
            if not self._takes(")"):
                raise ValueError
            return verdict
        function, arguments = self.tokens.popleft(), []
        if self._takes("("):
            while not self._takes(")"):
                if (quote := (text := self.tokens.popleft())[0]) not in "'\"":
                    raise ValueError
                arguments.append(text[1:-1].replace(quote * 2, quote))
                self._takes(",")
        # The server leaves `false` in place of a call that named only what has been deleted.
        return _LITERALS[function] if function in _LITERALS else self._answers(function, arguments)

    def _takes(self, *words: str) -> bool:
        return bool(self.tokens and self.tokens[0].lower() in words and self.tokens.popleft())
