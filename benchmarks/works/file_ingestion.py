"""Ingesting a bucket's files, each as a table, beside OpenMetadata's Datalake connector."""

from benchmarks import trips
from benchmarks.bench import new_service
from benchmarks.data import BUCKET
from benchmarks.rows import Faster, Row, expect


def rows(bench):
    for name, files, file_rows in (("Parquet", 1000, 10_000), ("CSV", 45, 140_000)):
        prefix = trips.bucket_files(name.lower(), count := bench.sized(files), file_rows)
        ours, theirs = new_service(), new_service()
        measure = bench.ours("IngestTables", ours, files=f"s3://{BUCKET}/{prefix}")
        peer = bench.datalake_connector(theirs, prefix)
        for service in (ours, theirs):
            columns = (tuple(column["name"] for column in it["columns"]) for it in bench.tables(service))
            expect(f"tables of trips in {service}", count, (it == trips.COLUMNS for it in columns))
        yield Row(
            f"Ingest {count:,} {name} files of {file_rows:,} rows", measure, "Datalake connector", peer, Faster(10)
        )
