"""Tables whose state is longer than one value of the search engine may be."""

import json
from hashlib import sha256

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import BulkTagOperator
from tests.support.payloads import add, label, tags_of
from tests.support.scripted_lake import field
from tests.support.tasks import counts, killed_after, run

PII = "PII.Sensitive"
WIDTH = 120


def text(number):
    """500 characters that hardly compress, so that a few columns make the state of thousands."""
    return " ".join(sha256(f"{number} {it}".encode()).hexdigest()[:49] for it in range(10))


def fields(count=WIDTH):
    return [field(number + 1, f"c{number}", doc=f"Comment {number}") for number in range(count)]


def longest(value):
    if isinstance(value, str):
        return len(value.encode())
    return max(map(longest, value.values() if isinstance(value, dict) else value), default=0)


@pytest.fixture
def curated(lake, ingest, om, admin):
    lake.create("sales.a", fields())
    ingest()
    edits = [add(f"/columns/{it}/description", text(it)) for it in range(WIDTH)]
    edits += [add(f"/columns/{it}/tags", [label("PII.NonSensitive")]) for it in range(WIDTH)]
    admin.ok("PATCH", f"/tables/{om.table('sales.a')['id']}", edits)

    def check(key):
        table = om.table(key)
        found = [(column["description"], list(tags_of(column))) for column in table["columns"]]
        assert found == [(text(it), ["PII.NonSensitive"]) for it in range(WIDTH)]
        assert (list(table["extension"]), json.loads(table["extension"]["omgov"])["v"]) == (["omgov"], 1)

    return check


def test_search_keeps_up_and_every_departed_column_returns(curated, lake, ingest, om, admin, proxy):
    lake.alter("sales.a", fields(1))
    ingest()
    run(BulkTagOperator, select=Selector(service=om.service), tags=[PII])
    [hit] = admin.ok("GET", f"/search/query?index=table&q={om.service}")["hits"]["hits"]
    assert (set(tags_of(hit["_source"])), len(hit["_source"]["columns"])) == ({PII, "PII.NonSensitive"}, 1)
    stored = om.table("sales.a")["extension"]
    assert sorted(stored) == ["omgov", "omgovOverflow"]
    assert longest(stored) < 32_000
    assert counts(ingest()) == {"unchanged": 1}

    lake.alter("sales.a", fields())
    ingest()
    curated("sales.a")


@pytest.mark.parametrize("writes", [1, 3])
def test_a_swap_that_is_killed_while_it_holds_snapshots_is_finished(curated, lake, iceberg, ingest, om, proxy, writes):
    lake.create("sales.z")
    ingest()
    lake.swap("sales.a", "sales.z")
    assert killed_after(writes + 1, proxy, source=iceberg)
    assert all(longest(om.table(key)["extension"]) < 32_000 for key in ("sales.a", "sales.z"))
    ingest()
    curated("sales.z")
