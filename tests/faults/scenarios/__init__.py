"""Importing a module registers its scenarios."""

from tests.faults.scenarios import governing, ingesting, reading, reporting, stock  # noqa: F401
