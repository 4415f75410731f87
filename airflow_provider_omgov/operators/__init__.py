"""Importing these is cheap: a job's libraries load when its task runs, not when a DAG is parsed."""

from airflow_provider_omgov.operators.consume import ConsumeReportsOperator
from airflow_provider_omgov.operators.curate import CurateOperator
from airflow_provider_omgov.operators.gate import GovernanceGateOperator
from airflow_provider_omgov.operators.glossary import ImportGlossaryOperator
from airflow_provider_omgov.operators.ingest import CHANGED_TABLES, IngestTablesOperator, many_tables_asset, table_asset
from airflow_provider_omgov.operators.lineage import EmitLineageOperator
from airflow_provider_omgov.operators.owner_report import OwnerReportOperator
from airflow_provider_omgov.operators.preflight import PreflightOperator
from airflow_provider_omgov.operators.profile import ProfileTablesOperator
from airflow_provider_omgov.operators.propagate import PropagateTagsOperator
from airflow_provider_omgov.operators.quality import QualityTestsOperator
from airflow_provider_omgov.operators.restrict import RestrictAccessOperator
from airflow_provider_omgov.operators.sample import SampleDataOperator
from airflow_provider_omgov.operators.sdk_workflow import IngestionWorkflowOperator
from airflow_provider_omgov.operators.tag import BulkTagOperator

__all__ = [
    "CHANGED_TABLES",
    "BulkTagOperator",
    "ConsumeReportsOperator",
    "CurateOperator",
    "EmitLineageOperator",
    "GovernanceGateOperator",
    "ImportGlossaryOperator",
    "IngestTablesOperator",
    "IngestionWorkflowOperator",
    "OwnerReportOperator",
    "PreflightOperator",
    "ProfileTablesOperator",
    "PropagateTagsOperator",
    "QualityTestsOperator",
    "RestrictAccessOperator",
    "SampleDataOperator",
    "many_tables_asset",
    "table_asset",
]
