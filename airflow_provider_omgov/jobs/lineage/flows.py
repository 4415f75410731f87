"""What a task declares, gathered from all its inputs into one flow for each pair of assets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from airflow_provider_omgov.model.errors import ConfigurationError
from airflow_provider_omgov.model.plan import Change, explain
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.lineage import Details, Pair


@dataclass
class Flow:
    source: Asset
    target: Asset
    origin: str
    """What the server calls the edge's source, such as `QueryLineage`."""
    columns: set[Pair] = field(default_factory=set)
    """Pairs of paths: a source column, and the target column that it feeds."""
    sql: str | None = None
    stored: Details | None = None
    as_of: int = 0
    """When it was true, for a flow whose reports may arrive late or twice."""

    @property
    def name(self) -> str:
        return f"{self.source.fqn} -> {self.target.fqn}"

    def full(self, paths: Pair) -> Pair:
        return f"{self.source.fqn}.{paths[0]}", f"{self.target.fqn}.{paths[1]}"


@dataclass
class Flows:
    findings: list[Change] = field(default_factory=list)
    _flows: dict[tuple[str, str], Flow] = field(default_factory=dict)
    _refused: set[tuple[str, str]] = field(default_factory=set)

    def __iter__(self) -> Iterator[Flow]:
        return (flow for ends, flow in self._flows.items() if ends not in self._refused)

    @property
    def is_whole(self) -> bool:
        return all(finding.action != "failed" for finding in self.findings)

    def fail(self, name: str, error: Exception, outcome: str = "no edge was written") -> None:
        reason = f"{explain(error).removesuffix('.')}; {outcome}"
        self.findings.append(Change(name, "failed", reason, "edge", isinstance(error, ConfigurationError)))

    def declare(self, source: Asset, target: Asset, columns: Iterable[Pair], sql: str | None) -> None:
        """What a person wrote: names are exact, and one that is wrong costs the edge."""
        flow = self._flow(source, target, "PipelineLineage", sql)
        try:
            flow.columns |= {(column_path(source, one), column_path(target, other)) for one, other in columns}
        except ConfigurationError as error:
            self._refused.add((source.id, target.id))
            self.fail(flow.name, error)

    def derive(
        self, source: Asset, target: Asset, columns: Iterable[Pair], origin: str, sql: str | None = None
    ) -> None:
        """What a program worked out: names may be in another case, and one that is unknown costs only its link."""
        if source.id == target.id:
            return
        flow = self._flow(source, target, origin, sql)
        for one, other in sorted(columns) if source.columns and target.columns else ():
            try:
                flow.columns.add((column_path(source, one, any_case=True), column_path(target, other, any_case=True)))
            except ConfigurationError as error:
                self.fail(flow.name, error, "the edge goes without that link")

    def _flow(self, source: Asset, target: Asset, origin: str, sql: str | None) -> Flow:
        flow = self._flows.setdefault((source.id, target.id), Flow(source, target, origin))
        if sql and sql not in (flow.sql or ""):
            flow.sql = f"{flow.sql};\n\n{sql}" if flow.sql else sql
        return flow


def column_path(asset: Asset, name: str, *, any_case: bool = False) -> str:
    """A topic's fields may be named without the record that holds them."""
    if name in (paths := asset.columns_by_path()):
        return name
    places = {path: names.place(path) for path in paths}
    starts = (0, 1) if asset.kind == "topic" else (0,)
    for fold in (str, str.casefold) if any_case else (str,):
        for start in starts:
            found = [path for path, place in places.items() if fold(".".join(place[start:])) == fold(name)]
            if len(found) == 1:
                return found[0]
    hint = did_you_mean(name, (".".join(place) for place in places.values()))
    raise ConfigurationError(f'{asset.fqn} has no column "{name}"{hint}')
