"""A term that is not Approved cannot be newly applied: 2.0.8 refuses it, and 2.1.1 takes it and does not show it."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.addons.sdk_workflows.protection import protections
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.operators import BulkTagOperator, SampleDataOperator
from tests.support.measuring import csv_table
from tests.support.payloads import add, label
from tests.support.scripted_lake import field
from tests.support.tasks import counts, run

on_both = pytest.mark.parametrize("version", ["2.0.8", "2.1"])
T = "sales.t"
ID, RENAMED = field(1, "id", "long"), field(2, "mail")


@pytest.fixture
def version():
    return "2.0.8"


@pytest.fixture
def term(om):
    return om.define_term("Contact", tags=[label("PII.Sensitive")])


@pytest.fixture
def edit_term(admin, term):
    route = f"/glossaryTerms/{admin.ok('GET', f'/glossaryTerms/name/{term}')['id']}"
    return lambda **fields: admin.ok("PATCH", route, [add(f"/{name}", value) for name, value in fields.items()])


@pytest.fixture
def deprecated(lake, ingest, om, term, edit_term):
    """A table whose column `email` was given the term before it was deprecated."""
    lake.create(T)
    ingest()
    om.tag(T, term, "email", source="Glossary")
    edit_term(entityStatus="Deprecated")


def rename_column(lake, ingest):
    lake.alter(T, [ID, RENAMED])
    return T, "mail"


def rename_table(lake, ingest):
    lake.rename(T, "sales.u")
    return "sales.u", "email"


def restore_column(lake, ingest):
    lake.alter(T, [ID])
    ingest()
    lake.alter(T, [ID, field(3, "email")])
    return T, "email"


def rename_both(lake, ingest):
    rename_column(lake, ingest)
    ingest()
    return rename_table(lake, ingest)[0], "mail"


@on_both
@pytest.mark.parametrize("change", [rename_both, rename_table, restore_column])
def test_a_term_follows_its_column_once_it_is_approved(deprecated, lake, ingest, om, term, edit_term, change):
    place = change(lake, ingest)
    ingest()
    assert om.tags(*place) == ["PII.Sensitive"]
    assert counts(ingest()) == {"unchanged": 1}
    edit_term(entityStatus="Approved")
    ingest()
    kinds = {it["tagFQN"]: it["labelType"] for it in om.part(*place)["tags"]}
    assert kinds == {term: "Manual", "PII.Sensitive": "Derived"}
    assert counts(ingest()) == {"unchanged": 1}


def test_a_term_stays_where_it_is_when_other_columns_change(deprecated, lake, ingest, om, term):
    lake.alter(T, [field(1, "key", "long"), field(2, "email")])
    ingest()
    assert term in om.tags(T, "email")


def test_a_waiting_term_is_followed_when_it_is_renamed(deprecated, lake, ingest, om, term, edit_term):
    place = rename_column(lake, ingest)
    assert f"{term} waits for approval" in ingest(dry_run=True)["changes"][0]["detail"]
    ingest()
    renamed = edit_term(name="Address", entityStatus="Approved")["fullyQualifiedName"]
    ingest()
    assert om.tags(*place) == ["PII.Sensitive", renamed]


def test_a_waiting_term_is_forgotten_when_it_is_deleted(deprecated, lake, ingest, om, admin, term):
    place = rename_column(lake, ingest)
    ingest()
    admin.ok("DELETE", f"/glossaryTerms/name/{term}?hardDelete=true")
    ingest()
    assert (om.tags(*place), counts(ingest())) == ([], {"unchanged": 1})


def test_a_persons_later_tag_beats_a_waiting_term(deprecated, lake, ingest, om, edit_term):
    place = rename_column(lake, ingest)
    ingest()
    om.edit(*place, tags=[label("PII.NonSensitive")])
    edit_term(entityStatus="Approved")
    ingest()
    assert (om.tags(*place), counts(ingest())) == (["PII.NonSensitive"], {"unchanged": 1})


@on_both
def test_a_declared_term_is_reported_until_it_is_approved(put_table, om, unique, term, edit_term, proxy):
    put_table()
    edit_term(entityStatus="Draft")
    arguments = {"select": Selector(service=unique), "tags": [term, "Tier.Tier1"]}
    run(BulkTagOperator, **arguments)
    assert om.tags(T) == ["PII.Sensitive", "Tier.Tier1"]
    proxy.reset()
    assert (counts(run(BulkTagOperator, **arguments)), proxy.writes) == ({"skipped": 1}, [])
    edit_term(entityStatus="Approved")
    run(BulkTagOperator, **arguments)
    assert om.tags(T) == ["PII.Sensitive", "Tier.Tier1", term]


@pytest.mark.parametrize("version", ["2.1"])
def test_a_withdrawn_term_does_not_appear_when_it_is_approved(put_table, om, unique, term, edit_term):
    put_table()
    edit_term(entityStatus="Draft")
    run(BulkTagOperator, select=Selector(service=unique), tags=[term])
    run(BulkTagOperator, select=Selector(service=unique), tags=["Tier.Tier1"], prune=True)
    edit_term(entityStatus="Approved")
    run(BulkTagOperator, select=Selector(service=unique), tags=["Tier.Tier1"], prune=True)
    assert om.tags(T) == ["Tier.Tier1"]


def test_a_waiting_term_masks_samples(bucket, files, om, unique, term, edit_term):
    key = csv_table(bucket, files, "id,plan\n1,hush\n2,hush\n")
    edit_term(entityStatus="Draft", tags=[])
    run(BulkTagOperator, select=Selector(service=unique, column="plan"), tags=[term])
    run(SampleDataOperator, source=files, sensitive_tags=[term])
    assert len(rows := om.sample(key)["rows"]) == 2
    assert "hush" not in str(rows)


def test_a_test_with_such_a_term_follows_its_column(deprecated, lake, ingest, om, admin, edit_term, term):
    edit_term(entityStatus="Approved")
    case = om.add_test(T, "id")
    admin.ok("PATCH", f"/dataQuality/testCases/{case['id']}", [add("/tags", [label(term, source="Glossary")])])
    edit_term(entityStatus="Deprecated")
    lake.alter(T, [field(1, "key", "long"), field(2, "email")])
    ingest()
    assert om.tests(T) == ["key.filled"]


def test_a_field_in_a_renamed_struct_stays_sensitive(lake, ingest, om, term, edit_term):
    lake.create(T, [field(1, "home", [field(2, "email")])])
    ingest()
    om.tag(T, term, "home.email", source="Glossary")
    edit_term(entityStatus="Deprecated")
    lake.alter(T, [field(1, "contact", [field(2, "email")])])
    ingest()
    assert (om.tags(T, "contact.email"), counts(ingest())) == (["PII.Sensitive"], {"unchanged": 1})


def test_a_stock_workflow_notes_the_term_of_a_renamed_column(deprecated, om, term):
    with OpenMetadataHook().server() as server:
        stored = server.assets.find("table", om.fqn(T))
        draft = stored.clone()
        draft.columns[1].name, draft.columns[1].tags = "mail", []
        assert protections(server)()(stored, draft) == []
    assert [it.tag for it in draft.columns[1].stored_labels] == ["PII.Sensitive"]
    assert [it["tagFQN"] for it in draft.state.waiting["mail"]] == [term]
