"""`LakeSource` under the SDK's own workflow."""

import json

import pyarrow as pa
import pytest
from metadata.ingestion.api.step import WorkflowFatalError

from airflow_provider_omgov.engine.runner import Runner
from tests.sources.iceberg.builder import field, view_document
from tests.support.lake import register
from tests.support.lake_service import failures
from tests.support.mixed_bucket import write_delta

ICEBERG = {"type": "iceberg", "conn_id": "lake"}
pytestmark = [
    pytest.mark.usefixtures("iceberg"),
    pytest.mark.needs("the SDK's version"),
    pytest.mark.needs("agents that the SDK can read"),
]


def files_in(bucket, **options):
    return {"type": "files", "uri": bucket.as_uri(), **options}


def add_view(folder, key):
    (file := folder / "view.json").write_text(json.dumps(view_document("SELECT 1", field(1, "id", "int"))))
    register(folder, key, file, view=True)


def test_metadata_ingest_needs_no_airflow_keeps_edits_and_fails_for_one_table(service, lake, om, tmp_path):
    for number in range(12):  # enough for the SDK's usual threshold of 90% to pass one failure
        lake.create(f"sales.t{number}", comment="From the source")
    service.save(ICEBERG)
    assert service.run()[0] == "success"
    connection = service.stored_connection()
    om.edit("sales.t1", description="By a person", displayName="First")
    om.tag("sales.t1", "PII.Sensitive", "email")
    lake.alter("sales.t1", comment="Changed")
    lake.corrupt("sales.t0")
    lake.create("sales.z")

    done = service.run_without_airflow(tmp_path)

    state, step = service.last_run()
    assert (done.returncode, state, len(service.runs())) == (1, "failed", 2), done.stdout
    assert [it["name"] for it in step["failures"]] == [om.fqn("sales.t0")]
    assert step["records"] + step["updated_records"] == 12
    assert f"created   {om.fqn('sales.z')}" in done.stdout
    assert service.bot.token not in done.stdout
    assert "z" in om.names()
    assert (om.table("sales.t1")["description"], om.table("sales.t1")["displayName"]) == ("By a person", "First")
    assert om.tags("sales.t1", "email") == ["PII.Sensitive"]
    assert service.stored_connection() == connection


def test_no_threshold_passes_a_failure(service, lake):
    lake.create("sales.good")
    lake.create("sales.bad")
    lake.corrupt("sales.bad")
    service.save(ICEBERG)
    assert service.run(successThreshold=0)[0] == "failed"


def test_rows_are_sampled_profiled_and_tested_and_go_with_their_option(service, bucket, om, admin):
    (bucket / "people.csv").write_text("id;email\n1;kim@example.com\n;lee@example.com\n3;park@example.com\n")
    service.save(files_in(bucket, sample="{rows: 2}", profile="True", test="true"))
    state, step = service.run()
    assert (state, step["records"] + step["updated_records"]) == ("success", 1), failures(step)
    [table] = admin.ok("GET", f"/tables?database={service.name}.default")["data"]
    key = f"{table['databaseSchema']['name']}.{table['name']}"
    assert len(om.sample(key)["rows"]) == 2
    assert "example.com" not in str(om.sample(key))
    assert admin.ok("GET", f"{om.route(key).replace('/name', '')}/tableProfile/latest")["profile"]["rowCount"] == 3

    om.add_test(key, "id")
    service.save(files_in(bucket, test="true"))
    state, step = service.run()
    assert (state, step["errors"]) == ("failed", 1)
    assert "filled" in failures(step)
    assert not om.sample(key)


@pytest.mark.parametrize(
    ("connection", "settings", "expected"),
    [
        ({}, {"schemaFilterPattern": {"includes": ["SAL"]}}, ["orders", "tmp_1", "view"]),
        ({"tableFilterPattern": {"excludes": ["tmp_"]}}, {"includeViews": False}, ["orders", "pay"]),
        ({}, {"includeTables": False}, ["view"]),
        ({}, {"useFqnForFiltering": True, "tableFilterPattern": {"includes": [r".*\.default\.hr\."]}}, ["pay"]),
    ],
)
def test_filters_choose_the_tables(service, lake, om, connection, settings, expected):
    for key in ("sales.orders", "sales.tmp_1", "hr.pay"):
        lake.create(key)
    add_view(lake.folder, "sales.view")
    service.save(ICEBERG, connection, **settings)
    state, step = service.run()
    assert (state, om.names(), step["filtered"]) == ("success", expected, 4 - len(expected)), failures(step)


def test_only_a_table_that_is_gone_and_within_the_filters_is_deleted(service, lake, om):
    for name in ("kept", "gone", "tmp_there", "tmp_gone", "old"):
        lake.create(f"sales.{name}")
    service.save(ICEBERG)
    service.run()
    om.edit("sales.old", description="By a person")
    lake.drop("sales.gone")
    lake.drop("sales.tmp_gone")
    lake.rename("sales.old", "sales.new")
    service.save(ICEBERG, markDeletedTables=False)
    assert (service.run()[0], om.names()) == ("success", ["gone", "kept", "new", "tmp_gone", "tmp_there"])
    assert om.table("sales.new")["description"] == "By a person"
    lake.corrupt("sales.tmp_there")
    service.save(ICEBERG, markDeletedTables=True, tableFilterPattern={"excludes": ["tmp_"]})
    assert (service.run()[0], om.names()) == ("success", ["kept", "new", "tmp_gone", "tmp_there"])


