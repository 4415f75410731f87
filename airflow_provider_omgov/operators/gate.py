from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, instance, texts, uris
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class GovernanceGateOperator(GovernanceOperator):
    """Fail if an input carries a forbidden tag, has no owner, or has a test that does not pass.

    :param select: The inputs, besides the task's inlets.
    :param tags: The forbidden tags or terms, on the asset or on any of its columns.
    :param warn_only: Log and report the breaches, and let the pipeline go on.
    """

    template_fields = (*GovernanceOperator.template_fields, "select", "tags", "warn_only")

    def __init__(
        self,
        *,
        select: Selector | None = None,
        tags: Sequence[str] = (),
        require_owner: bool = True,
        require_passing_tests: bool = True,
        warn_only: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.select = select
        self.tags = tags
        self.require_owner = require_owner
        self.require_passing_tests = require_passing_tests
        self.warn_only = warn_only

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.govern.gate import Gate

        return Gate(
            server=server,
            select=self.select and instance("select", self.select, Selector),
            inlets=uris(self.inlets),
            namespaces=self.hook.namespaces,
            tags=texts("tags", self.tags),
            require_owner=flag("require_owner", self.require_owner),
            require_passing_tests=flag("require_passing_tests", self.require_passing_tests),
            warn_only=flag("warn_only", self.warn_only),
            only=self.only_globs,
        ).plan()
