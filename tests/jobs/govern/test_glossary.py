import csv
import io
import random

import pytest

from airflow_provider_omgov.jobs.govern.glossary.offline import check_rows
from airflow_provider_omgov.jobs.govern.glossary.rows import read_rows
from airflow_provider_omgov.operators import ImportGlossaryOperator
from airflow_provider_omgov.spec.jobs import GlossarySpec
from tests.support.glossary import Glossary
from tests.support.payloads import ref, tags_of
from tests.support.proxy import Reply, lose_reply
from tests.support.tasks import counts, fails

OLD_LAYOUT = "parent,name*,displayName,description,synonyms,relatedTerms,references,tags,reviewers,owner,glossaryStatus,color,iconURL,extension"  # noqa: E501
NEW_LAYOUT = OLD_LAYOUT.replace("extension", "domains,extension")


@pytest.fixture
def glossary(admin, unique, tmp_path):
    return Glossary(admin, unique, tmp_path / "terms.csv")


def in_layout(layout, *rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, layout.split(","))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def test_parents_may_be_plain_or_full_and_come_in_any_order(glossary, proxy):
    text = "parent,name\nNet,Deep\nSales,Net\n<G>.Sales,Gross\nSales.Gross,v1.2\nv1.2,Last\n,Sales\n"
    planned = glossary.load(text, dry_run=True)
    assert (counts(planned), proxy.writes) == ({"created": 6}, [])
    assert glossary.load(text) == planned
    assert glossary.paths() == [
        "Sales",
        "Sales.Gross",
        'Sales.Gross."v1.2"',
        'Sales.Gross."v1.2".Last',
        "Sales.Net",
        "Sales.Net.Deep",
    ]
    proxy.reset()
    assert (counts(glossary.load(text)), proxy.writes) == ({"unchanged": 6}, [])


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_in_any_order_lands_as_it_is(glossary, seed):
    rng, paths = random.Random(seed), [()]
    for index in range(15):
        paths.append((*rng.choice(paths), f"t{index}"))
    spellings = [lambda it: it[-1], ".".join, lambda it: ".".join(("<G>", *it))]
    rows = [f"{rng.choice(spellings)(path[:-1]) if path[:-1] else ''},{path[-1]}\n" for path in paths[1:]]
    glossary.load("parent,name\n" + "".join(rng.sample(rows, len(rows))))
    assert glossary.paths() == sorted(".".join(path) for path in paths[1:])


@pytest.mark.parametrize("parent", ["1.2 Sales", "<G>.Top.1.2 Sales", "Top.1.2 Sales", '"<G>.Top.""1.2 Sales"""'])
def test_a_dot_in_a_parents_name_needs_no_quotes(glossary, parent):
    glossary.load(f"parent,name,relatedTerms\n{parent},Net,\nTop,1.2 Sales,\n,Top,\n,v2.0,\n<G>.v2.0,Gross,{parent}\n")
    assert {'Top."1.2 Sales".Net', '"v2.0".Gross'} < set(glossary.paths())
    assert glossary.related('"v2.0".Gross') == ["1.2 Sales"]


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        *((column, "a\0b", "NUL") for column in ("description", "displayName", "synonyms", "color", "extension")),
        ("synonyms", "a::b", "a synonym must"),
        ("synonyms", "x" * 257, "a synonym must"),
        ("references", "Wiki;https://example.com/a|b", "references must"),
    ],
)
def test_what_the_server_would_refuse_is_found_before_any_write(glossary, proxy, column, cell, words):
    message = glossary.refusal(f"name,{column}\nFirst,\nSecond,{cell}\n").message
    assert ("line 3" in message, words in message, proxy.writes) == (True, True, [])


@pytest.mark.parametrize(("terms", "root", "words"), [(2000, "", "limit of 50 levels"), (45, "Nobody", "own ancestor")])
def test_a_long_chain_of_parents_is_refused(glossary, terms, root, words):
    rows = "".join(f"t{n + 1},t{n}\n" for n in range(terms))
    assert words in glossary.refusal(f"parent,name\n{rows}{root},t{terms}\n").message


