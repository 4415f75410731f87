"""Importing these is cheap: a job's libraries load when its task runs, not when a DAG is parsed."""

from airflow_provider_omgov.operators.addons import (
    ConsumeReportsOperator,
    IngestionWorkflowOperator,
    OwnerReportOperator,
    PreflightOperator,
)
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.operators.govern import (
    BulkTagOperator,
    CurateOperator,
    GovernanceGateOperator,
    ImportGlossaryOperator,
    PropagateTagsOperator,
    RestrictAccessOperator,
)
from airflow_provider_omgov.operators.ingest import CHANGED_TABLES, IngestTablesOperator, many_tables_asset, table_asset
from airflow_provider_omgov.operators.lineage import EmitLineageOperator
from airflow_provider_omgov.operators.organization import OrganizationOperator
from airflow_provider_omgov.operators.rows import ProfileTablesOperator, QualityTestsOperator, SampleDataOperator
from airflow_provider_omgov.operators.rules import ApplyRulesOperator
from airflow_provider_omgov.operators.task_group import governance_tasks

__all__ = [
    "CHANGED_TABLES",
    "ApplyRulesOperator",
    "BulkTagOperator",
    "ConsumeReportsOperator",
    "CurateOperator",
    "EmitLineageOperator",
    "GovernanceGateOperator",
    "GovernanceOperator",
    "ImportGlossaryOperator",
    "IngestTablesOperator",
    "IngestionWorkflowOperator",
    "OrganizationOperator",
    "OwnerReportOperator",
    "PreflightOperator",
    "ProfileTablesOperator",
    "PropagateTagsOperator",
    "QualityTestsOperator",
    "RestrictAccessOperator",
    "SampleDataOperator",
    "governance_tasks",
    "many_tables_asset",
    "table_asset",
]
