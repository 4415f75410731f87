"""Lists what each mark claims, and plans releasing a mark, moving its claims to another, and removing everything.

Each plan is made as that of a rule set is: the runner's `dry_run` and `approved_plan` count, and `apply` writes it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.limits import SHARE_APPLIES_FROM
from airflow_provider_omgov.engine.approval import WithdrawalGuard
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.marks import mark_of
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.claims import removal
from airflow_provider_omgov.jobs.govern.claims.census import NOTE, Census, ListedClaim, is_record
from airflow_provider_omgov.jobs.govern.claims.forgetting import plan_forgetting
from airflow_provider_omgov.jobs.govern.claims.moving import Takeover
from airflow_provider_omgov.jobs.govern.claims.part import PartSpec
from airflow_provider_omgov.jobs.govern.organization.record import record_for
from airflow_provider_omgov.jobs.govern.restrict import marks as restrictions
from airflow_provider_omgov.jobs.lineage.pipeline import place_of
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.rules.planning import specs_of
from airflow_provider_omgov.spec.globs import is_plain
from airflow_provider_omgov.spec.jobs import JobSpec
from airflow_provider_omgov.spec.jobs.glossary import RetireGlossariesSpec
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec, Organization
from airflow_provider_omgov.spec.jobs.tables import ReleaseTestsSpec
from airflow_provider_omgov.spec.names import check_name
from airflow_provider_omgov.spec.rules import AccessSettings, RuleSet
from airflow_provider_omgov.spec.workflow import record_of

__all__ = ["Census", "ListedClaim", "plan_move", "plan_release", "plan_removal"]


def plan_release(
    runner: Runner, marks: Sequence[str], admin_conn_id: str | None = None, delete_unused: bool = False
) -> Plan:
    """Withdraw all that these marks claim. They may be globs."""
    census = Census(catalog := runner.catalog)
    released = census.named(marks)
    count = sum(it.mark in released and it.kind != NOTE for it in census.claims)
    reason = f"withdraws all {count} claims of {listed(released, 3)}" if count >= SHARE_APPLIES_FROM else ""
    specs = [_part(partial(removal.plan_deleting_values, catalog, census, released))]
    specs += _withdrawing(runner, census, released, admin_conn_id, delete_unused)

    def forget(done: Step) -> Plan:
        return plan_forgetting(catalog, census.holding(released), released, [done], has_moved=False)

    return _plan(runner, specs, forget, _Guard("", reason=reason))


def plan_move(runner: Runner, old: Sequence[str], new: str) -> Plan:
    """Hand all that some marks claim to another. The old ones may be globs."""
    check_name("NEW", new := new.strip())
    if not is_plain(new) or mark_of(new) != new:
        raise ConfigurationError(f'"{new}" cannot be the new mark; name one rule set or task, last.')
    census = Census(catalog := runner.catalog)
    # A run that was cut short has left nothing of some marks, so its command would else fail when it is repeated.
    moved = [it for it in census.named(old, also=record_for(catalog, new).state.took_over) if it != new]
    if not moved:
        raise ConfigurationError(f'"{new}" is both the old mark and the new one; name another.')
    specs = [_part(Takeover(catalog, census, moved, new).plan)]
    restricting = restrictions.restrictions_by_mark(catalog)
    specs += (_part(partial(restrictions.plan_move, catalog, mark, new)) for mark in moved if mark in restricting)

    def forget(done: Step) -> Plan:
        return plan_forgetting(catalog, filter(is_record, census.holding(moved)), moved, [done], has_moved=True)

    return _plan(runner, specs, forget)


def plan_removal(runner: Runner, admin_conn_id: str | None = None) -> Plan:
    """Release every mark, and remove the provider's state and its own entities. Catalogued tables stay."""
    census = Census(catalog := runner.catalog)
    removal.check_no_table_is_changing(catalog, census)
    specs = [_part(partial(removal.plan_purge, catalog, census))]
    specs += _withdrawing(runner, census, census.marks, admin_conn_id, delete_unused=True)
    guard = _Guard("", reason="removes all that this provider has made")
    return _plan(runner, specs, lambda done: removal.Clearing(catalog, census, done).plan(), guard)


@dataclass(frozen=True)
class _Guard(WithdrawalGuard):
    """Asks for approval as a rule set does. As all the claims go, `reason` takes the place of the share withdrawn."""

    reason: str = ""

    def reasons(self, plans: Sequence[Plan], catalog: Catalog) -> list[str]:
        reasons = [*super().reasons([replace(it, claims=0) for it in plans], catalog), self.reason]
        return list(dict.fromkeys(filter(None, reasons))) if any(it.steps for it in plans) else []


def _withdrawing(
    runner: Runner, census: Census, marks: Sequence[str], admin_conn_id: str | None, delete_unused: bool
) -> Iterator[JobSpec]:
    """Yield the jobs of an empty rule set for each mark. What is unused is deleted last, when all values have gone."""
    runner.environment = replace(runner.environment, workflow=lambda: record_of(runner.jobs[-1].spec.claimant))
    importing, waiting = census.marks_with("term"), census.marks_with("waiting value")
    organization, access = Organization(delete_unused=delete_unused), AccessSettings(admin_conn_id=admin_conn_id)
    for mark in sorted(marks, key=lambda it: it not in waiting):  # or it would first be given the others' values
        claimed = [it for it in census.holding([mark]) if it.claimants]
        _show_places(runner.catalog, mark, set(map(place_of, claimed)))
        empty = RuleSet(name=mark, organization=organization, access=access)
        for spec in specs_of(empty, search=sorted({it.place[0] for it in claimed})):
            if isinstance(spec, RetireGlossariesSpec):
                yield spec.model_copy(update={"search": mark in importing})
            elif isinstance(spec, ReleaseTestsSpec):
                yield spec.model_copy(update={"released_with": tuple(marks)})
            elif not isinstance(spec, DeleteUnusedSpec):
                yield spec
    if delete_unused:
        organizing = sorted(census.marks_with("organization").intersection(marks))
        # Twice, as one mark's domain may be unused only when a later mark's product has gone.
        yield from (DeleteUnusedSpec(claimant=mark) for mark in (*organizing, *organizing[:-1]))


def _show_places(catalog: Catalog, mark: str, places: set[str]) -> None:
    """Let the jobs see these places on the mark's record, where a task has noted none. That is never written."""
    record = record_for(catalog, mark)
    shown = record.clone()
    shown.state.visited[mark] = sorted(places.union(record.state.visited.get(mark, ())))
    draft = draft_of(shown, record if record.id else None)
    catalog.hold(Plan(stages=[[Step([], tuple, drafts=lambda: [draft])]]))


def _plan(
    runner: Runner, specs: Sequence[JobSpec], last: Callable[[Step], Plan], guard: WithdrawalGuard | None = None
) -> Plan:
    """The plan of these jobs, and then of `last`. That gets a step that fails unless all before it succeed."""
    earlier: list[Step] = []
    done = Step([], tuple, counted=False, needs=earlier)

    def plan_last() -> Plan:
        plan = last(done)
        plan.stages[:0] = [[done]] if plan.steps else []
        return plan

    plan = runner.plan([*specs, _part(plan_last)], guard)
    earlier += takewhile(lambda it: it is not done, plan.steps)
    if any(it.action == "failed" for it in plan.findings):
        plan.failed.add(done)
    return plan


def _part(planner: Callable[[], Plan]) -> JobSpec:
    return PartSpec(claimant="claims", planner=planner)