def test_a_parent_in_another_glossary_is_moved_only_on_request(glossary):
    text = "parent,name\n,Sales\nOld.Sales,Net\n"
    assert (
        'line 3: its parent "Old.Sales" is in another glossary; set former_name="Old"' in glossary.refusal(text).message
    )
    glossary.load(text, former_name="Old")
    assert glossary.paths() == ["Sales", "Sales.Net"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Name;Description\r\n매출;판매 금액, 세금 포함\r\n;\r\n순이익;비용을 뺀 금액\r\n", "cp949"),
        ('Term ,Definition,,\n매출 ,"판매 금액, 세금 포함",,\n순이익,,,\n', "utf-8-sig"),
        ("name*\tdescription\n매출\t판매 금액, 세금 포함\n순이익\n", "utf-16"),
        ('Our terms,\n,\nname,description\n매출,"판매 금액, 세금 포함"\n순이익,\n', "utf-8"),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it(glossary, text, encoding):
    glossary.load(text, encoding)
    assert (glossary.paths(), glossary.term("매출")["description"]) == (["매출", "순이익"], "판매 금액, 세금 포함")


@pytest.mark.needs("a term's entityStatus")
def test_every_column_of_the_export_arrives(glossary, admin, person, team, unique, proxy):
    admin.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    term_type, text = (admin.ok("GET", f"/metadata/types/name/{name}") for name in ("glossaryTerm", "string"))
    admin.ok(
        "PUT",
        f"/metadata/types/{term_type['id']}",
        {"name": "source", "description": "d", "propertyType": ref(text, "type")},
    )
    row = {
        "name*": "Net",
        "displayName": "Net sales",
        "description": "Two\nlines",
        "synonyms": "NS; turnover",
        "relatedTerms": "<G>.Gross",
        "references": "Wiki;https://example.com/net",
        "tags": "PII.Sensitive",
        "reviewers": f"user:{person.name}",
        "owner": f"team:{team}",
        "glossaryStatus": "Deprecated",
        "color": "#112233",
        "iconURL": "https://example.com/i.svg",
        "domains": unique,
        "extension": '"source:ERP; v2";"omgov:{""v"":1}"',
    }
    text = in_layout(NEW_LAYOUT, row, {"name*": "Gross", "relatedTerms": "Net"})
    glossary.load(text)
    term = glossary.term("Net")
    assert [term[name] for name in ("displayName", "description", "synonyms", "entityStatus")] == [
        "Net sales",
        "Two\nlines",
        ["NS", "turnover"],
        "Deprecated",
    ]
    assert [[it["name"] for it in term[name]] for name in ("references", "reviewers", "owners", "domains")] == [
        ["Wiki"],
        [person.name],
        [team],
        [unique],
    ]
    assert (tags_of(term), term["style"]["color"], term["extension"]["source"]) == (
        ["PII.Sensitive"],
        "#112233",
        "ERP; v2",
    )
    assert (glossary.related("Net"), glossary.related("Gross")) == (["Gross"], ["Net"])
    proxy.reset()
    assert (counts(glossary.load(text)), proxy.writes) == ({"unchanged": 2}, [])


@pytest.mark.parametrize("layout", ["name*,description", OLD_LAYOUT, NEW_LAYOUT], ids=["few", "old", "new"])
@pytest.mark.needs("a term's entityStatus")
def test_fields_that_the_file_lacks_stay(glossary, admin, person, unique, layout):
    admin.ok("PUT", "/glossaries", {"name": unique, "description": "d"})
    body = {"glossary": unique, "name": "Net", "description": "old", "displayName": "N", "synonyms": ["NS"]}
    admin.ok("PUT", "/glossaryTerms", {**body, "owners": [ref(vars(person), "user")]})
    domain = admin.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    glossary.edit("Net", domains=[ref(domain, "domain")])
    before = glossary.term("Net")
    glossary.load(in_layout(layout, {"name*": "Net", "description": "new"}))
    after = glossary.term("Net")
    stamps = {"version", "updatedAt", "updatedBy", "changeDescription", "incrementalChangeDescription", "extension"}
    assert {name for name in after.keys() - stamps if before.get(name) != after[name]} == {"description"}
    assert after["entityStatus"] == "Approved"


def test_a_file_with_no_parents_updates_a_nested_term_where_it_is(glossary):
    glossary.load("parent,name\n,Sales\nSales,Net\n")
    glossary.load("name,description\nNet,new\n")
    assert (glossary.paths(), glossary.term("Sales.Net")["description"]) == (["Sales", "Sales.Net"], "new")


def test_importing_the_same_file_again_keeps_what_people_edited_since(glossary):
    text = "name,description,synonyms,relatedTerms\nNet,{},{},{}\nA,a,,\nB,b,,\n"
    glossary.load(text.format("v1", "x;y", "A"))
    glossary.edit("Net", description="mine", synonyms=["x", "by hand"])
    [change] = glossary.load(text.format("v1", "x;y", "A"))["changes"]
    assert (change["action"], "description, synonyms" in change["detail"]) == ("skipped", True)
    glossary.load(text.format("v1", "y;z", "B"))
    assert (glossary.term("Net")["description"], glossary.term("Net")["synonyms"]) == ("mine", ["by hand", "z"])
    assert glossary.related("Net") == ["B"]
    glossary.load(text.format("v1", "y;z", "B"), force=True)
    assert (glossary.term("Net")["description"], sorted(glossary.term("Net")["synonyms"])) == (
        "v1",
        ["by hand", "y", "z"],
    )


@pytest.mark.needs("the finer permissions of 1.12")
def test_changing_a_display_name_takes_a_token_that_may(glossary):
    glossary.load("name,displayName\nNet,One\n")
    assert "EditDisplayName" in glossary.refusal("name,displayName\nNet,Two\n").message
    glossary.load("name,displayName\nNet,Two\n", openmetadata_conn_id="as_admin")
    assert glossary.term("Net")["displayName"] == "Two"


def test_every_error_is_named_by_line_before_any_write(glossary, proxy):
    rows = {
        ",Sales,,": None,
        "Sale,Net,,": 'did you mean "Sales"',
        ",Sales,,,": "on line 2 too",
        "B,A,,": "own ancestor",
        "A,B,,": "own ancestor",
        ",,PII.Sensitive,": "a name must have",
        ",C,PII.Sensitiv,": 'did you mean "PII.Sensitive"',
        ",D,,nobody": 'no user or team "nobody"',
        "Sales,X,,": None,
        "C,X,,": "has that name",
        ",d,,": "differ by more than case",
        ",E,,team:Organization": "only a Group",
        "X,Y,,": "could be C.X or Sales.X",
    }
    failure = glossary.refusal("parent,name,tags,owner\n" + "\n".join(rows))
    reasons = {int(it["entity"].rpartition(" ")[2]): it["reason"] for it in failure.report["failures"]}
    expected = {line: said for line, said in enumerate(rows.values(), start=2) if said}
    assert {line: expected.get(line) in reason for line, reason in reasons.items()} == dict.fromkeys(expected, True)
    assert (proxy.writes, failure.retried) == ([], False)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name,descripton\na,b\n", 'did you mean "description"'),
        ("description,tags\na,b\n", 'one "name" column'),
        ("name,description\n", "allow_empty"),
    ],
)
def test_a_file_of_the_wrong_shape_is_refused(glossary, text, said):
    assert said in glossary.refusal(text).message


