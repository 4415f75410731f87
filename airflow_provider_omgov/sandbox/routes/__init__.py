"""The routes under /api/v1."""

from airflow_provider_omgov.sandbox.routes import (
    contracts,
    entities,
    governance,
    lineage,
    quality,
    runs,
    system,
    tables,
    users,
)
from airflow_provider_omgov.sandbox.routing import Router

# The routes that all kinds share come last, so that a kind can have its own.
router = Router(
    *(module.api for module in (contracts, governance, lineage, quality, runs, system, tables, users, entities))
)
