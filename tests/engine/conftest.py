from tests.jobs.conftest import bucket, files, iceberg, ingest, lake, lake_folder, om, proxy, team  # noqa: F401
