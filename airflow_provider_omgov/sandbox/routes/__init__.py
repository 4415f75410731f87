"""The routes under /api/v1."""

from airflow_provider_omgov.sandbox.routes import (
    contracts,
    entities,
    extras,
    governance,
    insights,
    lineage,
    quality,
    runs,
    search,
    system,
    tables,
    usage,
    users,
    workflows,
)
from airflow_provider_omgov.sandbox.routing import Router

# The routes that all kinds share come last, so that a kind can have its own.
_MODULES = (
    contracts,
    extras,
    governance,
    insights,
    lineage,
    quality,
    runs,
    search,
    system,
    tables,
    usage,
    users,
    workflows,
    entities,
)
router = Router(*(module.api for module in _MODULES))
