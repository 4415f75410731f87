"""Profiles stay with a column's name, where a tag that the column gets later would not reach them."""

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator
from tests.support.measuring import series
from tests.support.proxy import Reply
from tests.support.scripted_lake import field
from tests.support.tasks import fails

A, B = "sales.a", "sales.b"
ID, PAY, BONUS = field(1, "id"), field(2, "pay"), field(3, "bonus")


@pytest.fixture(autouse=True)
def profiled(lake, ingest, om, bot):
    lake.create(A, [ID, PAY, BONUS])
    ingest()
    at = {"timestamp": 1_700_000_000_000}
    columns = [{"name": name, "max": 7003, **at} for name in ("id", "pay", "bonus")]
    bot.ok("PUT", f"/tables/{om.table(A)['id']}/tableProfile", {"tableProfile": at, "columnProfile": columns})


def telling(om):
    return [name for name in ("id", "pay", "bonus") if series(om, A, "columnProfile", name)]


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ([ID, field(2, "wage"), BONUS], ["id", "bonus"]),
        ([ID, BONUS], ["id", "bonus"]),
        ([ID, field(2, "bonus"), field(3, "pay")], ["id"]),
        ([BONUS, field(2, "pay", "long"), ID], ["id", "pay", "bonus"]),
    ],
    ids=["renamed", "dropped", "swapped", "moved and retyped"],
)
def test_a_column_leaves_no_values_under_its_old_name(lake, ingest, om, fields, kept):
    lake.alter(A, fields)
    (planned,) = ingest(dry_run=True)["changes"]
    assert ("earlier profiles of pay" in planned["detail"]) == ("pay" not in kept)
    assert len(telling(om)) == 3
    ingest()
    assert telling(om) == kept


def test_a_column_is_not_renamed_until_they_are_gone(lake, iceberg, ingest, om, proxy):
    lake.alter(A, [ID, field(2, "wage"), BONUS])
    proxy.on("DELETE", "/profile", Reply.of(200, {}))
    assert "kept earlier profiles of its column pay" in fails(IngestTablesOperator, source=iceberg).message
    ingest()
    assert telling(om) == ["id", "bonus"]


def test_a_retired_name_gives_none_to_its_next_table(lake, ingest, om):
    lake.rename(A, B)
    ingest()
    lake.create(A, [ID, PAY, BONUS])
    ingest()
    assert telling(om) == []


@pytest.mark.parametrize("how", ["dropped and made again", "archived and made again", "renamed and back"])
def test_a_name_keeps_its_history(lake, ingest, om, how):
    if how == "dropped and made again":
        lake.drop(A)
    else:
        lake.rename(A, B)
    if how == "renamed and back":
        ingest()
        lake.rename(B, A)
    else:
        lake.create(A, [ID, PAY, BONUS])
    ingest()
    assert telling(om) == ["id", "pay", "bonus"]
