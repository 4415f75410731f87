"""A column or a nested field as SQL. It goes by position, so that no query of ours has a name in it."""

import sys
from dataclasses import dataclass
from typing import Literal

from airflow_provider_omgov.jobs.rows.measuring.measures import Aggregate, count_of
from airflow_provider_omgov.sources.tables import ColumnSpec

Kind = Literal["integer", "number", "moment", "time", "text", "other"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("INT", "LONG"), "integer"),
    **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL"), "number"),
    **dict.fromkeys(("DATE", "DATETIME", "TIMESTAMP", "TIMESTAMPZ"), "moment"),
    "TIME": "time",
    "STRING": "text",
}
# Through text, a 32-bit 0.1 stays 0.1 and does not become 0.10000000149.
_VALUES = {"FLOAT": "nullif({}::VARCHAR::DOUBLE, 'NaN'::DOUBLE)", "DOUBLE": "nullif({}, 'NaN'::DOUBLE)"}
_LARGEST = f"'{sys.float_info.max}'::DOUBLE"


@dataclass(frozen=True)
class Field:
    kind: Kind
    stored: str
    value: str
    """The value in its own type. NULL where there is none, where it is NaN, and where it is a misfit."""
    misfit: str | None = None
    """Set if some cells of a CSV column do not fit its type: the text of those, and NULL for the rest."""
    is_text_cell: bool = False
    note: str | None = None
    """What its cells showed that its type does not say."""
    view: str = ""
    """The view that has it."""
    is_decimal: bool = False
    """Whether `value` is a DECIMAL, and so no machine number."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number")

    @property
    def number(self) -> str | None:
        """For all that has an order. A moment is milliseconds since 1970, and a time is seconds since midnight."""
        if self.kind == "moment":
            return f"({self.microseconds} / 1000)"
        return f"epoch({self.value})" if self.kind == "time" else self.value if self.is_numeric else None

    @property
    def microseconds(self) -> str:
        """For a moment."""
        return f"epoch_us({self.value}::TIMESTAMP)"

    @property
    def finite(self) -> str:
        """For a numeric field."""
        # A NaN fails this test too, so it need not be taken out first.
        x = self.stored if self.value == _VALUES["DOUBLE"].format(self.stored) else self.value
        return x if self.kind == "integer" else f"(CASE WHEN abs({x}::DOUBLE) <= {_LARGEST} THEN {x} END)"

    @property
    def present(self) -> str:
        return f"({self.value} IS NOT NULL{f' OR {self.misfit} IS NOT NULL' if self.misfit else ''})"

    @property
    def identity(self) -> str:
        """What to group by. It is NULL where the cell is."""
        if self.misfit:
            return f"(CASE WHEN {self.present} THEN struct_pack(value := {self.value}, misfit := {self.misfit}) END)"
        return self.value

    def aggregate(self, sql: str) -> Aggregate:
        return Aggregate(self.view, sql)

    def count(self, condition: str) -> Aggregate:
        """How many rows meet a condition on this field."""
        return count_of(self.view, condition)

    @property
    def text(self) -> str:
        return self.stored if self.is_text_cell else f"{self.value}::VARCHAR"


def kind_of(data_type: str) -> Kind:
    return _KINDS.get(data_type, "other")


def typed_field(column: ColumnSpec, stored: str) -> Field:
    value = _VALUES.get(column.data_type, "{}").format(stored)
    if column.scale and column.precision == column.scale < 38:  # DuckDB alone would write 0.5 as .5
        value = f"{stored}::DECIMAL({column.scale + 1}, {column.scale})"
    return Field(kind_of(column.data_type), stored, value, is_decimal=column.data_type == "DECIMAL")
