import random
from itertools import count

from airflow_provider_omgov.sources.pruning import EVERYTHING
from tests.sources.iceberg.builder import TableBuilder, field
from tests.sources.iceberg.reading import opened


def ids(batches):
    return {it for batch in batches for it in batch["id"].to_pylist()}


def test_from_any_snapshot_to_any_other_no_row_that_the_first_lacked_is_missed(tmp_path):
    chance, numbers = random.Random(4), count()
    table, files = TableBuilder(tmp_path, key := field(1, "id", "long")), {}
    for change in ["add", "add", "position", "add", "equality", "vector", "add", "position"]:
        if change == "add":
            rows = [(next(numbers),) for _ in range(4)]
            files[table.add(rows)] = rows
        else:
            path, at = list(files)[-1 if change == "vector" else 0], chance.randrange(4)
            if change == "position":
                table.delete_at([(path, at)], bounds=chance.random() < 0.5)
            elif change == "equality":
                table.delete_equal([key], [list(files.values())[1][at]])
            else:
                table.delete_by_vector({path: [at]})
        table.commit()
    snapshots = []
    for it in table.document["snapshots"]:
        table.document["current-snapshot-id"] = it["snapshot-id"]
        reader, ref = opened(table)
        snapshots.append((snapshot := reader.snapshot(ref), ids(snapshot.batches())))

    for first, (earlier, before) in enumerate(snapshots):
        for second, (later, live) in enumerate(snapshots):
            added = ids(later.added_since(earlier.bookmark())(EVERYTHING))
            assert live - before <= added <= live
            assert second < first or added == live - before
    assert later.added_since("1:another table") is None
