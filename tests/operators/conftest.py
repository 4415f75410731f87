"""What all operators share, and the rest of what stands between Airflow and a job."""

from tests.jobs.conftest import bucket, files, iceberg, ingest, lake, lake_folder, om, proxy, team  # noqa: F401
