"""What single releases of OpenMetadata get wrong, on the last release that does and the first that does not."""

from functools import partial

import pytest

from airflow_provider_omgov import Edge, QualityTest
from airflow_provider_omgov.operators import EmitLineageOperator, IngestTablesOperator, QualityTestsOperator
from tests.support.measuring import CASES, EVER, case, csv_table
from tests.support.payloads import add, ref
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

A, B = "sales.a", "sales.b"


def refuse_after(writes, proxy):
    proxy.reset()
    proxy.on("*", "", lambda _: len(proxy.writes) > writes and Reply.of(403, {"message": "no"}), times=-1)


@pytest.mark.parametrize("hard", ["true", "false"])
@pytest.mark.parametrize("version", ["2.0.5", "2.0.6"])
class TestAnEdgeWhosePipelineIsDeleted:
    @pytest.fixture(autouse=True)
    def edge(self, lake, ingest, om, admin, unique, hard):
        lake.create(A)
        lake.create(B)
        ingest()
        admin.ok("PUT", "/services/pipelineServices", {"name": unique, "serviceType": "CustomPipeline"})
        pipeline = admin.ok("PUT", "/pipelines", {"name": "old", "service": unique})
        om.draw(A, B, [("id", "id")], description="By a person", pipeline=ref(pipeline, "pipeline"))
        admin.ok("DELETE", f"/pipelines/{pipeline['id']}?hardDelete={hard}")

    def test_is_updated(self, om, unique, version):
        edge = Edge(om.fqn(A), om.fqn(B), columns={"email": "email"})
        run(EmitLineageOperator, edges=[edge], ownership_mark=unique)
        assert (om.links(A, B), om.edge(A, B)["description"]) == ([("email", "email"), ("id", "id")], "By a person")
        assert ("pipeline" in om.edge(A, B)) == (version == "2.0.6")

    def test_follows_a_rename(self, om, move):
        move(B, "sales.c")
        assert (om.links(A, "sales.c"), om.edge(A, "sales.c")["description"]) == ([("id", "id")], "By a person")


class TestAContract:
    @pytest.fixture
    def key(self, bucket, files):
        return csv_table(bucket, files, "id,city\n1,Oslo\n2,Bern\n")

    @pytest.fixture
    def arguments(self, files, key, tmp_path):
        (file := tmp_path / "contract.yaml").write_text("table: t.csv\nname: c\nschema: [{name: city}]\n")
        return {"source": files, "contract": file}

    @pytest.fixture
    def owned(self, om, key, arguments, person):
        """The route of a contract to which a person has given an owner and a reviewer."""
        run(QualityTestsOperator, **arguments)
        contract = om.admin.ok("GET", f"/dataContracts/entity?entityId={om.table(key)['id']}&entityType=table")
        people = [{"id": person.id, "type": "user"}]
        om.admin.ok("PATCH", f"/dataContracts/{contract['id']}", [add("/owners", people), add("/reviewers", people)])
        return f"/dataContracts/{contract['id']}"

    @pytest.fixture
    def people(self, admin, owned):
        def people():
            contract = admin.ok("GET", f"{owned}?fields=owners,reviewers")
            return [it["name"] for it in contract["owners"] + contract["reviewers"]]

        return people

    @pytest.mark.parametrize("version", ["2.0.7", "2.0.8"])
    def test_keeps_its_people_when_a_result_is_posted(self, admin, arguments, owned, people, person):
        run(QualityTestsOperator, **arguments)
        assert people() == [person.name] * 2
        newest, _ = admin.ok("GET", f"{owned}/results?{EVER}")["data"]
        assert admin.ok("GET", f"{owned}/results/latest") == newest
        assert admin.ok("GET", owned)["latestResult"]["timestamp"] == newest["timestamp"]

    @pytest.mark.parametrize("version", ["2.0.7"])
    def test_keeps_its_people_wherever_the_run_ends(self, admin, arguments, owned, people, person, proxy):
        for writes in range(3):
            refuse_after(writes, proxy)
            fails(QualityTestsOperator, **arguments)
            assert people() == [person.name] * 2
            assert admin.ok("GET", f"{owned}/results/latest")["contractExecutionStatus"] == "Success"

    @pytest.mark.parametrize("version", ["2.0.7"])
    def test_that_cannot_be_patched_keeps_its_people_and_says_so(self, arguments, people, person, bucket, files):
        (bucket / "t.csv").write_text("id,n,m\n1,2,3\n")
        run(IngestTablesOperator, source=files)
        message = fails(QualityTestsOperator, **arguments).message
        assert ('"city" is missing' in message, "upgrade" in message) == (True, True)
        assert people() == [person.name] * 2

    @pytest.mark.parametrize("version", ["2.0.6"])
    def test_of_the_schema_is_not_taken_for_the_tables(self, om, admin, key, arguments):
        holder = ref(om.table(key)["databaseSchema"], "databaseSchema")
        shared = admin.ok("PUT", "/dataContracts", {"name": "c", "entity": holder, "entityStatus": "Approved"})
        run(QualityTestsOperator, **arguments)
        assert admin.ok("GET", f"/dataContracts/{shared['id']}")["updatedAt"] == shared["updatedAt"]
        own = admin.ok("GET", f"/dataContracts/entity?entityId={om.table(key)['id']}&entityType=table")
        assert (own["id"] != shared["id"], own["latestResult"]["status"]) == (True, "Success")


@pytest.mark.parametrize("version", ["2.0.7", "2.0.8"])
class TestADeletedTestThatHadAnIncident:
    def test_is_declared_again(self, om, bucket, files):
        key = csv_table(bucket, files, "id,city\n1,Oslo\n2,Bern\n")
        rows = partial(QualityTest, "t.csv", "tableRowCountToEqual", name="rows")
        fails(QualityTestsOperator, source=files, tests=[rows(parameters={"value": 3})])
        before = case(om, key, "rows")
        om.admin.ok("DELETE", f"{CASES}/{before['id']}?recursive=true")
        run(QualityTestsOperator, source=files, tests=[rows(parameters={"value": 2})])
        after = case(om, key, "rows")
        assert (after["id"], after["parameterValues"][0]["value"]) == (before["id"], "2")

    def test_makes_way_when_a_table_is_renamed_back(self, om, lake, ingest, move):
        lake.create(A)
        ingest()
        test = om.add_test(A, "id")
        failure = {"timestamp": 1700000000000, "testCaseStatus": "Failed"}
        om.admin.ok("POST", f"{CASES}/testCaseResults/{test['fullyQualifiedName']}", failure)
        om.admin.ok("DELETE", f"{CASES}/{test['id']}?recursive=true")
        move(A, B)
        om.add_test(B, "id")
        move(B, A)
        assert om.tests(A) == ["id.filled"]
