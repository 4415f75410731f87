"""The checks of rules and assets that their models cannot make alone."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.rules.entries import Entry
from airflow_provider_omgov.spec.globs import as_tuple, trimmed
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.jobs.curation import AssetRule
from airflow_provider_omgov.spec.jobs.organization import Organization
from airflow_provider_omgov.spec.names import check_name
from airflow_provider_omgov.spec.rules import RestrictEntry, RuleEntry

_TIER = "Tier"


def check_rule(entry: Entry, rule: RuleEntry) -> None:
    for name, node in entry.node.members["select"].members.items():
        if not any(map(trimmed, as_tuple(node.data()))) and name != "exclude":
            entry.refuse(
                f"has an empty {name}, which would select everything; fill it in, or remove it", "select", name
            )
    if rule.propagate and not rule.tags:
        entry.refuse("has no tags to propagate; give it tags, or remove propagate", "propagate")
    elif not (rule.tags or rule.given or rule.restrict):
        entry.refuse("gives nothing; give it tags, restrict or a value such as tier, or remove it")
    if not (restrict := rule.restrict):
        return
    if len(parts := names.split(restrict.tag)) < 2:
        entry.refuse("restricts by a tag with no classification; write it as Classification.Tag", "restrict", "tag")
    with entry.checking("restrict", "tag"):
        for part in parts:
            check_name("tag", part)
    if not any(_people(restrict)):
        entry.refuse("hides from nobody; give restrict teams, users or except_teams", "restrict")
    else:
        given = {key: it for key, it in entry.value["restrict"].items() if key in RestrictSpec.model_fields}
        entry.build(RestrictSpec, {"claimant": entry.key, "select": rule.select, **given}, "restrict")


def check_restrictions(rules: Mapping[Entry, RuleEntry]) -> None:
    """A tag has one policy, so the rules that share it must name the same people."""
    firsts: dict[str, tuple[Entry, RestrictEntry]] = {}
    for entry, restrict in ((entry, it.restrict) for entry, it in rules.items() if it.restrict):
        first, other = firsts.setdefault(restrict.tag, (entry, restrict))
        if _people(other) != _people(restrict):
            entry.refuse(
                f"restricts by {restrict.tag}, as {first.subject} does ({first.place}), but names other people; "
                "name the same, or use another tag",
                "restrict",
            )


def _people(restrict: RestrictEntry) -> list[set[str]]:
    return [set(restrict.teams), set(restrict.users), set(restrict.except_teams)]


class Vocabulary:
    """Checks entries against the classifications and data products that the set itself declares."""

    def __init__(self, organization: Organization, restrictions: Iterable[RestrictEntry]) -> None:
        self._products, classifications = organization.data_products, organization.classifications
        self._exclusive = {_TIER, *(name for name, it in classifications.items() if it.exclusive)}
        self._tags = {name: set(it.tags) for name, it in classifications.items()}
        for parts in (names.split(it.tag) for it in restrictions):  # a restriction creates its tag
            if len(parts) == 2 and not typo_hint(parts[1], self._tags.get(parts[0], ())):
                self._tags.get(parts[0], set()).add(parts[1])
        self._typo_hint = cache(self._hint)

    def check(self, entry: Entry, rule: RuleEntry | AssetRule) -> None:
        tier = [f"{_TIER}.{rule.tier.removeprefix(f'{_TIER}.')}"] if rule.tier else []
        restricting = [rule.restrict.tag] if isinstance(rule, RuleEntry) and rule.restrict else []
        self.check_spelling(entry, rule.tags, "tags")
        self.check_spelling(entry, restricting, "restrict", "tag")
        self._check_exclusive(entry, [*rule.tags, *tier, *restricting], "tags")
        if isinstance(rule, RuleEntry):
            self.check_spelling(entry, as_tuple(rule.select.has_tag), "select", "has_tag")
        else:
            for name, column in rule.columns.items():
                self.check_spelling(entry, column.tags, "columns", name, "tags")
                self._check_exclusive(entry, column.tags, "columns", name, "tags")
        for name in rule.data_products if rule.domain else ():
            if (product := self._products.get(name)) and names.split(product.domain) != names.split(rule.domain or ""):
                problem = f'is in the domain "{rule.domain}", but the data product "{name}" is in "{product.domain}"'
                entry.refuse(f"{problem}; give both one domain", "data_products", name)

    def check_spelling(self, entry: Entry, tags: Iterable[str], *path: str) -> None:
        """A declared classification may have more tags in OpenMetadata, so only a likely typo is refused."""
        for tag in tags:
            if hint := self._typo_hint(tag):
                step = "correct it, or declare it under classifications"
                entry.refuse(f'has the tag "{tag}", which is not declared{hint}; {step}', *path, tag)

    def _hint(self, tag: str) -> str:
        match names.split(tag):
            case classification, name if name not in (known := self._tags.get(classification, {name})):
                return typo_hint(name, known)
        return ""

    def _check_exclusive(self, entry: Entry, tags: Sequence[str], *path: str) -> None:
        firsts: dict[str, str] = {}
        for tag in tags:
            parts = names.split(tag)
            if len(parts) == 2 and parts[0] in self._exclusive and (first := firsts.setdefault(parts[0], tag)) != tag:
                entry.refuse(f"has both {first} and {tag}, but {parts[0]} allows only one tag; keep one", *path, tag)
