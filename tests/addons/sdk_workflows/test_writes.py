"""Requests as the SDK's other connectors send them, reviewed and then sent to the server."""

import random
from contextlib import closing

import pytest

from airflow_provider_omgov.addons.sdk_workflows.protection import protections
from airflow_provider_omgov.openmetadata.http import Endpoint, Http
from airflow_provider_omgov.openmetadata.sdk_process.writes import AssetWrites
from airflow_provider_omgov.openmetadata.server import Server
from tests.addons.sdk_workflows.test_protection import SENSITIVE, om, restrict  # noqa: F401
from tests.support.payloads import add, column, label, ref, tags_of

# ruff: noqa: F811 (the imported fixtures)

T = "sales.t"


@pytest.fixture
def server(bot):
    with closing(Http(Endpoint(url=bot.url, token=bot.token))) as http:
        yield Server(http)


@pytest.fixture
def send(bot, server):
    """Returns the objections. Each request is a run of its own."""

    def send(method, path, body, overrides=False):
        reviewed = AssetWrites(server, protections(server)).review(method, path, body, overrides=overrides)
        if reviewed.body:
            assert not bot.ok(method, path + "?overrideMetadata=true" * overrides, reviewed.body).get("failedRequest")
        return [it.detail for it in reviewed.refusals]

    return send


@pytest.fixture
def put(send, schema):
    def put(*columns, overrides=False, **fields):
        row = {"name": "t", "databaseSchema": schema["fullyQualifiedName"], "columns": list(columns), **fields}
        return send("PUT", "/tables/bulk", [row], overrides)

    return put


def struct(name, *children):
    return {"name": name, "dataType": "STRUCT", "dataTypeDisplay": "struct", "children": list(children)}


@pytest.mark.parametrize(
    ("service", "route", "fields"),
    [
        ("Messaging", "/topics/bulk", {"partitions": 1}),
        ("Dashboard", "/dashboards", {}),
        ("Dashboard", "/dashboard/datamodels", {"dataModelType": "SupersetDataModel", "columns": [column("a")]}),
        ("Pipeline", "/pipelines", {}),
        ("Storage", "/containers", {}),
    ],
)
def test_a_new_asset_of_any_kind_is_hidden_if_selected(send, restrict, admin, person, unique, service, route, fields):
    restrict(table="hr.*")
    send("PUT", f"/services/{service.lower()}Services", {"name": unique, "serviceType": f"Custom{service}"})
    for name in ("hr.pay", "menu"):
        body = {"name": name, "service": unique, **fields}
        send("PUT", route, [body] if "bulk" in route else body)
    route = route.removesuffix("/bulk")
    made = admin.ok("GET", f"{route}?service={unique}")["data"]
    assert {it["name"]: person("GET", f"{route}/{it['id']}").status_code for it in made} == {"hr.pay": 403, "menu": 200}


def test_a_container_inside_a_hidden_one_is_hidden(send, restrict, admin, person, unique):
    restrict(table="hr")
    send("PUT", "/services/storageServices", {"name": unique, "serviceType": "CustomStorage"})
    send("PUT", "/containers", {"name": "hr", "service": unique})
    parent = admin.ok("GET", f"/containers/name/{unique}.hr")
    send("PUT", "/containers", {"name": "pay", "service": unique, "parent": ref(parent, "container")})
    assert person("GET", f"/containers/name/{unique}.hr.pay").status_code == 403


def test_a_topics_renamed_field_keeps_its_tag(send, admin, unique):
    def topic(name, **more):
        fields = [{"name": name, "dataType": "STRING", **more}]
        return {"name": "t", "service": unique, "partitions": 1, "messageSchema": {"schemaFields": fields}}

    admin.ok("PUT", "/services/messagingServices", {"name": unique, "serviceType": "CustomMessaging"})
    admin.ok("PUT", "/topics", topic("ssn", tags=[label(SENSITIVE)]))
    send("PUT", "/topics/bulk", [topic("tax_id")])
    [field] = admin.ok("GET", f"/topics/name/{unique}.t?fields=tags")["messageSchema"]["schemaFields"]
    assert (field["name"], tags_of(field)) == ("tax_id", [SENSITIVE])


