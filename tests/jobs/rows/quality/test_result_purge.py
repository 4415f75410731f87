"""A purge takes values out of a test's results, and leaves its verdict, its incident and its deletion as they were."""

import json
from contextlib import suppress
from functools import partial
from itertools import count
from urllib.parse import quote

import pytest

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator, SampleDataOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.sources.iceberg.builder import field
from tests.support.lake import register
from tests.support.measuring import CASES, EVER, case, csv_table, failed_rows, iceberg_table, make_test, results
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

NAME, GREATEST = "n.small", "columnValueMaxToBeBetween"


@pytest.fixture
def key(bucket, files):
    return csv_table(bucket, files, "n\n1\n73519\n")


@pytest.fixture
def failing(key, om, files):
    """A person's test whose latest result shows the greatest value of a column that has since been tagged."""
    make_test(om, key, "small", GREATEST, "n", maxValueForMaxInCol=5)
    fails(QualityTestsOperator, source=files)
    om.tag(key, "PII.Sensitive", "n")
    return case(om, key, NAME)


@pytest.fixture
def purge(files):
    return partial(run, QualityTestsOperator, source=files, skip="*", allow_empty=True)


def verdicts(om, key):
    """Each result's status, and whether it shows the value."""
    shown = ((it, f"{it['result']} {it.get('testResultValue')}") for it in results(om, key, NAME))
    return [(it["testCaseStatus"], "73519" in text) for it, text in shown]


def test_the_verdict_stays_and_a_resolved_incident_is_not_opened_again(key, failing, om, purge):
    details = {"testCaseFailureReason": "FalsePositive", "testCaseFailureComment": "Known."}
    resolved = {"testCaseResolutionStatusType": "Resolved", "testCaseResolutionStatusDetails": details}
    resolved["testCaseReference"] = failing["fullyQualifiedName"]
    details["resolvedBy"] = {"id": om.admin.ok("GET", "/users/name/admin")["id"], "type": "user"}
    om.admin.ok("POST", f"{CASES}/testCaseIncidentStatus", resolved)
    purge()
    listed = om.admin.ok("GET", f"{CASES}/testCaseIncidentStatus?limit=1000&{EVER}")["data"]
    states = [it for it in listed if it.get("testCaseReference", {}).get("id") == failing["id"]]
    assert {it["stateId"] for it in states} == {failing["incidentId"]}
    assert (verdicts(om, key), case(om, key, NAME)["incidentId"]) == ([("Failed", False)], failing["incidentId"])


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_purge_that_is_cut_off_again_and_again_is_finished(key, failing, om, purge, proxy, is_deleted):
    if is_deleted:
        om.admin.ok("DELETE", f"{CASES}/{failing['id']}?recursive=true")
    for most in count():  # each try gets one write further than the last
        proxy.reset()
        proxy.on("*", "", lambda _, most=most: len(proxy.writes) > most and Reply.of(403, {"message": "no"}), times=-1)
        with suppress(AirflowException, AirflowFailException):
            purge()
            break
        assert most < 12
        assert results(om, key, NAME)[0]["testCaseStatus"] in ("Failed", "Aborted")
    proxy.reset()
    assert (most > 2, verdicts(om, key), om.tests(key)) == (True, [("Failed", False)], [] if is_deleted else [NAME])
    assert "restored" not in om.table(key)["extension"]["omgov"]


def test_two_purges_at_once_leave_one_verdict(key, failing, om, purge, proxy):
    proxy.on("POST", "testCaseResults", lambda it: om.admin.ok("POST", it.path, json.loads(it.body)) and None)
    purge()
    assert verdicts(om, key) == [("Failed", False)]


def test_the_test_that_a_renamed_column_left_behind_is_purged(lake_folder, iceberg, om):
    table = iceberg_table(lake_folder, iceberg, [field(1, "n", "long")], [(73519,)])
    make_test(om, "sales.t", "small", GREATEST, "n", minValueForMaxInCol=5)
    run(QualityTestsOperator, source=iceberg)
    table.evolve(field(1, "pay", "long"))
    register(lake_folder, "sales.t", table.save())
    run(IngestTablesOperator, source=iceberg)
    om.tag("sales.t", "PII.Sensitive", "pay")
    run(QualityTestsOperator, source=iceberg)
    assert (verdicts(om, "sales.t"), om.tests("sales.t")) == ([("Success", False)], ["pay.small"])


class TestDeletedTestsFailedRows:
    """The server hides them, and shows them again when the test is restored."""

    @pytest.fixture
    def deleted(self, bucket, files, om):
        def delete(*, is_aborted):
            """Returns a function that restores the test, and gives its rows."""
            key = csv_table(bucket, files, "n,pay\n1,5\n,73519\n")
            make_test(om, key, "small", "columnValuesToBeNotNull", "n")
            fails(QualityTestsOperator, source=files)
            test = case(om, key, NAME)
            if is_aborted:
                result = {"timestamp": now() + 1, "testCaseStatus": "Aborted", "result": "unreadable"}
                om.admin.ok("POST", f"{CASES}/testCaseResults/{quote(test['fullyQualifiedName'])}", result)
            assert "73519" in str(failed_rows(om, key, NAME))
            om.admin.ok("DELETE", f"{CASES}/{test['id']}?recursive=true")
            om.tag(key, "PII.Sensitive", "pay")

            def restored_rows():
                assert om.tests(key) == []
                om.admin.ok("PUT", f"{CASES}/restore", {"id": test["id"]})
                return failed_rows(om, key, NAME)

            return restored_rows

        return delete

    @pytest.mark.parametrize(("is_aborted", "connection"), [(False, "openmetadata_default"), (True, "as_admin")])
    @pytest.mark.parametrize("operator", [QualityTestsOperator, SampleDataOperator, IngestTablesOperator])
    def test_every_purge_deletes_them(self, deleted, bucket, files, operator, is_aborted, connection):
        restored_rows = deleted(is_aborted=is_aborted)
        if operator is IngestTablesOperator:  # no later tag could reach a column that has gone
            (bucket / "t.csv").write_text("n\n1\n")
        run(operator, source=files, allow_empty=True, openmetadata_conn_id=connection)
        assert not restored_rows()

    def test_a_bot_that_may_not_delete_an_aborted_ones_fails_the_table(self, deleted, files):
        restored_rows = deleted(is_aborted=True)
        assert "DeleteTestCaseFailedRowsSample" in fails(SampleDataOperator, source=files).message
        assert "73519" in str(restored_rows())
