"""The jobs' arguments, read with no server and no Airflow."""

import subprocess
import sys
from pkgutil import resolve_name

import jsonschema
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from airflow_provider_omgov import CsvSource, Edge, IcebergSource, QualityTest, Selector
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.spec import addons, jobs
from airflow_provider_omgov.spec.arguments import ArgumentError
from tests.fuzz.support import JSON, NAMES, fuzz, or_refused

SELECT, LAKE = {"service": "lake", "table": ["a*"]}, {"service": "lake", "conn_id": "c"}
SMALLEST = {
    jobs.IngestSpec: {"source": LAKE},
    jobs.SampleSpec: {"source": {"service": "files", "uri": "s3://b"}},
    jobs.ProfileSpec: {"source": LAKE},
    jobs.QualitySpec: {"source": LAKE, "tests": ["tests.yaml", {"table": "t", "test": "tableRowCountToEqual"}]},
    jobs.TagSpec: {"select": SELECT, "tags": "A.B"},
    jobs.CurateSpec: {"select": SELECT, "tier": "Tier1"},
    jobs.RestrictSpec: {"select": SELECT, "tag": "A.B"},
    jobs.GlossarySpec: {"glossary": "Business", "file": "terms.csv"},
    jobs.PropagateSpec: {"select": SELECT, "tags": ["A.B"]},
    jobs.GateSpec: {"select": SELECT},
    jobs.LineageSpec: {"edges": [{"source": "s.d.a.t", "target": "s.d.a.u"}], "schema": "a"},
    addons.OwnerReportSpec: {"folder": "/reports", "select": [SELECT]},
    addons.PreflightSpec: {},
    addons.SdkWorkflowSpec: {"config": "workflow.yaml"},
    addons.ConsumeSpec: {"topic": "t", "applications": {"app": {"key_conn_id": "k", "services": ["s"]}}},
}
each_spec = pytest.mark.parametrize("kind", SMALLEST, ids=lambda it: it.__name__)


def read(kind, **more):
    return kind(**{"claimant": "test", **SMALLEST[kind], **more})


