"""Walks a catalog's namespaces, and keeps track of what it could not see."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from glob import escape

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.errors import ContentError, OmgovError, SourceError
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry, IcebergCatalog
from airflow_provider_omgov.sources.iceberg.errors import Secrets
from airflow_provider_omgov.sources.tables import Listing, SchemaSpec, TableRef
from airflow_provider_omgov.spec.globs import as_tuple, matches
from airflow_provider_omgov.spec.source import IcebergSource


@dataclass
class _Contents:
    children: list[Identifier] = field(default_factory=list)
    entries: dict[Identifier, CatalogEntry] = field(default_factory=dict)
    failures: dict[str, SourceError] = field(default_factory=dict)


def list_tables(catalog: IcebergCatalog, source: IcebergSource, secrets: Secrets) -> Listing:
    """List the tables and views that the source selects, one level of namespaces at a time."""
    with secrets.explained("list the catalog's namespaces", setup=True):
        found = catalog.namespaces(())
    seen: set[Identifier] = {()}
    entries: list[CatalogEntry] = []
    unlisted: dict[str, OmgovError] = {}
    # Some catalogs ignore the parent, or answer with every depth at once.
    while level := sorted(each for each in set(found) - seen if _may_hold_any(source, each)):
        seen.update(level)
        found = []
        for contents in all_of(level, partial(_read_namespace, catalog, secrets), "Listing namespaces"):
            found += contents.children
            entries += contents.entries.values()
            unlisted |= contents.failures

    tables, clashes = _table_refs((entry for entry in entries if entry.is_iceberg), source)
    others = {".".join(entry.identifier): entry for entry in entries if not entry.is_iceberg}
    namespaces = {table.schema: table.handle.identifier[:-1] for table in tables}
    hidden = tuple(f"{namespace}." for namespace in unlisted)
    return Listing(
        tables=tables,
        failures=unlisted | clashes,
        covers=lambda key: source.selects(key) and key not in clashes and not key.startswith(hidden),
        lacks=partial(_missing_keys, catalog, source, secrets),
        skipped={
            key: f"it is not an Iceberg {'view' if entry.is_view else 'table'}"
            for key, entry in sorted(others.items())
            if source.selects(key)
        },
        describe_schema=lambda name: _describe(catalog, source, secrets, namespaces[name]),
    )


def _describe(
    catalog: IcebergCatalog, source: IcebergSource, secrets: Secrets, namespace: Identifier
) -> SchemaSpec | None:
    with secrets.explained(f"load the namespace {'.'.join(namespace)}"):
        if (properties := catalog.namespace_properties(namespace)) is None:
            return None
    return SchemaSpec(comment=properties.get("comment") or None, owner=properties.get(source.owner_property) or None)


def _missing_keys(catalog: IcebergCatalog, source: IcebergSource, secrets: Secrets, keys: Collection[str]) -> set[str]:
    found = list_tables(catalog, replace(source, include=list(map(escape, keys)), exclude=()), secrets)
    return set(filter(found.covers, keys)) - {table.key for table in found.tables}


def _read_namespace(catalog: IcebergCatalog, secrets: Secrets, namespace: Identifier) -> _Contents:
    contents = _Contents()

    def attempt(what: str, read: Callable[[], None]) -> None:
        try:
            with secrets.explained(f"list the {what} in {'.'.join(namespace)}"):
                read()
        except SourceError as error:
            contents.failures.setdefault(".".join(namespace), error)

    attempt(
        "tables and views", lambda: contents.entries.update((it.identifier, it) for it in catalog.entries(namespace))
    )
    attempt("namespaces", lambda: contents.children.extend(catalog.namespaces(namespace)))
    return contents


def _may_hold_any(source: IcebergSource, namespace: Identifier) -> bool:
    """Whether the globs could select any key under this namespace."""
    prefix = ".".join(namespace) + "."
    if matches(prefix, [glob for glob in as_tuple(source.exclude) if glob.endswith("*")]):
        return False
    beginnings = [glob[: end + 1] for glob in as_tuple(source.include) for end in range(len(glob))]
    return not beginnings or matches(prefix, beginnings)


def _table_refs(handles: Iterable[CatalogEntry], source: IcebergSource) -> tuple[list[TableRef], dict[str, OmgovError]]:
    by_name: dict[tuple[str, str], list[CatalogEntry]] = defaultdict(list)
    for handle in sorted(handles):
        by_name[".".join(handle.identifier[:-1]), handle.identifier[-1]].append(handle)

    tables: list[TableRef] = []
    clashes: dict[str, OmgovError] = {}
    for (schema, name), (handle, *others) in by_name.items():
        key, former = f"{schema}.{name}", ".".join(handle.identifier[1:])
        if not source.selects(key):
            continue
        if others:
            both = " and ".join(json.dumps(each.identifier, ensure_ascii=False) for each in (handle, *others))
            clashes[key] = ContentError(
                f"Name clash: {both} would get the same name, so none is catalogued; rename one"
            )
        else:
            free = (schema, former) not in by_name  # it may be this table's own name, or another's
            tables.append(
                TableRef(key=key, schema=schema, name=name, former_name=former if free else None, handle=handle)
            )
    return tables, clashes
