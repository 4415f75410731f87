"""The second writer. A name such as `old|new` means the first of those that exists at that moment."""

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
