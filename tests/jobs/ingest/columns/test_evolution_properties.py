"""Random changes at the source, mixed with people's edits and sharded runs, never lose an edit."""

import random
from itertools import count

import pytest

from tests.support.scripted_lake import field

TYPES = ["int", "long", "string", "double", "binary"]


class History:
    """Changes a lake at random, and remembers each edit by table and field id."""

    def __init__(self, seed, lake, om):
        self.random, self.lake, self.om = random.Random(seed), lake, om
        self.numbers = count(1)
        self.tags = [om.define_tag(f"T{index}") for index in range(3)]
        self.edits = {}
        for _ in range(3):
            lake.create(
                self.name("s.t"), [self.column(), self.column(), field(next(self.numbers), "st", [self.column()])]
            )

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def column(self):
        return field(next(self.numbers), self.name("c"), self.random.choice(TYPES))

    def paths(self, key):
        def walk(fields, prefix):
            for it in fields:
                yield it["id"], prefix + it["name"]
                if isinstance(it["type"], dict):
                    yield from walk(it["type"]["fields"], f"{prefix}{it['name']}.")

        return {0: None, **dict(walk(self.lake.tables[key]["fields"], ""))}

    def edit(self):
        key = self.random.choice(sorted(self.lake.tables))
        field_id, path = self.random.choice(list(self.paths(key).items()))
        edits = self.edits.setdefault((self.lake.tables[key]["uuid"], field_id), {"tags": set()})
        if self.random.random() < 0.5:
            attribute = self.random.choice(["description", "displayName"] if path else ["description"])
            edits[attribute] = self.name("by hand ")
            self.om.edit(key, path, **{attribute: edits[attribute]})
        elif (tag := self.random.choice(self.tags)) not in self.om.tags(key, path):
            edits["tags"].add(tag)
            self.om.tag(key, tag, path)

    def change(self):
        key, other = self.random.sample(sorted(self.lake.tables), 2)
        top = self.lake.tables[key]["fields"]
        siblings = self.random.choice([top, top, *(it["type"]["fields"] for it in top if isinstance(it["type"], dict))])
        one, another = self.random.choice(siblings), self.random.choice(siblings)
        match self.random.randrange(11):
            case 0:
                one["name"] = self.name("r")
            case 1:
                one["name"] = one["name"].swapcase()
            case 2 if isinstance(one["type"], str):
                one["type"] = self.random.choice(TYPES)
            case 3:
                self.random.shuffle(siblings)
            case 4:
                siblings.append(self.column())
            case 5 if len(siblings) > 1:
                siblings.remove(one)
            case 6:
                one["name"], another["name"] = another["name"], one["name"]
            case 7:
                one["doc"] = self.name("comment ")
            case 8:
                return self.lake.rename(key, self.name("s.t"))
            case 9:
                return self.lake.swap(key, other)
            case 10:
                self.lake.rename(key, self.name("s.t"))
                return self.lake.rename(other, key)
        return self.lake.alter(key, comment=self.name("comment "))

    def check(self):
        assert self.om.names() == sorted(key.removeprefix("s.") for key in self.lake.tables)
        for key, table in self.lake.tables.items():
            for field_id, path in self.paths(key).items():
                edits, stored = dict(self.edits.get((table["uuid"], field_id), {})), self.om.part(key, path)
                assert edits.pop("tags", set()) <= {label["tagFQN"] for label in stored["tags"]}, (key, path)
                assert {attribute: stored.get(attribute) for attribute in edits} == edits, (key, path)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.needs("If-Match")  # without it, the server folds two patches and can put a description back
def test_no_edit_is_ever_lost(lake, ingest, om, proxy, seed):
    history = History(seed, lake, om)
    ingest()
    for _ in range(6):
        for _ in range(5):
            history.edit()
        for _ in range(history.random.randint(1, 5)):
            history.change()
        shards = history.random.randint(1, 3)
        for index in history.random.sample(range(shards), shards):
            ingest(shard=(index, shards))
        history.check()
    ingest()
    proxy.reset()
    ingest()
    assert proxy.writes == []
