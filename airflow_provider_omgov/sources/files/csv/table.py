"""A table put together from the heads of its files: one file, or the parts of a folder."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.limits import HEAD_PARTS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.selection import file_format, partition_of
from airflow_provider_omgov.sources.files.csv.types import ColumnType, infer_types
from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.sources.tables import ColumnSpec, Facts, PartitionSpec, TableRef, TableSpec


class CsvTable:
    """A table's columns, from the heads of its first parts and its last. `read_head` opens one."""

    def __init__(self, ref: TableRef, location: str, options: Options, read_head: Callable[[File], CsvFile]) -> None:
        self._ref, self._location, self._options, self._read_head = ref, location, options, read_head
        self._is_folder = ref.handle[0].key != ref.key
        self.parts: list[File] = [part for part in ref.handle if part.size]  # Spark leaves empty ones
        if not self.parts:
            raise ContentError(f"{location}: is empty; fill it, or exclude it")
        self._partitions = {part.key: partition_of(part.key, ref.key) for part in self.parts}
        first, *others = self.parts
        self._partition_names = list(self._partitions[first.key])
        for part in others:
            if list(self._partitions[part.key]) != self._partition_names:
                raise ContentError(
                    f"{location}: {part.key} and {first.key} are partitioned differently; exclude one of them"
                )
        self.first = read_head(first)
        self._heads = {first.key: self.first.head}
        for part in others[:-1][: HEAD_PARTS - 2] + others[-1:]:  # the last is the likeliest to have other columns
            self.check(file := read_head(part))
            self._heads[part.key] = file.head

    def facts(self) -> Facts:
        folders = {key.rpartition("/")[0] for key, partition in self._partitions.items() if partition}
        return Facts(size=sum(part.size for part in self.parts), files=len(self.parts), partitions=len(folders))

    def changed_at(self) -> int | None:
        """Return when the newest part with rows was written. A header alone cannot make its table fresh."""
        for part in sorted(self.parts, key=lambda part: -part.modified):
            if len(self._heads[part.key] if part.key in self._heads else self._read_head(part).head):
                return part.modified or None
        return None

    def first_rows(self, count: int) -> list[list[str | None]]:
        rows = (
            [*row.values(), *self.added_cells(key)]
            for key, head in self._heads.items()
            for row in head[:count].to_pylist()
        )
        return list(islice(rows, count))

    def check(self, file: CsvFile) -> None:
        """Refuse a part with other columns."""
        ours, theirs = self.first.names, file.names
        if theirs != ours:
            same = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)
            column = 1 + (min(len(ours), len(theirs)) if same is None else same)
            raise ContentError(
                f"{file.name}: its header differs from that of {self.first.name} in column {column}; "
                "exclude the part, or narrow folders so that they are separate tables"
            )

    def added_cells(self, key: str) -> list[str | None]:
        """The cells that a part's folders add to each of its rows."""
        return [self._partitions[key][name] or None for name in self._added_names]

    @cached_property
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
        values = pa.concat_tables(self._heads.values()).columns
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
        subject = f"{len(self.parts)} part(s), the first: " if self._is_folder else ""
        return subject + "; ".join(facts)
