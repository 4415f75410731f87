import pytest

from airflow_provider_omgov import Selector
from tests.jobs.conftest import proxy  # noqa: F401 (a fixture)
from tests.support.estate import Estate
from tests.support.mail import smtp_server
from tests.support.tasks import connect


@pytest.fixture
def om(admin, unique):
    return Estate(admin, unique)


@pytest.fixture
def mailbox(monkeypatch):
    with smtp_server() as mailbox:
        connect(monkeypatch, "smtp_default", **mailbox.connection)
        yield mailbox


@pytest.fixture
def given(om, tmp_path):
    """The report's arguments."""
    return {"folder": tmp_path / "reports", "select": Selector(service=om.service)}


@pytest.fixture
def page(tmp_path):
    def read(start="platform"):
        [file] = tmp_path.glob(f"reports/*/{start}*.html")
        return file.read_text()

    return read
