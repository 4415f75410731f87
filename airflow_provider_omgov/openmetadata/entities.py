"""Assets as jobs see and edit them."""

import time
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from pydantic import ConfigDict, Field
from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.packing import pack
from airflow_provider_omgov.openmetadata.state import PROPERTY, SourceState, State, dump, load
from airflow_provider_omgov.openmetadata.wire import Entity, Ref, Wire
from airflow_provider_omgov.spec.names import STATE_PROPERTIES

SENSITIVE = "PII.Sensitive"
NOT_SENSITIVE = "PII.NonSensitive"
FILE_FORMATS = ("csv", "csv.gz", "tsv", "avro", "parquet")


class Label(Wire):
    tag: str = Field(alias="tagFQN")
    source: str
    label_type: str
    state: str
    reason: str | None = None
    waiting_for: str | None = None
    """The id of its term, while the label is only in the asset's state because that term is not Approved."""

    @classmethod
    def automated(cls, tag: str, source: str = "Classification", state: str = "Confirmed") -> "Label":
        return cls.model_validate({"tagFQN": tag, "source": source, "labelType": "Automated", "state": state})

    @property
    def is_derived(self) -> bool:
        """Shown because of a glossary term, or of a parent. It cannot be written or removed."""
        return self.label_type == "Derived"

    @property
    def is_automated(self) -> bool:
        return self.label_type in ("Automated", "Propagated")

    @property
    def is_a_persons(self) -> bool:
        return self.label_type == "Manual" and self.state == "Confirmed"


class Labelled(Wire):
    name: str
    display_name: str | None = None
    description: str | None = None
    tags: list[Label] = Field(default_factory=list)

    __setattr__ = object.__setattr__  # pydantic's is slow, and notes which fields were set, which nothing asks here

    @property
    def tag_names(self) -> set[str]:
        return {label.tag for label in self.tags}

    @property
    def own_labels(self) -> list[Label]:
        return [label for label in self.tags if not label.is_derived]

    @property
    def stored_labels(self) -> list[Label]:
        """Those of its own labels that the server has, or is to be sent."""
        return [label for label in self.tags if not (label.is_derived or label.waiting_for)]


class Column(Labelled):
    fully_qualified_name: str | None = None
    data_type: str | None = None
    data_type_display: str | None = None
    array_data_type: str | None = None
    data_length: int | None = None
    precision: int | None = None
    scale: int | None = None
    constraint: str | None = None
    extension: dict[str, Any] | None = None
    children: list["Column"] | None = None


class Constraint(Wire):
    constraint_type: str
    columns: list[str] = []
    referred_columns: list[str] | None = None


class PartitionColumn(Wire):
    column_name: str | None = None
    interval_type: str | None = None
    interval: str | None = None


class Partition(Wire):
    columns: list[PartitionColumn] = []


class Certification(Wire):
    tag_label: Label
    expiry_date: int | None = None

    @property
    def has_expired(self) -> bool:
        return bool(self.expiry_date and self.expiry_date < time.time() * 1000)


class Asset(Labelled, Entity):
    """Any entity that can carry tags. Fields that no job uses, such as a service's secrets, are dropped."""

    model_config = ConfigDict(extra="ignore")

    kind: str
    fqn: str = Field(alias="fullyQualifiedName")
    service_type: str | None = None
    owners: list[Ref] = Field(default_factory=list)
    domains: list[Ref] = Field(default_factory=list)
    data_products: list[Ref] = Field(default_factory=list)
    certification: Certification | None = None
    extension: dict[str, Any] = Field(default_factory=dict)
    columns: list[Column] = Field(default_factory=list)
    table_type: str | None = None
    table_constraints: list[Constraint] = Field(default_factory=list)
    table_partition: Partition | None = None
    schema_definition: str | None = None
    location_path: str | None = None
    file_format: str | None = None
    state: State = Field(default_factory=State)
    state_error: str | None = None
    """Why the stored state could not be read. Such an asset is never written."""

    @classmethod
    def new(cls, kind: str, *path: str) -> Self:
        return cls.model_validate({"kind": kind, "name": path[-1], "fqn": names.join(*path)})

    @classmethod
    def from_reply(cls, kind: str, reply: dict[str, Any]) -> Self:
        columns: Any = reply if KINDS[kind].columns_at else None
        for key in KINDS[kind].columns_at:
            columns = (columns or {}).get(key)
        given = {key: value for key, value in reply.items() if value is not None and key != "state"}
        asset = cls.model_validate({**given, "kind": kind, "columns": columns or []})
        if text := asset.extension.get(PROPERTY):
            try:
                asset.state = load(State, text, f'its custom property "{PROPERTY}"', asset.extension)
            except ConfigurationError as error:
                asset.state_error = str(error)
        for path, labels in asset.state.waiting.items():
            if part := asset.part(path):  # last, so that the others keep their positions for a patch
                part.tags += [it for it in map(Label.model_validate, labels) if it.tag not in part.tag_names]
        return asset

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type=self.kind, fully_qualified_name=self.fqn)

    @property
    def place(self) -> tuple[str, ...]:
        return names.place(self.fqn)

    @property
    def source(self) -> SourceState | None:
        """Ingestion goes over this of every table several times, so a packed asset keeps it at hand."""
        return self.state.source

    @property
    def custom_properties(self) -> dict[str, Any]:
        """People's, without this provider's own."""
        return {name: value for name, value in self.extension.items() if name not in STATE_PROPERTIES}

    @property
    def properties(self) -> dict[str, Any]:
        """The custom properties to store, with the state as it is now."""
        text = dump(self.state) if KINDS[self.kind].keeps_state else None
        return self.custom_properties | (pack(text, self.extension) if text else {})

    def columns_by_path(self) -> dict[str, Column]:
        """Every column, nested ones too, each parent before its children."""
        return dict(_walk(self.columns, ""))

    def part(self, path: str) -> Labelled | None:
        """The column at this path, or the asset itself for the empty one."""
        found: Labelled | None = self
        siblings = self.columns
        for name in names.split(path):
            at = self._positions.get(name, 0)
            found = column = next((it for it in chain(siblings[at : at + 1], siblings) if it.name == name), None)
            siblings = (column.children if column else None) or []
        return found

    @cached_property
    def _positions(self) -> dict[str, int]:
        """Where to look first for a column, as a table may have thousands. An edit may have moved it since."""
        return {column.name: at for at, column in enumerate(self.columns)}

    def parts(self) -> dict[str, Labelled]:
        """The asset itself, under the empty path, and its columns."""
        return {"": self, **self.columns_by_path()}


def _walk(columns: list[Column], prefix: str) -> Iterator[tuple[str, Column]]:
    for column in columns:
        path = prefix + names.join(column.name)
        yield path, column
        if column.children:
            yield from _walk(column.children, path + ".")


def own(refs: list[Ref]) -> list[Ref]:
    """Owners or domains that are set on the asset, not inherited from its parents."""
    return [ref for ref in refs if not ref.inherited]
