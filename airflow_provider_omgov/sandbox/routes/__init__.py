"""The routes under /api/v1. Importing this package registers them all."""

from importlib import import_module
from pkgutil import iter_modules

# The routes that all kinds share come first, so that a kind can replace them with its own.
for _name in ("entities", *(module.name for module in iter_modules(__path__))):
    import_module(f"{__name__}.{_name}")
