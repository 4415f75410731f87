import random
import resource
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_omgov.common import spool
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.spool import Spooled


@pytest.fixture(autouse=True)
def small_spool(monkeypatch, tmp_path):
    monkeypatch.setattr(spool._Spool, "_current", None)
    monkeypatch.setattr(spool, "MOST_IN_MEMORY", 50_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def value(seed):
    return {"noise": random.Random(seed).randbytes(10_000)}


def test_threads_get_their_own_values_back_and_no_file_is_left(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        kept = list(pool.map(lambda seed: Spooled(value(seed)), range(200)))
        assert list(pool.map(Spooled.load, kept)) == list(map(value, range(200)))
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_values():
    tracemalloc.start()
    kept = [Spooled(value(seed)) for seed in range(300)]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < len(kept) * 500


def test_only_a_large_task_needs_a_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert Spooled(value(0)).load() == value(0)
    with pytest.raises(OmgovError, match="set TMPDIR"):
        [Spooled(value(seed)) for seed in range(10)]


@pytest.mark.parametrize("room", [0, 25_000, 75_000])
def test_a_full_disk_is_named_and_costs_no_earlier_value(room):
    kept, usual = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(OmgovError, match="set TMPDIR"):
            kept.extend(Spooled(value(seed)) for seed in range(10))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    kept.append(Spooled(value(len(kept))))
    assert [it.load() for it in kept] == list(map(value, range(len(kept))))
