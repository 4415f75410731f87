from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.operators.source import SourceOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class MeasuringOperator(SourceOperator):
    """Reads every row of its tables, and posts what it finds as a time series.

    :param sensitive_tags: Tags or glossary terms that make a column or table sensitive, as `PII.Sensitive` always does.
    :param detect_sensitive: Also count as sensitive the columns whose names or values plainly are.
    """

    template_fields = (*SourceOperator.template_fields, "sensitive_tags")

    def __init__(self, *, sensitive_tags: Sequence[str] = (), detect_sensitive: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sensitive_tags = sensitive_tags
        self.detect_sensitive = detect_sensitive
        self.run_started: int | None = None

    def execute(self, context: "Context") -> dict[str, Any]:
        # All the tries of a task share this time, which lets one see what an earlier one posted.
        started = getattr(context.get("dag_run"), "start_date", None)
        self.run_started = int(started.timestamp() * 1000) if started else None
        return super().execute(context)
