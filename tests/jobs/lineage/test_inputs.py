"""Files, assets, OpenLineage events, and the resolver that they share."""

import json

import pytest
from airflow.sdk import Asset, AssetAlias

from airflow_provider_omgov import Edge
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.operators import EmitLineageOperator, IngestTablesOperator, table_asset
from tests.support.lake import REAL_INPUTS
from tests.support.payloads import column
from tests.support.tasks import connect, counts, fails, run


@pytest.fixture
def tables(put_table):
    for name in "abc":
        put_table(name, [column("x"), column("no"), column("승차")])


@pytest.fixture
def make_table(bot):
    def make(fqn, columns=("x",), **fields):
        service, database, schema, name = fqn.split(".", 3)
        bot.ok("PUT", "/services/databaseServices", {"name": service, "serviceType": "CustomDatabase"})
        bot.ok("PUT", "/databases", {"name": database, "service": service})
        bot.ok("PUT", "/databaseSchemas", {"name": schema, "database": f"{service}.{database}"})
        body = {"name": name, "databaseSchema": f"{service}.{database}.{schema}", "columns": list(map(column, columns))}
        return bot.ok("PUT", "/tables", body | fields)

    return make


def dataset(namespace, name, symlink=None, **facets):
    if symlink:
        facets["symlinks"] = {"identifiers": [{"namespace": symlink[0], "name": symlink[1], "type": "TABLE"}]}
    return {"namespace": namespace, "name": name, "facets": facets}


def event(inputs, outputs, state="COMPLETE", run_id="r"):
    return {
        "eventType": state,
        "run": {"runId": run_id},
        "job": {"namespace": "n", "name": "j"},
        "inputs": inputs,
        "outputs": outputs,
    }


def created(report):
    return sorted(change["entity"] for change in report["changes"] if change["action"] == "created")


FILES = {
    "edges.yaml": "- source: <a>\n  target: <b>\n  columns:\n    no: [x, 승차]\n    x: x\n"
    "- {source: <c>, target: <b>}\n",
    "wrapped.YML": "\ufeffedges:\r\n- {source: <a>, target: <b>, columns: {no: [x, 승차], x: x}}\r\n"
    "- source: <c>\r\n  target: <b>\r\n  sql:\r\n",
    "edges.csv": "source,target,source_column,target_column\n<a>,<b>,x,no\n<a>,<b>,승차,no\n<a>,<b>,x,x\n<c>,<b>\n",
    "excel.csv": "\ufeffTarget;Source;Target column;Source column\r\n<b>;<a>;no;x\r\n;;;\r\n"
    "<b> ;<a>;no;승차\r\n<b>;<a>;x;x\r\n<b>;<c>;;\r\n",
}


@pytest.fixture
def write(om, tmp_path):
    def write(name, text):
        for table in "abc":
            text = text.replace(f"<{table}>", om.fqn(f"sales.{table}"))
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_edges(tables, write, om, name):
    assert counts(run(EmitLineageOperator, file=write(name, FILES[name]))) == {"created": 2}
    assert om.links("sales.a", "sales.b") == [("x", "no"), ("x", "x"), ("승차", "no")]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("e.yaml", "- source: <a>\n  target: <b>\n  colums: {}\n", 'did you mean "columns"'),
        ("e.yaml", "- source: <a>\n  target: <b>\n  source: <c>\n", 'line 3: "source" is given twice'),
        ("e.yaml", "- source: <a>\n\ttarget: <b>\n", "line 2"),
        ("e.yaml", "- {source: <a>, target: <b>}\n- {source: <a>}\n", "edge 2: give source and target"),
        ("e.yaml", "- {source: <a>, target: <b>, columns: [x]}\n", "edge 1"),
        ("e.yaml", "", "list of edges"),
        ("e.csv", "source,target,source_column\n<a>,<b>,x\n", "line 2"),
        ("e.csv", "from,to\n<a>,<b>\n", "it takes source, target"),
        ("e.csv", "source,target,source_colum,target_column\n<a>,<b>,x,x\n", 'did you mean "source_column"'),
        ("e.csv", "source,target,Source\n<a>,<b>,<c>\n", '"source" twice'),
        ("e.json", "{}", "must end in"),
    ],
)
def test_a_wrong_file_names_its_fault_and_gives_no_edge(tables, write, proxy, name, text, said):
    failure = fails(EmitLineageOperator, file=write(name, text))
    assert (said in failure.message, failure.retried, proxy.writes) == (True, False, [])


