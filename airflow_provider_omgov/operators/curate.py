from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, instance, mapping, text, texts
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class CurateOperator(GovernanceOperator):
    """Keep owners, a domain, a tier and custom properties on every asset that a selector matches.

    :param owners: Users by name or e-mail address, or one team.
    :param properties: Values by name. A property that is missing is defined, as text or as a number.
    :param overwrite: Replace values that somebody else set, instead of leaving them.
    :param prune: Remove the values that this task set in the service earlier and no longer declares.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        "select",
        "owners",
        "domain",
        "tier",
        "properties",
        "overwrite",
        "prune",
    )

    def __init__(
        self,
        *,
        select: Selector,
        owners: Sequence[str] = (),
        domain: str | None = None,
        tier: str | None = None,
        properties: Mapping[str, Any] | None = None,
        overwrite: bool | str = False,
        prune: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.select = select
        self.owners = owners
        self.domain = domain
        self.tier = tier
        self.properties = properties
        self.overwrite = overwrite
        self.prune = prune

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.govern.curate import Curation

        return Curation(
            server=server,
            select=instance("select", self.select, Selector),
            owners=texts("owners", self.owners),
            domain=text("domain", self.domain),
            tier=text("tier", self.tier),
            properties=mapping("properties", self.properties),
            owner=self.claimant,
            only=self.only_globs,
            overwrite=flag("overwrite", self.overwrite),
            prune=self.pruning(self.prune),
        ).plan()
