"""Terms that are renamed, moved or leave their file, and what the other jobs of a rule set make of that."""

import json
import random

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.approval import WithdrawalGuard
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.jobs.govern.glossary.claims import claims_on, move_claims
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.planning import plan_rules
from airflow_provider_omgov.spec.jobs import GlossarySpec
from airflow_provider_omgov.spec.jobs.curation import Declared, RulesSpec, SelectorRule
from airflow_provider_omgov.spec.jobs.glossary import RetireGlossariesSpec
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec, OrganizationSpec
from tests.support.glossary import Glossary
from tests.support.payloads import label, ref, tags_of
from tests.support.plans import of_people
from tests.support.proxy import Reply
from tests.support.runner import runner
from tests.support.tasks import counts

PII = "PII.Sensitive"
PLACES = "parent,name,formerName\n"
BOTH = pytest.mark.parametrize("prune", [False, True])


@pytest.fixture
def glossary(admin, unique, tmp_path):
    return Glossary(admin, unique, tmp_path / "terms.csv")


class RuleSet:
    """The jobs of a rule set that bear on terms. Without a text, it has no glossary."""

    def __init__(self, glossary):
        self._glossary, self._name = glossary, glossary.name

    def plan(self, text, *rules, **more):
        with runner(f"{self._name}_records", dry_run=True) as it:
            return it.plan(self._specs(text, rules, **more), WithdrawalGuard(self._name))

    def apply(self, text, *rules, **more):
        """Apply the plan that a dry run shows, see that no second one is left, and return it."""
        shown = self.plan(text, *rules, **more)
        with runner(f"{self._name}_records", approved_plan=fingerprint(shown)) as it:
            it.apply(plan := it.plan(self._specs(text, rules, **more), WithdrawalGuard(self._name)))
        assert not plan.failed, [str(change) for change in it.report]
        assert [it.changes for it in self.plan(text, *rules, **more).steps] == []
        return shown

    def _specs(self, text, rules, organization=None, **arguments):
        mark = {"claimant": self._name}
        selecting = (
            SelectorRule.model_validate(it | {"select": {"service": self._name} | it.get("select", {})}) for it in rules
        )
        return [
            *([OrganizationSpec(**mark, prune=True, allow_empty=True, **organization)] if organization else []),
            RetireGlossariesSpec(**mark, keep=[self._name] if text else []),
            *([GlossarySpec(**mark, **self._glossary.write(text), prune=True, **arguments)] if text else []),
            RulesSpec(**mark, rules=[Declared(f"r{n}", f"a.yaml:{n}", it) for n, it in enumerate(selecting)]),
            *([DeleteUnusedSpec(**mark, **organization)] if "delete_unused" in (organization or ()) else []),
        ]


@pytest.fixture
def rules(glossary):
    return RuleSet(glossary)


@BOTH
def test_a_rename_and_a_move_keep_ids_labels_and_edits_and_a_revert_undoes_them(glossary, om, put_table, proxy, prune):
    older = "parent,name,description\n,Money,\n,Sales,v1\nSales,Net,\n<G>.Sales.Net,Deep,\n"
    newer = PLACES + ",Money,\nMoney,Revenue,Sales\nSales,Net,\nNet,Deep,\nRevenue,Gross,\n"
    glossary.load(older, prune=prune)
    glossary.edit("Sales", description="mine")
    put_table(tags=[label(f"{glossary.name}.Sales.Net", source="Glossary")])
    ids = glossary.ids()
    planned = glossary.load(newer, prune=prune, dry_run=True)
    assert glossary.load(newer, prune=prune) == planned
    assert f"renamed and moved from {glossary.name}.Sales" in [it["detail"] for it in planned["changes"]]
    moved = {path.replace("Sales", "Money.Revenue"): it for path, it in ids.items()}
    assert glossary.ids() == moved | {"Money.Revenue.Gross": glossary.term("Money.Revenue.Gross")["id"]}
    assert om.tags("sales.t") == [f"{glossary.name}.Money.Revenue.Net"]
    proxy.reset()
    assert (counts(glossary.load(newer, prune=prune)), proxy.writes) == ({"unchanged": 5}, [])

    glossary.load(older, prune=prune)
    assert ids.items() <= glossary.ids().items()
    assert (om.tags("sales.t"), glossary.term("Sales")["description"]) == ([f"{glossary.name}.Sales.Net"], "mine")


