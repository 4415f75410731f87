"""The reader of an Iceberg catalog: it lists the tables, keeps track of what it could not see, and reads them."""

import json
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from glob import escape
from typing import TYPE_CHECKING, Any

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, OmgovError, SourceError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry, IcebergCatalog, connect
from airflow_provider_omgov.sources.iceberg.describe import describe_table, describe_view
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.pin import pin_of
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import CachingOpener
from airflow_provider_omgov.sources.pruning import EVERYTHING, Needs
from airflow_provider_omgov.sources.tables import (
    NOT_READ,
    Listing,
    Sample,
    Scan,
    SchemaSpec,
    Snapshot,
    TableRef,
    TableSpec,
)
from airflow_provider_omgov.spec.globs import as_tuple, matches
from airflow_provider_omgov.spec.source import IcebergSource

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_omgov.sources.tables import Facts

_Failures = dict[str, OmgovError]


class IcebergReader:
    """The tables and views of one catalog, given pyiceberg's properties for it. It connects at its first use."""

    def __init__(self, source: IcebergSource, properties: Mapping[str, Any]) -> None:
        self.source = source
        self._settings = Settings(properties)
        self._explained = self._settings.secrets.explained
        self._lock = threading.Lock()
        self._connection: IcebergCatalog | ConfigurationError | None = None

    @property
    def origin(self) -> str:
        return self._settings.origin

    def list_tables(self, source: IcebergSource | None = None) -> Listing:
        """List the tables and views that a source's globs select: by default, this reader's own."""
        return self._list(source or self.source)

    def list_near(self, keys: Collection[str]) -> Listing:
        """List only the namespaces that could hold these keys."""
        listing = self._list(self.source, replace(self.source, include=tuple(keys)))
        return replace(listing, covers=lambda key: listing.covers(key) and matches(key, tuple(keys)))

    def _list(self, source: IcebergSource, *narrower: IcebergSource) -> Listing:
        entries, unlisted = self._walk(source, *narrower)
        tables, clashes = _table_refs((entry for entry in entries if entry.is_iceberg), source)
        others = {".".join(entry.identifier): entry for entry in entries if not entry.is_iceberg}
        namespaces = {table.schema: table.handle.identifier[:-1] for table in tables}
        hidden = tuple(f"{namespace}." for namespace in unlisted)

        def lacks(keys: Collection[str]) -> set[str]:
            found = self.list_tables(replace(source, include=list(map(escape, keys)), exclude=()))
            return set(filter(found.covers, keys)) - {table.key for table in found.tables}

        def describe_schema(name: str) -> SchemaSpec | None:
            with self._explained(f"load the namespace {name}"):
                if (found := self._catalog().namespace_properties(namespaces[name])) is None:
                    return None
            return SchemaSpec(comment=found.get("comment") or None, owner=found.get(source.owner_property) or None)

        return Listing(
            tables=tables,
            failures=unlisted | clashes,
            covers=lambda key: source.selects(key) and key not in clashes and not key.startswith(hidden),
            lacks=lacks,
            skipped={
                key: f"it is not an Iceberg {'view' if entry.is_view else 'table'}"
                for key, entry in sorted(others.items())
                if source.selects(key)
            },
            describe_schema=describe_schema,
            uuids={table.key: table.handle.uuid for table in tables if table.handle.uuid},
            former_origin=self._settings.former_origin,
        )

    def describe(self, table: TableRef) -> TableSpec:
        with self._explained(f"load {table.key}"):
            document, _ = self._catalog().load(table.handle)
            if table.handle.is_view:
                return describe_view(document, self.source.owner_property)
            return describe_table(table.handle.identifier, document, self.source.owner_property)

    def sample(self, table: TableRef, rows: int) -> Sample:
        # PyArrow is slow to import, and a task that only ingests can do without it.
        from airflow_provider_omgov.sources.cells import json_rows
        from airflow_provider_omgov.sources.iceberg.rows.scan import scan

        found: list[list[Any]] = []
        unreadable: dict[str, str] = {}
        with self._explained(f"read the rows of {table.key}"):
            loaded = IcebergTable.parse(*self._catalog().load(table.handle, files=True))
            with closing(scan(loaded, unreadable, wanted=rows)) as batches:
                while len(found) < rows and (batch := next(batches, None)) is not None:
                    found += json_rows(batch, rows - len(found))
            spec = describe_table(table.handle.identifier, loaded.document, self.source.owner_property)
        names = [column.name for column in spec.columns]
        found = [[NOT_READ if name in unreadable else it for name, it in zip(names, row, strict=True)] for row in found]
        return Sample(table=spec, rows=found, unreadable=unreadable)

    def snapshot(self, table: TableRef, ref: str | None = None) -> Snapshot:
        """With `ref`, the rows are those of that branch or tag."""
        from airflow_provider_omgov.sources.iceberg.rows.added import EarlierRows
        from airflow_provider_omgov.sources.iceberg.rows.facts import facts_of
        from airflow_provider_omgov.sources.iceberg.rows.scan import scan

        if table.handle.is_view:
            raise ConfigurationError("a view has no rows of its own")
        with self._explained(f"load {table.key}"):
            document, opener = self._catalog().load(table.handle, files=True, history=True)
            loaded = IcebergTable.parse(document, CachingOpener(opener))
            if ref:
                loaded = loaded.at(_snapshot_of(loaded, ref))
            spec = describe_table(table.handle.identifier, loaded.document, self.source.owner_property)

        unreadable: dict[str, str] = {}

        def facts() -> "Facts":
            with self._explained(f"read the manifests of {table.key}"):
                return facts_of(loaded)

        def batches(needs: Needs = EVERYTHING, without: EarlierRows | None = None) -> Iterator["pa.RecordBatch"]:
            with self._explained(f"read the rows of {table.key}"):
                yield from scan(loaded, unreadable, needs=needs, without=without)

        def added_since(bookmark: str) -> Scan | None:
            # An expired snapshot may still be listed when its manifests are gone.
            with suppress(OmgovError), self._explained(f"read the history of {table.key}"):
                earlier = next((it for it in loaded.snapshots if _bookmark(loaded, it) == bookmark), None)
                return None if earlier is None else partial(batches, without=EarlierRows(loaded.at(earlier), loaded))
            return None

        def changed_at() -> int | None:
            from airflow_provider_omgov.sources.iceberg.rows.freshness import newest_write

            with self._explained(f"read the history of {table.key}"):
                return newest_write(loaded)

        current = loaded.metadata.current_snapshot_id
        return Snapshot(
            table=spec,
            facts=facts,
            batches=batches,
            unreadable=unreadable,
            changed_at=changed_at,
            scan=batches,
            bookmark=partial(_bookmark, loaded, current),
            added_since=added_since,
            snapshot_id=current,
            pin=pin_of(table.handle.identifier, loaded),
        )

    def _walk(self, *sources: IcebergSource) -> tuple[list[CatalogEntry], _Failures]:
        """Return the entries of the namespaces that every source's globs reach, and why some could not be listed."""
        catalog = self._catalog()
        entries: dict[Identifier, CatalogEntry] = {}
        unlisted: _Failures = {}

        @contextmanager
        def listing(what: str, namespace: Identifier) -> Iterator[None]:
            try:
                with self._explained(f"list the {what} in {'.'.join(namespace)}"):
                    yield
            except SourceError as error:
                unlisted.setdefault(".".join(namespace), error)

        def visit(namespace: Identifier) -> list[Identifier]:
            with listing("tables and views", namespace):
                for entry in catalog.entries(namespace):
                    entries[entry.identifier] = entry
            with listing("namespaces", namespace):
                return catalog.namespaces(namespace)
            return []

        with self._explained("list the catalog's namespaces", setup=True):
            found = set(catalog.namespaces(()))
        seen: set[Identifier] = {()}  # some catalogs ignore the parent, or answer with every depth at once
        while level := sorted(each for each in found - seen if all(_may_hold_any(it, each) for it in sources)):
            seen.update(level)
            found = {child for children in all_of(level, visit, "Listing namespaces") for child in children}
        return list(entries.values()), dict(sorted(unlisted.items()))

    def _catalog(self) -> IcebergCatalog:
        with self._lock:
            if self._connection is None:
                try:
                    with self._explained(f"connect to the Iceberg catalog {self._settings.address}".strip()):
                        self._connection = connect(self._settings)
                except ConfigurationError as error:
                    self._connection = error  # trying a wrong secret once for each table could lock the client out
            if isinstance(self._connection, ConfigurationError):
                raise ConfigurationError(str(self._connection))
            return self._connection


