"""The arguments of the jobs that hide assets, and that lift restrictions."""

import re
from typing import Annotated

from pydantic import BeforeValidator, model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import ArgumentError, Arguments, Flag, OptionalText, Text, Texts, several
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune, Selection
from airflow_provider_omgov.spec.names import ROOT_TEAM, check_deniable
from airflow_provider_omgov.spec.selector import Selector


class RestrictEntry(Arguments):
    """Hides what a rule selects."""

    tag: Text
    """`Classification.Tag`, which marks the hidden assets. It is created if it is missing."""
    users: Texts = ()
    """Users to hide them from. This needs `admin_conn_id`."""
    teams: Texts = ()
    """Teams to hide them from."""
    except_teams: Texts = ()
    """Hide them from everybody but these teams and their sub-teams. It goes with neither `users` nor `teams`."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        check_deniable(self.tag)
        for team in self.except_teams:
            check_deniable(team, "team")
        others = [it for it in ("teams", "users", "policy", "role") if getattr(self, it, None)]
        if self.except_teams and others:
            raise ConfigurationError(
                f"except_teams cannot go with {others[0]}, because it blocks everybody through a role of its own; "
                f"leave {others[0]} out, or give it to a restriction with another tag."
            )
        return self


class AccessSettings(Arguments):
    """What all restrictions need of the server."""

    admin_conn_id: OptionalText = None
    """A connection with an admin's token, used only for the steps that need one. With it, the task checks search
    access control, the server setting without which search ignores policies."""
    enable_search_access_control: Flag = False
    """Turn search access control on. This needs an admin's token."""
    search_access_control_is_on: Flag = False
    """Your word that search access control is on. Without this or an admin's token, the task fails."""


class RestrictSpec(AccessSettings, RestrictEntry, JobSpec):
    job = "jobs.govern.restrict.job:Restricting"

    select: Annotated[tuple[Selection, ...], BeforeValidator(several, Selector | list[Selector])]
    """The assets to hide: one selector, or several. A schema, database or service is hidden only if all in it is."""
    policy: OptionalText = None
    """The name of a policy to add the rule to, instead of making one."""
    role: OptionalText = None
    """The name of a role to add the policy to, instead of making one."""
    prune: Prune = False
    """Lift what this task restricted earlier and no longer declares."""

    @property
    def subject(self) -> str:
        return f"The restriction {self.tag}"

    @property
    def rule_name(self) -> str:
        """The name of the policy's rule, in letters, digits and underscores. The digest tells `A.b_c` from `A_b.c`.

        Exceptions have a rule, policy and role of their own, because everybody holds that role.
        """
        form = "only" if self.except_teams else "deny"
        return f"{re.sub(r'[^A-Za-z0-9]+', '_', self.tag)[:100]}_{form}_{digest(self.tag, length=4)}"

    @property
    def bound_teams(self) -> tuple[str, ...]:
        """The teams that get the role."""
        return (ROOT_TEAM,) if self.except_teams else self.teams

    @property
    def policy_name(self) -> str:
        return self.policy or self.rule_name

    @property
    def role_name(self) -> str:
        return self.role or self.rule_name

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.select:
            raise ArgumentError("select", "is empty")
        if any(it.column for it in self.select):
            raise ConfigurationError(
                "A restriction cannot select columns, because policies do not see column tags; "
                "select their tables, or mask the columns with PII.Sensitive."
            )
        return self


class LiftSpec(JobSpec):
    """Lifts every restriction of the claimant's but some."""

    job = "jobs.govern.restrict.lift:Lifting"

    keep: tuple[RestrictSpec, ...] = ()
    """The restrictions that stay. Their own jobs follow in the same run."""
    admin_conn_id: OptionalText = None
    """A connection with an admin's token, for taking users off a role that stays."""

    @property
    def subject(self) -> str:
        return "Lifting restrictions"
