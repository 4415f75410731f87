"""Today's code finishes each rename and column change that the release left half done, and loses nothing.

The release is killed after each of its writes. Only what a person sees is checked, never how the state is laid out.

Every kill is followed by people's edits. To save time, only every fourth is also tried without them; after a change
to renames, set OMGOV_EVERY_KILL=1 to try all of those too.
"""

import os
from urllib.parse import quote

import pytest

from tests.released.half_done import DAILY, ORDERS, OWN_COLUMN, PURCHASES, RAW, RETURNS, STORIES, declare_edge, ingest
from tests.released.replay import kill_points, read_log
from tests.support.payloads import add, chosen, label, tags_of

FIELDS = "certification,columns,customMetrics,dataProducts,domains,extension,owners,tableProfilerConfig,tags"


def killed(name):
    """Runs a test at each kill point of this story's log."""
    log = read_log(name)
    cases = [
        pytest.param(name, log[:end], edits, id=f"after_{writes}_writes{'-edited' * edits}")
        for writes, end in enumerate(kill_points(log))
        for edits in (False, True)
        if edits or writes % 4 == 3 or os.environ.get("OMGOV_EVERY_KILL")
    ]
    return pytest.mark.parametrize(("story", "log", "edits"), cases)


@pytest.fixture
def om(reopen, story, log):
    STORIES[story].change(STORIES[story].lake())
    return reopen(log)


def read(om, key):
    """The table, if a person sees one under this name."""
    reply = om.admin("GET", f"{om.route(key)}?fields={FIELDS}")
    return reply.json() if reply.ok else None


def curation(om, key):
    """What goes with a table wherever it goes, without the empty values."""
    table = read(om, key)
    found = {name: [it["name"] for it in table.get(name, ())] for name in ("owners", "domains")}
    found |= {"profiler": chosen(table.get("tableProfilerConfig"))}
    for name, part in {"table": table, **{it["name"]: it for it in table["columns"]}}.items():
        found |= {
            f"{name}: description": part.get("description"),
            f"{name}: display name": part.get("displayName"),
            f"{name}: basis": part.get("extension", {}).get("basis"),
            f"{name}: tags": set(tags_of(part)),
            f"{name}: metrics": {it["name"] for it in part.get("customMetrics", ())},
        }
    return {name: value for name, value in found.items() if value}


def curation_of(key, email="email"):
    """What people gave the table that was first at this key."""
    name, own_column = key.partition(".")[2], OWN_COLUMN[key]
    return {
        "owners": [name],
        "domains": [name],
        "profiler": {"excludeColumns": [email], "sampleDataCount": len(name)},
        "table: description": f"All {name}",
        "table: basis": f"Contract on {name}",
        "table: tags": {f"ByHand.{name}", f"lake_terms.{name}"},
        f"{email}: description": f"The email of {name}",
        f"{email}: display name": f"Email of {name}",
        f"{email}: basis": f"Consent to {name}",
        f"{email}: tags": {"PII.Sensitive"},
        f"{email}: metrics": {name},
        f"{own_column}: description": f"The {own_column} of {name}",
        "total: description": f"The total of {name}",
        "total: tags": {f"ByHand.{name}"},
    }


def assert_has_attachments(om, key, *, of, email="email"):
    """The edges, test and extras of the table that was first at `of`. They stay with a name that is still in use."""
    name, table, edge = of.partition(".")[2], read(om, key), om.edge(RAW, key)
    assert (edge["description"], edge["sqlQuery"]) == (f"Fills {name}", "SELECT 1")
    assert om.links(RAW, key) == [("email", email), ("id", "total")]
    if of == ORDERS:
        assert om.links(key, DAILY) == [(email, "email")]
    assert om.tests(key) == [f"{email}.filled"]
    case = om.admin.ok("GET", f"/dataQuality/testCases/name/{quote(om.fqn(key))}.{email}.filled")
    assert case["description"] == f"Checks {name}"
    assert table["certification"]["tagLabel"]["tagFQN"] == "Certification.Gold"
    assert (table["retentionPeriod"], table["sourceUrl"]) == ("P90D", f"https://example.com/{name}")


def products(om, key):
    return [it["name"] for it in read(om, key)["dataProducts"]]


