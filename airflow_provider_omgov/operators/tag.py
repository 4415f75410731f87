from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, instance, native, texts
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class BulkTagOperator(GovernanceOperator):
    """Keep tags or glossary terms on every asset or column that a selector matches.

    :param define: Tags to create if they are missing: a list of names, or each name with its description.
    :param replace: Remove a mutually exclusive tag that is in the way, instead of failing that asset.
    :param prune: Remove the labels that this task put in the service earlier and no longer declares.
    """

    template_fields = (*GovernanceOperator.template_fields, "select", "tags", "define", "replace", "prune")

    def __init__(
        self,
        *,
        select: Selector,
        tags: Sequence[str],
        define: Mapping[str, str] | Sequence[str] = (),
        replace: bool | str = False,
        prune: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.select = select
        self.tags = tags
        self.define = define
        self.replace = replace
        self.prune = prune

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.govern import tag

        define = native(self.define)
        return tag.plan(
            server,
            instance("select", self.select, Selector),
            texts("tags", self.tags),
            owner=self.claimant,
            only=self.only_globs,
            define=define
            if isinstance(define, Mapping)
            else dict.fromkeys(texts("define", define), "Defined from Airflow."),
            replace=flag("replace", self.replace),
            prune=self.pruning(self.prune),
        )
