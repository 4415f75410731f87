from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, texts
from airflow_provider_omgov.operators.measuring import MeasuringOperator

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class ProfileTablesOperator(MeasuringOperator):
    """Profile each table that has changed, and record every table's size.

    :param quick: Read only Iceberg's metadata, for the tables whose rows it counts exactly.
    """

    template_fields = (*MeasuringOperator.template_fields, "quick")
    work = "profiles"

    def __init__(self, *, quick: bool | str = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.quick = quick

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.rows.profile import Profiling

        return Profiling(
            server=server,
            reader=self.reader(),
            scope=self.scope(),
            quick=flag("quick", self.quick),
            sensitive_tags=texts("sensitive_tags", self.sensitive_tags),
            detect_sensitive=flag("detect_sensitive", self.detect_sensitive),
            force=flag("force", self.force),
            run_started=self.run_started,
        ).plan()
