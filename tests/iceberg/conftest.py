from collections.abc import Iterator

import pytest

from airflow_provider_omgov.readers.iceberg import storage, transport
from tests.iceberg.fake_catalog import FakeCatalog


@pytest.fixture(autouse=True)
def quick_and_local(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(transport, "FIRST_PAUSE", 0)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def catalog() -> Iterator[FakeCatalog]:
    fake = FakeCatalog()
    yield fake
    fake.close()


@pytest.fixture
def opens(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Every file that the reader opens."""
    locations, original = [], storage.FileOpener.open

    def record(self: storage.FileOpener, location: str) -> object:
        locations.append(location)
        return original(self, location)

    monkeypatch.setattr(storage.FileOpener, "open", record)
    return locations
