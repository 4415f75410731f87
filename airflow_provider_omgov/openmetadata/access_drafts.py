"""Shows planned claims on restrictions beside the stored ones."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from airflow_provider_omgov.openmetadata.access import Access, Policy, RestrictingRule, Role
from airflow_provider_omgov.openmetadata.drafts import RESTRICTION, Draft
from airflow_provider_omgov.openmetadata.overlays import HttpWithDrafts
from airflow_provider_omgov.openmetadata.state import RestrictionClaim, RestrictionState

_Value = TypeVar("_Value")


def claim_draft(rule: RestrictingRule, claimant: str, claim: RestrictionClaim | None) -> Draft:
    """The draft of a step that sets a claim on a rule, or withdraws it."""
    difference = {"tag": rule.state.tag, "claims": {claimant: claim and claim.model_dump(by_alias=True)}}
    return Draft(RESTRICTION, json.dumps(rule.key), difference)


class AccessWithDrafts(Access):
    """While jobs plan, policies and roles are listed once, and all jobs get the same objects: clone one to edit it.

    A rule that is to be lifted shows with no claims.
    """

    _http: HttpWithDrafts

    def __init__(self, http: HttpWithDrafts) -> None:
        super().__init__(http)
        self._known: dict[object, Any] = {}
        self._is_planning = True

    def stop_planning(self) -> None:
        self._is_planning = False

    def policies(self) -> list[Policy]:
        return self._once("policies", super().policies)

    def roles(self) -> list[Role]:
        return self._once("roles", super().roles)

    def policy(self, name: str) -> Policy | None:
        listed = self.policies() if self._is_planning else ()
        return next((it for it in listed if it.name == name), None) or super().policy(name)  # it may be soft-deleted

    def role(self, name: str) -> Role | None:
        listed = self.roles() if self._is_planning else ()
        return next((it for it in listed if it.name == name), None) or super().role(name)

    def stored_rules(self) -> list[RestrictingRule]:
        return self._once("stored rules", super().stored_rules)

    def restricting_rules(self) -> list[RestrictingRule]:
        return self._once(("rules", self._http.drafts.counts[RESTRICTION]), self._rules_with_drafts)

    def _rules_with_drafts(self) -> list[RestrictingRule]:
        drafts = self._http.drafts
        rules = {it.key: it for it in self.stored_rules()}
        for name in drafts.names(RESTRICTION):
            policy, rule = json.loads(name)
            stored = rules[policy, rule].state.as_json() if (policy, rule) in rules else {}
            state = RestrictionState.model_validate(drafts.applied(RESTRICTION, name, stored))
            rules[policy, rule] = RestrictingRule(policy, rule, state)
        return list(rules.values())

    def _once(self, key: object, read: Callable[[], _Value]) -> _Value:
        if not self._is_planning:
            return read()
        if key not in self._known:
            self._known[key] = read()
        return self._known[key]
