import pytest
from markdown_it import MarkdownIt

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.review import LOG_WIDTH, as_markdown, as_paragraph
from airflow_provider_omgov.operators import BulkTagOperator, CurateOperator, EmitLineageOperator, IngestTablesOperator
from tests.support.payloads import column
from tests.support.tasks import counts, fails, run


class XComs(dict):
    def xcom_push(self, key, value):
        self[key] = value


def planned(operator, **arguments):
    xcoms = XComs()
    operator(task_id="plan", dry_run=True, **arguments).execute({"ti": xcoms})
    return xcoms


@pytest.fixture
def tagging(put_table, unique):
    put_table("a", [column(f"mail{index}") for index in range(12)])
    return {"select": Selector(service=unique, column="mail*"), "tags": ["PII.Sensitive"], "ownership_mark": "shared"}


def test_an_approved_plan_is_applied_despite_unrelated_edits(tagging, om):
    xcoms = planned(BulkTagOperator, **tagging)
    assert om.fqn("sales.a") in xcoms["plan_markdown"]
    om.edit("sales.a", description="Unrelated")
    assert counts(run(BulkTagOperator, approved_plan=xcoms["plan_fingerprint"], **tagging)) == {"updated": 1}


@pytest.mark.parametrize("change", ["another table", "a column past those that the summary names"])
def test_a_plan_that_has_changed_is_refused(tagging, put_table, proxy, change):
    approved = planned(BulkTagOperator, **tagging)["plan_fingerprint"]
    if change == "another table":
        put_table("b", [column("mail")])
    else:
        put_table("a", [column(f"mail{index}") for index in (*range(9), 99, 10, 11)])
    failure = fails(BulkTagOperator, approved_plan=approved, **tagging)
    assert ("no longer the one" in failure.message, failure.retried, proxy.writes) == (True, False, [])


def test_an_approval_that_renders_to_nothing_approves_nothing(tagging, proxy):
    task = BulkTagOperator(task_id="apply", approved_plan="{{ missing }}", **tagging)
    task.approved_plan = None
    with pytest.raises(Exception, match="no longer the one"):
        task.execute({})
    assert proxy.writes == []


def test_what_a_summary_leaves_out_still_counts(lake, iceberg, ingest, om):
    lake.create("sales.a", comment="v1")
    lake.create("sales.b")
    first = planned(IngestTablesOperator, source=iceberg)
    assert planned(IngestTablesOperator, source=iceberg) == first
    lake.alter("sales.a", comment="v2")
    assert planned(IngestTablesOperator, source=iceberg)["plan_fingerprint"] != first["plan_fingerprint"]
    ingest()
    edges = ([Edge(om.fqn("sales.a"), om.fqn("sales.b"), sql=sql)] for sql in ("select a", "select b"))
    assert len({planned(EmitLineageOperator, edges=it)["plan_fingerprint"] for it in edges}) == 2


@pytest.mark.parametrize("name", ["[x](https://example.com)", "<img src=x>", "a\n```\n# b", "````", "**b** _i_"])
def test_names_stay_text_in_the_markdown(name):
    plan = Plan(stages=[[Step([Change(name, "updated", name)], list)]])
    blocks = MarkdownIt().parse(as_markdown(plan))
    assert [block.type for block in blocks] == ["paragraph_open", "inline", "paragraph_close", "fence"]
    assert (blocks[1].content, blocks[3].content.count(name.replace("\n", " "))) == ("**The plan:** 1 updated", 2)


def test_a_long_plan_says_how_much_it_leaves_out():
    text = as_markdown(Plan(stages=[[Step([Change(f"표{index}", "updated") for index in range(5000)], list)]]))
    assert f"and {5000 - text.count('표')} more" in text
    assert len(text.encode()) < 2**16


def test_a_value_that_a_person_sets_after_the_approval_is_not_overwritten(put_table, om, person, team, unique):
    put_table()
    curating = {"select": Selector(service=unique), "owners": [team], "overwrite": True, "ownership_mark": "shared"}
    approved = planned(CurateOperator, **curating)["plan_fingerprint"]
    om.edit("sales.t", owners=[{"id": person.id, "type": "user"}])
    assert "no longer the one" in fails(CurateOperator, approved_plan=approved, **curating).message
    assert f"owners = {team} (was {person.name})" in planned(CurateOperator, **curating)["plan_markdown"]


def test_a_long_change_is_logged_under_its_name_in_lines_that_fit():
    reason = "line 3 has too few fields; " + "do this and that, " * 20 + "or exclude it"
    change = Change('files.default.b."in/a.csv"', "failed", f"s3://b/in/a.csv: {reason}")
    name, *lines = as_paragraph(change).splitlines()
    assert (name, " ".join(map(str.strip, lines))) == (f"failed    {change.entity}", reason)
    assert max(map(len, lines)) <= LOG_WIDTH
    assert as_paragraph(Change("a", "updated", "+PII.Sensitive")) == "updated   a: +PII.Sensitive"
