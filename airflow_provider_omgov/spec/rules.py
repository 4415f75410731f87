"""A rule set: what a folder of rules files declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import SkipValidation

from airflow_provider_omgov.spec.arguments import Flag
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.jobs import JobSpec
from airflow_provider_omgov.spec.jobs.access import AccessSettings, RestrictEntry
from airflow_provider_omgov.spec.jobs.curation import AssetRule, SelectorRule
from airflow_provider_omgov.spec.jobs.organization import Organization, ServiceEntry
from airflow_provider_omgov.spec.jobs.tables import ProfileSpec, QualitySpec, RowsSpec, SampleSpec
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.source import FileSource, IcebergSource

MAX_SHARDS = 256
ROW_SPECS: dict[str, type[RowsSpec]] = {"sample": SampleSpec, "profile": ProfileSpec, "test": QualitySpec}
"""The jobs on a source's rows, in their order, by the key that asks for each."""


class RuleEntry(SelectorRule):
    restrict: RestrictEntry | None = None
    """Hide what is selected."""
    propagate: Flag = False
    """Carry the tags to everything downstream."""


@dataclass(frozen=True, kw_only=True)
class SourceEntry:
    """A source, and what is done with it. Each dict holds further arguments of that job's spec."""

    source: IcebergSource | FileSource
    ingest: Mapping[str, Any] = field(default_factory=dict)
    sample: Mapping[str, Any] | None = None
    profile: Mapping[str, Any] | None = None
    test: Mapping[str, Any] | None = None
    shards: int = 1
    sensitive_tags: tuple[str, ...] = ()
    tests: tuple[QualityTest, ...] = ()
    contracts: tuple[str, ...] = ()
    """Absolute paths, or URIs."""

    def rows_spec(
        self, job: str, mark: str, aws_conn_id: str | None = None, shard: tuple[int, int] = (0, 1)
    ) -> RowsSpec:
        """The spec of one of the `ROW_SPECS` that it asks for."""
        arguments: dict[str, Any] = {"sensitive_tags": self.sensitive_tags}
        arguments |= {"contract": self.contracts, "aws_conn_id": aws_conn_id}
        if job == "test":
            # With no test left, the job must still retire the last one.
            arguments |= {"tests": self.tests, "allow_empty": True}
        fixed = {"claimant": rows_claimant(mark, job), "source": self.source, "shard": shard}
        return ROW_SPECS[job].model_validate({**arguments, **getattr(self, job), **fixed})


def rows_claimant(mark: str, job: str) -> str:
    """A sample's suggested tags get a mark of their own: a rule set withdraws those that no rule declares."""
    return f"{mark}.samples" if job == "sample" else mark


class RowWorkSpec(JobSpec):
    """Withdraws the samples and tests of the sources that a rule set no longer samples or tests."""

    job = "jobs.rows.release:RowWorkRelease"

    sources: SkipValidation[Mapping[str, SourceEntry]]


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    """The sections of all the files, joined."""

    name: str
    """The mark under which it claims what it writes."""
    sources: Mapping[str, SourceEntry] = field(default_factory=dict)
    organization: Organization = field(default_factory=Organization)
    glossaries: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By name, the arguments of each import. `file` is an absolute path, or a URI."""
    rules: Mapping[str, RuleEntry] = field(default_factory=dict)
    assets: Mapping[str, AssetRule] = field(default_factory=dict)
    services: Mapping[str, ServiceEntry] = field(default_factory=dict)
    """The entries of `assets` that name a service."""
    edges: tuple[Edge, ...] = ()
    access: AccessSettings = field(default_factory=AccessSettings)
    aws_conn_id: str | None = None
    """The connection for its files in a bucket."""
    places: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By section and key, where an entry stands, as in `hr.yaml:12`. The path is relative to the folder."""
