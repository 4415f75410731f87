"""Reading and writing services and what they hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.openmetadata import names, releases, waiting_terms
from airflow_provider_omgov.openmetadata.descriptions import storable
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError, brief, stale_replica
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, KINDS
from airflow_provider_omgov.openmetadata.patch import (
    DEFINITION,
    Operation,
    column_json,
    difference,
    label_json,
    patch_carefully,
)
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary
from airflow_provider_omgov.openmetadata.wire import edited

BULK_SIZE = 50
FEW_TABLES = 50
"""A database of up to this many is listed with one request."""
LISTING_THREADS = 4
"""Few, as each holds a page of tables."""
Edit = Callable[[Asset], object]
"""Changes the asset that it is given. It runs again on a fresh read after a conflict, so it writes nothing itself."""


class Assets:
    def __init__(self, http: Http, properties: Properties, vocabulary: Vocabulary) -> None:
        self._http, self._properties, self._vocabulary = http, properties, vocabulary

    def find(self, kind: str, fqn: str, *, deleted_too: bool = False) -> Asset | None:
        """An editable copy of the asset, or None if there is none."""
        reply = self._http.find(f"{KINDS[kind].route}/name/{segment(fqn)}", **_query(kind, deleted_too))
        return Asset.from_reply(kind, reply) if reply else None

    def find_stored(self, kind: str, fqn: str, *, deleted_too: bool = False) -> StoredAsset | None:
        """The same, in the form for keeping."""
        asset = self.find(kind, fqn, deleted_too=deleted_too)
        return StoredAsset.of(asset) if asset else None

    def read(self, asset: AnyAsset, *, deleted_too: bool = False) -> Asset:
        """The asset as it is at this moment. It has to exist."""
        if fresh := self.find(asset.kind, asset.fqn, deleted_too=deleted_too):
            return fresh
        raise NotFoundError(f"{asset.fqn} is not in OpenMetadata; it may have been deleted during this run", 404)

    def whole(self, asset: StoredAsset) -> Asset:
        """An editable copy with its columns' custom properties, which a listing leaves out."""
        return self.read(asset) if asset.kind == "table" and self._properties.of_columns() else asset.load()

    def latest(self, asset: StoredAsset) -> StoredAsset:
        """The version that a write should start from. It is read only if no stored one is at hand."""
        return StoredAsset.of(self.read(asset)) if asset.is_planned else asset

    def services(self, name: str) -> list[StoredAsset]:
        """The services of this name. Those of different kinds may share one."""
        found = (self.find_stored(kind, names.join(name)) for kind in ASSETS_OF_SERVICE)
        return [service for service in found if service]

    def is_other_service(self, name: str) -> bool:
        """Whether this names a service of a kind that the provider does not handle."""
        routes = (f"/services/{kind}Services/name/{segment(names.join(name))}" for kind in ("search", "api", "drive"))
        return any(map(self._http.find, routes))

    def service_names(self) -> list[str]:
        return [service["name"] for kind in ASSETS_OF_SERVICE for service in self._http.pages(KINDS[kind].route)]

    def inside(self, parent: AnyAsset, kind: str, *, deleted_too: bool = False) -> Iterator[StoredAsset]:
        """The assets of one kind in a service, database or schema.

        Tables cannot be listed by service. For the stored procedures of more than a schema, the catalog's are read.
        """
        query = _query(kind, deleted_too)
        if (parent.kind, kind) == ("database", "table"):
            return self._tables_of(parent.fqn, query)
        # Pipelines are not found by a service's FQN, where that is in quotes.
        within = {"service": parent.name} if parent.kind in ASSETS_OF_SERVICE else {parent.kind: parent.fqn}
        return _stored_in(parent.fqn, kind, self._http.pages(KINDS[kind].route, **within, **query))

    def _tables_of(self, database: str, query: dict[str, Any]) -> Iterator[StoredAsset]:
        """A database's tables. Many are listed by schema, side by side, as the server builds a page on one core."""
        first = self._http.get("/tables", limit=FEW_TABLES, database=database, **query)
        if not first.get("paging", {}).get("after"):
            yield from _stored_in(database, "table", first["data"])
            return

        def tables_of(schema: str) -> list[StoredAsset]:
            replies = self._http.pages("/tables", databaseSchema=schema, **query)
            return list(_stored_in(schema, "table", replies))

        schemas = [
            it["fullyQualifiedName"] for it in self._http.pages("/databaseSchemas", database=database, include="all")
        ]
        seen: set[str] = set()
        for tables in all_of(schemas, tables_of, "Listing schemas", LISTING_THREADS):
            seen.update(it.fqn for it in tables)
            yield from tables
        if len(seen) < first["paging"].get("total", 0):  # the tables of a schema that was missed would seem absent
            replies = self._http.pages("/tables", database=database, **query)
            yield from _stored_in(database, "table", (it for it in replies if it["fullyQualifiedName"] not in seen))

    def count_tables(self, schema: AnyAsset) -> int:
        return self._http.count(KINDS["table"].route, databaseSchema=schema.fqn)

    def everywhere(self, kind: str) -> Iterator[StoredAsset]:
        return (StoredAsset.from_reply(kind, reply) for reply in self._http.pages(KINDS[kind].route))

    def settle_terms(self, before: Asset | None, draft: Asset) -> None:
        """Have the draft's new terms wait if they are not Approved, and apply the waiting ones that are by now."""
        if self._http.has(releases.APPROVED_TERMS_ONLY):
            waiting_terms.settle(self._vocabulary, before, draft)

    def update(self, asset: Asset, edit: Edit) -> None:
        """Write what the edit changes, as one patch that fails rather than go over somebody else's edit."""

        def plan(current: Asset) -> list[Operation]:
            self.settle_terms(current, draft := edited(current, edit))
            self._properties.make_room_for_state(draft)
            return difference(current, draft)

        reply = patch_carefully(self._http, KINDS[asset.kind].route, asset, plan, lambda: self.read(asset))
        self._written(asset, reply)

    def create(self, asset: Asset, **more: Any) -> None:
        """Make an asset, unless somebody else just has."""
        self._written(asset, self._http.create(KINDS[asset.kind].route, self._request(asset) | more))

    def create_all(self, assets: Sequence[Asset], *, in_bulk: bool) -> dict[str, Exception]:
        """Make these assets, and return the failures by FQN. Only tables can be made in bulk."""
        # Server 1.12 stores no column's tags from a bulk write.
        singly = {
            it.fqn: it for it in assets if not in_bulk or any(c.own_labels for c in it.columns_by_path().values())
        }
        plain = [table for table in assets if table.fqn not in singly]
        try:
            failures = self._create_in_bulk(plain) if plain else {}
        except Exception as error:
            failures = {table.fqn: error for table in plain}
        return failures | self._create_singly(singly.values())

    def _create_singly(self, assets: Iterable[Asset]) -> dict[str, Exception]:
        failures = {}
        for asset in assets:
            try:
                self.create(asset)
            except Exception as error:
                failures[asset.fqn] = error
        return failures

    def _create_in_bulk(self, tables: Sequence[Asset]) -> dict[str, Exception]:
        """A bulk write goes over a table that exists.

        So it is not sent once another run, or an earlier try, has got to either end of the batch. The tables are then
        made one by one, which overwrites nothing.
        """
        requests = [self._request(table) for table in tables]

        def in_bulk() -> dict[str, Any] | None:
            if any(self.find("table", fqn, deleted_too=True) for fqn in sorted({tables[0].fqn, tables[-1].fqn})):
                return None
            return self._http.send("PUT", "/tables/bulk", requests, repeatable=False)

        if reply := self._http.persist(in_bulk):
            return _refused(tables, reply)
        return self._create_singly(tables)

    def soft_delete(self, asset: AnyAsset, *, repeatable: bool = True) -> None:
        # Recursive, or a table that has tests is refused. Restoring brings them back.
        path = f"{KINDS[asset.kind].route}/{asset.id}"
        self._http.delete(path, repeatable=repeatable, recursive="true", hardDelete="false")

    def revived(self, asset: AnyAsset) -> Asset:
        """The asset as it is now, restored if it was soft-deleted."""
        fresh = self.read(asset, deleted_too=True)
        if not fresh.deleted:
            return fresh
        self._http.restore(KINDS[asset.kind].route, asset.id)
        return self.read(asset)

    def _written(self, asset: Asset, reply: Any) -> None:
        """Takes the reply to each write of an asset, for a subclass that keeps it."""

    def _request(self, asset: Asset) -> dict[str, Any]:
        self.settle_terms(None, asset)
        request = asset.model_dump(by_alias=True, exclude_defaults=True, include=_REQUEST_FIELDS)
        request["tags"] = [label_json(label) for label in asset.stored_labels]
        if asset.description:
            request["description"] = storable(asset.description)
        if service_type := _SERVICE_TYPES.get(asset.kind):
            return {**request, "serviceType": service_type, "connection": {"config": {"type": service_type}}}
        self._properties.make_room_for_state(asset)
        more = {
            _PARENT_FIELD[asset.kind]: names.parent(asset.fqn),
            "owners": [owner.bare() for owner in asset.owners if not owner.deleted],
            "domains": [domain.fully_qualified_name for domain in asset.domains],
            # Inherited domains may be unknown to the server's check yet. Reading back then adds the products.
            "dataProducts": [product.fully_qualified_name for product in asset.data_products if asset.domains],
            "extension": asset.properties,
        }
        if asset.kind == "table":
            request["columns"] = [column_json(column) for column in asset.columns]
        return request | {field: value for field, value in more.items() if value}


