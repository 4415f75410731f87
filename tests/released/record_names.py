"""Writes `public_names.yaml` from the released package. `record.py` runs it."""

import pkgutil
import re

import yaml

from airflow_provider_omgov import operators
from airflow_provider_omgov.provider_info import get_provider_info
from tests.released import signatures

OPERATORS = [name for name in operators.__all__ if name.endswith("Operator")]
CALLED = [
    *("CsvSource", "Edge", "IcebergSource", "QualityTest", "Selector", "worker_pod"),
    *(f"operators.{name}" for name in (*OPERATORS, "table_asset", "many_tables_asset")),
    *(f"hooks.OpenMetadataHook{member}" for member in ("", ".get_conn", ".governance")),
    *(f"reporter.Reporter{member}" for member in ("", ".table", ".trend", ".lineage", ".job")),
    *("hooks.IcebergCatalogHook", "reporter.Edge", "callbacks.report_run", "notifiers.TierNotifier"),
    "sandbox.server.Sandbox",
]
NAMED = [
    *("reporter.DeliveryError", "reporter.RecordError", "transport.OpenMetadataTransport"),
    *("sandbox.pytest_plugin.omgov_sandbox", "sandbox.pytest_plugin.omgov_connection"),
]
HEADER = "# What a program that follows the manual of release 0.1.0 may use. Made by record.py.\n"


def record_names(pyproject):
    called = {path: pkgutil.resolve_name(f"airflow_provider_omgov.{path}") for path in CALLED}
    info, [link] = get_provider_info(), operators.PreflightOperator.operator_extra_links
    hooks = {it["connection-type"]: it["hook-class-name"] for it in info["connection-types"]}
    groups = re.findall(r'\[project\.(?:entry-points\."?([\w.]+)"?|scripts)\]\n(\w+) =', pyproject)
    table = operators.table_asset('files.default.open-data."datasource/승차.csv"')
    names = {
        "defaults": {path: signatures.defaults(it) for path, it in called.items()},
        "positional": {path: order for path, it in called.items() if (order := signatures.positional(it))},
        "templated": {name: sorted(getattr(operators, name).template_fields) for name in OPERATORS},
        "assets": [table.uri, operators.many_tables_asset().uri, operators.CHANGED_TABLES.name],
        "paths": [*(f"airflow_provider_omgov.{it}" for it in NAMED), *hooks.values(), *info["extra-links"]],
        "provider": {
            "hooks": hooks,
            "extra-links": info["extra-links"],
            "link": [link.name, link.xcom_key],
            "notifications": info["notifications"],
            "entry-points": [f"{group or 'console_scripts'} {name}" for group, name in groups],
        },
    }
    signatures.PUBLIC_NAMES.write_text(
        HEADER + yaml.safe_dump(names, default_flow_style=None, sort_keys=False, width=100)
    )
