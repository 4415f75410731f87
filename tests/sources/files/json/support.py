import json

import pytest

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.cells import json_rows
from airflow_provider_omgov.sources.files.reader import FileReader


def lines(*rows):
    return "".join(f"{it if isinstance(it, str) else json.dumps(it)}\n" for it in rows).encode()


class Read:
    """All that a reader tells of the one table in a folder."""

    def __init__(self, folder, content=None, name="t.jsonl", **options):
        if content is not None:
            (folder / name).write_bytes(content)
        self.reader = FileReader(FileSource(service="s", uri=folder.as_uri(), **options), pytest.fail)
        [self.ref] = self.reader.list_tables().tables
        self.snapshot = self.reader.snapshot(self.ref)
        self.types = {it.name: it.type_text for it in self.snapshot.table.columns}
        found = (row for batch in self.snapshot.batches() for row in json_rows(batch, len(batch)))
        self.rows = [dict(zip(self.types, row, strict=True)) for row in found]
        self.unreadable = self.snapshot.unreadable

    def column(self, name):
        return [row[name] for row in self.rows]

    def sample(self):
        return self.reader.sample(self.ref, 100).rows


def refusal(folder, content, **arguments):
    with pytest.raises(ContentError) as raised:
        Read(folder, content, **arguments)
    return str(raised.value)
