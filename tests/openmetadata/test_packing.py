import gc
import json
import tracemalloc

import pytest

from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.jobs.ingest.rename.succession import Succession
from airflow_provider_omgov.openmetadata import packing
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.packing import packed
from airflow_provider_omgov.spec.selector import Selector

LABEL = {"tagFQN": "PII.Sensitive", "source": "Classification", "labelType": "Manual", "state": "Confirmed"}


def table(number, width=20):
    fqn = f"lake.default.sales.t{number}"
    columns = [
        {"name": f"c{at}", "fullyQualifiedName": f"{fqn}.c{at}", "dataType": "INT", "tags": [LABEL], "newer": [at]}
        for at in range(width)
    ]
    source = {"origin": "lake", "key": f"sales.t{number}", "uuid": f"uuid{number}"}
    state = json.dumps({"v": 1, "labels": {"dag.task": {"PII.Sensitive": ["c1"]}}, "source": source})
    reply = {"id": f"id{number}", "name": f"t{number}", "fullyQualifiedName": fqn, "description": "승차 \U0001f68c"}
    return Asset.from_reply("table", reply | {"columns": columns, "extension": {"omgov": state}})


@pytest.fixture
def only_one_stays_unpacked(monkeypatch):
    monkeypatch.setattr(packing._unpacked, "getsizeof", lambda _: packing.UNPACKED_COLUMNS)


def test_an_asset_is_whole_when_it_is_unpacked(only_one_stays_unpacked):
    stand_ins = [packed(table(number)) for number in range(3)]

    assert [it.as_json() for it in stand_ins] == [table(number).as_json() for number in range(3)]
    assert stand_ins[0].state.labels == {"dag.task": {"PII.Sensitive": ["c1"]}}
    assert stand_ins[1].columns[7].newer == [7]


def test_packed_tables_take_a_tenth_of_the_memory(only_one_stays_unpacked):
    def bytes_held(keep):
        tracemalloc.start()
        held = [keep(table(number)) for number in range(100)]
        gc.collect()
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size / len(held)

    packed(table(0))
    assert bytes_held(packed) < bytes_held(lambda it: it) / 10


def test_a_shard_unpacks_no_table_of_the_others(only_one_stays_unpacked, monkeypatch):
    stand_ins = [packed(table(number)) for number in range(3)]
    monkeypatch.setattr(packing, "_unpack", None)
    stored = {it.fqn: it for it in stand_ins}

    assert Succession(stored, {}, dict.fromkeys(stored), complete=True).predecessor("new", "uuid1") is stand_ins[1]
    monkeypatch.undo()


def test_only_the_last_few_tables_stay_unpacked():
    stand_ins = [packed(table(number)) for number in range(2 * packing.UNPACKED_ASSETS)]

    assert list(packing._unpacked) == stand_ins[packing.UNPACKED_ASSETS :]


def test_a_selector_unpacks_no_table(only_one_stays_unpacked, monkeypatch):
    tagged = table(0)
    tagged.tags = tagged.columns[0].tags
    inventory = Inventory([], assets=[packed(it) for it in (tagged, table(1), table(2))])
    with monkeypatch.context() as patch:
        patch.setattr(packing, "_unpack", None)

        assert [it.id for it in inventory.selected(Selector(service="lake", has_tag="PII.Sensitive"))] == ["id0"]


def test_a_table_wider_than_all_the_room_is_not_unpacked_at_each_use():
    wide = packed(table(0, packing.UNPACKED_COLUMNS + 1))

    assert wide.columns is wide.columns


def test_a_packed_asset_refuses_an_edit_that_its_clone_takes():
    stand_in = packed(table(0))
    with pytest.raises(AttributeError):
        stand_in.description = "Trips"
    draft = stand_in.clone()
    draft.columns[0].tags = []

    assert stand_in.columns[0].tag_names == {"PII.Sensitive"}


def test_nested_columns_take_room_too():
    record = {"name": "record", "children": [{"name": f"f{at}"} for at in range(packing.UNPACKED_COLUMNS // 2)]}
    for name in "abc":
        packed(Asset.from_reply("table", {"name": name, "fullyQualifiedName": f"s.d.s.{name}", "columns": [record]}))

    assert [it.name for it in packing._unpacked.values()] == ["c"]
