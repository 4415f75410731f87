from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.model.edge import Edge
from airflow_provider_omgov.model.plan import Plan
from airflow_provider_omgov.operators.arguments import instance, mapping
from airflow_provider_omgov.operators.base import GovernanceOperator

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class EmitLineageOperator(GovernanceOperator):
    """Add edges and their column links to the lineage graph, keeping what others drew."""

    template_fields = (*GovernanceOperator.template_fields, "edges")

    def __init__(self, *, edges: Sequence[Edge], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.edges = edges

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs import lineage

        declared = self.edges if isinstance(self.edges, list | tuple) else [self.edges]
        edges = [replace(it, columns=mapping("columns", instance("edges", it, Edge).columns)) for it in declared]
        return lineage.plan(server, edges, owner=self.claimant, only=self.only_globs)