def test_a_column_of_the_users_own_is_counted_and_stops_no_pruning(tables, write, om, unique):
    task = {"ownership_mark": unique, "prune": True}
    run(EmitLineageOperator, file=write("e.csv", "source,target\n<c>,<b>\n"), **task)
    report = run(EmitLineageOperator, file=write("e.csv", "source,Remarks,target\n<a>,new,<b>\n,later,\n"), **task)
    assert counts(report) == {"created": 1, "deleted": 1, "skipped": 1}
    assert (bool(om.edge("sales.a", "sales.b")), om.edge("sales.c", "sales.b")) == (True, None)


@pytest.mark.parametrize(("name", "text"), [("e.yaml", "[]"), ("e.yaml", "edges: []"), ("e.csv", "source,target\n")])
def test_a_file_that_lists_no_edges_is_like_an_empty_list(tables, write, om, unique, name, text):
    task = {"ownership_mark": unique, "prune": True}
    run(EmitLineageOperator, file=write("e.csv", "source,target\n<a>,<b>\n"), **task)
    assert "no edge" in fails(EmitLineageOperator, file=write(name, text), **task).message
    assert om.edge("sales.a", "sales.b")
    assert counts(run(EmitLineageOperator, file=write(name, text), allow_empty=True, **task)) == {"deleted": 1}


def test_inlets_feed_outlets(tables, om, unique):
    inlets = [table_asset(om.fqn("sales.a")), Asset("postgres://db:5432/default/sales/b"), AssetAlias("ignored")]
    report = run(
        EmitLineageOperator,
        inlets=inlets,
        outlets=[Asset(om.fqn("sales.c"))],
        namespaces={"postgres://db:5432": unique},
    )
    assert created(report) == [f"{om.fqn(f'sales.{name}')} -> {om.fqn('sales.c')}" for name in "ab"]


