"""The operators that read a rule set: one applies it, and the others are the further tasks of `governance_tasks`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.operators.base import GovernanceOperator, push
from airflow_provider_omgov.operators.ingest import IngestingOperator
from airflow_provider_omgov.operators.job import SourceOperator
from airflow_provider_omgov.rules.overrides import with_settings
from airflow_provider_omgov.spec.agent import Agent, Work
from airflow_provider_omgov.spec.arguments import BLANK, Arguments, Flag, OptionalText, Text, flag, read_by, several
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.jobs.tables import RowsSpec, SourceSpec
from airflow_provider_omgov.spec.rules import RuleSet, rows_claimant

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.engine.runner import Runner

ROW_JOBS: dict[str, Work] = {"sample": "samples", "profile": "profiles", "test": "tests"}
"""By the key that asks for a job in a source's entry, the kind of agent that shows its runs."""

_Override = Annotated[bool | None, read_by(lambda name, value: None if value in BLANK else flag(name, value))]


class RulesLocation(Arguments):
    rules: Text
    """A folder of rules files or one such file, relative to the DAG's folder; or a prefix in a bucket."""
    aws_conn_id: OptionalText = None
    """The connection for rules, glossaries and contracts in a bucket."""


class ApplyArguments(RulesLocation):
    admin_conn_id: OptionalText = None
    """A connection with an admin's token, for the steps of restrictions that need one. It overrides the files'."""
    enable_search_access_control: _Override = None
    """Turn on the server setting without which search ignores policies. It overrides the files'."""
    search_access_control_is_on: _Override = None
    """Your word that this setting is on. It overrides the files'."""
    delete_unused: _Override = None
    """Delete the teams, domains and tags that have left the files, if nothing uses them. It overrides the files'."""
    allow_mass_deletion: Flag = False
    """In every source, soft-delete missing tables even if they are all, or over 30% of ten or more."""
    force: Flag = False
    """Ingest every source's tables again, even where nothing seems to have changed."""


class SourceLocation(RulesLocation):
    source: Text
    """The source's key in the rules files."""


class RowsArguments(SourceLocation):
    job: Literal["sample", "profile", "test"]
    """What to do with its rows."""
    shard: Any = (0, 1)
    """`(index, count)`: take only this share of the tables."""
    applied_rules: OptionalText = None
    """The `rules_digest` XCom of the applying task. Other rules are refused."""


def locate(rules: str, dag_folder: str) -> str:
    """The URI as it is, or the path from the DAG's folder."""
    return rules if "://" in rules else str(Path(dag_folder, rules))


class _ReadsRules(GovernanceOperator):
    """Reads the rules files when its task runs, and claims what it writes under the set's name."""

    leaves_out: ClassVar[tuple[str, ...]] = ("ownership_mark",)

    @cached_property
    def rule_set(self) -> RuleSet:
        from airflow_provider_omgov.rules.loading import load_rules
        from airflow_provider_omgov.runtime.sources import store_client

        given = self.read_spec()
        return load_rules(locate(given.rules, self.dag_folder), store_client, given.aws_conn_id)

    @property
    def claimant(self) -> str:
        return self.rule_set.name

    @property
    def rules_digest(self) -> str:
        """Tells apart rule sets that differ in which rows are read or masked. It holds no path, so pods agree on it."""
        rules = self.rule_set
        jobs = {key: (it.sample, it.profile, it.test, it.sensitive_tags) for key, it in rules.sources.items()}
        return digest(repr((rules.name, rules.rules, rules.assets, rules.edges, jobs)), length=32)


class ApplyRulesOperator(_ReadsRules, IngestingOperator):
    """Make the catalog what a rule set declares: its tables, organization, glossaries, curation, access and lineage."""

    spec_type = ApplyArguments

    def work(self, context: "Context") -> None:
        if self.has_dag() and several(self.render_template(self.dag.default_args.get("only"), context)):
            raise ConfigurationError(
                "The DAG's default_args narrow this run with only, but a rule set is applied whole. "
                "Nothing was written; run it without only."
            )
        if self.approved_plan == "":  # a form's empty field; a missing XCom is None, and is still refused
            self.needs_approval = False
        push(context, "rules_digest", self.rules_digest)
        super().work(context)

    def sources(self) -> Sequence[SourceSpec]:
        specs = (SourceSpec(claimant=self.claimant, source=it.source) for it in self.rule_set.sources.values())
        return list({(it.source.service, it.source.database): it for it in specs}.values())

    def report_of(self, source: SourceSpec, runner: "Runner", whole: Report) -> Report:
        """What is said of the source's database and of all in it, and of what its ingestion could not list or read."""
        database = _database_of(source)
        plans = (plan for spec, plan in runner.plans if isinstance(spec, IngestSpec) and _database_of(spec) == database)
        unread = [it for plan in plans for it in plan.findings if it.kind == "source"]
        return Report([*unread, *(it for it in whole if f"{it.entity}.".startswith(f"{database}."))])

    def make_plan(self, runner: "Runner") -> Plan:
        from airflow_provider_omgov.rules.planning import plan_rules

        runner.environment = replace(runner.environment, shares_claimant=False)  # a mapped instance has its own set
        runner.page = next((("database", _database_of(it)) for it in self.sources()), None)
        return plan_rules(runner, with_settings(self.rule_set, self.read_spec().model_dump(exclude_defaults=True)))


