"""The arguments of the jobs that govern what is already in the catalog."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import (
    Arguments,
    Flag,
    Texts,
    native,
    read_by,
    texts,
)
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune, Selection
from airflow_provider_omgov.spec.names import DEFINED_DESCRIPTION


def _descriptions(name: str, value: Any) -> Mapping[str, str]:
    value = native(value)
    return value if isinstance(value, Mapping) else dict.fromkeys(texts(name, value), DEFINED_DESCRIPTION)


class TagSpec(JobSpec):
    job = "jobs.govern.tag:Tagging"

    select: Selection
    """The assets or columns to label."""
    tags: Texts
    """Tags or glossary terms, by their full names."""
    define: Annotated[dict[str, str], read_by(_descriptions, list[str] | dict[str, str])] = {}
    """Tags to create if they are missing: a list of names, or each name with its description."""
    replace: Flag = False
    """Remove a mutually exclusive tag that is in the way, instead of failing that asset. A person's tag comes back when
    this one is pruned."""
    prune: Prune = False
    """Remove the labels that this task put in the selected services and no longer declares. With `tags=[]`, all."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.tags and not self.prune:
            raise ConfigurationError(
                "tags is empty; name at least one, or set prune=True to remove this task's labels."
            )
        return self


class Carried(Arguments):
    """Tags, and where they start."""

    select: Selection
    """The assets or columns that the tags start from."""
    tags: Texts
    """The tags or glossary terms to carry."""


class CarryingSpec(JobSpec):
    job = "jobs.govern.propagate.job:Propagation"

    sensitive_tags: Texts = ()
    """Tags that, like `PII.Sensitive`, stay when their source or their path goes."""
    prune: Prune = False
    """Withdraw the sensitive tags too, once their source or their path is gone."""


class PropagateManySpec(CarryingSpec):
    origins: tuple[Carried, ...] = ()


class PropagateSpec(Carried, CarryingSpec):
    @property
    def origins(self) -> tuple[Carried, ...]:
        return (self,)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.tags and not self.prune:
            raise ConfigurationError("tags is empty; name at least one, or set prune=True to withdraw this task's.")
        return self


class GateSpec(JobSpec):
    job = "jobs.govern.gate:Gate"

    select: Selection | None = None
    """The inputs to check, besides the task's `inlets`."""
    inlets: Texts = ()
    """Inputs by URI or FQN."""
    tags: Texts = ()
    """The forbidden tags or terms, with their children, on the asset or on any of its columns."""
    require_owner: Flag = True
    """Fail if an input has no owner."""
    require_passing_tests: Flag = True
    """Fail if an input has a test whose latest result is `Failed` or `Aborted`. One that has not run passes."""
    warn_only: Flag = False
    """Log and report the breaches, and let the pipeline go on. An input that cannot be read still fails."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.select is None and not self.inlets:
            raise ConfigurationError(
                "The gate has nothing to check; give its inputs as select or as the task's inlets."
            )
        return self
