from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, texts, whole_number
from airflow_provider_omgov.operators.source import SourceOperator

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class SampleDataOperator(SourceOperator):
    """Store the first rows of each table as its sample, with sensitive values masked before they are sent.

    :param sensitive_tags: Tags or glossary terms that mask a column or table, as `PII.Sensitive` always does.
    :param detect_sensitive: Also mask what a name or a value shows to be sensitive, and suggest `PII.Sensitive` for it.
    """

    template_fields = (*SourceOperator.template_fields, "rows", "sensitive_tags")
    work = "samples"

    def __init__(
        self, *, rows: int | str = 50, sensitive_tags: Sequence[str] = (), detect_sensitive: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.rows = rows
        self.sensitive_tags = sensitive_tags
        self.detect_sensitive = detect_sensitive

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.rows.sample import Sampling

        return Sampling(
            server=server,
            reader=self.reader(),
            scope=self.scope(),
            owner=self.claimant,
            rows=whole_number("rows", self.rows),
            sensitive_tags=texts("sensitive_tags", self.sensitive_tags),
            detect_sensitive=flag("detect_sensitive", self.detect_sensitive),
            force=flag("force", self.force),
        ).plan()
