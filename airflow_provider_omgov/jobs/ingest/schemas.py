"""Puts a namespace's comment and owner on its schema, unless a person has set or cleared them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.jobs.ingest.parents import Parents
from airflow_provider_omgov.jobs.source_tables import Located
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.tables import Listing, SchemaSpec


def schema_edits(
    server: Server, listing: Listing, origins: Sequence[str], parents: Parents, tables: Sequence[Located]
) -> Iterator[Step | Change]:
    """The steps for the schemas of these tables, which exist or will by then. `origins` has today's first."""
    paths = {table.ref.schema: names.parent(table.fqn) for table in tables}
    for name, spec in each(list(paths), listing.describe_schema, "Reading namespaces"):
        schema = parents.current(paths[name])
        if isinstance(spec, Exception):
            yield Change.failure(schema.fqn, spec, schema.kind)
        elif spec:
            planned = plan_edit(server, schema, partial(_follow_source, server, spec, origins))
            if isinstance(planned, Step):
                yield replace(planned, counted=False)
            elif planned.action == "failed":
                yield planned


def _follow_source(server: Server, spec: SchemaSpec, origins: Sequence[str], schema: Asset) -> Sequence[str]:
    """Give a schema the source's description and owner, and note them as the source's."""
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
    return ()
