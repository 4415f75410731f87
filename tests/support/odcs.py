"""Contracts in the Open Data Contract Standard, and what OpenMetadata shows of them."""

import yaml

from airflow_provider_omgov.jobs.rows.quality.contract_files import read_contracts


def document(*properties, table=(), **more):
    """The text of a contract for the table `t`. `table` has more of that object's keys."""
    only = {"name": "t", "properties": list(properties), **dict(table)}
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "a", "version": "1", "status": "active"}
    return yaml.safe_dump(head | {"schema": [only]} | more, sort_keys=False, allow_unicode=True)


def read(text):
    return read_contracts(text.encode(), "c.yaml")


def stored(om, key="sales.t"):
    return om.admin.ok("GET", f"/dataContracts/entity?entityId={om.table(key)['id']}&entityType=table")


def last_result(om, key="sales.t"):
    return om.admin.ok("GET", f"/dataContracts/{stored(om, key)['id']}/results/latest")
