import gc
import weakref

from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener


def test_a_tables_connections_go_with_it_and_wait_for_no_garbage_collection(tmp_path):
    (file := tmp_path / "rows").write_bytes(b"rows")
    opener = FileOpener(Settings({"uri": "http://127.0.0.1"}), {})
    gc.disable()
    try:
        stream = opener.open(str(file))
        files = weakref.ref(opener._by_scheme["file"])
        del opener
        assert (files(), stream.read()) == (None, b"rows")
    finally:
        gc.enable()
