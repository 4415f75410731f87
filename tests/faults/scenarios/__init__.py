"""Importing a module registers its scenarios."""

from tests.faults.scenarios import governing, ingesting, reading, reporting  # noqa: F401
