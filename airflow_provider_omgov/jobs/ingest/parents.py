"""The service, database and schemas that the tables go in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, UnfitError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.edits import plan_creation, plan_edit
from airflow_provider_omgov.engine.narrowing import read_by_name
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.comments import note_comment
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions
from airflow_provider_omgov.jobs.source_tables import Located, all_tables, database_of, locate
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.kinds import OUR_SERVICE_TYPES
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.tables import Listing, SchemaSpec
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.selector import Place
from airflow_provider_omgov.spec.source import Source


class Parents:
    def __init__(self, server: Server, source: Source) -> None:
        self._server, self._source = server, source
        self.database = database_of(source)
        service = server.assets.find_stored("databaseService", names.join(source.service), deleted_too=True)
        database = server.assets.find_stored("database", self.database.fqn, deleted_too=True)
        if service:
            self._check(service)
        self._stored = {parent.fqn: parent for parent in (service, database) if parent}

    def read_schemas(self, tables: Iterable[str]) -> None:
        """Read the schemas of the tables that have these FQNs."""
        if database := self._stored.get(self.database.fqn):
            named = read_by_name(self._server, "databaseSchema", set(map(names.parent, tables)), deleted_too=True)
            schemas = (
                self._server.assets.inside(database, "databaseSchema", deleted_too=True) if named is None else named
            )
            self._stored |= {it.fqn: it for it in schemas}

    def check_no_copies(self, listing: Listing) -> None:
        """Fail before the database "default" is made, if another tool has catalogued these tables in another one.

        The old connector's `databaseName` cannot be asked: the upgrade to 2.1 empties a Delta service's connection.
        """
        service = self._stored.get(names.parent(self.database.fqn))
        if not service or self._source.database != "default" or self.database.fqn in self._stored:
            return
        for database in self._server.assets.inside(service, "database"):
            elsewhere = replace(self._source, database=database.name)
            theirs = {it.fqn: it for it in all_tables(self._server, elsewhere) if not (it.source or it.deleted)}
            located, _ = locate(elsewhere, Scope(), listing, theirs)
            if found := [it.fqn for it in located if it.fqn in theirs]:
                raise UnfitError(
                    f"Another tool has catalogued this source's tables in another database, as {found[0]}; set "
                    f'database="{database.name}" to adopt them, or run once with force=True if they are other tables.'
                )

    def provide(
        self, plan: Plan, tables: Sequence[str], guards: Sequence[Restriction], all_fqns: Iterable[str]
    ) -> None:
        """Add the steps that create or restore what the tables of these FQNs need, from the top down."""
        contents = list(map(names.place, all_fqns)) if guards else []
        for depth, kind in enumerate(("databaseService", "database", "databaseSchema"), start=1):
            wanted = [Asset.new(kind, *path) for path in sorted({names.split(fqn)[:depth] for fqn in tables})]
            stored = (self._stored[it.fqn] for it in wanted if it.fqn in self._stored)
            plan.prepare(*(self._plan_restore(it) for it in stored if it.deleted))
            plan.add(*(self._plan_creation(it, guards, contents) for it in wanted if it.fqn not in self._stored))

    def describe(self, listing: Listing, origins: Sequence[str], tables: Sequence[Located]) -> Iterator[Step | Change]:
        """The steps that put namespaces' comments and owners on the tables' schemas. `origins` has today's first."""
        paths = {table.ref.schema: names.parent(table.fqn) for table in tables}
        for name, spec in each(list(paths), listing.describe_schema, "Reading namespaces"):
            schema = self._stored[paths[name]]
            if isinstance(spec, Exception):
                yield Change.failure(schema.fqn, spec, schema.kind)
            elif spec:
                planned = plan_edit(self._server, schema, partial(_follow_source, self._server, spec, origins))
                if isinstance(planned, Step):
                    yield replace(planned, counted=False)
                elif planned.action == "failed":
                    yield planned

    def _plan_creation(self, parent: Asset, guards: Sequence[Restriction], contents: Sequence[Place]) -> Step:
        apply_restrictions(guards, parent, contents)
        self._stored[parent.fqn] = StoredAsset.of(parent, is_planned=True)
        return plan_creation(self._server, parent, Change(parent.fqn, "created", kind=parent.kind), counted=False)

    def _plan_restore(self, deleted: StoredAsset) -> Step:
        live = deleted.load().model_copy(update={"deleted": False})
        self._stored[live.fqn] = StoredAsset.of(live, is_planned=True)
        change = Change(live.fqn, "updated", "restored", live.kind)
        return Step([change], partial(self._revive, deleted), drafts=lambda: [draft_of(live, deleted.load())])

    def _revive(self, parent: StoredAsset) -> None:
        self._server.assets.revived(parent)

    def _check(self, service: StoredAsset) -> None:
        if service.deleted:
            raise ConfigurationError(f'The service "{service.name}" was deleted in OpenMetadata; restore it there.')
        if service.service_type not in OUR_SERVICE_TYPES:
            raise UnfitError(
                f'The service "{service.name}" is of type {service.service_type}, and its own connector would delete '
                "these tables; give the source another service."
            )


def _follow_source(server: Server, spec: SchemaSpec, origins: Sequence[str], schema: Asset) -> Sequence[str]:
    """Give a schema the source's description and owner, unless a person has set or cleared them."""
    claimants = [f"source {origin}" for origin in origins]
    given = {field: [key] for name in claimants for field, key in schema.state.values.pop(name, {}).items()}
    owner = server.people.owner(spec.owner) if spec.owner else None
    fields = {
        "description": (spec.comment, gist(spec.comment), gist(schema.description)),
        "owners": ([owner] if owner else [], [owner.id] if owner else [], [ref.id for ref in own(schema.owners)]),
    }
    for field, (value, *compared) in fields.items():
        wanted, stored = (digest(it) if it else None for it in compared)
        if Claims(given.get(field, ())).decide(stored, wanted, keep_cleared=True) in (Action.WRITE, Action.WITHDRAW):
            setattr(schema, field, value)
        if wanted:
            schema.state.values.setdefault(claimants[0], {})[field] = wanted
    note_comment(schema, "", spec.comment, is_new=digest(gist(spec.comment)) not in given.get("description", ()))
    return ()
