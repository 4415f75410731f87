"""The values that profiles and tests see in a CSV file's cells."""

import random
from contextlib import contextmanager
from decimal import Decimal

import pytest

from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.measuring.metrics import profile_columns
from airflow_provider_omgov.sources.files.csv import grid
from tests.sources.files.csv.support import FakeBucket


@contextmanager
def measured(cells):
    reader = FakeBucket("t.csv", ("name|it\n" + "".join(f"x|{cell}\n" for cell in cells)).encode()).reader()
    with local_copy(reader.snapshot(reader.list_tables().tables[0])) as copy:
        yield copy, copy.fields["it"]


def values(copy, field):
    return [value for (value,) in copy.all(f"SELECT {field.value} FROM {field.view} ORDER BY n")]


@pytest.mark.parametrize(
    "cells", [["31/12/65", "15/06/70"], ["12/31/65", "1/2/2024"], ["31-Jan-65 10:00"], ["2024-01-31", "1/2/03"]]
)
def test_no_century_is_guessed(cells):
    with measured(cells) as (copy, field):
        assert (field.kind, field.misfit, values(copy, field)) == ("text", None, cells)
        assert "no century" in copy.notes["it"]


@pytest.mark.parametrize("date", ["31/12/65", "1/2/2024"])
def test_dates_that_are_read_as_text_still_show_their_misfits(date):
    with measured([date, "n/a", "31/02/2024"]) as (copy, field):
        assert values(copy, field) == [date, None, None]
        assert copy.notes["it"] == "has 2 value(s) that are not DATETIME"


@pytest.mark.parametrize("head", [1, 100])
@pytest.mark.parametrize(
    "cells",
    [
        ["9007199254740993", "9007199254740992", "0.5"],
        ["1", "99999999999999999999", "99999999999999999998"],
        ["123456789012345.01", "123456789012345.02", "-1e3"],
        ["0.1", "0.10000000000000000001", "0"],
    ],
)
def test_numbers_that_one_double_would_hold_stay_apart(monkeypatch, cells, head):
    monkeypatch.setattr(grid, "HEAD_ROWS", head)
    with measured(cells) as (copy, field):
        assert [profile_columns(copy)["it"][it] for it in ("distinctCount", "uniqueCount")] == [3, 3]
        assert list(map(Decimal, values(copy, field))) == list(map(Decimal, cells))


def test_long_numbers_are_exact_with_any_marks_and_beside_misfits():
    with measured(["9.007.199.254.740.993,5", "\u22121,25", "n/a", "NaN", ""]) as (copy, field):
        assert values(copy, field) == [Decimal("9007199254740993.5"), Decimal("-1.25"), None, None, None]


def test_doubles_as_programs_write_them_stay_doubles():
    pick = random.Random(0)
    numbers = [pick.uniform(-1, 1) * 10 ** pick.randrange(-8, 18) for _ in range(500)]
    with measured(map(repr, numbers)) as (copy, field):
        assert values(copy, field) == numbers


@pytest.mark.parametrize("head", [1, 100])
def test_a_missing_value_counts_alike_in_the_head_and_after_it(monkeypatch, head):
    monkeypatch.setattr(grid, "HEAD_ROWS", head)
    with measured(["5", "n/a", "7"]) as (copy, field):
        assert (field.kind, values(copy, field)) == ("integer", [5, None, 7])
        assert copy.notes["it"] == "has 1 value(s) that are not INT"
