"""Edges from OpenLineage events."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.locations import Dataset
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.jobs.threads import each
from airflow_provider_omgov.model.errors import ConfigurationError
from airflow_provider_omgov.model.plan import Change
from airflow_provider_omgov.openmetadata.wire import Wire


class _Named(Wire):
    namespace: str
    name: str

    @property
    def address(self) -> str:
        return Dataset(self.namespace, self.name).address


class _InputField(_Named):
    field: str
    transformations: list[dict[str, Any]] | None = None

    @property
    def is_direct(self) -> bool:
        """Filters and join keys decide which rows arrive, but none of their values do."""
        return not self.transformations or any(it.get("type") == "DIRECT" for it in self.transformations)


class _Field(Wire):
    input_fields: list[_InputField] = []


class _ColumnFacet(Wire):
    fields: dict[str, _Field] = {}
    dataset: list[_Named] | None = None


class _Symlink(_Named):
    type: str = ""


class _Symlinks(Wire):
    identifiers: list[_Symlink] | None = None


class _Facets(Wire):
    symlinks: _Symlinks | None = None
    column_lineage: _ColumnFacet | None = None


class _Dataset(_Named):
    facets: _Facets | None = None


class _Event(Wire):
    event_type: str | None = None
    run: dict[str, Any] | None = None
    job: _Named
    inputs: list[_Dataset] | None = None
    outputs: list[_Dataset] | None = None


@dataclass
class _Run:
    """Producers spread a run's datasets and facets over its events."""

    job: str
    states: set[str | None] = field(default_factory=set)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)
    outputs: dict[str, _ColumnFacet] = field(default_factory=dict)

    def add(self, event: _Event) -> None:
        self.states.add(event.event_type)
        for it in (*(event.inputs or ()), *(event.outputs or ())):
            links = it.facets and it.facets.symlinks and it.facets.symlinks.identifiers
            if links or it.address not in self.datasets:
                symlinks = tuple(
                    Dataset(link.namespace, link.name, is_table=link.type == "TABLE") for link in links or ()
                )
                self.datasets[it.address] = Dataset(it.namespace, it.name, symlinks)
        self.inputs |= {it.address for it in event.inputs or ()}
        for it in event.outputs or ():
            known = self.outputs.setdefault(it.address, _ColumnFacet())
            if facet := it.facets and it.facets.column_lineage:
                known.dataset = [*(known.dataset or ()), *(facet.dataset or ())]
                for name, column in facet.fields.items():
                    known.fields.setdefault(name, _Field()).input_fields += column.input_fields

    @property
    def has_written(self) -> bool:
        """A streaming job only ever runs, and a static job event has no state."""
        return "COMPLETE" in self.states or bool(
            self.states & {"RUNNING", None} and not self.states & {"FAIL", "ABORT"}
        )

    def edges(self) -> Iterator[tuple[Dataset, Dataset, set[tuple[str, str]]]]:
        also_called = {
            link.address: at for at, it in self.datasets.items() if at in self.inputs for link in it.symlinks
        }
        for output, facet in self.outputs.items():
            mentions = [*(it for column in facet.fields.values() for it in column.input_fields), *(facet.dataset or ())]
            links: dict[str, set[tuple[str, str]]] = {also_called.get(it.address, it.address): set() for it in mentions}
            for to, column in facet.fields.items():
                for it in filter(lambda it: it.is_direct, column.input_fields):
                    links[also_called.get(it.address, it.address)].add((it.field, to))
            # With several outputs, only the facet can say which inputs fed which.
            inputs = self.inputs & links.keys() if len(self.outputs) > 1 and links else self.inputs
            yield from ((self.datasets[it], self.datasets[output], links.get(it, set())) for it in sorted(inputs))


def read_events(data: bytes, file: str) -> list[Any]:
    """One event, an array of them, or one after another as in JSON Lines."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ConfigurationError(f"{file} is not UTF-8 text") from None
    decoder, events, at = json.JSONDecoder(), [], 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise ConfigurationError(f"{file}, line {error.lineno}: not JSON ({error.msg})") from None
        except (ValueError, RecursionError):
            raise ConfigurationError(f"{file} nests too deep, or has too long a number, to be events") from None
        events += value if isinstance(value, list) else [value]
    return events


def gather(events: Sequence[Mapping[str, Any]], resolver: Resolver, flows: Flows) -> None:
    edges: list[tuple[Dataset, Dataset, set[tuple[str, str]]]] = []
    for run in _runs(events, flows):
        if run.has_written:
            edges += run.edges()
        elif run.inputs and run.outputs:
            flows.findings.append(Change(run.job, "skipped", "its run failed or has not completed", "job"))
    datasets = list(dict.fromkeys(end for source, target, _ in edges for end in (source, target)))
    assets = dict(each(datasets, resolver.resolve, "Finding assets"))
    for dataset, asset in assets.items():
        if isinstance(asset, Exception):
            flows.fail(str(dataset), asset, "its edges were not written")
    for source, target, columns in edges:
        if not isinstance(start := assets[source], Exception) and not isinstance(end := assets[target], Exception):
            flows.derive(start, end, columns, "OpenLineage")


def _runs(events: Iterable[Mapping[str, Any]], flows: Flows) -> Iterable[_Run]:
    runs: dict[object, _Run] = {}
    for number, content in enumerate(events, start=1):
        if isinstance(content, Mapping) and "dataset" in content and "job" not in content:
            continue  # describes one dataset, and no flow
        try:
            event = _Event.model_validate(content)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            flows.fail(f"event {number}", ConfigurationError(f"it is no OpenLineage event (see {where or 'its type'})"))
        else:
            runs.setdefault((event.job.address, str((event.run or {}).get("runId", number))), _Run(event.job.name)).add(
                event
            )
    return runs.values()
