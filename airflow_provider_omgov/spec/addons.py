"""The arguments of the add-ons: preflight, SDK workflows, Kafka records and owner reports."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.buckets import is_in_bucket
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.spec.arguments import (
    ONE_OR_MORE,
    ArgumentError,
    Arguments,
    Flag,
    OptionalText,
    Text,
    Texts,
    WholeNumber,
    between,
    mapping,
    native,
    read_by,
    shown,
    text,
    text_or,
    texts,
)
from airflow_provider_omgov.spec.jobs.base import JobSpec, Selection, TaskSpec

MEASURES = ("owner", "description", "tier", "sample")
"""What an owner report counts the coverage of."""


def _tags_by_service(name: str, value: Any) -> dict[str, str | None]:
    if isinstance(native(value), Mapping):
        return {service: text(name, tag) for service, tag in mapping(name, value).items()}
    pairs = (entry.partition("=") for entry in texts(name, value))
    return {service.strip(): tag.strip() or None for service, _, tag in pairs}


class PreflightSpec(TaskSpec):
    only: Texts = ()
    """Globs on the checks to run. One under which nothing can run fails the task."""
    connections: Texts = ()
    """Ids of connections to try, besides OpenMetadata's."""
    ca_files: Texts = ()
    """Paths of CA files to check, besides those that the connections name."""
    restricted_services: Annotated[dict[str, str | None], read_by(_tags_by_service, list[str] | dict[str, str])] = {}
    """Services that must be restricted, besides those that are. `service=Classification.Tag` (or a dict) names the tag
    of a policy that was made by hand."""
    generated_configs: OptionalText = None
    """The folder of the configs that OpenMetadata generated for its agents. By default, Airflow's
    `[openmetadata_airflow_apis] dag_generated_configs`, or else `$AIRFLOW_HOME/dag_generated_configs`."""
    min_token_days: WholeNumber = 14
    """A token with fewer days left fails."""
    stock_workflows: Flag = False
    """Fail if the installed SDK cannot run its workflows against this server."""
    kubeconfig: OptionalText = None
    """A file to use instead of the pod's service account."""
    namespace: OptionalText = None
    """The pods' namespace; by default the kubeconfig's, or the pod's own."""
    pod_selector: OptionalText = None
    """A label selector that narrows the pods, such as `tier=airflow`."""
    secrets: Texts = ()
    """Secrets that this task's own pod must have, as files or in its environment."""
    hours: Annotated[int, between(1, 24 * 365)] = 24
    """How far back OOM kills and restarts count."""
    skip: Texts = ()
    """Globs on checks or rows to leave out, such as `kubernetes` or `kubernetes.restarts:opensearch-*`."""


class SdkWorkflowSpec(TaskSpec):
    config: Annotated[Any, read_by(lambda _, value: native(value)), Field(repr=False)]
    """The workflow's config: a dict, YAML text, or a file's path or URI. It takes values from Airflow's
    connections with `${conn.ID.password}`, and needs only its `source` section."""
    file_conn_id: OptionalText = None
    """The connection for a config or a query log in a bucket."""


class ApplicationSpec(Arguments):
    key_conn_id: Text
    """The connection whose password is the application's key."""
    services: Annotated[Texts, Field(min_length=1)]
    """The services that it may write to."""
    sources: Texts = ()
    """Services that it may only draw lineage from."""


def _applications(name: str, value: Any) -> dict[str, ApplicationSpec]:
    applications = {}
    for application, settings in mapping(name, value).items():
        try:
            applications[application] = ApplicationSpec.model_validate(settings)
        except ArgumentError:
            raise ConfigurationError(
                f'The application "{application}" has a missing, unknown or wrong setting; '
                "it takes key_conn_id, services and optionally sources."
            ) from None
    if not applications:
        raise ConfigurationError("applications is empty, so every record would be refused; name at least one.")
    return applications