def _bookmark(table: IcebergTable, snapshot_id: int | None) -> str | None:
    return None if snapshot_id is None else f"{snapshot_id}:{digest(table.uuid, length=8)}"


def _snapshot_of(table: IcebergTable, ref: str) -> int:
    if ref not in (refs := table.metadata.refs):
        raise PermanentReadError(f'it has no branch or tag "{ref}"{did_you_mean(ref, refs)}')
    return refs[ref].snapshot_id


def _may_hold_any(source: IcebergSource, namespace: Identifier) -> bool:
    """Whether the globs could select any key under this namespace."""
    prefix = ".".join(namespace) + "."
    if matches(prefix, [glob for glob in as_tuple(source.exclude) if glob.endswith("*")]):
        return False
    beginnings = [glob[: end + 1] for glob in as_tuple(source.include) for end in range(len(glob))]
    return not beginnings or matches(prefix, beginnings)


def _table_refs(handles: Iterable[CatalogEntry], source: IcebergSource) -> tuple[list[TableRef], _Failures]:
    by_name: dict[tuple[str, str], list[CatalogEntry]] = defaultdict(list)
    for handle in sorted(handles):
        by_name[".".join(handle.identifier[:-1]), handle.identifier[-1]].append(handle)

    tables: list[TableRef] = []
    clashes: _Failures = {}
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