def test_a_parent_and_its_child_may_change_places_under_a_new_term(glossary):
    glossary.load(PLACES + ",A,\nA,B,\nB,C,\n")
    glossary.load(PLACES + "B,A,\nNew,B,\nA,C,\n,New,\n")
    assert glossary.paths() == ["New", "New.B", "New.B.A", "New.B.A.C"]


def test_renames_may_follow_one_another_and_are_reverted_one_by_one(glossary):
    files = [",a,", ",A,a", ",B,A", ",C,A"]
    for row in (*files, *reversed(files)):
        glossary.load(PLACES + row)
        assert glossary.paths() == [row.split(",")[1]]


def test_a_file_with_old_former_names_loads_on_a_new_server(glossary):
    for expected in ("created", "unchanged"):
        assert counts(glossary.load(PLACES + ",B,A\n,A,\n,C,A\n")) == {expected: 3}


def test_a_name_whose_case_changes_is_renamed_as_the_error_says(glossary):
    glossary.load("name\nSales\n")
    assert 'to rename it, put "Sales" in formerName' in glossary.refusal("name\nsales\n").message
    glossary.load("name,formerName\nsales,Sales\n")
    assert glossary.paths() == ["sales"]


@pytest.mark.needs("a term's entityStatus")
def test_a_freed_name_can_be_taken_by_a_later_commit(glossary):
    for rows in (",A,", ",B,A", ",B,A\n,A,", ",B,A"):
        glossary.load(PLACES + rows, prune=True)
    assert glossary.statuses() == {"A": "Deprecated", "B": "Approved"}
    assert "line 2" in glossary.refusal(PLACES + ",A,", prune=True).message  # which of the two does it mean?


@pytest.mark.parametrize(
    ("rows", "line", "words"),
    [
        (",Gross,Sales\n,Sales,Gross", 2, "is the name on line 3"),
        (",Net,Gross\n,Gross,Sales", 2, "is the name on line 3"),
        (",Net,Sales\n,Sales,", 2, "is the name on line 3"),
        (",One,Sales\n,Two,Sales", 3, "formerName on line 2 too"),
        (",Gross,Sales", 2, "as both exist"),
        (",gross,Sales", 2, "differ by more than case"),
        (",Net,Saless", 2, 'did you mean "Sales"'),
        ("Gross,Sales,\nSales,Gross,", 2, "its own ancestor"),
    ],
)
def test_a_change_that_could_mean_two_things_is_refused_by_line(glossary, proxy, rows, line, words):
    glossary.load(PLACES + ",Sales,\n,Gross,\n")
    proxy.reset()
    first = glossary.refusal(PLACES + rows).report["failures"][0]
    assert (first["entity"].endswith(f"line {line}"), words in first["reason"], proxy.writes) == (True, True, [])


@BOTH
def test_a_term_stays_where_a_person_put_it_until_the_file_changes(glossary, proxy, prune):
    text = PLACES + ",A,\n,B,\n,C,\n{},Net,\n<G>.A,Other,\nNet,Deep,\n"
    glossary.load(text.format("A"), prune=prune)
    glossary.edit("A.Net", name="Mine", parent=ref(glossary.term("B"), "glossaryTerm"))
    glossary.edit("A", parent=ref(glossary.term("C"), "glossaryTerm"))
    theirs = glossary.ids()
    proxy.reset()
    [change] = glossary.load(text.format("A"), prune=prune)["changes"]
    assert ("kept a person's edit of name, parent" in change["detail"], proxy.writes) == (True, [])
    glossary.load(text.format("C"), prune=prune)
    assert "C.Mine.Deep" in glossary.paths()
    glossary.load(text.format("A"), prune=prune)
    assert glossary.ids() == theirs
    glossary.load(text.format("A"), prune=prune, force=True)
    assert "C.A.Net.Deep" in glossary.paths()


def test_a_term_that_a_person_moved_to_another_glossary_is_not_made_again(glossary, admin, unique):
    glossary.load("name,description\nNet,v1\n")
    other = admin.ok("PUT", "/glossaries", {"name": f"{unique}b", "description": "d"})
    glossary.edit("Net", glossary=ref(other, "glossary"))
    glossary.load("name,description\nNet,v2\n")
    assert (glossary.paths(), admin.ok("GET", f"/glossaryTerms/name/{unique}b.Net")["description"]) == ([], "v2")


def test_only_makes_the_moves_that_its_terms_need(glossary):
    glossary.load(PLACES + ",A,\nA,B,\n,C,\n")
    glossary.load(PLACES + ",A2,A\nA2,B,\nB,New,\n,C2,C\n", only="New")
    assert glossary.paths() == ["A2", "A2.B", "A2.B.New", "C"]


