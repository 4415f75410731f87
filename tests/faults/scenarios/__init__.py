"""Importing a module registers its scenarios."""

from tests.faults.scenarios import governing, ingesting, names_in_use, reading, reporting, rule_sets, stock, together  # noqa: F401
