"""What a user may do, by the policies of their roles and teams."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from airflow_provider_omgov.sandbox import conditions, labels, releases
from airflow_provider_omgov.sandbox.errors import Forbidden
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.shapes import SPARQL
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

# So a plain allow beats a deny that has a condition.
_PRECEDENCE = ("deny", "allow", "conditionalDeny", "conditionalAllow")


@dataclass
class Grant:
    """A rule, and the way by which it reaches a user."""

    rule: Json
    policy: EntityRecord
    role: EntityRecord | None
    team: EntityRecord | None

    @property
    def access(self) -> str:
        effect = self.rule["effect"]
        return f"conditional{effect.title()}" if self.rule.get("condition") else effect

    def covers(self, resource: str, operation: str) -> bool:
        resources, operations = self.rule["resources"], self.rule["operations"]
        wider = {"All", operation, *(f"{verb}All" for verb in ("View", "Edit") if operation.startswith(verb))}
        if operation == SPARQL and self.rule["effect"] == "allow":  # it is granted only by name
            wider = {operation}
        return (resource in resources or "all" in map(str.lower, resources)) and not wider.isdisjoint(operations)


@dataclass
class Principal:
    """The user who makes a request, with the rules that apply to them."""

    store: EntityStore
    user: EntityRecord

    @property
    def name(self) -> str:
        return self.user.name

    @property
    def is_admin(self) -> bool:
        return self.user.doc["isAdmin"]

    @property
    def is_bot(self) -> bool:
        return self.user.doc["isBot"]

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden(f"Principal: CatalogPrincipal{{name='{self.name}'}} is not admin")

    def require_joinable(self, steps: list[Json]) -> None:
        """Only an admin may add a closed team to a user. The server looks only at steps that add a single one."""
        for step in steps:
            if step["op"] == "add" and step["path"].startswith("/teams/") and isinstance(step.get("value"), dict):
                team = self.store.get("team", step["value"].get("id"))
                if not team.doc["isJoinable"]:
                    self.require_admin()

    def require_grantable(self, old: Json, new: Json) -> None:
        """Only an admin may give a team a role or a policy. Taking one away is an ordinary edit."""
        added = (set(new.get(it, ())) - set(old.get(it, ())) for it in ("defaultRoles", "policies"))
        if releases.ONLY_ADMINS_GRANT_TO_TEAMS.applies() and any(added):
            self.require_admin()

    def require(self, operation: str, target: EntityRecord | str) -> None:
        """Refuse unless the operation is allowed on an entity, or on a kind as a whole."""
        if self.may(operation, target):
            return
        who = f"Principal: CatalogPrincipal{{name='{self.name}'}}"
        if grant := self.deciding(operation, target):
            role = f"role {grant.role.name}, " if grant.role else ""
            raise Forbidden(
                f"{who} operation {operation} denied by {role}policy {grant.policy.name}, rule {grant.rule['name']}"
            )
        raise Forbidden(f"{who} operations [{operation}] not allowed")

    def may(self, operation: str, target: EntityRecord | str) -> bool:
        if self.is_admin or (isinstance(target, EntityRecord) and self._is_among(target, "reviewers")):
            return True
        return self.effect(operation, target) == "allow"

    def effect(self, operation: str, target: EntityRecord | str) -> str | None:
        return grant.rule["effect"] if (grant := self.deciding(operation, target)) else None

    def access_to_kind(self, operation: str, kind: str) -> tuple[str, Grant | None]:
        """Return the access that the server lists for a kind, and its rule. Conditions are not evaluated."""
        if self.is_admin:
            return "allow", None
        grants = (grant for grant in self._grants if grant.covers(kind, operation))
        grant = min(grants, key=lambda grant: _PRECEDENCE.index(grant.access), default=None)
        return grant.access if grant else "notAllow", grant

    def sees_pii(self, entity: EntityRecord) -> bool:
        return self.is_admin or self.is_bot or self._is_among(entity, "owners")

    def deciding(self, operation: str, target: EntityRecord | str) -> Grant | None:
        """Return the first rule that denies an operation, or else the first that allows it."""
        resource, entity = (target, None) if isinstance(target, str) else (target.kind.name, target)
        for grant in self._grants:
            if grant.covers(resource, operation):
                condition = grant.rule.get("condition")
                if not condition or conditions.holds(condition, partial(self._evaluate, grant, entity)):
                    return grant
        return None

    @cached_property
    def _teams(self) -> list[EntityRecord]:
        return self.store.teams_above(self.store.teams_of(self.user))

    @cached_property
    def _grants(self) -> list[Grant]:
        grants = (
            Grant(rule, policy, role, team)
            for role, team in self._policy_holders()
            for policy in self.store.linked((role or team or self.user).doc, "policies")
            for rule in policy.doc["rules"]  # the server stores a policy's `enabled`, but never reads it
        )
        return sorted(grants, key=lambda grant: grant.rule["effect"] != "deny")

    def _policy_holders(self) -> Iterator[tuple[EntityRecord | None, EntityRecord | None]]:
        yield from ((role, None) for role in self.store.linked(self.user.doc, "roles"))
        for team in [] if self.is_bot else self._teams:
            yield from ((role, team) for role in self.store.linked(team.doc, "defaultRoles"))
            yield None, team

    def _is_among(self, entity: EntityRecord, link: str) -> bool:
        holders = self.store.effective(entity, link)
        return bool(holders) and not {self.user, *self.store.teams_of(self.user)}.isdisjoint(holders)

    def _evaluate(self, grant: Grant, entity: EntityRecord | None, function: str, arguments: list[str]) -> bool:
        store = self.store
        if function == "inAnyTeam":
            return any(team.name in arguments for team in self._teams)
        if function == "hasAnyRole":
            return any(role and role.name in arguments for role, _ in self._policy_holders())
        if entity is None:  # a list is authorized once, with no row in view
            return function in ("noOwner", "noDomain", "hasDomain")
        # Only the entity's own tags count: not its columns', nor its parents'. But a test case has its table's too.
        tables = (it for it in entity.ancestors() if (entity.kind.name, it.kind.name) == ("testCase", "table"))
        own = [label for it in (entity, *tables) for label in it.labels.get(it.fqn, [])]
        tags = {label["tagFQN"] for label in (*labels.with_derived(store, own), *labels.inherited(store, entity, own))}
        owners, domains = (store.effective(entity, link) for link in ("owners", "domains"))
        match function:
            case "matchAnyTag":
                return not tags.isdisjoint(arguments)
            case "matchAnyServiceName":
                top = [entity, *entity.ancestors()][-1]
                return top.kind.name.endswith("Service") and top.name in arguments
            case "matchAllTags":
                return tags.issuperset(arguments)
            case "matchAnyCertification":
                return entity.doc.get("certification", {}).get("tagLabel", {}).get("tagFQN") in arguments
            case "noOwner":
                return not owners
            case "isOwner":
                return entity is self.user or self._is_among(entity, "owners")
            case "isReviewer":
                return self._is_among(entity, "reviewers")
            case "noDomain":
                return not domains
            case "hasDomain":
                mine = set(store.linked(self.user.doc, "domains"))
                return not domains or any(mine & {domain, *domain.ancestors()} for domain in domains)
            case _:  # matchTeam
                teams = [t for o in owners for t in ([o] if o.kind.name == "team" else store.teams_of(o))]
                return grant.team in store.teams_above(teams)
