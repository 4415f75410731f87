"""Writes Iceberg tables file by file, as Flink or Spark would: pyiceberg writes neither deletes nor format v3."""

import json
import struct
import uuid
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc
from pyiceberg import manifest as m
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.io import load_file_io
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyroaring import BitMap

PATH_ID = 2147483546


def field(field_id: int, name: str, kind: Any, required: bool = False, **more: Any) -> dict[str, Any]:
    return {"id": field_id, "name": name, "type": kind, "required": required, **more}


def struct_of(*fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "struct", "fields": list(fields)}


def list_of(element_id: int, kind: Any) -> dict[str, Any]:
    return {"type": "list", "element-id": element_id, "element": kind, "element-required": False}


def map_of(key_id: int, key: Any, value: Any) -> dict[str, Any]:
    ids = {"key-id": key_id, "value-id": key_id + 1}
    return {"type": "map", "key": key, "value": value, "value-required": False, **ids}


def stored(**columns):
    """An Arrow table whose field ids count from 1."""
    fields = [
        pa.field(name, array.type, metadata={"PARQUET:field_id": str(number)})
        for number, (name, array) in enumerate(columns.items(), 1)
    ]
    return pa.table(list(columns.values()), schema=pa.schema(fields))


def view_document(sql: str, *fields: dict[str, Any], **properties: str) -> dict[str, Any]:
    def version(number: int, text: str) -> dict[str, Any]:
        representation = {"type": "sql", "sql": text, "dialect": "spark"}
        rest = {"timestamp-ms": 1, "summary": {}, "default-namespace": []}
        return {"version-id": number, "schema-id": 0, "representations": [representation], **rest}

    return {
        "view-uuid": str(uuid.uuid4()),
        "format-version": 1,
        "location": "file:///views/v",
        "current-version-id": 2,
        "versions": [version(1, "SELECT 'old'"), version(2, sql)],
        "version-log": [],
        "schemas": [struct_of(*fields) | {"schema-id": 0}],
        "properties": properties,
    }


class _DeleteManifestWriter(m.ManifestWriterV2):
    def content(self) -> m.ManifestContent:
        return m.ManifestContent.DELETES

    def new_writer(self) -> AvroOutputFile:
        """With the fields of format v3, which deletion vectors need."""
        schema = self._with_partition(3)
        return AvroOutputFile(self._output_file, schema, "manifest_entry", metadata=self._meta)