class TestResolver:
    @pytest.fixture
    def resolve(self, make_table, unique):
        sink = make_table(f"{unique}sink.d.s.sink")["fullyQualifiedName"]

        def resolve(location, **namespaces):
            inputs = (
                {"edges": [Edge(location, sink)]}
                if isinstance(location, str)
                else {"events": event([location], [dataset("openmetadata://table", sink)])}
            )
            try:
                report = run(EmitLineageOperator, dry_run=True, namespaces=namespaces, **inputs)
            except Exception as error:
                return str(error)
            return report["changes"][0]["entity"].partition(" -> ")[0]

        return resolve

    def test_a_name_in_two_services_needs_a_mapping(self, make_table, resolve, unique):
        dev, prod = (
            make_table(f"{unique}{stage}.wh.sales.orders{unique}")["fullyQualifiedName"] for stage in ("dev", "prod")
        )
        orders = dataset("s3://lake", "wh/orders", symlink=("http://rest:8181", f"sales.orders{unique}"))
        assert resolve(orders, **{"s3://lake": f"{unique}prod"}) == prod
        assert resolve(orders, **{"http://rest:8181": f"{unique}prod.wh"}) == prod
        assert resolve(orders, **{"s3://lake": f"{unique}dev", "s3://lake/wh": f"{unique}prod"}) == prod
        assert f"could be {dev}, {prod}" in resolve(orders)

    def test_a_lone_namesake_is_not_taken_either(self, make_table, resolve, unique):
        only = make_table(f"{unique}.wh.sales.{unique}")["fullyQualifiedName"]
        message = resolve(dataset("postgres://user:hunter2@db:5432", f"wh.sales.{unique}"))
        assert (f"could be {only}" in message, 'map "postgres://db:5432"' in message, "hunter2" in message) == (
            True,
            True,
            False,
        )

    @pytest.mark.parametrize(
        ("namespace", "name", "prefix", "found"),
        [
            ("postgresql://DB:5432", "shop.sales.orders", "", "shop.sales.orders"),
            ("postgres://db:5432", "SHOP.SALES.ORDERS", "", "shop.sales.orders"),
            ("postgres://db:5432", "sales.orders", ".hr", "hr.sales.orders"),
            ("postgres://db:5432", "orders", ".hr.sales", "hr.sales.orders"),
            ("postgres://db:5432", "sales.refunds", "", "shop.sales.refunds"),
            ("postgres://db:5432", "sales.orders", "", "could be"),
            ("postgres://db:5432", "other.sales.orders", ".shop", "holds nothing named"),
            ("postgres://db:54321", "shop.sales.orders", "", "not a location that ingestion recorded"),
        ],
    )
    def test_names_go_on_from_their_mapping(self, make_table, resolve, unique, namespace, name, prefix, found):
        for table in ("shop.sales.orders", "hr.sales.orders", "shop.sales.refunds"):
            make_table(f"{unique}.{table}")
        result = resolve(dataset(namespace, name), **{"postgres://db:5432": unique + prefix})
        assert found in result if " " in found else result == f"{unique}.{found}"

    def test_what_ingestion_recorded_needs_no_mapping(self, lake, ingest, files, bucket, om, resolve):
        lake.create("a.b.t")
        ingest()
        (bucket / "역 1.csv").write_text("a,b\n1,2\n")
        run(IngestTablesOperator, source=files)
        table, location = f'{om.service}.default."a.b".t', f"{lake.folder}/{lake.tables['a.b.t']['uuid']}"
        assert resolve(dataset("file", location, symlink=("http://rest", "a.b.t"))) == table
        assert resolve(f"file://{location}/") == resolve(f"file://{location}/data/x=1/0.parquet") == table
        assert "not a location" in resolve(f"file://{location}-old")
        assert resolve((bucket / "역 1.csv").as_uri()) == om.fqn("bucket.역 1.csv")

    def test_a_search_by_location_loads_no_other_table(self, lake, ingest, om, resolve, monkeypatch):
        """In a large catalog, each location would load them all."""
        lake.create("a.t")
        lake.create("a.other")
        ingest()
        load, loaded = StoredAsset.load, set()
        with monkeypatch.context() as patch:
            patch.setattr(StoredAsset, "load", lambda it: loaded.add(it.fqn) or load(it))
            assert resolve(f"file://{lake.folder}/{lake.tables['a.t']['uuid']}/data/0.parquet") == om.fqn("a.t")
        assert om.fqn("a.other") not in loaded

    def test_a_namesake_in_another_bucket_is_not_it(self, make_table, resolve, unique):
        table = make_table(f"{unique}.d.s.t", locationPath=f"s3://{unique}prod/t")["fullyQualifiedName"]
        dev, prod = (dataset(f"s3://{unique}{it}", "moved/t", symlink=("http://rest", "s.t")) for it in ("dev", "prod"))
        assert (
            resolve(prod, **{"http://rest": unique}),
            "holds nothing" in resolve(dev, **{"http://rest": unique}),
        ) == (table, True)

    @pytest.mark.parametrize(
        "uri",
        ["pg://h/d?password=hunter2", "jdbc:pg://u:hunter2@h/d", "mssql://h;password=hunter2", "pg://u:a/hunter2@h/d"],
    )
    def test_no_password_is_repeated(self, resolve, uri):
        assert "hunter2" not in resolve(uri)

    def test_a_location_catalogued_twice_is_ambiguous(self, make_table, resolve, unique):
        one, two = (
            make_table(f"{unique}{it}.d.s.t", locationPath=f"s3://{unique}/t")["fullyQualifiedName"] for it in "12"
        )
        assert f"could be {one}, {two}" in resolve(f"s3a://{unique}/t")
        assert resolve(f"s3a://{unique}/t", **{f"s3://{unique}": f"{unique}2"}) == two

    def test_the_connection_may_hold_the_mapping(self, make_table, resolve, unique, proxy, bot, monkeypatch):
        table = make_table(f"{unique}.d.s.t")["fullyQualifiedName"]
        extra = {"namespaces": {"trino://t:8080/lake": f"{unique}.d", "s3://x/y.csv": table}}
        connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=proxy.url, password=bot.token, extra=extra)
        assert resolve(dataset("trino://t:8080", "lake.s.t")) == resolve("s3://x/y.csv") == table


