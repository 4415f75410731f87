"""The columns of a table whose cells are text, typed by their first values and by the options."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.types import ColumnType, infer_types
from airflow_provider_omgov.sources.tables import ColumnSpec


class TextColumns:
    def __init__(self, names: Sequence[str], values: Sequence[pa.ChunkedArray], options: Options, usual: str) -> None:
        """`usual` is the decimal mark where nothing shows it."""
        given = options.column_types
        spelt = {name.strip().casefold(): name for name in reversed(names) if name not in given}
        # The option's names may differ from the table's in case and outer spaces.
        self._given = {it if it in names else spelt.get(it.strip().casefold(), it): kind for it, kind in given.items()}
        self._types = dict(zip(names, infer_types(names, values, self._given, options.decimal, usual), strict=True))

    def schema(self) -> pa.Schema:
        """Text fields, whose metadata gives their `type` and `decimal`."""
        return pa.schema(
            pa.field(name, pa.string(), metadata={"type": it.name} | ({"decimal": it.decimal} if it.decimal else {}))
            for name, it in self._types.items()
        )

    def specs(self, former_names: Mapping[str, str | None]) -> tuple[ColumnSpec, ...]:
        return tuple(
            ColumnSpec(name=name, data_type=kind.name, type_text=kind.name, former_name=former_names.get(name))
            for name, kind in self._types.items()
        )

    def marks(self) -> set[str]:
        """The decimal marks that its columns of numbers have."""
        return {kind.decimal for kind in self._types.values() if kind.decimal}

    def facts(self) -> list[str]:
        """What the report should say of the types."""
        facts = []
        if assumed := next((kind.decimal for kind in self._types.values() if kind.is_assumed), None):
            facts.append(f'decimal="{assumed}" assumed')
        elif any(kind == ColumnType("FLOAT", ",") for kind in self._types.values()):
            facts.append("decimal comma")
        given = self._given
        for name in (it for it in given if it not in self._types):
            if hint := typo_hint(name, (it for it in self._types if it not in given)):
                facts.append(f'no column "{name}" for column_types{hint}')
        return facts
