"""Remembers the curation of columns that leave the source."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from airflow_provider_omgov.common.errors import UnfitError
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.column_paths import walk
from airflow_provider_omgov.jobs.ingest.columns import profiler_settings
from airflow_provider_omgov.jobs.ingest.columns.matching import ColumnMatch, loosely
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset, Column, Label
from airflow_provider_omgov.openmetadata.patch import label_json
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.tables import TableSpec


class _DroppedColumn(Column):
    excluded: bool = False
    """Whether it was kept out of profiles. The server refuses profiler settings that name a column which is gone."""


class DroppedColumns:
    """Keeps a column's curation for a later one of its name: a bad export drops columns, and the next has them."""

    def __init__(self, matches: Sequence[ColumnMatch], spec: TableSpec, server: Server) -> None:
        self._matches, self._paths = matches, [path for path, _ in walk(spec.columns)]
        self._exists = cache(lambda tag: server.vocabulary.find(tag) is not None)
        self._defined = cache(server.properties.of_columns)
        self._remembered: dict[str, _DroppedColumn] = {}
        for match in reversed(matches):
            excluded = profiler_settings.excluded(server, match.table) if match.gone else ()
            self._remembered |= _departed(match.table)
            self._remembered |= {path: it for path in match.gone if (it := _curation(match, path, excluded))}
        self._by_name = {loosely(path): path for path in self._remembered}

    def returning(self, path: str) -> Column | None:
        """What is remembered of an earlier column of this name."""
        if not self._remembered or (was := self._by_name.get(loosely(path))) is None:
            return None
        old = self._remembered[was]
        tags = [label for label in old.tags if self._exists(label.tag)]
        column = Column(name=old.name, tags=tags, description=old.description, display_name=old.display_name)
        column.extension = {name: it for name, it in (old.extension or {}).items() if name in self._defined()} or None
        return column

    def inherited(self, path: str, has_children: bool) -> Iterator[Label]:
        """The tags of columns that are gone, but whose values are probably in this one now."""
        for match in self._matches:
            was = match.old_paths.get(path)
            fields = [it for it in match.gone if it.startswith(f"{was}.")] if was and not has_children else []
            for old in fields or filter(None, [match.in_place_of.get(path)]):
                yield from (label for label in match.columns[old].own_labels if label.tag != NOT_SENSITIVE)

    def check(self) -> None:
        """Fail if a sensitive column leaves as others arrive. Without field ids, it may be one of them."""
        if len(self._matches) != 1 or (match := self._matches[0]).has_ids:
            return
        unknown = [it for it in self._paths if it not in match.old_paths and loosely(it) not in self._by_name]
        followed = set(map(match.in_place_of.get, unknown))
        top_level = (it for it in match.missing if len(names.split(it)) == 1 and it not in followed)
        if unknown and (lost := [it for it in top_level if SENSITIVE in match.columns[it].tag_names]):
            raise UnfitError(
                f"its sensitive column {listed(lost)} is gone while {len(unknown)} new ones appear, so the table was "
                "left as it is; if the source is right, run once with force=True and tag them before sampling"
            )

    def remaining(self) -> dict[str, dict]:
        """What to store of the columns that are still away."""
        if not self._remembered:
            return {}
        back = {self._by_name.get(loosely(path)) for path in self._paths}
        return {path: column.as_json() for path, column in self._remembered.items() if path not in back}


def excluded_before(table: Asset, histories: Iterable[Asset]) -> list[str]:
    """The table's columns whose namesakes were kept out of profiles when they left one of its histories."""
    left = {loosely(path) for history in histories for path, it in _departed(history).items() if it.excluded}
    return [column.name for column in table.columns if left and loosely(names.join(column.name)) in left]


def _departed(table: Asset) -> dict[str, _DroppedColumn]:
    return {
        path: _DroppedColumn.model_validate(it) for path, it in (table.source.departed if table.source else {}).items()
    }


def _curation(match: ColumnMatch, path: str, excluded: Collection[str]) -> _DroppedColumn | None:
    old = match.columns[path]
    tags = [Label.model_validate(label_json(label)) for label in old.own_labels]
    kept = _DroppedColumn(name=old.name, tags=tags, extension=old.extension or None, excluded=path in excluded)
    if match.is_a_persons(path, old.description):
        kept.description = old.description
    if old.display_name and names.column_name(old.display_name) != old.name:
        kept.display_name = old.display_name
    return kept if kept.tags or kept.description or kept.display_name or kept.extension or kept.excluded else None
