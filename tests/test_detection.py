import random
from datetime import datetime, timedelta

import pytest

from airflow_provider_omgov import CsvSource
from airflow_provider_omgov.jobs.masking import MASK, MAX_CELL, Sensitivity, mask_column
from airflow_provider_omgov.model.tables import ColumnSpec
from airflow_provider_omgov.readers.csv import CsvReader
from airflow_provider_omgov.readers.detection import kind_of_column, scrub
from tests.support.lake import REAL_INPUTS

PERSONAL = {
    "e-mail addresses": [
        *("a@example.com", "first.last+x@mail.example.co.kr", "kim@corp.local", "홍길동@회사.한국"),
        *("a@b.kr", "a\uff20b.kr"),
    ],
    "phone numbers": [
        *("010-2345-6789", "010 2345 6789", "010.2345.6789", "01023456789", "02-312-3456", "031-712-3456"),
        *("+82 10-2345-6789", "+821023456789", "(212) 555-0123", "212-555-0123", "+1 555 123 4567", "090-1234-5678"),
    ],
    "card numbers": ["4111111111111111", "5555-5555-5555-4444", "3782 822463 10005", "378282246310005"],
    "IBANs": ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "NL91ABNA0417164300"],
    "resident numbers": ["971013-1019902", "210305-3234567", "9710139019902"],
}
NOTHING_TAGGED = Sensitivity(frozenset(), frozenset())
TEXT = ColumnSpec(name="c", data_type="STRING", type_text="string")


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind, values in PERSONAL.items() for value in values])
def test_a_personal_value_is_recognised(kind, value):
    assert kind_of_column([value, f" {value} ", "ask", ""]) == kind


@pytest.mark.parametrize(
    "value", [value for values in PERSONAL.values() for value in values if value != "9710139019902"]
)
@pytest.mark.parametrize(
    "sentence", ["{}", "call {} today.", "id=7; {}, thanks", "연락처: {}", "see ({})", "{} 2 times"]
)
def test_one_inside_other_text_is_masked(value, sentence):
    assert value[-6:] not in scrub(sentence.format(value), MASK)


def moment(rng):
    return datetime(1990, 1, 1) + timedelta(seconds=rng.randrange(40 * 365 * 86400))


HARMLESS = {
    "station codes": lambda rng: f"{rng.randrange(10000):04}",
    "postcodes": lambda rng: f"{rng.randrange(100000):05}-{rng.randrange(10000):04}",
    "counts": lambda rng: str(rng.randrange(10 ** rng.randint(1, 13))),
    "grouped counts": lambda rng: f"{rng.randrange(10**11):,}".replace(",", rng.choice(",. ")),
    "signed numbers": lambda rng: f"{rng.uniform(-180, 180):+.9f}",
    "district codes": lambda rng: str(rng.randrange(11 * 10**8, 51 * 10**8)),
    "epoch seconds": lambda rng: str(int(moment(rng).timestamp())),
    "epoch milliseconds": lambda rng: str(int(moment(rng).timestamp() * 1000) + rng.randrange(1000)),
    "addresses": lambda rng: ".".join(str(rng.randrange(256)) for _ in range(4)),
    "UUIDs": lambda rng: "-".join(rng.randbytes(size).hex() for size in (4, 2, 2, 2, 6)),
    **{
        form: lambda rng, form=form: moment(rng).strftime(form)
        for form in ("%Y%m%d", "%Y-%m-%d", "%d.%m.%Y", "%d-%m-%Y %H:%M", "%Y-%m-%d %H:%M:%S", "%Y%m%d%H%M%S")
    },
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_codes_dates_and_counts_are_left_as_they_are(kind):
    rng, detected = random.Random(kind), {}
    cells = [HARMLESS[kind](rng) for _ in range(300)]
    assert (mask_column("c", TEXT, cells, NOTHING_TAGGED, detected), detected) == (cells, {})


def test_nothing_in_the_public_files_is_taken_for_personal():
    if not (folder := REAL_INPUTS / "csv").is_dir():
        pytest.skip("the real inputs are not beside this checkout")
    reader = CsvReader(CsvSource(service="s", uri=folder.as_uri(), exclude="*노선별*"), s3_client=None)
    tables = reader.list_tables().tables
    assert len(tables) > 14
    for table in tables:
        for cells in map(list, zip(*reader.sample(table, 50).rows, strict=True)):
            assert mask_column("c", TEXT, cells, NOTHING_TAGGED, {}) == cells, table.key


@pytest.mark.parametrize("start", range(MAX_CELL - 30, MAX_CELL + 340, 7))
def test_cutting_a_long_cell_leaves_no_part_of_an_address(start):
    cell = ("a@example.com " * 200)[: start // 14 * 14] + "someone@example.com" + " x" * 500
    assert "@" not in mask_column("c", TEXT, [cell], NOTHING_TAGGED, {})[0]


def test_values_in_lists_maps_and_numbers_are_found():
    cells = [["x", "y", "a@example.com"], {"b@example.com": "z"}, 4111111111111111, 7]
    assert mask_column("c", TEXT, cells, NOTHING_TAGGED, {}) == [["x", "y", MASK], {MASK: "z"}, MASK, 7]


def test_a_tagged_field_that_the_source_does_not_show_as_one_costs_the_whole_value():
    tagged = Sensitivity(frozenset({"c.phone"}), frozenset())
    assert mask_column("c", TEXT, [[{"phone": "s3cr3t"}]], tagged, {}) == [MASK]


@pytest.mark.parametrize(
    "value",
    [
        *("4111111111111111.0", "4111\u00a01111\u00a01111\u00a01111", "+33\u00a06\u00a012\u00a034\u00a056\u00a078"),
        *(
            "010–2345–6789",
            "０１０－２３４５－６７８９",
            "1-415-555-2671",
            "82-10-2345-6789",
            "010-23456789",
            "415-555-2671x12",
        ),
    ],
)
def test_values_as_exports_and_keyboards_spell_them(value):
    assert scrub(f"a {value} b", MASK).startswith(f"a {MASK}")


@pytest.mark.parametrize("value", ["9710139019902", "9710139019902.0", "4111111111111111.00"])
def test_placeholders_do_not_outvote_the_values(value):
    assert kind_of_column([value, "-", "N/A", "null"])