def test_specs_and_their_schemas_need_no_airflow_and_no_job():
    code = (
        "import sys; from airflow_provider_omgov.spec import addons, jobs\n"
        "[it.model_json_schema() for it in (jobs.IngestSpec, jobs.LineageSpec, addons.ConsumeSpec)]\n"
        "print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "airflow_provider_omgov.spec.jobs" in imported
    assert not imported & {"airflow", "airflow_provider_omgov.jobs", "airflow_provider_omgov.openmetadata"}


@each_spec
def test_the_json_schema_describes_each_argument_and_agrees_with_the_spec(kind):
    schema, values = kind.model_json_schema(), {"claimant": "test", **SMALLEST[kind]}
    assert [name for name in kind.arguments() if not schema["properties"][name].get("description")] == []
    jsonschema.validate(values, schema)
    assert kind(**values).claimant == "test"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(values | {"onyl": "a"}, schema)
    with pytest.raises(ArgumentError, match=r"^onyl is unknown\.$"):
        kind(**values, onyl="a")


@each_spec
def test_a_spec_is_frozen_and_names_a_job_that_exists(kind):
    with pytest.raises(ValidationError, match="frozen"):
        read(kind).only = ("a",)
    if issubclass(kind, jobs.JobSpec):
        assert issubclass(resolve_name(f"airflow_provider_omgov.{kind.job}"), Job)


def test_dicts_become_declarations():
    assert read(jobs.TagSpec).select == Selector(service="lake", table=["a*"])
    assert read(jobs.IngestSpec).source == IcebergSource(service="lake", conn_id="c")
    assert read(jobs.SampleSpec).source == CsvSource(service="files", uri="s3://b")
    assert read(jobs.QualitySpec).tests == ("tests.yaml", QualityTest("t", "tableRowCountToEqual"))
    assert read(jobs.LineageSpec).edges == (Edge("s.d.a.t", "s.d.a.u"),)


def test_rendered_text_means_what_it_says():
    rendered = {"force": " False", "tags": "['A.B', ' C.D ']", "shard": "(1, 2)", "only": "None", "prune": "true"}
    spec = read(jobs.IngestSpec, **rendered)
    assert (spec.force, spec.tags, spec.shard, spec.only, spec.prune) == (False, ("A.B", "C.D"), (1, 2), (), True)


@pytest.mark.parametrize("kind", [it for it in SMALLEST if "prune" in it.arguments()], ids=lambda it: it.__name__)
def test_only_never_prunes(kind):
    assert (read(kind, prune=True).prune, read(kind, prune=True, only="a").prune) == (True, False)


@pytest.mark.parametrize(
    ("kind", "wrong", "message"),
    [
        (jobs.TagSpec, {"replace": "maybe"}, "replace must be True or False, not 'maybe'."),
        (jobs.TagSpec, {"select": "lake"}, "select must be a Selector, not str."),
        (jobs.TagSpec, {"select": {"service": "s", "tabel": "a"}}, "select.tabel is unknown."),
        (jobs.TagSpec, {"select": {}}, "select.service is missing."),
        (jobs.TagSpec, {"select": Selector(service=" ")}, "A selector's service is empty; name at least one."),
        (jobs.TagSpec, {"define": {"A.B": 1}}, "define should be a valid string."),
        (jobs.SampleSpec, {"rows": 0}, "rows must be from 1 to 1000, not 0."),
        (jobs.SampleSpec, {"source": {"service": "s", "uri": "s3://b", "qoute": "'"}}, "source.qoute is unknown."),
        (jobs.IngestSpec, {"source": LAKE | {"service": "a>b"}}, "service='a>b' is not a name that OpenMetadata"),
        (jobs.GlossarySpec, {"glossary": "a::b"}, "glossary='a::b' is not a name that OpenMetadata accepts; use 1"),
        (jobs.RestrictSpec, {"tag": "None"}, "tag is empty."),
        (jobs.RestrictSpec, {"tag": "Access.Runtime"}, "OpenMetadata refuses a policy that names the tag"),
        (jobs.CurateSpec, {"properties": {"omgov": "x"}}, 'The custom property "omgov" is this provider\'s own'),
        (jobs.LineageSpec, {"schema": 1}, "schema must be a text, not 1."),
        (jobs.LineageSpec, {"edges": ["a -> b"]}, "edges must be Edge objects, not str."),
        (addons.OwnerReportSpec, {"select": SELECT | {"column": "a"}}, "A report is about whole assets"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_wrong_argument_is_named_in_plain_words(kind, wrong, message):
    with pytest.raises(ConfigurationError) as raised:
        read(kind, **wrong)
    assert str(raised.value).startswith(message)
    assert not isinstance(raised.value.__context__, ValidationError)  # a traceback would show its input


@each_spec
def test_no_message_repeats_what_a_container_holds(kind):
    for name in kind.arguments():
        for wrong in ({"password": ["hunter2"]}, [{"password": "hunter2"}]):
            try:
                read(kind, **{name: wrong})
            except ConfigurationError as error:
                assert "hunter2" not in str(error), name  # noqa: PT017


@fuzz(300)
@given(st.sampled_from([(kind, name) for kind in SMALLEST for name in kind.arguments()]), JSON)
def test_any_value_is_read_or_refused(argument, value):
    kind, name = argument
    with or_refused():
        assert isinstance(read(kind, **{name: value}), kind)


@fuzz(100)
@given(NAMES.map(str.strip).filter(bool))
@example("a" * 256)
@example("a" * 257)
@example("😀" * 129)
@example("a:b")
@example("a\u2028b")
def test_a_service_name_is_refused_exactly_if_it_would_need_escaping(name):
    source = IcebergSource(service=name, conn_id="c")
    try:
        is_accepted = bool(read(jobs.IngestSpec, source=source))
    except ConfigurationError:
        is_accepted = False
    assert is_accepted == (bool(source.service) and names.entity_name(source.service) == source.service)
