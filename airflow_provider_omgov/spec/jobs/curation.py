"""The arguments of the jobs that keep owners, descriptions and other values on assets."""

from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from pydantic import model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import Arguments, Flag, Integer, OptionalText, Options, Texts, read_by, text
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune, Selection
from airflow_provider_omgov.spec.names import STATE_PROPERTIES
from airflow_provider_omgov.spec.selector import Level, Selector

_Level = Annotated[Level, read_by(lambda name, value: text(name, value) or "asset", Level)]
_Rule_co = TypeVar("_Rule_co", covariant=True)


class CuratedValues(Arguments):
    """The values that can be kept on an asset, besides its tags."""

    description: OptionalText = None
    """A description, in Markdown. It replaces the source's comment, which comes back when it is withdrawn."""
    owners: Texts = ()
    """Users by name or e-mail address, or one team of type Group. Write `team:finance` if a user has that name too."""
    domain: OptionalText = None
    """The full name of a domain that exists."""
    tier: OptionalText = None
    """A tier, such as `Tier1`."""
    certification: OptionalText = None
    """A certification, such as `Gold`."""
    data_products: Texts = ()
    """Data products of the asset's domain. Those that others added stay."""
    properties: Options = {}
    """Custom properties' values by name. A property that is missing is defined, as text or as a number. Define any
    other type in OpenMetadata first. In a rules file, `365` is a number; `"365"`, `010` and `1.10` are text."""
    overwrite: Flag = False
    """Replace values that a person or another task set, instead of leaving them. A person's value is remembered."""

    @property
    def given(self) -> list[str]:
        """The names of the values that are declared."""
        return [name for name in CuratedValues.model_fields if name != "overwrite" and getattr(self, name)]

    @model_validator(mode="after")
    def _check_properties(self) -> Self:
        if empty := [name for name, value in self.properties.items() if value is None]:
            raise ConfigurationError(
                f'The property "{empty[0]}" has no value; leave it out, and prune=True removes it.'
            )
        if taken := [name for name in STATE_PROPERTIES if name in self.properties]:
            raise ConfigurationError(f'The custom property "{taken[0]}" is this provider\'s own; choose another name.')
        return self


class SelectedValues(CuratedValues):
    """Values for all that a selector matches."""

    select: Selection
    """The assets, or the columns. Of the values, a column takes only a description."""
    level: _Level = "asset"
    """`schema` or `database`, to curate those themselves instead of the assets in them."""

    @model_validator(mode="after")
    def _check_level(self) -> Self:
        if self.select.column and (wrong := [name for name in self.given if name != "description"]):
            raise ConfigurationError(f"Only assets take {' and '.join(wrong)}; leave column out of select.")
        if wrong := _too_narrow(self.select, self.level):
            raise ConfigurationError(f"A {self.level} has no {wrong[0]} of its own; leave that out of select.")
        return self


def _too_narrow(select: Selector, level: Level) -> list[str]:
    below = {"asset": (), "schema": ("table", "column"), "database": ("schema", "table", "column")}[level]
    return [name for name in below if getattr(select, name)]


class CurateSpec(SelectedValues, JobSpec):
    job = "jobs.govern.curate.job:Curation"

    prune: Prune = False
    """Withdraw the values that this task set in the service earlier and no longer declares."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.given or self.prune):
            raise ConfigurationError(
                "No value is declared; give at least one of owners, domain, tier or another value."
            )
        return self


class SelectorRule(SelectedValues):
    """Tags and values for all that a selector matches."""

    tags: Texts = ()
    """Tags or glossary terms, by their full names."""
    priority: Integer = 0
    """Where two rules give an asset different values, the one with the higher priority wins."""
    allow_empty: Flag = False
    """Succeed even if nothing matches."""


class ColumnRule(Arguments):
    """Tags and a description for one column."""

    description: OptionalText = None
    """A description, in Markdown."""
    tags: Texts = ()
    """Tags or glossary terms, by their full names."""


class AssetRule(CuratedValues):
    """Tags and values for one asset, schema or database. They beat those of any selector."""

    tags: Texts = ()
    """Tags or glossary terms, by their full names."""
    columns: dict[str, ColumnRule] = {}
    """Tags and descriptions for its columns, by name, or by dotted path for a nested field."""


@dataclass(frozen=True)
class Declared(Generic[_Rule_co]):
    """A rule, with its name and the file and line that declare it."""

    name: str
    where: str
    rule: _Rule_co


class RulesSpec(JobSpec):
    job = "jobs.govern.curate.rules:RuleCuration"

    rules: tuple[Declared[SelectorRule], ...] = ()
    assets: tuple[Declared[AssetRule], ...] = ()
    """Each is named by its asset's FQN, which may start with `kind:`."""
    services: Texts = ()
    """Services to search for earlier claims, besides those in which the claimant has noted some."""