class PlanRulesOperator(ApplyRulesOperator):
    """Plans for the approval. It leaves failures to the applying task, so that one bad table does not stop the rest."""

    def pass_on(self, plan: Plan, context: "Context") -> None:
        """Pass nothing on. The applying task makes the same plan, and passes that on if it is dry."""

    def run_job(self, runner: "Runner", context: "Context") -> None:
        runner.report = Report()
        super().run_job(runner, context)
        self.report.record(
            replace(it, action="skipped", detail=f"it will fail: {it.detail}") if it.action == "failed" else it
            for it in runner.report
        )


class SourceRowsOperator(_ReadsRules, SourceOperator):
    """Sample, profile or test one source of a rule set, as its files say."""

    spec_type = RowsArguments
    leaves_out = ("ownership_mark", "approved_plan")

    source: str
    job: str

    @property
    def claimant(self) -> str:
        return rows_claimant(self.rule_set.name, self.job)

    @property
    def shown_as(self) -> Work:  # type: ignore[override]
        return ROW_JOBS[self.job]

    def agent_of(self, source: SourceSpec) -> Agent:
        """An agent of this source alone, though another of the rule set may have the same database."""
        agent = super().agent_of(source)
        return replace(agent, key=f"{agent.key} {self.source}")

    def sources(self) -> Sequence[RowsSpec]:
        given = self.read_spec()
        entry = self.rule_set.sources.get(given.source)
        own = getattr(entry, given.job, None)
        if entry is None or own is None or given.applied_rules not in (None, self.rules_digest):
            raise ConfigurationError(
                "The rules changed during this run, so the tags that mask values may not be applied yet. "
                "No row was read; the next run follows the new rules."
            )
        return [entry.rows_spec(given.job, self.rule_set.name, self.rule_set.aws_conn_id, given.shard)]

    def make_plan(self, runner: "Runner") -> Plan:
        [spec] = self.sources()
        entries = (it for it in self.rule_set.sources.values() if getattr(it, self.job) is not None)
        specs = (it.rows_spec(self.job, self.rule_set.name) for it in entries)
        maskings = {(frozenset(it.sensitive_tags), it.detect_sensitive) for it in specs if it.subject == spec.subject}
        runner.environment = replace(runner.environment, shares_claimant=len(maskings) > 1)
        return runner.plan([spec])


class ListRowTasksOperator(_ReadsRules):
    """Return the arguments of each row task, for rules that could not be read when the DAG was parsed."""

    spec_type = RulesLocation
    leaves_out = ("ownership_mark", "approved_plan")
    operator_extra_links = ()  # type: ignore[assignment]

    def execute(self, context: "Context") -> Any:
        return [
            {"source": key, "job": job, "shard": [index, entry.shards]}
            for key, entry in self.rule_set.sources.items()
            for job in ROW_JOBS
            if getattr(entry, job) is not None
            for index in range(entry.shards)
        ]


class ListShardsOperator(_ReadsRules):
    """Return one source's shards, over which its row tasks are mapped."""

    spec_type = SourceLocation
    leaves_out = ("ownership_mark", "approved_plan")
    operator_extra_links = ()  # type: ignore[assignment]

    def execute(self, context: "Context") -> Any:
        entry = self.rule_set.sources.get(self.read_spec().source)
        count = entry.shards if entry else 1  # whose task says that the rules have changed
        return [[index, count] for index in range(count)]


# A source's key comes from a rules file, whose text must never run as a template.
for _operator in (SourceRowsOperator, ListShardsOperator):
    _operator.template_fields = tuple(it for it in _operator.template_fields if it != "source")


def _database_of(spec: SourceSpec) -> str:
    from airflow_provider_omgov.jobs.source_tables import database_of

    return database_of(spec.source).fqn
