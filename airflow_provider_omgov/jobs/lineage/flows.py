"""What a task declares, gathered from all its inputs into one flow for each pair of assets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.lineage.redaction import MAX_SQL_CHARACTERS, redact
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.lineage import Details, Pair
from airflow_provider_omgov.openmetadata.stored import StoredAsset


@dataclass
class Flow:
    """One edge that a task wants, with its column links and its SQL."""

    source: StoredAsset
    target: StoredAsset
    origin: str
    """What the server calls the edge's source, such as `QueryLineage`."""
    columns: set[Pair] = field(default_factory=set)
    """Pairs of paths: a source column, and the target column that it feeds."""
    sql: str | None = None
    """Its SQL, always redacted."""
    stored: Details | None = None

    @property
    def name(self) -> str:
        return f"{self.source.fqn} -> {self.target.fqn}"

    def full(self, paths: Pair) -> Pair:
        """Turn a pair of column paths into a pair of FQNs."""
        return f"{self.source.fqn}.{paths[0]}", f"{self.target.fqn}.{paths[1]}"

    def add_sql(self, redacted: Iterable[str]) -> None:
        """Append the statements that the flow lacks, until its SQL is as long as it may be."""
        for statement in redacted:
            if len(self.sql or "") >= MAX_SQL_CHARACTERS:
                return
            if statement not in (self.sql or ""):
                sql = f"{self.sql};\n\n{statement}" if self.sql else statement
                self.sql = sql if len(sql) < MAX_SQL_CHARACTERS else f"{sql[: MAX_SQL_CHARACTERS - 1]}…"

    def redacted(self, sql: str) -> str:
        """SQL of any dialect without its literals and comments. The names of both ends stay, even in double quotes."""
        known = (
            name for end in (self.source, self.target) for name in (*end.place, *(it.name for it in end.load().columns))
        )
        return redact(sql, {names.unescape(name).casefold() for name in known})


@dataclass
class Flows:
    """Collects a task's flows, and what failed or was left out on the way."""

    findings: list[Change] = field(default_factory=list)
    """What failed or was left out. Each may hide an edge, so any of them stops pruning."""
    notes: list[Change] = field(default_factory=list)
    """What was left out, but holds no edge."""
    _paths: dict[str, "_ColumnPaths"] = field(default_factory=dict)
    _declared_sql: set[tuple[str, str]] = field(default_factory=set)
    _flows: dict[tuple[str, str], Flow] = field(default_factory=dict)
    _refused: set[tuple[str, str]] = field(default_factory=set)

    def __iter__(self) -> Iterator[Flow]:
        return (flow for ends, flow in self._flows.items() if ends not in self._refused)

    def fail(self, name: str, error: Exception, outcome: str = "no edge was written") -> None:
        reason = f"{explain(error).removesuffix('.')}; {outcome}"
        self.findings.append(Change(name, "failed", reason, "edge", isinstance(error, ConfigurationError)))

    def declare(self, source: StoredAsset, target: StoredAsset, columns: Iterable[Pair], sql: str | None) -> None:
        """Add an edge that a person wrote, and redact its SQL. Names are exact, and a wrong one fails the edge."""
        flow = self._flow(source, target, "PipelineLineage")
        if sql and (flow.name, sql) not in self._declared_sql:  # a CSV file repeats it for each link
            self._declared_sql.add((flow.name, sql))
            flow.add_sql([flow.redacted(sql)])
        try:
            flow.columns |= {(self._path(source, one), self._path(target, other)) for one, other in columns}
        except ConfigurationError as error:
            self._refused.add((source.id, target.id))
            self.fail(flow.name, error)

    def derive(self, source: StoredAsset, target: StoredAsset, columns: Iterable[Pair], origin: str) -> Flow | None:
        """Add an edge that a program worked out. Names match in any case, and an unknown one fails only its link."""
        if source.id == target.id:
            return None
        flow = self._flow(source, target, origin)
        for one, other in sorted(columns) if source.has_columns and target.has_columns else ():
            try:
                flow.columns.add((self._path(source, one, any_case=True), self._path(target, other, any_case=True)))
            except ConfigurationError as error:
                self.fail(flow.name, error, "the edge goes without that link")
        return flow

    def _flow(self, source: StoredAsset, target: StoredAsset, origin: str) -> Flow:
        return self._flows.setdefault((source.id, target.id), Flow(source, target, origin))

    def _path(self, asset: StoredAsset, name: str, *, any_case: bool = False) -> str:
        if asset.id not in self._paths:
            self._paths[asset.id] = _ColumnPaths(asset)
        return self._paths[asset.id].find(name, any_case=any_case)


class _ColumnPaths:
    """An asset's column paths, by the names that users give them. A topic's fields need not name their record."""

    def __init__(self, asset: StoredAsset) -> None:
        self._fqn = asset.fqn
        self._places = {path: names.place(path) for path in asset.load().columns_by_path()}
        self._starts = (0, 1) if asset.kind == "topic" else (0,)
        self._by_name: dict[tuple[int, str], list[str]] = {}
        for path, place in self._places.items():
            for start in self._starts:
                self._by_name.setdefault((start, ".".join(place[start:]).casefold()), []).append(path)

    def find(self, name: str, *, any_case: bool) -> str:
        if name in self._places:
            return name
        for is_exact in (True, False) if any_case else (True,):
            for start in self._starts:
                alike = self._by_name.get((start, name.casefold()), ())
                found = [path for path in alike if not is_exact or ".".join(self._places[path][start:]) == name]
                if len(found) == 1:
                    return found[0]
        hint = did_you_mean(name, (".".join(place) for place in self._places.values()))
        raise ConfigurationError(f'{self._fqn} has no column "{name}"{hint}')