class TableBuilder:
    """Files wait until `commit`, which gives them all one sequence number. `document` is the metadata, to edit."""

    def __init__(self, location: Path | str, *fields: dict[str, Any], storage: dict[str, str] | None = None) -> None:
        self.location, self.io = str(location), load_file_io(storage or {}, str(location))
        self.document: dict[str, Any] = {
            "format-version": 2,
            "table-uuid": str(uuid.uuid4()),
            "location": self.location,
            "last-sequence-number": 0,
            "last-updated-ms": 1,
            "last-column-id": 999,
            "schemas": [],
            "partition-specs": [],
            "properties": {},
            "snapshots": [],
        }
        self._pending: list[tuple[int, m.DataFile]] = []
        self._manifests: list[m.ManifestFile] = []
        self.evolve(*fields)
        self.partition_by()

    def evolve(self, *fields: dict[str, Any], **more: Any) -> None:
        self.fields = list(fields)
        self.document["current-schema-id"] = number = len(self.document["schemas"])
        self.document["schemas"].append(struct_of(*fields) | {"schema-id": number} | more)

    def partition_by(self, *transforms: tuple[str, int]) -> int:
        self.document["default-spec-id"] = number = len(self.document["partition-specs"])
        fields = [
            {"name": f"p{index}", "transform": transform, "source-id": source, "field-id": 1000 + 10 * number + index}
            for index, (transform, source) in enumerate(transforms)
        ]
        self.document["partition-specs"].append({"spec-id": number, "fields": fields})
        return number

    def add(self, rows: Any, *, fields: list[dict[str, Any]] | None = None, **options: Any) -> str:
        """Rows are tuples, or an Arrow table that is written as it is."""
        return self._write(m.DataFileContent.DATA, rows, fields or self.fields, **options)

    def delete_equal(
        self, fields: list[dict[str, Any]], rows: Any, ids: list[int] | None = None, **options: Any
    ) -> str:
        ids = ids or [each["id"] for each in fields]
        return self._write(m.DataFileContent.EQUALITY_DELETES, rows, fields, equality_ids=ids, **options)

    def delete_at(self, places: list[tuple[str, int]], *, bounds: bool = True, **options: Any) -> str:
        fields = [field(PATH_ID, "file_path", "string", True), field(PATH_ID - 1, "pos", "long", True)]
        if bounds:
            options["lower_bounds"] = {PATH_ID: min(places)[0].encode()}
            options["upper_bounds"] = {PATH_ID: max(places)[0].encode()}
        return self._write(m.DataFileContent.POSITION_DELETES, sorted(places), fields, **options)

    def delete_by_vector(self, positions: dict[str, list[int]]) -> str:
        """In Delta's layout: a version byte and the vectors, with no Puffin header or footer."""
        blobs = {}
        for target, deleted in positions.items():
            vector = b"\xd1\xd3\x39\x64" + struct.pack("<qi", 1, 0) + BitMap(deleted).serialize()
            blobs[target] = struct.pack(">i", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
        path, offset = self._path("bin"), 1
        with self.io.new_output(path).create() as out:
            out.write(b"\1" + b"".join(blobs.values()))
        for target, blob in blobs.items():
            where = {"referenced_data_file": target, "content_offset": offset, "content_size_in_bytes": len(blob)}
            self._stage(m.DataFileContent.POSITION_DELETES, path, "puffin", len(positions[target]), **where)
            offset += len(blob)
        return path

    def commit(self) -> "TableBuilder":
        self.document["last-sequence-number"] = number = self.document["last-sequence-number"] + 1
        groups = defaultdict(list)
        for spec_id, file in self._pending:
            groups[spec_id, file.content == m.DataFileContent.DATA].append(file)
        self._pending = []
        for (spec_id, is_data), files in groups.items():
            self._manifests.insert(0, self._manifest(spec_id, is_data, files, number))
        listing = self._path("list.avro")
        with m.write_manifest_list(2, self.io.new_output(listing), number, None, number, "deflate") as writer:
            writer.add_manifests(self._manifests)
        snapshot = {"snapshot-id": number, "sequence-number": number, "timestamp-ms": number, "manifest-list": listing}
        self.document["snapshots"].append(snapshot | {"summary": {"operation": "overwrite", "total-records": "3"}})
        self.document["current-snapshot-id"] = number
        return self

    def save(self) -> str:
        path = self._path("metadata.json")
        with self.io.new_output(path).create() as out:
            out.write(json.dumps(self.document).encode())
        return path

    def _manifest(self, spec_id: int, is_data: bool, files: list[m.DataFile], number: int) -> m.ManifestFile:
        spec = PartitionSpec.model_validate(self.document["partition-specs"][spec_id])
        sources = {each.source_id for each in spec.fields}
        schema = _schema([each for each in self.fields if each["id"] in sources])
        writer = m.ManifestWriterV2 if is_data else _DeleteManifestWriter
        with writer(spec, schema, self.io.new_output(self._path("manifest.avro")), number, "deflate") as out:
            for file in files:
                added = m.ManifestEntryStatus.ADDED
                out.add_entry(m.ManifestEntry.from_args(status=added, snapshot_id=number, data_file=file))
        manifest = out.to_manifest_file()
        manifest.sequence_number = manifest.min_sequence_number = number
        return manifest

    def _write(
        self, content: m.DataFileContent, rows: Any, fields: list[dict[str, Any]], format: str = "parquet", **more: Any
    ) -> str:
        path = self._path(format)
        if format == "avro":
            with AvroOutputFile(self.io.new_output(path), _schema(fields), "row") as avro:
                avro.write_block([Record(*row) for row in rows])
            return self._stage(content, path, format, len(rows), **more)
        if not isinstance(rows, pa.Table):
            schema = schema_to_pyarrow(_schema(fields), file_format=m.FileFormat(format.upper()))
            rows = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
        with self.io.new_output(path).create() as out:
            if format == "orc":
                orc.write_table(rows, out)
            else:
                pq.write_table(rows, out, row_group_size=more.pop("row_group", None), store_schema=False)
        return self._stage(content, path, format, len(rows), **more)

    def _stage(
        self,
        content: m.DataFileContent,
        path: str,
        format: str,
        rows: int,
        partition: tuple[Any, ...] = (),
        spec: int | None = None,
        **more: Any,
    ) -> str:
        file = m.DataFile.from_args(
            3,
            content=content,
            file_path=path,
            file_format=m.FileFormat(format.upper()),
            partition=Record(*partition),
            record_count=rows,
            file_size_in_bytes=len(self.io.new_input(path)),
            **more,
        )
        self._pending.append((self.document["default-spec-id"] if spec is None else spec, file))
        return path

    def _path(self, ending: str) -> str:
        return f"{self.location}/{uuid.uuid4().hex}.{ending}"


def _schema(fields: list[dict[str, Any]]) -> Schema:
    return Schema.model_validate(struct_of(*fields))
