"""A source's columns under the paths that they have in OpenMetadata."""

from collections.abc import Collection, Iterator, Sequence

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.tables import ColumnSpec


def walk(columns: Sequence[ColumnSpec], prefix: str = "") -> Iterator[tuple[str, ColumnSpec]]:
    """Every column with the path that it has in OpenMetadata, each parent before its children."""
    for path, column in paths_of(columns, prefix):
        yield path, column
        if column.children:
            yield from walk(column.children, path)


def paths_of(siblings: Sequence[ColumnSpec], parent: str = "") -> list[tuple[str, ColumnSpec]]:
    legal = names.column_names(column.name for column in siblings)
    return [(child_path(parent, name), column) for name, column in zip(legal, siblings, strict=True)]


def child_path(parent: str, name: str) -> str:
    return f"{parent}.{names.join(name)}" if parent else names.join(name)


def with_parents(path: str) -> list[str]:
    """The paths of all that holds a field, from the table's empty one down, and then its own."""
    parts = names.split(path)
    return [names.join(*parts[:count]) for count in range(len(parts) + 1)]


def top_of(path: str) -> str:
    """The path of the top-level column that holds this field. The empty path, of the table, stays empty."""
    return names.join(*names.split(path)[:1])


def path_of(name: str, known: Collection[str]) -> str:
    """The path of a column that a person named. `a.b` is the column of that name, or else the field `b` of `a`."""
    own = names.join(names.column_name(name))
    return own if own in known else next((path for path in known if names.dotted(path) == name), own)