def test_a_file_is_checked_without_a_server():
    text = b"parent,name,status,owner\nStored,Fine,,nobody\n,a::b,,\n,C,Done,\nE,D,,\nD,E,,\nStored,Fine,,\n"
    errors = dict(check_rows(GlossarySpec(claimant="t", glossary="G", file="f"), read_rows(text, "f.csv", {})[0]))
    expected = {3: "a name must", 4: "the status", 5: "own ancestor", 6: "own ancestor", 7: "on line 2 too"}
    assert {line: expected[line] in error for line, error in errors.items()} == dict.fromkeys(expected, True)


def test_a_missing_file_is_named(unique, tmp_path):
    assert (
        "none.csv is not a file" in fails(ImportGlossaryOperator, glossary=unique, file=tmp_path / "none.csv").message
    )


def test_only_brings_a_terms_parents_along(glossary):
    glossary.load("parent,name\n,Sales\nSales,Net\n,Other\n", only="Net")
    assert glossary.paths() == ["Sales", "Sales.Net"]


def test_an_interrupted_import_is_finished_by_the_next(glossary, proxy):
    proxy.on("PATCH", "/glossaryTerms", Reply.of(500, {"message": "no"}))
    glossary.refusal(text := "name,synonyms,tags\nNet,NS,PII.Sensitive\n")
    glossary.load(text)
    assert (glossary.term("Net")["synonyms"], tags_of(glossary.term("Net"))) == (["NS"], ["PII.Sensitive"])


