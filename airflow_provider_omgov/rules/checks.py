"""The checks of rules and assets that their models cannot make alone."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.rules.entries import FileEntry
from airflow_provider_omgov.spec.globs import as_tuple, trimmed
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.jobs.curation import AssetRule
from airflow_provider_omgov.spec.jobs.organization import Organization
from airflow_provider_omgov.spec.names import check_name, why_search_shows
from airflow_provider_omgov.spec.rules import RestrictEntry, RuleEntry

_TIER = "Tier"


def check_rule(entry: FileEntry, rule: RuleEntry) -> None:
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
    with entry.checking("restrict", "tag"):
        for part in names.split(restrict.tag):
            check_name("tag", part)
        if leak := why_search_shows(restrict.tag):
            raise ConfigurationError(leak)
    if not any(_people(restrict)):
        entry.refuse("hides from nobody; give restrict teams, users or except_teams", "restrict")
    else:
        entry.build(RestrictSpec, {"claimant": "unused", "select": rule.select, **entry.value["restrict"]}, "restrict")


def check_restrictions(rules: Mapping[FileEntry, RuleEntry]) -> None:
    """A tag has one policy, so the rules that share it must name the same people."""
    firsts: dict[str, tuple[FileEntry, RestrictEntry]] = {}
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


class DeclaredNames:
    """Checks entries against the tags, domains and data products that the set itself declares.

    OpenMetadata may have more of them, so a name that is not declared is refused only if it looks like a typo.
    """

    def __init__(self, organization: Organization, restrictions: Iterable[RestrictEntry]) -> None:
        self._products, classifications = organization.data_products, organization.classifications
        self._exclusive = {_TIER, *(name for name, it in classifications.items() if it.exclusive)}
        self._tags = {name: {".".join(names.split(tag)) for tag in it.tags} for name, it in classifications.items()}
        for tag in (it.tag for it in restrictions if not self._fault(it.tag)):  # a restriction creates its tag
            classification, *path = names.split(tag)
            self._tags.get(classification, set()).add(".".join(path))
        self._fault_of = cache(self._fault)
        known = {"domains": {it.replace('"', "") for it in organization.domains}, "data_products": set(self._products)}
        self._typo_hint = cache(lambda section, name: "" if name in known[section] else typo_hint(name, known[section]))

    def check(self, entry: FileEntry, rule: RuleEntry | AssetRule) -> None:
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
        is_domain_right = rule.domain and self._check_name(entry, "domains", rule.domain, "domain")
        for name in rule.data_products:
            self._check_name(entry, "data_products", name, "data_products", name)
            product = self._products.get(name)
            if is_domain_right and product and names.split(product.domain) != names.split(rule.domain or ""):
                problem = f'is in the domain "{rule.domain}", but the data product "{name}" is in "{product.domain}"'
                entry.refuse(f"{problem}; give both one domain", "data_products", name)

    def check_spelling(self, entry: FileEntry, tags: Iterable[str], *path: str) -> None:
        for tag in tags:
            if fault := self._fault_of(tag):
                entry.refuse(f'has the tag "{tag}", which {fault}', *path, tag)

    def _check_name(self, entry: FileEntry, section: str, name: str, *path: str) -> bool:
        """Whether the name of a domain or a data product may be right."""
        if hint := self._typo_hint(section, name.replace('"', "")):
            step = f"correct it, or declare it under {section}"
            entry.refuse(f'names "{name}", which is not declared{hint}; {step}', *path)
        return not hint

    def _fault(self, tag: str) -> str:
        classification, *path = names.split(tag) or [""]
        name = ".".join(path)
        if not name:
            hint = "".join(f' (did you mean "{it}.{tag}"?)' for it, tags in self._tags.items() if tag in tags)
            return f"is not a full name{hint}; write it as Classification.Tag, or Glossary.Term"
        if classification in self._tags:
            hint = "" if name in self._tags[classification] else typo_hint(name, self._tags[classification])
        else:
            hint = typo_hint(classification, (it for it, tags in self._tags.items() if name in tags))
        return hint and f"is not declared{hint}; correct it, or declare it under classifications"

    def _check_exclusive(self, entry: FileEntry, tags: Sequence[str], *path: str) -> None:
        firsts: dict[str, str] = {}
        for tag in tags:
            parts = names.split(tag)
            if len(parts) == 2 and parts[0] in self._exclusive and (first := firsts.setdefault(parts[0], tag)) != tag:
                entry.refuse(f"has both {first} and {tag}, but {parts[0]} allows only one tag; keep one", *path, tag)
