import gc
import json
import tracemalloc
from collections.abc import Hashable
from dataclasses import FrozenInstanceError, fields

import pytest

from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.stored import StoredAsset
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


def test_an_asset_is_whole_when_it_is_loaded():
    loaded = StoredAsset.of(table(0)).load()

    assert loaded.as_json() == table(0).as_json()
    assert loaded.state.labels == {"dag.task": {"PII.Sensitive": ["c1"]}}
    assert loaded.columns[7].newer == [7]


def test_stored_tables_take_a_tenth_of_the_memory():
    def bytes_held(keep):
        tracemalloc.start()
        held = [keep(table(number)) for number in range(100)]
        gc.collect()
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size / len(held)

    StoredAsset.of(table(0))
    assert bytes_held(StoredAsset.of) < bytes_held(lambda it: it) / 10


def test_a_selector_loads_no_table(monkeypatch):
    tagged = table(0)
    tagged.tags = tagged.columns[0].tags
    inventory = Inventory(assets=[StoredAsset.of(it) for it in (tagged, table(1), table(2))])
    monkeypatch.setattr(StoredAsset, "load", None)

    assert [it.id for it in inventory.selected(Selector(service="lake", has_tag="PII.Sensitive"))] == ["id0"]
    assert len(inventory.claimed_by("dag.task")) == 3


def test_nothing_can_change_a_stored_asset():
    original = table(0)
    stored = StoredAsset.of(original)
    original.columns.clear()
    stored.load().columns[0].tags.clear()
    with pytest.raises(FrozenInstanceError):
        stored.deleted = True

    assert stored.load().as_json() == table(0).as_json()
    assert all(isinstance(getattr(stored, it.name), Hashable) for it in fields(stored))
