"""Runs a work at its size and at a tenth of it, for the features that no peer has."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.rows import Row, Within

COLUMNS = 20
_TABLES_PER_SCHEMA = 100
_POD_MEBIBYTES = 1024


def growth(bench, work, size):
    """A row for each name and measure that `work(bench, size)` yields. It may take ten times as long as a tenth."""
    tenth = max(10, bench.sized(size // 10))
    small = [measure for _, measure in work(bench, tenth)]
    for (name, measure), beside in zip(work(bench, 10 * tenth), small, strict=True):
        yield Row(name, measure, "A tenth of it", beside, Within(10), {"mebibytes": _POD_MEBIBYTES})


def put_tables(bench, service, count, columns=COLUMNS):
    """Makes a service of tables that people have described, and gives their FQNs."""
    kind = {"serviceType": "CustomDatabase", "connection": {"config": {"type": "CustomDatabase"}}}
    bench.bot.ok("PUT", "/services/databaseServices", {"name": service, **kind})
    bench.bot.ok("PUT", "/databases", {"name": "default", "service": service})
    fields = [{"name": f"c{number}", "dataType": "INT"} for number in range(columns)]
    fqns = []
    for start in range(0, count, _TABLES_PER_SCHEMA):
        schema = bench.bot.ok("PUT", "/databaseSchemas", {"name": f"s{start}", "database": f"{service}.default"})
        common = {"databaseSchema": schema["fullyQualifiedName"], "description": "By hand", "columns": fields}
        numbers = range(start, min(count, start + _TABLES_PER_SCHEMA))
        tables = [{"name": f"t{it}", "locationPath": f"s3://{service}/{it}", **common} for it in numbers]
        bench.bot.ok("PUT", "/tables/bulk", tables)
        fqns += (f"{schema['fullyQualifiedName']}.t{it}" for it in numbers)
    return fqns


def links(bench, service, pairs):
    """How many column links the edge of each pair of FQNs has."""
    ids = {it["fullyQualifiedName"]: it["id"] for it in bench.tables(service)}

    def read(pair):
        edge = bench.bot.ok("GET", f"/lineage/getLineageEdge/{ids[pair[0]]}/{ids[pair[1]]}")["edge"]
        return sum(len(it["fromColumns"]) for it in edge["columnsLineage"])

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(read, pairs))


def printed(bench):
    """What the last process wrote."""
    return (bench.folder / "log").read_text()
