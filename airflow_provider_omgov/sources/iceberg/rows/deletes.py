"""Which rows of a data file are deleted, by the rules under "Scan Planning" in Iceberg's table spec."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache
from pyiceberg.transforms import VoidTransform
from pyiceberg.types import NestedField
from pyroaring import BitMap64

from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, decoding
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable, path_to
from airflow_provider_omgov.sources.iceberg.rows.files import read
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile
from airflow_provider_omgov.sources.iceberg.rows.projection import Projection
from airflow_provider_omgov.sources.iceberg.storage import Opener

CACHE_BYTES = 64 << 20
_KEYS_AT_ONCE = 500_000
_EVERYWHERE = "everywhere"

Keys = list[pa.Array]
"""Some rows of a delete file: one array for each of its equality columns."""
_VECTOR_MAGIC = b"\xd1\xd3\x39\x64"


class Deletes:
    """Applies delete files. Each is read when a data file needs it, and cached while it fits."""

    def __init__(self, table: IcebergTable, files: Iterable[ContentFile]) -> None:
        self._table = table
        self._cache: LRUCache[str, tuple[int, Any]] = LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[0])
        self._by_position: dict[object, list[ContentFile]] = defaultdict(list)
        self._by_equality: dict[object, list[ContentFile]] = defaultdict(list)
        for file in files:
            if file.equality_ids is None:
                lower, upper = file.targets
                self._by_position[lower if lower and lower == upper else file.partition_key].append(file)
            elif all(isinstance(field.transform, VoidTransform) for field in table.specs[file.spec_id].fields):
                self._by_equality[_EVERYWHERE].append(file)
            else:
                self._by_equality[file.partition_key].append(file)

    def may_apply_to(self, data: ContentFile) -> bool:
        by_position = data.path.encode() in self._by_position or data.partition_key in self._by_position
        return by_position or bool(self._equality_deletes(data))

    def columns_for(self, data: ContentFile) -> set[int]:
        """The ids of the top-level columns by which rows of a data file are deleted."""
        ids = {field_id for file in self._equality_deletes(data) for field_id in file.equality_ids or ()}
        return {self._path_to(field_id)[0].field_id for field_id in ids}

    def positions(self, data: ContentFile) -> np.ndarray:
        """Return a data file's deleted positions, in order. A commit can delete its own rows by position."""
        path, found = data.path.encode(), [np.empty(0, np.int64)]
        for file in (*self._by_position.get(path, ()), *self._by_position.get(data.partition_key, ())):
            lower, upper = file.targets
            if file.sequence >= data.sequence and (lower or path) <= path <= (upper or path):
                if file.format == "puffin":  # a vector replaces all other position deletes of its data file
                    return _read_vector(self._table.opener, file)
                found += self._positions_in(file).get(data.path, ())
        return np.unique(np.concatenate(found))

    def matching(self, data: ContentFile, stored: pa.RecordBatch, projection: Projection) -> np.ndarray:
        """Which rows of a batch an equality delete matches."""
        by_columns: dict[tuple[int, ...], list[ContentFile]] = defaultdict(list)
        for file in self._equality_deletes(data):
            by_columns[file.equality_ids or ()].append(file)

        deleted = np.zeros(len(stored), bool)
        for ids, files in by_columns.items():
            if not ids:
                raise PermanentReadError(f"the equality delete file {files[0].path} names no columns")
            paths = [self._path_to(field_id) for field_id in ids]
            rows = [projection.key(stored, path) for path in paths]
            for keys in _gathered(keys for file in files for keys in self._keys_in(file, paths)):
                deleted |= _among(rows, keys)
        return deleted

    def _equality_deletes(self, data: ContentFile) -> list[ContentFile]:
        """Only later commits count: an upsert keeps its own row."""
        files = (*self._by_equality.get(_EVERYWHERE, ()), *self._by_equality.get(data.partition_key, ()))
        return [file for file in files if file.sequence > data.sequence]

    def _positions_in(self, file: ContentFile) -> dict[str, list[np.ndarray]]:
        if file.path in self._cache:
            return self._cache[file.path][1]
        found: dict[str, list[np.ndarray]] = defaultdict(list)
        with decoding(file.path):
            for batch in read(self._table.opener, file):
                for path in batch["file_path"].unique().to_pylist():
                    if path is None or batch["pos"].null_count:
                        raise PermanentReadError(
                            f"the delete file {file.path} has paths or positions that could not be decoded"
                        )
                    found[path].append(batch["pos"].filter(pc.equal(batch["file_path"], path)).to_numpy())
        self._keep(file, sum(part.nbytes for parts in found.values() for part in parts), found)
        return found

    def _keys_in(self, file: ContentFile, paths: Sequence[Sequence[NestedField]]) -> Iterator[Keys]:
        if file.path in self._cache:
            yield from self._cache[file.path][1]
            return
        projection, size, kept = Projection(self._table, file), 0, []
        for batch in read(self._table.opener, file):
            with decoding(file.path):
                keys = [projection.key(batch, path, required=True) for path in paths]
            size += sum(column.nbytes for column in keys)
            if size <= CACHE_BYTES:
                kept.append(keys)
            yield keys
        self._keep(file, size, kept)

    def _keep(self, file: ContentFile, size: int, content: Any) -> None:
        with suppress(ValueError):  # larger than the whole cache
            self._cache[file.path] = (size, content)

    def _path_to(self, field_id: int) -> list[NestedField]:
        """Find a field in the newest schema that has it. A column that was dropped since still deletes rows."""
        metadata = self._table.metadata
        for schema in (metadata.schema(), *sorted(metadata.schemas, key=lambda each: -each.schema_id)):
            if path := path_to(field_id, schema.fields):
                return path
        raise PermanentReadError(f"an equality delete goes by the field id {field_id}, which none of its schemas has")


