"""Deletion vectors. They are read by the manifest's offset and length, since Delta's files have no Puffin footer."""

import zlib

import numpy as np
from pyroaring import BitMap64

from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.rows.decoding import decoding
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile
from airflow_provider_omgov.sources.iceberg.storage import Opener

_MAGIC = b"\xd1\xd3\x39\x64"


def read_vector(opener: Opener, file: ContentFile) -> np.ndarray:
    """Return the positions that a vector deletes. It is a length, a magic number, a roaring bitmap and a CRC."""
    if file.is_encrypted:
        raise PermanentReadError(f"{file.path} is encrypted, and encrypted tables are not supported")
    if file.vector is None or file.targets[0] is None:
        raise PermanentReadError(
            f"a manifest lists the deletion vector {file.path} without its offset or its data file"
        )
    offset, length = file.vector
    with opener.new_input(file.path) as stored:
        stored.seek(offset)
        blob = stored.read(length)
    content, checksum = blob[4:-4], int.from_bytes(blob[-4:], "big")
    if not content.startswith(_MAGIC) or zlib.crc32(content) != checksum:
        raise PermanentReadError(
            f"the deletion vector at byte {offset} of {file.path} is damaged: its checksum is wrong"
        )
    with decoding(file.path):
        return np.asarray(BitMap64.deserialize(content[len(_MAGIC) :]).to_array()).astype(np.int64)
