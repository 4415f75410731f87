"""The whole job, with a profile and a quality test of every table."""

from airflow.sdk import DAG

from airflow_provider_omgov import CsvSource, Edge, IcebergSource, QualityTest, Selector
from airflow_provider_omgov.operators import (
    EmitLineageOperator,
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)

NAME = "{{ params.name }}"
sources = {
    "lake": IcebergSource(service=NAME, conn_id="lakekeeper", include="{{ params.namespace }}.*"),
    "files": CsvSource(
        service=f"{NAME}_files", uri=f"s3://warehouse/{NAME}/", conn_id="minio", encoding=["utf-8", "cp949"]
    ),
}
has_rows = QualityTest("*", "tableRowCountToBeBetween", parameters={"minValue": 1}, name="has_rows")
tests = {"lake": [has_rows, QualityTest("*", "columnValuesToBeUnique", "id", name="unique")], "files": [has_rows]}

with DAG("measured_job", params={"name": "", "namespace": ""}):
    restrict = RestrictAccessOperator(
        task_id="restrict",
        select=Selector(service=NAME),
        tag=f"{NAME}.Lake",
        teams=[f"{NAME}_team"],
        allow_empty=True,
        search_access_control_is_on=True,
    )
    edge = Edge(
        f'{NAME}_files.default.warehouse."{NAME}/trips.csv"',
        NAME + ".default.{{ params.namespace }}.v1",
        columns={"txt": ["역명"]},
    )
    lineage = EmitLineageOperator(task_id="lineage", edges=[edge])
    for kind, source in sources.items():
        (
            restrict
            >> IngestTablesOperator(task_id=f"ingest_{kind}", source=source)
            >> lineage
            >> SampleDataOperator(task_id=f"sample_{kind}", source=source)
            >> ProfileTablesOperator(task_id=f"profile_{kind}", source=source)
            >> QualityTestsOperator(task_id=f"test_{kind}", source=source, tests=tests[kind])
        )
