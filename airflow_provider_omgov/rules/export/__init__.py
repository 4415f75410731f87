"""Writes what people have curated in a service as rules files."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.provenance.marks import mark_of
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.organization.record import records
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.rules.export.assets import AssetReader
from airflow_provider_omgov.rules.export.organization import OrganizationReader
from airflow_provider_omgov.rules.export.tally import Omission, Tally
from airflow_provider_omgov.rules.export.terms import glossary_files
from airflow_provider_omgov.rules.export.text import as_yaml, file_names
from airflow_provider_omgov.spec.names import check_name
from airflow_provider_omgov.spec.selector import Selector

__all__ = ["Export", "Omission", "export_service"]

_MAIN = "service"
_ORGANIZATION = "organization.yaml"
_FILE_CHARACTERS = 1_000_000
"""About as much as one file gets. It is well within what a rules file may hold."""


@dataclass(frozen=True)
class Export:
    name: str
    """That of the rule set."""
    files: dict[str, str]
    """Each file's text, by its path from the folder."""
    counts: dict[str, int]
    """How many of each kind of value the files hold."""
    omitted: list[Omission]

    def write(self, folder: Path, overwrite: bool = False) -> list[Path]:
        """Write the files. Without `overwrite`, none is written if one exists."""
        paths = {folder / name: text for name, text in self.files.items()}
        earlier = (*folder.glob(_ORGANIZATION), *folder.glob("assets/[!.]*.yaml"))
        if others := sorted(str(it) for it in earlier if it not in paths):
            raise ConfigurationError(
                f"{listed(others, 3)} would be read along with this export, and could undo what people have changed "
                "since; delete what an earlier export left, or choose another folder. Nothing was written."
            )
        if not overwrite and (taken := [str(it) for it in paths if os.path.lexists(it)]):
            raise ConfigurationError(
                f"{listed(taken, 3)} would be overwritten; choose another folder, or give --force. Nothing was written."
            )
        for path, text in paths.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
            except OSError as error:
                raise ConfigurationError(f"{path} cannot be written ({error.strerror}); try another folder.") from None
        return list(paths)


def export_service(server: Server, service: str, name: str | None = None) -> Export:
    """The rules files of a service's curation. What a task, a rule set or the source gave is not in them."""
    catalog, tally = Catalog(server), Tally()
    if not (services := catalog.assets.services(service)):
        hint = did_you_mean(service, catalog.assets.service_names())
        raise ConfigurationError(f'OpenMetadata has no service "{service}"{hint}.')
    inventory = Inventory.read(catalog, Selector(service=service), whole=True)
    held = (it for it in inventory.with_parents(catalog) if it.place[0] == services[0].place[0])
    assets = sorted((it for it in held if it.kind not in ASSETS_OF_SERVICE), key=lambda it: (it.place, it.kind))
    name = _free_name(catalog, f"{service}-curation" if name is None else name.strip(), assets)

    organization, reader = OrganizationReader(catalog, tally), AssetReader(catalog, tally)
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    if entry := organization.service(services):
        groups[_MAIN][_key(services[0])] = entry
    for asset, key in _keys(assets):
        if entry := reader.entry(catalog.assets.whole(asset), can_be_named=bool(key)):
            groups[_group(asset)][key] = entry

    glossaries, files = glossary_files(catalog, tally)
    documents: dict[str, dict[str, Any]] = {
        f"{_MAIN}.yaml": {"name": name, "glossaries": glossaries, "assets": groups.pop(_MAIN, {})},
        _ORGANIZATION: organization.sections(),
    }
    for group, file in file_names(groups).items():
        for number, part in enumerate(_in_parts(groups[group]), start=1):
            documents[f"assets/{file}{f'.{number}' if number > 1 else ''}.yaml"] = {"assets": part}
    files |= {file: as_yaml(content) for file, content in documents.items() if any(content.values())}
    return Export(name, dict(sorted(files.items())), dict(sorted((+tally.counts).items())), sorted(tally.omitted))


def _free_name(server: Server, name: str, assets: Sequence[StoredAsset]) -> str:
    """Refuse a name that is a mark already: applying the files would withdraw all that mark's work."""
    check_name("name", name)
    marks = {names.unescape(it.name) for it in records(server) if it.state_error or it.state.as_json()}
    marks.update(mark_of(it) for asset in assets for it in asset.claimants)
    marks.update(mark for it in server.access.restrictions() for mark in it.claims)
    if name.casefold() in map(str.casefold, marks):
        raise ConfigurationError(
            f'A rule set or a task is named "{name}" already, and these files would withdraw its work; '
            "give another name with --name."
        )
    return name


def _keys(assets: Sequence[StoredAsset]) -> Iterator[tuple[StoredAsset, str]]:
    """Each asset with the key that names it and no other under `assets`, or with none."""
    spellings = {it: normalize("NFC", ".".join(it.place)).strip() for it in assets}
    in_all, in_kind = Counter(spellings.values()), Counter((it.kind, name) for it, name in spellings.items())
    for asset, name in spellings.items():
        if asset.kind == "storedProcedure" or in_kind[asset.kind, name] > 1 or asset.fqn != asset.fqn.strip():
            yield asset, ""
        else:
            yield asset, _key(asset, has_namesake=in_all[name] > 1)


def _key(asset: StoredAsset, *, has_namesake: bool = False) -> str:
    """The FQN, after the kind where that is needed. A colon in a name could be taken for the end of a kind."""
    return f"{asset.kind}:{asset.fqn}" if has_namesake or ":" in asset.fqn else asset.fqn


def _in_parts(entries: dict[str, Any]) -> Iterable[dict[str, Any]]:
    parts: dict[int, dict[str, Any]] = defaultdict(dict)
    size = 0
    for key, entry in entries.items():
        parts[size // _FILE_CHARACTERS][key] = entry
        size += len(key) + len(str(entry))
    return parts.values()


def _group(asset: StoredAsset) -> str:
    """What the assets of one file share: their schema, or else their kind."""
    if asset.kind in ("table", "databaseSchema"):
        return names.join(*asset.place[1:3])
    return _MAIN if asset.kind == "database" else f"{asset.kind}s"
