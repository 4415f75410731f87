"""Has `deltalake` replay a log. It gets copies of the log's files, so every byte comes through the store."""

import errno
import json
import os
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, Literal

from airflow_provider_omgov.common.errors import ContentError, OmgovError, SourceError
from airflow_provider_omgov.sources.decoding.files import read_ahead
from airflow_provider_omgov.sources.delta import replay_pool
from airflow_provider_omgov.sources.delta.folder import TableFolder
from airflow_provider_omgov.sources.stores import File

_REQUEST_BYTES = 8 << 20
_ABOUT_THE_DEFINITION = re.compile(
    r"Kernel error: ((Unsupported|Invalid protocol|Schema error|DataType|Found duplicate|Max catalog version).{,200})"
)


def replay(
    folder: TableFolder, files: Sequence[File], wanted: Literal["definition", "files"], *columns: str
) -> Iterator[Any]:
    """What `deltalake` finds in a log that has only these files: its one definition, or each of its live files.

    Given the physical names of some columns, it tells only each file's statistics of those.
    """
    try:
        with TemporaryFile() as log, TemporaryFile() as answers, TemporaryDirectory(prefix="omgov-delta-") as view:
            _pack(folder, files, log)
            replay_pool.run([view, wanted, *columns], log, answers, folder.location)
            answers.seek(0)
            for answer in map(json.loads, answers):
                if "error" in answer:
                    raise _refusal(folder.location, answer)
                yield answer
    except OSError as error:
        raise _worker_error(folder.location, error.errno or errno.EIO) from None


def _pack(folder: TableFolder, files: Sequence[File], into: IO[bytes]) -> None:
    archive = tarfile.TarFile(fileobj=into, mode="w", copybufsize=_REQUEST_BYTES)
    with archive, closing(read_ahead(folder.store, files)) as fetched:
        for file, stored in zip(files, fetched, strict=True):
            member = tarfile.TarInfo(folder.path_of(file))
            member.size = file.size
            archive.addfile(member, stored)
    into.seek(0)


def _refusal(location: str, failure: dict[str, Any]) -> OmgovError:
    """`deltalake`'s own words are shown only where they are about the protocol or the schema. Others quote cells."""
    if failure["errno"]:
        return _worker_error(location, failure["errno"])
    if shown := _ABOUT_THE_DEFINITION.match(failure["message"]):
        return ContentError(f"{location}: deltalake refuses it ({shown[1]}); exclude it, or try a later deltalake")
    return ContentError(
        f"{location}: its log could not be decoded ({failure['error']}); check whether its writer can read it"
    )


def _worker_error(location: str, number: int) -> OmgovError:
    step = "write a checkpoint, or raise `ulimit -n`" if number == errno.EMFILE else "check the worker, and run again"
    return SourceError(f"{location}: this worker could not hold its log ({os.strerror(number)}); {step}")
