"""Generates docs/reference/ from the specs and docstrings. `make reference` runs this."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import airflow_provider_omgov as package
from airflow_provider_omgov import callbacks, extending, forms, hooks, operators
from airflow_provider_omgov.notifiers import TierNotifier
from airflow_provider_omgov.operators.approval import ApprovePlanOperator
from airflow_provider_omgov.operators.base import TaskArguments
from airflow_provider_omgov.reporter import Reporter
from airflow_provider_omgov.sandbox.server import Sandbox
from airflow_provider_omgov.spec import rules_file
from airflow_provider_omgov.spec.addons import ApplicationSpec
from airflow_provider_omgov.spec.jobs import organization
from airflow_provider_omgov.spec.jobs.access import RestrictEntry
from airflow_provider_omgov.spec.jobs.base import TaskSpec
from airflow_provider_omgov.spec.jobs.curation import AssetRule, ColumnRule
from airflow_provider_omgov.spec.rules import RuleEntry
from manual.arguments import Links, arguments_of, is_dataclass, summary_of, table
from manual.commands import commands_page

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_MARK = "*This page is generated from the code. To change it, edit the spec or docstring, and run `make reference`.*"

DECLARATIONS = [it for name in package.__all__ if is_dataclass(it := getattr(package, name))]
OPERATORS = [it for name in operators.__all__ if hasattr(it := getattr(operators, name), "spec_type")]
RULES_SECTIONS = {
    "sources": {"Iceberg source": rules_file.IcebergEntry, "Files source": rules_file.FilesEntry}
    | {"sample": rules_file.SampleOptions, "profile": rules_file.ProfileOptions, "test": rules_file.QualityOptions},
    "rules": {"rule": RuleEntry, "restrict": RestrictEntry},
    "assets": {"asset": AssetRule, "column": ColumnRule, "service": organization.ServiceEntry},
    "teams": {"team": organization.TeamEntry},
    "domains": {"domain": organization.DomainEntry},
    "data_products": {"data product": organization.DataProductEntry},
    "classifications": {"classification": organization.ClassificationEntry},
    "glossaries": {"glossary": rules_file.GlossaryOptions},
    "edges": {},
    "tests": {"quality test": rules_file.QualityEntry},
    "contracts": {"contract": rules_file.ContractEntry},
}
"""For each section of a rules file, the models that it is made of, by their headings."""
_BUILT_IN_ONLY = {
    *("former_name", "former_name_of", "former_origin", "covers", "lacks", "is_own_version", "damage_at"),
    *("records_renames", "has_guessed_types", "may_have_more_columns", "detected"),
    *("widened", "scan", "bookmark", "added_since", "snapshot_id", "pin", "unreadable"),
}
"""Fields of the `extending` types that serve the built-in readers. They may change."""


def _link(title: str, page: str, text: str | None = None) -> str:
    return f"[{text or title}]({page}#{title.lower().replace(' ', '-')})"


_LINKS: Links = {
    **{it: _link(it.__name__, "sources.md") for it in DECLARATIONS},
    **{it: _link(name, "python.md") for name, it in vars(extending).items() if is_dataclass(it)},
    **{it: _link(title, "rules.md") for models in RULES_SECTIONS.values() for title, it in models.items()},
    ApplicationSpec: _link("An application", "operators.md", "application"),
}


def pages() -> dict[Path, str]:
    """The text of each page, by its path."""
    parts = {
        "operators": _operators,
        "sources": _sources,
        "rules": _rules,
        "commands": commands_page,
        "python": _python,
    }
    return {FOLDER / f"{name}.md": _page(*make()) for name, make in parts.items()}


def _page(title: str, *paragraphs: str) -> str:
    return "\n\n".join(filter(None, [title, _MARK, *paragraphs])) + "\n"


def _operators() -> Iterator[str]:
    shared = [it for it in arguments_of(TaskArguments) + arguments_of(TaskSpec) if it.name != "claimant"]
    yield "# Operators"
    yield (
        "Import them from `airflow_provider_omgov.operators`. Their arguments may be templates, and "
        "one item may stand for a list of one. [Writing a DAG](../operators.md) says what they all do."
    )
    yield "## Arguments that all take"
    yield table(shared, _LINKS)
    for operator in OPERATORS:
        taken = [it for it in arguments_of(operator.spec_type) if it.name in operator.template_fields]
        lacks = ", ".join(f"`{it.name}`" for it in shared if it.name not in operator.template_fields)
        yield from (f"## {operator.__name__}", summary_of(operator), lacks and f"It does not take {lacks}.")
        yield table([it for it in taken if it not in shared], _LINKS)
        if operator is operators.ConsumeReportsOperator:
            yield from ("### An application", table(arguments_of(ApplicationSpec), _LINKS, "Key"))
    yield from _section(ApprovePlanOperator, "airflow_provider_omgov.operators.approval")
    yield from _section(package.governance_tasks, "airflow_provider_omgov")
    yield from _section(package.worker_pod, "airflow_provider_omgov")
    yield from _section(TierNotifier, "airflow_provider_omgov.notifiers")


def _sources() -> Iterator[str]:
    yield "# Sources, selectors, edges and tests"
    yield "Import them from `airflow_provider_omgov`. An operator also takes a dict of their fields."
    for declaration in sorted(DECLARATIONS, key=lambda it: not issubclass(it, extending.Source)):
        yield from _section(declaration)


def _rules() -> Iterator[str]:
    keys = {it.name: it for it in arguments_of(rules_file.RulesFile)}
    yield "# Keys of rules files"
    yield "Any key may be in any file of a set. [Rules files](../rules.md) has examples, and says how they apply."
    yield table((keys[name] for name in RULES_SECTIONS), _LINKS, "Section")
    yield "## Settings"
    yield table((it for name, it in reversed(keys.items()) if name not in RULES_SECTIONS), _LINKS, "Key")
    for section, models in RULES_SECTIONS.items():
        yield from (f"## {section}", keys[section].meaning)
        if section == "edges":
            yield table(arguments_of(package.Edge), _LINKS, "Key")
        for title, model in models.items():
            yield from (f"### {title}", summary_of(model), table(arguments_of(model), _LINKS, "Key"))


def _python() -> Iterator[str]:
    yield "# Other classes and functions"
    yield "Names that the manual does not list may change."
    yield from _section(Reporter, "airflow_provider_omgov.reporter", "table", "trend", "lineage", "job")
    yield from _section(Sandbox, "airflow_provider_omgov.sandbox.server")
    yield from _outline(hooks.OpenMetadataHook, hooks.__name__, "governance", "get_conn")
    yield from _outline(hooks.IcebergCatalogHook, hooks.__name__, "properties")
    for function in (operators.table_asset, operators.many_tables_asset):
        yield from _outline(function, operators.__name__)
    for function in (callbacks.report_run, forms.safety_params, forms.csv_params, forms.csv_templates):
        yield from _outline(function, function.__module__)
    yield "## For your own source or operator"
    yield (
        "Import these from `airflow_provider_omgov.extending`, and `GovernanceOperator` from "
        "`airflow_provider_omgov.operators`. `Text`, `Texts`, `Flag` and `WholeNumber` are types for the fields of "
        "`Arguments`, and also read what a template renders. [Add a format](../guides/add-a-format.md) has examples."
    )
    yield from _outline(operators.GovernanceOperator, None, "work", "read_spec", level=3)
    for thing in (getattr(extending, name) for name in extending.__all__):
        if is_dataclass(thing):
            fields = (it for it in arguments_of(thing) if it.name not in _BUILT_IN_ONLY)
            yield from (f"### {thing.__name__}", summary_of(thing), table(fields, _LINKS, "Field"))
        elif inspect.isclass(thing) or inspect.isfunction(thing):
            yield from _outline(thing, None, *sorted(getattr(thing, "__abstractmethods__", ())), level=3)


def _section(thing: Any, module: str | None = None, *methods: str) -> Iterator[str]:
    """A heading, the docstring and a table of the arguments."""
    yield from (f"## {thing.__name__}", summary_of(thing), module and f"From `{module}`.")
    yield table(arguments_of(thing), _LINKS, "Field" if is_dataclass(thing) else "Argument")
    yield _methods(thing, methods)


def _outline(thing: Any, module: str | None, *methods: str, level: int = 2) -> Iterator[str]:
    """The same with only a function's call, for arguments that the docstring explains."""
    yield from (f"{'#' * level} {thing.__name__}", inspect.isfunction(thing) and f"`{_call(thing)}`")
    yield from (summary_of(thing), module and f"From `{module}`.", _methods(thing, methods))


def _methods(cls: Any, names: tuple[str, ...]) -> str:
    members = {name: inspect.getattr_static(cls, name) for name in names}
    shown = {_call(it) if inspect.isfunction(it) else name: it for name, it in members.items()}
    return "\n".join(f"- `{call}`: {' '.join(summary_of(it).split())}" for call, it in shown.items())


def _call(function: Any) -> str:
    given = inspect.signature(function).parameters.values()
    bare = [it.replace(annotation=it.empty) for it in given if it.name != "self"]
    return f"{function.__name__}{inspect.Signature(bare)}"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
