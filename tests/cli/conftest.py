"""The `omgov` command, run in this process against the server under test."""

import json
import re
from dataclasses import dataclass

import pytest
import yaml

from airflow_provider_omgov.cli import main
from tests.jobs.conftest import iceberg, lake, lake_folder, om, proxy, team  # noqa: F401


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def omgov(capsys):
    def omgov(*words):
        capsys.readouterr()
        status, (out, err) = main([str(it) for it in words]), capsys.readouterr()
        # Other tests have imported Airflow with its logging on. `TestAsAProcess` sees that the command has it off.
        return Run(status, out, re.sub(r"(?m)^\d{4}-.* Connected to OpenMetadata .*\n", "", err))

    return omgov


@pytest.fixture
def write(tmp_path, unique):
    """Writes a rule set, and returns its folder. A rule selects all of the test's service, unless it says less."""

    def write(*rules, **sections):
        (folder := tmp_path / "our rules").mkdir(exist_ok=True)
        named = {f"r{at}": it | {"select": {"service": unique} | it.get("select", {})} for at, it in enumerate(rules)}
        (folder / "rules.yaml").write_text(yaml.safe_dump({"name": unique, "rules": named, **sections}))
        return folder

    return write
