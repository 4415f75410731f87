"""The example DAGs, run as `airflow dags test` runs them, with their forms' values given as conf."""

import pytest

from tests.in_airflow.support import EXAMPLES, TEST_DAGS, deployment, succeeded
from tests.support.catalog import Catalog
from tests.support.lake import sqlite_properties
from tests.support.proxy import Proxy, Reply
from tests.support.scripted_lake import ScriptedLake, field
from tests.support.tasks import counts

PUBLIC_URL = "https://catalog.example.org"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    dags = [*EXAMPLES.glob("*.py"), TEST_DAGS / "rules_from_form.py"]
    with deployment(tmp_path_factory.mktemp("examples"), *dags) as airflow:
        yield airflow


@pytest.fixture(autouse=True)
def proxy(airflow, server_url, bot):
    with Proxy(server_url) as proxy:
        extra = {"public_url": PUBLIC_URL}
        airflow.connect("openmetadata_default", conn_type="omgov", host=proxy.url, password=bot.token, extra=extra)
        yield proxy


@pytest.fixture
def om(admin, unique):
    return Catalog(admin, unique)


@pytest.fixture
def lake(airflow, tmp_path):
    lake = ScriptedLake(tmp_path / "lake")
    lake.create("transit.trips", [field(1, "riders", "long")])
    lake.create("sales.orders")
    airflow.connect("lakekeeper", conn_type="omgov_iceberg", extra=sqlite_properties(lake.folder))
    return lake


@pytest.fixture
def uri(tmp_path):
    (folder := tmp_path / "bucket").mkdir()
    (folder / "trips.csv").write_text("역명,승차\n시청,1520\n서울역,3480\n", "cp949")
    return folder.as_uri()


@pytest.fixture
def team(admin, person, unique):
    return admin.ok("PUT", "/teams", {"name": f"{unique}_team", "teamType": "Group", "users": [person.id]})["name"]


def test_whole_job(airflow, om, lake, uri, team, person, proxy, unique):
    conf = {
        "lake_service": unique,
        "files_service": f"{unique}_files",
        "files_uri": uri,
        "tag": f"{unique}.Hidden",
        "teams": [team],
        "search_access_control_is_on": True,
        "edge_from": f'{unique}_files.default.bucket."trips.csv"',
        "edge_to": om.fqn("transit.trips"),
    }
    foreseen = succeeded(airflow.run("govern_lakehouse", **conf, dry_run=True))
    assert proxy.all_writes == []
    done = succeeded(airflow.run("govern_lakehouse", **conf))
    for task in ("ingest_lake", "ingest_files", "lineage"):
        assert foreseen[task] == done[task] | {"dry_run": True}
    assert Catalog(om.admin, f"{unique}_files").sample("bucket.trips.csv")["rows"][0][0] == "시청"
    assert person("GET", om.route("transit.trips")).status_code == 403

    lake.alter("sales.orders", comment="Changed since.")
    proxy.reset()
    preview = succeeded(airflow.run("govern_lakehouse", **conf, dry_run=True))
    assert counts(preview["ingest_lake"]) == {"updated": 1, "unchanged": 1}
    assert proxy.all_writes == []

    narrowed = succeeded(airflow.run("govern_lakehouse", **conf, only=["sales.*"]))
    assert [counts(narrowed[task]) for task in ("ingest_lake", "ingest_files")] == [{"updated": 1}, {}]


def test_a_dry_run_reports_and_writes_nothing(airflow, lake, proxy, unique):
    reports = succeeded(airflow.run("ingest_iceberg", service=unique, dry_run=True))
    assert counts(reports["ingest"]) == {"created": 2}
    assert proxy.all_writes == []


def test_ingest_iceberg_obeys_its_form_and_links_to_the_result(airflow, om, lake, unique):
    [task] = airflow.run("ingest_iceberg", service=unique, only=["sales.*"], dry_run=False)
    assert om.names() == ["orders"]
    assert task.xcoms["_link_OpenMetadataLink"] == f"{PUBLIC_URL}/database/{unique}.default"


def test_a_failing_task_is_retried_and_leaves_its_report(airflow, om, lake, proxy, unique):
    succeeded(airflow.run("ingest_iceberg", service=unique, only=["sales.*"]))
    lake.alter("sales.orders", comment="Changed since.")
    proxy.on("PATCH", "/tables/", Reply.of(500, {"message": "down"}), times=-1)
    [task] = airflow.run("ingest_iceberg", service=unique)
    assert (task.state, task.tries) == ("failed", 3)
    assert [failure["entity"] for failure in task.report["failures"]] == [om.fqn("sales.orders")]
    assert om.names() == ["orders", "trips"]


def test_a_configuration_error_is_not_retried(airflow):
    [task] = airflow.run("ingest_iceberg", conn_id="absent")
    assert (task.state, task.tries) == ("failed", 1)
    assert 'no connection "absent"' in task.report["failures"][0]["reason"]


