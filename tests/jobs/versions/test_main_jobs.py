"""The main jobs on each supported line of OpenMetadata."""

import pytest

from airflow_provider_omgov import Edge, QualityTest, Selector
from airflow_provider_omgov.operators import (
    ApplyRulesOperator,
    BulkTagOperator,
    CurateOperator,
    EmitLineageOperator,
    ImportGlossaryOperator,
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)
from tests.sources.iceberg.builder import field
from tests.support.glossary import Glossary
from tests.support.measuring import column_profile, failed_rows, iceberg_table, results, series
from tests.support.tasks import counts, fails, run

PII = "PII.Sensitive"
SERIES = ("/tableProfile", "/testCaseResults/", "/failedRowsSample", "/pipelineStatus", "/status")


@pytest.fixture
def twice(proxy):
    def twice(operator, **arguments):
        """Run a task, and see that a second run writes only time series."""
        report = run(operator, **arguments)
        proxy.reset()
        run(operator, **arguments)
        assert [path for _, path in proxy.writes if not any(it in path for it in SERIES)] == []
        return report

    return twice


def test_ingest_lineage_and_rename(twice, lake, iceberg, om, unique):
    lake.create("sales.a")
    lake.create("sales.b")
    twice(IngestTablesOperator, source=iceberg)
    edge = Edge(om.fqn("sales.a"), om.fqn("sales.b"), columns={"id": "id"}, sql="select id from a")
    twice(EmitLineageOperator, edges=[edge], ownership_mark=unique)
    om.tag("sales.b", PII, "email")
    om.edit("sales.b", description="By a person")
    om.add_test("sales.b", "id")

    lake.rename("sales.b", "sales.c")
    twice(IngestTablesOperator, source=iceberg)
    assert (om.names(), om.table("sales.c")["description"]) == (["a", "c"], "By a person")
    assert (om.tags("sales.c", "email"), om.tests("sales.c")) == ([PII], ["id.filled"])
    assert om.links("sales.a", "sales.c") == [("id", "id")]
    assert om.edge("sales.a", "sales.c")["sqlQuery"] == "select id from a"


def test_sample_profile_and_test(twice, iceberg, lake_folder, om, version):
    rows = [(1, "ann@example.com"), (2, "bo@example.com"), (3, None), (4, "di@example.com")]
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long"), field(2, "email", "string")], rows)
    twice(SampleDataOperator, source=iceberg)
    sample = om.sample("sales.t")["rows"]
    assert (len(sample), "example.com" in str(sample)) == (4, False)

    size = {"profileSample": 2, "profileSampleType": "ROWS"}
    settings = size if version == "1.12" else {"profileSampleConfig": {"sampleConfigType": "STATIC", "config": size}}
    om.admin.ok("PUT", f"/tables/{om.table('sales.t')['id']}/tableProfilerConfig", settings)
    twice(ProfileTablesOperator, source=iceberg)
    assert (series(om, "sales.t")[0]["rowCount"], column_profile(om, "sales.t", "id")["valuesCount"]) == (4, 2)

    tests = [QualityTest("sales.t", "columnValuesToBeUnique", column="id", name="once")]
    twice(QualityTestsOperator, source=iceberg, tests=tests)
    assert [it["testCaseStatus"] for it in results(om, "sales.t", "id.once")] == ["Success"] * 2
    tests.append(QualityTest("sales.t", "columnValuesToBeNotNull", column="email", name="filled"))
    assert "filled" in fails(QualityTestsOperator, source=iceberg, tests=tests).message
    assert results(om, "sales.t", "email.filled")[0]["testCaseStatus"] == "Failed"
    assert "example.com" not in str(failed_rows(om, "sales.t", "email.filled"))


def test_tag_curate_and_restrict(twice, put_table, om, unique, person, team):
    put_table()
    om.edit("sales.t", "id", description="By a person")
    everything = Selector(service=unique)
    twice(BulkTagOperator, select=Selector(service=unique, column="email"), tags=[PII])
    twice(CurateOperator, select=everything, owners=[team], tier="Tier2")
    assert (om.tags("sales.t", "email"), om.tags("sales.t")) == ([PII], ["Tier.Tier2"])
    assert [it["name"] for it in om.table("sales.t")["owners"]] == [team]

    put_table("secret")
    assert person("GET", om.route("sales.secret")).ok
    admin = {"admin_conn_id": "as_admin", "enable_search_access_control": True}
    secret = Selector(service=unique, table="secret")
    twice(RestrictAccessOperator, select=secret, tag=f"{unique}_access.Secret", teams=[team], **admin)
    assert [person("GET", om.route(f"sales.{name}")).status_code for name in ("t", "secret")] == [200, 403]
    assert om.part("sales.t", "id")["description"] == "By a person"


def test_a_glossary_gains_and_loses_related_terms(twice, admin, unique, tmp_path):
    glossary = Glossary(admin, unique, tmp_path / "terms.csv")
    for related in ("Gross", "Tax"):
        text = f"name,description,relatedTerms\nGross,g,\nTax,t,\nNet,n,<G>.{related}\n"
        twice(ImportGlossaryOperator, **glossary.write(text))
        assert glossary.related("Net") == [related]


def test_a_rule_set_is_applied_and_reverted(twice, put_table, om, unique, tmp_path):
    put_table()
    om.tag("sales.t", "Tier.Tier5")
    tag = om.define_tag("Contact")
    (folder := tmp_path / "rules").mkdir()
    kept = f"name: {unique}\nrules:\n  id: {{select: {{service: {unique}, column: id}}, tags: [PII.NonSensitive]}}\n"
    added = (
        f"  email: {{select: {{service: {unique}, column: email}}, tags: [{tag}]}}\n"
        f"  tier: {{select: {{service: {unique}}}, tier: Tier1, overwrite: true}}\n"
    )
    for text, expected in ((kept + added, (["Tier.Tier1"], [tag])), (kept, (["Tier.Tier5"], []))):
        (folder / "rules.yaml").write_text(text)
        assert counts(twice(ApplyRulesOperator, rules=folder))["updated"]
        assert (om.tags("sales.t"), om.tags("sales.t", "email")) == expected
    assert om.tags("sales.t", "id") == ["PII.NonSensitive"]
