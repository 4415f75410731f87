from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.model.plan import Plan
from airflow_provider_omgov.model.selector import Selector
from airflow_provider_omgov.operators.arguments import flag, instance, text, texts
from airflow_provider_omgov.operators.base import GovernanceOperator

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class RestrictAccessOperator(GovernanceOperator):
    """Hide what a selector matches from some users and teams, by a tag and a policy that denies it.

    :param tag: `Classification.Tag`; it is created if it is missing.
    :param users: Giving a user a role takes an admin's token. `teams` work with the stock bot.
    :param policy: The name of a policy to add the rule to, instead of making one. `role` does the same for the role.
    :param prune: Lift what this task restricted earlier and no longer declares.
    :param enable_search_access_control: Turn on the server setting without which search ignores policies.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        "select",
        "tag",
        "users",
        "teams",
        "policy",
        "role",
        "prune",
    )

    def __init__(
        self,
        *,
        select: Selector,
        tag: str,
        users: Sequence[str] = (),
        teams: Sequence[str] = (),
        policy: str | None = None,
        role: str | None = None,
        prune: bool | str = False,
        enable_search_access_control: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.select = select
        self.tag = tag
        self.users = users
        self.teams = teams
        self.policy = policy
        self.role = role
        self.prune = prune
        self.enable_search_access_control = enable_search_access_control

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs import restriction

        request = restriction.Restriction(
            select=instance("select", self.select, Selector),
            tag=instance("tag", self.tag, str).strip(),
            users=texts("users", self.users),
            teams=texts("teams", self.teams),
            policy=text("policy", self.policy),
            role=text("role", self.role),
            owner=self.claimant,
            only=self.only_globs,
            prune=self.pruning(self.prune),
            enable_search_access_control=flag("enable_search_access_control", self.enable_search_access_control),
        )
        return restriction.plan(server, request)
