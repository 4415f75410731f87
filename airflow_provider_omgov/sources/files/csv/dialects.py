"""Which delimiter and quotes a file uses."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

from airflow_provider_omgov.sources.files.csv.limits import HEAD_ROWS, PROBE_ROWS, UnreadableError
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Dialect, Record, csv_reader, extent, is_blank, read_records
from airflow_provider_omgov.sources.files.csv.text import Text
from airflow_provider_omgov.sources.files.csv.types import kind_of

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
_RARE_DELIMITERS = "^~#\xa6"
"""Delimiters that count only if they split every row, into three cells or more."""
_DOUBTFUL_DELIMITERS = " :"
"""Delimiters that are used only if the option says so: names, times and phone numbers hold them."""


@dataclass(frozen=True)
class Probe:
    """The first rows as one dialect splits them, blank ones aside, and the table that most of them form."""

    dialect: Dialect
    first_line: int
    """The first line that was looked at."""
    records: list[Record]
    after_gap: set[int]
    """The lines of those that follow a blank row."""
    width: int
    """The number of columns, without the fields that are empty at the end of every row."""
    fields: int
    """The number of fields, with those."""
    start_quoted: list[bool]
    """Whether each of the first two lines starts with a double quote."""
    is_contested: bool = False
    """Another delimiter splits every line too."""

    def fits(self, record: Record) -> bool:
        return len(record.cells) >= self.width and extent(record.cells) <= self.fields

    @cached_property
    def fitting(self) -> list[int]:
        return [index for index, record in enumerate(self.records) if len(record.cells) > 1 and self.fits(record)]

    @property
    def share(self) -> float:
        return len(self.fitting) / len(self.records)

    @cached_property
    def quotes(self) -> int:
        """How many quotes are left in the cells. A wrong delimiter does not see where a quoted cell starts."""
        return sum("".join(cells).count('"') for _, cells in self.records)

    @property
    def start(self) -> int:
        """The first line at which two rows in a row fit the table."""
        fitting = self.fitting
        return self.records[next((a for a, b in pairwise(fitting) if b == a + 1), fitting[-1])].line

    @property
    def is_table(self) -> bool:
        """Whether the rows form several columns, and not one in which the delimiter turns up here and there."""
        if self.fields == 1 or not (fitting := self.fitting):
            return False
        return len(self.records[0].cells) > 1 or len(fitting) > max(1, (fitting[-1] - fitting[0] + 1) / 2)


def find_dialect(text: Text, options: Options, usual: str) -> Probe:
    """Find the delimiter and quoting that split the head best. `usual` is the delimiter of the file's extension."""
    fence_line, fence = _opening_fence(text)
    first = next(islice(text.head_lines(), fence_line, None), "")
    announced = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', first, re.IGNORECASE)  # for Excel
    first_line = options.header_line or fence_line + (2 if announced else 1)
    given = options.delimiter or (announced and announced[1])
    rare = [mark for mark in _RARE_DELIMITERS if first.count(mark) > 1 and not first.startswith(mark)]
    marks = [given] if given else [*DELIMITERS, *rare]
    candidates = [mark for mark in marks if mark not in (options.quote, options.escape)]
    probes, refusals = [], []
    for delimiter in candidates:
        try:
            probes.append(_probe_quotes(text, options, delimiter, fence, first_line))
        except UnreadableError as refusal:
            refusals.append(refusal)
    credible = (it for it in probes if given or it.dialect.delimiter in DELIMITERS or it.share == 1)
    if tables := [probe for probe in credible if probe.is_table]:
        best = _best_probe(tables, usual)
        return replace(best, is_contested=any(_splits_too(probe, best) for probe in tables if probe is not best))
    if refusals or not probes:
        raise refusals[0] if refusals else UnreadableError("announces the quote or escape as its delimiter", 1)
    single = next((probe for probe in probes if probe.dialect.delimiter == usual), probes[0])
    if not given:
        _refuse_unsplit(single.records)
    return replace(single, width=1, fields=1)


def _opening_fence(text: Text) -> tuple[int, str | None]:
    """The line and the mark with which a Markdown code block opens. Below other text, it has to say `csv` or `tsv`."""
    is_first = True
    for number, line in enumerate(islice(text.head_lines(), 10), 1):
        found = re.fullmatch(r"(`{3,}|~{3,}) ?(\w*)", line.strip())
        if found and (is_first or found[2].lower() in ("csv", "tsv")):
            return number, found[1]
        if '"' in line:  # what follows may be inside a cell
            break
        is_first = is_first and not line.strip()
    return 0, None


def _best_probe(tables: list[Probe], usual: str) -> Probe:
    """Choose the likeliest split. A wrong delimiter can split every row evenly, but seldom the header too."""

    def rank(probe: Probe) -> tuple[float, ...]:
        mark = probe.dialect.delimiter
        return -probe.start, probe.share, -probe.quotes, mark in DELIMITERS, mark == usual == "\t", probe.width

    most = max(probe.share for probe in tables)
    best, *others = sorted((probe for probe in tables if probe.share >= 0.8 * most), key=rank, reverse=True)
    if others and rank(others[0]) == rank(best):
        first, second = (probe.dialect.delimiter for probe in (best, others[0]))
        first, second = DELIMITERS.get(first, first), DELIMITERS.get(second, second)
        raise UnreadableError(f"and the rest split as well by {first} as by {second}; set delimiter", best.start)
    return best


