"""What this provider's operators tell OpenLineage. Only its provider imports this module."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import attrs
from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import RunFacet, column_lineage_dataset

from airflow_provider_omgov.engine.report import MAX_LISTED, Report
from airflow_provider_omgov.jobs.lineage.locations import OWN_NAMESPACE

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.lineage.flows import Flow


@attrs.define
class ReportFacet(RunFacet):
    counts: dict[str, int]
    dryRun: bool


def of_report(report: Report, dry_run: bool) -> OperatorLineage:
    """The lineage of a task, whose outputs are the tables that it changed."""
    written = [it for it in report if it.kind == "table" and it.action in ("created", "updated") and not dry_run]
    outputs = [Dataset(f"{OWN_NAMESPACE}table", change.entity) for change in written[:MAX_LISTED]]
    return OperatorLineage(outputs=outputs, run_facets={"omgov": ReportFacet(report.counts, dry_run)})


def with_flows(lineage: OperatorLineage, flows: Iterable["Flow"]) -> OperatorLineage:
    inputs, fields = {}, dict[tuple[str, str], dict[str, list[Any]]]()
    for flow in flows:
        source, target = ((f"{OWN_NAMESPACE}{end.kind}", end.fqn) for end in (flow.source, flow.target))
        inputs[source] = Dataset(*source)
        columns = fields.setdefault(target, {})
        for column, to in sorted(flow.columns):
            columns.setdefault(to, []).append(column_lineage_dataset.InputField(*source, column))
    lineage.inputs = list(inputs.values())
    lineage.outputs = [Dataset(*target, facets=_column_facets(columns)) for target, columns in fields.items()]
    return lineage


def _column_facets(columns: dict[str, list[Any]]) -> dict[str, Any]:
    fields = {name: column_lineage_dataset.Fields(inputs) for name, inputs in columns.items()}
    return {"columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet(fields)} if fields else {}
