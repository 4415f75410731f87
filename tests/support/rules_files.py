"""Rules files for tests."""

from textwrap import dedent

import pytest

from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.problems import RulesError

PLATFORM = """\
name: platform
sources:                                  # the key is the service, unless `service` is given
  lake: {type: iceberg, conn_id: lakekeeper, exclude: ["scratch.*"], sample: true, profile: true, shards: 4}
  files: {type: files, uri: "s3://open-data/datasource/", conn_id: minio, sample: true}
classifications:
  Confidentiality: {exclusive: true, tags: {Public: Anyone may see it., Secret: Only its owners may.}}
glossaries:
  Business: terms.csv
rules:
  everything: {select: {service: "*"}, tier: Tier3, priority: -1}
  email: {select: {service: "*", column: "*email*"}, tags: [PII.Sensitive], propagate: true}
"""
HR = """\
teams:
  hr: {description: People operations}
domains:
  HR: {description: People and pay, owners: [hr]}
data_products:
  Payroll: {domain: HR, description: What was paid to whom}
rules:
  hr:
    select: {service: lake, schema: hr}
    owners: [hr]
    domain: HR
    tier: Tier1
    restrict: {tag: DataAccess.HR, except_teams: [hr]}
assets:
  lake.default.hr.salaries:
    description: One row for each employee and month.
    data_products: [Payroll]
    certification: Gold
    columns:
      amount: {description: "Gross, in won.", tags: [PII.Sensitive]}
edges: []
tests: []
contracts: []
"""
EXAMPLE = {"platform.yaml": PLATFORM, "hr.yaml": HR, "terms.csv": "name,description\nRevenue,Money that came in\n"}


def write(folder, files):
    """Write texts or bytes by path, and return the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def problems_of(location, **options):
    with pytest.raises(RulesError) as caught:
        load_rules(location, **options)
    return [str(it) for it in caught.value.problems]
