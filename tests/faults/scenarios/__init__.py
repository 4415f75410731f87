"""Importing a module registers its scenarios."""

from tests.faults.scenarios import (  # noqa: F401
    claiming,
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
