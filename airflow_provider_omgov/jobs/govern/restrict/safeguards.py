"""The rules of a restriction's policy that stop blocked people from undoing it."""

from collections.abc import Sequence
from typing import NamedTuple

from airflow_provider_omgov.openmetadata.access import Policy, Rule
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.spec.selector import Selector


class Safeguard(NamedTuple):
    """A rule without a condition. The server checks each of these ways in without looking at the hidden asset."""

    suffix: str
    operations: Sequence[str]
    resources: Sequence[str]
    otherwise: str
    """What a blocked person could do without it."""

    def rule(self, prefix: str) -> Rule:
        return Rule(
            name=f"{prefix}_{self.suffix}",
            effect="deny",
            resources=list(self.resources),
            operations=list(self.operations),
            description=f"Without this rule, blocked people could {self.otherwise}. Airflow keeps it.",
        )


# On a new server, anybody may become the owner of what has none, and an owner may do anything.
# No rule here may name a View operation or All, because search would then find nothing.
_ALWAYS = (
    Safeguard("tagging", ["EditTags"], ["All"], "remove the tag from its own page"),
    Safeguard(
        "settings",
        ["EditAll", "Delete"],
        ["classification", "policy", "role", "tag", "team"],
        "change or delete the tag, this policy, its role or their team",
    ),
    Safeguard("membership", ["EditTeams", "Delete"], ["user"], "leave their team"),
)
_WHILE_PARENTS_ARE_VISIBLE = (
    Safeguard(
        "imports",
        ["EditAll"],
        ["databaseService", "database", "databaseSchema"],
        "replace the tags of a hidden table by importing a CSV file into its schema",
    ),
    Safeguard(
        "parents",
        ["Delete"],
        [*ASSETS_OF_SERVICE, "database", "databaseSchema", "container"],
        "delete a hidden asset along with its parent",
    ),
)


def keep_safeguards(policy: Policy, prefix: str, selectors: Sequence[Selector]) -> list[str]:
    """Give the policy the safeguards that these selectors need. Returns what had to change."""
    repairs = []
    hides_whole_services = all(not it.exclude and it.selects_all_of(it.services, ()) for it in selectors)
    for safeguard in (*_ALWAYS, *_WHILE_PARENTS_ARE_VISIBLE):
        wanted = safeguard.rule(prefix)
        stored = policy.rule(wanted.name)
        if hides_whole_services and safeguard in _WHILE_PARENTS_ARE_VISIBLE:
            if stored:
                policy.rules.remove(stored)
                repairs.append(f'safeguard "{safeguard.suffix}" no longer needed')
        elif not (stored and stored.denies_as_much_as(wanted)):
            policy.put_rule(wanted)
            repairs.append(f"blocked people can no longer {safeguard.otherwise}")
    return repairs