def test_a_move_that_fails_holds_back_what_is_under_it(glossary, proxy):
    glossary.load(PLACES + ",A,\n")
    proxy.on("PATCH", "/glossaryTerms", Reply.of(403, {"message": "no"}))
    assert counts(glossary.refusal(PLACES + ",B,A\nB,New,\n").report) == {"failed": 1, "skipped": 1}


def test_a_relation_is_still_ours_after_the_other_term_is_renamed(glossary):
    for rows in ("A,,B\nB,,", "A,,C\nC,B,", "A,,\nC,B,"):
        glossary.load(f"name,formerName,relatedTerms\n{rows}", prune=True)
    assert glossary.related("A") == []


def test_a_relation_may_be_listed_at_its_other_end(glossary):
    for rows in ("A,B\nB,", "A,\nB,A", "A,\nB,A"):
        glossary.load(f"name,relatedTerms\n{rows}", prune=True)
        assert glossary.related("A") == ["B"]
    glossary.load("name,relatedTerms\nA,\nB,", prune=True)
    assert glossary.related("A") == []


@pytest.mark.needs("a term's entityStatus")
def test_only_our_terms_are_deprecated_and_they_return_as_they_were(glossary, rules):
    glossary.add("Theirs", description="by hand")
    whole = "name,description,glossaryStatus\nStays,,\nOurs,text,Draft\nTheirs,imported,\n"
    rules.apply(whole)
    rules.apply("name\nStays\n")
    assert glossary.statuses() == {"Stays": "Approved", "Ours": "Deprecated", "Theirs": "Approved"}
    assert [glossary.term(it)["description"] for it in ("Ours", "Theirs")] == ["text", "by hand"]
    assert "omgov" not in glossary.term("Theirs").get("extension", {})
    rules.apply(whole)
    assert glossary.statuses()["Ours"] == "Draft"


@pytest.mark.needs("a term's entityStatus")
def test_a_term_with_no_text_or_note_is_ours_only_if_a_bot_made_it(glossary, rules, bot, unique):
    glossary.add("Typed", description="")
    for name, text in (("Bare", ""), ("Scripted", "d")):  # the first release made one like Bare for a row with no text
        bot.ok("POST", "/glossaryTerms", {"glossary": unique, "name": name, "description": text})
    rules.apply("name\nTyped\nBare\nScripted\nStays\n")
    assert sum(it.withdraws for it in rules.apply("name\nStays\n").steps) == 1
    assert [name for name, status in glossary.statuses().items() if status == "Deprecated"] == ["Bare"]


@pytest.mark.needs("a term's entityStatus")
def test_without_pruning_nothing_is_withdrawn(glossary):
    glossary.load("name,description\nA,text\nB,\n")
    glossary.load("name,description\nA,\n")
    assert (set(glossary.statuses().values()), glossary.term("A")["description"]) == ({"Approved"}, "text")


@pytest.mark.needs("a term's entityStatus")
def test_a_term_that_a_person_approves_again_is_not_deprecated_twice(glossary, rules):
    rules.apply("name\nA\nB\n")
    rules.apply("name\nA\n")
    glossary.edit("B", entityStatus="Approved")
    assert rules.plan("name\nA\n").steps == []


@pytest.mark.needs("a term's entityStatus")
def test_a_term_is_deprecated_only_once_no_file_has_it(glossary):
    for task, rows, status in [
        *(("one", "A\nB", "Approved"), ("two", "A\nB", "Approved"), ("one", "A", "Approved")),
        *(("two", "A", "Approved"), ("one", "A", "Deprecated")),
    ]:
        glossary.load(f"name\n{rows}", prune=True, task_id=task)
        assert glossary.statuses()["B"] == status


def test_a_persons_value_comes_back_when_force_leaves(glossary, rules):
    rules.apply(text := "name,description\nA,v1\n")
    glossary.edit("A", description="mine")
    for force, expected, verb in ((True, "v1", "overwrites"), (False, "mine", "restores")):
        assert of_people(rules.apply(text, force=force).changes) == [f"{verb} the description"]
        assert glossary.term("A")["description"] == expected


def test_a_plan_tells_a_persons_text_from_the_files_own(glossary, rules):
    glossary.add("A", description="mine")
    for cell, said in (("v1", ["overwrites the description"]), ("v2", []), ("", ["restores the description"])):
        assert of_people(rules.apply(f"name,description\nA,{cell}\nB,{cell}\n").changes) == said


