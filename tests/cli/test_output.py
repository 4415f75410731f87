"""How plans are printed, whatever their size and their names."""

import json
import random
import re
import sys

import pytest
from markdown_it import MarkdownIt

from airflow_provider_omgov.cli.console import Console
from airflow_provider_omgov.cli.reports import Result, show_plan, show_result
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.review import Review, as_markdown
from airflow_provider_omgov.engine.summaries import ONLY_STATE

PIECES = ["\x1b[2J", "\x9b", "\u202e", "\u2066", "\r", "\n", "\u2028", "\ud800", "\0", "::error::", "##[group]", "#"]
PIECES += ["##vso[task]", "```", "`" * 900, "~~~", "</details>", "<img src=x>", "@team", "[a](b)", " ", ".", '"', "표"]


def plan_of(*changes, **more):
    steps = [Step([it], list) for it in changes if it.action not in ("failed", "skipped")]
    return Plan(findings=[it for it in changes if it.action in ("failed", "skipped")], stages=[steps], **more)


@pytest.fixture
def printed(capsys):
    def printed(plan, output="text", verbose=False, **result):
        console, review = Console(output), Review.of(plan)
        show_plan(console, review, verbose)
        show_result(console, Result("changes", review, **result))
        return "".join(capsys.readouterr())

    return printed


def test_rows_are_grouped_and_aligned(printed):
    alike = (Change(f"lake.db.sales.t{number:02}", "updated", "+Tier.Tier3") for number in range(20))
    plan = plan_of(
        *alike,
        Change("lake.db.hr.급여", "updated", "+PII.Sensitive"),
        Change('lake.db.hr."a.csv"', "deleted"),
        Change("lake.db.hr.b", "updated", ONLY_STATE),
        Change("lake.db.hr.c", "failed", "a tie"),
        Change("Payroll", "created", kind="dataProduct"),
    )
    assert printed(plan).partition("Fingerprint")[0].splitlines() == [
        *("Data products (1)", "  + Payroll", ""),
        "Tables (22)",
        '  - lake.db.hr."a.csv"',
        "  ~ lake.db.hr.급여             +PII.Sensitive",
        "  ~ 20 tables in lake.db.sales  +Tier.Tier3",
        "      t00, t01, t02, t03, t04, t05, t06, t07 and 12 more",
        *("  (--verbose names them all)", ""),
        *("Bookkeeping (1)", f"  ~ lake.db.hr.b  {ONLY_STATE}", ""),
        *("Failed (1)", "  ! lake.db.hr.c  a tie", ""),
        "Plan: 1 created, 21 updated, 1 deleted, 1 failed.",
    ]
    assert "t19" in printed(plan, verbose=True)


def test_a_plan_with_no_line_still_says_that_it_writes(printed):
    plan = Plan(stages=[[Step([Change("a", "unchanged")], list, counted=False)]])
    assert ("only bookkeeping" in printed(plan), "only bookkeeping" in as_markdown(plan)) == (True, True)
    assert json.loads(printed(plan, "json"))["plan"]["has_changes"]


def test_a_section_has_its_kind_in_the_plural():
    kinds = ["policy", "searchIndex", "contract of", "safeguard", "safeguards of", "glossaryTerm", "team"]
    sections = Review.of(plan_of(*(Change("a", "created", kind=it) for it in kinds))).sections()
    titles = ["Teams", "Glossary terms", "Contracts", "Policies", "Safeguards", "Search indexes"]
    assert [it.title for it in sections] == titles


def test_the_approval_screen_says_why_once():
    screen = as_markdown(plan_of(Change("a", "updated"), needs_approval=["lifts X", "lifts X"]))
    assert "**It needs approval,** because it:\n\n```text\nlifts X\n```" in screen


def test_an_entity_with_several_lines_counts_once_as_in_the_report():
    roles = (Change("hr", "updated", f"given role {it}", "team") for it in "AB")
    assert Review.of(plan_of(Change("hr", "created", kind="team"), *roles)).summary == "1 created"


def test_a_deletion_is_never_bookkeeping():
    assert Review.of(Plan(stages=[[Step([Change("a", "deleted")], list, counted=False)]])).summary == "1 deleted"


def test_a_first_ingestion_of_thousands_takes_a_few_lines_for_each_schema(printed):
    tables = (Change(f"lake.db.s{at % 30}.t{at}", "created", f"{at % 97} columns") for at in range(6000))
    text = printed(plan_of(*tables))
    assert (len(text.splitlines()) < 70, text.count("+ 200 tables in")) == (True, 30)


def test_a_long_comment_fits_keeps_what_matters_and_counts_the_rest(printed):
    tables = [Change(f"lake.db.s.표{at}", "updated", f"owners = {at}") for at in range(9000)]
    others = [Change("lake.db.z.gone", "deleted"), Change("x", "failed", "why"), Change("hr", "created", kind="team")]
    plan = plan_of(*tables, *others, needs_approval=[f"lifts {at}" for at in range(5000)])
    comment = printed(plan, "markdown")
    marks = ["### Plan: 1 created, 9,000 updated", "lifts 0", "! x  why", "+ hr", "<details><summary>Tables", "z.gone"]
    assert sorted(marks, key=comment.index) == marks
    for text in (comment, as_markdown(plan)):
        assert len(text.encode()) < 2**16 - 1000
        left_out = [int(it) for it in re.findall(r"… and (\d+) more", text)]
        assert left_out == [5000 - text.count("lifts"), 9000 - text.count("표")]
    assert len(json.loads(printed(plan, "json"))["plan"]["changes"]) == 9002


def test_the_order_of_the_steps_does_not_show(printed):
    changes = [Change(f"a.b.s{at % 3}.t{at}", "updated", str(at % 7)) for at in range(40)]
    for output in ("text", "markdown", "json"):
        assert printed(plan_of(*changes), output) == printed(plan_of(*reversed(changes)), output)


@pytest.mark.parametrize("seed", range(10))
def test_any_name_stays_text(printed, seed):
    def text():
        return "".join(rng.choices(PIECES, k=rng.randint(1, 4)))

    rng = random.Random(seed)
    details, actions = [text(), text()], ["created", "updated", "deleted", "skipped", "failed"]
    changes = [
        Change(text(), rng.choice(actions), rng.choice(details), rng.choice(["table", "tag"])) for _ in range(99)
    ]
    plan = plan_of(*changes, needs_approval=[text()])
    result = {"errors": [text()], "outcomes": [Change(text(), "failed", text())], "command": text()}
    outputs = {it: printed(plan, it, **result) for it in ("text", "markdown", "json")} | {"screen": as_markdown(plan)}
    for line in "\n".join(outputs.values()).split("\n"):
        assert line.isprintable()
        assert not re.search(r"^\s*::|##\w*\[", line)
    for page in (printed(plan, "markdown", command=result["command"]), outputs["screen"]):
        outside = "".join(it.content for it in MarkdownIt().parse(page) if it.type != "fence")
        assert re.fullmatch(r"([\w ,.':()*`\n]|</?(details( open)?|summary)>)*", outside, re.ASCII)
        assert len(page.encode()) < 2**16
    listed = json.loads(printed(plan, "json"))["plan"]
    assert {it["entity"] for part in ("changes", "skipped", "failures") for it in listed[part]} == {
        it.entity for it in changes
    }


@pytest.mark.parametrize(
    ("is_terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour(printed, monkeypatch, is_terminal, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in printed(plan_of(Change("a", "created")))) is coloured
