"""From 1.13, a test stores how many of a dimension's values get a result of their own."""

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import QualityTestsOperator
from tests.support.measuring import case, csv_table, make_test, results
from tests.support.tasks import run

TEXT = "n,land\n" + "".join(f"1,{it}\n" for it in "abcdefgh")


@pytest.mark.parametrize(("version", "stored"), [("1.12", None), ("1.13", 2)])
def test_a_declared_number_applies_whether_or_not_it_is_stored(bucket, files, om, stored):
    key = csv_table(bucket, files, TEXT)
    for top in (7, 2):
        test = QualityTest("t.csv", "columnValuesToBeNotNull", "n", name="c", dimensions="land", top_dimensions=top)
        run(QualityTestsOperator, source=files, tests=[test])
        assert results(om, key, "n.c")[0]["result"].endswith(f"of {top + 1} groups pass")
    assert case(om, key, "n.c").get("topDimensions") == stored


@pytest.mark.parametrize("version", ["1.13"])
def test_a_number_from_the_ui_applies(bucket, files, om):
    key = csv_table(bucket, files, TEXT)
    make_test(om, key, "c", "columnValuesToBeNotNull", "n", {"dimensionColumns": ["land"], "topDimensions": 3})
    run(QualityTestsOperator, source=files)
    assert results(om, key, "n.c")[0]["result"].endswith("of 4 groups pass")
