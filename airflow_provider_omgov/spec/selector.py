from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import shown
from airflow_provider_omgov.spec.globs import Globs, as_tuple, is_plain, matches, trimmed
from airflow_provider_omgov.spec.names import RECORDS_SERVICE

Place = tuple[str, ...]
"""The names from a service down to an asset, as in `("lake", "default", "sales", "orders")`."""
Level = Literal["asset", "schema", "database"]


def is_named(place: Place, globs: Globs | None) -> bool:
    """Whether a glob matches `table`, `schema.table` or any longer ending. One with no dot means the name alone."""
    if not globs:
        return False
    dotted = [glob for glob in as_tuple(globs) if "." in glob]
    return matches(place[-1], globs) or any(matches(".".join(place[start:]), dotted) for start in range(len(place) - 1))


@dataclass(frozen=True, kw_only=True)
class Selector:
    """Some assets of one or more services, or some of their columns. A glob left empty matches everything."""

    service: Globs
    """Names of services, or globs on them: database, messaging, dashboard, pipeline, storage or ML model services."""
    database: Globs = ()
    """Globs on the database's name."""
    schema: Globs = ()
    """Globs on the schema's name."""
    table: Globs = ()
    """Globs on the table's name. In a service with no tables, they match its topics, dashboards, charts, data models,
    pipelines, containers (with those inside them) or ML models."""
    column: Globs = ()
    """Globs on column names. This selects columns instead of assets, nested ones too: `phone` matches `addr.phone`."""
    exclude: Globs = ()
    """Globs on the tables to leave out. One with a dot is also matched against `schema.table` and longer names, so
    `scratch.*` leaves out a schema."""
    has_tag: str | None = None
    """A tag or glossary term that the asset must have. With `column`, the column must have it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_tag", trimmed(self.has_tag))

    @cached_property
    def services(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(trimmed, as_tuple(self.service)))))

    def checked(self) -> "Selector":
        """Return the selector if its fields are texts and it names a service. Call this once it is rendered."""
        for field in fields(self):
            value = getattr(self, field.name)
            is_list = isinstance(value, list | tuple | set | frozenset) and field.name != "has_tag"
            if value is not None and not all(isinstance(it, str) for it in (value if is_list else [value])):
                wanted = "a text" if field.name == "has_tag" else "a text or a list of texts"
                raise ConfigurationError(f"A selector's {field.name} must be {wanted}, not {shown(value)}.")
        if not self.services:
            raise ConfigurationError("A selector's service is empty; name at least one.")
        return self

    def per_service(self) -> list["Selector"]:
        """One selector for each of the services."""
        return [replace(self, service=name) for name in self.services]

    def has_service(self, name: str) -> bool:
        """Whether it names this service, or has a glob for it. No glob takes in the provider's own records."""
        return name in self.services or (name != RECORDS_SERVICE and matches(name, self._service_globs))

    @cached_property
    def _service_globs(self) -> list[str]:
        return [it for it in self.services if not is_plain(it)]

    def selects_parent(self, place: Place, tags: Collection[str]) -> bool:
        """Whether it selects this database or schema itself."""
        return self._reaches(place) and not is_named(place, self.exclude) and (not self.has_tag or self.has_tag in tags)

    def selects(self, place: Place, tags: Collection[str]) -> bool:
        """Whether it selects this asset. With a column glob, `has_tag` is asked of the columns instead."""
        return (
            self._reaches(place[:-1])
            and _allows(self.table, place[-1])
            and not is_named(place, self.exclude)
            and (not self.has_tag or bool(self.column) or self.has_tag in tags)
        )

    def selects_column(self, path: Place, tags: Collection[str]) -> bool:
        return is_named(path, self.column) and (not self.has_tag or self.has_tag in tags)

    def selects_all_of(self, parent: Place, assets: Iterable[Place]) -> bool:
        """Whether nothing in this service, database or schema is left out."""
        narrower = (self.database, self.schema, self.table)[len(parent) - 1 :]
        inside = (place for place in assets if place[: len(parent)] == parent)
        return (
            self._reaches(parent)
            and not self.has_tag
            and all(not globs or "*" in as_tuple(globs) for globs in narrower)
            and not (self.exclude and any(is_named(place, self.exclude) for place in inside))
        )

    def _reaches(self, parent: Place) -> bool:
        if (known := self._reached.get(parent)) is None:
            known = self.has_service(parent[0]) and all(map(_allows, (self.database, self.schema), parent[1:]))
            self._reached[parent] = known
        return known

    @cached_property
    def _reached(self) -> dict[Place, bool]:
        """The answer for each parent so far. Every rule is tried on every table, and tables have few parents."""
        return {}

    def __str__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        return " ".join(f"{name}={','.join(as_tuple(value))}" for name, value in given if value)


def _allows(globs: Globs, name: str) -> bool:
    return not globs or matches(name, globs)
