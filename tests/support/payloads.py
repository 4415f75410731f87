"""Small builders and readers of the JSON that the server takes and gives."""

import time

_PROFILER_DEFAULTS = [
    ("computeColumnMetrics", True),
    ("computeTableMetrics", True),
    ("profileSampleType", "PERCENTAGE"),
    ("randomizedSample", False),
    ("randomizedSample", True),  # it depends on the version
    ("sampleDataCount", 50),
]


def label(fqn, kind="Manual", source="Classification"):
    return {"tagFQN": fqn, "source": source, "labelType": kind, "state": "Confirmed"}


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def column(name, data_type="INT", **fields):
    return {"name": name, "dataType": data_type, **fields}


def bot_user(name, **fields):
    login = {"authType": "JWT", "config": {"JWTTokenExpiry": "Unlimited"}}
    return {
        "name": name,
        "email": f"{name}@open-metadata.org",
        "isBot": True,
        "authenticationMechanism": login,
        **fields,
    }


def ref(entity, kind):
    return {"id": entity["id"], "type": kind}


def tags_of(entity):
    return [tag["tagFQN"] for tag in entity.get("tags", [])]


def now():
    return int(time.time() * 1000)


def chosen(config):
    """A table's profiler settings, without the defaults that the server fills in."""
    return config and dict(it for it in config.items() if it not in _PROFILER_DEFAULTS)
