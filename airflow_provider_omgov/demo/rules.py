"""A small rule set for the demo's lakehouse."""

from pathlib import Path

from airflow_provider_omgov.demo import names

_PLATFORM = f"""\
name: {names.RULE_SET}
sources:
  {names.LAKE}: {{type: iceberg, conn_id: lakekeeper, profile: true}}
rules:
  everything: {{select: {{service: [{names.LAKE}, {names.FILES}]}}, tier: Tier3, priority: -1}}
"""
_TRANSIT = f"""\
teams:
  {names.OWNERS}: {{description: Made by `omgov demo`.}}
domains:
  {names.DOMAIN}: {{description: Made by `omgov demo`., owners: [{names.OWNERS}]}}
rules:
  transit:
    select: {{service: {names.LAKE}, schema: transit}}
    owners: [{names.OWNERS}]
    domain: {names.DOMAIN}
    tier: Tier1
"""


def write_rules(folder: Path) -> None:
    folder.mkdir()
    (folder / "platform.yaml").write_text(_PLATFORM, "utf-8")
    (folder / "transit.yaml").write_text(_TRANSIT, "utf-8")
