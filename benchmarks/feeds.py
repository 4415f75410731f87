"""Work that comes from a topic or a file, not from the lakehouse. No peer does it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka.admin import AdminClient, NewTopic

from airflow_provider_omgov.reporter import Reporter
from benchmarks.bench import SIGNING_KEY, new_service
from benchmarks.rows import Row, expect
from benchmarks.works import TABLES
from tests.support.lake import kafka_settings

TERMS = 1000
_COLUMNS = {f"column_{number}": "bigint" for number in range(1, 21)}


def reports(bench, scale, peers):
    if peers:
        return
    count, service = TABLES * scale, new_service()
    applications = {"bench": {"key_conn_id": "signing_key", "services": [service]}}
    with _topic(service) as topic:
        reporter = Reporter(kafka_settings(), topic=topic, application="bench", key=SIGNING_KEY)
        fqns = (f"{service}.default.schema_{number // 100}.table_{number}" for number in range(count))
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda fqn: reporter.table(fqn, _COLUMNS), fqns))
        measure = bench.ours("ConsumeReports", service, topic=topic, applications=applications, max_records=count)
    expect("tables of 20 columns", count, (len(it["columns"]) == 20 for it in bench.tables(service)))
    yield Row("Tables reported through Kafka", measure)


def glossary(bench, scale, peers):
    if peers:
        return
    count, name = TERMS * scale, new_service()
    rows = (f"{f'Term {n - n % 10}' if n % 10 else ''},Term {n},What it means,T{n}\n" for n in range(count))
    (file := bench.folder / "terms.csv").write_text("parent,name,description,synonyms\n" + "".join(rows))
    measure = bench.ours("ImportGlossary", name, glossary=name, file=str(file))
    key = bench.bot.ok("GET", f"/glossaries/name/{name}")["id"]
    terms = bench.bot.ok("GET", f"/glossaryTerms?glossary={key}&limit=1000000")["data"]
    expect("terms with their synonym", count, (it["synonyms"] == [it["name"].replace("erm ", "")] for it in terms))
    yield Row("Importing a glossary", measure)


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
