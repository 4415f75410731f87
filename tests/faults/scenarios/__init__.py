"""Importing a module registers its scenarios."""

from tests.faults.scenarios import (  # noqa: F401
    governing,
    hiding,
    ingesting,
    names_in_use,
    organizing,
    reading,
    reporting,
    rule_sets,
    stock,
    together,
)
