from collections.abc import Iterator

import pytest

from airflow_provider_omgov.sources.iceberg import storage, transport
from tests.sources.iceberg.fake_catalog import FakeCatalog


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


@pytest.fixture
def no_storage(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """No storage client can be made, so no request can leave. Gives the locations that one was wanted for."""
    locations = []

    def refuse(properties: object, location: str) -> None:
        locations.append(location)
        raise OSError("no storage in this test")

    monkeypatch.setattr(storage, "load_file_io", refuse)
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    return locations
