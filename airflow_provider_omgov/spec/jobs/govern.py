"""The arguments of the jobs that govern what is already in the catalog."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import Flag, OptionalText, Options, Text, Texts, native, read_by, texts
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune, Selection
from airflow_provider_omgov.spec.names import STATE_PROPERTY, check_deniable, check_name


def _descriptions(name: str, value: Any) -> Mapping[str, str]:
    value = native(value)
    return value if isinstance(value, Mapping) else dict.fromkeys(texts(name, value), "Defined from Airflow.")


class TagSpec(JobSpec):
    job = "jobs.govern.tag:Tagging"

    select: Selection
    """The assets or columns to label."""
    tags: Texts
    """Tags or glossary terms, by their full names."""
    define: Annotated[dict[str, str], read_by(_descriptions, list[str] | dict[str, str])] = {}
    """Tags to create if they are missing: a list of names, or each name with its description."""
    replace: Flag = False
    """Remove a mutually exclusive tag that is in the way, instead of failing that asset."""
    prune: Prune = False
    """Remove the labels that this task put in the service earlier and no longer declares."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.tags and not self.prune:
            raise ConfigurationError(
                "tags is empty; name at least one, or set prune=True to remove this task's labels."
            )
        return self


class CurateSpec(JobSpec):
    job = "jobs.govern.curate:Curation"

    select: Selection
    """The assets to curate."""
    owners: Texts = ()
    """Users by name or e-mail address, or one team."""
    domain: OptionalText = None
    """The full name of a domain."""
    tier: OptionalText = None
    """A tier, such as `Tier1`."""
    properties: Options = {}
    """Custom properties' values by name. A property that is missing is defined, as text or as a number."""
    overwrite: Flag = False
    """Replace values that a person or another task set, instead of leaving them."""
    prune: Prune = False
    """Remove the values that this task set in the service earlier and no longer declares."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.select.column:
            raise ConfigurationError("Owners, domains, tiers and properties go on assets; leave column out of select.")
        if not (self.owners or self.domain or self.tier or self.properties or self.prune):
            raise ConfigurationError("Give at least one of owners, domain, tier and properties.")
        if empty := [name for name, value in self.properties.items() if value is None]:
            raise ConfigurationError(
                f'The property "{empty[0]}" has no value; leave it out, and prune=True removes it.'
            )
        if STATE_PROPERTY in self.properties:
            raise ConfigurationError(
                f'The custom property "{STATE_PROPERTY}" is this provider\'s own; choose another name.'
            )
        return self


class RestrictSpec(JobSpec):
    job = "jobs.govern.restrict.job:Restricting"

    select: Selection
    """The assets to hide."""
    tag: Text
    """`Classification.Tag`, which marks them. It is created if it is missing."""
    users: Texts = ()
    """Users to hide them from. This needs `admin_conn_id`."""
    teams: Texts = ()
    """Teams to hide them from. This works with the stock bot."""
    policy: OptionalText = None
    """The name of a policy to add the rule to, instead of making one."""
    role: OptionalText = None
    """The name of a role to add the policy to, instead of making one."""
    prune: Prune = False
    """Lift what this task restricted earlier and no longer declares."""
    admin_conn_id: OptionalText = None
    """A connection with an admin's token, used only for the steps that need one. With it, the task checks search
    access control, the server setting without which search ignores policies."""
    enable_search_access_control: Flag = False
    """Turn that setting on. It needs an admin."""
    search_access_control_is_on: Flag = False
    """Your word that it is on. Without this or an admin, the task fails."""

    @property
    def rule_name(self) -> str:
        """The name of the policy's rule, in letters, digits and underscores. The digest tells `A.b_c` from `A_b.c`."""
        return f"{re.sub(r'[^A-Za-z0-9]+', '_', self.tag)[:100]}_deny_{digest(self.tag, length=4)}"

    @property
    def policy_name(self) -> str:
        return self.policy or self.rule_name

    @property
    def role_name(self) -> str:
        return self.role or self.rule_name

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_deniable(self.tag)
        if self.select.column:
            raise ConfigurationError(
                "A restriction cannot select columns, because policies do not see column tags; "
                "select their tables, or mask the columns with PII.Sensitive."
            )
        return self


class GlossarySpec(JobSpec):
    job = "jobs.govern.glossary.job:GlossaryImport"

    glossary: Text
    """The glossary's name. It is created if it is missing."""
    file: Text
    """The CSV file: a path, relative to the DAG's folder, or an `s3://` URI."""
    aws_conn_id: OptionalText = None
    """The connection for a file on S3."""
    former_name: OptionalText = None
    """The glossary that the file's full names start with, if it was exported from another."""
    csv_options: Options = {}
    """Those of `CsvSource`, such as `encoding`, where the file is not recognised by itself."""
    force: Flag = False
    """Write the file's values even over edits that people made after they were imported."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_name("glossary", self.glossary)
        return self


class PropagateSpec(JobSpec):
    job = "jobs.govern.propagate.job:Propagation"

    select: Selection
    """The assets or columns that the tags start from."""
    tags: Texts
    """The tags or glossary terms to carry."""
    sensitive_tags: Texts = ()
    """Tags that, like `PII.Sensitive`, stay when their source or their path goes."""
    prune: Prune = False
    """Withdraw those too."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.tags and not self.prune:
            raise ConfigurationError("tags is empty; name at least one, or set prune=True to withdraw this task's.")
        return self


class GateSpec(JobSpec):
    job = "jobs.govern.gate:Gate"

    select: Selection | None = None
    """The inputs, besides the task's inlets."""
    inlets: Texts = ()
    """Inputs by URI or FQN."""
    tags: Texts = ()
    """The forbidden tags or terms, on the asset or on any of its columns."""
    require_owner: Flag = True
    """Fail if an input has no owner."""
    require_passing_tests: Flag = True
    """Fail if an input has a test whose last result is not a pass."""
    warn_only: Flag = False
    """Log and report the breaches, and let the pipeline go on."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.select is None and not self.inlets:
            raise ConfigurationError("Give the gate its inputs, as select or as the task's inlets.")
        return self
