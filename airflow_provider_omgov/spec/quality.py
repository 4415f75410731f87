from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

TOP_DIMENSIONS, MOST_TOP_DIMENSIONS = 5, 50
AUDITED = "audited snapshot of"
"""The kind of a report's line whose detail is the id of the snapshot that a branch or tag was tested at."""


@dataclass(frozen=True)
class QualityTest:
    """A test of one table or of several, or of one of their columns."""

    table: str
    """A glob on the table's key, such as `sales.orders` or a file's path, or on its FQN."""
    test: str
    """The kind of test, by OpenMetadata's name, such as `columnValuesToBeBetween`."""
    column: str | None = None
    """The column to test. Leave it out for a test of the whole table."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The test's parameters, by OpenMetadata's names, such as `{"minValue": 0}`."""
    _: KW_ONLY
    name: str | None = None
    """Its name in OpenMetadata. Needed only where a column or table has two tests of one kind."""
    description: str | None = None
    """The description that OpenMetadata shows for the test."""
    warn: bool | str = False
    """Its failure is posted and logged, but does not fail the task."""
    dimensions: Sequence[str] | str = ()
    """Top-level columns to group by. A test of a column then also gets a result for each of their values."""
    top_dimensions: int | str | None = None
    """How many values of each get a result of their own, from 1 to 50; 5 by default. The rest are `Others`."""
    where: str | None = None
    """A condition in SQL, such as `day = current_date`. The test covers only the rows that meet it."""
    incremental: bool | str = False
    """Cover only the rows that were added since the test last passed."""


@dataclass(frozen=True)
class Outcome:
    """What running a test gave. It holds no sensitive value."""

    status: Literal["Success", "Failed", "Aborted"]
    message: str
    values: Mapping[str, Any] = field(default_factory=dict)
    rows: tuple[int, int] | None = None
    """How many passed, and how many failed."""
    sample: tuple[list[str], list[list[Any]]] | None = field(default=None, repr=False)
    """The column names and some failed rows, masked."""
    groups: Sequence["GroupOutcome"] = field(default=(), repr=False)
    """The results by dimension."""
    omitted: Sequence[str] = ()
    """Why dimensions could not be computed. That fails the task, whatever the status."""
    is_empty: bool = False
    """Whether it checked nothing, as no row was among those that it covers."""


@dataclass(frozen=True)
class GroupOutcome:
    """What a test gave for the rows with one value of a dimension, or for all the other rows."""

    dimension: str
    label: str
    outcome: Outcome
    impact: float
    """OpenMetadata's score, from 0 to 1, of how much the group's failures matter."""
