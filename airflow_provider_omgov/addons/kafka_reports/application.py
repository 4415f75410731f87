"""The systems that may send records."""

from dataclasses import dataclass, field

from airflow_provider_omgov.reporter.envelope import RecordError
from airflow_provider_omgov.reporter.records import LineageRecord, Record


@dataclass(frozen=True, kw_only=True)
class Application:
    """A system that may send records, and the services that they may name."""

    name: str
    key_conn_id: str
    keys: tuple[bytes, ...] = field(repr=False)
    services: tuple[str, ...]
    sources: tuple[str, ...] = ()
    """More services, whose assets it may only name as the source of an edge."""

    def check(self, record: Record) -> None:
        if isinstance(record, LineageRecord):
            ends = [edge.ends for edge in record.edges]
            named = [source.service for source, _ in ends if source.service not in self.sources]
            named += [target.service for _, target in ends] + ([record.job.service] if record.job else [])
        else:
            named = [record.service]
        for service in named:
            if service not in self.services:
                raise RecordError(f'the application "{self.name}" may not write to the service "{service}"')
