"""What is wrong with rules files, by file and line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from airflow_provider_omgov.common.errors import ConfigurationError

MAX_PROBLEMS = 100


@dataclass(frozen=True)
class Problem:
    file: str
    """Its path from the rule set's folder."""
    line: int | None
    message: str
    """The cause, and then the next step."""

    def __str__(self) -> str:
        text = f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"
        return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)


class RulesError(ConfigurationError):
    """Rules files are wrong. `omitted` counts the problems past the limit."""

    def __init__(self, problems: tuple[Problem, ...], omitted: int = 0) -> None:
        super().__init__(problems, omitted)
        self.problems, self.omitted = problems, omitted

    def __str__(self) -> str:
        return "\n".join([*map(str, self.problems), *([f"and {self.omitted:,} more"] if self.omitted else ())])


class Problems:
    """Collects problems, so that one run shows them all."""

    def __init__(self) -> None:
        self._found: list[Problem] = []

    def __len__(self) -> int:
        return len(self._found)

    def add(self, file: str, line: int | None, message: str) -> None:
        self._found.append(Problem(file, line, message.removesuffix(".").removesuffix(". Nothing was written")))

    def add_error(self, file: str, line: int | None, message: str) -> None:
        """Add the message of a check that operators use too. Some of those name no next step."""
        self.add(file, line, message if "; " in message else f"{message.removesuffix('.')}; correct it")

    @contextmanager
    def at(self, file: str, line: int | None, subject: str = "") -> Iterator[None]:
        """Note a `ConfigurationError` of the block as a problem of this line, and go on."""
        try:
            yield
        except ConfigurationError as error:
            self.add_error(file, line, f"{subject}: {error}" if subject else str(error))

    def raise_any(self) -> None:
        if found := sorted(dict.fromkeys(self._found), key=lambda it: (it.file, it.line or 0)):
            raise RulesError(tuple(found[:MAX_PROBLEMS]), len(found[MAX_PROBLEMS:]))
