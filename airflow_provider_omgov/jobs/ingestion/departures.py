"""What becomes of a column's curation when the column leaves the source."""

from collections.abc import Iterator, Sequence
from functools import cache

from airflow_provider_omgov.jobs.columns import walk
from airflow_provider_omgov.jobs.edits import listed
from airflow_provider_omgov.jobs.ingestion.matching import Past, loosely
from airflow_provider_omgov.model.outcomes import UnfitError
from airflow_provider_omgov.model.tables import TableSpec
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Column, Label
from airflow_provider_omgov.openmetadata.patch import label_json
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary

MAX_REMEMBERED = 100


class Departures:
    """Remembers it for a later column of that name: a bad export drops columns, and the next brings them back."""

    def __init__(self, pasts: Sequence[Past], spec: TableSpec, vocabulary: Vocabulary) -> None:
        self._pasts, self._paths = pasts, [path for path, _ in walk(spec.columns)]
        self._exists = cache(lambda tag: vocabulary.find(tag) is not None)
        self._remembered: dict[str, Column] = {}
        for past in reversed(pasts):
            earlier = past.table.source.departed if past.table.source else {}
            self._remembered |= {path: Column.model_validate(column) for path, column in earlier.items()}
            self._remembered |= {path: it for path in past.gone if (it := _curation(past, path))}
        self._by_name = {loosely(path): path for path in self._remembered}

    def returning(self, path: str) -> Column | None:
        if not self._remembered or (was := self._by_name.get(loosely(path))) is None:
            return None
        column = self._remembered[was]
        return column.model_copy(update={"tags": [label for label in column.tags if self._exists(label.tag)]})

    def inherited(self, path: str, has_children: bool) -> Iterator[Label]:
        """The tags of columns that are gone, but whose values are probably in this one now."""
        for past in self._pasts:
            was = past.old_paths.get(path)
            fields = [it for it in past.gone if it.startswith(f"{was}.")] if was and not has_children else []
            for old in fields or filter(None, [past.stood_there.get(path)]):
                yield from (label for label in past.columns[old].own_labels if label.tag != NOT_SENSITIVE)

    def check(self) -> None:
        """Without field ids, a sensitive column that leaves as others arrive may be one of them."""
        if len(self._pasts) != 1 or (past := self._pasts[0]).has_ids:
            return
        strangers = [it for it in self._paths if it not in past.old_paths and loosely(it) not in self._by_name]
        followed = set(map(past.stood_there.get, strangers))
        top_level = (it for it in past.gone if len(names.split(it)) == 1 and it not in followed)
        if strangers and (lost := [it for it in top_level if SENSITIVE in past.columns[it].tag_names]):
            raise UnfitError(
                f"its sensitive column {listed(lost)} is gone while {len(strangers)} new ones appear, so the table was "
                "left as it is; if the source is right, run once with force=True and tag them before sampling"
            )

    def remaining(self) -> dict[str, dict]:
        if not self._remembered:
            return {}
        back = {self._by_name.get(loosely(path)) for path in self._paths}
        waiting = [(path, column) for path, column in self._remembered.items() if path not in back]
        waiting.sort(key=lambda it: SENSITIVE in it[1].tag_names)
        return {path: column.as_json() for path, column in waiting[-MAX_REMEMBERED:]}


def _curation(past: Past, path: str) -> Column | None:
    old = past.columns[path]
    kept = Column(name=old.name, tags=[Label.model_validate(label_json(label)) for label in old.own_labels])
    if old.description and not past.has_said(path, old.description):
        kept.description = old.description
    if old.display_name and names.column_name(old.display_name) != old.name:
        kept.display_name = old.display_name
    return kept if kept.tags or kept.description or kept.display_name else None
