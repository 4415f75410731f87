"""The arguments of the job that keeps teams, domains, data products and classifications."""

from airflow_provider_omgov.spec.arguments import Arguments, Flag, OptionalText, Text, Texts
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune


class TeamEntry(Arguments):
    description: OptionalText = None
    """A description, in Markdown."""


class DomainEntry(Arguments):
    description: OptionalText = None
    """A description, in Markdown."""
    owners: Texts = ()
    """Users by name or e-mail address, or one team."""


class DataProductEntry(DomainEntry):
    domain: Text
    """The full name of its domain."""


class ClassificationEntry(Arguments):
    description: OptionalText = None
    """A description, in Markdown."""
    exclusive: Flag = False
    """Whether an asset or column may have only one of its tags."""
    tags: dict[str, str] = {}
    """Each tag's name, with its description."""


class ServiceEntry(Arguments):
    description: OptionalText = None
    """A description, in Markdown."""
    owners: Texts = ()
    """Users by name or e-mail address, or one team."""
    overwrite: Flag = False
    """Replace values that a person set. They are remembered."""


class Organization(Arguments):
    """Teams, domains, data products and classifications, each by its name."""

    teams: dict[str, TeamEntry] = {}
    """Teams, by name."""
    domains: dict[str, DomainEntry] = {}
    """Domains, by full name."""
    data_products: dict[str, DataProductEntry] = {}
    """Data products, by name."""
    classifications: dict[str, ClassificationEntry] = {}
    """Classifications and their tags, by name."""
    delete_unused: Flag = False
    """Delete those that were made from here and are no longer declared, if nothing uses them."""


class OrganizationSpec(Organization, JobSpec):
    job = "jobs.govern.organization.job:Organizing"

    prune: Prune = False
    """Withdraw the descriptions and owners that are no longer declared."""


class ServicesSpec(JobSpec):
    job = "jobs.govern.organization.services:ServiceCuration"

    services: dict[str, ServiceEntry] = {}
    """The descriptions and owners of services, by name."""
    prune: Prune = False


class DeleteUnusedSpec(Organization, JobSpec):
    """Deletes what the claimant made and no longer declares, if nothing will use it once the earlier jobs are done."""

    job = "jobs.govern.organization.deletion:Deletion"
