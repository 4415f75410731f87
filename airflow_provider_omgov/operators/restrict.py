from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.operators.arguments import flag, instance, text, texts
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.openmetadata.server import Server


class RestrictAccessOperator(GovernanceOperator):
    """Hide what a selector matches from some users and teams, by a tag and a policy that denies it.

    :param tag: `Classification.Tag`; it is created if it is missing.
    :param users: They need `admin_conn_id`. `teams` work with the stock bot.
    :param policy: The name of a policy to add the rule to, instead of making one. `role` does the same for the role.
    :param prune: Lift what this task restricted earlier and no longer declares.
    :param admin_conn_id: A connection with an admin's token, used only for the steps that need one. With it, the task
        checks search access control, the server setting without which search ignores policies.
    :param enable_search_access_control: Turn that setting on. It needs an admin.
    :param search_access_control_is_on: Your word that it is on. Without this or an admin, the task fails.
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
        "admin_conn_id",
        "enable_search_access_control",
        "search_access_control_is_on",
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
        admin_conn_id: str | None = None,
        enable_search_access_control: bool | str = False,
        search_access_control_is_on: bool | str = False,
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
        self.admin_conn_id = admin_conn_id
        self.enable_search_access_control = enable_search_access_control
        self.search_access_control_is_on = search_access_control_is_on

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.govern import restrict

        request = restrict.Restriction(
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
            search_access_control_is_on=flag("search_access_control_is_on", self.search_access_control_is_on),
        )
        if not (conn_id := text("admin_conn_id", self.admin_conn_id)):
            return restrict.plan(server, request)
        admin = OpenMetadataHook(conn_id)
        return restrict.plan(server, request, lambda: self._connections.enter_context(admin.server()))

    def _run(self, report: Report, context: "Context") -> None:
        with ExitStack() as self._connections:  # the admin's stays open until the plan has been applied
            super()._run(report, context)
