"""The guides' commands, typed in order against a new sandbox, print what the guides show."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from airflow_provider_omgov.sandbox.server import Sandbox

GUIDES = Path(__file__).parents[2] / "docs/guides"


class Reader:
    """Types a guide's blocks into the current folder."""

    def __init__(self, omgov):
        self._omgov, self._fingerprint = omgov, None

    def follow(self, guide):
        text = (GUIDES / f"{guide}.md").read_text("utf-8")
        blocks = re.findall(r"^```(yaml|sh|console)\n(.*?)^```", text, re.M | re.S)
        assert blocks
        for language, block in blocks:
            getattr(self, f"_{language}")(block)

    def _yaml(self, block):
        Path(block.splitlines()[0].removeprefix("# ")).write_text(block)

    def _sh(self, block):
        # The test gives the connections itself, and runs `omgov` in this process, which is quicker.
        for part in re.split(r"^(omgov .*)", re.sub(r"(?m)^export AIRFLOW_CONN_.*", "", block), flags=re.M):
            if part.startswith("omgov "):
                self._run(part)
            else:
                subprocess.run(["bash", "-ec", part], check=True)

    def _console(self, block):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            printed = self._run(command)
            assert printed.startswith(re.sub(r"(?<=Fingerprint: )\w+", self._fingerprint, shown))

    def _run(self, command):
        run = self._omgov(*(self._fingerprint if it == "FINGERPRINT" else it for it in shlex.split(command)[1:]))
        assert run.status in (0, 2), (command, run)
        if found := re.search(r"Fingerprint: (\w+)", run.out):
            self._fingerprint = found[1]
        return run.out


@pytest.fixture
def reader(omgov, tmp_path, monkeypatch):
    """One who has followed the guide that sets up the practice catalog."""
    with Sandbox() as sandbox:
        for name, token in (("DEFAULT", sandbox.bot_token), ("ADMIN", sandbox.admin_token)):
            connection = {"conn_type": "omgov", "host": sandbox.url, "password": token}
            monkeypatch.setenv(f"AIRFLOW_CONN_OPENMETADATA_{name}", json.dumps(connection))
        monkeypatch.chdir(tmp_path)
        (reader := Reader(omgov)).follow("review-a-change")
        yield reader


def test_a_bad_run_is_undone(reader, omgov):
    before = omgov("claims", "platform").out
    reader.follow("undo-a-run")
    assert "Tier.Tier1" in before
    assert omgov("claims", "platform").out == before


def test_hidden_data_goes_to_production_and_is_removed(reader, omgov):
    reader.follow("hide-data")
    reader.follow("staging-to-production")
    assert omgov("plan", "staging/").status == 0
    reader.follow("uninstall")