def edit_where_shown(om, table, key, column):
    """If this name shows the table, rewrite a column's description and tag it. Returns what the table must keep."""
    shown = read(om, key)
    names = [it["name"] for it in shown["columns"]] if shown else []
    if OWN_COLUMN[table] not in names:
        return {}
    text, tag = f"Edited on {table} under {key}", om.define_tag(f"{table}_as_{key}".replace(".", "_"), "ByHand")
    at = f"/columns/{names.index(column)}"
    om.admin.ok("PATCH", f"/tables/{shown['id']}", [add(f"{at}/description", text), add(f"{at}/tags/-", label(tag))])
    return {f"{column}: description": text, f"{column}: tags": {tag}}


def edit_under_both_names(om, table, new_key):
    return edit_where_shown(om, table, table, OWN_COLUMN[table]) | edit_where_shown(om, table, new_key, "id")


def finish(om):
    """Two runs may be needed. Both are green, and a third has nothing to write."""
    ingest()
    if om.writes_of(ingest):
        assert om.writes_of(ingest) == []


@killed("renamed")
def test_a_rename_is_finished(om, edits):
    edited = edit_under_both_names(om, ORDERS, PURCHASES) if edits else {}
    finish(om)
    assert om.names() == ["daily", "purchases", "raw"]
    assert curation(om, PURCHASES) == curation_of(ORDERS) | edited
    assert_has_attachments(om, PURCHASES, of=ORDERS)
    assert products(om, PURCHASES) == ["orders"]
    declare_edge(om, RAW, prune=True)
    assert om.edge(PURCHASES, DAILY) is None, "the copied edge is no longer the task's own"


@killed("name_taken")
def test_a_rename_whose_old_name_was_taken_is_finished(om, edits):
    edited = edit_under_both_names(om, ORDERS, PURCHASES) if edits else {}
    finish(om)
    assert om.names() == ["daily", "orders", "purchases", "raw"]
    assert curation(om, PURCHASES) == curation_of(ORDERS) | edited
    assert [it["name"] for it in read(om, ORDERS)["columns"]] == ["id", "email", "note", "total"]
    kept = {name: value for name, value in curation(om, ORDERS).items() if not name.startswith("note")}
    assert kept == {name: value for name, value in curation_of(ORDERS).items() if not name.startswith("fax")}
    assert_has_attachments(om, ORDERS, of=ORDERS)
    assert products(om, ORDERS) == ["orders"]


@killed("swapped")
def test_a_swap_is_finished(om, edits):
    moves = {ORDERS: RETURNS, RETURNS: ORDERS}
    edited = {old: edit_under_both_names(om, old, new) if edits else {} for old, new in moves.items()}
    finish(om)
    assert om.names() == ["daily", "orders", "raw", "returns"]
    for old, new in moves.items():
        found, arrived, left = curation(om, new), curation_of(old) | edited[old], curation_of(new)
        for name in ("table: tags", "total: tags", "email: metrics"):  # a name keeps these of its last table as well
            arrived[name] |= left[name]
        third = f"{OWN_COLUMN[old]}: tags"  # it may also keep those of the column that stood in its position
        found[third] = found.get(third, set()) - edited[new].get(f"{OWN_COLUMN[new]}: tags", set())
        assert found == {third: set()} | arrived
        assert_has_attachments(om, new, of=new)


@killed("columns_changed")
def test_a_change_of_columns_is_finished(om, edits):
    expected = curation_of(ORDERS, email="mail")
    if edits:  # on the renamed column, under the name that it has at that moment, and on the retyped one
        column = read(om, ORDERS)["columns"][1]["name"]
        for shown, name in ((column, "mail"), ("total", "total")):
            edited = edit_where_shown(om, ORDERS, ORDERS, shown)
            expected[f"{name}: description"] = edited[f"{shown}: description"]
            expected[f"{name}: tags"] |= edited[f"{shown}: tags"]
    finish(om)
    columns = [f"{it['name']} {it['dataType']}" for it in read(om, ORDERS)["columns"]]
    assert columns == ["id LONG", "mail STRING", "fax STRING", "total LONG"]
    assert curation(om, ORDERS) == expected
    assert_has_attachments(om, ORDERS, of=ORDERS, email="mail")
    assert om.table(RAW)["tableConstraints"][0]["referredColumns"] == [f"{om.fqn(ORDERS)}.mail"]
