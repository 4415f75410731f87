"""Where each row's term belongs. A parent may be a plain name or a full one, and may come later in the file."""

from collections.abc import Collection, Sequence

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.govern.glossary.rows import Row
from airflow_provider_omgov.openmetadata import names

Path = tuple[str, ...]
"""The names from a top-level term down."""
MAX_DEPTH = 50


class _TooDeepError(ConfigurationError):
    def __init__(self) -> None:
        super().__init__(f"it has more than the limit of {MAX_DEPTH} levels of parents")


class Tree:
    def __init__(self, glossary: str, former_name: str | None, rows: Sequence[Row], stored: Collection[str]) -> None:
        self._glossary, self._roots = glossary, {glossary, former_name}
        self._rows: dict[str, list[Row]] = {}
        self._stored: dict[str, set[Path]] = {}
        self._paths: dict[Row, Path] = {}
        self._errors: dict[Row, str] = {}
        self._placing: set[Row] = set()
        for row in rows:
            self._rows.setdefault(row.cells["name"], []).append(row)
        for path in (names.split(fqn)[1:] for fqn in stored):
            self._stored.setdefault(path[-1], set()).add(path)

    def place(self, row: Row) -> str:
        return names.join(self._glossary, *self._path(row))

    def find(self, text: str) -> str | None:
        """The FQN of a term of this glossary, stored or in the file."""
        return names.join(self._glossary, *path) if (path := self._find(text)) else None

    def _path(self, row: Row) -> Path:
        """The path of a row's term. Each row is worked out once, whether it has a place or not."""
        if row not in self._paths and row not in self._errors:
            if len(self._placing) > MAX_DEPTH:
                raise _TooDeepError
            self._placing.add(row)
            try:
                self._paths[row] = self._work_out(row)
            except _TooDeepError:
                raise
            except ConfigurationError as error:
                self._errors[row] = str(error)
            finally:
                self._placing.remove(row)
        if row in self._errors:
            raise ConfigurationError(self._errors[row])
        if len(self._paths[row]) > MAX_DEPTH + 1:
            raise _TooDeepError
        return self._paths[row]

    def _work_out(self, row: Row) -> Path:
        name, parent = row.cells["name"], row.cells.get("parent")
        if not name or names.entity_name(name) != name:
            raise ConfigurationError('a name must have 1 to 256 characters, and no ::, >, " or line break')
        if not parent:  # the file does not say, so a stored term stays where it is
            return _one(name, self._stored.get(name, set())) or (name,)
        if path := self._find(parent):
            return (*path, name)
        if parent in self._roots:
            return (name,)
        raise ConfigurationError(self._why_not(parent))

    def _find(self, text: str) -> Path | None:
        parts = names.split(text)
        for path in (parts[1:] if parts and parts[0] in self._roots else (), parts):
            if path and path in self._named(path[-1]):
                return path
        return _one(text, self._named(text)) or _one(text, self._spelt(parts))

    def _spelt(self, parts: Path) -> set[Path]:
        """The terms whose full name this is if dots inside names are left unquoted, as in `Glossary.1.2 Sales`."""
        text, starts = ".".join(parts), ["", *(f"{root}." for root in self._roots if root)]
        last_names = (text[at + 1 :] for at in range(len(text))[-names.MAX_LENGTH - 1 :] if text[at] == ".")
        paths = (path for name in last_names for path in self._named(name))
        return {path for path in paths if any(start + ".".join(path) == text for start in starts)}

    def _named(self, name: str) -> set[Path]:
        paths = set(self._stored.get(name, ()))
        for row in self._rows.get(name, ()):
            try:
                paths |= set() if row in self._placing else {self._path(row)}
            except _TooDeepError:
                raise
            except ConfigurationError:
                continue  # that row reports it
        return paths

    def _why_not(self, parent: str) -> str:
        parts = names.split(parent) or (parent,)
        if parts[0] not in self._roots and self._find(names.join(*parts[1:])):
            cause = f'is in another glossary; set former_name="{parts[0]}" to move it to this one'
        elif parts[-1] in self._rows and not self._named(parts[-1]):
            cause = "has no place either: it has an error, or is its own ancestor"
        else:
            cause = f"is neither in the file nor in the glossary{did_you_mean(parent, [*self._rows, *self._stored])}"
        return f'its parent "{parent}" {cause}'


def _one(name: str, paths: set[Path]) -> Path | None:
    if len(paths) > 1 and (name,) not in paths:
        raise ConfigurationError(
            f'"{name}" could be {" or ".join(sorted(names.join(*it) for it in paths))}; give the parent in full'
        )
    return (name,) if (name,) in paths else next(iter(paths), None)
