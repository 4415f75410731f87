from datetime import date, datetime

import pytest

from airflow_provider_omgov import FileSource, QualityTest
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.sources.files.workbooks.support import book
from tests.support.measuring import failed_rows
from tests.support.tasks import fails, run

PEOPLE = [
    ["Members"],
    [],
    ["zip", "a", "b", "share", "joined"],
    [(123, "00000"), (1023456789, "000-0000-0000"), 9001011234568, 1.234, date(2024, 1, 31)],
    [(4567, "00000"), (1098765432, "000-0000-0000"), 8505052345674, 2.5, datetime(2024, 2, 1, 10, 30)],
]
KEY = "bucket.b.xlsx/회원 2024"


@pytest.mark.needs("data contracts")
def test_a_sheet_is_ingested_sampled_profiled_tested_and_retired(bucket, om, admin, tmp_path):
    source = FileSource(service=om.service, uri=bucket.as_uri())
    others = {"Cover": [["Our members, as of the end of the year."]], "Old": [["a", "b"], [1, 2]]}
    book(**{"회원 2024": PEOPLE}, **others).save(bucket / "b.xlsx")
    run(IngestTablesOperator, source=source)
    assert om.names() == ["b.xlsx/Old", "b.xlsx/회원 2024"]
    assert [it["dataType"] for it in om.table(KEY)["columns"]] == ["STRING", "STRING", "INT", "FLOAT", "DATETIME"]

    run(SampleDataOperator, source=source)
    code, phone, resident, *rest = om.sample(KEY)["rows"][0]
    assert [code, *rest] == ["00123", "1.234", "2024-01-31"]
    assert "2345" not in phone + resident

    run(ProfileTablesOperator, source=source)
    profiled = admin.ok("GET", om.route(KEY).replace("/name/", "/") + "/tableProfile/latest")
    assert profiled["profile"]["rowCount"] == 2
    assert [it["profile"]["nullCount"] for it in profiled["columns"]] == [0] * 5
    assert profiled["columns"][3]["profile"]["min"] == 1.234
    assert "min" in profiled["columns"][4]["profile"]

    (contract := tmp_path / "contract.yaml").write_text("table: '*2024'\nfreshness: {max_age: 1h}")
    run(QualityTestsOperator, source=source, contract=contract)
    contract.write_text("table: '*2024'\nfreshness: {max_age: 1h, column: joined}")
    assert " old" in fails(QualityTestsOperator, source=source, contract=contract).message
    small = QualityTest("*2024", "columnValuesToBeBetween", "share", {"maxValue": 2}, name="small")
    fails(QualityTestsOperator, source=source, tests=[small])
    ((code, phone, resident, share, _),) = failed_rows(om, KEY, "share.small")
    assert (code, float(share)) == ("04567", 2.5)
    assert "5432" not in phone
    assert "2345" not in resident

    del others["Old"]
    book(**{"회원 2024": PEOPLE}, **others).save(bucket / "b.xlsx")
    run(IngestTablesOperator, source=source)
    assert om.names() == ["b.xlsx/회원 2024"]
