"""Loads a glossary's terms from a CSV file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.glossary.entries import Pairing, TermEntry, is_imported_into
from airflow_provider_omgov.jobs.govern.glossary.merge import TermImport
from airflow_provider_omgov.jobs.govern.glossary.rows import TermRow, read_rows
from airflow_provider_omgov.jobs.govern.glossary.steps import TermSteps, place_of
from airflow_provider_omgov.jobs.govern.glossary.tree import Tree
from airflow_provider_omgov.jobs.govern.glossary.values import ValueReader, Values
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.glossaries import Term, TermRelation
from airflow_provider_omgov.spec.jobs import GlossarySpec
from airflow_provider_omgov.spec.selector import is_named

_MOST_ERRORS = 100
_Result = TypeVar("_Result")


class GlossaryImport(Job[GlossarySpec]):
    def plan(self) -> Plan:
        spec, glossary = self.spec, self.spec.glossary
        file = PurePosixPath(spec.file).name if spec.prune else spec.file  # a rule set's plan is the same anywhere
        rows, ignored = read_rows(self.environment.read_file(spec.file, spec.aws_conn_id), file, spec.csv_options)
        existing = self.server.glossaries.terms(glossary)
        tree = Tree(glossary, spec.former_name, self._entries(rows, existing))
        run = TermImport(self.server, tree, spec.claimant, spec.force, spec.prune)
        declared = read_terms(run)
        plan = Plan(page=("glossary", names.join(glossary)))
        plan.add(*(Change(name, "skipped", "a term has no such field", "column") for name in ignored))
        if spec.prune:
            refuse_errors(tree, file)
        if errors := _errors_of(tree, file):
            plan.add(*(Change(where, "failed", error, "file", permanent=True) for where, error in errors))
            return plan

        asked = [it for it in declared if not spec.only or is_named(names.place(it.fqn), spec.only)]
        if not any(it.row for it in asked):
            plan.nothing_matched = f"None of the {len(rows)} terms in {file} is to be imported"
        if asked and existing is None:
            create = partial(self.server.glossaries.create_glossary, glossary)
            plan.prepare(Step([Change(glossary, "created", kind="glossary")], create, counted=False))
        TermSteps(run, _with_needs(asked, declared, tree)).add_to(plan)
        return plan

    def _entries(self, rows: Sequence[TermRow], stored: Sequence[Term] | None) -> list[TermEntry]:
        """The rows with their terms. One that seems new may be a term that a person has moved to another glossary."""
        glossary, claimant = self.spec.glossary, self.spec.claimant
        entries = Pairing(glossary, claimant, stored or ()).entries(rows)
        if stored is None or all(it.term for it in entries):
            return entries
        here = {it.id for it in stored}
        elsewhere = (it for it in self.server.glossaries.everywhere() if it.id not in here)
        moved = [it for it in elsewhere if is_imported_into(it, glossary, claimant)]
        return Pairing(glossary, claimant, [*stored, *moved]).entries(rows) if moved else entries


def read_terms(run: TermImport) -> dict[TermEntry, Values]:
    """Arrange the tree, and read the values of each term to write. A term that is wrong gets an error instead."""
    tree, reader = run.tree, ValueReader(run.server, run.tree)
    _adopt_leaving(run)
    tree.arrange(_attempt(tree.entries, partial(place_of, run)))
    written = (it for it in tree.entries if it.row or (it.is_dropped and run.prune))
    declared = _attempt(written, lambda it: reader.read(it.row) if it.row else Values())
    # A relation stands while either of its terms lists it.
    listed = [(entry, it) for entry, values in declared.items() for it in values.fields.get("relations", ())]
    pairs = {(entry.fqn, relation.fqn) for entry, relation in listed}
    for entry, relation in listed:
        other = tree.at(relation.fqn)
        if isinstance(other, TermEntry) and other in declared and (other.fqn, entry.fqn) not in pairs:
            values = declared[other]
            back = values.fields.get("relations") if relation.type == "relatedTo" else None
            (values.related_by if back is None else back).append(TermRelation(fqn=entry.fqn))
    return declared


def _adopt_leaving(run: TermImport) -> None:
    """Ask the server who created each term that leaves now, unless a claim says so."""
    for entry in (it for it in run.tree.entries if it.is_dropped and run.prune and not (it.claim and it.claim.left)):
        if entry.term and not any(it.created for it in entry.term.state.terms.values()):
            entry.is_adopted = run.server.glossaries.was_created_by_import(entry.term)


def refuse_errors(tree: Tree, file: str) -> None:
    """End the whole run. Later jobs would take the new terms for typos, or withdraw what they must not."""
    if errors := _errors_of(tree, file):
        raise ConfigurationError("\n".join(f"{where}: {error}" for where, error in errors))


def _errors_of(tree: Tree, file: str) -> list[tuple[str, str]]:
    """What is wrong, each with its line, or else with its term."""
    wrong = [it for it in tree.entries if it.error]
    wrong = [it for it in wrong if it.row] or wrong  # the others may only follow from those
    errors = [(f"{file}, line {it.row.line}" if it.row else it.key, it.error) for it in wrong[: _MOST_ERRORS + 1]]
    if len(errors) > _MOST_ERRORS:
        errors[-1] = errors[-1][0], f"this line and the rest were not checked, after {_MOST_ERRORS} errors"
    return [(where, f"{error}; nothing was written") for where, error in errors]


def _attempt(entries: Iterable[TermEntry], work: Callable[[TermEntry], _Result]) -> dict[TermEntry, _Result]:
    """The results for the entries that have no error. It stops after many, as each searches all names for a hint."""
    results, failures = {}, 0
    for entry in (it for it in entries if not it.error):
        try:
            results[entry] = work(entry)
        except ConfigurationError as error:
            entry.fail(str(error).removesuffix(" Nothing was written.").removesuffix("."))
            if (failures := failures + 1) > _MOST_ERRORS:
                break
    return results


def _with_needs(
    asked: Sequence[TermEntry], declared: Mapping[TermEntry, Values], tree: Tree
) -> dict[TermEntry, Values]:
    """The terms asked for, and the ancestors and related terms that have to be created or moved for them."""
    found, waiting = set(asked), list(asked)
    while waiting:
        entry = waiting.pop()
        relations = declared[entry].fields.get("relations", ()) if entry in declared else ()
        needs = (
            it for it in (tree.parents[entry], *(tree.at(it.fqn) for it in relations)) if isinstance(it, TermEntry)
        )
        waiting += (more := {it for it in needs if (it.is_moving or not it.term) and it not in found})
        found |= more
    return {entry: values for entry, values in declared.items() if entry in found}
