"""Tables are renamed at random, between people's edits and runs that see only some of them or are killed."""

import json
import os
import random
from contextlib import suppress
from itertools import count

import pytest

from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.support.scripted_lake import field
from tests.support.tasks import killed_after

KEYS = [f"sales.{name}" for name in ("a", "b", "c", "new")]
PII = "PII.Sensitive"
SEEDS = range(*map(int, os.environ.get("OMGOV_FAULT_SEEDS", "28-36").split("-")))


class Schedule:
    def __init__(self, seed, lake, ingest, om):
        self.random, self.lake, self.ingest, self.om = random.Random(seed), lake, ingest, om
        self.numbers = count()
        self.edits = set()
        """What must be there in the end: a table's UUID, a field's id, and the kind of edit."""

    def make(self, key):
        self.lake.create(key, [field(number, f"column_{number}") for number in (1, 2, 3)])

    def rename(self):
        old = self.random.choice(sorted(self.lake.tables))
        self.lake.rename(old, self.random.choice([key for key in KEYS if key not in self.lake.tables]))
        if len(self.lake.tables) < 3 and self.random.random() < 0.3:
            self.make(old)

    def swap(self):
        self.lake.swap(*self.random.sample(sorted(self.lake.tables), 2))

    def rename_column(self):
        key, at = self.random.choice(sorted(self.lake.tables)), self.random.randrange(3)
        fields = list(self.lake.tables[key]["fields"])
        fields[at] = field(at + 1, f"renamed_{next(self.numbers)}")
        self.lake.alter(key, fields)

    def run_some(self):
        shard, only = {"shard": (self.random.randrange(2), 2)}, {"only": self.random.choice(sorted(self.lake.tables))}
        self.is_green(**self.random.choice([{}, shard, shard, only]))

    def is_green(self, **arguments):
        with suppress(AirflowException, AirflowFailException):
            return bool(self.ingest(**arguments))

    def edit(self):
        if not (shown := self.om.names()):
            return
        key = f"sales.{self.random.choice(shown)}"
        table, at, kind = self.om.table(key), self.random.randrange(3), self.random.choice(["tag", "exclusion"])
        source, column = json.loads(table["extension"]["omgov"])["source"], table["columns"][at]["name"]
        uuid = "movedTo" not in source and source["uuid"]
        if not uuid or self.has(key, at, kind):
            return
        if kind == "tag":
            self.om.tag(key, PII, column)
        else:
            config = {"excludeColumns": [*self.excluded(key), column]}
            self.om.admin.ok("PUT", f"/tables/{table['id']}/tableProfilerConfig", config)
        self.edits.add((uuid, at, kind))

    def excluded(self, key):
        table = self.om.admin.ok("GET", f"{self.om.route(key)}?fields=tableProfilerConfig")
        return (table.get("tableProfilerConfig") or {}).get("excludeColumns") or []

    def has(self, key, at, kind):
        column = self.om.table(key)["columns"][at]["name"]
        return PII in self.om.tags(key, column) if kind == "tag" else column in self.excluded(key)


@pytest.mark.parametrize("with_kills", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_sensitive_tag_or_exclusion_from_profiles_is_lost(lake, iceberg, ingest, om, proxy, seed, with_kills):
    def kill():
        it.random.choice([it.rename, it.swap])()
        killed_after(it.random.randrange(1, 9), proxy, source=iceberg)
        it.edit()

    it = Schedule(seed, lake, ingest, om)
    for key in KEYS[:2]:
        it.make(key)
    ingest()
    kinds = {it.rename: 2, it.swap: 2, it.rename_column: 1, it.run_some: 4, it.edit: 4, kill: 6 * with_kills}
    for step in it.random.choices(list(kinds), list(kinds.values()), k=14):
        step()

    ingest()
    names = {table["uuid"]: key for key, table in lake.tables.items()}
    assert om.names() == sorted(key.removeprefix("sales.") for key in lake.tables)
    assert [(names[uuid], at, kind) for uuid, at, kind in it.edits if not it.has(names[uuid], at, kind)] == []
