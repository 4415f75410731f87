"""A database that the SDK's own SQLite connector reads, and that needs no server."""

import sqlite3
from contextlib import closing


class Sqlite:
    """Its tables are in the schema `main`."""

    def __init__(self, folder, service):
        self._file, self._service = folder / "source.db", service

    def sql(self, script):
        with closing(sqlite3.connect(self._file)) as connection:
            connection.executescript(script)

    def define(self, **tables):
        """Makes or replaces each, from the text of its columns."""
        for name, columns in tables.items():
            self.sql(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")

    def view(self, name, query):
        self.sql(f"DROP VIEW IF EXISTS {name}; CREATE VIEW {name} AS {query}")

    def config(self, kind="DatabaseMetadata", **settings):
        connection = {"config": {"type": "SQLite", "database": "default", "databaseMode": str(self._file)}}
        source = {"serviceConnection": connection, "sourceConfig": {"config": {"type": kind, **settings}}}
        return {"source": {"type": "sqlite", "serviceName": self._service, **source}}
