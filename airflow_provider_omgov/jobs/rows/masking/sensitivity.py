"""Which columns of a table are sensitive."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.jobs.column_paths import with_parents
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.state import CLASSIFIED
from airflow_provider_omgov.sources import detection

RULES = "2-"
"""Starts every digest. Raise it when more is masked than before, and what was stored earlier is purged."""
NUMBERS = ("INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL")


@dataclass(frozen=True)
class Sensitivity:
    """Which of a table's columns are masked, and which are never searched for sensitive values."""

    masked: frozenset[str]
    """Column paths. The empty path is the whole table."""
    cleared: frozenset[str]
    """Where a person has said that the values are not sensitive, or detection is off."""
    named: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What those columns hold that are masked only for their names."""
    linked: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For each column that is masked only for its lineage, the FQN of the sensitive one."""

    @classmethod
    def of(
        cls, asset: Asset, sensitive_tags: Sequence[str], detect: bool, classified: Iterable[str] = ()
    ) -> "Sensitivity":
        """What the asset's own tags and contracts, and with `detect` its columns' names, make sensitive.

        `classified` are the paths that a contract gives, whether or not they are noted on the asset yet.
        """
        masked = frozenset(path for path, _ in sensitive_labels(asset, sensitive_tags))
        masked |= _classified(asset, classified)
        tagged = cls(masked, cleared_in(asset) if detect else frozenset({""}))
        named = {
            path: kind
            for path, column in asset.columns_by_path().items()
            if not column.children and column.data_type != "BOOLEAN"
            if (kind := detection.kind_of_name(*names.place(path))) and tagged.inspects(path) and not tagged.hides(path)
        }
        found = replace(tagged, masked=masked.union(named), named=named)
        # An adopted table keeps the fields of its lists and texts, but only a struct's can be told apart in a value.
        columns = asset.columns_by_path() if asset.source else {}
        wholes = (path for path, it in columns.items() if it.children and it.data_type != "STRUCT")
        return found.also_masking(path for path in wholes if path in found.masked_fields)

    @property
    def digest(self) -> str:
        return RULES + digest(sorted(self.masked), sorted(self.cleared))

    def also_masking(self, paths: Iterable[str]) -> "Sensitivity":
        return replace(self, masked=self.masked.union(paths))

    def with_links(self, linked: Mapping[str, str]) -> "Sensitivity":
        """Also mask these paths, each given with the FQN of the sensitive column that lineage links it to."""
        return replace(self.also_masking(linked), linked=linked)

    def hides(self, path: str) -> bool:
        """Whether the column is masked whole."""
        return not self.masked.isdisjoint(with_parents(path))

    def touches(self, path: str) -> bool:
        """Whether the column is masked, or some field of it."""
        return self.hides(path) or path in self.masked_fields

    def inspects(self, path: str) -> bool:
        """Whether the column's name and values are looked at."""
        return self.cleared.isdisjoint(with_parents(path))

    def allows(self, path: str, data_type: str | None, measures: Iterable[Any]) -> bool:
        """Whether these measures may be shown. Even a harmless column's maximum could be a card number."""
        is_inspected = data_type in NUMBERS and self.inspects(path)
        return not self.hides(path) and not (is_inspected and any(map(is_sensitive_number, measures)))

    @cached_property
    def masked_fields(self) -> dict[str, set[str]]:
        """By a column's path, the paths of its own fields that are masked, whole or in part."""
        holders: dict[str, set[str]] = {}
        for path in self.masked:
            for parent, child in pairwise(with_parents(path)):
                holders.setdefault(parent, set()).add(child)
        return holders


def sensitive_labels(asset: Asset, sensitive_tags: Sequence[str]) -> list[tuple[str, Label]]:
    """Each label that makes a part of the asset sensitive, with that part's path."""
    within = tuple(f"{tag}." for tag in (SENSITIVE, *sensitive_tags))  # a tag's children are that tag too
    labels = ((path, label) for path, part in asset.parts().items() for label in part.tags)
    return [(path, label) for path, label in labels if f"{label.tag}.".startswith(within)]


def _classified(asset: Asset, declared: Iterable[str]) -> set[str]:
    """A column that the table lacks stands for the whole table, as its values may be under another name."""
    fields = (field for notes in asset.state.values.values() for field in notes)
    paths = {*declared, *(it.removeprefix(CLASSIFIED) for it in fields if it.startswith(CLASSIFIED))}
    known = asset.columns_by_path() if paths else {}
    return {path if path in known else "" for path in paths}


def cleared_in(asset: Asset) -> frozenset[str]:
    """The paths of the columns that a person has tagged as not sensitive."""
    labels = ((path, label) for path, column in asset.columns_by_path().items() for label in column.tags)
    return frozenset(path for path, label in labels if label.tag == NOT_SENSITIVE and label.is_a_persons)


def is_sensitive_number(value: Any) -> bool:
    return isinstance(value, int | float) and value % 1 == 0 and any(detection.find(str(int(value))))


EVERY_COLUMN = Sensitivity(frozenset({""}), frozenset())
"""Masks a whole table. A purge under it leaves no value."""
