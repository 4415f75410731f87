"""Several jobs in one run, called from plain Python."""

from contextlib import closing
from functools import partial

import pytest

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.openmetadata.http import Endpoint, Http
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.spec.jobs import CurateSpec, IngestSpec, LineageSpec, RestrictSpec, TagSpec
from airflow_provider_omgov.spec.workflow import Workflow

A, B = 'bucket."a.csv"', 'bucket."b.csv"'


@pytest.fixture
def runner(proxy, bot, unique):
    environment = Environment(
        open_source=lambda source: FileReader(source, lambda _: None),
        workflow=lambda: Workflow(service=f"{unique}_git", name="rules"),
    )
    with closing(Http(Endpoint(url=proxy.url, token=bot.token, verify=True, timeout=60, connection="test"))) as http:
        yield lambda **options: Runner(Server(http), environment, **options)


@pytest.fixture
def specs(files, bucket, unique, team):
    for name in "ab":
        (bucket / f"{name}.csv").write_text("id,email\n1,x\n")
    select = Selector(service=unique)
    return [
        IngestSpec(claimant="ingest", source=files),
        RestrictSpec(
            claimant="hide", select=select, tag=f"{unique}.Hidden", teams=[team], search_access_control_is_on=True
        ),
        CurateSpec(claimant="curate", select=select, owners=[team], tier="Tier2"),
        TagSpec(claimant="tag", select=Selector(service=unique, column="email"), tags=["PII.Sensitive"]),
        LineageSpec(claimant="draw", edges=[Edge(f"{unique}.default.{A}", f"{unique}.default.{B}", {"id": "id"})]),
    ]


def test_five_jobs_govern_an_empty_server_in_one_call(runner, specs, om, proxy, unique, team):
    assert runner().run(specs).failures == []
    assert set(om.tags("bucket.a.csv")) == {f"{unique}.Hidden", "Tier.Tier2"}
    assert set(om.tags("bucket.a.csv", "email")) == {"PII.Sensitive"}
    assert [it["name"] for it in om.table("bucket.a.csv")["owners"]] == [team]
    assert om.edge("bucket.a.csv", "bucket.b.csv")
    proxy.reset()
    assert runner().run(specs).failures == []
    assert proxy.all_writes == []


def test_only_the_plan_that_was_approved_is_applied(runner, specs, proxy, bucket):
    dry = runner(dry_run=True)
    dry.apply(plan := dry.plan(specs))
    approved = partial(runner, approved_plan=fingerprint(plan))
    (extra := bucket / "c.csv").write_text("id\n1\n")
    with pytest.raises(ConfigurationError, match="no longer the one that was approved"):
        approved().run(specs)
    assert proxy.all_writes == []
    extra.unlink()
    assert approved().run(specs).counts == dry.report.counts


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"only": "nothing"}, "^last: None of .* set allow_empty=True"), ({"tags": "PII.Sensitiv"}, "^last: .*Sensitiv")],
)
def test_a_job_that_is_refused_is_named_and_no_job_writes(runner, specs, proxy, unique, wrong, message):
    last = TagSpec(**{"claimant": "last", "select": Selector(service=unique), "tags": "PII.None", **wrong})
    with pytest.raises(ConfigurationError, match=message):
        runner().run([*specs, last])
    assert proxy.all_writes == []


def test_a_run_that_is_stopped_writes_no_more(runner, specs, proxy):
    with pytest.raises(OmgovError, match="was stopped"):
        runner(is_stopped=lambda: True).run(specs)
    assert proxy.all_writes == []
