"""A run with `only` reads the named tables alone, unless it has to look for a rename."""

import pytest

from tests.support.scripted_lake import field, plain
from tests.support.tasks import counts

ORDERS = "sales.orders"


@pytest.fixture
def reads(ingest, proxy):
    """Ingests the one table. Returns its outcome, the requests sent and the size of the replies."""

    def reads(**arguments):
        sizes = []

        def measure(request):
            sizes.append(len((reply := request.forward()).body))
            return reply

        proxy.reset()
        proxy.on("GET", "", measure, times=-1)
        outcome = counts(ingest(only=[ORDERS], **arguments))
        return outcome, sorted(it.target for it in proxy.requests if it.method == "GET"), sum(sizes)

    return reads


def test_one_named_table_costs_the_same_among_5_tables_and_5000(lake, ingest, reads, bot, unique):
    def fill(numbers):
        table = {"databaseSchema": f"{unique}.default.sales", "columns": [{"name": "id", "dataType": "INT"}]}
        for start in range(0, len(numbers), 500):
            bot.ok("PUT", "/tables/bulk", [table | {"name": f"t{it}"} for it in numbers[start : start + 500]])

    lake.create(ORDERS)
    ingest()
    lake.alter(ORDERS, [*plain(), field(3, "more")])
    fill(range(1, 5))
    among_few = reads(dry_run=True)
    fill(range(5, 5000))

    assert bot.ok("GET", f"/tables?database={unique}.default&limit=1")["paging"]["total"] == 5000
    assert (reads(dry_run=True), among_few[0]) == (among_few, {"updated": 1})
    outcome, requests, size = reads()
    assert (outcome, [it for it in requests if "/tables?" in it]) == ({"updated": 1}, [])
    assert size < 5 * among_few[2]


def test_a_table_with_a_new_name_is_looked_for_among_all(lake, ingest, reads, om):
    lake.create("hr.old")
    ingest()
    om.edit("hr.old", description="Mine")
    lake.rename("hr.old", ORDERS)

    assert reads()[0] == {"created": 1, "deleted": 1}
    assert om.table(ORDERS)["description"] == "Mine"
