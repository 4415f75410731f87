"""The parts of an OpenLineage event that lineage is read from."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import model_validator
from typing_extensions import Self

from airflow_provider_omgov.jobs.lineage.locations import Dataset
from airflow_provider_omgov.openmetadata.wire import Wire


class Named(Wire):
    namespace: str
    name: str

    @property
    def address(self) -> str:
        return Dataset(self.namespace, self.name).address


class Node(Wire):
    """A dataset or a job, as the `lineage` facet names one. A job without a name is the event's own."""

    type: Literal["DATASET", "JOB"] = "DATASET"
    namespace: str | None = None
    name: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type == "DATASET" and (self.namespace is None or self.name is None):
            raise ValueError("a dataset has a namespace and a name")
        return self

    @property
    def dataset(self) -> Dataset:
        return Dataset(self.namespace or "", self.name or "")


class Input(Node):
    field: str | None = None
    transformations: list[dict[str, Any]] | None = None

    @property
    def is_direct(self) -> bool:
        """Whether its values arrive. Filters and join keys only decide which rows do."""
        return not self.transformations or any(it.get("type") == "DIRECT" for it in self.transformations)


class _FieldInputs(Wire):
    inputs: list[Input]


class Inputs(Wire):
    """What feeds one target: a dataset's `lineage` facet, or an entry of a job's."""

    inputs: list[Input] | None = None
    fields: dict[str, _FieldInputs] | None = None

    def each(self) -> Iterator[tuple[Input, str | None]]:
        """Each input with the field that it feeds, or with None if it feeds the target as a whole."""
        yield from ((it, None) for it in self.inputs or ())
        yield from ((it, name) for name, field in (self.fields or {}).items() for it in field.inputs)


class LineageEntry(Node, Inputs):
    """One target in a job's `lineage` facet, with its inputs."""


class _InputField(Input):
    field: str


class _ColumnInputs(Wire):
    input_fields: list[_InputField] = []


class _ColumnLineage(Wire):
    fields: dict[str, _ColumnInputs] = {}
    dataset: list[Input] | None = None

    def each(self) -> Iterator[tuple[Input, str | None]]:
        yield from ((it, None) for it in self.dataset or ())
        yield from ((it, name) for name, field in self.fields.items() for it in field.input_fields)


class _Symlink(Named):
    type: str = ""


class _Symlinks(Wire):
    identifiers: list[_Symlink] | None = None


class _DatasetFacets(Wire):
    symlinks: _Symlinks | None = None
    column_lineage: _ColumnLineage | None = None
    lineage: Inputs | None = None


class DatasetWithFacets(Named):
    facets: _DatasetFacets | None = None

    @property
    def dataset(self) -> Dataset:
        links = self.facets and self.facets.symlinks and self.facets.symlinks.identifiers
        symlinks = tuple(Dataset(it.namespace, it.name, is_table=it.type == "TABLE") for it in links or ())
        return Dataset(self.namespace, self.name, symlinks)


class _JobLineage(Wire):
    entries: list[LineageEntry] | None = None
    """The facet's targets. One that says it is deleted has none."""


class _JobFacets(Wire):
    lineage: _JobLineage | None = None


class _Job(Named):
    facets: _JobFacets | None = None


class _Run(Wire):
    run_id: Any = None
    facets: _JobFacets | None = None


class Event(Wire):
    """An event of a run or a job, or one that describes a single dataset."""

    event_type: str | None = None
    run: _Run | None = None
    job: _Job | None = None
    dataset: DatasetWithFacets | None = None
    inputs: list[DatasetWithFacets] | None = None
    outputs: list[DatasetWithFacets] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.job or self.dataset):
            raise ValueError("an event has a job or a dataset")
        return self

    @property
    def has_lineage_facet(self) -> bool:
        return self.entries is not None or bool(self.dataset and self.dataset.facets and self.dataset.facets.lineage)

    @property
    def entries(self) -> list[LineageEntry] | None:
        """The entries of its job's or run's `lineage` facet. None if it has no such facet."""
        facets = [it.facets.lineage for it in (self.job, self.run) if it and it.facets and it.facets.lineage]
        lists = [facet.entries for facet in facets if facet.entries is not None]
        return [entry for entries in lists for entry in entries] if lists else None
