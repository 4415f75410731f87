"""A program that follows the release's manual still works. `public_names.yaml` lists what that manual shows."""

import pkgutil
from dataclasses import replace
from importlib.metadata import distribution

import pytest
from airflow.sdk import DAG

from airflow_provider_omgov import Edge, IcebergSource, QualityTest, Selector, operators
from airflow_provider_omgov.provider_info import get_provider_info
from tests.released import signatures

RELEASED = signatures.released()
PACKAGE = "airflow_provider_omgov"
TEMPLATE, RENDERED = "{{ params.word }}", "rendered"
each_operator = pytest.mark.parametrize("name", RELEASED["templated"])


def keywords(name, text=TEMPLATE):
    """A value other than the default for each of the operator's released arguments, with `text` in all templates."""
    special = {
        "source": IcebergSource(service=text, conn_id="lake"),
        "select": Selector(service=text),
        "edges": [Edge(text, "lake.default.sales.orders")],
        "tests": [QualityTest(text, "tableRowCountToEqual")],
        "csv_options": {"encoding": "cp949"},
        "detect_sensitive": False,
        "enable_search_access_control": True,
        "overwrite_descriptions": True,
        "require_owner": False,
        "require_passing_tests": False,
        "sql_memory": 256,
        "sql_timeout": 7,
    }
    return {it: special.get(it, text) for it in RELEASED["defaults"][f"operators.{name}"]}


def meaning(name, default):
    """None and an empty collection both say "not given", and the only shard of one is the whole source."""
    return None if default in ([], {}) or (name, default) == ("shard", [0, 1]) else default


def values_of(task, names):
    return {it: getattr(task, it) for it in names}


@pytest.mark.parametrize("path", RELEASED["defaults"])
def test_arguments_keep_their_names_order_and_defaults(path):
    target = pkgutil.resolve_name(f"{PACKAGE}.{path}")
    released, now = RELEASED["defaults"][path], signatures.defaults(target)
    assert released.keys() <= now.keys()
    optional = {name: meaning(name, value) for name, value in released.items() if value != signatures.REQUIRED}
    assert {name: meaning(name, now[name]) for name in optional} == optional
    assert [name for name in now if now[name] == signatures.REQUIRED and name not in released] == []
    order = RELEASED["positional"].get(path, [])
    assert signatures.positional(target)[: len(order)] == order


@each_operator
def test_templated_arguments_are_rendered(name):
    with DAG("released"):
        task = getattr(operators, name)(task_id="task", **keywords(name))
    task.render_template_fields({"params": {"word": RENDERED}})
    templated, rendered = RELEASED["templated"][name], keywords(name, RENDERED)
    assert set(templated) <= set(task.template_fields)
    assert values_of(task, templated) == {it: rendered[it] for it in templated}


@each_operator
def test_default_args_reach_every_argument(name):
    given = keywords(name)
    with DAG("released", default_args=given):
        task = getattr(operators, name)(task_id="task")
    assert values_of(task, given) == given


@each_operator
def test_every_argument_can_be_mapped(name):
    given = keywords(name)
    for mapped, value in given.items():
        with DAG("released"):
            others = {it: given[it] for it in given if it != mapped}
            tasks = getattr(operators, name).partial(task_id="task", **others).expand(**{mapped: [value]})
        assert values_of(tasks.unmap({mapped: value}), given) == given


@pytest.mark.parametrize("path", ["IcebergSource", "CsvSource", "Selector", "Edge", "QualityTest"])
def test_every_field_of_a_declaration_is_rendered(path):
    fields = RELEASED["defaults"][path]
    declared = pkgutil.resolve_name(f"{PACKAGE}.{path}")(**dict.fromkeys(fields, TEMPLATE))
    task = operators.PreflightOperator(task_id="task")
    rendered = task.render_template(declared, {"params": {"word": RENDERED}})
    assert rendered == replace(declared, **dict.fromkeys(fields, RENDERED))


def test_sql_is_read_from_a_file(tmp_path):
    (tmp_path / "load.sql").write_text("SELECT 1")
    with DAG("released", template_searchpath=str(tmp_path)):
        task = operators.EmitLineageOperator(task_id="task", sql="load.sql")
    task.render_template_fields({})
    assert task.sql == "SELECT 1"


def test_assets_keep_the_names_that_dags_are_scheduled_on():
    table = operators.table_asset('files.default.open-data."datasource/승차.csv"')
    assert [table.uri, operators.many_tables_asset().uri, operators.CHANGED_TABLES.name] == RELEASED["assets"]


@pytest.mark.parametrize("path", RELEASED["paths"])
def test_a_path_that_is_written_in_configuration_or_stored_by_airflow_resolves(path):
    assert pkgutil.resolve_name(path)


def test_airflow_still_finds_the_provider():
    info = get_provider_info()
    hooks = {it["connection-type"]: it["hook-class-name"] for it in info["connection-types"]}
    assert RELEASED["provider"]["hooks"].items() <= hooks.items()
    for section in ("extra-links", "notifications"):
        assert set(RELEASED["provider"][section]) <= set(info[section])
    entry_points = {f"{it.group} {it.name}": it for it in distribution(info["package-name"]).entry_points}
    for name in RELEASED["provider"]["entry-points"]:
        assert entry_points[name].load()


@each_operator
def test_each_operator_has_the_link_that_stored_dags_name(name):
    [link] = getattr(operators, name)(task_id="task", **keywords(name)).operator_extra_links
    assert isinstance(link, pkgutil.resolve_name(RELEASED["provider"]["extra-links"][0]))
    assert [link.name, link.xcom_key] == RELEASED["provider"]["link"]


def test_the_transport_is_made_from_its_configuration():
    from openlineage.client.transport import get_default_factory

    config = {"type": f"{PACKAGE}.transport.OpenMetadataTransport", "namespaces": {"postgres://db:5432": "pg"}}
    transport = get_default_factory().create(config | {"conn_id": "other", "seconds": 3})
    assert isinstance(transport, pkgutil.resolve_name(config["type"]))
