"""Edges from OpenLineage events."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.locations import Dataset
from airflow_provider_omgov.jobs.lineage.openlineage import Event, Input, Node
from airflow_provider_omgov.jobs.lineage.resolver import Resolver

_Feed = tuple[Input, str | None]
"""An input, and the field that it feeds."""
_Links = set[tuple[str, str]]


@dataclass
class _MergedRun:
    """All events of one run, merged: producers spread datasets and facets over them. Keys are addresses."""

    name: str
    states: set[str | None] = field(default_factory=set)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)
    outputs: dict[str, list[_Feed]] = field(default_factory=dict)
    """Each output, with the inputs that its `columnLineage` facet names."""
    explicit: dict[str, list[_Feed]] = field(default_factory=dict)
    """The inputs of each dataset, from `lineage` facets."""
    job_inputs: dict[str, list[Input]] = field(default_factory=dict)
    """The inputs of each job, from `lineage` facets."""
    is_all_explicit: bool = False
    own_job: str = ""

    def add(self, event: Event) -> None:
        self.states.add(event.event_type if event.job else None)
        self.own_job = event.job.address if event.job else ""
        outputs = [*(event.outputs or ()), *filter(None, [event.dataset])]
        for it in (*(event.inputs or ()), *outputs):
            if it.dataset.symlinks or it.address not in self.datasets:
                self.datasets[it.address] = it.dataset
        self.inputs |= {it.address for it in event.inputs or ()}
        for it in outputs:
            feeds = self.outputs.setdefault(it.address, [])
            if it.facets and it.facets.column_lineage:
                feeds += it.facets.column_lineage.each()
            if it.facets and (facet := it.facets.lineage) and (facet.inputs is not None or facet.fields):
                self.explicit.setdefault(it.address, []).extend(facet.each())
        self.is_all_explicit |= event.entries is not None
        for entry in event.entries or ():
            if entry.type == "JOB":
                self.job_inputs.setdefault(self._job(entry), []).extend(entry.inputs or ())
            else:
                self.datasets.setdefault(entry.dataset.address, entry.dataset)
                self.explicit.setdefault(entry.dataset.address, []).extend(entry.each())

    @property
    def has_written(self) -> bool:
        """Whether the run has written its outputs. A streaming job only ever runs, and some events have no state."""
        is_going = bool(self.states & {"RUNNING", None}) and not self.states & {"FAIL", "ABORT"}
        return "COMPLETE" in self.states or is_going

    def edges(self) -> Iterator[tuple[Dataset, Dataset, _Links]]:
        """Yield each source, target and their links.

        A `lineage` facet lists all edges of its run, or into its dataset.
        """
        main_address = {link.address: at for at, it in self.datasets.items() for link in it.symlinks}
        main_address |= {at: at for at in self.inputs}
        for target in {**self.explicit, **({} if self.is_all_explicit else self.outputs)}:
            links = self._links(self.explicit.get(target, self.outputs.get(target, [])), main_address)
            if target in self.explicit:
                sources = set(links)
                if not any(to for _, to in self.explicit[target]):  # it names no field, so `columnLineage` still may
                    links = self._links(self.outputs.get(target, []), main_address)
            else:  # with several outputs, only the column facet can say which inputs fed which
                sources = self.inputs & links.keys() if len(self.outputs) > 1 and links else self.inputs
            end = self.datasets[target if target in self.outputs else main_address.get(target, target)]
            yield from ((self.datasets[it], end, links.get(it, set())) for it in sorted(sources))

    def _links(self, feeds: list[_Feed], main_address: dict[str, str]) -> dict[str, _Links]:
        """The column links from each dataset among the feeds."""
        links: dict[str, _Links] = {}
        for source, to in self._through_jobs(feeds):
            address = main_address.get(source.dataset.address, source.dataset.address)
            self.datasets.setdefault(address, source.dataset)
            pairs = links.setdefault(address, set())
            if source.field and to and source.is_direct:
                pairs.add((source.field, to))
        return links

    def _through_jobs(self, feeds: list[_Feed]) -> Iterator[_Feed]:
        """The feeds, with each job replaced by the datasets that feed it. Which field goes where is then not known."""
        pending, seen = list(feeds), set()
        for source, to in pending:
            if source.type == "DATASET":
                yield source, to
            elif (job := self._job(source)) not in seen:
                seen.add(job)
                pending += [(it, None) for it in self.job_inputs.get(job, ())]

    def _job(self, node: Node) -> str:
        return node.dataset.address if node.name else self.own_job


def read_events(data: bytes, file: str) -> list[Any]:
    """Parse a file of one event, an array of them, or one after another as in JSON Lines."""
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
    """Add the edges of every run that has written to the flows, and a finding for what is left out."""
    edges: list[tuple[Dataset, Dataset, _Links]] = []
    for run in _runs(events, flows):
        if run.has_written:
            edges += run.edges()
        elif run.explicit or (run.inputs and run.outputs):
            flows.findings.append(Change(run.name, "skipped", "its run failed or has not completed", "job"))
    assets = resolver.resolve_all(end for source, target, _ in edges for end in (source, target))
    for dataset, asset in assets.items():
        if isinstance(asset, Exception):
            flows.fail(str(dataset), asset, "its edges were not written")
    for source, target, columns in edges:
        if not isinstance(start := assets[source], Exception) and not isinstance(end := assets[target], Exception):
            flows.derive(start, end, columns, "OpenLineage")


def _runs(events: Iterable[Mapping[str, Any]], flows: Flows) -> Iterable[_MergedRun]:
    runs: dict[object, _MergedRun] = {}
    for number, content in enumerate(events, start=1):
        try:
            event = Event.model_validate(content)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"])) or (
                "job" if isinstance(content, Mapping) else "its type"
            )
            flows.fail(f"event {number}", ConfigurationError(f"it is not an OpenLineage event; correct {where}"))
            continue
        subject = event.job or event.dataset
        assert subject
        if event.run is None and event.has_lineage_facet:  # it declares the whole, so a later one replaces it
            runs[subject.address] = run = _MergedRun(subject.name)
        else:
            run_id = str((event.run and event.run.run_id) or number)
            run = runs.setdefault((subject.address, run_id), _MergedRun(subject.name))
        run.add(event)
    return runs.values()
