import yaml

from airflow_provider_omgov.operators import ApplyRulesOperator
from tests.faults.stage import SECRET, SERVICE, scenario, task
from tests.support.payloads import label

RAW, ORDERS, DAILY = (f"sales.{name}" for name in ("raw", "orders", "daily"))


def applying(stage, commit, **sections):
    """The task for a commit that has these sections, besides the source and its restriction."""
    hide = {"select": {"service": SERVICE}, "restrict": {"tag": SECRET, "except_teams": ["stewards"]}}
    content = sections | {
        "name": "platform",
        "search_access_control_is_on": True,
        "sources": {SERVICE: {"type": "iceberg", "conn_id": "lake"}},
        "teams": {"stewards": {"description": "They keep the catalog."}},
        "rules": {"hide": hide, **sections.get("rules", {})},
    }
    (folder := stage.folder / commit).mkdir()
    (folder / "platform.yaml").write_text(yaml.safe_dump(content))
    (folder / "terms.csv").write_text("name,description\nRevenue,Money that comes in\n")
    return task(ApplyRulesOperator, rules=str(folder))


def edge(stage, source, target):
    return {"source": stage.om.fqn(source), "target": stage.om.fqn(target), "columns": {"email": "email"}}


@scenario(ApplyRulesOperator)
def a_rule_set_on_an_empty_server(stage):
    for table in (RAW, ORDERS, DAILY):
        stage.lake.create(table)
    everything = {"service": SERVICE}
    apply = applying(
        stage,
        "first",
        domains={"Sales": {"description": "Selling", "owners": ["stewards"]}},
        data_products={"Orders": {"domain": "Sales", "description": "What was sold"}},
        classifications={"Zone": {"exclusive": True, "tags": {"Raw": "As it came", "Clean": "Checked"}}},
        glossaries={"Business": "terms.csv"},
        rules={
            "usual": {"select": everything, "tier": "Tier3", "domain": "Sales", "tags": ["Zone.Clean"], "priority": -1},
            "raw": {"select": everything | {"table": "raw"}, "tags": ["Zone.Raw"]},
            "email": {
                "select": everything | {"table": "raw", "column": "email"},
                "tags": ["PII.Sensitive"],
                "propagate": True,
            },
        },
        assets={stage.om.fqn(DAILY): {"tags": ["Business.Revenue"], "data_products": ["Orders"], "tier": "Tier1"}},
        edges=[edge(stage, RAW, ORDERS), edge(stage, ORDERS, DAILY)],
    )
    person = stage.person
    return [apply], [*person.curates(RAW), person.describes(ORDERS), person.tags(DAILY, "id")]


@scenario(ApplyRulesOperator)
def a_rule_set_after_a_revert(stage):
    for table in (RAW, ORDERS, DAILY):
        stage.lake.create(table)
    usual = {"select": {"service": SERVICE}, "tier": "Tier3", "properties": {"days": 30, "copies": 2, "site": "Seoul"}}
    good = applying(stage, "good", rules={"usual": usual}, edges=[edge(stage, RAW, ORDERS)])
    stage.run(good)
    stage.om.edit(ORDERS, description="Typed before the bad commit")
    stage.om.untag(ORDERS, "Tier.Tier3")
    stage.om.edit(ORDERS, **{"tags/-": label("Tier.Tier5")})
    overwriting = {stage.om.fqn(ORDERS): {"description": "Wrong", "tier": "Tier1", "overwrite": True}}
    edges = [edge(stage, RAW, ORDERS), edge(stage, ORDERS, DAILY)]
    stage.run(applying(stage, "bad", rules={"usual": usual}, assets=overwriting, edges=edges))
    person = stage.person
    return [good], [*person.curates(ORDERS), *person.curates(DAILY)]
