"""What format 1 stores must open whole, and mean the same, in every later release."""

import json

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.provenance.values import value_digest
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
