import pytest

from tests.jobs.conftest import bucket, iceberg, lake, lake_folder, om  # noqa: F401
from tests.support.lake_service import LakeService


@pytest.fixture
def service(admin, bot, service_name):
    return LakeService(admin, bot, service_name)
