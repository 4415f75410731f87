"""What is stored and read back: the state on an entity, the patch that writes it, and Kafka's records and notes."""

import base64
import json
import zlib

import jsonpatch
from hypothesis import example, given
from hypothesis import strategies as st

from airflow_provider_omgov.addons.kafka_reports.cursor import MAX_NOTE, Position
from airflow_provider_omgov.openmetadata import state
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.patch import difference
from airflow_provider_omgov.reporter import records
from airflow_provider_omgov.reporter.envelope import Envelope, RecordError
from tests.fuzz.support import JSON, NAMES, SECRET, fuzz, garbled, mutated, or_refused, soup

STATE = {
    "v": 1,
    "source": {"origin": "o", "key": "a.t", "fieldIds": [1], "departed": {"c": {"description": "d"}}},
    "labels": {"dag.task": {"PII.Sensitive": ["", "c"]}},
    "edges": {"dag.task": {"id": {"edge": True, "links": {"c": ["d"]}}}},
    "risks": {"dag.task": [{"tag": "t", "origin": "o", "hops": 1}]},
    "fromALaterRelease": {"a": 1},
}


@fuzz(100)
@given(mutated(STATE).map(json.dumps) | garbled(json.dumps(STATE), soup(*'{}[]",:\\1', most=2)))
@example("[" * 100_000)
def test_edited_state_is_refused_or_survives_being_stored_again(text):
    with or_refused():
        stored = state.dump(state.load(state.State, text, "it"))
        assert stored is None or state.dump(state.load(state.State, stored, "it")) == stored


@fuzz(40)
@given(NAMES, st.dictionaries(NAMES, st.lists(NAMES, max_size=2), max_size=2), NAMES)
def test_a_restrictions_mark_comes_back_from_a_description(tag, claims, words):
    claims = {name: state.RestrictionClaim(users=users) for name, users in claims.items()}
    written = state.RestrictionState(tag=tag, claims=claims)
    assert state.from_mark(f"<p>{words} {state.as_mark(written)}</p>", "it") == written


@fuzz(50)
@given(garbled(state.as_mark(state.RestrictionState(tag="A.B")), soup("A", "7", " ", "=", most=3)))
def test_a_damaged_mark_is_refused_or_read(description):
    with or_refused():
        assert state.from_mark(description, "it") is None or "omgov:" in description


def labels(tags):
    return [{"tagFQN": tag, "source": "Classification", "labelType": "Manual", "state": "Confirmed"} for tag in tags]


CURATION = {
    "tags": st.lists(st.sampled_from("ABC"), unique=True).map(labels),
    "description": st.sampled_from(["", "d"]),
}
LEAF = st.fixed_dictionaries({"name": st.just("leaf"), **CURATION})
COLUMN = st.fixed_dictionaries({"name": st.sampled_from("aaab"), "children": st.tuples(LEAF).map(list), **CURATION})
TABLES = st.fixed_dictionaries(
    {
        "name": st.just("t"),
        "fullyQualifiedName": st.just("s.d.s.t"),
        "columns": st.lists(COLUMN, max_size=2),
        **CURATION,
    },
    optional={
        "extension": st.dictionaries(st.text("~/01", max_size=2), st.sampled_from([0, 1, True, "1", [1]]), max_size=2),
        "owners": st.lists(st.sampled_from([{"id": it, "type": "user"} for it in "xy"]), max_size=2),
        "locationPath": st.sampled_from(["s3://a", "s3://b"]),
    },
)


def meaning(part):
    kept = {key: value for key, value in part.items() if value}
    children = {key: list(map(meaning, kept[key])) for key in ("columns", "children") if key in kept}
    return kept | children | {"tags": {label["tagFQN"] for label in part["tags"]}}


@fuzz(80)
@given(TABLES, TABLES)
def test_a_patch_turns_one_table_into_the_other(before, after):
    patch = difference(Asset.from_reply("table", before), Asset.from_reply("table", after))
    assert meaning(jsonpatch.apply_patch(before, patch)) == meaning(after)
    assert bool(patch) == (meaning(before) != meaning(after))


@fuzz(60)
@given(st.binary(max_size=20), st.integers(0, 100), st.binary(max_size=2))
def test_only_the_bytes_that_were_signed_pass(body, at, noise):
    key = SECRET.encode()
    sealed = bytes(Envelope.seal("app", key, body))
    assert Envelope.open(sealed).body == body
    changed = sealed[:at] + noise + sealed[at + 1 :]
    with or_refused(RecordError):
        assert Envelope.open(changed).is_signed_with(key) == (changed == sealed)


TABLE = {"at": 1_700_000_000_000, "service": "s", "schema": "a", "table": "t"}
COLUMNS = [{"name": "id", "type": "int", "description": SECRET, "fields": [{"name": "x", "type": "int"}]}]
EDGE = {"source": "s.d.a.t", "target": "topic:k.t", "columns": {"a": ["b"]}, "sql": f"SELECT '{SECRET}'"}
RECORDS = [
    {"kind": "table", **TABLE, "columns": COLUMNS, "primaryKey": ["id"]},
    {"kind": "trend", **TABLE, "rows": 1},
    {"kind": "lineage", "at": TABLE["at"], "edges": [EDGE], "job": {"service": "s", "name": "j", "url": "http://a"}},
]


@fuzz(150)
@given(st.one_of(map(mutated, RECORDS)))
def test_a_record_is_refused_or_read_as_it_was_sent(content):
    with or_refused(RecordError):
        assert records.parse(json.dumps(content).encode()).model_dump(by_alias=True, exclude_unset=True) == content


@fuzz(30)
@given(st.integers(0, 2**62), st.sampled_from([0, 3, 3000]), st.integers(0, 99), st.randoms(use_true_random=True))
def test_a_note_fits_and_never_skips_a_record(start, count, untold, random):
    held = set(random.sample(range(start, start + 10**6), count))
    offset, note = Position(start + 10**6, held, untold).as_commit()
    back = Position.of((offset, note))
    assert len(note) <= MAX_NOTE
    assert (back.held, back.untold) == ({it for it in held if it < back.unread}, untold)
    assert back.unread == start + 10**6 or (count == 3000 and back.unread in held)


@fuzz(50)
@given(mutated([0, 1, 2], JSON))
@example(None)
@example([0, -1])
def test_a_damaged_note_never_gives_an_impossible_position(content):
    position = Position.of((7, "omgov/1 " + base64.b64encode(zlib.compress(json.dumps(content).encode())).decode()))
    assert all(isinstance(it, int) and it >= 7 for it in (position.unread, *position.held))
    assert position.untold >= 0
