"""Detection spares most cells its patterns, and finds no less for that."""

import random
import re
import subprocess
import sys
from datetime import datetime, timedelta

from airflow_provider_omgov.sources import detection


def moments(count):
    draw = random.Random(24)
    for _ in range(count):
        at = datetime(1900, 1, 1) + timedelta(seconds=draw.randrange(200 * 365 * 86_400))
        fraction = draw.choice(["", f".{draw.randrange(10**6):06}", f".{draw.randrange(10**9):09}"])
        yield draw.choice([f"{at:%Y-%m-%d}", f"{at.isoformat()}{fraction}", f"{at.isoformat()}{fraction}+00:00"])


def test_the_patterns_would_find_nothing_in_dates_and_times(monkeypatch):
    assert all(map(detection._HARMLESS.fullmatch, moments(300)))
    monkeypatch.setattr(detection, "_HARMLESS", re.compile("(?!)"))
    assert [it for it in moments(300) if any(detection.find(it))] == []


def test_a_value_beside_a_time_is_still_found():
    assert detection.scrub("2024-01-15 10:20:30 010-1234-5678", "*").endswith(" *")


def test_a_majority_counts_wherever_it_stands():
    for length in range(1, 8):
        for found in range(length + 1):
            values = ["plain"] * (length - found) + ["n/a"] + ["kim@example.com"] * found
            wanted = "e-mail addresses" if found * 2 > length else None
            assert [detection.kind_of_column(it) for it in (values, values[::-1])] == [wanted] * 2


def test_harmless_cells_import_no_validator():
    code = f"import sys, {detection.__name__} as it; it.scrub('2024-01-15', '*'); print('phonenumbers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
