"""Which data files may hold a row that meets a condition, by their partitions and the statistics in the log."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa

from airflow_provider_omgov.sources import extents
from airflow_provider_omgov.sources.delta.actions import DataFile
from airflow_provider_omgov.sources.delta.log import Log
from airflow_provider_omgov.sources.delta.projection import partition_value
from airflow_provider_omgov.sources.delta.schema import DeltaDefinition, SchemaField
from airflow_provider_omgov.sources.pruning import Condition, Known, may_match_in

_COUNTED = ("byte", "short", "integer", "long", "string", "date", "timestamp", "timestamp_ntz")
_MOST_NAME_CHARACTERS = 600  # as JSON, the names must fit in one request to the process that replays the log


def matching(files: Sequence[DataFile], condition: Condition, definition: DeltaDefinition, log: Log) -> list[DataFile]:
    places = condition.places
    fields = [it for it in definition.fields if (it.arrow.name,) in places]
    names = [it.physical_name for it in fields if it.kind in _COUNTED and it not in definition.partition_fields]
    statistics = log.statistics(names) if files and 0 < len("".join(names)) <= _MOST_NAME_CHARACTERS else {}
    return [file for file in files if may_match_in(condition, _known(file, fields, statistics.get(file.path, {})))]


def _known(file: DataFile, fields: Sequence[SchemaField], statistics: Mapping[str, str | None]) -> Known:
    known: Known = {}
    for field in fields:
        name, kind = field.arrow.name, field.arrow.type
        with suppress(ValueError, OverflowError, NotImplementedError):  # a text that is not of the column's type
            if name in file.partition:
                known[name,] = extents.of_constant(partition_value(file.partition[name], field))
            elif statistics:
                low, high, nulls = (
                    statistics.get(f"{it} {field.physical_name}") for it in ("min", "max", "null_count")
                )
                least, greatest = (it and pa.scalar(it).cast(kind).as_py() for it in (low, high))
                rows = None if file.vector else file.stored_rows  # a count may be from before or after the deletes
                known[name,] = extents.of_statistics(kind, least, greatest, None if nulls is None else int(nulls), rows)
    return known
