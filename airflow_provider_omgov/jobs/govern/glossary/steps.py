"""The steps that bring a glossary's terms in line with a file.

All are groundwork, so that the run's assets are written against the terms' new names and tags.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import ONLY_STATE, describe_overwrites
from airflow_provider_omgov.jobs.govern.glossary.claims import PLACE, claims_on
from airflow_provider_omgov.jobs.govern.glossary.entries import TermEntry
from airflow_provider_omgov.jobs.govern.glossary.merge import TermImport, TermMerge
from airflow_provider_omgov.jobs.govern.glossary.tree import Parent, Place
from airflow_provider_omgov.jobs.govern.glossary.values import REFERRING, Values
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of
from airflow_provider_omgov.openmetadata.glossaries import Term
from airflow_provider_omgov.openmetadata.planned_terms import term_drafts

_KIND = "glossaryTerm"
_RELATING = threading.Lock()
"""A relation shows on both its terms, so the second must see what the first wrote."""


def place_of(run: TermImport, entry: TermEntry) -> Place:
    """The parent and the name that a term is to have."""
    if entry.row:
        entry.row.check_name()
    if not entry.term:
        return run.tree.declared_parent(entry) or run.tree.top, entry.row.name if entry.row else ""
    if entry.row or (entry.is_dropped and run.prune):
        return TermMerge(run, entry, entry.term.clone()).place()
    return run.tree.parent_of(entry.term), entry.term.name


class TermSteps:
    def __init__(self, run: TermImport, declared: Mapping[TermEntry, Values]) -> None:
        """`declared` has the terms to write, in an arranged tree. Those that leave have no values."""
        self._run, self._declared, self._glossaries = run, declared, run.server.glossaries
        self._needs: dict[Parent, list[Step]] = defaultdict(list)
        """For each term, the step after which it has its FQN, if there is one: its own, or an ancestor's."""
        self._moved: dict[Step, list[TermEntry]] = defaultdict(list)
        """The reverse, for stored terms."""
        self._created: dict[TermEntry, Term | None] = {}

    def add_to(self, plan: Plan) -> None:
        """Create and move the terms from the top down, so that each finds its parent in place. Then write the rest."""
        merges = {entry: self._trial(entry) for entry in self._declared}
        for _, level in groupby(sorted(self._run.tree.entries, key=lambda it: (_depth(it), it.fqn)), _depth):
            creations: list[Step] = []
            moves: list[Step] = []
            for entry in level:
                needs = self._needs[self._run.tree.parents[entry]]
                if entry in merges and not entry.term:
                    creations += (needs := [self._creation(entry, needs)])
                elif entry in merges and set(PLACE).intersection(merges[entry].changed):
                    moves += (needs := [self._move(entry, merges[entry], needs)])
                self._needs[entry] = needs
                for step in needs if entry.is_moving else ():
                    self._moved[step].append(entry)
            for stage in (*([it] for it in moves), creations):  # the server rewrites a whole subtree at each move
                plan.prepare(*stage)
        updates = {entry: self._update(entry, merge) for entry, merge in merges.items()}
        plan.prepare(*(it for entry, it in updates.items() if entry.row or isinstance(it, Step)))
        plan.claims += sum(len(self._held(it)) for it in merges)

    def _held(self, entry: TermEntry) -> set[str]:
        """The claims on a term before this run."""
        held = claims_on(entry.term, self._run.claimant) if entry.term else set()
        return held | {"term"} if entry.is_adopted else held

    def _trial(self, entry: TermEntry) -> TermMerge:
        """The merge of a copy of the term."""
        merge = TermMerge(self._run, entry, entry.term.clone() if entry.term else self._new_term(entry))
        merge.apply(self._declared[entry])
        return merge

    def _new_term(self, entry: TermEntry) -> Term:
        """A term as it is created. It notes the file's texts, so that a person's edit is known from the start."""
        merge = TermMerge(self._run, entry, Term.new(_KIND, *names.split(entry.fqn)))
        merge.place()
        merge.set_fields(self._declared[entry].of("display_name", "description", "synonyms", "references"))
        merge.claim.created, merge.claim.replaced = True, {}
        return merge.term

    def _creation(self, entry: TermEntry, needs: Sequence[Step]) -> Step:
        def write() -> None:
            self._created[entry] = self._glossaries.create(self._new_term(entry))

        return Step(
            [Change(entry.fqn, "created", kind=_KIND)],
            write,
            counted=False,
            needs=needs,
            drafts=partial(term_drafts, None, entry.fqn),
        )

    def _move(self, entry: TermEntry, merge: TermMerge, needs: Sequence[Step]) -> Step:
        def write() -> None:
            # Up to 1.13 the server folds a user's next patch into a move, and mixes up the two FQNs. It does not fold
            # a patch of our notes alone, which the second round sends.
            for _ in range(2):
                self._glossaries.update(entry.term or merge.term, lambda it: TermMerge(self._run, entry, it).move())

        def drafts() -> Iterator[Draft]:
            for term, fqn in ((it.term, it.fqn) for it in self._moved[step] if it.term):
                yield from term_drafts(term, fqn, term.tag_names)

        step = Step([self._change(entry, merge)], write, counted=False, needs=needs, drafts=drafts)
        return step

    def _update(self, entry: TermEntry, merge: TermMerge) -> Step | Change:
        run, values, before, after = self._run, self._declared[entry], entry.term, merge.term
        if before and not merge.changed and before.state.as_json() == after.state.as_json():
            notes = "; ".join((*merge.remarks(), *values.notes))
            return Change(entry.fqn, "skipped" if notes else "unchanged", notes, _KIND)
        renames_display = before and before.display_name != after.display_name
        is_relating = "relations" in values.fields or "relations" in merge.changed

        def write() -> None:
            term, current = before or after, values.with_real_ids(run.server)
            if renames_display:
                display_name = {"display_name": values.fields.get("display_name")}
                self._glossaries.set_display_name(term, lambda it: TermMerge(run, entry, it).set_fields(display_name))
            created = self._created.pop(entry, None)
            with _RELATING if is_relating else nullcontext():
                self._glossaries.update(term, lambda it: TermMerge(run, entry, it).apply(current), created)

        def drafts() -> Iterator[Draft]:
            if after.tag_names != had:
                yield from term_drafts(before, entry.fqn, after.tag_names)
            if before and {"tags", *REFERRING}.intersection(merge.changed):  # it may have been their last use
                yield draft_of(after.model_copy(update={"fqn": before.fqn}), before)

        had = before.tag_names if before else set()
        return Step(
            [self._change(entry, merge)],
            write,
            needs=self._needs[entry],
            content=after.state.as_json(),
            drafts=drafts,
            lost_tags=[(tag, f"the term {entry.fqn}") for tag in had - after.tag_names],
            withdraws=len(self._held(entry) - claims_on(after, run.claimant)),
        )

    def _change(self, entry: TermEntry, merge: TermMerge) -> Change:
        notes = [*merge.remarks(), *self._declared[entry].notes]
        if not entry.term:
            return Change(entry.fqn, "created", "; ".join(notes), _KIND)
        verbs = [verb for name, verb in zip(PLACE, ("renamed", "moved"), strict=True) if name in merge.changed]
        moved = f"{' and '.join(verbs)} from {entry.term.fqn}" if verbs else ""
        fields = ", ".join(it for it in merge.changed if it not in PLACE) if merge.changed else ONLY_STATE
        of_people = describe_overwrites([it for it in merge.overwrites if it.what not in PLACE])
        return Change(entry.fqn, "updated", "; ".join(filter(None, (moved, fields, *of_people, *notes))), _KIND)


def _depth(entry: TermEntry) -> int:
    return len(names.split(entry.fqn))
