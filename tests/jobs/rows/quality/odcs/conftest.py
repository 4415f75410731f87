import pytest

from tests.support.odcs import document


@pytest.fixture
def write(tmp_path):
    """Writes a contract, from the arguments of `document`, and gives its path."""

    def write(*properties, **more):
        (path := tmp_path / "contract.odcs.yaml").write_text(document(*properties, **more), "utf-8")
        return path

    return write