class TestEvents:
    @pytest.fixture
    def emit(self, tables, unique):
        return lambda *events, runner=run: runner(EmitLineageOperator, events=list(events), namespaces={"db": unique})

    @staticmethod
    def table(name, **links):
        fields = {
            to: {"inputFields": [{"namespace": "db", "name": f"sales.{it[0]}", "field": it[2:]}]}
            for to, it in links.items()
        }
        return dataset("db", f"sales.{name}", **({"columnLineage": {"fields": fields}} if links else {}))

    @staticmethod
    def node(name, **more):
        return {"type": "DATASET", "namespace": "db", "name": f"sales.{name}", **more}

    @pytest.mark.parametrize("holder", ["job", "run"])
    def test_a_lineage_facet_says_which_input_feeds_which_output(self, emit, om, put_table, holder):
        put_table("d", [column("x")])
        node, filtering = self.node, [{"type": "INDIRECT", "subtype": "FILTER"}]
        fields = {"no": {"inputs": [node("a", field="x"), node("a", field="no", transformations=filtering)]}}
        entries = [node("c", fields=fields), node("d", inputs=[node("b", field="x")])]
        start = event([], [], "START")
        start[holder]["facets"] = {"lineage": {"entries": entries}}
        report = emit(start, event([self.table("a"), self.table("b")], [self.table("c", x="b.x"), self.table("d")]))
        assert created(report) == [
            f"{om.fqn(f'sales.{one}')} -> {om.fqn(f'sales.{other}')}" for one, other in ("ac", "bd")
        ]
        assert (om.links("sales.a", "sales.c"), om.links("sales.b", "sales.d")) == ([("x", "no")], [])

    def test_a_lineage_facet_without_fields_keeps_the_column_links_of_its_edges(self, emit, om):
        content = event([self.table("a"), self.table("b")], [self.table("c", x="a.no", no="b.x")])
        content["job"]["facets"] = {"lineage": {"entries": [self.node("c", inputs=[self.node("a")])]}}
        assert (counts(emit(content)), om.links("sales.a", "sales.c")) == ({"created": 1}, [("no", "x")])

    def test_a_lineage_facet_leads_through_jobs_and_may_name_no_source(self, emit, om):
        own, node = {"type": "JOB"}, self.node
        entries = [own | {"inputs": [node("a"), own]}, node("b", inputs=[own]), node("c", inputs=[])]
        content = event([self.table("a")], [self.table("c")])
        content["job"]["facets"] = {"lineage": {"entries": entries}}
        assert created(emit(content)) == [f"{om.fqn('sales.a')} -> {om.fqn('sales.b')}"]

    def test_the_last_lineage_facet_of_a_dataset_counts(self, emit, om):
        def view(source):
            return {
                "dataset": dataset(
                    "db", "sales.c", lineage={"fields": {"x": {"inputs": [self.node(source, field="no")]}}}
                )
            }

        assert counts(emit(view("a"), view("b"), {"dataset": self.table("c")})) == {"created": 1}
        assert om.links("sales.b", "sales.c") == [("no", "x")]

    def test_a_runs_events_add_up_and_failed_runs_count_for_nothing(self, emit, om):
        a, b, c = map(self.table, "abc")
        report = emit(
            event([a], [], "START"),
            event([], [b]),
            event([a], [c], "START", "2"),
            event([], [], "FAIL", "2"),
            event([b], [c], "RUNNING", "3"),
        )
        assert counts(report) == {"created": 2, "skipped": 1}
        assert (om.edge("sales.a", "sales.b")["source"], om.edge("sales.a", "sales.c")) == ("OpenLineage", None)

    def test_with_several_outputs_the_column_facet_says_what_fed_which(self, emit, put_table, om):
        put_table("d", [column("x")])
        report = emit(event([self.table("a"), self.table("b")], [self.table("c", X="a.NO"), self.table("d", x="b.x")]))
        assert (counts(report), om.links("sales.a", "sales.c")) == ({"created": 2}, [("no", "x")])

    def test_an_unknown_dataset_or_column_is_named_and_the_rest_is_written(self, emit, om):
        failure = emit(
            event([self.table("a")], [self.table("b", x="a.x", no="a.gone"), self.table("nowhere")]), runner=fails
        )
        assert ("db/sales.nowhere" in failure.message, 'no column "gone"' in failure.message) == (True, True)
        assert om.links("sales.a", "sales.b") == [("x", "x")]

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    @pytest.mark.parametrize("layout", ["{}\r\n\r\n{}\r\n", "[{},\n {}]"])
    def test_a_file_is_json_or_json_lines(self, tables, unique, tmp_path, layout, encoding):
        events = (event([self.table("a")], [self.table(name)], run_id=name) for name in "bc")
        (file := tmp_path / "events").write_text(layout.format(*map(json.dumps, events)), encoding)
        assert counts(run(EmitLineageOperator, events=file, namespaces={"db": unique})) == {"created": 2}

    @pytest.mark.parametrize(
        ("text", "said"),
        [
            ('{"job": {}}', "not an OpenLineage event; correct job.namespace"),
            ('{}\n{"cut', "line 2: not JSON"),
            ("7", "its type"),
        ],
    )
    def test_what_is_no_event_is_refused(self, tmp_path, text, said):
        (tmp_path / "e.json").write_text(text)
        assert said in fails(EmitLineageOperator, events=tmp_path / "e.json").message


