"""Puts the settings of one run, from a command's options or a task's arguments, over those of the files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_provider_omgov.spec.rules import AccessSettings, RuleSet


def with_settings(rules: RuleSet, settings: Mapping[str, Any]) -> RuleSet:
    """The rule set, with each of these values in place of its own. A key that names no setting is not read."""

    def given(*names: str) -> dict[str, Any]:
        return {name: settings[name] for name in names if name in settings}

    ingest = given("allow_mass_deletion", "force")
    return replace(
        rules,
        access=rules.access.model_copy(update=given(*AccessSettings.arguments())),
        organization=rules.organization.model_copy(update=given("delete_unused")),
        sources={key: replace(it, ingest={**it.ingest, **ingest}) for key, it in rules.sources.items()},
    )
