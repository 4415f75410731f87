"""An Iceberg catalog whose tables are only metadata files, so that any history is quick to write on both lines."""

import json
import sqlite3
import uuid
from contextlib import closing

from tests.support.lake import register


def field(field_id, name, kind="string", **more):
    """A list of fields as the type makes a struct."""
    kind = {"type": "struct", "fields": kind} if isinstance(kind, list) else kind
    return {"id": field_id, "name": name, "type": kind, "required": False, **more}


def plain():
    return [field(1, "id", "long"), field(2, "email")]


class ScriptedLake:
    def __init__(self, folder):
        self.folder = folder
        self.tables = {}

    def create(self, key, fields=None, *, identifier=(), **properties):
        self.tables[key] = {"uuid": str(uuid.uuid4()), "properties": properties, "identifier": list(identifier)}
        self.alter(key, fields or plain())

    def alter(self, key, fields=None, **properties):
        table = self.tables[key]
        table["fields"] = fields or table["fields"]
        table["properties"] |= properties
        schema = {"type": "struct", "schema-id": 0, "fields": table["fields"]}
        metadata = {
            "format-version": 2,
            "table-uuid": table["uuid"],
            "location": f"file://{self.folder}/{table['uuid']}",
            "last-updated-ms": 1700000000000,
            "last-column-id": 999,
            "schemas": [{**schema, "identifier-field-ids": table["identifier"]}],
            "current-schema-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": []}],
            "default-spec-id": 0,
            "properties": table["properties"],
        }
        self.folder.mkdir(exist_ok=True)
        self._file(key).write_text(json.dumps(metadata))
        register(self.folder, key, self._file(key))

    def drop(self, key):
        with closing(sqlite3.connect(self.folder / "catalog.db")) as database, database:
            database.execute("DELETE FROM iceberg_tables WHERE table_namespace || '.' || table_name = ?", (key,))
        return self.tables.pop(key)

    def put_back(self, key, table):
        self.tables[key] = table
        self.alter(key)

    def rename(self, old, new):
        self.put_back(new, self.drop(old))

    def swap(self, one, other):
        first, second = self.drop(one), self.drop(other)
        self.put_back(one, second)
        self.put_back(other, first)

    def corrupt(self, key):
        self._file(key).write_text("{")

    def _file(self, key):
        return self.folder / f"{self.tables[key]['uuid']}.metadata.json"
