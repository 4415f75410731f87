"""Gives a CSV file's cells their values as they stream by, and then says what each whole column has shown."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_omgov.jobs.rows.measuring.fields import Field, kind_of
from airflow_provider_omgov.jobs.rows.measuring.text_parsers import (
    ARROW_TYPES,
    exact_number,
    parsers,
    read_plain,
    trimmed,
)
from airflow_provider_omgov.sources import arrays

_SHARE_OF_A_THREAD = 8192
_SAFE_DIGITS = 15
_SAFE_LENGTH = arrays.of_numbers(np.array([_SAFE_DIGITS]))[0]
_DECIMAL_DIGITS = 38
_DOUBLE_DIGITS = 17


class Conversion:
    """Parses text columns. `c` gets `c_0` for its first parser, and `c_1` and so on for what only a later one reads."""

    def __init__(self, database: duckdb.DuckDBPyConnection, types: Mapping[str, tuple[str, str]]) -> None:
        """`types` has each column's type and decimal mark."""
        self._database, self._types = database, types
        self._parsers = {it: parsers("cell", *it) for it in set(types.values())}
        self._misfits = {name: [0] * len(self._parsers[it]) for name, it in types.items()}
        self._precisions = {name: Precision() for name, (kind, _) in types.items() if kind in ("INT", "FLOAT")}

    def with_values(self, group: pa.Table) -> pa.Table:
        parsed: dict[str, list[pa.Array]] = {}
        others = defaultdict(list)
        for name, it in self._types.items():
            if not self._parsers[it]:
                continue
            if (values := read_plain(group[name].combine_chunks(), *it)) is None:
                others[it].append(name)
            else:
                parsed[name] = [values, *(pa.nulls(len(group), ARROW_TYPES[kind]) for kind, _ in self._parsers[it][1:])]
        for it, names in others.items():  # together, or a wide table would take a query for each column
            found = self._read_any(pa.concat_arrays(group[name].combine_chunks() for name in names), it)
            for index, name in enumerate(names):
                odd, *parsed[name] = (it.combine_chunks() for it in found.slice(index * len(group), len(group)).columns)
                for rank, rescued in enumerate([0, *map(_count, parsed[name][1:])]):
                    self._misfits[name][rank] += _count(odd) - rescued
        for name, precision in self._precisions.items():
            for values in parsed[name]:
                if _count(values):
                    precision.add(group[name], values)
        added = {f"{name}_{rank}": values for name in sorted(parsed) for rank, values in enumerate(parsed[name])}
        return pa.table(dict(zip(group.column_names, group.columns, strict=True)) | added)

    def _read_any(self, cells: pa.Array, it: tuple[str, str]) -> pa.Table:
        """Which cells the first parser cannot read, and each parser's values. Equal cells are read once."""
        (kind, first), *rivals = self._parsers[it]
        encoded = cells.dictionary_encode()
        distinct = pa.table({"place": pc.indices_nonzero(encoded.dictionary.is_valid()), "cell": encoded.dictionary})
        self._database.register(
            "cells", pa.Table.from_batches(distinct.to_batches(_SHARE_OF_A_THREAD), distinct.schema)
        )
        values = ", ".join(["v", *(f"CASE WHEN v IS NULL THEN {sql} END" for _, sql in rivals)])
        query = f"SELECT nullif({_is_misfit('cell', 'v')}, false), {values} FROM (SELECT *, {first} AS v FROM cells)"
        found = pa.table(self._database.sql(f"{query} ORDER BY place"))
        self._database.unregister("cells")
        kinds = ["BOOLEAN", kind, *(kind for kind, _ in rivals)]
        schema = pa.schema(zip(found.column_names, map(ARROW_TYPES.get, kinds), strict=True))
        return found.cast(schema).take(encoded.indices)

    def fields(self) -> Iterator[Field]:
        """Each column by the parser that fits it best."""
        for name, (data_type, _) in self._types.items():
            if not self._misfits[name]:
                yield Field("text", name, name, is_text_cell=True)
            else:
                yield self._moments(name) if data_type == "DATETIME" else self._values(name)

    def _values(self, name: str) -> Field:
        (data_type, decimal), counts = self._types[name], self._misfits[name]
        best = counts.index(min(counts))
        kind = self._parsers[data_type, decimal][best][0]
        read = f"coalesce({name}_0, {name}_{best})"
        value = read if best else f"{name}_0"
        scale = self._precisions[name].scale if kind == "FLOAT" else None
        if kind == "FLOAT":
            value = f"nullif({value}, 'NaN'::DOUBLE)"
        if scale is not None:
            value = f"(CASE WHEN {value} IS NOT NULL THEN {exact_number(name, decimal, scale)} END)"
        note = f"is {data_type} but holds fractions" if kind != data_type else None
        return replace(self._field(name, kind, read, value, counts[best], note), is_decimal=scale is not None)

    def _moments(self, name: str) -> Field:
        """Dates whose century or order would be a guess are read as text."""
        *counts, with_short_years = self._misfits[name]
        best, short_years = counts.index(min(counts)), counts[0] - with_short_years
        read = f"coalesce({name}_0, {name}_{best}, {name}_{len(counts)})"
        if short_years:
            doubt = "has years with no century"
        elif best and counts.count(counts[best]) > 1:
            doubt = "could have the day or the month first"
        else:
            return self._field(name, "DATETIME", read, read if best else f"{name}_0", counts[best], None)
        text = f"(CASE WHEN {read} IS NOT NULL THEN {name} END)"
        return self._field(name, "STRING", read, text, counts[best] - short_years, f"{doubt}, so it is read as text")

    def _field(self, name: str, kind: str, read: str, value: str, misfits: int, note: str | None) -> Field:
        """`read` is NULL where a cell is blank or does not fit, which `misfits` cells do not."""
        misfit = f"(CASE WHEN {_is_misfit(name, read)} THEN {name} END)" if misfits else None
        note = f"has {misfits} value(s) that are not {self._types[name][0]}" if misfits else note
        return Field(kind_of(kind), name, value, misfit, is_text_cell=True, note=note)


