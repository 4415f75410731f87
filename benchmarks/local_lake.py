"""Many Iceberg tables, made quickly: pyiceberg writes their metadata, and a SQLite catalog takes them in bulk."""

import json
import sqlite3
from contextlib import closing
from itertools import cycle
from uuid import NAMESPACE_URL, uuid5

from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import SortOrder
from pyiceberg.types import NestedField

from tests.support.lake import CATALOG_NAME, register

TABLES_PER_NAMESPACE = 100
_TYPES = ("long", "string", "double", "timestamp", "decimal(12, 2)", "boolean", "date", "string", "int", "string")


def key_of(number):
    return f"n{number // TABLES_PER_NAMESPACE:04}.table_{number:06}"


class LocalLake:
    def __init__(self, folder, columns):
        self.folder = folder
        fields = (NestedField(n, f"column_{n}", kind) for n, kind in zip(range(1, columns + 1), cycle(_TYPES)))
        self._template = new_table_metadata(Schema(*fields), PartitionSpec(), SortOrder(), "file:///unused", {})
        register(folder, "a.b", "")  # which makes the catalog's table
        self.drop("a.b")

    def write(self, numbers, comment="Trips"):
        """Make these tables, or give them a new comment. A table's UUID follows from its number."""
        rows = []
        for number in numbers:
            namespace, name = key_of(number).split(".")
            (folder := self.folder / namespace).mkdir(exist_ok=True)
            own = {"table_uuid": uuid5(NAMESPACE_URL, name), "location": f"file://{folder / name}"}
            metadata = self._template.model_copy(update=own | {"properties": {"comment": comment}})
            (file := folder / f"{name}.metadata.json").write_text(metadata.model_dump_json())
            rows.append((CATALOG_NAME, namespace, name, str(file)))
        self._execute("INSERT OR REPLACE INTO iceberg_tables VALUES (?, ?, ?, ?, NULL, 'TABLE')", rows)

    def rename(self, key, name):
        statement = "UPDATE iceberg_tables SET table_name = ? WHERE table_namespace = ? AND table_name = ?"
        self._execute(statement, [(name, *key.split("."))])

    def drop(self, key):
        self._execute("DELETE FROM iceberg_tables WHERE table_namespace = ? AND table_name = ?", [key.split(".")])

    def run(self, bench, operator, service, **arguments):
        """Run one of our operators, with this catalog as its `lake`."""
        return bench.script("in_pod", str(self.folder), operator, service, json.dumps(arguments))

    def _execute(self, statement, rows):
        with closing(sqlite3.connect(self.folder / "catalog.db")) as database, database:
            database.executemany(statement, rows)
