"""What people have curated, as rules files."""

import random
from pathlib import PurePosixPath

import pytest
import yaml

from airflow_provider_omgov import Selector
from airflow_provider_omgov import operators as op
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.rules.claims import plan_release
from airflow_provider_omgov.rules.export import export_service
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.planning import plan_rules
from airflow_provider_omgov.sandbox.server import Sandbox
from tests.rules.claims.commands import applied, curation, planned, rule_set
from tests.support.caller import Caller
from tests.support.needs import lacks
from tests.support.payloads import add, column, label, ref
from tests.support.runner import runner
from tests.support.scripted_lake import field
from tests.support.tasks import connect, run

NAMES = ["매출", "a.b", "it's", "NO", "010", "None", "['a']", "null", "con", "Con", "a/b", "..", "*", "x: y", "#1", "~"]
TEXTS = [
    *NAMES,
    "1.50",
    'He said "no"',
    "<p>하나</p>\n<ul>\n  <li>a &amp; b</li>\n</ul>",
    "one  \n\n\ttwo\r\nthree\u2028four\x85five",
    "{{ ds }} 🙂",
    "- a\n---\n<<<<<<< x\n=1+1",
    "long " * 60 + "end",
]
PROPERTIES = {"zone": "string", "days": "integer", "share": "number"}
NAMES_UNUSED = pytest.mark.needs("a server of its own")  # the seeds use the same names in different ways


def export(service, name=None):
    with runner("airflow") as it:
        return export_service(it.server, service, name)


def from_folder(folder):
    return lambda it: plan_rules(it, load_rules(folder))


def make_tables(admin, service, seed):
    """The same tables and users for the same seed. Returns the route of each entity, and those of its columns."""
    dice, made = random.Random(seed), []
    admin.ok("PUT", "/services/databaseServices", {"name": service, "serviceType": "CustomDatabase"})
    made.append(("databases", admin.ok("PUT", "/databases", {"name": "default", "service": service})))
    for name in dice.sample(NAMES, 4):
        schema = admin.ok("PUT", "/databaseSchemas", {"name": name, "database": f"{service}.default"})
        made.append(("databaseSchemas", schema))
        for table in dice.sample(NAMES, 2):
            first, second, inner = dice.sample([*NAMES, "<<"], 3)
            columns = [column(first), column(second, "STRUCT", children=[column(inner)])]
            body = {"name": table, "databaseSchema": schema["fullyQualifiedName"], "columns": columns}
            made.append(("tables", admin.ok("PUT", "/tables", body)))
    users = [admin.ok("PUT", "/users", {"name": it, "email": f"{it}@example.com"}) for it in ("010", "no")]
    return made, users


def curate_at_random(admin, service, seed):
    dice, (made, users) = random.Random(f"values {seed}"), make_tables(admin, service, seed)

    def put(route, **fields):
        return admin.ok("PUT", route, {"name": dice.choice(NAMES), "description": dice.choice(TEXTS), **fields})

    department = put("/teams", name="department", teamType="Department")
    team = put("/teams", teamType="Group", parents=[department["id"]])
    top = put("/domains", domainType="Source-aligned", owners=[ref(team, "team")])
    domain = put("/domains", domainType="Aggregate", parent=top["fullyQualifiedName"])
    product = put("/dataProducts", domains=[domain["fullyQualifiedName"]])
    classification = put("/classifications", mutuallyExclusive=dice.random() < 0.5)["fullyQualifiedName"]
    outer = put("/tags", classification=classification)["fullyQualifiedName"]
    inner = put("/tags", classification=classification, parent=outer)["fullyQualifiedName"]
    glossary = put("/glossaries", name="용어 1.0")["fullyQualifiedName"]
    broad = put("/glossaryTerms", name="broad", glossary=glossary)["fullyQualifiedName"]
    term = put("/glossaryTerms", glossary=glossary, parent=broad)["fullyQualifiedName"]
    labels = [label(outer), label(inner), label("PII.Sensitive"), label(term, source="Glossary")]
    table_type = admin.ok("GET", "/metadata/types/name/table")["id"]
    for name, kind in PROPERTIES.items():
        of_type = ref(admin.ok("GET", f"/metadata/types/name/{kind}"), "type")
        admin.ok("PUT", f"/metadata/types/{table_type}", {"name": name, "description": "d", "propertyType": of_type})

    def owners():
        return add("/owners", dice.choice([[ref(team, "team")], [ref(it, "user") for it in users]]))

    admin.ok("PATCH", f"/services/databaseServices/name/{service}", [add("/description", "None"), owners()])
    for route, entity in made:
        edits = [
            [owners()],
            [add("/domains", [ref(domain, "domain")]), add("/dataProducts", [ref(product, "dataProduct")])],
        ]
        for at in ("", "/columns/0", "/columns/1/children/0")[: 3 if route == "tables" else 1]:
            tier = [] if at else [label("Tier.Tier2")]
            edits += [
                [add(f"{at}/description", dice.choice(TEXTS))],
                [add(f"{at}/tags", dice.sample(labels + tier, 2))],
            ]
        if route == "tables":
            values = {"zone": dice.choice(TEXTS), "days": dice.choice([0, -7, 10]), "share": dice.choice([1, 2.5])}
            if lacks("fractions in custom properties"):
                del values["share"]
            certification = {"tagLabel": label("Certification.Gold"), "appliedDate": 0, "expiryDate": 0}
            certifying = [] if lacks("certifications") else [add("/certification", certification)]
            edits += [[add("/extension", values)], certifying]
        admin.ok("PATCH", f"/{route}/{entity['id']}", [it for edit in edits if dice.random() < 0.7 for it in edit])


