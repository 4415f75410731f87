"""The names of all that one run makes. They follow from the run's own, so that a later run can find them."""

import re
import secrets
from typing import NamedTuple

from airflow_provider_omgov.openmetadata.http import segment
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.verify.source import CLIENTS, CUSTOMERS, ORDERS, SCHEMA, TABLES

RUN_NAME = re.compile("omgov_verify_[0-9a-f]{12}")
DESCRIPTION = "Made by omgov verify, which removes it again."
PASSING_TEST, FAILING_TEST = "id.is_filled", "amount.is_positive"


class Throwaway(NamedTuple):
    kind: str
    route: str
    fqn: str

    @property
    def path(self) -> str:
        return f"{self.route}/name/{segment(self.fqn)}"


class RestrictionInTeam(RestrictSpec):
    """Exceptions whose role goes on one team instead of the root team, so that they bind nobody else."""

    within: str

    @property
    def bound_teams(self) -> tuple[str, ...]:
        return (self.within,)


class RunNames:
    def __init__(self, run: str = "") -> None:
        self.run = run = run or f"omgov_verify_{secrets.token_hex(6)}"
        self.service, self.pipelines = f"{run}_lake", f"{run}_dags"
        self.glossary, self.domain, self.department = f"{run}_terms", f"{run}_domain", f"{run}_all"
        self.blocked_team, self.excepted_team = f"{run}_outside", f"{run}_inside"
        self.blocked_user, self.excepted_user = f"{run}_blocked", f"{run}_excepted"
        self.tag, self.persons_tag, self.term = f"{run}.Tagged", f"{run}.ByHand", f"{self.glossary}.Revenue"
        self.classification = Throwaway("classification", "/classifications", run)
        """It is made first and removed last, so it stands for the run."""

    def table(self, name: str) -> str:
        return f"{self.service}.default.{SCHEMA}.{name}"

    def select(self, table: str, *columns: str) -> Selector:
        return Selector(service=self.service, table=table, column=columns)

    def restrictions(self) -> dict[str, RestrictSpec]:
        """One of each form, by the table that it hides."""
        return {
            CUSTOMERS: RestrictionInTeam(
                claimant=self.run,
                select=(self.select(CUSTOMERS),),
                tag=f"{self.run}.InsideOnly",
                except_teams=(self.excepted_team,),
                within=self.department,
            ),
            ORDERS: RestrictSpec(
                claimant=self.run, select=(self.select(ORDERS),), tag=f"{self.run}.Hidden", teams=(self.blocked_team,)
            ),
        }

    def access_rules(self) -> list[Throwaway]:
        names = [it.rule_name for it in self.restrictions().values()]
        routes = {"role": "/roles", "policy": "/policies"}
        return [Throwaway(kind, route, name) for kind, route in routes.items() for name in names]

    def contents(self) -> list[Throwaway]:
        """All but the classification, in the order of removal. Policies go before the teams and tags that they name."""
        tables = [self.table(it) for it in (*TABLES, CLIENTS)]
        fqns = {
            ("databaseService", "/services/databaseServices"): [self.service],
            ("database", "/databases"): [f"{self.service}.default"],
            ("databaseSchema", "/databaseSchemas"): [f"{self.service}.default.{SCHEMA}"],
            ("table", "/tables"): tables,
            ("testCase", "/dataQuality/testCases"): [f"{a}.{b}" for a in tables for b in (PASSING_TEST, FAILING_TEST)],
            ("testSuite", "/dataQuality/testSuites"): [f"{it}.testSuite" for it in tables],
            ("pipelineService", "/services/pipelineServices"): [self.pipelines],
            ("pipeline", "/pipelines"): [f"{self.pipelines}.{self.run}"],
            ("glossary", "/glossaries"): [self.glossary],
            ("glossaryTerm", "/glossaryTerms"): [self.term],
            ("domain", "/domains"): [self.domain],
            ("team", "/teams"): [self.blocked_team, self.excepted_team, self.department],
            ("tag", "/tags"): [self.tag, self.persons_tag, *(it.tag for it in self.restrictions().values())],
        }
        users = [Throwaway("user", "/users", it) for it in (self.blocked_user, self.excepted_user)]
        return [*users, *self.access_rules(), *(Throwaway(*at, it) for at, its in fqns.items() for it in its)]
