"""The routes under /api/v1. Each module here registers its own on its `api`."""

from importlib import import_module
from pkgutil import iter_modules

from airflow_provider_omgov.sandbox.routing import Router

# The routes that all kinds share come last, so that a kind can have its own.
_MODULES = sorted((module.name for module in iter_modules(__path__)), key=lambda name: name == "entities")
router = Router(*(import_module(f"{__name__}.{name}").api for name in _MODULES))