def test_a_display_name_comes_back(glossary):
    glossary.add("A", displayName="Mine")
    for row, expected in (("A,Ours", "Ours"), ("A,", "Mine")):
        glossary.load(f"name,displayName\n{row}\n", prune=True, openmetadata_conn_id="as_admin")
        assert glossary.term("A")["displayName"] == expected


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.needs("a term's entityStatus")
def test_a_bad_commit_and_its_revert_leave_every_earlier_term_as_it_was(glossary, rules, person, team, seed):
    rng, terms = random.Random(seed), list("ABCDEF")
    cells = {
        "description": ["one", "two"],
        "synonyms": ["x", "x;y", "z"],
        "tags": [PII, "PersonalData.Personal"],
        "owner": [f"team:{team}", f"user:{person.name}"],
        "glossaryStatus": ["Draft", "Approved"],
        "color": ["#111111", "#222222"],
    }

    def file(names, former=None):
        rows = []
        for at, name in enumerate(names):
            parent, related = (rng.choice(["", "", *names[:at]]) for _ in range(2))
            values = (rng.choice(["", *it]) for it in cells.values())
            rows.append(",".join([parent, name, (former or {}).get(name, ""), related, *values]))
        return "\n".join([",".join(["parent,name,formerName,relatedTerms", *cells]), *rows])

    glossary.add("A", description="theirs", synonyms=["x"], owners=[ref(vars(person), "user")])
    glossary.add("Z", description="theirs", tags=[label(PII)])
    rules.apply(good := file(terms))
    for number in range(4):
        edits = [{"description": "mine"}, {"synonyms": ["y"]}, {"name": f"Mine{number}"}, {"owners": []}, {"tags": []}]
        glossary.edit(rng.choice(glossary.paths()), **rng.choice(edits))
    before = glossary.curation()
    former = {f"{it}2" if rng.random() < 0.4 else it: it for it in rng.sample([*terms, "New"], 5)}
    rules.apply(file([*former, *["Z"] * ("Z" in glossary.paths())], former))
    rules.apply(good)
    after = glossary.curation()
    assert {it: after[it] for it in before} == before
    assert all(after[it]["entityStatus"] == "Deprecated" for it in after.keys() - before.keys())


@pytest.mark.needs("a term's entityStatus")
def test_a_glossary_that_is_no_longer_declared_is_retired_and_then_forgotten(glossary, rules, proxy):
    rules.apply(text := "name\n" + "\n".join("ABCDEFGHIJ"))
    assert rules.apply(None).needs_approval == [f"withdraws 10 of the 10 claims of {glossary.name}"]
    assert set(glossary.statuses().values()) == {"Deprecated"}
    proxy.reset()
    rules.plan(None)
    assert [it for it in proxy.requests if "glossar" in str(it)] == []
    rules.apply(text)
    assert set(glossary.statuses().values()) == {"Approved"}


@pytest.mark.needs("a term's entityStatus")
def test_a_tasks_terms_are_found_by_searching_and_can_be_handed_over(glossary, unique):
    glossary.load("name,description,synonyms\nA,text,x\n", ownership_mark=f"{unique}old")
    with runner(f"{unique}_records") as it:
        [term] = it.server.glossaries.terms(unique)
        assert len(claims_on(term, f"{unique}old")) == 3
        it.server.glossaries.update(term, lambda draft: move_claims(draft, f"{unique}old", unique))
        it.run([RetireGlossariesSpec(claimant=unique, search=True)])
    assert glossary.statuses() == {"A": "Deprecated"}


@pytest.mark.needs("a column label's reason")
def test_rules_follow_a_renamed_term_with_their_claims_and_need_no_approval(glossary, rules, put_table, om):
    for name in "abcdefghij":
        put_table(name)

    def tagging(path):
        return {"tags": [f"{glossary.name}.{path}"], "select": {"column": "email"}}

    rules.apply(f"parent,name,tags\n,Top,\nTop,Mail,{PII}\n", tagging("Top.Mail"))
    renamed = f"parent,name,formerName,tags\n,Contact,Top,\nContact,Email,Mail,{PII}\n"
    with pytest.raises(ConfigurationError, match=r'a\.yaml:0: The term ".*Top\.Mail" becomes ".*Contact\.Email"'):
        rules.plan(renamed, tagging("Top.Mail"))
    plan = rules.apply(renamed, tagging("Contact.Email"))
    assert (plan.needs_approval, [it for it in plan.changes if "+" in it.detail]) == ([], [])
    assert sorted(om.tags("sales.a", "email")) == [PII, f"{glossary.name}.Contact.Email"]
    rules.apply(renamed)
    assert om.tags("sales.a", "email") == []