def _gathered(parts: Iterable[Keys]) -> Iterator[Keys]:
    """Join small sets of keys. Streaming leaves thousands of tiny files, and each comparison hashes a batch anew."""
    held: list[Keys] = []
    count = 0
    for keys in parts:
        held.append(keys)
        if (count := count + len(keys[0])) >= _KEYS_AT_ONCE:
            yield [pa.concat_arrays(column) for column in zip(*held, strict=True)]
            held, count = [], 0
    if held:
        yield [pa.concat_arrays(column) for column in zip(*held, strict=True)]


def _among(rows: Sequence[pa.Array], keys: Keys) -> np.ndarray:
    """Which rows equal some key in every column. Unlike in a join, null equals null.

    Column by column, each row and key is numbered by the first row that equals it so far; a key with none gets null.
    """
    near = pc.is_in(keys[0], rows[0])  # most keys concern other batches
    if not near.true_count:
        return np.zeros(len(rows[0]), bool)
    keys = [column.filter(near) for column in keys]
    row_numbers = key_numbers = pa.scalar(0, pa.int64())
    width = pa.scalar(len(rows[0]), pa.int64())
    for row_column, key_column in zip(rows, keys, strict=True):
        row_pairs = pc.add(pc.multiply(row_numbers, width), pc.index_in(row_column, row_column))
        key_pairs = pc.add(pc.multiply(key_numbers, width), pc.index_in(key_column, row_column))
        row_numbers, key_numbers = pc.index_in(row_pairs, row_pairs), pc.index_in(key_pairs, row_pairs)
    return pc.is_in(row_numbers, key_numbers.drop_null()).to_numpy(zero_copy_only=False)


def _read_vector(opener: Opener, file: ContentFile) -> np.ndarray:
    """Return the positions that a deletion vector holds. It is a length, a magic number, a roaring bitmap and a CRC.

    It is found by the manifest's offset and length, since Delta's files have no Puffin footer.
    """
    if file.is_encrypted:
        raise PermanentReadError(f"{file.path} is encrypted, and encrypted tables are not supported; exclude it")
    if file.vector is None or file.targets[0] is None:
        raise PermanentReadError(
            f"a manifest lists the deletion vector {file.path} without its offset or its data file"
        )
    offset, length = file.vector
    with opener.new_input(file.path) as stored:
        stored.seek(offset)
        blob = stored.read(length)
    content, checksum = blob[4:-4], int.from_bytes(blob[-4:], "big")
    if not content.startswith(_VECTOR_MAGIC) or zlib.crc32(content) != checksum:
        raise PermanentReadError(
            f"the deletion vector at byte {offset} of {file.path} is damaged: its checksum is wrong; restore that file"
        )
    with decoding(file.path):
        return np.asarray(BitMap64.deserialize(content[len(_VECTOR_MAGIC) :]).to_array()).astype(np.int64)