def test_a_delta_service_that_an_upgrade_converted_keeps_its_tables(service, bucket, admin):
    write_delta(bucket / "sales/orders", pa.table({"id": [1]}), name="named")
    service.save(files_in(bucket))  # its old connection, with the databaseName, is gone
    admin.ok("PUT", "/databases", {"name": "prod", "service": service.name})
    admin.ok("PUT", "/databaseSchemas", {"name": "bucket", "database": f"{service.name}.prod"})
    columns = [{"name": "id", "dataType": "BIGINT", "description": "By a person"}]
    old = admin.ok(
        "PUT", "/tables", {"name": "named", "databaseSchema": f"{service.name}.prod.bucket", "columns": columns}
    )
    assert 'set database="prod"' in failures(service.run()[1])
    assert admin("GET", f"/databases/name/{service.name}.default").status_code == 404

    service.save(files_in(bucket, database="prod", sample="true"))
    assert service.run()[0] == "success"
    [table] = admin.ok("GET", f"/tables?database={service.name}.prod&fields=columns")["data"]
    assert (table["id"], table["columns"][0]["description"]) == (old["id"], "By a person")


def test_what_the_iceberg_connector_left_in_the_connection_is_a_warning(service, lake, caplog):
    lake.create("sales.orders")
    service.save(ICEBERG, {"catalog": {"connection": {"token": "hunter22"}}, "ownershipProperty": "owner"})
    state, step = service.run()
    assert (state, step["warnings"]) == ("success", 2), failures(step)
    assert "hunter22" not in caplog.text


def test_the_force_that_an_error_advises_is_an_option(service, bucket, om):
    (bucket / "a.csv").write_text("id,email\n1,kim\n")
    service.save(files_in(bucket))
    service.run()
    om.tag("bucket.a.csv", "PII.Sensitive", "email")
    (bucket / "a.csv").write_text("mail,id\nkim,1\n")
    assert "force=True" in failures(service.run()[1])
    service.save(files_in(bucket, force="True"))
    state, step = service.run()
    assert (state, step["warnings"]) == ("success", 1), failures(step)


def test_a_run_that_is_stopped_is_not_shown_as_a_success(service, lake, monkeypatch):
    def stop(*_):
        raise SystemExit  # like Airflow's kill and time limit, it is no Exception

    lake.create("sales.orders")
    service.save(ICEBERG)
    monkeypatch.setattr(Runner, "apply", stop)
    with pytest.raises(WorkflowFatalError):
        service.run()
    state, step = service.last_run()
    assert (state, failures(step)) == ("failed", "The run was stopped before its end; run it again.")


def test_owners_and_ddl_come_only_when_asked_for(service, lake, om, person):
    lake.create("sales.orders", owner=person.name)
    for asked in (False, True):
        service.save(ICEBERG, includeOwners=asked, includeDDL=asked)
        service.run()
        table = service.admin.table(om.fqn("sales.orders"), "owners,schemaDefinition")
        assert (bool(table.get("owners")), bool(table.get("schemaDefinition"))) == (asked, asked)


@pytest.mark.parametrize(
    ("options", "settings", "server", "message"),
    [
        ({"smaple": "true"}, {}, {}, 'did you mean "sample"'),
        ({}, {"overrideMetadata": True}, {}, "sets overrideMetadata, but LakeSource never overwrites"),
        ({}, {"tableFilterPattern": {"includes": ["*x"]}}, {}, "no regular expression"),
        ({}, {"databaseFilterPattern": {"excludes": ["default"]}}, {}, "No table was found"),
        ({}, {}, {"extraHeaders": {"X-Team": "data"}}, "cannot send the extraHeaders"),
        ({"conn_id": "nowhere"}, {}, {}, 'Airflow has no connection "nowhere"'),
    ],
)
def test_a_refusal_is_a_failed_run_with_its_cause(service, lake, admin, options, settings, server, message):
    lake.create("sales.orders")
    service.save(ICEBERG | options, **settings)
    state, step = service.run(server=server)
    assert state == "failed"
    assert message in failures(step)
    assert admin("GET", f"/databases/name/{service.name}.default").status_code == 404


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [(ICEBERG, "Successful", "Tables found: 1"), ({"type": "icebreg"}, "Failed", 'did you mean "iceberg"')],
)
def test_the_sdks_connection_test_posts_its_result(service, lake, monkeypatch, options, status, message):
    from metadata.automations.runner import run_workflow
    from metadata.generated.schema.entity.automations.workflow import Workflow
    from metadata.ingestion.ometa.ometa_api import OpenMetadata

    lake.create("sales.orders")
    service.save(options)
    request = {"serviceType": "Database", "connectionType": "CustomDatabase", "connection": service.connection}
    fields = {"id": service.agent["id"], "name": "test", "workflowType": "TEST_CONNECTION", "request": request}
    workflow = Workflow.model_validate(fields | {"openMetadataServerConnection": service.server_config()})
    sdk, patches = OpenMetadata(workflow.openMetadataServerConnection), []  # the sandbox has no automation workflows
    monkeypatch.setattr(sdk.client, "patch", lambda path, data: patches.append(json.loads(data)) or {})
    run_workflow(workflow.request, workflow, sdk)
    [(response, _)] = patches
    assert response["value"]["status"] == status
    assert message in response["value"]["steps"][0]["message"]
