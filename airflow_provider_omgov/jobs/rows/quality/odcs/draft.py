"""Collects the promises about one of a file's objects."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from sqlglot import exp

from airflow_provider_omgov.jobs.rows.filters.allowed_sql import DIALECT, THIS
from airflow_provider_omgov.jobs.rows.quality.declarations import checked
from airflow_provider_omgov.jobs.rows.quality.expectation import Expectation, RuleTest
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.promises import Freshness, PromisedColumn, Unchecked
from airflow_provider_omgov.spec.quality import QualityTest

Path = tuple[str, ...]
"""The physical names that lead to a property. The empty path is the object."""


class CannotCheck(Exception):
    """Says why a promise that is rightly written cannot be checked."""


@dataclass(frozen=True)
class Test:
    """A test that is yet to get its table and its name."""

    kind: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    expected: Expectation | None = None


@dataclass
class ContractDraft:
    part: FilePart[Any]
    columns: list[PromisedColumn] = field(default_factory=list)
    tests: dict[str, QualityTest] = field(default_factory=dict)
    freshness: list[Freshness] = field(default_factory=list)
    classified: list[str] = field(default_factory=list)
    unchecked: dict[str, Unchecked] = field(default_factory=dict)
    documentation: set[str] = field(default_factory=set)

    @property
    def table(self) -> str:
        return physical_name(self.part)

    def add(self, test: Test, path: Path, label: str = "", **more: Any) -> None:
        """Add a test under its `name`, or one made of its column and the label. A taken name gets a number."""
        column = ".".join(path) if test.kind.startswith("column") else None
        name = slug(more.pop("name", "") or "_".join((*path, label or test.kind)))
        new = checked(QualityTest(self.table, test.kind, column, test.parameters, name=name, **more))
        if test.expected:
            new = RuleTest(**vars(new), expected=test.expected)
        if self.tests.get(name) != new:
            free = _free(name, self.tests)
            self.tests[free] = checked(replace(new, name=free))

    def leave_unchecked(
        self, part: FilePart[Any], path: Path, what: str, reason: str, is_of_text: bool = False
    ) -> None:
        name = _free(".".join((self.part["name"].text.strip() or self.table, *path, what)), self.unchecked)
        self.unchecked[name] = Unchecked(name, reason, part.node.line, is_of_text)

    def find(self, names: Sequence[str], by: Sequence[str] = ("name", "physicalName")) -> Path | None:
        """The path of the property that these names lead to."""
        part, path = self.part, list[str]()
        for name in names:
            found = next((it for key in by for it in part["properties"] if it[key].text.strip() == name), None)
            if found is None:
                return None
            part = found
            path.append(physical_name(part))
        return tuple(path)

    def resolve(self, reference: str) -> Path | None:
        """The path for `object.property`, or `schema/ID/properties/ID`. None if that is nothing of this object."""
        steps = reference.strip().lstrip("#/").split("/")
        if steps[0] == "schema" and len(steps) > 1:
            return self.find(steps[3::2], by=["id"]) if steps[1] == self.part["id"].text else None
        for name in (self.part["name"].text.strip(), self.table):
            if f"{reference.strip()}.".startswith(f"{name}."):
                rest = reference.strip()[len(name) + 1 :]
                return self.column(rest) if rest else ()
        return None

    def column(self, name: str) -> Path:
        """The path for a property's name. One that the file does not list may still be a column of the table."""
        return self.find([name]) or self.find(name.split(".")) or (name,)


def _free(name: str, taken: Container[str]) -> str:
    return next(it for number in count(1) if (it := name + f"_{number}" * (number > 1)) not in taken)


def physical_name(element: FilePart[Any]) -> str:
    if not (name := element["physicalName"].text.strip() or element["name"].text.strip()):
        raise element.refusal("this element has no name; give it one")
    return name


def slug(name: str) -> str:
    """The name without what OpenMetadata refuses in a test's."""
    return re.sub(r"[^\w-]+", "_", name.strip())


def column_sql(path: Path) -> str:
    return ".".join(exp.to_identifier(name, quoted=True).sql(DIALECT) for name in path)


def count_sql(condition: str, rows: str = THIS) -> str:
    return f"SELECT count(*) FROM {rows} WHERE {condition}"


def finding_none(counting: str) -> Test:
    return Test("tableCustomSQLQuery", {"sqlExpression": counting, "strategy": "COUNT"})
