"""Format 1, which producers in other languages rely on."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from airflow_provider_omgov.addons.kafka_reports import DrainSession, tables
from airflow_provider_omgov.addons.kafka_reports.cursor import MAX_NOTE, Position
from airflow_provider_omgov.addons.kafka_reports.session import Received
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.reporter.envelope import MAX_BYTES, Envelope, RecordError
from airflow_provider_omgov.reporter.records import parse
from tests.addons.kafka_reports.support import KEY, OTHER_KEY, signed

PINNED = (
    "omgov/1 billing ad6400ffebf745bb5fc2fb9dfa3c470d331d58baa75e2de19d4eb6035d9242a0\n"
    '{"kind":"trend","at":1767225600000,"service":"billing","schema":"sales","table":"주문","rows":42}'
).encode()
PLACE = {"at": 1767225600000, "service": "billing", "database": "eu", "schema": "sales", "table": "orders"}
COLUMNS = [
    {"name": "id", "type": "decimal(10,2)", "description": "Key"},
    {"name": "addr", "type": "struct", "fields": [{"name": "zip", "type": "varchar(5)"}]},
]
TABLE = {"kind": "table", **PLACE, "columns": COLUMNS, "description": "Orders", "primaryKey": ["id"], "view": False}
TREND = {"kind": "trend", **PLACE, "rows": 1, "bytes": 2, "files": 3, "partitions": 4}
EDGE = {"source": "topic:kafka.orders", "target": 'a.b.c."d.csv"', "columns": {"id": ["key"]}, "sql": "SELECT 1"}
JOB = {"service": "jobs", "name": "load", "description": "Loads", "url": "https://jobs.example.org/load"}
LINEAGE = {"kind": "lineage", "at": 1767225600000, "edges": [EDGE], "job": JOB}
ODD = [
    *(None, True, 0, -1, 1.5, 2**64, float("nan"), [], {}, [[]], [None], {"name": {}}, "", " ", ".", "id", "a.b", "역"),
    *('"', "a::b", "a>b", "\0", "a\nb", "\ud800", "\u2028", "😀" * 200, "x" * 300, "a/b%2F?c#", "'; --", "{{ x }}"),
    *("array", "array<array<int>>", "struct", "struct[]", "char", "decimal(2,9)", "varchar(99999999999)", "map<a,b>"),
]


def nested(depth):
    return [{"name": "a", "type": "struct", "fields": nested(depth - 1)}] if depth else []


def wide(count):
    return [{"name": f"c{index}", "type": "int"} for index in range(count)]


def read(record):
    return parse(json.dumps(record).encode())


def mutated(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {name: mutated(it, chance) for name, it in value.items() if chance.random() > 0.02}
    return [mutated(it, chance) for it in value] if isinstance(value, list) else value


def test_the_bytes_of_format_1_are_those_in_the_manual():
    envelope = Envelope.open(PINNED)
    assert (envelope.is_signed_with(KEY.encode()), envelope.is_signed_with(OTHER_KEY.encode())) == (True, False)
    assert bytes(Envelope.seal("billing", KEY.encode(), envelope.body)) == PINNED
    record = parse(envelope.body)
    assert (record.database, record.table, record.rows) == ("default", "주문", 42)
    manual = (Path(__file__).parents[3] / "docs/reporting.md").read_text()
    assert PINNED.decode() in manual
    assert [parse(it.encode()).kind for it in re.findall(r"```json\n(.*?)```", manual, re.S)] == ["table", "lineage"]


@pytest.mark.parametrize("record", [TABLE, TREND, LINEAGE])
def test_every_member_is_read(record):
    assert read(record).model_dump(by_alias=True, exclude_unset=True) == record


def test_no_byte_can_change_unnoticed():
    for index in range(len(PINNED)):
        for bit in range(8):
            changed = PINNED[:index] + bytes([PINNED[index] ^ 1 << bit]) + PINNED[index + 1 :]
            try:
                envelope = Envelope.open(changed)
            except RecordError:
                continue
            assert not envelope.is_signed_with(KEY.encode()), changed


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (TABLE | {"columns": wide(2001), "primaryKey": []}, "2,001 columns"),
        (TABLE | {"columns": nested(11), "primaryKey": []}, "11 levels deep"),
        (TABLE | {"columns": COLUMNS * 2}, 'column "id" is given twice'),
        (TABLE | {"primaryKey": ["di"]}, 'names "di"'),
        (TABLE | {"colums": []}, "table.colums: Extra"),
        (TABLE | {"service": 'a"."b'}, "table.service: must not hold"),
        (TREND | {"rows": "1"}, "trend.rows"),
        (TREND | {"at": 1767225600}, "not in milliseconds"),
        (TREND | {"at": now() + 86_400_000}, "in the future"),
        (LINEAGE | {"edges": [EDGE] * 501}, "at most 500"),
        (LINEAGE | {"edges": [EDGE | {"source": "s3://bucket/a.csv"}]}, "an end is"),
        (LINEAGE | {"edges": [EDGE | {"source": 'table:"a".b.c."d.csv"'}]}, "are the same"),
        (LINEAGE | {"job": JOB | {"url": "javascript:go()"}}, "job.url"),
        (b"[" * 100_000, "recursion limit"),
        (b" " * MAX_BYTES, "a record may have 524,288"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_refusal_names_its_cause(record, reason):
    with pytest.raises(RecordError, match=reason):
        parse(Envelope.open(signed(record)).body)


def test_the_limits_themselves_are_allowed():
    assert len(read(TABLE | {"columns": wide(1990) + nested(10), "primaryKey": []}).columns) == 1991


def test_any_bytes_give_a_record_or_a_short_reason():
    chance, reasons, accepted = random.Random(10), [], 0
    for _ in range(5000):
        body = bytearray(json.dumps(mutated(chance.choice([TABLE, TREND, LINEAGE]), chance)).encode())
        if chance.random() < 0.3:
            start = chance.randrange(len(body))
            body[start : start + chance.randrange(9)] = chance.randbytes(chance.randrange(4))
        try:
            record = parse(bytes(body))
        except RecordError as error:
            reasons.append(str(error))
        else:
            accepted += 1
            assert parse(record.model_dump_json(by_alias=True).encode()) == record
    assert min(accepted, len(reasons)) > 1000
    assert all(reason.isprintable() and len(reason) < 600 for reason in reasons)


def test_a_table_that_the_parser_accepts_can_be_stored(unique):
    """Otherwise it would be held for ever, as if the server were at fault."""
    batch = []
    for index, text in enumerate(it for it in ODD if isinstance(it, str)):
        field = {"name": "f", "type": "int"}
        for change in (
            {"table": text},
            {"table": f"a{index}", "columns": [{"name": text, "type": "int"}], "primaryKey": [text]},
            {
                "table": f"b{index}",
                "columns": [{"name": "id", "type": text}, {**field, "type": text, "fields": [field]}],
            },
        ):
            try:
                batch.append(Received((0, len(batch)), "billing", read(TABLE | {"service": unique} | change), 0))
            except RecordError:
                continue
    with OpenMetadataHook().server() as server:
        for outcome in ("created", "unchanged"):
            session = DrainSession(server=server, report=Report(), dry_run=False, force=False)
            assert tables.apply(session, batch) == {}
            assert session.report.counts[outcome] == len(batch) > 40


def test_a_position_never_loses_a_held_record():
    assert Position.of((7, "omgov/1 eJyLNtRRMNJRMI4FAAmFAec=")) == Position(12, {7, 9}, untold=1)
    assert Position.of((7, "another tool's note")) == Position.of((7, "omgov/1 AAAA")) == Position(7)
    chance = random.Random(10)
    for count in (0, 1, 500, 8000):
        position = Position(10**6, set(chance.sample(range(10**6), count)), untold=2)
        offset, note = position.as_commit()
        back = Position.of((offset, note))
        assert (offset, position.is_crowded) == (min(position.held, default=10**6), count == 8000)
        assert len(note) <= MAX_NOTE
        assert back.held == {it for it in position.held if it < back.unread}


def test_the_reporter_loads_only_kafka_and_pydantic():
    code = "import sys, airflow_provider_omgov.reporter; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"confluent_kafka", "pydantic"} <= set(loaded)
    assert not {"airflow", "metadata", "requests", "kubernetes"} & set(loaded)
    assert {it.split(".")[1] for it in loaded if it.startswith("airflow_provider_omgov.")} == {
        "common",
        "reporter",
        "spec",
    }
