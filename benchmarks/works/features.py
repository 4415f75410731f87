"""The features that work on the catalog alone, each at two sizes."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

from confluent_kafka.admin import AdminClient, NewTopic

from airflow_provider_omgov.reporter import Reporter
from benchmarks.bench import SIGNING_KEY, new_service
from benchmarks.growth import COLUMNS, growth, links, put_tables
from benchmarks.rows import expect
from tests.support.lake import kafka_settings
from tests.support.payloads import add, label, ref, tags_of

TABLES = TERMS = RECORDS = 500
TAG = "PersonalData.Personal"
_LINKED = [f"c{number}" for number in range(5)]


def rows(bench):
    yield from growth(bench, _service, TABLES)
    yield from growth(bench, _glossary, TERMS)
    yield from growth(bench, _kafka_reports, RECORDS)


def _service(bench, count):
    """One service goes through the features in turn, so each meets the tables as the earlier ones left them."""
    service = new_service()
    tables = put_tables(bench, service, count)
    for work in (_chain, _events, _gate, _owner_reports):
        yield from work(bench, service, tables)


def _chain(bench, service, tables):
    lines = (f"{source},{target},{it},{it}\n" for source, target in pairwise(tables) for it in _LINKED)
    (file := bench.folder / "edges.csv").write_text("source,target,source_column,target_column\n" + "".join(lines))
    measure = bench.ours("EmitLineage", service, file=str(file), prune=True)
    expect("column links", (len(tables) - 1) * len(_LINKED), links(bench, service, pairwise(tables)))
    yield f"An edges file that chains {len(tables):,} tables", measure

    labels = [add(f"/columns/{number}/tags/-", label(TAG)) for number in range(len(_LINKED))]
    bench.admin.ok("PATCH", f"/tables/{bench.bot.table(tables[0])['id']}", labels)
    measure = bench.ours("PropagateTags", service, select={"table": "t0"}, tags=[TAG])
    columns = (column for table in bench.tables(service) for column in table["columns"])
    expect("tagged columns", len(tables) * len(_LINKED), (TAG in tags_of(it) for it in columns))
    yield "Carrying tags down that chain", measure


def _events(bench, service, tables):
    def event(number):
        source, target = ({"namespace": f"s3://{service}", "name": f"/{it}"} for it in (number, number + 2))
        fields = {it: {"inputFields": [{**source, "field": it}]} for it in _LINKED}
        run = {"eventType": "COMPLETE", "run": {"runId": str(uuid.uuid4())}, "job": {"namespace": "etl", "name": "j"}}
        return run | {"inputs": [source], "outputs": [target | {"facets": {"columnLineage": {"fields": fields}}}]}

    numbers = range(0, len(tables), 5)
    (file := bench.folder / "events.jsonl").write_text("\n".join(json.dumps(event(it)) for it in numbers))
    measure = bench.ours("EmitLineage", service, events=str(file), namespaces={f"s3://{service}": service})
    pairs = [(tables[it], tables[it + 2]) for it in numbers]
    expect("column links", len(pairs) * len(_LINKED), links(bench, service, pairs))
    yield f"{len(pairs):,} OpenLineage events that name those tables by location", measure


def _gate(bench, service, tables):
    for table in tables[::10]:
        test = {"name": "filled", "testDefinition": "columnValuesToBeNotNull"}
        made = bench.bot.ok(
            "PUT", "/dataQuality/testCases", test | {"entityLink": f"<#E::table::{table}::columns::c0>"}
        )
        result = {"timestamp": time.time_ns() // 10**6, "testCaseStatus": "Aborted"}
        bench.bot.ok("POST", f"/dataQuality/testCases/testCaseResults/{made['fullyQualifiedName']}", result)
    measure = bench.ours(
        "GovernanceGate", service, select={}, tags=["PII.Sensitive"], require_owner=False, warn_only=True
    )
    counts = json.loads(measure.last_line)
    expect("tables that do not pass", len(tables[::10]), [counts["skipped"]])
    expect("judged tables", len(tables), [counts["skipped"], counts["unchanged"]])
    yield f"The gate on {len(tables):,} tables", measure


def _owner_reports(bench, service, tables):
    for schema in (schemas := {it.rpartition(".")[0] for it in tables}):
        team = bench.admin.ok("POST", "/teams", {"name": schema.replace(".", "_"), "teamType": "Group"})
        key = bench.bot.ok("GET", f"/databaseSchemas/name/{schema}")["id"]
        bench.admin.ok("PATCH", f"/databaseSchemas/{key}", [add("/owners", [ref(team, "team")])])
    folder = bench.folder / f"{service}_reports"
    measure = bench.ours("OwnerReport", service, select={}, folder=str(folder), keep_kpis=False)
    reports = [it.read_text() for it in folder.glob("*/*.html")]
    expect("report of all tables", 1, [any(f"{len(tables):,} assets" in it for it in reports)])
    expect("reports", len(schemas) + 1, [len(reports)])
    yield f"Owner reports on {len(tables):,} tables", measure


def _glossary(bench, count):
    name = new_service()
    lines = (f"{f'Term {n - n % 10}' if n % 10 else ''},Term {n},What it means,T{n}\n" for n in range(count))
    (file := bench.folder / "terms.csv").write_text("parent,name,description,synonyms\n" + "".join(lines))
    measure = bench.ours("ImportGlossary", name, glossary=name, file=str(file))
    key = bench.bot.ok("GET", f"/glossaries/name/{name}")["id"]
    terms = bench.bot.ok("GET", f"/glossaryTerms?glossary={key}&limit=1000000")["data"]
    expect("terms with their synonym", count, (it["synonyms"] == [it["name"].replace("erm ", "")] for it in terms))
    yield f"A glossary of {count:,} new terms", measure


def _kafka_reports(bench, count):
    service, columns = new_service(), {f"c{number}": "bigint" for number in range(COLUMNS)}
    applications = {"bench": {"key_conn_id": "signing_key", "services": [service]}}
    with _topic(service) as topic:
        reporter = Reporter(kafka_settings(), topic=topic, application="bench", key=SIGNING_KEY)
        fqns = (f"{service}.default.s{number // 100}.t{number}" for number in range(count))
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda fqn: reporter.table(fqn, columns), fqns))
        measure = bench.ours("ConsumeReports", service, topic=topic, applications=applications, max_records=count)
    expect("whole tables", count, (len(it["columns"]) == COLUMNS for it in bench.tables(service)))
    yield f"{count:,} new tables reported through Kafka", measure


@contextmanager
def _topic(name):
    admin, names = AdminClient(kafka_settings()), [name, f"{name}.dead"]
    for made in admin.create_topics([NewTopic(it, num_partitions=3) for it in names]).values():
        made.result()
    try:
        yield name
    finally:
        for deleted in admin.delete_topics(names).values():
            deleted.result()
