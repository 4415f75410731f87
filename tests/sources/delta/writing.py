"""Opens Delta tables, and adds to their logs what `deltalake` cannot write."""

import base64
import json
import string
import uuid
import zlib
from collections import Counter

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap64

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.sources.cells import json_rows
from airflow_provider_omgov.sources.files.reader import FileReader

_BASE85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
_Z85 = string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"


def write(folder, mode="append", options=None, **columns):
    write_deltalake(folder, pa.table(columns), mode=mode, **(options or {}))
    return DeltaTable(folder)


def opened(folder):
    """The reader of the folder above, and this table in its listing."""
    reader = FileReader(FileSource(service="files", uri=folder.parent.as_uri(), include=folder.name), pytest.fail)
    [table] = reader.list_tables().tables
    return reader, table


def snapshot_of(folder):
    reader, table = opened(folder)
    return reader.snapshot(table)


def rows_of(snapshot):
    return [row for batch in snapshot.batches() for row in json_rows(batch, len(batch))]


def counted(rows):
    return Counter(json.dumps(row, sort_keys=True, ensure_ascii=False) for row in rows)


def commits(folder):
    return sorted((folder / "_delta_log").glob("?" * 20 + ".json"))


def actions(folder, kind):
    lines = (json.loads(line) for file in commits(folder) for line in file.read_text().splitlines())
    return [it[kind] for it in lines if kind in it]


def commit(folder, *added):
    file = folder / "_delta_log" / f"{int(commits(folder)[-1].stem) + 1:020}.json"
    file.write_text("".join(json.dumps(it) + "\n" for it in added))


def needing(*features):
    listed = {"readerFeatures": features, "writerFeatures": features}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **listed}}


def alter(folder, change, **properties):
    """Commit the schema as `change` leaves its list of fields."""
    metadata = actions(folder, "metaData")[-1]
    schema = json.loads(metadata["schemaString"])
    change(schema["fields"])
    metadata["configuration"] |= properties
    commit(folder, {"metaData": metadata | {"schemaString": json.dumps(schema)}})


def rename(folder, mode="name", **new_names):
    """Turn column mapping on, as Spark does, and rename the columns and fields with these names."""
    numbers = iter(range(1, 100))

    def change(fields):
        for field in fields:
            field["metadata"].setdefault("delta.columnMapping.physicalName", field["name"])
            field["metadata"].setdefault("delta.columnMapping.id", next(numbers))
            field["name"] = new_names.get(field["name"], field["name"])
            if isinstance(field["type"], dict):
                change(field["type"].get("fields", []))

    commit(folder, needing("columnMapping"))
    alter(folder, change, **{"delta.columnMapping.mode": mode})


def delete_by_vector(folder, add, positions, storage="u"):
    """Commit a deletion vector for the file of an `add` action. Returns the new action."""
    content = (1681511377).to_bytes(4, "little") + BitMap64(positions).serialize()
    vector = {"storageType": storage, "sizeInBytes": len(content), "cardinality": len(positions)}
    if storage == "i":
        vector["pathOrInlineDv"] = _z85(content)
    else:
        name = uuid.uuid4()
        (file := folder / "ab" / f"deletion_vector_{name}.bin").parent.mkdir(exist_ok=True)
        file.write_bytes(b"\x01" + len(content).to_bytes(4, "big") + content + zlib.crc32(content).to_bytes(4, "big"))
        vector |= {"offset": 1, "pathOrInlineDv": file.as_uri() if storage == "p" else f"ab{_z85(name.bytes)}"}
    add = add | {"dataChange": True}
    new = add | {"deletionVector": vector}
    commit(folder, {"commitInfo": {"operation": "DELETE"}}, needing("deletionVectors"), {"add": new}, {"remove": add})
    return new


def _z85(data):
    return base64.b85encode(data, pad=True).decode().translate(str.maketrans(_BASE85, _Z85))