REAL = REAL_INPUTS / "openlineage"
EXPECTED = json.loads((REAL / "expected.json").read_text())["events"] if REAL.is_dir() else {}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_event_gives_its_expected_edges(name, bot, make_table, unique):
    expected, content = EXPECTED[name], json.loads((REAL / name).read_text())
    facets = [it.get("facets", {}).get("columnLineage", {}).get("fields", {}) for it in content["outputs"]]
    columns = {
        *(to for facet in facets for to in facet),
        *(it["field"] for facet in facets for to in facet.values() for it in to["inputFields"]),
    }
    columns = sorted({it.lower() for it in columns}) or ["x"]
    bot.ok("PUT", "/services/messagingServices", {"name": f"{unique}k", "serviceType": "CustomMessaging"})

    def catalogue(it):
        if it["namespace"].startswith("kafka"):
            return bot.ok("PUT", "/topics", {"name": it["name"], "service": f"{unique}k", "partitions": 1})
        if it["namespace"].startswith("gs"):
            return make_table(f"{unique}.d.mock-bucket.{it['name']}", columns)
        name = it.get("symlinks", [it])[0]["name"]
        return make_table(f"{unique}.{'d.' * (name.count('.') == 1)}{name}", columns)

    inputs, outputs = ([catalogue(it) for it in expected[side]] for side in ("inputs", "outputs"))
    namespaces = {
        it["namespace"]: unique + "k" * it["namespace"].startswith("kafka")
        for it in (*expected["inputs"], *expected["outputs"])
    }
    report = run(EmitLineageOperator, events=REAL / name, namespaces=namespaces, allow_empty=not inputs)
    assert report["counts"]["created"] == len(inputs) * len(outputs)
    edges = [bot.ok("GET", f"/lineage/getLineageEdge/{a['id']}/{b['id']}")["edge"] for a in inputs for b in outputs]
    links = sum(len(link["fromColumns"]) for edge in edges for link in edge.get("columnsLineage", []))
    assert links == expected["column_links"] - expected["column_links_indirect_only"]
