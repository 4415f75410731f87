"""The second writer. A name such as `old|new` means the first of those that exists at that moment."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote

from tests.support.payloads import add, ref


class NotThereError(Exception):
    """What the person wants to edit has yet to be made."""


@dataclass(frozen=True)
class Edit:
    about: str
    """Part of the asset's name, by which the edit is timed to meet a write to that asset."""
    leaves: str
    """Text that the catalog must hold afterwards."""
    make: Callable[[], object]
    makes_work: bool = False
    """Whether a task that has already passed the asset must leave the consequences to its next run."""


def making_work(edit):
    return replace(edit, makes_work=True)


class Person:
    def __init__(self, om):
        self._om, self._admin, self._count = om, om.admin, 0

    def curates(self, table):
        """One edit of each kind, on a table that has the column `id`."""
        return [self.describes(table), self.tags(table), self.owns(table), self.describes(table, "id")]

    def describes(self, table, column=None, field="description"):
        text = self._word()
        return Edit(table, text, lambda: self._om.edit(*self._find(table, column), **{field: text}))

    def tags(self, table, column=None, tag=None):
        tag = tag or self._om.define_tag(self._word(), "ByHand")
        return Edit(table, tag, lambda: self._tag(*self._find(table, column), tag))

    def untags(self, table, tag, column=None):
        def untag():
            key, name = self._find(table, column)
            if tag not in self._om.tags(key, name):
                raise NotThereError
            self._om.untag(key, tag, name)

        return Edit(table, "", untag)

    def owns(self, table):
        name = self._word()
        user = ref(self._admin.ok("POST", "/users", {"name": name, "email": f"{name}@example.com"}), "user")
        return Edit(table, name, lambda: self._om.edit(*self._find(table), owners=[user]))

    def draws(self, source, target):
        text = self._word()

        def draw():
            self._om.draw(self._find(source)[0], self._find(target)[0], [("id", "id")], description=text)

        return Edit(f"{source}|{target}", text, draw)

    def annotates(self, source, target):
        text = self._word()
        return Edit(f"{source}|{target}", text, lambda: self._patch_edge(source, target, "/description", text))

    def links(self, source, target, one, other):
        text = self._word()

        def link():
            ends = [f"{self._om.fqn(key)}.{it}" for key, it in (self._find(source, one), self._find(target, other))]
            content = {"fromColumns": ends[:1], "toColumn": ends[1], "function": text}
            self._patch_edge(source, target, "/columnsLineage/-", content)

        return Edit(f"{source}|{target}", text, link)

    def while_moving(self, old, new, *, column=None, stays=False, **fields):
        """Edits the table that is at `old` now, under that name for as long as OpenMetadata shows it there.

        After that it is edited under the new name, and under the old one too if that kind of edit `stays` with a name.
        """
        uuid, tag = self._uuid(old), fields.pop("tag", None)

        def edit():
            if not (at := next((key for key in (old, new) if self._uuid(key) == uuid), None)):
                raise NotThereError
            for key in dict.fromkeys([at, old] if stays else [at]):
                self._om.tag(key, tag, column) if tag else self._om.edit(key, column, **fields)

        return Edit(f"{old}|{new}", tag or fields.get("description", ""), edit)

    def on_arrival(self, old, new, edit):
        """The edit waits until the table that is at `old` now is at `new`."""
        uuid = self._uuid(old)

        def make():
            if self._uuid(new) != uuid:
                raise NotThereError
            edit.make()

        return replace(edit, make=make)

    def sets(self, route, fqn, field, shape=lambda text: text):
        """A field of any entity."""
        text = self._word()

        def patch():
            if not (found := self._admin("GET", f"{route}/name/{quote(fqn, safe='')}")).ok:
                raise NotThereError
            self._admin.ok("PATCH", f"{route}/{found.json()['id']}", [add(f"/{field}", shape(text))])

        return Edit(fqn, text, patch)

    def _word(self):
        self._count += 1
        return f"byhand{self._count:02}"

    def _uuid(self, table):
        found = self._admin("GET", f"{self._om.route(table)}?fields=extension")
        return found.ok and json.loads(found.json()["extension"]["omgov"])["source"].get("uuid")

    def _tag(self, key, column, tag):
        self._om.tag(key, tag, column)

    def _find(self, table, column=None):
        for key in table.split("|"):
            if (found := self._admin("GET", f"{self._om.route(key)}?fields=columns")).ok:
                names = [it["name"] for it in found.json()["columns"]]
                if not column or (present := [it for it in column.split("|") if it in names]):
                    return key, column and present[0]
        raise NotThereError

    def _patch_edge(self, source, target, path, value):
        keys = [self._find(it)[0] for it in (source, target)]
        if self._om.edge(*keys) is None:
            raise NotThereError
        start, end = (self._om.table(key)["id"] for key in keys)
        self._admin.ok("PATCH", f"/lineage/table/{start}/table/{end}", [add(path, value)])
