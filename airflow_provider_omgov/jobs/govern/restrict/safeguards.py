"""The rules of a restriction's policy that stop blocked people from undoing it.

The server checks each of these ways in without looking at the hidden asset, and a condition cannot name a policy, a tag
or a team as the thing that is edited. So each rule applies to all entities of its kinds.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from airflow_provider_omgov.openmetadata import conditions
from airflow_provider_omgov.openmetadata.access import SPARQL, Rule
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server


class Safeguard(NamedTuple):
    suffix: str
    operations: Sequence[str]
    resources: Sequence[str]
    takes: str
    """The rights that it takes, in words."""
    otherwise: str
    """What a blocked person could do without it."""
    condition: str | None = None

    def rule(self, prefix: str) -> Rule:
        return Rule(
            name=f"{prefix}_{self.suffix}",
            effect="deny",
            resources=list(self.resources),
            operations=list(self.operations),
            condition=self.condition,
            description=f"Without this rule, blocked people could {self.otherwise}. Airflow keeps it.",
        )


# On a new server, anybody may become the owner of what has none, and an owner may do anything.
# No rule here may name a View operation or All, because search would then find nothing.
_PARENTS = [*ASSETS_OF_SERVICE, "database", "databaseSchema", "container"]
_SETTINGS = ["classification", "policy", "role", "tag"]
# It names every kind, as that page also takes the tag off whatever has an FQN that starts with the chosen entity's.
TAGGING = Safeguard("tagging", ["EditTags"], ["All"], "add or remove tags", "remove the tag from its own page")
_ALWAYS = (
    TAGGING,
    Safeguard(
        "settings",
        ["EditAll", "Delete"],
        [*_SETTINGS, "team"],
        "edit tags, classifications, policies, roles or teams",
        "change or delete the tag, this policy, its role or their team",
    ),
    Safeguard("membership", ["EditTeams", "Delete"], ["user"], "change a user's teams", "leave their team"),
)
_WHILE_PARENTS_ARE_VISIBLE = (
    Safeguard(
        "imports",
        ["EditAll"],
        ["databaseService", "database", "databaseSchema"],
        "edit database services, databases or schemas",
        "replace the tags of a hidden table by importing a CSV file into its schema",
    ),
    Safeguard(
        "parents",
        ["Delete"],
        _PARENTS,
        "delete services, databases, schemas or containers",
        "delete a hidden asset along with its parent",
    ),
)
SUFFIXES = ("tagging", "settings", "membership", "imports", "parents", "owners", "hierarchy", "graph")


def for_graph(outside: str | None) -> Safeguard:
    """No policy applies to what a SPARQL query finds. This is kept even while RDF is off, as it may be turned on."""
    return Safeguard("graph", [SPARQL], ["All"], "run SPARQL queries", "read hidden assets in the RDF graph", outside)


def for_blocked(are_parents_visible: bool) -> Sequence[Safeguard]:
    """The safeguards of a restriction that names whom it blocks."""
    return (*_ALWAYS, *_WHILE_PARENTS_ARE_VISIBLE) if are_parents_visible else _ALWAYS


def for_outsiders(
    outside: str | None, *, are_parents_visible: bool, takes_subteams: bool, is_page_open: bool
) -> Iterator[Safeguard]:
    """The safeguards of a restriction with exceptions. They bind nearly everybody, so owners keep their rights.

    `outside` is the condition that an outsider meets.
    """
    if is_page_open:
        yield TAGGING  # with any condition, that page would pass over it
    yield Safeguard(
        "settings",
        ["EditAll", "Delete"],
        _SETTINGS,
        "edit or delete tags, classifications, policies or roles",
        "change or delete the tag, this policy or its role",
        outside,
    )
    yield Safeguard("membership", ["EditTeams"], ["user"], "join or leave a team", "join an excepted team", outside)
    yield Safeguard(
        "owners",
        ["EditOwners"],
        ["team", *_PARENTS] if are_parents_visible else ["team"],
        f"change the owners of others' teams{', services, databases, schemas or containers' * are_parents_visible}",
        "make themselves the owner of a team or of a hidden asset's parent",
        conditions.all_of("!isOwner()", outside),
    )
    if takes_subteams:
        moving = "move their team below an excepted one"
        yield Safeguard("hierarchy", ["EditAll"], ["team"], "edit teams", moving, outside)


def losses(safeguards: Sequence[Safeguard]) -> str:
    """In words, the rights that these take."""
    return f"throughout the catalog, blocked people can no longer: {'; '.join(it.takes for it in safeguards)}"


def is_tag_page_open(server: Server) -> bool:
    """Whether a policy lets some person remove a tag from the tag's own page, as the stock ones do."""
    people = [it for it in server.people.everyone() if not (it.is_bot or it.is_admin)]
    opening = (it for it in server.access.policies() if any(rule.settles_tagging("allow") for rule in it.rules))
    return any(policy.holders(people) for policy in opening)
