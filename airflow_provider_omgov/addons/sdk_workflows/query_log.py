"""Query-log files, written again in the one form that the SDK reads. It takes any other for an empty log."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from dateutil.parser import isoparse

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.documents import read_csv


def copy(given: str, base: str, read_file: Callable[[str], bytes], folder: Path) -> Path:
    """Write the query log into `folder`, and return its path. `given` is a file, a bucket's URI or a folder of CSVs."""
    local = Path(base, given)
    files = sorted(str(it) for it in local.iterdir() if it.suffix.lower() == ".csv") if local.is_dir() else [given]
    rows = [row for file in files for row in rows_of(read_file(file), file)]
    header = list(dict.fromkeys(("query_text", *(name for row in rows for name in row))))
    blank = dict.fromkeys({"duration", "cost"}.intersection(header), "0")
    with (target := folder / "queries.csv").open("w", encoding="utf-8", newline="") as out:
        writer = csv.DictWriter(out, header)
        writer.writeheader()
        writer.writerows(blank | row for row in rows)
    return target


def rows_of(data: bytes, file: str) -> list[dict[str, str]]:
    table = read_csv(data, file, {})
    header = [re.sub(r"\W+", "_", name.strip().lower()) for name in table.header]
    if "query_text" not in header:
        raise ConfigurationError(f"{file} has no column query_text; name the columns in its first line.")
    rows = []
    for line, cells in table.rows:
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=True) if cell.strip()}
        if "start_time" in row:
            row["start_time"] = _time(row["start_time"], f"{file}, line {line}")
        if "query_text" in row:
            rows.append(row)
    return rows


def _time(text: str, place: str) -> str:
    try:
        return isoparse(text).replace(tzinfo=None).isoformat(" ", "microseconds")
    except (ValueError, OverflowError):
        raise ConfigurationError(f"{place}: start_time must be written like 2025-01-31 14:05:00.") from None
