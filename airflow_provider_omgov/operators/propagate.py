from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import instance, texts
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class PropagateTagsOperator(GovernanceOperator):
    """Carry tags from the selected assets and their columns to everything downstream, in any service.

    :param sensitive_tags: Tags that, like `PII.Sensitive`, stay when their source or their path goes.
    :param prune: Withdraw those too.
    """

    template_fields = (*GovernanceOperator.template_fields, "select", "tags", "sensitive_tags", "prune")

    def __init__(
        self,
        *,
        select: Selector,
        tags: Sequence[str],
        sensitive_tags: Sequence[str] = (),
        prune: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.select = select
        self.tags = tags
        self.sensitive_tags = sensitive_tags
        self.prune = prune

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.govern.propagate import Propagation

        return Propagation(
            server=server,
            workflow=self.workflow(),
            select=instance("select", self.select, Selector),
            tags=texts("tags", self.tags),
            sensitive_tags=texts("sensitive_tags", self.sensitive_tags),
            owner=self.claimant,
            only=self.only_globs,
            prune=self.pruning(self.prune),
        ).plan()
