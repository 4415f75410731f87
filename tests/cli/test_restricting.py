"""Restrictions in a whole rule set, where the other sections bear on them."""


def hiding(unique, team, table, tag="A"):
    return {"select": {"table": table}, "restrict": {"tag": f"{unique}.{tag}", "teams": team}}


def test_nothing_is_lifted_while_a_rule_matches_nothing(omgov, write, put_table, om, team, unique):
    def apply(*rules):
        return omgov("apply", write(*rules, search_access_control_is_on=True), "--format", "json").json

    for name in ("pay", "tax", "new"):
        put_table(name)
    apply(hiding(unique, team, "pay"), hiding(unique, team, "tax", "B"))
    result = apply(hiding(unique, team, "pya"), hiding(unique, team, "txa", "C"), hiding(unique, team, "new"))
    assert (result["status"], result["plan"]["needs_approval"]) == ("error", [])
    assert [om.tags(f"sales.{it}") for it in ("pay", "tax", "new")] == [[f"{unique}.{it}"] for it in "ABA"]


def test_a_tag_that_search_cannot_hide_by_is_refused_offline(omgov, write, unique):
    run = omgov("validate", write(hiding(unique, "temps", "t", "Director's")))
    assert (run.status, "drops the apostrophe" in run.out + run.err) == (1, True)
