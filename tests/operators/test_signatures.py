"""An operator's constructor is derived from its spec, and Airflow must take it for a written one."""

import inspect
import pydoc
import re
from copy import deepcopy
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, task

from airflow_provider_omgov import IcebergSource, Selector
from airflow_provider_omgov.operators import CHANGED_TABLES, BulkTagOperator, CurateOperator, IngestTablesOperator
from airflow_provider_omgov.runtime.environment import environment_of
from tests.support.tasks import RUNNABLE

MARK = {"ownership_mark": "rules"}
OPERATORS = list(RUNNABLE.values())
SELECT, LAKE = Selector(service="s"), IcebergSource(service="s", conn_id="c")


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_argument_is_a_keyword_with_a_description(operator):
    *arguments, rest = inspect.signature(operator).parameters.values()
    assert ({it.kind for it in arguments}, rest.kind) == ({rest.KEYWORD_ONLY}, rest.VAR_KEYWORD)
    assert re.findall(r"(?m)^:param (\w+): (?!None)", pydoc.getdoc(operator)) == [it.name for it in arguments]


def test_missing_and_unknown_arguments_fail_at_parsing():
    with pytest.raises(TypeError, match="missing keyword arguments 'select', 'tags'"):
        BulkTagOperator(task_id="t")
    for unknown in ("tgas", "claimant"):
        with pytest.raises(TypeError, match=f"Invalid arguments .*\n.*{unknown}"):
            BulkTagOperator(task_id="t", select=SELECT, tags="A.B", **{unknown: 1})
        with pytest.raises(TypeError, match=f"unexpected keyword argument '{unknown}'"):
            BulkTagOperator.partial(task_id="t", **{unknown: 1})


def test_default_args_fill_only_what_an_operator_takes():
    with DAG("d", default_args={"select": SELECT, "prune": True, "dry_run": True, "rows": 5}):
        made = BulkTagOperator(task_id="t", tags="A.B", prune=False)
    assert (made.select, made.prune, made.dry_run, hasattr(made, "rows")) == (SELECT, False, True, False)


def test_a_mapped_task_gets_its_arguments_and_its_outlet():
    with DAG("d", default_args={"force": True}):
        mapped = IngestTablesOperator.partial(task_id="t", source=LAKE).expand(shard=[(0, 2), (1, 2)])
    made = mapped.unmap({"shard": (1, 2)})
    assert (made.source, made.shard, made.force, made.outlets) == (LAKE, (1, 2), True, [CHANGED_TABLES])


def test_an_xcom_argument_makes_its_task_upstream():
    with DAG("d"):
        made = BulkTagOperator(task_id="t", select=SELECT, tags=task(task_id="find")(lambda: ["A.B"])())
    assert made.upstream_task_ids == {"find"}


def test_tasks_share_no_default():
    one, other = (CurateOperator(task_id=name, select=SELECT) for name in "ab")
    one.properties["cost_center"] = 1
    assert (other.properties, deepcopy(one).properties) == ({}, {"cost_center": 1})


def test_a_users_subclass_adds_and_fixes_arguments():
    class TierOperator(BulkTagOperator):
        template_fields = (*BulkTagOperator.template_fields, "tier")

        def __init__(self, *, tier, **kwargs):
            super().__init__(tags=[f"Tier.{tier}"], **kwargs)
            self.tier = tier

    with DAG("d", default_args={"select": SELECT, "tier": "Tier1"}):
        made = TierOperator(task_id="t")
    assert (made.select, made.tags, made.tier) == (SELECT, ["Tier.Tier1"], "Tier1")


@pytest.mark.parametrize(
    ("defaults", "common", "own", "is_shared"),
    [({}, {}, {}, True), (MARK, {}, {}, True), ({}, MARK, {}, True), ({}, {}, MARK, False)],
)
def test_mapped_instances_share_a_mark_unless_each_is_given_its_own(defaults, common, own, is_shared):
    each = {"select": SELECT, **own}
    with DAG("d", default_args=defaults):
        mapped = CurateOperator.partial(task_id="t", **common).expand_kwargs([each])

    (instance := mapped.unmap(each)).hook = SimpleNamespace(public_url="")
    with environment_of(instance, {"ti": SimpleNamespace(map_index=0)}) as environment:
        assert environment.shares_claimant is is_shared
