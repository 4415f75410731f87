"""A column or a nested field of the local copy, as SQL. It goes by position, so no name is ever part of a query."""

from dataclasses import dataclass
from typing import Literal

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
_NUMBERS = {"integer": "{}", "number": "{}", "moment": "epoch_ms({}::TIMESTAMP)", "time": "epoch({})"}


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
    """What to select it from."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number")

    @property
    def number(self) -> str | None:
        """For all that has an order. A moment is milliseconds since 1970, and a time is seconds since midnight."""
        return _NUMBERS[self.kind].format(self.value) if self.kind in _NUMBERS else None

    @property
    def finite(self) -> str:
        """For a numeric field."""
        return f"(CASE WHEN isfinite({self.value}::DOUBLE) THEN {self.value} END)"

    @property
    def present(self) -> str:
        return f"({self.value} IS NOT NULL OR {self.misfit or 'NULL'} IS NOT NULL)"

    @property
    def identity(self) -> str:
        """What to group by."""
        return f"{self.value}, {self.misfit}" if self.misfit else self.value

    @property
    def text(self) -> str:
        return self.stored if self.is_text_cell else f"{self.value}::VARCHAR"


def kind_of(data_type: str) -> Kind:
    return _KINDS.get(data_type, "other")


def typed_field(column: ColumnSpec, stored: str) -> Field:
    return Field(kind_of(column.data_type), stored, _VALUES.get(column.data_type, "{}").format(stored))