class TestOverwriting:
    """`overrideMetadata` and dbt replace tags, but not these."""

    @pytest.fixture(autouse=True)
    def table(self, put, restrict, om):
        put(column("ssn"), column("pay"))
        restrict()
        om.tag(T, SENSITIVE, "ssn")
        self.term = om.define_term("Salary", tags=[label(SENSITIVE)])
        om.tag(T, self.term, "pay", source="Glossary")
        yield
        assert f"{om.service}.Hidden" in om.tags(T)
        assert (om.tags(T, "ssn"), SENSITIVE in om.tags(T, "pay")) == ([SENSITIVE], True)

    def test_a_put(self, put, om, server_version):
        if server_version < (2, 0):
            pytest.skip("this server never replaces tags in a PUT")
        theirs = [label("PII.NonSensitive")]
        put(*(column(it) | {"tags": theirs} for it in ("ssn", "pay")), tags=[label("Tier.Tier1")], overrides=True)
        assert "Tier.Tier1" in om.tags(T)

    def test_a_patch(self, send, om):
        operations = [
            {"op": "replace", "path": "/tags/0/tagFQN", "value": "Tier.Tier1"},
            add("/columns/0/tags", [label("PII.NonSensitive")]),
            {"op": "remove", "path": "/columns/1/tags"},
        ]
        send("PATCH", f"/tables/{om.table(T)['id']}", operations)
        assert "Tier.Tier1" in om.tags(T)

    def test_a_dbt_model(self, send, om):
        columns = [column("SSN") | {"tags": [label("PII.NonSensitive")]}]
        model = {"modelType": "DBT", "columns": columns, "tags": [label("Tier.Tier1")]}
        send("PUT", f"/tables/{om.table(T)['id']}/dataModel", model)
        assert "Tier.Tier1" in om.tags(T)


@pytest.mark.parametrize("after", [struct("human", column("ssn")), column("person", "JSON")])
def test_a_struct_that_changes_stands_for_its_sensitive_field(put, om, after):
    put(struct("person", column("ssn")))
    om.tag(T, SENSITIVE, "person.ssn")
    assert put(after) == []
    assert om.tags(T, after["name"]) == [SENSITIVE]


def test_a_new_name_is_not_taken_to_be_harmless(put, om):
    put(column("city"))
    om.tag(T, "PII.NonSensitive", "city")
    om.tag(T, "PersonalData.Personal", "city")
    put(column("town"))
    assert om.tags(T, "town") == ["PersonalData.Personal"]


@pytest.mark.parametrize("seed", range(25))
def test_the_sensitive_values_stay_tagged_or_the_write_is_refused(put, server, om, seed):
    """Columns are renamed, retyped, added, dropped and shuffled. The one that holds `ssn` is never dropped."""
    chance = random.Random(seed)
    columns = {name: column(name) for name in ("ssn", "a", "b", "c")}
    put(*columns.values())
    om.tag(T, SENSITIVE, "ssn")
    for step in range(chance.randint(1, 3)):
        key = chance.choice(["ssn", *columns])
        match chance.choice(["rename", "case", "retype", "add", "drop"]):
            case "rename":
                columns[key] |= {"name": f"renamed{step}"}
            case "case":
                columns[key] |= {"name": columns[key]["name"].swapcase()}
            case "retype":
                columns[key] |= {"dataType": "STRING"}
            case "drop" if key != "ssn":
                del columns[key]
            case _:
                columns[f"new{step}"] = column(f"new{step}")
    refused = put(*chance.sample(list(columns.values()), len(columns)))
    server.assets.update(server.assets.find("table", om.fqn(T)), protections(server)().settle)
    stored = {it["name"].lower(): tags_of(it) for it in om.table(T)["columns"]}
    assert stored["ssn" if refused else columns["ssn"]["name"].lower()] == [SENSITIVE]
