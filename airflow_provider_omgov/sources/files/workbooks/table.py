"""A sheet of a workbook, as a table."""

import logging
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.cells import sample_of
from airflow_provider_omgov.sources.files.csv.columns import TextColumns
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.workbooks.covers import is_cover, may_be_cover, starts_as_prose
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import UNCALCULATED
from airflow_provider_omgov.sources.files.workbooks.grid import SheetGrid
from airflow_provider_omgov.sources.files.workbooks.workbook import HEAD, TOP, WHOLE, PackedSheet, read_sheets
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.tables import Facts, Sample, Snapshot, TableRef, TableSpec

log = logging.getLogger(__name__)

_NO_RESULTS = "it has formulas with no saved result; open the workbook in a spreadsheet and save it"


def sheets_of(store: Store, file: File) -> dict[str, str | None]:
    """Why each sheet is skipped, by its name, or None if it is a table."""
    return {name: _why_skipped(name, sheet) for name, sheet in read_sheets(store, file, HEAD).items()}


def _why_skipped(name: str, sheet: PackedSheet) -> str | None:
    if sheet.skipped or sheet.problem:  # a broken one fails when it is read
        return sheet.skipped
    if not (top := list(sheet.rows(TOP))):
        return "it is empty"
    if sheet.is_cut or len(sheet.chunks) > TOP:
        is_text = starts_as_prose(top)
    else:
        is_text = is_cover(name, top) or (may_be_cover(top) and not _has_layout(sheet))
    return "it holds text, but no table" if is_text else None


def _has_layout(sheet: PackedSheet) -> bool:
    try:
        SheetGrid(sheet, "", Options())
    except ContentError:
        return False
    return True


class SheetTable:
    """Its cells are text, as a CSV file's are, and are typed in the same way."""

    def __init__(self, ref: TableRef, store: Store, options: Options) -> None:
        self._ref, self._store, self._file = ref, store, ref.handle.files[0]
        self._location = store.uri(ref.handle.path)
        self._name = f'{self._location}, sheet "{ref.handle.sheet}"'
        self._unreadable: dict[str, str] = {}
        self._lay_out(options, options.decimal or ".")
        marks = set() if options.decimal else TextColumns(self._grid.names, self._head.columns, options, ".").marks()
        if marks == {","}:  # the sheet's numbers are text with a decimal comma
            self._lay_out(options, ",")
        is_assumed = len(marks) > 1 or (marks == {"."} and self._has_grouped_numbers())
        facts = [self._grid.detected(), *self._columns.facts(), *['decimal="." assumed'] * is_assumed]
        self._detected = "; ".join(facts)

    def _lay_out(self, options: Options, decimal: str) -> None:
        """Real numbers are written with this mark, so no text beside them may suggest the other."""
        self._decimal = decimal
        self._grid = grid = SheetGrid(self._read(HEAD), self._name, options)
        self._head = pa.table(self._calculated(grid.head.columns), grid.names)
        options = options.model_copy(update={"decimal": decimal})
        self._columns = TextColumns(grid.names, self._head.columns, options, decimal)

    def spec(self) -> TableSpec:
        columns, version = self._columns.specs({}), self._ref.version or ""
        return TableSpec(
            columns=columns, version=version, location=self._location, has_guessed_types=True, detected=self._detected
        )

    def sample(self, rows: int) -> Sample:
        head = Snapshot(self.spec(), self._facts, lambda: iter(self._head.to_batches()), self._unreadable)
        return sample_of(head, rows)

    def snapshot(self) -> Snapshot:
        changed_at = (len(self._head) and self._file.modified) or None
        return Snapshot(self.spec(), self._facts, self._batches, self._unreadable, lambda: changed_at)

    def _facts(self) -> Facts:
        return Facts(size=self._file.size, files=1, partitions=0)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        schema = self._columns.schema()
        for batch in self._grid.all_batches(self._read(WHOLE)):
            yield pa.record_batch(self._calculated(batch.columns), schema)
        if +self._grid.tally:
            log.info("%s: %s", self._name, self._grid.detected())

    def _read(self, depth: int) -> PackedSheet:
        name = self._ref.handle.sheet
        if (sheet := read_sheets(self._store, self._file, depth, name, self._decimal).get(name)) is None:
            raise SourceError(f"{self._name}: is gone since the workbook was listed; run again")
        return sheet

    def _calculated(self, columns: list[pa.Array]) -> list[pa.Array]:
        """The columns, with nulls for formulas that have no result. A column that has one counts as not read."""
        found = []
        for name, column in zip(self._grid.names, columns, strict=True):
            if has_gaps := pc.any(gaps := pc.equal(column, UNCALCULATED)).as_py():
                self._unreadable[name] = _NO_RESULTS
            found.append(pc.if_else(gaps, None, column) if has_gaps else column)
        return found

    def _has_grouped_numbers(self) -> bool:
        """Text such as `1,234` among numbers can be read two ways."""
        numbers = (self._head[it.name] for it in self._columns.specs({}) if it.data_type in ("INT", "FLOAT"))
        return any(pc.any(pc.match_substring(it, ",")).as_py() for it in numbers)
