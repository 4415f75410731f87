"""Reading files through the public reader, and a bucket that records what is asked of it."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.sources.tables import TableSpec
from airflow_provider_omgov.spec.source import CsvSource


def no_s3(uri: str) -> Any:
    raise AssertionError("a local source asked for an S3 client")


def local(path: Path, **options: Any) -> FileReader:
    return FileReader(CsvSource(service="files", uri=f"file://{path}", **options), no_s3)


def write(folder: Path, files: dict[str, str | bytes]) -> None:
    for key, content in files.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(content.encode() if isinstance(content, str) else content)


@dataclass
class Read:
    spec: TableSpec
    rows: list[list[str | None]]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.spec.columns]

    @property
    def types(self) -> list[str]:
        return [column.data_type for column in self.spec.columns]


def read_table(reader: FileReader) -> Read:
    """The reader's only table. Checks on the way that schema, sample and scan agree."""
    (table,) = reader.list_tables().tables
    sample = reader.sample(table, 50)
    batches = list(reader.snapshot(table).batches())
    result = Read(sample.table, [list(row.values()) for batch in batches for row in batch.to_pylist()])
    assert sample.rows == result.rows[:50]
    assert sample.table.version == table.version
    assert all(batch.schema.names == result.names for batch in batches)
    return result


def read(content: str | bytes, name: str = "t.csv", **options: Any) -> Read:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), {name: content})
        return read_table(local(Path(folder), **options))


def refusal(content: str | bytes, name: str = "t.csv", **options: Any) -> str:
    """Tests write SECRET in cells, which no message may repeat."""
    with pytest.raises(SourceError) as caught:
        read(content, name, **options)
    assert name in str(caught.value)
    assert "SECRET" not in str(caught.value)
    return str(caught.value)


class FakeBucket:
    """One object, which may claim to be larger than it is."""

    meta = SimpleNamespace(endpoint_url="http://127.0.0.1")

    def __init__(self, key: str, content: bytes, size: int | None = None) -> None:
        self.entry = {"Key": key, "Size": size or len(content), "ETag": '"1"'}
        self.content = content
        self.ranges: list[str | None] = []

    def get_paginator(self, _: str) -> Any:
        return SimpleNamespace(paginate=lambda **_: [{"Contents": [self.entry], "IsTruncated": False}])

    def get_object(self, Bucket: str, Key: str, Range: str | None = None) -> dict[str, Any]:
        self.ranges.append(Range)
        self.body = io.BytesIO(self.content[: int(Range.partition("-")[2]) + 1] if Range else self.content)
        return {"Body": self.body}

    def reader(self, **options: Any) -> FileReader:
        return FileReader(CsvSource(service="files", uri="s3://bucket", **options), lambda _: self)
