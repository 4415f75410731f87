"""Deletion vectors: the positions of a data file's deleted rows, as a roaring bitmap.

`deltalake` decodes only all of a table's at once, at a byte or more for each row, and opens any path that they name.
"""

import base64
import string
import zlib
from urllib.parse import unquote
from uuid import UUID

import numpy as np
import pyarrow as pa
from pyroaring import BitMap64

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.delta.actions import Vector
from airflow_provider_omgov.sources.delta.folder import TableFolder
from airflow_provider_omgov.sources.stores.ranged import RangedFile

MAX_BYTES = 64 << 20
_MAGIC = b"\xd1\xd3\x39\x64"
_UUID_LENGTH = 20
_Z85_TO_BASE85 = str.maketrans(
    string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#",
    string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~",
)


def deleted_positions(folder: TableFolder, vector: Vector, data_file: str) -> BitMap64:
    subject = f"the deletion vector of {data_file}"
    if vector.size > MAX_BYTES:
        raise ContentError(f"{subject} is over the limit of {MAX_BYTES >> 20} MiB; run OPTIMIZE on the table")
    with decoding(subject):
        content = _z85(vector.text)[: vector.size] if vector.storage == "i" else _stored(folder, vector, subject)
        if not content.startswith(_MAGIC):
            raise NotImplementedError
        positions = BitMap64.deserialize(content[len(_MAGIC) :])
    if len(positions) != vector.rows:
        raise ContentError(f"{subject} has {len(positions)} rows, and the log says {vector.rows}; restore the table")
    return positions


def without(batch: pa.RecordBatch, start: int, positions: BitMap64) -> pa.RecordBatch:
    """A batch, whose first row has the position `start`, less the rows at these positions."""
    if not (inside := positions & BitMap64(range(start, start + len(batch)))):
        return batch
    kept = np.ones(len(batch), bool)
    kept[np.asarray(inside.to_array()).astype(np.int64) - start] = False
    return batch.filter(kept)


def _stored(folder: TableFolder, vector: Vector, subject: str) -> bytes:
    """A vector's bytes. In its file, its length comes before them, and their checksum after."""
    with RangedFile(folder.store, folder.find(_path(vector))) as file:
        file.seek(vector.offset + 4)
        blob = file.read(max(vector.size, 0) + 4)
    if zlib.crc32(blob[:-4]).to_bytes(4, "big") != blob[-4:]:
        raise ContentError(f"{subject} is damaged: its checksum in {file.location} is wrong; restore that file")
    return blob[:-4]


def _path(vector: Vector) -> str:
    if vector.storage == "p":
        return unquote(vector.text)
    if vector.storage != "u":
        raise NotImplementedError
    prefix, name = vector.text[:-_UUID_LENGTH], UUID(bytes=_z85(vector.text[-_UUID_LENGTH:]))
    return f"{prefix}/deletion_vector_{name}.bin".lstrip("/")


def _z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_Z85_TO_BASE85))