def _splits_too(other_probe: Probe, best: Probe) -> bool:
    """Whether another delimiter splits every line too, and not just inside quotes or in prose, before a space."""
    is_text = other_probe.quotes > best.quotes or (other_probe.dialect.spaced and not best.dialect.spaced)
    return other_probe.width > 1 and not is_text and all(len(cells) > 1 for _, cells in other_probe.records)


def _probe_quotes(text: Text, options: Options, delimiter: str, fence: str | None, first_line: int) -> Probe:
    quote = '"' if options.quote is None else options.quote
    dialect = Dialect(delimiter, quote, options.escape, options.comment, fence=fence)
    may_escape = quote == '"' and not options.escape and _has_only_escapes(text.head)
    if may_escape and _is_more_even(text, replace(dialect, backslashed=True), dialect, first_line, HEAD_ROWS):
        dialect = replace(dialect, backslashed=True)
    probe = _probe(text, dialect, first_line)
    if delimiter == " " and probe.share < 1:  # columns that are lined up have runs of spaces between them
        return max(probe, _probe(text, replace(dialect, spaced=True), first_line), key=lambda it: it.share)
    cells = [cell for record in probe.records for cell in record.cells]
    # One column of prose has a space after each comma too, but none in its name.
    is_telling = probe.fitting[:1] == [0] or (quote and any(cell.startswith(f" {quote}") for cell in cells))
    following = [cell for index in probe.fitting for cell in probe.records[index].cells[1:] if cell]
    following = [cell for cell in following if delimiter not in cell]  # a quote comes right after its delimiter
    if is_telling and following and all(cell.startswith(" ") for cell in following):
        probe = _probe(text, replace(dialect, spaced=True), first_line)
    padded = replace(probe.dialect, padded=True)
    may_pad = quote and delimiter != " " and not (dialect.escape or dialect.backslashed)
    if may_pad and _is_more_even(text, padded, probe.dialect, first_line, PROBE_ROWS):
        probe = _probe(text, padded, first_line)
    if options.quote is None and "'" not in (delimiter, options.escape) and probe.is_table:
        header = next(cells for _, cells in probe.records if len(cells) > 1)
        texts = [cell for cell in header if cell and not kind_of(cell)]
        if texts and all(len(cell) > 2 and cell[0] == cell[-1] == "'" for cell in texts):
            return _probe(text, replace(probe.dialect, quote="'"), first_line)
    return probe


def _has_only_escapes(head: bytes) -> bool:
    """Whether a backslash stands before some double quote, and none before anything but a quote or a backslash."""
    # One byte is looked for many times quicker than two.
    return b"\\" in head and b'\\"' in head and b"\\" not in re.sub(rb"""\\["'\\]""", b"", head)


def _is_more_even(text: Text, dialect: Dialect, than: Dialect, first_line: int, rows: int) -> bool:
    """Whether so many rows have fewer different lengths in one dialect. Bad quoting is the least even."""

    def lengths(dialect: Dialect) -> float:
        records = read_records(text.head_lines(), dialect, first_line=first_line, is_cut=text.is_cut)
        try:
            return len({len(cells) for _, cells in islice(records, rows) if cells})
        except UnreadableError:
            return math.inf

    return (theirs := lengths(than)) > 1 and lengths(dialect) < theirs


def _probe(text: Text, dialect: Dialect, first_line: int) -> Probe:
    records: list[Record] = []
    after_gap, gap = set(), False
    # Lenient, because a broken row must not hide the dialect. The real read reports it.
    found = read_records(text.head_lines(), dialect, first_line=first_line, strict=False)
    for record in islice(found, 20 * PROBE_ROWS):
        blank = is_blank(record.cells)
        if not blank:
            records.append(record)
            if gap:
                after_gap.add(record.line)
            if len(records) == PROBE_ROWS:
                break
        gap = blank
    if not records:
        raise UnreadableError(f"has no header or rows from line {first_line} on; check header_line, or exclude it")
    start_quoted = [line[:1] == '"' for line in islice(text.head_lines(), records[0].line - 1, records[0].line + 1)]
    counts = Counter(len(cells) for _, cells in records if len(cells) > 1)
    fields = max(counts, key=lambda length: (counts[length], length), default=1)
    width = max(extent(cells) for _, cells in records if len(cells) == fields)
    return Probe(dialect, first_line, records, after_gap, width, fields, start_quoted)


def _refuse_unsplit(records: list[Record]) -> None:
    """Refuse one column whose lines, the header too, would all split into the same number of cells."""
    lines = [cells[0].strip() for _, cells in records]
    for mark in (*DELIMITERS, *_RARE_DELIMITERS, *_DOUBTFUL_DELIMITERS):
        rows = list(csv_reader((" ".join(line.splitlines()) for line in lines), delimiter=mark, skipinitialspace=True))
        if len(rows[0]) < 2 or any(len(cells) != len(rows[0]) for cells in rows):
            continue
        if mark in DELIMITERS:  # as a spreadsheet saves a file that it had opened with the wrong delimiter
            raise UnreadableError(
                "and the rest are quoted as whole lines; save the file again, or set delimiter to keep one column",
                records[0].line,
            )
        has_values = any(all(map(kind_of, column)) for column in zip(*rows[1:], strict=True))
        is_likely = has_values or mark not in _DOUBTFUL_DELIMITERS or len(rows[0]) > 2
        if is_likely and len(rows) > 1 and not kind_of(lines[-1]):
            raise UnreadableError(
                f'and the rest split evenly by "{mark}"; set delimiter="{mark}", or delimiter="," if it is one column',
                records[0].line,
            )
