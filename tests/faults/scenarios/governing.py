from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    CurateOperator,
    EmitLineageOperator,
    ImportGlossaryOperator,
    PropagateTagsOperator,
    RestrictAccessOperator,
)
from tests.faults.person import making_work
from tests.faults.stage import SECRET, SERVICE, scenario, task

ORDERS, OFFERS, RAW, DAILY = (f"sales.{name}" for name in ("orders", "offers", "raw", "daily"))
SOME = Selector(service=SERVICE, table="o*")


def four_tables(stage, *tasks):
    stage.tables("orders", "offers", "raw", "daily")
    stage.run(stage.restriction(), *tasks)


@scenario(BulkTagOperator)
def tags_and_their_pruning(stage):
    old = stage.om.define_tag("Old", "Zone")
    four_tables(stage, task(BulkTagOperator, select=stage.everything, tags=[old, SECRET]))
    tag = task(BulkTagOperator, select=SOME, tags=["Zone.New"], define={"Zone.New": "New"}, prune=True)
    on_columns = task(BulkTagOperator, "columns", select=Selector(service=SERVICE, column="email"), tags=[old])
    person = stage.person
    return [tag, on_columns], [*person.curates(ORDERS), *person.curates(RAW), person.tags(DAILY, "email")]


@scenario(RestrictAccessOperator)
def first_restriction(stage):
    stage.tables("orders", "offers", "raw")
    person = stage.person
    edits = [*person.curates(ORDERS), person.tags(OFFERS), person.sets("/teams", "contractors", "description")]
    return [stage.restriction()], [*edits, person.sets("/databases", f"{SERVICE}.default", "description")]


@scenario(RestrictAccessOperator)
def lifting_part_of_a_restriction(stage):
    """The contractor is in both teams, so must stay blocked while the role moves from one to the other."""
    stage.team("vendors")
    stage.tables("orders", "offers", "raw", "daily")
    stage.run(stage.restriction(policy="hiding"))
    stage.public = {stage.om.fqn(RAW), stage.om.fqn(DAILY)}
    person = stage.person
    rule = {"effect": "allow", "resources": ["topic"], "operations": ["ViewAll"]}
    edits = [*person.curates(RAW), person.tags(ORDERS), person.sets("/teams", "vendors", "description")]
    edits.append(person.sets("/policies", "hiding", "rules/-", lambda name: rule | {"name": name}))
    return [stage.restriction(policy="hiding", select=SOME, teams=["vendors"], prune=True)], edits


@scenario(CurateOperator)
def curation(stage):
    stage.admin.ok("PUT", "/domains", {"name": "Sales", "description": "d", "domainType": "Aggregate"})
    stage.team("stewards")
    four_tables(stage, task(CurateOperator, select=stage.everything, tier="Tier3", properties={"zone": "old"}))
    values = {"owners": ["team:stewards"], "domain": "Sales", "tier": "Tier2", "properties": {"days": 30}}
    person = stage.person
    edits = [person.describes(ORDERS), person.tags(ORDERS), making_work(person.owns(OFFERS)), *person.curates(RAW)]
    return [task(CurateOperator, select=SOME, prune=True, **values)], edits


@scenario(CurateOperator)
def a_table_passes_between_tasks(stage):
    def curate(team, *tables):
        select = Selector(service=SERVICE, table=tables)
        return task(CurateOperator, team, select=select, owners=[team], properties={"zone": team})

    stage.team("sellers")
    stage.team("buyers")
    four_tables(stage, curate("sellers", "raw", "orders", "offers"), curate("buyers", "daily"))
    person = stage.person
    edits = [person.describes(ORDERS), person.tags(ORDERS), making_work(person.owns(OFFERS))]
    return [curate("buyers", "daily", "orders", "offers"), curate("sellers", "raw")], edits


