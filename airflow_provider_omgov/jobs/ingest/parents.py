"""The service, database and schemas that the tables go in. Those that exist are used as they are."""

from collections.abc import Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.outcomes import UnfitError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import Guard, uphold
from airflow_provider_omgov.jobs.source_tables import database_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import OUR_SERVICE_TYPES
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.selector import Place
from airflow_provider_omgov.spec.source import Source


class Parents:
    def __init__(self, server: Server, source: Source) -> None:
        self._server = server
        self.database = database_of(source)
        service = server.assets.find("databaseService", names.join(source.service), deleted_too=True)
        database = server.assets.find("database", self.database.fqn, deleted_too=True)
        if service:
            self._check(service, source, database)
        schemas = server.assets.inside(database, "databaseSchema", deleted_too=True) if database else ()
        self._stored = {parent.fqn: parent for parent in (service, database, *schemas) if parent}

    def stored(self, fqn: str) -> Asset | None:
        return self._stored.get(fqn)

    def stages(self, tables: Sequence[str], guards: Sequence[Guard], contents: Sequence[Place]) -> list[list[Step]]:
        """What these FQNs still need, from the top down."""
        stages = []
        for depth, kind in enumerate(("databaseService", "database", "databaseSchema"), start=1):
            wanted = (Asset.new(kind, *path) for path in sorted({names.split(fqn)[:depth] for fqn in tables}))
            stages.append([step for parent in wanted if (step := self._provide(parent, guards, contents))])
        return stages

    def _provide(self, parent: Asset, guards: Sequence[Guard], contents: Sequence[Place]) -> Step | None:
        if (stored := self._stored.get(parent.fqn)) is None:
            uphold(guards, parent, contents)
            change = Change(parent.fqn, "created", kind=parent.kind)
            return Step(
                [change], partial(self._server.assets.create, parent), counted=False, drafts=lambda: [draft_of(parent)]
            )
        if stored.deleted:
            change, live = (
                Change(parent.fqn, "updated", "restored", parent.kind),
                stored.model_copy(update={"deleted": False}),
            )
            return Step([change], partial(self._revive, stored), drafts=lambda: [draft_of(live, stored)])
        return None

    def _revive(self, parent: Asset) -> None:
        self._server.assets.revived(parent)

    def _check(self, service: Asset, source: Source, database: Asset | None) -> None:
        if service.deleted:
            raise ConfigurationError(f'The service "{service.name}" was deleted in OpenMetadata; restore it there.')
        if service.service_type not in OUR_SERVICE_TYPES:
            raise UnfitError(
                f'The service "{service.name}" is of type {service.service_type}, and its own connector would delete '
                "these tables; give the source another service."
            )
        theirs = None if database or source.database != "default" else self._server.assets.connectors_database(service)
        if theirs not in (None, "", source.database):
            raise UnfitError(
                f'OpenMetadata\'s connector put the tables of "{service.name}" in the database "{theirs}"; '
                f'set database="{theirs}" to adopt them instead of making second copies.'
            )
