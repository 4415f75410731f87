"""The tables that real Spark writes in tests/lakehouse/spark, and what Spark itself reads from them."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from tests.support import lake

_ROOT = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Written:
    namespace: str
    catalogs: dict[str, dict[str, Any]]
    """The connection's properties, for `sql`, `rest`, `glue` and `hive`."""
    tables: dict[str, dict[str, Any]]
    """Spark's `columns` and `rows`, by `<catalog>.<table>`."""
    folder: Path
    folders: dict[str, dict[str, Any]]
    """The same for the Delta tables and plain folders, by their names in `folder / "lake"`."""


@cache
def _set_up(state: str) -> subprocess.CompletedProcess:
    """A failure is remembered too, or each test would spend minutes on another try."""
    script = _ROOT / "tests/lakehouse/spark/up.sh"
    return subprocess.run([script], env=os.environ | {"STATE": state}, stderr=subprocess.PIPE, text=True, check=False)


@cache
def written() -> Written:
    """The first call on a machine installs Spark. It writes the tables once for each start of the servers."""
    rest = lake.stack_properties()
    state = os.environ.get("STATE", str(_ROOT / ".lakehouse"))
    if (setup := _set_up(state)).returncode:
        pytest.fail(f"Spark did not write its tables:\n{setup.stderr}", pytrace=False)
    folder = Path(state, "spark", "tables")
    found = json.loads((folder / "written.json").read_text())
    minio = {key: value for key, value in rest.items() if key.startswith("s3.")}
    catalogs = {
        "sql": {"uri": f"sqlite:///{folder}/catalog.db"},
        "rest": rest,
        "glue": {"type": "glue", "glue.endpoint": found["glue"], "glue.region": "us-east-1", **minio},
        "hive": {"uri": found["hive"]},
    }
    return Written(found["namespace"], catalogs, found["tables"], folder, found["folders"])
