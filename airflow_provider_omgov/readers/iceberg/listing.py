"""Walks a catalog's namespaces, and keeps track of what it could not see."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from glob import escape
from typing import NamedTuple

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.model.capacity import capacity
from airflow_provider_omgov.model.errors import SourceError
from airflow_provider_omgov.model.globs import as_tuple, matches
from airflow_provider_omgov.model.source import Source
from airflow_provider_omgov.model.tables import Listing, TableRef
from airflow_provider_omgov.readers.iceberg.catalogs import Catalog
from airflow_provider_omgov.readers.iceberg.faults import Secrets


class Handle(NamedTuple):
    identifier: Identifier
    is_view: bool


@dataclass
class _Contents:
    children: list[Identifier] = field(default_factory=list)
    handles: list[Handle] = field(default_factory=list)
    failure: str | None = None


def list_tables(catalog: Catalog, source: Source, secrets: Secrets) -> Listing:
    with secrets.explained("list the catalog's namespaces", setup=True):
        found = catalog.namespaces(())
    seen: set[Identifier] = {()}
    handles: list[Handle] = []
    unlisted: dict[str, str] = {}
    with ThreadPoolExecutor(capacity().waiting_threads) as pool:
        # Some catalogs ignore the parent, or answer with every depth at once.
        while level := sorted(each for each in set(found) - seen if _may_hold_any(source, each)):
            seen.update(level)
            found = []
            for namespace, contents in zip(level, pool.map(partial(_read, catalog, secrets), level), strict=True):
                found += contents.children
                handles += contents.handles
                if contents.failure:
                    unlisted[".".join(namespace)] = contents.failure

    tables, clashes = _name(handles, source)
    hidden = tuple(f"{namespace}." for namespace in unlisted)
    return Listing(
        tables=tables,
        failures=unlisted | clashes,
        covers=lambda key: source.selects(key) and key not in clashes and not key.startswith(hidden),
        lacks=partial(_lacks, catalog, source, secrets),
    )


def _lacks(catalog: Catalog, source: Source, secrets: Secrets, keys: Collection[str]) -> set[str]:
    found = list_tables(catalog, replace(source, include=list(map(escape, keys)), exclude=()), secrets)
    return set(filter(found.covers, keys)) - {table.key for table in found.tables}


def _read(catalog: Catalog, secrets: Secrets, namespace: Identifier) -> _Contents:
    contents = _Contents()

    def attempt(what: str, call: Callable[[Identifier], list[Identifier]]) -> list[Identifier]:
        try:
            with secrets.explained(f"list the {what} in {'.'.join(namespace)}"):
                return call(namespace)
        except SourceError as error:
            contents.failure = contents.failure or str(error)
            return []

    tables, views = set(attempt("tables", catalog.tables)), set(attempt("views", catalog.views))
    contents.handles = [Handle(each, each in views) for each in tables | views]  # some list views among the tables
    contents.children = attempt("namespaces", catalog.namespaces)
    return contents


def _may_hold_any(source: Source, namespace: Identifier) -> bool:
    """Whether the globs could select any key under this namespace."""
    prefix = ".".join(namespace) + "."
    if matches(prefix, [glob for glob in as_tuple(source.exclude) if glob.endswith("*")]):
        return False
    beginnings = [glob[: end + 1] for glob in as_tuple(source.include) for end in range(len(glob))]
    return not beginnings or matches(prefix, beginnings)


def _name(handles: Iterable[Handle], source: Source) -> tuple[list[TableRef], dict[str, str]]:
    by_name: dict[tuple[str, str], list[Handle]] = defaultdict(list)
    for handle in sorted(handles):
        by_name[".".join(handle.identifier[:-1]), handle.identifier[-1]].append(handle)

    tables, clashes = [], {}
    for (schema, name), (handle, *others) in by_name.items():
        key, former = f"{schema}.{name}", ".".join(handle.identifier[1:])
        if not source.selects(key):
            continue
        if others:
            both = " and ".join(json.dumps(each.identifier, ensure_ascii=False) for each in (handle, *others))
            clashes[key] = f"Name clash: {both} would get the same name, so none is catalogued; rename one"
        else:
            free = (schema, former) not in by_name  # it may be this table's own name, or another's
            tables.append(
                TableRef(key=key, schema=schema, name=name, former_name=former if free else None, handle=handle)
            )
    return tables, clashes
