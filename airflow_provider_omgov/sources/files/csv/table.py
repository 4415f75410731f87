"""A table put together from the heads of its files: one file, or the parts of a folder."""

from functools import cached_property
from itertools import islice

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.selection import file_format, partition_of
from airflow_provider_omgov.sources.files.csv.types import ColumnType, infer_types
from airflow_provider_omgov.sources.tables import ColumnSpec, PartitionSpec, TableRef, TableSpec


class CsvTable:
    first: CsvFile

    def __init__(self, ref: TableRef, location: str, options: Options) -> None:
        self._ref, self._location, self._options = ref, location, options
        self._is_folder = ref.handle[0].key != ref.key
        self._partitions = {part.key: partition_of(part.key, ref.key) for part in ref.handle if part.size}
        self._heads: list[tuple[pa.Table, list[str]]] = []
        self.has_rows: dict[str, bool] = {}
        """Whether each part that was added has rows, by key."""
        first, *others = self._partitions or [""]
        self._partition_names = list(self._partitions.get(first, ()))
        for key in others:
            if list(self._partitions[key]) != self._partition_names:
                raise ContentError(f"{location}: {key} and {first} are partitioned differently; exclude one of them")

    def add(self, key: str, file: CsvFile) -> None:
        if not self._heads:
            self.first = file
        self.has_rows[key] = len(file.head) > 0
        self._heads.append((file.head, self.check(key, file)))

    def first_rows(self, count: int) -> list[list[str | None]]:
        rows = (
            [*row.values(), *(cell or None for cell in partition)]
            for head, partition in self._heads
            for row in head[:count].to_pylist()
        )
        return list(islice(rows, count))

    def check(self, key: str, file: CsvFile) -> list[str]:
        """Refuse a part with other columns. Gives the cells that its folders add to each of its rows."""
        ours, theirs = self.first.names, file.names
        if theirs != ours:
            same = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)
            column = 1 + (min(len(ours), len(theirs)) if same is None else same)
            raise ContentError(
                f"{file.name}: its header differs from that of {self.first.name} in column {column}; "
                "exclude the part, or narrow folders so that they are separate tables"
            )
        return [self._partitions[key][name] for name in self._added_names]

    @property
    def _added_names(self) -> list[str]:
        """The partition columns that the files lack. Some writers keep them in the files too."""
        return [name for name in self._partition_names if name not in self.first.names]

    @cached_property
    def _given_types(self) -> dict[str, str]:
        """The option `column_types`, under the file's own names, which may differ in case and outer spaces."""
        names, given = self.first.names + self._added_names, self._options.column_types
        spelt = {name.strip().casefold(): name for name in reversed(names) if name not in given}
        return {it if it in names else spelt.get(it.strip().casefold(), it): kind for it, kind in given.items()}

    @cached_property
    def _types(self) -> dict[str, ColumnType]:
        names = self.first.names + self._added_names
        values = pa.concat_tables(head for head, _ in self._heads).columns
        values += [pa.chunked_array([[it[name] for it in self._partitions.values()]]) for name in self._added_names]
        usual = "," if self.first.dialect.delimiter == ";" else "."
        types = infer_types(names, values, self._given_types, self._options.decimal, usual)
        return dict(zip(names, types, strict=True))

    def spec(self) -> TableSpec:
        former = {} if self._is_folder else dict(zip(self.first.names, self.first.former_names(), strict=True))
        return TableSpec(
            columns=tuple(
                ColumnSpec(name=name, data_type=kind.name, type_text=kind.name, former_name=former.get(name))
                for name, kind in self._types.items()
            ),
            version=self._ref.version or "",
            location=self._location,
            file_format=file_format(self.first.name),
            partitions=tuple(
                PartitionSpec(column=name, interval_type="COLUMN-VALUE", interval=f"identity({name})")
                for name in self._partition_names
            ),
            detected=self._detected(),
        )

    @cached_property
    def arrow_schema(self) -> pa.Schema:
        return pa.schema(
            pa.field(
                name, pa.string(), metadata={"type": kind.name} | ({"decimal": kind.decimal} if kind.decimal else {})
            )
            for name, kind in self._types.items()
        )

    def _detected(self) -> str:
        facts = [self.first.detected()]
        if assumed := next((kind.decimal for kind in self._types.values() if kind.is_assumed), None):
            facts.append(f'decimal="{assumed}" assumed')
        elif any(kind == ColumnType("FLOAT", ",") for kind in self._types.values()):
            facts.append("decimal comma")
        given = self._given_types
        for name in (it for it in given if it not in self._types):
            if hint := typo_hint(name, (it for it in self._types if it not in given)):
                facts.append(f'no column "{name}" for column_types{hint}')
        if self._is_folder:
            facts.insert(0, f"{len(self._partitions)} part(s), the first")
            return f"{facts[0]}: {'; '.join(facts[1:])}"
        return "; ".join(facts)