def test_a_new_term_of_texts_alone_takes_one_request(glossary, proxy):
    text = "name,description,synonyms,references\nNet,After tax,NS,Wiki;https://example.com/net\n"
    glossary.load(text)
    assert [it.method for it in proxy.requests if "/glossaryTerms" in it.path] == ["POST"]
    term = glossary.term("Net")
    assert (term["synonyms"], term["references"]) == (["NS"], [{"name": "Wiki", "endpoint": "https://example.com/net"}])
    assert counts(glossary.load(text)) == {"unchanged": 1}


def test_a_persons_item_stays_although_the_file_listed_it_once(glossary):
    glossary.load("name,synonyms\nNet,ours\n")
    glossary.edit("Net", synonyms=["ours", "theirs"])
    for synonyms in ("ours;theirs", "other"):
        glossary.load(f"name,synonyms\nNet,{synonyms}\n")
    assert sorted(glossary.term("Net")["synonyms"]) == ["other", "theirs"]


def test_an_empty_parent_leaves_a_term_where_it_is(glossary):
    glossary.load("parent,name\n,Sales\nSales,Net\n")
    glossary.load("parent,name,description\n,Net,new\n")
    assert glossary.paths() == ["Sales", "Sales.Net"]


def test_a_relation_stands_while_either_term_lists_it(glossary):
    glossary.load("name,relatedTerms\nA,B;C\nB,A\nC,\n")
    for _ in range(2):
        report = glossary.load("name,relatedTerms\nA,C\nB,A\nC,\n")
    assert (glossary.related("A"), counts(report)) == (["B", "C"], {"unchanged": 3})


def test_a_column_of_remarks_is_reported_and_left_out(glossary):
    report = glossary.load("name^Remarks\nNet^check\n", csv_options={"delimiter": "^"})
    assert (counts(report), report["changes"][0]["entity"]) == ({"created": 1, "skipped": 1}, "Remarks")


@pytest.mark.needs("the check of a term's name")
def test_the_server_refuses_a_name_that_its_glossary_has(glossary, bot):
    glossary.load("parent,name\n,Sales\nSales,Net\n")
    assert (
        bot("PUT", "/glossaryTerms", {"glossary": glossary.name, "name": "net", "description": "d"}).status_code == 400
    )


def test_a_description_that_the_server_rewrites_is_not_taken_for_a_persons_edit(glossary, proxy):
    glossary.load("name,description\nNet,<p>It's gross<br>less `tax`</p>\n")
    proxy.reset()
    again = glossary.load("name,description\nNet,<p>It's gross<br>less `tax`</p>\n")
    assert (counts(again), proxy.writes) == ({"unchanged": 1}, [])


def test_a_term_whose_creation_was_not_answered_is_made_once(glossary, proxy):
    proxy.on("POST", "/glossaryTerms", lose_reply)
    assert (counts(glossary.load("name,synonyms\nNet,Clear\n")), glossary.paths()) == ({"created": 1}, ["Net"])
    assert glossary.term("Net")["synonyms"] == ["Clear"]


def test_an_item_that_two_files_list_leaves_with_the_last(glossary):
    for task in ("one", "two"):
        glossary.load("name,synonyms\nNet,x;y\n", task_id=task)
    glossary.load("name,synonyms\nNet,y\n", task_id="one")
    assert glossary.term("Net")["synonyms"] == ["x", "y"]
    glossary.load("name,synonyms\nNet,y\n", task_id="two")
    assert glossary.term("Net")["synonyms"] == ["y"]


def test_another_tasks_text_is_reported_with_its_name(glossary):
    for task in ("one", "two", "one"):
        report = glossary.load(f"name,description\nNet,{task}\n", ownership_mark=task)
    assert "kept task two's edit of description" in report["changes"][0]["detail"]