def test_shards_split_the_catalog(airflow, om, lake, unique):
    for number in range(10):
        lake.create(f"sales.t{number}")
    for dry_run in (True, False):
        tasks = airflow.run("ingest_iceberg_sharded", service=unique, only=["sales.*"], dry_run=dry_run)
        succeeded(tasks)
        for task_id in ("ingest", "sample"):
            created = [task.report["counts"]["created"] for task in tasks if task.task_id == task_id]
            assert (len(created), sum(created)) == (4, 11)
            assert max(created) < 11
    assert len(om.names()) == 11
    database = om.admin.ok("GET", f"/databases/name/{unique}.default?fields=extension")
    assert not database.get("extension")  # each shard has cleared its note of asset events
    assert {task.xcoms["_link_OpenMetadataLink"] for task in tasks} == {f"{PUBLIC_URL}/database/{unique}.default"}


@pytest.mark.parametrize(("asked", "rows"), [("", ["skipped"]), (", sample: true, shards: 2", ["success"] * 2)])
def test_rules_that_are_known_only_in_the_run_get_their_row_tasks_then(airflow, om, uri, unique, asked, rows):
    text = f"name: {unique}\nsources: {{{unique}: {{type: files, uri: '{uri}'{asked}}}}}"
    (airflow.home / f"dags/{unique}.yaml").write_text(text)
    tasks = airflow.run("rules_from_form", rules=f"{unique}.yaml")
    assert [it.state for it in tasks if it.task_id == "governance.rows"] == rows
    assert "after" in succeeded([it for it in tasks if it.task_id != "governance.rows"])
    assert bool(om.sample("bucket.trips.csv")) is bool(asked)


def test_nothing_follows_rules_that_cannot_be_read(airflow):
    states = {it.task_id: it.state for it in airflow.run("rules_from_form", rules="absent/")}
    assert states.pop("governance.plan") == "failed"
    assert set(states.values()) == {"upstream_failed"}


@pytest.mark.needs("autoClassification runs")
def test_ingest_on_commit_takes_only_its_table(airflow, om, lake, unique):
    reports = succeeded(airflow.run("ingest_on_commit", service=unique))
    assert om.names() == ["trips"]
    assert counts(reports["sample"]) == {"created": 1}


def test_csv_files_are_ingested_and_sampled(airflow, om, uri, unique):
    succeeded(airflow.run("ingest_csv", service=unique, uri=uri))
    succeeded(airflow.run("sample_csv", service=unique, uri=uri, rows=1))
    assert [row[0] for row in om.sample("bucket.trips.csv")["rows"]] == ["시청"]


def test_bulk_tag_takes_columns_or_tables(airflow, om, put_table, unique):
    put_table("t")
    succeeded(airflow.run("bulk_tag", service=unique))
    succeeded(airflow.run("bulk_tag", service=unique, column=None, tags=["Tier.Tier1"]))
    assert (om.tags("sales.t"), om.tags("sales.t", "email")) == (["Tier.Tier1"], ["PII.Sensitive"])


def test_restrict_service(airflow, om, put_table, team, person, unique):
    put_table("t")
    assert person("GET", om.route("sales.t")).status_code == 200
    succeeded(
        airflow.run(
            "restrict_service", service=unique, tag=f"{unique}.Hidden", teams=[team], search_access_control_is_on=True
        )
    )
    assert person("GET", om.route("sales.t")).status_code == 403


def test_emit_lineage_takes_its_columns_from_the_form_alone(airflow, om, put_table):
    source, target = (put_table(name).json()["fullyQualifiedName"] for name in "ab")
    succeeded(airflow.run("emit_lineage", source=source, target=target, columns={"id": ["email"]}))
    assert om.links("sales.a", "sales.b") == [("email", "id")]


def test_curate_and_import_glossary(airflow, om, put_table, team, admin, unique):
    put_table()
    succeeded(airflow.run("curate", service=unique, owners=[team], properties={unique: 7}))
    table = om.table("sales.t")
    assert (table["owners"][0]["name"], om.tags("sales.t"), table["extension"][unique]) == (team, ["Tier.Tier3"], 7)
    (airflow.home / "dags/terms.csv").write_text("name,description\n매출,판매 금액\n")
    succeeded(airflow.run("import_glossary", glossary=unique, file="terms.csv"))
    assert admin.ok("GET", f"/glossaryTerms/name/{unique}.매출")["description"] == "판매 금액"


def test_a_dry_run_is_not_shown_on_its_pipeline(airflow, put_table, proxy, unique):
    put_table("a")
    put_table("b")
    conf = {"service": unique, "sql": "insert into sales.b select * from sales.a"}
    succeeded(airflow.run("lineage_from_sql", dry_run=True, **conf))
    assert proxy.all_writes == []
    succeeded(airflow.run("lineage_from_sql", **conf))
    assert ("PUT", "/pipelines/airflow.lineage_from_sql/status") in proxy.all_writes


def test_a_tag_that_sql_lineage_carries_stops_the_publishing(airflow, om, put_table, admin, unique):
    put_table("people")
    put_table("export")
    om.tag("sales.people", "PII.Sensitive", "email")
    succeeded(
        airflow.run("lineage_from_sql", service=unique, sql="insert into sales.export select * from sales.people")
    )
    tasks = {task.task_id: task for task in airflow.run("propagate_and_gate", service=unique, published="sales")}
    assert {name: task.state for name, task in tasks.items()} == {
        "propagate": "success",
        "gate": "failed",
        "is_real_run": "upstream_failed",
        "publish": "upstream_failed",
    }
    assert om.tags("sales.export", "email") == ["PII.Sensitive"]
