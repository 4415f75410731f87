"""Loads a glossary's terms from a CSV file."""

import threading
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.govern.glossary.merge import TermMerge
from airflow_provider_omgov.jobs.govern.glossary.rows import Row, read_rows
from airflow_provider_omgov.jobs.govern.glossary.tree import Tree
from airflow_provider_omgov.jobs.govern.glossary.values import ValueReader, Values
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Label
from airflow_provider_omgov.openmetadata.glossaries import Term, TermRelation
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.jobs import GlossarySpec
from airflow_provider_omgov.spec.selector import is_named

_KIND = "glossaryTerm"
_MOST_ERRORS = 100
_RELATING = threading.Lock()
"""A relation shows on both its terms, so the second must see what the first wrote."""


class GlossaryImport(Job[GlossarySpec]):
    def plan(self) -> Plan:
        spec, server, glossary, file = self.spec, self.server, self.spec.glossary, self.spec.file
        rows, ignored = read_rows(self.environment.read_file(file, spec.aws_conn_id), file, spec.csv_options)
        existing = server.glossaries.terms(glossary)
        stored = {term.fqn: term for term in existing or ()}
        tree = Tree(glossary, spec.former_name, rows, stored)
        declared, errors = _read_terms(server, tree, rows, stored)
        result = Plan(page=("glossary", names.join(glossary)))
        result.add(*(Change(name, "skipped", "a term has no such field", "column") for name in ignored))
        if errors:
            reasons = ((f"{file}, line {row.line}", f"{error}; nothing was written") for row, error in errors)
            result.add(*(Change(where, "failed", reason, "file", permanent=True) for where, reason in reasons))
            return result

        asked = {fqn for fqn in declared if not spec.only or is_named(names.place(fqn), spec.only)}
        if not asked:
            result.nothing_matched = f"None of the {len(rows)} terms in {file} is to be imported"
            return result
        needed = _with_needs(asked, declared, stored)
        terms = {fqn: stored.get(fqn) or Term.new(_KIND, *names.split(fqn)) for fqn in needed}
        if existing is None:
            create = partial(server.glossaries.create_glossary, glossary)
            result.prepare(Step([Change(glossary, "created", kind="glossary")], create, counted=False))

        creations: dict[str, Step] = {}
        new = sorted((fqn for fqn in terms if fqn not in stored), key=lambda fqn: (_depth(fqn), fqn))
        for _, level in groupby(new, _depth):
            steps = {fqn: self._plan_creation(terms[fqn], declared[fqn]) for fqn in level}
            result.prepare(*steps.values())
            creations |= steps
        result.add(*(self._plan_term(term, declared[fqn], creations.get(fqn)) for fqn, term in terms.items()))
        return result

    def _plan_creation(self, term: Term, values: Values) -> Step:
        """The step that creates a term. It notes the file's texts, so that a person's edit is known from the start."""
        first = {name: value for name, value in values.fields.items() if name in ("display_name", "description")}
        TermMerge(draft := term.clone(), self.spec.claimant, force=True).apply(Values(first))
        return Step(
            [Change(term.fqn, "created", kind=_KIND)],
            partial(self.server.glossaries.create, draft),
            counted=False,
            drafts=lambda: [draft_of(Label.automated(term.fqn, "Glossary"))],
        )

    def _plan_term(self, term: Term, values: Values, creation: Step | None) -> Step | Change:
        def edit(draft: Term) -> TermMerge:
            (merge := TermMerge(draft, self.spec.claimant, self.spec.force)).apply(values)
            return merge

        def write() -> None:
            with _RELATING if "relations" in values.fields else nullcontext():
                self.server.glossaries.update(term.fqn, edit)

        merge = edit(draft := term.clone())
        notes = [*merge.remarks(), *values.notes]
        if not creation and not merge.changed and draft.state.as_json() == term.state.as_json():
            return Change(term.fqn, "skipped" if notes else "unchanged", "; ".join(notes), _KIND)
        detail = "; ".join(notes if creation else [", ".join(merge.changed) or ONLY_STATE, *notes])
        change = Change(term.fqn, "created" if creation else "updated", detail, _KIND)
        return Step([change], write, needs=[creation] if creation else [], content=draft.state.as_json())


def _read_terms(
    server: Server, tree: Tree, rows: Sequence[Row], stored: Collection[str]
) -> tuple[dict[str, Values], list[tuple[Row, str]]]:
    """What the rows declare, by FQN, and the rows that are wrong, each with its error."""
    reader = ValueReader(server, tree)
    declared: dict[str, Values] = {}
    first_lines: dict[str, int] = {}
    by_name = {names.split(fqn)[-1].casefold(): fqn for fqn in stored}
    errors: list[tuple[Row, str]] = []
    for row in rows:
        if len(errors) == _MOST_ERRORS:  # each searches all names for a hint
            errors.append((row, f"this line and the rest were not checked, after {_MOST_ERRORS} errors"))
            break
        try:
            fqn = tree.place(row)
            if first_lines.setdefault(fqn, row.line) != row.line:
                raise ConfigurationError(f"{fqn} is on line {first_lines[fqn]} too")
            if fqn not in stored and (other := by_name.setdefault(row.cells["name"].casefold(), fqn)) != fqn:
                raise ConfigurationError(f"{other} has that name, and a glossary's names must differ by more than case")
            declared[fqn] = reader.read(row)
        except ConfigurationError as error:
            errors.append((row, str(error).removesuffix(".").removesuffix("; nothing was written")))
    # A relation stands while either of its terms lists it.
    listed = {(fqn, it.fqn) for fqn, values in declared.items() for it in values.fields.get("relations", ())}
    for fqn, values in declared.items():
        for relation in values.fields.get("relations", ()):
            back = declared[relation.fqn].fields.get("relations") if relation.fqn in declared else None
            if back is not None and relation.type == "relatedTo" and (relation.fqn, fqn) not in listed:
                back.append(TermRelation(fqn=fqn))
                listed.add((relation.fqn, fqn))
    return declared, errors


def _with_needs(asked: set[str], declared: dict[str, Values], stored: dict[str, Term]) -> list[str]:
    """The terms asked for, and the parents and related terms that they cannot exist without."""
    found, waiting = set(asked), list(asked)
    while waiting:
        fqn = waiting.pop()
        needs = {names.join(*names.split(fqn)[:-1]), *(it.fqn for it in declared[fqn].fields.get("relations", ()))}
        waiting += (more := {it for it in needs if it in declared and it not in stored and it not in found})
        found |= more
    return [fqn for fqn in declared if fqn in found]


def _depth(fqn: str) -> int:
    return len(names.split(fqn))