class ConsumeSpec(TaskSpec):
    topic: Text
    """The Kafka topic of the records."""
    applications: Annotated[dict[str, ApplicationSpec], read_by(_applications, dict[str, ApplicationSpec])]
    """The applications that may send records, by name."""
    kafka_conn_id: Text = "kafka_default"
    """The connection to the brokers."""
    dead_letter_topic: OptionalText = None
    """Where bad records go; `<topic>.dead` by default."""
    group_id: OptionalText = None
    """The consumer group, which nothing else may use; `omgov.<topic>` by default."""
    batch_size: Annotated[int, between(1, 10_000)] = 500
    """Records between two commits. A batch also ends at about 16 MiB."""
    max_records: Annotated[int, between(1)] = 20_000
    """The most new records that one run reads."""
    max_seconds: Annotated[int, between(1)] = 600
    """After this long, a run starts no batch of new records."""
    max_backlog: WholeNumber = 10_000
    """The task fails if more records than this are unread or held when it ends."""
    wait_seconds: WholeNumber = 3600
    """How long a record may wait for a table or a column that it names."""
    force: Flag = False
    """Take over another source's tables, and accept the loss of a sensitive column."""
    reject_held: Flag = False
    """For one run: give up on records with a wrong signature, and on held ones that still cannot be applied."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.topic == self.dead_letter_topic:
            raise ConfigurationError("topic and dead_letter_topic must name two different topics.")
        return self


def _folder(name: str, value: Any) -> str:
    folder = text(name, value) or ""
    folder = f"file://{folder}" if Path(folder).is_absolute() else folder
    if not (is_in_bucket(folder) or folder.startswith("file:///")) or folder.endswith(".html"):
        raise ArgumentError(name, "must be an absolute path or an s3://, gs:// or abfs:// prefix, and no file")
    return folder.removesuffix("/")


def _addresses(name: str, value: Any) -> tuple[str, ...]:
    """Read mail addresses. As in Airflow's own mail arguments, one text may hold several."""
    return texts(name, [part for it in texts(name, value) for part in it.replace(";", ",").split(",")])


def _addresses_by_owner(name: str, value: Any) -> dict[str, tuple[str, ...]]:
    return {owner: _addresses(owner, it) for owner, it in mapping(name, value).items()}


def _targets(name: str, value: Any) -> dict[str, float]:
    return {measure: _percent(measure, target) for measure, target in mapping(name, value).items()}


def _percent(measure: str, target: object) -> float:
    if measure not in MEASURES:
        hint = did_you_mean(str(measure), MEASURES)
        raise ConfigurationError(f'targets has no measure "{measure}"{hint}; it takes {", ".join(MEASURES)}.')
    try:
        if 1 < (percent := round(float(str(target)), 2)) <= 100:  # 0.9 would be met by almost any catalog
            return percent
    except ValueError:
        pass
    raise ConfigurationError(f"The {measure} target must be a percentage above 1, such as 90, not {shown(target)}.")


class OwnerReportSpec(JobSpec):
    job = "addons.owner_reports:OwnerReporting"

    only: Texts = ()
    """Globs on owners, such as `finance` or `team:*`, or `platform`. A narrowed run leaves the KPIs alone."""
    folder: Annotated[str, read_by(_folder, str)]
    """Where the reports go: an absolute path, or a bucket's prefix. Each day gets a folder in it."""
    aws_conn_id: OptionalText = None
    """The connection for a folder in a bucket."""
    select: Annotated[tuple[Selection, ...], ONE_OR_MORE] = ()
    """One selector or several. Without any, the owner reports cover the whole catalog."""
    targets: Annotated[dict[str, float], read_by(_targets, dict[str, float])] = {}
    """The coverage to aim for, in percent, for any of `owner`, `description`, `tier` and `sample`."""
    stale_days: Annotated[int, between(1, 366)] = 7
    """A table that has not changed for this many days is stale."""
    smtp_conn_id: Annotated[str, text_or("smtp_default")] = "smtp_default"
    """The connection to the mail server."""
    mail_to: Annotated[tuple[str, ...], read_by(_addresses, str | list[str])] = ()
    """Who gets the platform's report."""
    mail_owners: Flag = False
    """Mail each owner their own report."""
    addresses: Annotated[dict[str, tuple[str, ...]], read_by(_addresses_by_owner)] = {}
    """By owner, addresses that replace the catalog's. An empty list means no mail."""
    mail_again: Flag = False
    """Also mail those who already got today's report."""
    keep_kpis: Flag = True
    """Keep the description and owner KPIs at their targets, where `targets` has them."""
    force: Flag = False
    """Set this provider's KPIs even where somebody else has changed them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(select.column for select in self.select):
            raise ConfigurationError("A report is about whole assets; leave column out of select.")
        return self
