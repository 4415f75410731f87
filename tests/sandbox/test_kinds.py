"""The routes that all kinds of asset share."""

from types import SimpleNamespace

import pytest

from airflow_provider_omgov.sandbox import sdk
from airflow_provider_omgov.sandbox.kinds import KINDS
from tests.support.payloads import add, column, label, ref, tags_of

# kind: (collection, kind of service, the rest of its request, the name of one of its parts)
ASSETS = {
    "topic": ("topics", "Messaging", {"partitions": 1, "messageSchema": {"schemaFields": [column("f")]}}, "f"),
    "dashboard": ("dashboards", "Dashboard", {}, None),
    "chart": ("charts", "Dashboard", {}, None),
    "dashboardDataModel": (
        "dashboard/datamodels",
        "Dashboard",
        {"dataModelType": "SupersetDataModel", "columns": [column("f")]},
        "f",
    ),
    "pipeline": ("pipelines", "Pipeline", {"tasks": [{"name": "f"}]}, None),
    "container": ("containers", "Storage", {"dataModel": {"columns": [column("f")]}}, "f"),
    "mlmodel": ("mlmodels", "MlModel", {"algorithm": "a", "mlFeatures": [{"name": "f"}]}, "f"),
}


@pytest.fixture(params=ASSETS)
def asset(request, bot, unique):
    collection, service, fields, part = ASSETS[request.param]
    services = f"/services/{service.lower()}Services"
    bot.ok("PUT", services, {"name": unique, "serviceType": f"Custom{service}"})
    body = {"name": "a", "service": unique, **fields}
    entity = bot.ok("PUT", f"/{collection}", body)
    return SimpleNamespace(
        kind=request.param,
        collection=f"/{collection}",
        path=f"/{collection}/{entity['id']}",
        service=f"{services}/{entity['service']['id']}",
        body=body,
        entity=entity,
        fqn=f"{unique}.model.a" if request.param == "dashboardDataModel" else f"{unique}.a",
        part=part,
    )


def test_asset_is_listed_by_service_and_a_repeat_changes_nothing(bot, asset, unique):
    assert bot.ok("PUT", asset.collection, asset.body)["version"] == 0.1
    [listed] = bot.ok("GET", f"{asset.collection}?service={unique}")["data"]
    assert (listed["fullyQualifiedName"], listed["service"]["name"]) == (asset.fqn, unique)
    assert {"tags", "owners", "domains"}.isdisjoint(listed)


def test_asset_and_service_take_tags_that_policies_see(bot, blocked, asset, tag):
    for path in (asset.path, asset.service):
        assert blocked("GET", path).status_code == 200
        patched = bot.ok("PATCH", path, [add("/tags/0", label(tag["fullyQualifiedName"]))])
        changes = patched["changeDescription"]
        assert [c["name"] for c in changes["fieldsAdded"] + changes["fieldsUpdated"] + changes["fieldsDeleted"]] == [
            "tags"
        ]
        assert tags_of(bot.ok("GET", f"{path}?fields=tags")) == [tag["fullyQualifiedName"]]
        assert blocked("GET", path).status_code == 403


def test_sdk_can_read_the_asset_with_all_its_fields(bot, asset):
    bot.ok("PATCH", asset.path, [add("/tags/0", label("Tier.Tier1")), add("/description", "d")])
    sdk.model(KINDS[asset.kind].model).model_validate(bot.ok("GET", f"{asset.path}?fields=*"))


@pytest.mark.needs("custom properties on charts")
def test_assets_have_custom_properties_and_services_do_not(bot, asset):
    assert bot("GET", f"/metadata/types/name/{asset.kind}").status_code == 200
    assert bot("GET", f"{asset.path}?fields=extension").status_code == 200
    assert bot("GET", f"{asset.service}?fields=extension").status_code == 400


def test_service_is_deleted_and_restored_with_its_assets(bot, asset, unique):
    assert bot("DELETE", asset.service).status_code == 400
    bot.ok("DELETE", f"{asset.service}?recursive=true")
    counts = [
        bot.ok("GET", f"{asset.collection}?service={unique}&include={include}")["paging"]["total"]
        for include in ("non-deleted", "deleted", "all")
    ]
    assert counts == [0, 1, 1]
    services, _, id = asset.service.rpartition("/")
    bot.ok("PUT", f"{services}/restore", {"id": id})
    assert bot.ok("GET", asset.path)["deleted"] is False
    bot.ok("DELETE", f"{asset.service}?recursive=true&hardDelete=true")
    assert bot("GET", f"{asset.path}?include=all").status_code == 404


