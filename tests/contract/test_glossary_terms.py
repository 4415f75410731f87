"""How the server renames and moves a glossary term."""

import pytest

from tests.support.payloads import add, label, ref, tags_of


@pytest.fixture
def terms(bot, unique):
    """P and T at the top of a glossary, and C, which brings a tag, under T."""
    bot.ok("PUT", "/glossaries", {"name": unique, "description": "d"})
    child = {"parent": f"{unique}.T", "tags": [label("PII.Sensitive")]}
    return {
        name: bot.ok("PUT", "/glossaryTerms", {"glossary": unique, "name": name, "description": "d", **more})
        for name, more in (("P", {}), ("T", {}), ("C", child))
    }


def under(term):
    return add("/parent", ref(term, "glossaryTerm"))


@pytest.mark.parametrize("path", ["P.T", "New", "P.New"])
def test_a_term_is_renamed_and_moved_in_place_with_its_children_and_labels(bot, terms, put_table, unique, path):
    table = put_table(tags=[label(f"{unique}.T.C") | {"source": "Glossary"}]).json()
    steps = [add("/name", path.rpartition(".")[2]), *([under(terms["P"])] if "." in path else [])]
    bot.ok("PATCH", f"/glossaryTerms/{terms['T']['id']}", steps)
    found = [bot.ok("GET", f"/glossaryTerms/name/{unique}.{it}")["id"] for it in (path, f"{path}.C")]
    assert found == [terms["T"]["id"], terms["C"]["id"]]
    assert sorted(tags_of(bot.table(table))) == ["PII.Sensitive", f"{unique}.{path}.C"]


def test_a_term_without_its_parent_goes_to_the_top(bot, terms, unique):
    bot.ok("PATCH", f"/glossaryTerms/{terms['C']['id']}", [{"op": "remove", "path": "/parent"}])
    assert bot.ok("GET", f"/glossaryTerms/name/{unique}.C")["id"] == terms["C"]["id"]


def test_a_term_cannot_go_under_its_child(bot, terms):
    assert bot("PATCH", f"/glossaryTerms/{terms['T']['id']}", [under(terms["C"])]).status_code == 400
