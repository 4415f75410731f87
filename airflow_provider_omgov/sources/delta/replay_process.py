"""The program in which `deltalake` replays a log. It imports nothing of the provider, so that it starts quickly.

Each request comes on a socket with two open files: a tar archive of the log, and one for the answers, in JSON lines.
The log holds cell values, so `deltalake` sees a folder of links to files that have no name, which end with the request.
"""

import json
import os
import resource
import shutil
import socket
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from arro3.core import DataType, struct_field
from deltalake import DeltaTable


def _unpack(log: IO[bytes], view: Path, kept: ExitStack) -> None:
    with tarfile.open(fileobj=log, mode="r|") as archive:
        for member in archive:
            file = kept.enter_context(TemporaryFile(buffering=0))  # noqa: SIM115
            with open(file.fileno(), "wb", closefd=False) as writer:
                shutil.copyfileobj(archive.extractfile(member), writer)  # type: ignore[arg-type, misc]
            (view / member.name).parent.mkdir(parents=True, exist_ok=True)
            (view / member.name).symlink_to(f"/dev/fd/{file.fileno()}")


def _definition(table: DeltaTable) -> dict[str, Any]:
    metadata = table.metadata()
    return {
        "id": metadata.id,
        "name": metadata.name,
        "description": metadata.description,
        "configuration": metadata.configuration,
        "partitionColumns": metadata.partition_columns,
        "schema": json.loads(table.schema().to_json()),
        "minReaderVersion": table.protocol().min_reader_version,
        "readerFeatures": table.protocol().reader_features or [],
    }


def _live_files(table: DeltaTable) -> Iterator[dict[str, Any]]:
    """Each file in the words of an `add` action. Only `deltalake` 1.8 and later give its `deletionVector`."""
    names = {"path": "path", "size_bytes": "size", "num_records": "numRecords", "deletion_vector": "deletionVector"}
    for batch in table.get_add_actions().to_batches():
        columns = {new: batch.column(old).to_pylist() for old, new in names.items() if old in batch.schema.names}
        partition = {}
        if "partition" in batch.schema.names:
            for index, field in enumerate((values := batch.column("partition")).type.fields):
                partition[field.name] = struct_field(values, index).cast(DataType.string()).to_pylist()
        for row in range(batch.num_rows):
            found = {name: column[row] for name, column in columns.items()}
            yield found | {"partitionValues": {name: column[row] for name, column in partition.items()}}


def _statistics(table: DeltaTable, names: list[str]) -> Iterator[dict[str, Any]]:
    """For each file, the `min`, `max` and `null_count` of the columns with these physical names, as text."""
    for batch in table.get_add_actions().to_batches():
        found = {}
        for kind in {"min", "max", "null_count"}.intersection(batch.schema.names):
            for index, field in enumerate((values := batch.column(kind)).type.fields):
                if field.name in names:
                    found[f"{kind} {field.name}"] = struct_field(values, index).cast(DataType.string()).to_pylist()
        for row, path in enumerate(batch.column("path").to_pylist()):
            yield {"path": path} | {name: column[row] for name, column in found.items()}


def _answer(log: IO[bytes], answers: IO[str], view: str, wanted: str, *names: str) -> bool:
    """Returns whether all went well."""
    try:
        with ExitStack() as kept:
            _unpack(log, Path(view), kept)
            table = DeltaTable(view, without_files=wanted == "definition")
            files = _statistics(table, list(names)) if names else _live_files(table)
            for answer in [_definition(table)] if wanted == "definition" else files:
                answers.write(json.dumps(answer) + "\n")
    except BaseException as error:  # a panic is no Exception
        failure = {"error": type(error).__name__, "errno": getattr(error, "errno", None), "message": str(error)}
        answers.write(json.dumps(failure) + "\n")
        return False
    return True


def main() -> None:
    """Answer requests until one fails, or the task closes the socket."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each commit after the checkpoint stays open
    if most_files != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with socket.socket(fileno=0) as task:
        while True:
            request, files, *_ = socket.recv_fds(task, 8192, 2)
            if not request:
                return
            with os.fdopen(files[0], "rb") as log, os.fdopen(files[1], "w", encoding="ascii") as answers:
                if not _answer(log, answers, *json.loads(request)):
                    return
            task.send(b".")


if __name__ == "__main__":
    main()