class Precision:
    """Notices that a column's numbers have more digits than a double holds, so that they are measured as decimals."""

    def __init__(self) -> None:
        self._is_rounded = False
        self._least, self._greatest = math.inf, 0.0

    def add(self, cells: pa.Array, numbers: pa.Array) -> None:
        """`numbers` are the cells' values, as integers or doubles."""
        doubles = numbers.cast(pa.float64(), safe=False)
        sizes = np.abs(np.from_dlpack(doubles.drop_null()))
        if len(sizes := sizes[sizes > 0]):
            self._least, self._greatest = min(self._least, sizes.min()), max(self._greatest, sizes.max())
        if not self._is_rounded and (pc.max(lengths := pc.binary_length(cells)).as_py() or 0) > _SAFE_DIGITS:
            is_long = pc.and_(pc.greater(lengths, _SAFE_LENGTH), pc.is_finite(doubles))
            self._is_rounded = _lose_digits(cells.filter(is_long), doubles.filter(is_long))

    @property
    def scale(self) -> int | None:
        """The scale of the DECIMAL to measure with. None if a double is exact, or if the numbers span too much."""
        if not self._is_rounded or not 0 < self._greatest < math.inf:
            return None
        scale = _DECIMAL_DIGITS - 1 - max(math.ceil(math.log10(self._greatest)), 0)
        return scale if scale >= max(_DOUBLE_DIGITS - math.ceil(math.log10(self._least)), 0) else None


def _lose_digits(cells: pa.Array, doubles: pa.Array) -> bool:
    """Whether a cell has other digits than its double's shortest form. One with an exponent is rounded already."""
    shortest = doubles.cast(pa.string())
    differs = pc.not_equal(cells, shortest)
    cells, shortest = cells.filter(differs), shortest.filter(differs)
    has_exponent = pc.match_substring(pc.ascii_lower(cells), "e")
    return bool(pc.any(pc.and_not(pc.not_equal(_digits(cells), _digits(shortest)), has_exponent)).as_py())


def _digits(numbers: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.replace_substring_regex(numbers, r"e.*|\D", ""), "0")


def _is_misfit(cell: str, value: str) -> str:
    return f"CASE WHEN {value} IS NULL THEN {trimmed(cell)} <> '' END"


def _count(values: pa.Array) -> int:
    return len(values) - values.null_count
