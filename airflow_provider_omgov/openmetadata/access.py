"""Policies, roles, and what the server can say about who sees what."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from airflow_provider_omgov.openmetadata import conditions, names, releases
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, patch_carefully
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.state import RestrictionState, as_mark, from_mark
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.openmetadata.wire import Entity, Ref, Wire, edited

# Denying views alone is no barrier: the user could remove the tag.
_DENIED = ("ViewAll", "EditAll", "Delete")
SPARQL = "ExecuteSparqlQuery"
_SEARCH_SETTINGS = "/system/settings/searchSettings"


class Rule(Wire):
    name: str
    effect: str
    resources: list[str]
    operations: list[str]
    condition: str | None = None
    description: str | None = None

    @classmethod
    def denying(
        cls, name: str, state: RestrictionState, summary: str, whom: str | None = None, services: Sequence[str] = ()
    ) -> "Rule":
        """The rule that hides a tag and whole services from those of the role's holders who meet `whom`."""
        return cls(
            name=name,
            effect="deny",
            resources=["All"],
            operations=list(_DENIED),
            condition=conditions.all_of(conditions.tagged_or_in(state.tag, services), whom),
            description=f"{summary} Airflow keeps this rule; please leave the rest as it is. {as_mark(state)}",
        )

    @property
    def denies_viewing(self) -> bool:
        return self.effect == "deny" and not {"All", "ViewAll", "ViewBasic"}.isdisjoint(self.operations)

    def hides(self, tag: str) -> bool:
        """Whether the rule may hide assets with this tag. It may be one that a person wrote, with other tags too."""
        condition = self.condition or ""
        verdict = conditions.evaluate(condition, lambda function, it: conditions.matches_tags(function, it, [tag]))
        return self.denies_viewing and tag in conditions.tags_in(condition) and verdict is not False

    def settles_tagging(self, effect: str) -> bool:
        """Whether it opens ("allow") or closes ("deny") a tag's own page, which heeds no rule with a condition."""
        is_about_tags = not {"All", "EditAll", "EditTags"}.isdisjoint(self.operations)
        return self.effect == effect and not self.condition and is_about_tags

    def covers(self, kind: str) -> bool:
        return kind in self.resources or "all" in map(str.lower, self.resources)

    def denies_as_much_as(self, other: "Rule") -> bool:
        return (
            (self.effect, self.condition or None) == (other.effect, other.condition)
            and all(map(self.covers, other.resources))
            and ("All" in self.operations or set(self.operations) >= set(other.operations))
        )


class Policy(Entity):
    enabled: bool = True
    rules: list[Rule] = []
    roles: list[Ref] | None = None
    teams: list[Ref] | None = None
    """Those that have it without a role. Only a listing gives these two."""

    def holders(self, parties: Sequence[Party]) -> list[Party]:
        """Those of these users and teams who have the policy themselves, rather than from a team above them."""
        ids = {it.id for it in (*(self.roles or ()), *(self.teams or ())) if not it.deleted}
        return [party for party in parties if party.id in ids or any(role.id in ids for role in party.roles)]

    def rule(self, name: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)

    def put_rule(self, wanted: Rule) -> None:
        """Add the rule, or replace the one of its name."""
        self.rules = list(({rule.name: rule for rule in self.rules} | {wanted.name: wanted}).values())

    def restriction_in(self, rule: Rule) -> RestrictionState | None:
        return from_mark(rule.description or "", f'The description of rule "{rule.name}" in policy "{self.name}"')


class RestrictingRule(NamedTuple):
    """The deny rule of a restriction: where it is, and what its description stores."""

    policy: str
    name: str
    state: RestrictionState

    @property
    def key(self) -> tuple[str, str]:
        return self.policy, self.name


class Role(Entity):
    policies: list[Ref] = []

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type="role")


