"""A small database in the real Postgres."""

from contextlib import closing

import psycopg2

from tests.addons.sdk_workflows.support import PASSWORD, example
from tests.support.catalog import Catalog
from tests.support.lake import stack_setting
from tests.support.tasks import connect

# The server has not loaded pg_stat_statements, so the table `past.statements` stands in for that view.
SHOP = """
CREATE SCHEMA sales; CREATE SCHEMA past;
CREATE TABLE sales.customers (id int PRIMARY KEY, "이름" text, phone int, fax int);
CREATE TABLE sales.orders (id int PRIMARY KEY, customer_id int, amount numeric);
CREATE TABLE sales.archive (id int, amount numeric);
CREATE VIEW sales.big_orders AS SELECT id, amount FROM sales.orders WHERE amount > 10;
INSERT INTO sales.customers VALUES (1, '김', 5550100, 0), (2, NULL, 5550101, 0);
INSERT INTO sales.orders VALUES (1, 1, 5), (2, 1, 20), (3, 2, 35); ANALYZE sales.orders;
CREATE TABLE past.statements AS
SELECT d.oid AS dbid, 10::oid AS userid, query, 1.5::float AS total_exec_time FROM pg_database d, unnest(ARRAY[
    'INSERT INTO sales.archive SELECT id, amount FROM sales.orders',
    'SELECT o.id FROM sales.orders o JOIN sales.customers c ON c.id = o.customer_id'
]) query WHERE datname = current_database();
"""


def sql(database, statement):
    address = {"host": "127.0.0.1", "port": stack_setting("POSTGRES_PORT"), "user": "postgres"}
    with closing(psycopg2.connect(dbname=database, **address)) as connection:
        connection.autocommit = True
        connection.cursor().execute(statement)


class Shop(Catalog):
    """A database, and the service of the same name."""

    def fqn(self, key):
        return f"{self.service}.{self.service}.{key}"

    def sql(self, statement):
        sql(self.service, statement)

    def config(self, kind, settings=(), statements="past.statements", **sections):
        task = example("stock_postgres", service=self.service, statements=statements)
        source = task.config["source"] | {"sourceConfig": {"config": {"type": kind, **dict(settings)}}}
        return {"source": source, **sections}

    def agent(self, task_id, kind="DatabaseMetadata"):
        agents = self.admin.ok("GET", f"/services/ingestionPipelines?service={self.service}&limit=99")["data"]
        [agent] = [it for it in agents if it["displayName"].endswith(f".{task_id} ({kind})")]
        route = f"/services/ingestionPipelines/{agent['fullyQualifiedName']}/pipelineStatus"
        return agent | {"runs": self.admin.ok("GET", route)["data"]}

    def states(self, task_id):
        return [run["pipelineState"] for run in self.agent(task_id)["runs"]]


def connect_to(monkeypatch, database):
    fields = {"host": "127.0.0.1", "port": int(stack_setting("POSTGRES_PORT")), "login": "postgres"}
    connect(monkeypatch, "postgres_default", conn_type="postgres", password=PASSWORD, schema=database, **fields)