@scenario(ImportGlossaryOperator)
def glossary(stage):
    file, header = stage.folder / "terms.csv", "parent,name*,displayName,description,synonyms,relatedTerms\n"
    load = task(ImportGlossaryOperator, glossary="Words", file=file)
    file.write_text(header + ",Order,,An order,purchase,\n,Offer,,An offer,,\n")
    stage.run(load)
    file.write_text(
        header + ",Order,,A paid order,sale,Words.Offer\n,Offer,,An offer,,\n"
        "Words.Order,Refund,Money back,A refund,return,Words.Offer\n,Basket,,A basket,,\n"
    )
    edits = [
        ("Order", "synonyms/-"),
        ("Offer", "description"),
        ("Order.Refund", "description"),
        ("Order.Refund", "displayName"),
        ("Basket", "description"),
    ]
    return [load], [stage.person.sets("/glossaryTerms", f"Words.{term}", field) for term, field in edits]


@scenario(ImportGlossaryOperator, BulkTagOperator)
def terms_that_move_and_leave(stage):
    file, header = stage.folder / "terms.csv", "parent,name,formerName,description,synonyms,relatedTerms\n"
    load = task(ImportGlossaryOperator, glossary="Words", file=file, prune=True)
    file.write_text(
        header + ",Order,,An order,purchase,\nOrder,Refund,,A refund,,Offer\n,Offer,,An offer,,\n,Cart,,,,\n"
    )
    stage.tables("orders")
    stage.run(
        stage.restriction(), load, task(BulkTagOperator, "terms", select=stage.everything, tags=["Words.Order.Refund"])
    )
    file.write_text(header + ",Trade,,,,\nTrade,Sale,Order,A sale,,\nSale,Return,Refund,A refund,,\n,Cart,,,,\n")
    tag = task(BulkTagOperator, "terms", select=stage.everything, tags=["Words.Trade.Sale.Return"], prune=True)
    edits = [("Offer", "description"), ("Trade.Sale", "synonyms/-"), ("Trade.Sale.Return", "displayName")]
    on_terms = (stage.person.sets("/glossaryTerms", f"Words.{term}", field) for term, field in edits)
    return [load, tag], [*on_terms, stage.person.describes(ORDERS)]


@scenario(EmitLineageOperator)
def lineage_and_its_pruning(stage):
    def edge(source, target, *columns, sql=None):
        return Edge(stage.om.fqn(source), stage.om.fqn(target), columns={it: [it] for it in columns}, sql=sql)

    earlier = [edge(RAW, ORDERS, "id", "email", sql="SELECT id"), edge(RAW, DAILY, "id"), edge(OFFERS, DAILY, "id")]
    four_tables(stage, task(EmitLineageOperator, edges=earlier))
    edges = [edge(RAW, ORDERS, "id", "total", sql="SELECT total"), edge(ORDERS, DAILY, "id")]
    person = stage.person
    return [task(EmitLineageOperator, edges=edges, prune=True)], [
        *person.curates(DAILY),
        person.describes(ORDERS),
        person.annotates(RAW, ORDERS),
        person.links(RAW, ORDERS, "email", "id"),
        person.annotates(ORDERS, DAILY),
        person.links(ORDERS, DAILY, "total", "total"),
        person.draws(OFFERS, ORDERS),
    ]


@scenario(PropagateTagsOperator)
def propagation(stage):
    om, person = stage.om, stage.person
    stale = om.define_tag("Stale", "Risk")
    tags = ["PII.Sensitive", stale]
    propagate = task(PropagateTagsOperator, select=Selector(service=SERVICE, table="raw"), tags=tags)
    four_tables(stage)
    om.draw(RAW, ORDERS, [("email", "email")])
    om.tag(RAW, stale)
    stage.run(propagate)
    om.untag(RAW, stale)
    om.tag(RAW, "PII.Sensitive", "email")
    om.draw(ORDERS, DAILY, [("email", "email")])
    edits = [*person.curates(ORDERS), person.tags(DAILY, "email"), person.annotates(ORDERS, DAILY)]
    return [propagate], [*edits, person.draws(OFFERS, DAILY)]
