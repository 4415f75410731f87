"""What format 1 stores must open whole, and mean the same, in every later release."""

import base64
import json
import zlib

import pytest

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.values import value_digest
from airflow_provider_omgov.openmetadata import packing
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import State, as_mark, dump, from_mark, load
from airflow_provider_omgov.spec.scope import Scope

ASSET = {
    "v": 1,
    "source": {
        **{"origin": "8badae45cc78", "key": "sales.주문", "uuid": "u", "version": "e", "paths": "089077d8d02b"},
        **{"fieldIds": [1, 2], "said": ["4f0c1a9e"], "revision": 2, "movedTo": "s.d.a.b", "former": [{"name": "t"}]},
        "departed": {"a": {"name": "a"}},
        "asOf": 1767225600000,
    },
    "pending": {
        "columns": True,
        "surplus": {"a": ["X.Y"]},
        "labels": {"a": [{"tagFQN": "X.Y"}]},
        "edges": [{"stale": []}],
        "tests": {"id": "a"},
    },
    "sample": {"sensitivity": "c1b0e4a5d3f2", "data": "77aa01bc9e10"},
    "profile": {"sensitivity": "c1b0e4a5d3f2", "data": "77aa01bc9e10", "totals": {"rows": 0}, "lastCommit": 1},
    "quality": {"sensitivity": "c1b0e4a5d3f2", "tests": {"d.t": ["id.filled"]}},
    "labels": {"d.t": {"X.Y": ["", "addr.zip"]}},
    "values": {"d.t": {"owners": "0a1b2c3d"}},
    "edges": {
        "d.t": {"id": {"edge": True, "links": {"b": ["a"]}, "sql": ["77aa01bc9e10"], "pipeline": "id", "asOf": 1}}
    },
    "risks": {"d.t": [{"tag": "X.Y", "column": "b", "origin": "s.d.a.t.c", "hops": 2}]},
    "visited": {"d.t": ["table:lake.default"]},
    "reorderings": 2,
    "imported": {"d.t": {"description": ["0a1b2c3d"]}},
}
RULE = (
    "Hides service=lake. omgov:PMRGG3DBNFWXGIR2PMRGILTUEI5HWITTMVWGKY3UN5ZHGIR2LN5SE43FOJ3GSY3FEI5CE3"
    "DBNNSSE7K5FQRHIZLBNVZSEOS3EJ2CEXJMEJ2XGZLSOMRDUWZCOURF27L5FQRHIYLHEI5CEQJOIIRCYITWEI5DC7I"
)


def test_an_assets_state_opens_whole():
    state = load(State, json.dumps(ASSET), "it")
    assert json.loads(dump(state)) == ASSET
    parts = (state, state.source, state.pending, state.sample, state.profile, state.quality, state.edges["d.t"]["id"])
    assert [part.model_extra for part in parts] == [{}] * len(parts)


def test_members_of_a_later_release_are_kept():
    later = {"v": 1, "novel": [1], "sample": {"sensitivity": "s", "novel": 2}}
    assert json.loads(dump(load(State, json.dumps(later), "it"))) == later


def test_a_rules_mark_opens_whole_even_after_the_uis_editor():
    state = from_mark(f"<p>{RULE}</p>", "it")
    claim = state.claims["d.t"]
    assert (state.tag, claim.selectors, claim.users, claim.teams) == ("A.B", [{"service": "lake"}], ["u"], ["t"])
    assert RULE.endswith(as_mark(state))


def test_digests_and_shards_are_what_they_were():
    assert (digest("a", ["역", 1]), value_digest(["x"]), value_digest(2.0)) == ("7847ebff940f", "a4e99d41", "038966de")
    assert [Scope(shard=(0, 2)).in_shard(f"s.t{index}") for index in range(4)] == [True, True, False, True]


def test_what_the_first_release_marked_on_a_retired_entity_is_what_its_table_took_along():
    def source(**members):
        stored = {"v": 1, "source": {"origin": "o", "key": "a.b", "movedTo": "s.d.a.c", "copied": {"k": "m"}} | members}
        return load(State, dump(load(State, json.dumps(stored), "it")), "it").source

    assert (source().took_along, source().copied) == ({"k": "m"}, {})
    assert (source(uuid="u").took_along, source(uuid="u").copied) == ({}, {"k": "m"})


def wide(columns):
    table = Asset.new("table", "s", "d", "a", "t")
    table.state.values = {"rules": {f"description 열{it}": digest(it) for it in range(columns)}}
    return table


def read_back(properties):
    return Asset.from_reply("table", {"name": "t", "fullyQualifiedName": "s.d.a.t", "extension": properties})


@pytest.mark.parametrize(("columns", "version", "rows"), [(500, 1, 0), (1500, 2, 0), (20_000, 2, 9)])
def test_a_state_of_any_size_is_stored_in_short_values(columns, version, rows):
    stored = (table := wide(columns)).properties
    cells = [row["part"] for row in stored.get("omgovOverflow", {}).get("rows", [])]
    assert (json.loads(stored["omgov"])["v"], len(cells)) == (version, pytest.approx(rows, rel=0.25))
    assert max(len(it.encode()) for it in (stored["omgov"], *cells)) < 32_000
    assert (read_back(stored).state, read_back(stored).custom_properties) == (table.state, {})


def test_a_long_state_of_format_1_opens_and_is_packed():
    table = read_back({"omgov": dump(wide(5000).state)})
    assert (table.state, table.properties) == (wide(5000).state, wide(5000).properties)


def packed(content, level=9):
    return {"omgov": json.dumps({"v": 2, "packed": base64.b64encode(zlib.compress(content, level)).decode()})}


def test_another_compressors_output_is_not_written_again():
    stored = packed(dump(wide(1000).state).encode(), level=1)
    assert read_back(stored).properties == stored != wide(1000).properties


def test_packed_state_that_is_not_whole_is_refused(monkeypatch):
    stored = wide(10_000).properties
    rows = stored["omgovOverflow"]["rows"]
    for edited in ([], rows[1:], rows[:-1], rows[::-1], rows * 2, [{"part": 1}], None):
        assert "was edited" in read_back(stored | {"omgovOverflow": {"rows": edited}}).state_error
    assert "format 3, from a newer release" in read_back({"omgov": '{"v":3,"packed":""}'}).state_error
    assert read_back({"omgovOverflow": stored["omgovOverflow"]}).properties == {}

    monkeypatch.setattr(packing, "MAX_STATE_BYTES", 2**16)
    assert "was edited" in read_back(packed(b'{"v":1}' + b" " * 2**16)).state_error
    with pytest.raises(ConfigurationError, match="would pass"):
        wide(10_000).properties  # noqa: B018