def test_rules_see_the_tags_that_terms_are_to_bring(glossary, rules, put_table, om):
    rules.apply("name\nOld\n")
    put_table("theirs", tags=[label(f"{glossary.name}.Old", source="Glossary")])
    put_table("ours")
    tagging = {"select": {"table": "ours"}, "tags": [f"{glossary.name}.New"]}
    by_tag = {"select": {"has_tag": PII}, "tier": "Tier1"}
    rules.apply(f"name,tags\nOld,{PII}\nNew,{PII}\n", tagging, by_tag)
    assert ["Tier.Tier1" in om.tags(f"sales.{it}") for it in ("theirs", "ours")] == [True, True]
    plan = rules.apply(f"name,tags\nOld,\nNew,{PII}\n", tagging, by_tag)
    assert plan.needs_approval == [f"takes {PII} off the term {glossary.name}.Old"]
    assert om.tags("sales.theirs") == [f"{glossary.name}.Old"]


def test_a_term_needs_approval_to_lose_any_tag_that_masks_values(glossary, rules, unique):
    personal = "PersonalData.Personal"
    rules.apply(f"name,tags\nPay,{personal}\n")
    specs = [GlossarySpec(claimant=unique, prune=True, **glossary.write("name,tags\nPay,\n"))]
    for sensitive, reasons in (([], []), ([personal], [f"takes {personal} off the term {unique}.Pay"])):
        with runner(unique, dry_run=True) as it:
            assert it.plan(specs, WithdrawalGuard(unique, sensitive)).needs_approval == reasons


def test_the_children_of_a_renamed_term_still_exclude_each_other(glossary, rules):
    glossary.add("Level", mutuallyExclusive=True)
    rules.apply(PLACES + "Level,Low,\nLevel,High,\n")
    both = {"tags": [f"{glossary.name}.Grade.{it}" for it in ("Low", "High")]}
    with pytest.raises(ConfigurationError, match="exclude each other"):
        rules.plan(PLACES + ",Grade,Level\nGrade,Low,\nGrade,High,\n", both)


def test_a_whole_rule_set_follows_a_rename_downstream_and_back(glossary, put_table, om, unique, tmp_path):
    def apply(name, former):
        glossary.write(f"name,formerName,tags\n{name},{former},{PII}\n")
        rule = {"select": {"service": unique, "table": "a"}, "tags": [f"{unique}.{name}"], "propagate": True}
        content = {"name": unique, "glossaries": {unique: "terms.csv"}, "rules": {"mail": rule}}
        (tmp_path / "rules.yaml").write_text(json.dumps(content))
        with runner(unique) as it:
            it.apply(plan := plan_rules(it, load_rules(tmp_path)))
        with runner(unique, dry_run=True) as it:
            assert (plan.failed, [step.changes for step in plan_rules(it, load_rules(tmp_path)).steps]) == (set(), [])
        assert [sorted(om.tags(f"sales.{it}")) for it in "ab"] == [[PII, f"{unique}.{name}"]] * 2
        assert str(tmp_path) not in str(plan.changes)

    for name in "ab":
        put_table(name)
    om.draw("sales.a", "sales.b")
    for names in (("Mail", ""), ("Email", "Mail"), ("Mail", "")):
        apply(*names)


def test_a_term_may_name_what_the_same_run_creates_and_let_go_of_what_it_deletes(glossary, rules, unique):
    organization = {
        "teams": {f"{unique}t": {}},
        "domains": {f"{unique}d": {"description": "d"}},
        "classifications": {f"{unique}c": {"tags": {"New": "d"}}},
    }
    row = f"A,{unique}t,{unique}t,{unique}d,{unique}c.New"
    rules.apply(f"name,owner,reviewers,domains,tags\n{row}\n", organization=organization)
    term = glossary.term("A")
    assert [term[it][0]["name"][-1] for it in ("owners", "reviewers", "domains")] == ["t", "t", "d"]
    assert tags_of(term) == [f"{unique}c.New"]
    plan = rules.apply("name,formerName\nB,A\n", organization={"delete_unused": True})
    assert {it.kind for it in plan.changes if it.action == "deleted"} == {"team", "domain", "classification", "tag"}


def test_a_wrong_file_stops_a_rule_set_with_its_name_and_line(glossary, rules):
    with pytest.raises(ConfigurationError, match=f'^glossary {glossary.name}: terms.csv, line 3: its parent "Nope"'):
        rules.plan("parent,name\n,A\nNope,B\n")
