"""Descriptions on a server that sanitizes them."""

import html
from dataclasses import replace

import pytest

from airflow_provider_omgov import QualityTest, Selector
from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.operators import BulkTagOperator, QualityTestsOperator
from tests.sources.iceberg.builder import field
from tests.support.measuring import case, iceberg_table
from tests.support.tasks import counts, run

T = "sales.t"
AWKWARD = 'A rider\'s "array<int>" = `x` 🚌'
TASK_LIST = (
    '<ul><li><label><input type="checkbox" checked><span></span></label><div><p>Check a&lt;b</p></div></li></ul>'
    "<details open>More</details><p></p>"
)
# What OWASP's Java sanitizer, which the server uses, made of each text once it was storable.
SANITIZED = {
    'it\'s "x" = a+b @me `c`': "it&#39;s &#34;x&#34; &#61; a&#43;b &#64;me &#96;c&#96;",
    "array<int> & R&D <https://e.org>": "array&lt;int&gt; &amp; R&amp;D &lt;https://e.org&gt;",
    "승차\uff08명\uff09 🚌": "승차&#xff08;명&#xff09; &#x1f68c;",
    "{{ ds }} x{": "{<!-- -->{ ds }} x{<!-- -->",
    "a<b and c>d": "a&lt;b and c&gt;d",
    "<ul><li>a<li>b</ul>": "<ul><li>a</li><li>b</li></ul>",
    "<p>Hi <span>x</span><br>y</p>": "<p>Hi x<br />y</p>",
    '<a href="https://e.org/?a=1" target="_blank">l</a>': '<a href="https://e.org/?a&#61;1">l</a>',
    "?a=1&copy=2": "?a&#61;1&amp;copy&#61;2",
}


@pytest.mark.parametrize(("text", "stored"), SANITIZED.items())
def test_a_text_is_known_again_however_it_was_stored(text, stored):
    assert gist(text) == gist(storable(text)) == gist(stored)
    assert storable(stored) == stored


def test_html_is_sent_as_it_is_and_known_again_without_what_the_server_drops():
    assert storable(TASK_LIST) == TASK_LIST
    assert gist(TASK_LIST) == gist("<ul><li><div><p>Check a&lt;b</p></div></li></ul><details>More</details><p></p>")


def test_what_a_person_made_in_the_editor_follows_a_rename_as_it_is(lake, ingest, om):
    lake.create("sales.a")
    ingest()
    om.edit("sales.a", description=TASK_LIST)
    lake.rename("sales.a", "sales.b")
    stored = om.table("sales.a")["description"]
    ingest()
    assert om.table("sales.b")["description"] == stored


def test_a_tags_description_arrives_whole(lake, ingest, om, admin, unique):
    lake.create("sales.a")
    ingest()
    tag = f"{unique}.List"
    run(BulkTagOperator, select=Selector(service=unique), tags=[tag], define={tag: AWKWARD})
    assert html.unescape(admin.ok("GET", f"/tags/name/{tag}")["description"]) == AWKWARD


def test_a_change_of_formatting_a_link_or_a_type_is_a_change():
    texts = ["list", "<b>list</b>", '<a href="/a">list</a>', '<a href="/b">list</a>', "list<int>", "list<long>"]
    assert len(set(map(gist, texts))) == len(texts)


def test_a_tables_comment_arrives_whole_and_is_followed_until_a_person_edits_it(lake, ingest, om, proxy):
    def described(comment):
        lake.alter("sales.a", comment=comment)
        ingest()
        return html.unescape(om.table("sales.a")["description"])

    lake.create("sales.a", comment=AWKWARD)
    ingest()
    assert html.unescape(om.table("sales.a")["description"]) == AWKWARD
    proxy.reset()
    assert (counts(ingest(force=True)), proxy.writes) == ({"unchanged": 1}, [])
    assert described("It's now array<long>") == "It's now array<long>"
    om.edit("sales.a", description="Mine's better")
    assert described(AWKWARD) == "Mine's better"


@pytest.mark.needs("data contracts")
def test_a_tests_and_a_contracts_description_are_written_once_and_followed(om, iceberg, lake_folder, tmp_path, proxy):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,)])
    declared, file = QualityTest(T, "columnValuesToBeNotNull", "id", name="filled"), tmp_path / "contract.yaml"

    def check(text):
        file.write_text(f"table: {T}\nname: c\ndescription: {text}\nschema: [{{name: id}}]\n", encoding="utf-8")
        run(QualityTestsOperator, source=iceberg, tests=[replace(declared, description=text)], contract=file)
        contract = om.admin.ok("GET", f"/dataContracts/entity?entityId={om.table(T)['id']}&entityType=table")
        return {html.unescape(it["description"]) for it in (contract, case(om, T, "id.filled"))}

    assert check(AWKWARD) == {AWKWARD}
    proxy.reset()
    check(AWKWARD)
    assert [path for method, path in proxy.writes if method == "PATCH"] == []
    assert check("It's new") == {"It's new"}
