"""Writing columnar files, and reading them through the public reader."""

import io

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.cells import json_rows
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.spec.source import FileSource
from tests.sources.files.csv.support import no_s3, write


def as_parquet(columns, notes=None, **options):
    pq.write_table(pa.table(columns, metadata=notes) if notes else pa.table(columns), out := io.BytesIO(), **options)
    return out.getvalue()


def as_orc(columns, **options):
    orc.write_table(pa.table(columns), out := io.BytesIO(), **options)
    return out.getvalue()


def record(name="r", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def as_avro(schema, rows, **options):
    fastavro.writer(out := io.BytesIO(), schema, rows, **options)
    return out.getvalue()


def only_table(folder, files=None):
    write(folder, files or {})
    reader = FileReader(FileSource(service="files", uri=folder.as_uri()), no_s3)
    (table,) = reader.list_tables().tables
    return reader, table


class Read:
    """A folder's only table. Checks on the way that schema, count, sample and scan agree."""

    def __init__(self, folder, files=None):
        reader, table = only_table(folder, files)
        self.spec, self.sample, self.snapshot = reader.describe(table), reader.sample(table, 50), reader.snapshot(table)
        self.types = {column.name: column.type_text for column in self.spec.columns}
        self.batches = list(self.snapshot.batches())
        self.rows = [row for batch in self.batches for row in json_rows(batch, len(batch))]
        assert self.spec == self.sample.table == self.snapshot.table
        assert self.spec.version == table.version
        assert all(it.schema == self.batches[0].schema and it.schema.names == list(self.types) for it in self.batches)
        assert self.snapshot.facts().rows in (None, len(self.rows))
        assert self.snapshot.unreadable or self.sample.rows == self.rows[:50]


def refusal(folder, files):
    """Tests write SECRET in cells, which no message may repeat."""
    with pytest.raises(ContentError) as caught:
        Read(folder, files)
    assert folder.as_uri() in str(caught.value)
    assert "SECRET" not in str(caught.value)
    return str(caught.value)
