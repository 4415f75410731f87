"""Follows docs/tutorial.md as a reader does: each shell block in turn, whose output must be as the page shows it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
_STEP = re.compile(r'^```sh(?: title="([^"]+)")?\n(.*?)^```\n(?:\n```text\n(.*?)^```)?', re.S | re.M)
_FINGERPRINT = re.compile(r"\b[0-9a-f]{32}\b")
# Each block has a shell of its own, which starts with the exports of the last. Status 2 is a plan with changes.
_SHELL = """
. "$0"; cd "$PWD"
trap '[ $? = 2 ] || exit 1' ERR
{}
export -p > "$0"
"""
_AUTHOR = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def steps():
    """Each block's title or "", its commands, and the lines shown under it."""
    return _STEP.findall((ROOT / "docs" / "tutorial.md").read_text("utf-8"))


def follow(folder, titled, **variables):
    """Runs the blocks that have no title, and those whose title is in `titled`."""
    shutil.copytree(ROOT / "examples", folder / "checkout" / "examples")
    (exports := folder / "exports").touch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder / "checkout", "env": os.environ | _AUTHOR | {"PATH": path} | variables, "timeout": 600}
    printed = ""
    for title, commands, shown in steps():
        if title and title not in titled:
            continue
        script = _SHELL.format(commands.replace("FINGERPRINT", "".join(_FINGERPRINT.findall(printed)[-1:])))
        done = subprocess.run(["bash", "-c", script, exports], capture_output=True, text=True, **options)
        printed = done.stdout
        assert done.returncode == 0, f"{commands}\n{printed}{done.stderr}"
        for part in _FINGERPRINT.sub("", shown).split("…\n"):
            assert part in _FINGERPRINT.sub("", printed), f"{commands}\n{printed}"