@pytest.mark.needs("column links on charts and pipelines")
def test_asset_takes_lineage_with_links_to_the_parts_it_has(bot, asset, table):
    link = {"fromColumns": [table["columns"][0]["fullyQualifiedName"]], "toColumn": f"{asset.fqn}.f"}
    ends = {"fromEntity": ref(table, "table"), "toEntity": ref(asset.entity, asset.kind)}
    bot.ok("PUT", "/lineage", {"edge": {**ends, "lineageDetails": {"columnsLineage": [link]}}})
    [edge] = bot.ok("GET", f"/lineage/{asset.kind}/name/{asset.fqn}")["upstreamEdges"]
    assert edge["lineageDetails"]["columnsLineage"] == ([link] if asset.part else [])


def test_containers_nest(bot, unique):
    bot.ok("PUT", "/services/storageServices", {"name": unique, "serviceType": "CustomStorage"})
    bucket = bot.ok("PUT", "/containers", {"name": "bucket", "service": unique})
    bot.ok("PUT", "/containers", {"name": "a.csv", "service": unique, "parent": ref(bucket, "container")})
    listed = bot.ok("GET", f"/containers?service={unique}")["data"]
    assert [c["fullyQualifiedName"] for c in listed] == [f'{unique}.bucket."a.csv"', f"{unique}.bucket"]


def test_stored_procedures_live_in_schemas(bot, schema):
    body = {"name": "p", "databaseSchema": schema["fullyQualifiedName"], "storedProcedureCode": {"code": "x"}}
    procedure = bot.ok("PUT", "/storedProcedures", body)
    bot.ok("PATCH", f"/storedProcedures/{procedure['id']}", [add("/tags/0", label("Tier.Tier1"))])
    [listed] = bot.ok("GET", f"/storedProcedures?databaseSchema={body['databaseSchema']}&fields=tags")["data"]
    assert tags_of(listed) == ["Tier.Tier1"]
    assert bot.ok("GET", "/storedProcedures?database=no.such")["data"]  # not one of their filters


@pytest.mark.needs("the faults of 1.12's listings")
def test_pipelines_are_listed_by_their_services_unquoted_name(bot, unique):
    service = bot.ok("PUT", "/services/pipelineServices", {"name": f"{unique}.x", "serviceType": "CustomPipeline"})
    bot.ok("PUT", "/pipelines", {"name": "a", "service": service["fullyQualifiedName"]})
    found = [bot.ok("GET", f"/pipelines?service={service[it]}")["data"] for it in ("name", "fullyQualifiedName")]
    assert list(map(len, found)) == [1, 0]


def test_deleted_table_cannot_be_patched_and_still_fills_its_schema(bot, schema, table):
    bot.ok("DELETE", f"/tables/{table['id']}")
    assert bot("PATCH", f"/tables/{table['id']}", [add("/description", "d")]).status_code == 404
    assert bot("DELETE", f"/databaseSchemas/{schema['id']}").status_code == 400
    assert bot.ok("PUT", "/tables/restore", {"id": table["id"]})["deleted"] is False
    assert bot("PUT", "/tables/restore", {"id": table["id"]}).status_code == 500


@pytest.mark.needs("the check of constraints")
def test_foreign_key_to_a_column_that_is_gone_blocks_patches_before_2_0(bot, put_table, table, v2):
    def put_child(referred):
        key = {"constraintType": "FOREIGN_KEY", "columns": ["id"], "referredColumns": [referred]}
        return put_table("child", tableConstraints=[key])

    assert [put_child(it).status_code for it in ("a.b.c.d.id", f"{table['fullyQualifiedName']}.x")] == [400, 400]
    child = put_child(f"{table['fullyQualifiedName']}.id").json()
    put_table(table["name"], columns=[column("other")])
    assert bot("PATCH", f"/tables/{child['id']}", [add("/description", "d")]).status_code == (200 if v2 else 400)


def test_column_tags_need_both_fields(bot, put_table):
    table = put_table(columns=[column("id", tags=[label("PII.Sensitive")])]).json()
    found = [tags_of(bot.table(table, fields)["columns"][0]) for fields in ("tags", "columns", "tags,columns")]
    assert found == [[], [], ["PII.Sensitive"]]
