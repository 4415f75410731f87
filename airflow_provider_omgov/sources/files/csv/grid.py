"""Rows of text as people lay them out, in a CSV file or a sheet: titles, a header, units, data, a total and notes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.csv.body import Body, is_comment, is_total, may_be_total
from airflow_provider_omgov.sources.files.csv.bulk import as_batches, as_text
from airflow_provider_omgov.sources.files.csv.dialects import Probe
from airflow_provider_omgov.sources.files.csv.header import find_header
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES, HEAD_CELLS, HEAD_ROWS, UnreadableError
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Record, extent
from airflow_provider_omgov.sources.files.csv.units import find_units

_MENDED = ("short row", "unclosed last quote")
NO_ROW = Record(0, [])


class Grid(ABC):
    """Finds the table among the rows that a subclass reads. `name` is for messages."""

    def __init__(self, name: str, options: Options) -> None:
        self.name = name
        self._options = options
        self._last = NO_ROW

    @property
    @abstractmethod
    def _is_cut(self) -> bool:
        """Whether rows follow the head."""

    @abstractmethod
    def _head_rows(self) -> Iterator[list[str] | pa.RecordBatch]:
        """Yield the data among the head's rows, as `_body` tells it, and keep the last row in `_last`."""

    def _written_header(self) -> list[str]:
        return self._header.cells

    def _lay_out(self, probe: Probe) -> None:
        """Decide the layout, and with it `names`, `head` and `is_whole`."""
        options = self._options
        self._header = find_header(probe, options.header_line, options.unit_lines)
        self._first_line = self._header.line or probe.first_line
        self._titles = probe.first_line - 1 + sum(record.line < self._header.line for record in probe.records)
        below = [it for it in probe.records if it.line > self._header.line]
        below = [it for it in below if probe.width <= 1 or not is_comment(it.cells)]
        self._units = find_units(below, options.unit_lines) if self._header.line else []
        self._has_total = False
        self._survey(probe)
        if self.is_whole and self._may_be_total():
            self._has_total = is_total(self._last, [as_text(it[:-1]) for it in self.head.columns], is_whole=True)
        if self._has_total:
            self._options = options.model_copy(update={"footer_lines": self.tally["note line"] + 1})
            self._survey(probe)

    def _survey(self, probe: Probe) -> None:
        """Read the head's rows, for each column's cells and the unnamed columns that hold values."""
        header, given = self._header.cells, self._options.column_names
        if 0 < len(given) < extent(header):
            raise UnreadableError(
                f"names {extent(header)} columns, but column_names only {len(given)}", self._header.line
            )
        width = len(given or header) or probe.fields
        named = len(given) if given and not header else extent(header) or probe.width
        firsts = [cells[0] for line, cells in probe.records if self._is_below_header(line) and extent(cells) > 1]
        self._body = Body(header, firsts, self._options, width=width, required=named)
        self.tally: Counter[str] = Counter()
        most = min(HEAD_ROWS, HEAD_CELLS // width)
        head = pa.Table.from_batches(as_batches(self._head_blocks(most), width))[:most]
        self.is_whole = not self._is_cut and len(head) < most
        if self._is_cut and not len(head):
            raise UnreadableError(f"has no whole row within the limit of {HEAD_BYTES >> 20} MiB; exclude the file")

        while width > (len(given) or named) and not "".join(as_text(head[width - 1].drop_null())).strip():
            width -= 1
        self._body.width = width
        self.head = head.select(range(width))
        self.names = column_names(given or (self._written_header() + [""] * width)[:width])

    def _head_blocks(self, most: int) -> Iterator[list[str] | pa.RecordBatch]:
        count = 0
        for found in self._head_rows():
            yield found
            if (count := count + (1 if isinstance(found, list) else len(found))) >= most:
                return

    def _is_below_header(self, line: int) -> bool:
        return line > (self._units or [self._header])[-1].line

    def _may_be_total(self) -> bool:
        return self._options.footer_lines is None and may_be_total(self._last.cells)

    def _finish(self) -> None:
        """Mark the file as read to its end.

        A last row that may be a total is refused: past the head, no sums are kept.
        """
        if not self.is_whole and self._may_be_total():
            is_total(self._last, [as_text(it) for it in self.head.columns], is_whole=False)
        self.is_whole = True

    def _layout_facts(self) -> str:
        total = int(self._has_total)
        tally = Counter({"title line": self._titles, "unit line": len(self._units), "total row": total, **self.tally})
        tally -= Counter({"note line": total})  # which also drops the zeros
        mended = ", ".join(_counted(tally.pop(what), what) for what in _MENDED if what in tally)
        left_out = ", ".join(_counted(count, what) for what, count in tally.items())
        facts = [
            f"header on line {self._header.line}" if self._header.line else "no header",
            left_out and f"left out {left_out}",
            mended and f"mended {mended}",
            not self.is_whole and "end not read",
        ]
        return "; ".join(str(fact) for fact in facts if fact)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            raise ContentError(f"{self.name}: {error}") from None


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def column_names(header: Sequence[str]) -> list[str]:
    """Name columns as pandas does: a blank third name is `Unnamed: 2`, and a second `a` is `a.1`."""
    names = [name or f"Unnamed: {position}" for position, name in enumerate(header)]
    taken = set(names)
    seen: Counter[str] = Counter()
    for position in sorted(range(len(names)), key=lambda position: not header[position]):
        name = names[position]
        if seen[name]:
            while f"{name}.{seen[name]}" in taken:
                seen[name] += 1
            names[position] = f"{name}.{seen[name]}"
            taken.add(names[position])
        seen[name] += 1
    return names