class Access:
    def __init__(self, http: Http) -> None:
        self._http = http

    def restrictions(self) -> list[RestrictionState]:
        return [rule.state for rule in self.restricting_rules()]

    def restricting_rules(self) -> list[RestrictingRule]:
        """The rules of all restrictions. A run's catalog shows them with what earlier jobs have planned."""
        return self.stored_rules()

    def stored_rules(self) -> list[RestrictingRule]:
        rules = ((policy, rule) for policy in self.policies() for rule in policy.rules)
        return [RestrictingRule(it.name, rule.name, state) for it, rule in rules if (state := it.restriction_in(rule))]

    def policies(self) -> list[Policy]:
        """Every policy. Clone one before you edit it."""
        return [Policy.model_validate(reply) for reply in self._http.pages("/policies", fields="roles,teams")]

    def roles(self) -> list[Role]:
        return [Role.model_validate(reply) for reply in self._http.pages("/roles", fields="policies")]

    def policy(self, name: str) -> Policy | None:
        reply = self._http.find(_by_name("/policies", name), include="all")
        return Policy.model_validate(reply) if reply else None

    def role(self, name: str) -> Role | None:
        reply = self._http.find(_by_name("/roles", name), fields="policies", include="all")
        return Role.model_validate(reply) if reply else None

    def keep_policy(self, name: str, edit: Callable[[Policy], object]) -> None:
        """Make, restore or update the policy, so that it is as `edit` leaves it."""
        self._make_or_restore("/policies", self.policy(name), edited(Policy(name=name), edit).as_json())
        self.edit_policy(name, edit)

    def edit_policy(self, name: str, edit: Callable[[Policy], object]) -> None:
        """Change a policy that exists. If no rule is left, it is deleted, as the server keeps no empty one."""

        def plan(policy: Policy) -> list[Operation]:
            if not (draft := edited(policy, edit)).rules:
                self._http.delete(f"/policies/{policy.id}", hardDelete="true")
                return []
            rules = [] if draft.rules == policy.rules else [add("/rules", [rule.as_json() for rule in draft.rules])]
            return rules + ([] if draft.enabled == policy.enabled else [add("/enabled", draft.enabled)])

        def read() -> Policy:
            return Policy.model_validate(self._http.get(_by_name("/policies", name)))

        patch_carefully(self._http, "/policies", read(), plan, read)

    def keep_role(self, name: str, policy: str) -> None:
        """Make, restore or update the role, so that it has the policy."""
        wanted = Ref(id=self._http.get(_by_name("/policies", policy))["id"], type="policy")

        def plan(role: Role) -> list[Operation]:
            missing = all(held.id != wanted.id for held in role.policies)
            return [add(f"/policies/{len(role.policies)}", wanted.bare())] if missing else []

        self._make_or_restore("/roles", self.role(name), {"name": name, "policies": [names.join(policy)]})
        self._patch_role(name, plan)

    def take_off_role(self, name: str, policies: Collection[str]) -> None:
        """Take policies off a role. If none is left, it is deleted, which also takes it from its holders."""

        def plan(role: Role) -> list[Operation]:
            if not (left := [it for it in role.policies if it.name not in policies]):
                self._http.delete(f"/roles/{role.id}", hardDelete="true")
                return []
            return [] if left == role.policies else [add("/policies", [it.bare() for it in left])]

        if self.role(name):
            self._patch_role(name, plan)

    def _patch_role(self, name: str, plan: Callable[[Role], list[Operation]]) -> None:
        def read() -> Role:
            return Role.model_validate(self._http.get(_by_name("/roles", name), fields="policies", include="all"))

        patch_carefully(self._http, "/roles", read(), plan, read)

    def set_joinable(self, team: Party, is_joinable: bool) -> None:
        """Make a team public, so that anybody may join it, or close it."""
        self._http.patch(f"/teams/{team.id}", [add("/isJoinable", is_joinable)], None)

    def search_obeys_policies(self) -> bool | None:
        """Whether Search RBAC is on. None if this token may not ask."""
        try:
            settings = self._http.get(_SEARCH_SETTINGS)
        except ForbiddenError:
            return None
        return bool(settings["config_value"].get("globalSettings", {}).get("enableAccessControl"))

    def make_search_obey_policies(self) -> None:
        settings = self._http.get(_SEARCH_SETTINGS)
        settings["config_value"].setdefault("globalSettings", {})["enableAccessControl"] = True
        self._http.put("/system/settings", settings)

    def is_denied(self, user: str, asset: AnyAsset) -> bool:
        """Whether the server denies the user both viewing and editing the asset. Only an admin may ask."""
        permissions = self._permissions(user, f"{asset.kind}/name/{segment(asset.fqn)}")
        return permissions.get("ViewAll") == permissions.get("EditAll") == "deny"

    def hides_from(self, user: str, asset: AnyAsset) -> bool:
        """Whether the server refuses to show the user the asset. Only an admin may ask."""
        return self._permissions(user, f"{asset.kind}/name/{segment(asset.fqn)}").get("ViewBasic") != "allow"

    def may_tag_in_bulk(self, user: str, kind: str) -> bool:
        """Whether a tag's own page lets the user add and remove it on assets of this kind. Only an admin may ask."""
        return self._permissions(user, kind).get("EditTags") == "allow"

    def may_query_graph(self, user: str) -> bool:
        """Whether the user may run SPARQL queries, if only rules without a condition count. Only an admin may ask."""
        return self._http.has(releases.SPARQL_FOR_USERS) and self._permissions(user, "rdf").get(SPARQL) == "allow"

    def _permissions(self, user: str, target: str) -> dict[str, str]:
        reply = self._http.get(f"/permissions/{target}", user=user)
        return {permission["operation"]: permission["access"] for permission in reply["permissions"]}

    def _make_or_restore(self, route: str, existing: Entity | None, request: dict[str, object]) -> None:
        if existing is None:
            self._http.create(route, request)
        elif existing.deleted:
            self._http.restore(route, existing.id)


def _by_name(route: str, name: str) -> str:
    return f"{route}/name/{segment(names.join(name))}"
