import pytest

from airflow_provider_omgov.sources.files.json import table


@pytest.fixture
def short_head(monkeypatch):
    """Makes the head a few rows, and a block not many more."""
    for name in ("HEAD_BYTES", "_HEAD_BLOCK_BYTES", "_BLOCK_BYTES"):
        monkeypatch.setattr(table, name, 200)