@pytest.mark.parametrize("seed", [0, *(pytest.param(it, marks=NAMES_UNUSED) for it in range(1, 5))])
def test_an_export_changes_nothing_here_and_reproduces_the_curation_elsewhere(
    admin, unique, tmp_path, monkeypatch, seed
):
    curate_at_random(admin, unique, seed)
    curated, exported = curation(admin, unique), export(unique)
    assert [it for it in exported.omitted if not it.what.endswith("of the term") and it.what != "the term itself"] == []
    for name in exported.files:
        assert all(part[0] != "." for part in PurePosixPath(name).parts)
    assert len({name.casefold() for name in exported.files}) == len(exported.files)
    exported.write(tmp_path)

    plan = planned(from_folder(tmp_path))
    assert [it for it in plan.changes if it.kind not in ("pipeline", "notes of") and "own notes" not in it.detail] == []
    applied(from_folder(tmp_path))
    assert curation(admin, unique) == curated

    with Sandbox() as empty:
        connect(monkeypatch, "empty", conn_type="omgov", host=empty.url, password=empty.bot_token)
        make_tables(other := Caller(empty.url, empty.admin_token), unique, seed)
        applied(from_folder(tmp_path), conn_id="empty")
        assert curation(other, unique) == curated


def test_only_peoples_values_are_exported_and_the_rest_of_theirs_is_named(om, admin, iceberg, lake, unique, tmp_path):
    team = admin.ok("PUT", "/teams", {"name": unique, "teamType": "Group"})
    fields = [field(1, "id", doc="The source's."), field(2, "email")]
    lake.create("sales.t", fields, comment="The source's.", owner=team["name"])
    lake.create("sales.u", fields)
    run(op.IngestTablesOperator, source=iceberg)
    assert om.table("sales.t")["owners"]
    om.edit("sales.u", description="Overwritten.", displayName="You")
    om.edit("sales.t", "email", description="A person's.")
    om.tag("sales.t", "PersonalData.Personal", "email")
    om.edit("sales.u", "id", tags=[label("PII.Sensitive", "Automated") | {"state": "Suggested"}])
    run(op.BulkTagOperator, select=Selector(service=unique, column="email"), tags="PII.Sensitive")
    rule = {"select": {"service": unique, "table": "u"}, "tier": "Tier1", "description": "A rule's.", "overwrite": True}
    assets = {unique: {"description": "A rule's."}}
    applied(rule_set(tmp_path, name=unique, rules={"r": rule | {"properties": {"days": 1}}}, assets=assets))

    exported = export(unique)
    assert {name: yaml.safe_load(text) for name, text in exported.files.items()} == {
        "service.yaml": {"name": f"{unique}-curation"},
        "assets/default-sales.yaml": {
            "assets": {
                om.fqn("sales.t"): {
                    "columns": {"email": {"description": "A person's.", "tags": ["PersonalData.Personal"]}}
                }
            }
        },
    }
    assert exported.counts == {"descriptions": 1, "tags": 1}
    left_out = [(names.split(it.entity)[-1], it.what) for it in exported.omitted]
    assert left_out == [("u", "description"), ("u", "display name"), ("u", "tag PII.Sensitive of id")]

    with pytest.raises(ConfigurationError, match="would withdraw its work"):
        export(unique, unique)
    with pytest.raises(ConfigurationError, match=f'did you mean "{unique}"'):
        export(unique[:-1])
    (folder := tmp_path / "out").mkdir()
    (folder / "service.yaml").write_text("mine")
    with pytest.raises(ConfigurationError, match="would be overwritten"):
        exported.write(folder)
    assert [it.read_text() for it in folder.iterdir()] == ["mine"]
    assert len(exported.write(folder, overwrite=True)) == 2


def test_namesakes_of_different_kinds_and_a_long_file(admin, unique, tmp_path, monkeypatch):
    monkeypatch.setattr("airflow_provider_omgov.rules.export._FILE_CHARACTERS", 10)
    admin.ok("PUT", "/services/dashboardServices", {"name": unique, "serviceType": "CustomDashboard"})
    for route, name in (("dashboards", "sales"), ("charts", "sales"), ("charts", "costs")):
        admin.ok("PUT", f"/{route}", {"name": name, "service": unique, "description": f"One of the {route}."})
    exported = export(unique)
    assert {name: list(yaml.safe_load(text).get("assets", ())) for name, text in exported.files.items()} == {
        "assets/charts.yaml": [f"{unique}.costs"],
        "assets/charts.2.yaml": [f"chart:{unique}.sales"],
        "assets/dashboards.yaml": [f"dashboard:{unique}.sales"],
        "service.yaml": [],
    }
    exported.write(tmp_path)
    assert {it.kind for it in planned(from_folder(tmp_path)).changes} == {"pipeline"}


def test_a_file_of_an_earlier_export_cannot_bring_back_what_a_person_has_removed(om, iceberg, lake, unique, tmp_path):
    lake.create("sales.t")
    run(op.IngestTablesOperator, source=iceberg)
    om.tag("sales.t", "PersonalData.Personal")
    export(unique).write(folder := tmp_path / "out")
    om.untag("sales.t", "PersonalData.Personal")
    with pytest.raises(ConfigurationError, match=r"default-sales\.yaml would be read"):
        export(unique).write(folder, overwrite=True)


def test_the_name_of_a_released_set_is_free_again(admin, unique, tmp_path):
    admin.ok("PUT", "/services/databaseServices", {"name": unique, "serviceType": "CustomDatabase"})
    applied(rule_set(tmp_path, name=unique, assets={unique: {"description": "A rule's."}}))
    with pytest.raises(ConfigurationError, match="would withdraw its work"):
        export(unique, unique)
    applied(plan_release, [unique])
    assert export(unique, unique).name == unique
