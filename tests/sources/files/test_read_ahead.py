import threading
from contextlib import contextmanager

import pytest

from airflow_provider_omgov.sources.decoding import files
from airflow_provider_omgov.sources.stores.local import LocalFolder
from tests.sources.files.json.support import Read

PARTS = 30


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize(("suffix", "text"), [("csv", "id,name\n{},a\n"), ("jsonl", '{{"id": {}}}\n')])
def test_small_parts_are_fetched_ahead_and_read_in_order(tmp_path, monkeypatch, suffix, text, is_small):
    (folder := tmp_path / "t").mkdir()
    for number in range(PARTS):
        (folder / f"part-{number:05}.{suffix}").write_text(text.format(number))
    if not is_small:
        monkeypatch.setattr(files, "_SMALL_STREAM", 0)
    readers, opened = [], LocalFolder.open

    @contextmanager
    def noting(*arguments):
        readers.append(threading.current_thread())
        with opened(*arguments) as stream:
            yield stream

    monkeypatch.setattr(LocalFolder, "open", noting)
    assert list(map(int, Read(tmp_path).column("id"))) == list(range(PARTS))
    assert sum(it is not threading.current_thread() for it in readers) == PARTS * is_small