_SERVICE_TYPES = {"databaseService": "CustomDatabase", "pipelineService": "CustomPipeline"}
_PARENT_FIELD = {"pipeline": "service", "database": "service", "databaseSchema": "database", "table": "databaseSchema"}
_REQUEST_FIELDS = {"name", "display_name", "description", *DEFINITION}


def _stored_in(parent: str, kind: str, replies: Iterable[dict[str, Any]]) -> Iterator[StoredAsset]:
    """The replies that are inside the parent. A filter that the server does not know is ignored, not refused."""
    return (StoredAsset.from_reply(kind, it) for it in replies if it["fullyQualifiedName"].startswith(parent + "."))


def _query(kind: str, deleted_too: bool) -> dict[str, str]:
    return {"fields": KINDS[kind].fields, "include": "all" if deleted_too else "non-deleted"}


def _refused(tables: Sequence[Asset], reply: dict[str, Any]) -> dict[str, Exception]:
    """The server answers a bulk write with 200 even if every row failed."""
    passed = {_row_fqn(row) for row in reply.get("successRequest") or ()}
    unknown = "OpenMetadata's reply to the bulk write does not say that it was created; run again"
    errors: dict[str, Exception] = {table.fqn: OmgovError(unknown) for table in tables if table.fqn not in passed}
    for row in reply.get("failedRequest") or ():
        # A row gets 400 for any error, even a deadlock in the server's database.
        error = ConfigurationError if row.get("status") == 403 else OmgovError
        if (fqn := _row_fqn(row)) in errors:
            status, words = row.get("status"), row.get("message")
            stale = stale_replica(status, "PUT /tables/bulk", words)
            errors[fqn] = stale or error(f"OpenMetadata refused it with {status} ({brief(words)})")
    return errors


def _row_fqn(row: dict[str, Any]) -> str:
    request = row.get("request")
    return f"{request['databaseSchema']}.{names.join(request['name'])}" if isinstance(request, dict) else str(request)
