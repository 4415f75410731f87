"""A table's certification, data products, followers and the like, as it is changed and renamed."""

import time
from itertools import count
from types import SimpleNamespace

import pytest

from airflow_provider_omgov.openmetadata import extras
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator
from tests.support.measuring import column_profile, csv_table
from tests.support.needs import lacks
from tests.support.payloads import add, chosen, label, ref
from tests.support.proxy import Reply
from tests.support.scripted_lake import field, plain
from tests.support.tasks import counts, fails, killed_after, run

A, NEW = "sales.a", "sales.new"
FIELDS = "certification,columns,customMetrics,dataProducts,followers,lifeCycle,tableProfilerConfig"


@pytest.fixture(autouse=True)
def _table(lake, ingest):
    lake.create(A, [*plain(), field(3, "fax")])
    ingest()


@pytest.fixture
def product(admin, unique):
    """Makes a data product in a domain of its own, and returns the fields that put a table in both."""

    def make(name):
        name = f"{unique}_{name}"
        domain = admin.ok("PUT", "/domains", {"name": name, "description": "d", "domainType": "Aggregate"})
        made = admin.ok("PUT", "/dataProducts", {"name": name, "description": "d", "domains": [name]})
        return {"domains": [ref(domain, "domain")], "dataProducts": [ref(made, "dataProduct")]}

    return make


@pytest.fixture
def furnished(om, person, product):
    if not lacks("certifications"):
        certify(om, A, "Gold")
    life = {"created": {"timestamp": 1700000000000}}
    om.edit(A, retentionPeriod="P90D", sourceUrl="https://example.com/a", lifeCycle=life, **product("one"))
    config = {
        "excludeColumns": ["email", "fax"],
        "includeColumns": [{"columnName": "email"}],
        "partitioning": {"partitionColumnName": "email"},
    }
    put(om, A, "tableProfilerConfig", config)
    put(om, A, "customMetric", {"name": "m", "expression": "select 1"})
    put(om, A, "customMetric", {"name": "m", "expression": "select 2", "columnName": "email"})
    put(om, A, "followers", person.id)
    return seen(om, A)


def put(om, key, route, body):
    om.admin.ok("PUT", f"/tables/{om.table(key)['id']}/{route}", body)


def certify(om, key, grade):
    om.edit(key, certification={"tagLabel": label(f"Certification.{grade}"), "appliedDate": 0, "expiryDate": 0})


def clear(om, key, *fields):
    om.admin.ok("PATCH", f"/tables/{om.table(key)['id']}", [{"op": "remove", "path": f"/{it}"} for it in fields])


def seen(om, key):
    table = om.admin.ok("GET", f"{om.route(key)}?fields={FIELDS}")
    metrics = (it for part in (table, *table["columns"]) for it in part["customMetrics"])
    found = {
        **{name: table.get(name) for name in ("retentionPeriod", "sourceUrl", "lifeCycle")},
        "tableProfilerConfig": chosen(table.get("tableProfilerConfig")),
        **{name: [it["name"] for it in table[name]] for name in ("dataProducts", "followers")},
        "certification": table.get("certification", {}).get("tagLabel", {}).get("tagFQN"),
        "metrics": [(it.get("columnName"), it["expression"]) for it in metrics],
    }
    return {name: value for name, value in found.items() if value}


def left(report):
    [detail] = (it["detail"] for it in report["changes"] if it["action"] == "deleted")
    return detail.partition("left on the old table: ")[2]


