"""One service goes through every operator whose work grows with its tables. Each leaves them heavier for the next."""

import json
from concurrent.futures import ThreadPoolExecutor

from benchmarks import data
from benchmarks.bench import new_service
from benchmarks.rows import Row, expect
from benchmarks.works import TABLES, TAG


def estate(bench, scale, peers):
    if peers:
        return
    namespaces = data.iceberg_tables(TABLES * scale)
    service = new_service()
    bench.bot.ok("PUT", "/teams", {"name": service, "teamType": "Group"})
    bench.ours("IngestTables", service, source=namespaces)
    yield from _labels(bench, service, TABLES * scale)
    yield from _rows(bench, service, TABLES * scale, namespaces)
    yield from _judgements(bench, service, TABLES * scale)
    yield from _ingestions(bench, service, TABLES * scale, namespaces)


def _labels(bench, service, count):
    hidden = f"{service}.Hidden"
    denial = {"tag": hidden, "teams": [service], "search_access_control_is_on": True}
    measure = bench.ours("RestrictAccess", service, select={}, **denial)
    expect("hidden tables", count, (_has(table, hidden) for table in bench.tables(service)))
    yield Row("Restricting", measure)

    measure = bench.ours("Curate", service, select={}, owners=[service], tier="Tier.Tier2")
    tables = bench.tables(service)
    expect("curated tables", count, (bool(table["owners"]) and _has(table, "Tier.Tier2") for table in tables))
    yield Row("Setting an owner and a tier", measure)

    sources = {"table": "*[02468]"}
    measure = bench.ours("BulkTag", service, select={**sources, "column": "*"}, tags=[TAG])
    expect("tagged columns", count // 2 * 20, _tagged_columns(bench, service))
    yield Row("Tagging every column of half the tables", measure)

    fqns = sorted(table["fullyQualifiedName"] for table in tables)
    pairs = list(zip(fqns[::2], fqns[1::2], strict=True))
    links = (f"{source},{target},column_{n},column_{n}\n" for source, target in pairs for n in range(1, 21))
    (file := bench.folder / "edges.csv").write_text("source,target,source_column,target_column\n" + "".join(links))
    measure = bench.ours("EmitLineage", service, file=str(file))
    graphs = _read(bench, (f"/lineage/table/name/{target}?upstreamDepth=1&downstreamDepth=0" for _, target in pairs))
    edges = (edge for graph in graphs for edge in graph["upstreamEdges"])
    expect("column links", count // 2 * 20, (len(edge["lineageDetails"]["columnsLineage"]) for edge in edges))
    yield Row("Linking those columns to the other half's", measure)

    measure = bench.ours("PropagateTags", service, select=sources, tags=[TAG])
    expect("tagged columns", count * 20, _tagged_columns(bench, service))
    yield Row("Carrying the tags along", measure)


def _rows(bench, service, count, namespaces):
    tables = [(table["id"], table["fullyQualifiedName"]) for table in bench.tables(service)]
    measure = bench.ours("SampleData", service, source=namespaces)
    samples = _read(bench, (f"/tables/{key}/sampleData" for key, _ in tables))
    expect("sampled rows", count * 50, (len(table["sampleData"]["rows"]) for table in samples))
    yield Row("Sampling", measure)

    # These two take a table at a time, so a tenth of them shows the rate. The task still holds them all.
    tenth = {"source": namespaces, "only": ["*0"]}
    measure = bench.ours("QualityTests", service, tests=[["*", "columnValuesToBeUnique", "column_1"]], **tenth)
    expect("passed tests", count // 10, (status == "Success" for status in bench.verdicts(service)))
    yield Row("A quality test on a tenth of the tables", measure)

    measure = bench.ours("ProfileTables", service, **tenth)
    paths = (f"/tables/{fqn}/tableProfile/latest?includeColumnProfile=true" for _, fqn in tables if fqn.endswith("0"))
    distinct = (table["columns"][0]["profile"]["distinctCount"] for table in _read(bench, paths))
    expect("distinct values", count // 10 * data.TABLE_ROWS, distinct)
    yield Row("Profiling a tenth of the tables", measure)


def _judgements(bench, service, count):
    measure = bench.ours("GovernanceGate", service, select={}, tags=["PII.Sensitive"])
    expect("tables that pass the gate", count, [_unchanged(measure)])
    yield Row("The gate", measure)

    measure = bench.ours("Preflight", service, restricted_services=[service])
    assets = count + count // data.TABLES_PER_NAMESPACE + 2  # with the schemas, the database and the service
    expect("check of every asset", 1, [f"all {assets} selected assets" in (bench.folder / "log").read_text()])
    yield Row("Preflight", measure)

    folder = bench.folder / service
    measure = bench.ours("OwnerReport", service, select={}, folder=str(folder), keep_kpis=False)
    expect("whole reports", 2, (f"{count:,} assets" in report.read_text() for report in folder.glob("*/*.html")))
    yield Row("Owner reports", measure)


def _ingestions(bench, service, count, namespaces):
    measure = bench.ours("IngestTables", service, source=namespaces)
    expect("unchanged tables", count, [_unchanged(measure)])
    yield Row("Ingestion, nothing changed", measure, limits={"writes": 0})

    measure = bench.ours("IngestTables", service, source=namespaces, shard=[0, 10])
    expect("tenth of the tables", 1, [round(_unchanged(measure) / count * 10)])
    yield Row("The same, one shard of 10", measure)


def _unchanged(measure):
    return json.loads(measure.last_line)["unchanged"]


def _has(part, tag):
    return any(label["tagFQN"] == tag for label in part["tags"])


def _tagged_columns(bench, service):
    return (_has(column, TAG) for table in bench.tables(service) for column in table["columns"])


def _read(bench, paths):
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(lambda path: bench.bot.ok("GET", path), paths)
