"""Small builders and readers of the JSON that the server takes and gives."""

import time


def label(fqn, kind="Manual", source="Classification"):
    return {"tagFQN": fqn, "source": source, "labelType": kind, "state": "Confirmed"}


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def column(name, data_type="INT", **fields):
    return {"name": name, "dataType": data_type, **fields}


def ref(entity, kind):
    return {"id": entity["id"], "type": kind}


def tags_of(entity):
    return [tag["tagFQN"] for tag in entity.get("tags", [])]


def now():
    return int(time.time() * 1000)
