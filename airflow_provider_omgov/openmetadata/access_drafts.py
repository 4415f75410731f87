"""Shows planned claims on restrictions beside the stored ones."""

import json

from airflow_provider_omgov.openmetadata.access import Access, Policy, RestrictingRule
from airflow_provider_omgov.openmetadata.drafts import RESTRICTION, Draft
from airflow_provider_omgov.openmetadata.overlays import HttpWithDrafts
from airflow_provider_omgov.openmetadata.state import RestrictionClaim, RestrictionState


def claim_draft(rule: RestrictingRule, claimant: str, claim: RestrictionClaim | None) -> Draft:
    """The draft of a step that sets a claim on a rule, or withdraws it."""
    difference = {"tag": rule.state.tag, "claims": {claimant: claim and claim.model_dump(by_alias=True)}}
    return Draft(RESTRICTION, json.dumps(rule.key), difference)


class AccessWithDrafts(Access):
    """While jobs plan, the policies are listed once. A rule that is to be lifted shows with no claims."""

    _http: HttpWithDrafts
    _listed: list[Policy] | None = None
    _is_planning = True

    def stop_planning(self) -> None:
        self._is_planning = False

    def policies(self) -> list[Policy]:
        if self._listed is None or not self._is_planning:
            self._listed = super().policies()
        return self._listed

    def restricting_rules(self) -> list[RestrictingRule]:
        drafts = self._http.drafts
        rules = {it.key: it for it in self.stored_rules()}
        for name in drafts.names(RESTRICTION):
            policy, rule = json.loads(name)
            stored = rules[policy, rule].state.as_json() if (policy, rule) in rules else {}
            state = RestrictionState.model_validate(drafts.applied(RESTRICTION, name, stored))
            rules[policy, rule] = RestrictingRule(policy, rule, state)
        return list(rules.values())
