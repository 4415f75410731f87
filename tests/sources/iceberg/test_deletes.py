import random
import uuid
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.iceberg.rows import deletes, scan
from tests.sources.iceberg.builder import TableBuilder, field, struct_of
from tests.sources.iceberg.reading import opened, sampled

ID, NAME = field(1, "id", "int"), field(2, "name", "string")


@pytest.fixture
def table(tmp_path):
    return TableBuilder(tmp_path, ID, NAME)


@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_both_kinds_in_every_format(table, format):
    path = table.add([(1, "a"), (2, "b"), (3, "c"), (4, "d")], format=format)
    table.commit().delete_equal([ID], [(2,)], format=format)
    table.delete_at([(path, 3)], format=format)
    assert sampled(table.commit()) == [[1, "a"], [3, "c"]]


def test_an_upsert_keeps_its_own_row(table):
    table.add([(1, "old")])
    table.commit()
    path = table.add([(1, "newer"), (1, "newest")])
    table.delete_equal([ID, NAME], [(1, "newer")], ids=[1])
    table.delete_at([(path, 0)])
    assert sampled(table.commit()) == [[1, "newest"]]


def test_the_summary_does_not_count(table):
    path = table.add([(1, "a"), (2, "b"), (3, "c")])
    table.commit().delete_at([(path, 1)])
    reader, ref = opened(table.commit())
    assert sum(map(len, reader.snapshot(ref).batches())) == 2


def test_deletion_vectors(table):
    first, second = table.add([(1, "a"), (2, "b")]), table.add([(3, "c"), (4, "d")])
    table.commit().delete_by_vector({first: [0], second: [1]})
    table.commit().document |= {"format-version": 3, "next-row-id": 4}
    assert sampled(table) == [[2, "b"], [3, "c"]]


def test_a_column_that_was_widened_renamed_or_dropped_still_deletes(table):
    table.add([(1, "a"), (2, "b"), (3, "c")])
    table.commit().delete_equal([ID], [(1,)])
    table.commit().evolve(wide := field(1, "key", "long"), NAME)
    table.delete_equal([wide], [(2,), (2**40,)])
    table.commit().evolve(NAME, field(3, "id", "int"))
    assert sampled(table) == [["c", None]]


def test_a_column_added_later_is_null_in_older_rows(table):
    table.add([(1, "a")])
    table.commit().evolve(ID, NAME, added := field(3, "added", "int"))
    table.add([(2, "b", 5)])
    table.commit().delete_equal([added], [(None,)])
    assert sampled(table.commit()) == [[2, "b", 5]]


@pytest.mark.parametrize(
    ("kind", "deleted", "kept"),
    [
        ("fixed[1]", b"a", b"b"),
        ("decimal(9,2)", Decimal("1.10"), Decimal("1.11")),
        ("timestamptz", 1, 2),
        ("boolean", True, False),
        ("binary", b"", None),
        ("double", float("nan"), 1.0),
    ],
)
def test_keys_of_any_type_inside_a_struct(tmp_path, kind, deleted, kept):
    nested = field(2, "s", struct_of(field(3, "k", kind)))
    table = TableBuilder(tmp_path, ID, nested)
    table.add([(1, {"k": deleted}), (2, {"k": kept}), (3, None)])
    table.commit().delete_equal([nested], [({"k": deleted},)], ids=[3])
    assert [row[0] for row in sampled(table.commit())] == [2, 3]


def test_uuid_keys(tmp_path):
    table = TableBuilder(tmp_path, key := field(1, "key", "uuid"))
    deleted, kept = uuid.UUID(int=1), uuid.UUID(int=2)
    table.add([(deleted.bytes,), (kept.bytes,)])
    table.commit().delete_equal([key], [(deleted.bytes,)])
    assert sampled(table.commit()) == [[str(kept)]]


@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_a_cut_delete_file_brings_no_row_back(table, format):
    table.add([(1, "a")])
    file = Path(table.commit().delete_equal([ID], [(1,)], format=format))
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(SourceError, match=file.name):
        sampled(table.commit())


@pytest.mark.parametrize(("ids", "reason"), [([2], "lacks the column name"), ([9], "field id 9")])
def test_a_delete_that_cannot_be_applied_gives_no_rows(table, ids, reason):
    table.add([(1, "a")])
    table.commit().delete_equal([ID], [(1,)], ids=ids)
    with pytest.raises(SourceError, match=reason):
        sampled(table.commit())


def test_a_delete_file_is_read_once_and_only_if_it_applies(table, opens):
    table.partition_by(("identity", 2))
    table.add([(1, "a")], partition=("a",))
    table.add([(2, "a")], partition=("a",))
    near = table.commit().delete_equal([ID], [(1,)], partition=("a",))
    far = table.delete_equal([ID], [(2,)], partition=("b",))
    assert sampled(table.commit()) == [[2, "a"]]
    assert (opens.count(near), opens.count(far)) == (1, 0)


@dataclass
class Row:
    values: tuple
    commit: int
    scope: tuple
    place: tuple[str, int]
    live: bool = True


@pytest.mark.parametrize("seed", range(30))
def test_random_histories_agree_with_a_plain_model(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(scan, "BATCH_ROWS", chance.choice([2, 1000]))
    monkeypatch.setattr(deletes, "CACHE_BYTES", chance.choice([1, 40, 10**6]))
    monkeypatch.setattr(deletes, "_KEYS_AT_ONCE", chance.choice([1, 1000]))
    fields = [ID, NAME, field(3, "part", "int"), field(4, "serial", "int")]
    table = TableBuilder(tmp_path, *fields)
    specs = [0, table.partition_by(("identity", 3)), table.partition_by(("truncate[1]", 3))]
    rows: list[Row] = []

    def some_values(part):
        return chance.choice([None, 1, 2, 3]), chance.choice([None, "", "a"]), part

    for commit in range(6):
        for action in chance.choices(["add", "add", "equality", "position"], k=4):
            part, spec = chance.choice([None, 1]), chance.choice(specs)
            where = {"spec": spec, "partition": (part,) if spec else ()}
            scope = tuple(where.values())
            if action == "add":
                values = [(*some_values(part), len(rows) + n) for n in range(chance.randint(1, 9))]
                path = table.add(values, row_group=4, **where)
                rows += [Row(each, commit, scope, (path, n)) for n, each in enumerate(values)]
            elif action == "equality":
                columns = chance.choice([[0], [0, 1], [1, 0], [0, 1, 2]])
                keys = [tuple(each[n] for n in columns) for each in (some_values(part), some_values(part))]
                table.delete_equal([fields[n] for n in columns], keys, **where)
                for row in rows:
                    reached = row.commit < commit and (spec == 0 or row.scope == scope)
                    row.live &= not (reached and tuple(row.values[n] for n in columns) in keys)
            elif near := [row for row in rows if row.scope == scope]:
                chosen = chance.choices(near, k=3)
                table.delete_at([row.place for row in chosen], bounds=chance.random() < 0.5, **where)
                for row in chosen:
                    row.live = False
        table.commit()

    table.evolve(*fields[(dropped := chance.randrange(3)) :])
    live = Counter(row.values[dropped:] for row in rows if row.live)
    reader, ref = opened(table)
    assert Counter(tuple(row.values()) for batch in reader.snapshot(ref).batches() for row in batch.to_pylist()) == live
    sample = Counter(map(tuple, reader.sample(ref, 7).rows))
    assert sample <= live
    assert sample.total() == min(7, live.total())
