import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import QualityTestsOperator
from tests.sources.iceberg.builder import field
from tests.support.measuring import csv_table, failed_rows, has_number, iceberg_table, results, sent
from tests.support.proxy import Proxy
from tests.support.tasks import fails

T = "sales.t"


@pytest.fixture
def ask(om, iceberg, lake_folder):
    """Runs the queries, at least one of which does not pass, and gives each one's result."""
    fields = [field(1, "id", "long"), field(2, "note", "string"), field(3, "pay", "long")]
    iceberg_table(lake_folder, iceberg, fields, [(1, "fine", 987654), (2, "ask kim@example.com", 987655), (3, None, 2)])

    def ask(*queries, **arguments):
        given = [{"sqlExpression": query} if isinstance(query, str) else query for query in queries]
        tests = [QualityTest(T, "tableCustomSQLQuery", parameters=it, name=f"q{n}") for n, it in enumerate(given)]
        fails(QualityTestsOperator, source=iceberg, tests=tests, **arguments)
        return [results(om, T, test.name)[0] for test in tests]

    return ask


def counting(query, **more):
    return {"sqlExpression": query, "strategy": "COUNT", **more}


def test_rows_counts_and_the_tables_names(om, ask):
    found = ask(
        "SELECT note, id * 2 AS twice FROM sales.t WHERE id = 2; -- why",
        counting('SELECT count(*) FROM "default".sales.t', operator="==", threshold=3),
        counting("SELECT count(*) FROM t JOIN this USING (id)", threshold=2),
        counting("SELECT note FROM t"),
        "SELECT amout FROM t",
    )
    assert [it["testCaseStatus"] for it in found] == ["Failed", "Success", "Failed", "Aborted", "Aborted"]
    assert (found[0]["passedRows"], found[0]["failedRows"]) == (2, 1)
    assert failed_rows(om, T, "q0") == [["ask ********", "4"]]
    assert "amout" in found[4]["result"]


def test_csv_columns_have_their_types(om, files, bucket):
    key = csv_table(bucket, files, '역,n,day\na,"1,000",2024.1.2\nb,9,2024.1.3\n')
    query = "SELECT 역 FROM this WHERE n > 10 AND day < DATE '2024-01-03'"
    test = QualityTest("*", "tableCustomSQLQuery", parameters={"sqlExpression": query}, name="q")
    fails(QualityTestsOperator, source=files, tests=[test])
    assert failed_rows(om, key, "q") == [["a"]]


def test_a_query_sees_only_its_table(ask, tmp_path, server_url, proxy, monkeypatch):
    (private := tmp_path / "private.csv").write_text("a\nPRIVATE\n")
    monkeypatch.setenv("OMGOV_TEST_SECRET", "PRIVATE")
    with Proxy(server_url) as listener:
        found = ask(
            f"SELECT * FROM read_csv('{private}')",
            f"SELECT * FROM glob('{tmp_path}/*')",
            f"SELECT * FROM read_csv('{listener.url}/a.csv')",
            "SELECT getenv('OMGOV_TEST_SECRET')",
            f"COPY t TO '{tmp_path}/out.csv'",
            f"SELECT 1; ATTACH '{tmp_path}/out.db'",
            f"SELECT * FROM query('COPY t TO ''{tmp_path}/out.csv''')",
            f"LOAD '{private}'",
            "SET enable_external_access = true",
        )
    assert {it["testCaseStatus"] for it in found} == {"Aborted"}
    assert "only its own table" in found[0]["result"]
    assert (listener.requests, list(tmp_path.glob("out*")), "PRIVATE" in sent(proxy)) == ([], [], False)


def test_time_and_memory_are_limited(ask):
    (endless,) = ask("SELECT * FROM range(1000000000000000) r(n) WHERE hash(n) = 1", sql_timeout=1)
    (greedy,) = ask("SELECT * FROM t WHERE md5(repeat(note, 90000000)) = ''")
    assert ("sql_timeout" in endless["result"], "sql_memory" in greedy["result"]) == (True, True)


def test_a_table_with_a_sensitive_column_gives_counts_and_no_more(om, ask, proxy):
    om.tag(T, "PII.Sensitive", "pay")
    found = ask(
        "SELECT pay + 0 AS harmless FROM t",
        counting("SELECT count(*) FROM t WHERE pay > 5"),
        counting("SELECT min(pay) FROM t"),
        "SELECT unnest(range(pay)) FROM t WHERE id = 1",
        "SELECT * FROM t WHERE error(pay::VARCHAR)",
    )
    values = [[value["value"] for value in it["testResultValue"]] for it in found]
    assert (values, failed_rows(om, T, "q0")) == ([["3"], ["2"], [], [], []], [])
    assert not has_number(sent(proxy), "98765")


def test_an_untagged_personal_column_withholds_rows_too(om, files, bucket, proxy):
    key = csv_table(bucket, files, "id,mail\n1,kimchi@example.com\n")
    test = QualityTest("*", "tableCustomSQLQuery", parameters={"sqlExpression": "SELECT mail[:6] FROM this"}, name="q")
    fails(QualityTestsOperator, source=files, tests=[test])
    assert (failed_rows(om, key, "q"), "kimchi" in sent(proxy)) == ([], False)
