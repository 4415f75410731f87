"""What people type or paste into a trigger form."""

from dataclasses import fields, replace

import pytest

from airflow_provider_omgov import CsvSource, Selector
from airflow_provider_omgov.forms import csv_params
from airflow_provider_omgov.operators import BulkTagOperator, IngestTablesOperator
from airflow_provider_omgov.sources.files.csv.options import Options
from tests.support.dag_run import example, green, run_dag
from tests.support.examples import example_task
from tests.support.tasks import counts, fails, run

CSV_TASKS = [
    ("ingest_csv", "ingest"),
    ("ingest_files", "sample"),
    ("sample_csv", "sample"),
    ("quality_gate", "check"),
    ("govern_lakehouse", "sample_files"),
]


@pytest.mark.parametrize("space", [" ", "\t", "\n", "\xa0", "\u3000", "\u200b"])
def test_pasted_names_lose_their_outer_spaces(bucket, files, om, unique, space):
    def pasted(name):
        return f"{space}{name}{space}"

    (bucket / "a.csv").write_text("id,name\n1,x\n2,y\n")
    run(IngestTablesOperator, source=files)
    source = CsvSource(service=pasted(unique), database=pasted("default"), uri=pasted(files.uri), include=pasted("a*"))
    report = run(IngestTablesOperator, source=source, openmetadata_conn_id=pasted("openmetadata_default"))
    assert counts(report) == {"unchanged": 1}
    select = Selector(service=pasted(unique), schema=pasted("bucket"), table=pasted("a.csv"), column=[pasted("name")])
    run(BulkTagOperator, select=select, tags=[pasted("PII.Sensitive")], only=pasted("bucket.*"))
    assert om.tags("bucket.a.csv", "name") == ["PII.Sensitive"]


def test_a_glob_still_matches_a_name_that_has_such_a_space():
    assert not CsvSource(service="s", uri="s3://b", exclude=[" secret.csv"]).selects(" secret.csv")


def test_a_service_in_another_case_is_not_made_a_second_time(bucket, files, proxy, unique):
    (bucket / "a.csv").write_text("id,name\n1,x\n2,y\n")
    run(IngestTablesOperator, source=files)
    proxy.reset()
    failure = fails(IngestTablesOperator, source=replace(files, service=unique.upper()))
    assert (f'did you mean "{unique}"' in failure.message, failure.retried, proxy.all_writes) == (True, False, [])


def test_the_form_has_every_option_of_a_csv_source():
    assert csv_params().keys() == {it.name for it in fields(CsvSource)} - {"service", "database", "uri", "conn_id"}


@pytest.mark.parametrize(("dag_id", "task_id"), CSV_TASKS)
def test_an_untouched_form_sets_no_option(dag_id, task_id):
    source = example_task(dag_id, task_id)[0].source
    assert (Options.of(source).given(), source.folders, source.include, source.exclude) == ({}, [], [], [])


@pytest.mark.parametrize(("dag_id", "task_id"), CSV_TASKS)
def test_a_filled_form_gives_what_the_same_arguments_give(dag_id, task_id):
    options = {
        "encoding": ["utf-8", "cp949"],
        "delimiter": "tab",
        "escape": "\\",
        "comment": "#",
        "header_line": 0,
        "unit_lines": 0,
        "footer_lines": 2,
        "pad_rows": True,
        "decimal": ",",
        "column_names": ["a", "None"],
        "column_types": {"a": "STRING"},
    }
    source = example_task(dag_id, task_id, quote='""', **options)[0].source
    assert Options.of(source) == Options.of(CsvSource(service="s", uri="s3://b", quote="", **options))


def test_the_option_that_an_error_names_mends_the_run(bucket, om, unique):
    (bucket / "a.csv").write_text("id,name,note\n1,x,a\n2,y\n3,z,b\n4,w,c\n")
    conf = {"service": unique, "uri": bucket.as_uri()}
    assert "pad_rows" in str(run_dag(example("ingest_csv"), **conf)["ingest"].error)
    green(run_dag(example("ingest_csv"), pad_rows=True, **conf))
    assert om.names() == ["a.csv"]


@pytest.mark.parametrize("dag_id", ["ingest_csv", "sample_csv", "bulk_tag", "curate"])
def test_the_form_can_allow_a_run_that_matches_nothing(bucket, unique, dag_id):
    conf = {"service": unique, "uri": bucket.as_uri()}
    [outcome] = run_dag(example(dag_id), **conf).values()
    assert "allow_empty=True" in str(outcome.error)
    green(run_dag(example(dag_id), allow_empty=True, **conf))


@pytest.mark.parametrize(("formats", "tables"), [(None, ["a.csv", "b.jsonl"]), (["json", "orc"], ["b.jsonl"])])
def test_the_form_chooses_the_formats(bucket, om, unique, formats, tables):
    (bucket / "a.csv").write_text("id\n1\n")
    (bucket / "b.jsonl").write_text('{"id": 1}\n')
    green(run_dag(example("ingest_files"), service=unique, uri=bucket.as_uri(), formats=formats))
    assert (om.names(), om.sample("bucket.b.jsonl")["rows"]) == (tables, [[1]])
