"""What a scenario sets up, and what an undisturbed run makes of it."""

from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from types import SimpleNamespace
from urllib.parse import quote

from airflow_provider_omgov import CsvSource, IcebergSource, Selector
from airflow_provider_omgov.operators import RestrictAccessOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.faults.line import Killed
from tests.faults.person import NotThereError, Person
from tests.faults.snapshot import snapshot
from tests.support.catalog import Catalog
from tests.support.lake import sqlite_properties
from tests.support.payloads import column
from tests.support.scripted_lake import ScriptedLake
from tests.support.tasks import connect

SERVICE = "lake"
SECRET = "Access.Lake"
SCENARIOS = {}


def scenario(*operators):
    """Registers a function that sets the stage, and returns a DAG of these operators and a person's edits."""

    def register(set_up):
        SCENARIOS[set_up.__name__] = set_up, operators
        return set_up

    return register


def task(operator, task_id=None, **arguments):
    return partial(operator, task_id=task_id or operator.__name__, **arguments)


class Stage:
    """One service, and a contractor from whom most scenarios hide it."""

    def __init__(self, world, lines, folder, monkeypatch):
        self.world, self.lines, self.folder, self.monkeypatch = world, lines, folder, monkeypatch
        self.admin = world.admin
        self.om = Catalog(self.admin, SERVICE)
        self.person = Person(self.om)
        self.lake = ScriptedLake(folder / "lake")
        connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=sqlite_properties(self.lake.folder))
        self.iceberg = IcebergSource(service=SERVICE, conn_id="lake")
        self.bucket = folder / "bucket"
        self.bucket.mkdir()
        self.files = CsvSource(service=SERVICE, uri=self.bucket.as_uri())
        self.everything = Selector(service=SERVICE)
        self.contractor_id = self.admin.ok("PUT", "/users", {"name": "contractor", "email": "c@example.com"})["id"]
        self.team("contractors")
        self._contractor = world.caller("contractor")
        self.public = set()
        """The tables that the contractor is meant to see in the end."""

    def team(self, name):
        self.admin.ok("POST", "/teams", {"name": name, "teamType": "Group", "users": [self.contractor_id]})

    def restriction(self, **arguments):
        usual = {"select": self.everything, "tag": SECRET, "teams": ["contractors"], "allow_empty": True}
        return task(RestrictAccessOperator, search_access_control_is_on=True, **usual | arguments)

    def tables(self, *names):
        """In the schema `sales`, as another tool made them."""
        self.admin.ok("PUT", "/services/databaseServices", {"name": SERVICE, "serviceType": "CustomDatabase"})
        self.admin.ok("PUT", "/databases", {"name": "default", "service": SERVICE})
        self.admin.ok("PUT", "/databaseSchemas", {"name": "sales", "database": f"{SERVICE}.default"})
        for name in names:
            columns = [column("id"), column("email", "STRING"), column("total")]
            body = {"name": name, "databaseSchema": f"{SERVICE}.default.sales", "columns": columns}
            self.world.bot.ok("PUT", "/tables", body)

    def run(self, *tasks):
        self.lines[0].open(None)
        outcome = run_dag(tasks, self.lines[0], datetime.now(timezone.utc))
        assert not outcome.error, outcome.error

    def visible(self):
        """The tables that the contractor can open, deleted ones too."""
        tables = [table.fqn for table in self.world.store.listing("table")]
        return {fqn for fqn in tables if self._contractor("GET", f"/tables/name/{quote(fqn, safe='')}?include=all").ok}


@dataclass
class Outcome:
    error: str = ""
    is_retried: bool = True


def run_dag(tasks, line, started):
    """One after the other, up to the first that fails."""
    try:
        for make in tasks:
            make(openmetadata_conn_id=line.conn_id).execute({"dag_run": SimpleNamespace(start_date=started)})
    except Killed:
        return Outcome("killed")
    except (AirflowException, AirflowFailException) as error:
        return Outcome(str(error), not isinstance(error, AirflowFailException))
    return Outcome()


class Play:
    """`expected` is the catalog after undisturbed runs, with each edit made as early as it can be."""

    def __init__(self, stage, set_up):
        self.stage = stage
        self.tasks, self.edits = set_up(stage)
        self._start = stage.world.store
        self.rewind()
        waiting = [edit for edit in self.edits if not _made(edit)]
        stage.run(*self.tasks)
        self.writes = len(stage.lines[0].all_writes)
        for edit in waiting:
            edit.make()
        stage.run(*self.tasks)
        self.expected = snapshot(stage.world.store)
        assert stage.visible() == stage.public

    def rewind(self):
        self.stage.world.store = self.stage.world.copy_of(self._start)
        self._started = datetime.now(timezone.utc)

    def run(self, line):
        return run_dag(self.tasks, line, self._started)


def _made(edit):
    try:
        edit.make()
    except NotThereError:
        return False
    return True
