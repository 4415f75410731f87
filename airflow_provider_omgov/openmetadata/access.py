"""Policies, roles, and what the server can say about who sees what."""

from collections.abc import Callable

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, patch_carefully
from airflow_provider_omgov.openmetadata.state import RestrictionState, as_mark, from_mark
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.openmetadata.wire import Entity, Ref, Wire, edited

# Denying views alone is no barrier: the user could remove the tag.
_DENIED = ("ViewAll", "EditAll", "Delete")
_SEARCH_SETTINGS = "/system/settings/searchSettings"


def _literal(tag: str) -> str:
    return "'{}'".format(tag.replace("'", "''"))


class Rule(Wire):
    name: str
    effect: str
    resources: list[str]
    operations: list[str]
    condition: str | None = None
    description: str | None = None

    @classmethod
    def denying(cls, name: str, state: RestrictionState, summary: str) -> "Rule":
        return cls(
            name=name,
            effect="deny",
            resources=["All"],
            operations=list(_DENIED),
            condition=f"matchAnyTag({_literal(state.tag)})",
            description=f"{summary} Airflow keeps this rule; please leave the rest as it is. {as_mark(state)}",
        )

    def hides(self, tag: str) -> bool:
        """Whether the rule hides assets with this tag. It may be one that a person wrote, with other tags too."""
        condition = self.condition or ""
        return (
            self.effect == "deny"
            and bool({"All", "ViewAll", "ViewBasic"}.intersection(self.operations))
            and _literal(tag) in condition
            and "!" not in condition.replace(_literal(tag), "").replace("!isOwner()", "")
        )

    @property
    def denies_tagging(self) -> bool:
        """Whether it closes a tag's own page, which heeds only rules without a condition."""
        return (
            self.effect == "deny" and not self.condition and bool({"All", "EditAll", "EditTags"} & {*self.operations})
        )

    def denies_as_much_as(self, other: "Rule") -> bool:
        return (
            (self.effect, self.condition or None) == (other.effect, other.condition)
            and ("all" in map(str.lower, self.resources) or set(self.resources) >= set(other.resources))
            and ("All" in self.operations or set(self.operations) >= set(other.operations))
        )


class Policy(Entity):
    enabled: bool = True
    rules: list[Rule] = []

    def rule(self, name: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)

    def put_rule(self, wanted: Rule) -> None:
        """Add the rule, or replace the one of its name."""
        self.rules = list(({rule.name: rule for rule in self.rules} | {wanted.name: wanted}).values())

    def restriction_in(self, rule: Rule) -> RestrictionState | None:
        return from_mark(rule.description or "", f'The description of rule "{rule.name}" in policy "{self.name}"')


class Role(Entity):
    policies: list[Ref] = []

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type="role")


class Access:
    def __init__(self, http: Http) -> None:
        self._http = http

    def restrictions(self) -> list[RestrictionState]:
        return [state for policy in self.policies() for rule in policy.rules if (state := policy.restriction_in(rule))]

    def policies(self) -> list[Policy]:
        return [Policy.model_validate(reply) for reply in self._http.pages("/policies")]

    def policy(self, name: str) -> Policy | None:
        reply = self._http.find(f"/policies/name/{segment(names.join(name))}", include="all")
        return Policy.model_validate(reply) if reply else None

    def role(self, name: str) -> Role | None:
        reply = self._http.find(f"/roles/name/{segment(names.join(name))}", fields="policies", include="all")
        return Role.model_validate(reply) if reply else None

    def keep_policy(self, name: str, edit: Callable[[Policy], object]) -> None:
        """Make, restore or update the policy, so that it is as `edit` leaves it."""

        def plan(policy: Policy) -> list[Operation]:
            draft = edited(policy, edit)
            rules = [] if draft.rules == policy.rules else [add("/rules", [rule.as_json() for rule in draft.rules])]
            return rules + ([] if draft.enabled == policy.enabled else [add("/enabled", draft.enabled)])

        def read() -> Policy:
            return Policy.model_validate(self._http.get(f"/policies/name/{segment(names.join(name))}"))

        self._make_or_restore("/policies", self.policy(name), edited(Policy(name=name), edit).as_json())
        patch_carefully(self._http, "/policies", read(), plan, read)

    def keep_role(self, name: str, policy: str) -> None:
        """Make, restore or update the role, so that it has the policy."""
        wanted = Ref(id=self._http.get(f"/policies/name/{segment(names.join(policy))}")["id"], type="policy")

        def plan(role: Role) -> list[Operation]:
            missing = all(held.id != wanted.id for held in role.policies)
            return [add(f"/policies/{len(role.policies)}", wanted.bare())] if missing else []

        def read() -> Role:
            return Role.model_validate(self._http.get(f"/roles/name/{segment(names.join(name))}", fields="policies"))

        self._make_or_restore("/roles", self.role(name), {"name": name, "policies": [names.join(policy)]})
        patch_carefully(self._http, "/roles", read(), plan, read)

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

    def may_tag_in_bulk(self, user: str, kind: str) -> bool:
        """Whether a tag's own page lets the user add and remove it on assets of this kind. Only an admin may ask."""
        return self._permissions(user, kind).get("EditTags") == "allow"

    def _permissions(self, user: str, target: str) -> dict[str, str]:
        reply = self._http.get(f"/permissions/{target}", user=user)
        return {permission["operation"]: permission["access"] for permission in reply["permissions"]}

    def _make_or_restore(self, route: str, existing: Entity | None, request: dict[str, object]) -> None:
        if existing is None:
            self._http.create(route, request)
        elif existing.deleted:
            self._http.restore(route, existing.id)
