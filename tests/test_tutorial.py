"""The tutorial's laptop way. tests/kubernetes/test_tutorial.py takes the other."""

import subprocess

import pytest

from tests.support import tutorial


def test_a_reader_on_a_laptop_sees_what_the_page_shows(tmp_path):
    pytest.importorskip("pyiceberg.catalog.sql", exc_type=ImportError)  # the older line's SQLAlchemy is too old
    try:
        tutorial.follow(tmp_path, {"On your laptop"})
    finally:
        subprocess.run(["bash", "-c", '. "$0"; kill "$SANDBOX"', tmp_path / "exports"], check=False)
