"""The arguments of the job that keeps teams, domains, data products and classifications."""

from typing import Any, Literal

from pydantic import InstanceOf, ValidationInfo, field_validator, model_validator

from airflow_provider_omgov.spec.arguments import (
    ArgumentError,
    Arguments,
    Flag,
    OptionalText,
    Text,
    Texts,
    flag,
    mapping,
)
from airflow_provider_omgov.spec.globs import trimmed
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune
from airflow_provider_omgov.spec.jobs.curation import AssetRule, SelectorRule


class DescribedEntry(Arguments):
    description: OptionalText = None
    """A description, in Markdown."""
    display_name: OptionalText = None
    """The name that the UI shows."""
    overwrite: Flag = False
    """Replace values that a person set. They are remembered."""


class OwnedEntry(DescribedEntry):
    owners: Texts = ()
    """Users by name or e-mail address, or one team."""


class TeamEntry(DescribedEntry):
    type: Literal["Group", "Department", "Division", "BusinessUnit"] | None = None
    """Set on creation, to Group by default. Only a Group can own assets, and only the others can have sub-teams."""
    parent: OptionalText = None
    """The team that it is part of."""
    members: Texts = ()
    """Users by name or e-mail address. Those whom people add stay."""


class DomainEntry(OwnedEntry):
    type: Literal["Aggregate", "Consumer-aligned", "Source-aligned"] | None = None
    """The kind of domain. A new one is Aggregate by default."""


class DataProductEntry(OwnedEntry):
    domain: Text
    """The full name of its domain. It is set on creation."""


class ClassificationEntry(DescribedEntry):
    exclusive: Flag | None = None
    """Whether an asset or column may have only one of its tags. It is set on creation, to false by default."""
    tags: dict[str, OptionalText] = {}
    """Each tag's name, with its description. `A.B` is the tag B under the tag A."""


class ServiceEntry(OwnedEntry):
    """The values of a service that exists, or that the same run ingests."""


class Organization(Arguments):
    """Teams, domains, data products and classifications, each by its name."""

    teams: dict[str, TeamEntry] = {}
    """Teams, by name."""
    domains: dict[str, DomainEntry] = {}
    """Domains, by full name. `A.B` is the sub-domain B of A."""
    data_products: dict[str, DataProductEntry] = {}
    """Data products, by name."""
    classifications: dict[str, ClassificationEntry] = {}
    """Classifications and their tags, by name."""
    delete_unused: Flag = False
    """Delete the teams, domains, data products and tags that were made from here and are no longer declared, if nothing
    uses them."""


class OrganizationSpec(Organization, JobSpec):
    job = "jobs.govern.organization.job:Organizing"

    prune: Prune = False
    """Withdraw the values that are no longer declared."""


class ServicesSpec(JobSpec):
    job = "jobs.govern.organization.services:ServiceCuration"

    services: dict[str, ServiceEntry] = {}
    """The descriptions and owners of services, by name."""
    prune: Prune = False


class DeleteUnusedSpec(Organization, JobSpec):
    """Deletes what the claimant made and no longer declares, if nothing will use it once the earlier jobs are done."""

    job = "jobs.govern.organization.deletion:Deletion"

    services: dict[str, ServiceEntry] = {}
    rules: tuple[InstanceOf[SelectorRule] | InstanceOf[AssetRule], ...] = ()
    """What these and the other entries name stays, or the next run could not be planned."""


class OrganizationTaskSpec(OrganizationSpec):
    """The arguments of `OrganizationOperator`."""

    job = "jobs.govern.organization.task:OrganizationTask"

    services: dict[str, ServiceEntry] = {}
    """The descriptions and owners of services, by name."""

    @field_validator("teams", "domains", "data_products", "classifications", "services", mode="before")
    @classmethod
    def _read_section(cls, given: Any, info: ValidationInfo) -> dict[Any, Any]:
        """A section may come from a template, and an entry that needs only its name may be None."""
        return {trimmed(name): entry or {} for name, entry in mapping(str(info.field_name), given).items()}

    @model_validator(mode="before")
    @classmethod
    def _deleting_needs_pruning(cls, given: Any) -> Any:
        if flag("delete_unused", given.get("delete_unused", False)) and not flag("prune", given.get("prune", False)):
            raise ArgumentError("delete_unused", "needs prune=True")
        return given