def interrupt(iceberg, proxy, method, path):
    proxy.on(method, path, Reply.of(500, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()


def test_a_rename_carries_all_that_the_bot_may_write(furnished, lake, ingest, om, proxy, server_version):
    lake.rename(A, NEW)
    lake.alter(NEW, [plain()[0], field(2, "mail")])
    stayed = left(ingest())
    config = furnished["tableProfilerConfig"]
    config |= {"excludeColumns": ["mail"], "includeColumns": [{"columnName": "mail"}]}
    config["partitioning"]["partitionColumnName"] = "mail"
    assert stayed == (f"follower {furnished.pop('followers')[0]}" if server_version >= (2, 0) else "")
    assert seen(om, NEW) == furnished | {"metrics": [(None, "select 1"), ("mail", "select 2")]}
    assert "copied" not in om.table(NEW)["extension"]["omgov"]
    proxy.reset()
    ingest()
    assert proxy.writes == []


@pytest.mark.parametrize("stumble", [None, "customMetric", "tableProfilerConfig"])
@pytest.mark.parametrize(("email", "fax"), [("mail", "fax"), ("fax", "email")])
def test_settings_follow_a_renamed_column(furnished, lake, ingest, om, iceberg, proxy, email, fax, stumble):
    lake.alter(A, [plain()[0], field(2, email), field(3, fax)])
    if stumble:
        proxy.on("PUT", f"/tables/{om.table(A)['id']}/{stumble}", Reply.of(500, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
    ingest()
    config = furnished["tableProfilerConfig"]
    config |= {"excludeColumns": [email, fax], "includeColumns": [{"columnName": email}]}
    config["partitioning"]["partitionColumnName"] = email
    assert seen(om, A) == furnished | {"metrics": [(None, "select 1"), (email, "select 2")]}


@pytest.mark.parametrize("key", [A, NEW])
def test_losing_the_last_included_column_does_not_include_all(lake, ingest, om, key):
    put(om, A, "tableProfilerConfig", {"includeColumns": [{"columnName": "fax"}]})
    lake.alter(A, [plain()[0], field(2, "mail")])
    if key != A:
        lake.rename(A, key)
    ingest()
    assert seen(om, key)["tableProfilerConfig"] == {"includeColumns": [], "computeColumnMetrics": False}


def test_a_column_that_the_old_name_keeps_out_is_not_profiled_under_the_new(lake, iceberg, ingest, om, proxy):
    lake.rename(A, NEW)
    lake.alter(NEW, [plain()[0], field(2, "mail")])
    interrupt(iceberg, proxy, "DELETE", "/sampleData")
    put(om, A, "tableProfilerConfig", {"excludeColumns": ["email"]})
    interrupt(iceberg, proxy, "PUT", "/tableProfilerConfig")
    assert "did not finish" in fails(ProfileTablesOperator, source=iceberg).message
    ingest()
    assert settings(om, NEW)[0] == {"excludeColumns": ["mail"]}
    assert counts(run(ProfileTablesOperator, source=iceberg, dry_run=True)) == {"created": 1}


def test_settings_that_a_person_changes_during_a_columns_rename_stay(furnished, lake, ingest, om, iceberg, proxy):
    lake.alter(A, [plain()[0], field(2, "mail")])
    proxy.on("PUT", f"/tables/{om.table(A)['id']}/tableProfilerConfig", Reply.of(500, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    put(om, A, "tableProfilerConfig", {"excludeColumns": ["id", "mail"]})
    ingest()
    assert seen(om, A)["tableProfilerConfig"]["excludeColumns"] == ["id", "mail"]


def test_a_change_a_replacement_and_a_return_keep_them(furnished, lake, ingest, om):
    assert len(furnished) == (7 if lacks("certifications") else 8)
    lake.create("sales.other")
    lake.alter(A, [*plain(), field(3, "fax", "int"), field(4, "more")], comment="New")
    ingest()
    lake.drop(A)
    ingest()
    lake.create(A, [*plain(), field(3, "fax")])
    assert "restored" in ingest()["changes"][0]["detail"]
    assert seen(om, A) == furnished


@pytest.mark.needs("certifications")
def test_the_report_names_what_stays(lake, ingest, om, admin, product, unique, monkeypatch, caplog):
    table, fields = om.table(A), product("one")
    schema = [add("/domains", fields.pop("domains")), add("/retentionPeriod", "P7D")]
    admin.ok("PATCH", f"/databaseSchemas/{table['databaseSchema']['id']}", schema)
    om.edit(A, **fields)
    certify(om, A, "Gold")
    put(om, A, "vote", {"updatedVoteType": "votedUp"})
    admin.ok("PUT", "/dataContracts", {"name": "promise", "entity": ref(table, "table")})
    lake.create("hr.new")
    ingest()
    lake.drop("hr.new")
    lake.rename(A, "hr.new")
    om.edit(A, displayName="Late")
    monkeypatch.setattr(extras, "time", SimpleNamespace(time=lambda: time.time() + 40 * 86400))
    stayed = f"display name, data contract, data product {unique}_one, votes, expired certification"
    assert left(ingest()) == stayed
    assert f"Left on {om.fqn(A)}, which is now {om.fqn('hr.new')}: {stayed}" in caplog.messages
    assert seen(om, "hr.new") == {}


@pytest.mark.needs("certifications")
def test_edits_under_each_name_of_an_unfinished_rename(furnished, lake, iceberg, ingest, om, proxy, product, unique):
    lake.rename(A, NEW)
    interrupt(iceberg, proxy, "DELETE", "/sampleData")
    om.edit(A, retentionPeriod="P1D", **product("two"))
    clear(om, A, "lifeCycle")
    refusal = Reply.of(500, {"message": "no"})
    proxy.on("PATCH", "/tables", lambda it: b"/dataProducts" in it.body and refusal, times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    certify(om, NEW, "Silver")
    clear(om, NEW, "sourceUrl")
    assert left(ingest()).startswith("source URL, certification")
    now = seen(om, NEW)
    assert (now["retentionPeriod"], now["dataProducts"]) == ("P1D", [f"{unique}_two"])
    assert (now["certification"], now.get("lifeCycle"), now.get("sourceUrl")) == ("Certification.Silver", None, None)


@pytest.mark.needs("certifications")
def test_one_that_is_set_just_before_the_old_name_goes_follows(lake, ingest, om, proxy):
    lake.rename(A, NEW)
    proxy.on("DELETE", "/tables", lambda it: None if "sampleData" in it.path else certify(om, A, "Gold"), times=2)
    ingest()
    assert seen(om, NEW) == {"certification": "Certification.Gold"}


@pytest.mark.needs("certifications")
def test_a_rename_back_does_not_revive_what_people_changed(furnished, lake, ingest, om, admin, product, unique):
    lake.rename(A, NEW)
    ingest()
    om.edit(NEW, retentionPeriod="P1D", **product("two"))
    clear(om, NEW, "certification", "lifeCycle", "sourceUrl")
    for route in ("tableProfilerConfig", "customMetric/m", "customMetric/email/m"):
        admin.ok("DELETE", f"/tables/{om.table(NEW)['id']}/{route}")
    lake.rename(NEW, A)
    assert left(ingest()) == ""
    assert seen(om, A) == {
        "retentionPeriod": "P1D",
        "dataProducts": [f"{unique}_two"],
        "followers": furnished["followers"],
    }


@pytest.mark.needs("the check of a data product's domain")
def test_a_table_that_arrives_with_another_domain_waits_for_the_data_product_to_go(lake, iceberg, ingest, om, product):
    lake.create(NEW)
    ingest()
    om.edit(A, description="First", **product("one"))
    om.edit(NEW, description="Second", domains=product("two")["domains"])
    lake.swap(A, NEW)
    assert "Data Product Domain Validation" in fails(IngestTablesOperator, source=iceberg).message
    om.edit(A, dataProducts=[])
    ingest()
    assert [om.table(key)["description"] for key in (A, NEW)] == ["Second", "First"]


def test_a_write_that_fails_is_made_by_the_next_run(lake, iceberg, ingest, om, proxy):
    put(om, A, "customMetric", {"name": "m", "expression": "select 1"})
    lake.rename(A, NEW)
    proxy.on("PUT", "/customMetric", Reply.of(500, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    assert om.names() == ["new"]
    ingest()
    assert seen(om, NEW) == {"metrics": [(None, "select 1")]}


def settings(om, key):
    found = seen(om, key)
    return found.get("tableProfilerConfig"), found.get("metrics")


def keep_out(om, key, column):
    put(om, key, "tableProfilerConfig", {"excludeColumns": [column]})
    put(om, key, "customMetric", {"name": column, "expression": key, "columnName": column})


@pytest.mark.parametrize("first", [None, A, NEW])
def test_settings_follow_a_table_whose_name_is_made_again(lake, ingest, om, first):
    keep_out(om, A, "email")
    lake.rename(A, NEW)
    lake.alter(NEW, [plain()[0], field(2, "mail")])
    lake.create(A)
    if first:
        ingest(only=first)
    ingest()
    assert settings(om, NEW) == ({"excludeColumns": ["mail"]}, [("mail", A)])
    assert settings(om, A) == ({"excludeColumns": ["email"]}, [("email", A)])
    ingest()  # a name that was taken in an earlier run lets go of what it held
    for key in (A, NEW):
        assert not any(note in om.table(key)["extension"]["omgov"] for note in ("settings", "copied", "pending"))


@pytest.mark.parametrize("first", [None, A])
def test_swapped_tables_bring_their_settings_and_each_name_keeps_out_what_it_did(lake, ingest, om, first):
    lake.create(NEW, [*plain(), field(3, "card")])
    ingest()
    put(om, A, "tableProfilerConfig", {"excludeColumns": ["email", "fax"], "profileQuery": "of a"})
    put(om, NEW, "tableProfilerConfig", {"includeColumns": [{"columnName": "email"}]})
    for key in (A, NEW):
        put(om, key, "customMetric", {"name": "m", "expression": key})
    lake.swap(A, NEW)
    if first:
        ingest(only=first)
    ingest()
    assert settings(om, NEW) == ({"excludeColumns": ["email", "fax", "id"], "profileQuery": "of a"}, [(None, A)])
    assert settings(om, A) == (
        {"includeColumns": [{"columnName": "email"}], "excludeColumns": ["email"]},
        [(None, NEW)],
    )


def test_settings_that_change_on_the_old_name_follow_again(lake, iceberg, ingest, om, admin, proxy):
    lake.create(NEW)
    ingest()
    keep_out(om, A, "email")
    lake.swap(A, NEW)
    interrupt(iceberg, proxy, "PATCH", om.table(A)["id"])
    assert settings(om, NEW) == ({"excludeColumns": ["email"]}, [("email", A)])
    admin.ok("DELETE", f"/tables/{om.table(A)['id']}/customMetric/email/email")
    keep_out(om, A, "id")
    ingest()
    assert settings(om, NEW) == ({"excludeColumns": ["id"]}, [("id", A)])


def test_a_table_that_takes_a_name_with_settings_brings_its_own(lake, ingest, om):
    lake.create(NEW)
    ingest()
    keep_out(om, A, "email")
    keep_out(om, NEW, "id")
    lake.drop(NEW)
    lake.rename(A, NEW)
    ingest()
    assert settings(om, NEW) == ({"excludeColumns": ["email", "id"]}, [("id", NEW), ("email", A)])


@pytest.mark.parametrize("meanwhile", [[], ["id"]], ids=str)
def test_a_table_is_not_profiled_until_its_settings_have_arrived(lake, iceberg, ingest, om, proxy, meanwhile):
    keep_out(om, A, "email")
    lake.rename(A, NEW)
    lake.create(A)
    proxy.on("PUT", "/tableProfilerConfig", Reply.of(500, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    put(om, A, "tableProfilerConfig", {"excludeColumns": []})
    assert "did not finish" in fails(ProfileTablesOperator, source=iceberg, only=NEW).message
    if meanwhile:
        put(om, NEW, "tableProfilerConfig", {"excludeColumns": meanwhile})
    ingest()
    assert settings(om, NEW) == ({"excludeColumns": [*meanwhile, "email"]}, [("email", A)])


@pytest.mark.needs("certifications")
def test_the_report_names_what_stays_with_a_name_in_use(lake, ingest, om, caplog):
    lake.create("sales.next")
    ingest()
    keep_out(om, A, "email")
    certify(om, A, "Gold")
    om.add_test(A, "email")
    om.draw(A, "sales.next", [])
    lake.rename(A, NEW)
    lake.create(A)
    [detail] = (it["detail"] for it in ingest()["changes"] if it["action"] == "created")
    stayed = "certification, lineage, test email.filled"
    assert detail.endswith(f"left on the old table: {stayed}")
    assert f"Left on {om.fqn(A)}, which is now {om.fqn(NEW)}: {stayed}" in caplog.messages


def test_a_table_that_returns_to_a_name_in_use_revives_no_setting(lake, ingest, om, admin):
    keep_out(om, A, "email")
    lake.rename(A, NEW)
    ingest()
    admin.ok("DELETE", f"/tables/{om.table(NEW)['id']}/customMetric/email/email")
    keep_out(om, NEW, "id")
    lake.rename(NEW, A)
    lake.create(NEW)
    ingest()
    assert settings(om, A) == ({"excludeColumns": ["id"]}, [("id", NEW)])


def test_settings_return_with_a_table_whose_column_was_renamed_meanwhile(lake, ingest, om):
    keep_out(om, A, "email")
    lake.rename(A, NEW)
    ingest()
    lake.alter(NEW, [plain()[0], field(2, "mail")])
    ingest()
    lake.rename(NEW, A)
    assert (left(ingest()), settings(om, A)) == ("", ({"excludeColumns": ["mail"]}, [("mail", A)]))


def test_a_header_that_is_renamed_in_place_stays_out_of_profiles(bucket, files, om):
    key = csv_table(bucket, files, "id,salary,age\n1,7001,30\n2,7002,40\n")
    put(om, key, "tableProfilerConfig", {"excludeColumns": ["salary"]})
    csv_table(bucket, files, "id,pay,years\n1,7001,30\n2,7002,40\n")
    run(ProfileTablesOperator, source=files)
    assert (column_profile(om, key, "pay"), column_profile(om, key, "years")["max"]) == (None, 40)


def test_a_header_that_is_renamed_in_place_is_not_let_into_profiles(bucket, files, om):
    key = csv_table(bucket, files, "id,salary,age\n1,7001,30\n")
    included = [{"columnName": "id"}, {"columnName": "age"}]
    put(om, key, "tableProfilerConfig", {"excludeColumns": ["salary"], "includeColumns": included})
    csv_table(bucket, files, "id,pay,bonus\n1,7001,30\n")
    assert settings(om, key)[0] == {"excludeColumns": ["pay"], "includeColumns": included[:1]}


@pytest.mark.parametrize("by_rename", [False, True])
def test_a_column_in_the_place_of_one_that_was_kept_out_stays_out(lake, iceberg, ingest, om, proxy, by_rename):
    """The table is replaced, and the run is cut short after each of its writes."""
    for writes in count(1):
        key = f"sales.t{writes}"
        other = f"{key}_next" if by_rename else key
        lake.create(key)
        if by_rename:
            lake.create(other, [plain()[0], field(2, "mail")])
        ingest()
        put(om, key, "tableProfilerConfig", {"excludeColumns": ["email"]})
        lake.drop(key)
        if by_rename:
            lake.rename(other, key)
        else:
            lake.create(key, [plain()[0], field(2, "mail")])
        was_cut = killed_after(writes, proxy, source=iceberg)
        ingest()
        assert settings(om, key)[0] == {"excludeColumns": ["mail"]}
        if not was_cut:
            break
    assert writes > 2


@pytest.mark.parametrize(("leaves_as", "returns_as"), ["aa", "bb", "ab", "ba"])
def test_a_column_that_was_kept_out_is_kept_out_when_it_returns(
    lake, iceberg, ingest, move, om, proxy, leaves_as, returns_as
):
    for writes in count(1):
        first, away, back = (f"sales.{it}{writes}" for it in ("a", leaves_as, returns_as))
        lake.create(first, [field(1, "id"), field(2, "email"), field(3, "secret")])
        ingest()
        put(om, first, "tableProfilerConfig", {"excludeColumns": ["email", "secret"], "sampleDataCount": 7})
        move(first, away, [field(1, "id"), field(2, "mail")])
        lake.rename(away, back)
        lake.alter(back, [field(1, "id"), field(2, "e_mail"), field(4, "Secret")])
        was_cut = killed_after(writes, proxy, source=iceberg)
        ingest()
        config = om.admin.ok("GET", f"{om.route(back)}?fields=tableProfilerConfig")["tableProfilerConfig"]
        assert (config["excludeColumns"], config["sampleDataCount"]) == (["e_mail", "Secret"], 7)
        assert "departed" not in om.table(back)["extension"]["omgov"]
        if not was_cut:
            break
    assert writes > 2


def test_a_column_that_was_let_back_into_profiles_stays_in_when_its_table_is_renamed_back(move, om):
    put(om, A, "tableProfilerConfig", {"excludeColumns": ["fax"]})
    move(A, A, plain())
    move(A, NEW, [*plain(), field(4, "fax")])
    put(om, NEW, "tableProfilerConfig", {"sampleDataCount": 7})
    move(NEW, A)
    config = om.admin.ok("GET", f"{om.route(A)}?fields=tableProfilerConfig")["tableProfilerConfig"]
    assert (config.get("excludeColumns") or [], config["sampleDataCount"]) == ([], 7)
