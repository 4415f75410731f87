"""Finds what a selector could match."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean, typo_hint
from airflow_provider_omgov.engine.narrowing import tables_for, tables_named
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.spec.globs import Globs, as_tuple, is_plain
from airflow_provider_omgov.spec.selector import Level, Place, Selector, is_named

_LEVELS: dict[str, Level] = {"database": "database", "databaseSchema": "schema"}


@dataclass
class Inventory:
    """The part of a selector's services that it could match."""

    services: list[StoredAsset] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """The names that no service has."""
    databases: list[StoredAsset] = field(default_factory=list)
    assets: list[StoredAsset] = field(default_factory=list)
    is_partial: bool = False
    """Whether it lacks assets that the selector matches, because `only` names others."""

    @classmethod
    def read(cls, server: Server, select: Selector, only: Sequence[str] = (), *, whole: bool = False) -> "Inventory":
        """Read as little as the names allow. With `whole`, as for pruning, read all that the services hold."""
        inventory = cls()
        for name in service_names(server, select):
            inventory.services += (found := server.assets.services(name))
            if not found:
                check_case(server, name)  # a service that is still to come may be allowed; these would never match
                if server.assets.is_other_service(name):
                    raise ConfigurationError(
                        f'"{name}" is a search, API or drive service, which this provider does not handle.'
                    )
                inventory.missing.append(name)
        if select.has_tag:
            server.vocabulary.label(select.has_tag)  # a typo would select nothing, and so prune everything
        for service in inventory.services:
            if service.kind == "databaseService":
                inventory.databases += server.assets.inside(service, "database")
            else:
                inventory.assets += (
                    it for kind in ASSETS_OF_SERVICE[service.kind] for it in server.assets.inside(service, kind)
                )
        if not whole and (named := tables_named(server, inventory.databases, only)):
            inventory.assets += named
            inventory.is_partial = True
        else:
            inventory.assets += tables_for(server, inventory.databases, None if whole else select)
        return inventory

    def with_levels(self, server: Server) -> "Inventory":
        """The inventory with its databases and their schemas among the assets."""
        schemas = (it for database in self.databases for it in server.assets.inside(database, "databaseSchema"))
        return replace(self, assets=[*self.databases, *schemas, *self.assets])

    def at(self, level: Level) -> "Inventory":
        return replace(self, assets=[it for it in self.assets if level_of(it) == level])

    def selected(self, select: Selector, only: Sequence[str] = ()) -> list[StoredAsset]:
        return [asset for asset in self.assets if selects(select, asset) and (not only or is_named(asset.place, only))]

    def claimed_by(self, claimant: str) -> list[StoredAsset]:
        return [asset for asset in self.assets if claimant in asset.claimants]

    def with_parents(self, server: Server) -> Iterator[StoredAsset]:
        """All that a restriction may have to tag, from the bottom up. Stored procedures and schemas are read now."""
        yield from self.assets
        for service in self.services:
            if service.kind == "databaseService":
                yield from server.assets.inside(service, "storedProcedure")
        for database in self.databases:
            yield from server.assets.inside(database, "databaseSchema")
        yield from self.databases
        yield from self.services

    def page(self) -> tuple[str, str] | None:
        return (self.services[0].kind, self.services[0].fqn) if self.services else None

    def why_amiss(self, server: Server, select: Selector, only: Sequence[str], *, is_empty: bool) -> str | None:
        """What the selector looked for in vain: all that it names, or a name that seems misspelt."""
        if self.missing:
            known = server.assets.service_names()
            return "OpenMetadata has no service " + " or ".join(
                f'"{it}"{did_you_mean(it, known)}' for it in self.missing
            )
        narrowed = f" only={','.join(only)}" if only else ""
        misspelt = "" if self.is_partial else ", and ".join(self._typos(select))
        if is_empty:
            return f"None of {len(self.assets)} assets matches {select}{narrowed}" + (misspelt and f": {misspelt}")
        return f"The selector seems misspelt: {misspelt}" if misspelt else None

    def _typos(self, select: Selector) -> Iterator[str]:
        """Each field is tried on what the fields before it select."""
        reach = Selector(service=select.service)
        for kind, depth in (("database", 1), ("schema", 2), ("table", -1)):
            globs = getattr(select, kind)
            places = (it.place[depth:][:1] for it in self.assets if selects(reach, it))
            yield from typos(kind, globs, filter(None, places))
            reach = replace(reach, **{kind: globs})
        reach = replace(reach, exclude=select.exclude)
        paths = (path for it in self.assets if selects(reach, it) for path in it.load().columns_by_path())
        yield from typos("column", select.column, map(names.place, paths))


def service_names(server: Server, select: Selector) -> list[str]:
    """The services that a selector names, and those that its globs match."""
    plain = list(filter(is_plain, select.services))
    matched = filter(select.has_service, server.assets.service_names()) if len(plain) < len(select.services) else ()
    return list(dict.fromkeys((*plain, *sorted(matched))))


def level_of(asset: AnyAsset) -> Level:
    return _LEVELS.get(asset.kind, "asset")


def check_case(server: Server, service: str) -> None:
    """Refuse the name of a missing service if an existing one has it in another case."""
    known = server.assets.service_names()  # another shard or run may have made the service since it was missed
    if service not in known and (alike := [name for name in known if name.casefold() == service.casefold()]):
        raise ConfigurationError(f'OpenMetadata has no service "{service}" (did you mean "{alike[0]}"?).')


def selects(select: Selector, asset: AnyAsset) -> bool:
    """Whether the selector matches the asset, whatever it says of columns."""
    if asset.kind == "table":
        return select.selects(asset.place, asset.tag_names if select.has_tag else ())
    if asset.kind in _LEVELS:
        return select.selects_parent(asset.place, asset.tag_names)
    # Other assets have no database or schema. A container takes along those inside it.
    service, *path = asset.place
    lineal = [asset.place[: depth + 2] for depth in range(len(path))] if asset.kind == "container" else [asset.place]
    if select.database or select.schema or any(is_named(place, select.exclude) for place in lineal):
        return False
    return any(select.selects((service, place[-1]), asset.tag_names) for place in lineal)


def paths_in(select: Selector, asset: AnyAsset) -> list[str]:
    """The selected columns of a selected asset, or the empty path for the asset itself."""
    if not select.column:
        return [""]
    columns = (asset.load() if isinstance(asset, StoredAsset) else asset).columns_by_path().items()
    return [path for path, column in columns if select.selects_column(names.place(path), column.tag_names)]


def typos(kind: str, globs: Globs, places: Iterable[Place]) -> Iterator[str]:
    """Describe the plain names that nothing has, where something that the globs leave out has nearly that name.

    Any other may simply be yet to come. `places` are read only until every name is found.
    """
    missing = [name for name in as_tuple(globs) if is_plain(name)]
    seen: set[Place] = set()
    for place in places if missing else ():
        if place not in seen:
            seen.add(place)
            if is_named(place, missing) and not (missing := [it for it in missing if not is_named(place, it)]):
                return
    left_out = {it for place in seen if not is_named(place, globs) for it in (place[-1], ".".join(place))}
    for name in missing:
        if hint := typo_hint(name, left_out):
            yield f'no {kind} is named "{name}"{hint}'
